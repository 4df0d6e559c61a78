package state_test

import (
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stackyard-dev/stackyard/internal/state/statetest"
	"github.com/stackyard-dev/stackyard/internal/testkit"
)

const importsProd = "environment: [team/prod]\n"

func TestEnvironmentConfigLiesBetweenTheStackFileAndDefaults(t *testing.T) {
	t.Parallel()
	m, cloud := cloudMachine(t, echo("flag", "file", "later", "earlier", "fallback", "password"))
	m.Write("app", testkit.Files{"Pulumi.dev.yaml": "environment: [team/base, team/prod]\nconfig:\n  app:flag: file\n  app:file: file\n"})
	cloud.SetEnvironment("team/base", statetest.Values{"pulumiConfig": {"app:later": "base", "earlier": "base"}})
	cloud.SetEnvironment("team/prod", statetest.Values{"pulumiConfig": {
		"app:flag": "prod", "app:file": "prod", "app:later": "prod", "app:password": statetest.Secret(password),
	}})
	report := m.Up("app", "-c", "flag=flag", "--diff")
	assert.Equal(t, map[string]any{
		"flag": "flag", "file": "file", "later": "prod", "earlier": "base", "fallback": "default", "password": "[secret]",
	}, report.Outputs)
	assert.NotContains(t, report.Log+cloud.Stored("tester/app/dev"), password)
	m.Pulumi("app", "preview", "-s", "dev", "-c", "flag=flag", "--expect-no-changes")

	cloud.SetEnvironment("team/prod", statetest.Values{"pulumiConfig": {"app:password": statetest.Secret("rotated")}})
	next := m.Up("app", "--show-secrets").Outputs
	assert.Equal(t, []any{"base", "rotated"}, []any{next["later"], next["password"]}, "an environment's values are not kept")
}

const probed = `name: app
runtime: yaml
resources:
  thing: {type: probe:index:Thing}
`

func TestEnvironmentVariablesReachProvidersEvenWithoutASource(t *testing.T) {
	t.Parallel()
	for name, deploy := range map[string]func(*testkit.Machine){
		"ours":  func(m *testkit.Machine) { m.Up("app") },
		"stock": func(m *testkit.Machine) { m.Pulumi("app", "stack", "init", "dev"); stockUp(m, "dev") },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			m, cloud := cloudMachine(t, probed)
			m.Write("app", testkit.Files{"Pulumi.dev.yaml": importsProd})
			cloud.SetEnvironment("team/prod", statetest.Values{"environmentVariables": {"PROBE_LOG": m.Path("first.log")}})
			deploy(m)
			assert.Equal(t, "create thing\n", testkit.Read(t, m.Path("first.log")))

			require.NoError(t, os.RemoveAll(m.Path("app")))
			cloud.SetEnvironment("team/prod", statetest.Values{"environmentVariables": {"PROBE_LOG": m.Path("second.log")}})
			m.Do("refresh", "-s", "app/dev", "--skip-preview")
			m.Do("destroy", "-s", "app/dev", "--skip-preview")
			assert.Equal(t, "delete thing\n", testkit.Read(t, m.Path("second.log")))
		})
	}
}

func TestSecretEnvironmentVariableIsHiddenInAProvidersError(t *testing.T) {
	t.Parallel()
	m, cloud := cloudMachine(t, probed)
	m.Write("app", testkit.Files{"Pulumi.dev.yaml": importsProd})
	cloud.SetEnvironment("team/prod", statetest.Values{"environmentVariables": {"PROBE_LOG": statetest.Secret(m.Path(password, "log"))}})
	printed := m.FailUp("app")
	assert.Contains(t, printed, "open [secret]")
	assert.NotContains(t, printed, password)
}

func TestEnvironmentFilesLastAsLongAsTheRun(t *testing.T) {
	t.Parallel()
	m, cloud := cloudMachine(t, "name: app\nruntime: {name: yaml, options: {compiler: sh compile}}\n")
	m.Env["TMPDIR"] = t.TempDir()
	m.Write("app", testkit.Files{"Pulumi.dev.yaml": importsProd, "compile": `cp -p "$KEY_FILE" seen && echo "outputs: {}"`})
	cloud.SetEnvironment("team/prod", statetest.Values{"files": {"KEY_FILE": statetest.Secret(password)}})
	m.Up("app")
	assert.Equal(t, password, testkit.Read(t, m.Path("app", "seen")))
	seen, err := os.Stat(m.Path("app", "seen"))
	require.NoError(t, err)
	assert.Equal(t, os.FileMode(0o600), seen.Mode())
	for path, content := range testkit.ReadTree(t, m.Env["TMPDIR"]) {
		assert.NotContains(t, content, password, path)
	}
}

func TestUnknownEnvironmentIsNamed(t *testing.T) {
	t.Parallel()
	m, cloud := cloudMachine(t, plain)
	m.Write("app", testkit.Files{"Pulumi.dev.yaml": importsProd})
	requireOneError(t, m.FailUp("app"), "environment team/prod not found")
	assert.Empty(t, cloud.Stacks())
}

func TestSelfManagedBackendHasNoEnvironments(t *testing.T) {
	t.Parallel()
	m := machineWith(t, plain)
	m.Write("app", testkit.Files{"Pulumi.dev.yaml": importsProd})
	requireOneError(t, m.FailUp("app"), "ESC environment", "remove `environment:` or use Pulumi Cloud")
	assert.Empty(t, storedState(t, m))
}
