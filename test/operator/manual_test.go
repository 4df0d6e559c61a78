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
	var printed strings.Builder
	for _, block := range testkit.Blocks(w.t, page) {
		if block.NeedsCluster() {
			output := reader.Succeed(reader.Program("bash", "-euo", "pipefail", "-c", block.Text)).String()
			block.RequireShown(w.t, output)
			printed.WriteString(output)
		}
	}
	return printed.String()
}

func TestTheApprovalGuidesCommandsRun(t *testing.T) {
	w := newWorld(t)

	assert.NotContains(t, w.followManual("docs/guides/approve-in-kubernetes.md"), "Warning")

	// The destroy found the state that the earlier runs left on the volume.
	jobs := w.node.Jobs()
	assert.Contains(t, w.node.Log(jobs[len(jobs)-1].Name), "3 deleted")
}
