package operator_test

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/stackyard-dev/stackyard/internal/testkit"
)

// followManual runs a page's commands that need a cluster, in the world's namespace. test/docs runs the others.
func (w *world) followManual(page string) string {
	config, err := clientcmd.LoadFromFile(kubeconfig)
	require.NoError(w.t, err)
	config.Contexts[config.CurrentContext].Namespace = w.namespace
	reader := testkit.New(w.t)
	reader.WriteExamples()
	require.NoError(w.t, clientcmd.WriteToFile(*config, filepath.Join(reader.Env["HOME"], ".kube", "config")))
	reader.Env["PATH"] = strings.Join([]string{testkit.Repo("bin"), testkit.Tool(w.t, "kube", "bin"), reader.Env["PATH"]}, ":")
	var script strings.Builder
	for _, block := range testkit.Blocks(w.t, page) {
		if block.NeedsCluster() {
			script.WriteString(block.Text)
		}
	}
	return reader.Succeed(reader.Program("bash", "-euo", "pipefail", "-c", script.String())).String()
}

func TestTheReadmesCommandsRun(t *testing.T) {
	w := newWorld(t)

	assert.Contains(t, w.followManual("README.md"), `hello-yaml/dev/index.html"}`)

	// The second run finds what the first left on the volume.
	w.Request("site", "again")
	w.AwaitReady("site")
	assert.Contains(t, w.node.Log(w.node.Jobs()[1].Name), "3 unchanged")
}

func TestGettingStartedsCommandsRun(t *testing.T) {
	w := newWorld(t)

	output := w.followManual("docs/getting-started.md")

	assert.Contains(t, output, `hello-yaml/dev/index.html"}`)
	assert.NotContains(t, output, "Warning")
	// The destroy found the state that the first run left on the volume.
	jobs := w.node.Jobs()
	require.Len(t, jobs, 2)
	assert.Contains(t, w.node.Log(jobs[1].Name), "3 deleted")
}
