// Package configmap tests the commands that make, read and lay out ConfigMaps.
package configmap

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/stackyard-dev/stackyard/internal/executor"
	"github.com/stackyard-dev/stackyard/internal/run"
	"github.com/stackyard-dev/stackyard/internal/source/sourcetest"
	"github.com/stackyard-dev/stackyard/internal/stage"
	"github.com/stackyard-dev/stackyard/internal/testkit"
)

var site = testkit.Files{"www/index.html": "hello", ".env": "TOKEN=s3cret", "Pulumi.yaml": `
name: site
runtime: yaml
resources:
  page: {type: stackyard:index:File, properties: {path: index.html, content: {"fn::readFile": www/index.html}}}
`}

func writeJSON(t *testing.T, m *testkit.Machine, name string, value any) {
	t.Helper()
	content, err := json.Marshal(value)
	require.NoError(t, err)
	m.Write(".", testkit.Files{name: string(content)})
}

func TestAPackedProgramRunsAsASourceAndAsASubProgram(t *testing.T) {
	t.Parallel()
	m, cluster := testkit.New(t), sourcetest.ServeCluster(t)
	m.Env["KUBECONFIG"] = strings.TrimPrefix(cluster.Env[0], "KUBECONFIG=")
	m.Write("site", site)
	packed := m.Run("pack", "site", "--name", "site")
	assert.Equal(t, "note: left out .env\n", packed.Stderr)
	var object corev1.ConfigMap
	require.NoError(t, yaml.UnmarshalStrict([]byte(packed.Stdout), &object))
	address := cluster.Put("team/site", object.Data, object.BinaryData)

	m.Up(address)
	assert.Equal(t, testkit.Files{"index.html": "hello"}, m.Deployed("site/dev"))

	m.Write("parent", testkit.Files{"Pulumi.yaml": `
name: parent
runtime: yaml
resources:
  site: {type: stackyard:index:Program, properties: {source: "` + address + `"}}
`})
	m.Up("parent")
	assert.Equal(t, testkit.Files{"index.html": "hello"}, m.Deployed("parent/dev"))
}

func TestExitStatuses(t *testing.T) {
	t.Parallel()
	m := testkit.New(t)
	flux := httptest.NewServer(http.NotFoundHandler())
	defer flux.Close()
	writeJSON(t, m, "expired.json", stage.Request{Flux: &stage.Flux{URL: flux.URL, Digest: sourcetest.Digest(nil)}})
	writeJSON(t, m, "empty.json", stage.Request{})
	for command, want := range map[string]int{"stage expired.json out": 1, "stage empty.json out": 1, "pack .": 2} {
		assert.Equal(t, want, m.Start(m.Command(strings.Fields(command)...))().Status, command)
	}
}

func TestARunnerTakesVariablesFromTheEnvFile(t *testing.T) {
	t.Parallel()
	m := testkit.New(t)
	writeJSON(t, m, "request.json", stage.Request{Files: site})
	m.Run("stage", "request.json", "workspace")
	m.Run("copy-self", "injected/stackyard")

	m.Write(".", testkit.Files{"state/.keep": "", "env": "PULUMI_BACKEND_URL=file://" + m.Path("state") + "\nPULUMI_CONFIG_PASSPHRASE='two words'\n"})
	m.Env["PULUMI_ENV"] = m.Path("env")
	writeJSON(t, m, "order.json", executor.Launch{Key: run.NewKey(), Spec: run.Spec{
		Operation: run.Up, Source: &run.Source{Ref: m.Path("workspace")}, Stack: "dev",
		Options: run.Options{Approved: true}, Lock: run.Lock{Name: "run-1"},
	}}.Order())
	m.Succeed(m.Program(m.Path("injected", "stackyard"), "runner", "order.json"))
	assert.FileExists(t, m.Path("state", ".pulumi", "stacks", "site", "dev.json"))
}
