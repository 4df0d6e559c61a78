// Package state_test drives the stackyard binary and Pulumi's own CLI against backends, keys and config.
package state_test

import (
	"encoding/json"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/stackyard-dev/stackyard/internal/state/statetest"
	"github.com/stackyard-dev/stackyard/internal/testkit"
)

const (
	// passphrase has the form of a generated one, whose key is derived only once.
	passphrase = "CORRECTHORSEBATTERYSTAPLECORRECTHORSEBATTERYSTAPLE22"
	// password is the secret that tests look for.
	password = "hunter2-in-clear"
)

// app runs under both CLIs, and gives its config back as outputs.
const app = `name: app
runtime: yaml
config:
  greeting: {type: string, default: hello}
  password: {type: string, secret: true}
resources:
  note:
    type: pulumi:index:Stash
    properties:
      input: {greeting: "${greeting}", password: "${password}"}
outputs:
  greeting: ${greeting}
  password: ${password}
`

// plain needs no config.
const plain = `name: app
runtime: yaml
resources:
  note: {type: pulumi:index:Stash, properties: {input: text}}
outputs:
  note: ${note.output}
`

// gated holds its update at a gate, once it has the stack's lock.
func gated(gate *testkit.Gate) string {
	return `name: app
runtime: yaml
resources:
  slow: {type: probe:index:Thing, properties: {gate: "` + gate.URL + `"}}
`
}

var (
	givePassword = []string{"--secret", "password=" + password}
	appOutputs   = map[string]any{"greeting": "hello", "password": password}
)

// machineWith returns a machine that has a program in the folder "app", and no passphrase.
func machineWith(t *testing.T, manifest string) *testkit.Machine {
	t.Helper()
	m := testkit.New(t)
	m.Write("app", testkit.Files{"Pulumi.yaml": manifest})
	return m
}

// sharedMachine is machineWith for a stack that Pulumi's CLI works on too.
func sharedMachine(t *testing.T, manifest string) *testkit.Machine {
	t.Helper()
	m := machineWith(t, manifest)
	m.AddOfficialHosts()
	m.Env["PULUMI_CONFIG_PASSPHRASE"] = passphrase
	return m
}

// quickMachine is sharedMachine with a key service in place of a passphrase, whose key takes each command long to derive.
func quickMachine(t *testing.T, manifest string) *testkit.Machine {
	t.Helper()
	m, vault := machineWith(t, manifest), statetest.Vault(t)
	m.AddOfficialHosts()
	maps.Copy(m.Env, vault.Env)
	m.Env["PULUMI_FALLBACK_TO_STATE_SECRETS_MANAGER"] = "true"
	m.Write("app", testkit.Files{"Pulumi.dev.yaml": "secretsprovider: " + vault.URL + "\n"})
	return m
}

func useBackend(m *testkit.Machine, backend statetest.Service) {
	maps.Copy(m.Env, backend.Env)
	m.Env["PULUMI_BACKEND_URL"] = backend.URL
}

// cloudMachine is logged in to a fake Pulumi Cloud of its own.
func cloudMachine(t *testing.T, manifest string) (*testkit.Machine, *statetest.Cloud) {
	t.Helper()
	m, cloud := machineWith(t, manifest), statetest.NewCloud(t)
	m.AddOfficialHosts()
	useBackend(m, cloud.Service)
	return m, cloud
}

// outputs returns a stack's outputs with their secrets, without a source.
func outputs(t *testing.T, m *testkit.Machine, stack string) map[string]any {
	t.Helper()
	return testkit.Decode[map[string]any](t, m.Run("outputs", "-s", stack, "--json", "--show-secrets"))
}

func stockOutputs(t *testing.T, m *testkit.Machine, stack string) map[string]any {
	t.Helper()
	return testkit.Decode[map[string]any](t, m.Pulumi("app", "stack", "output", "-s", stack, "--json", "--show-secrets"))
}

func stockUp(m *testkit.Machine, stack string) {
	m.Pulumi("app", "up", "-s", stack, "--yes", "--skip-preview")
}

// stockDeploy makes a stack of app with Pulumi's CLI alone.
func stockDeploy(m *testkit.Machine, stack string, initFlags ...string) {
	m.Pulumi("app", append([]string{"stack", "init", stack}, initFlags...)...)
	m.Pulumi("app", "config", "set", "--secret", "password", password)
	stockUp(m, stack)
}

type listedStack struct {
	Project, Stack, Source string
	Resources              int
}

func listStacks(t *testing.T, m *testkit.Machine, flags ...string) []listedStack {
	t.Helper()
	return testkit.Decode[[]listedStack](t, m.Run(append([]string{"ls", "--json"}, flags...)...))
}

// storedState returns the files of the default backend, less the one that merely opening it writes.
func storedState(t *testing.T, m *testkit.Machine) testkit.Files {
	t.Helper()
	files := testkit.ReadTree(t, filepath.Join(m.Home, "state"))
	maps.DeleteFunc(files, func(path, _ string) bool { return strings.HasPrefix(path, ".pulumi/meta.yaml") })
	return files
}

func keyFiles(t *testing.T, m *testkit.Machine) []string {
	t.Helper()
	paths, err := filepath.Glob(filepath.Join(m.Home, "keys", "*", "*"))
	require.NoError(t, err)
	return paths
}

// killAtGate starts a command and kills it in the middle of a step, so that it leaves its lock.
func killAtGate(t *testing.T, m *testkit.Machine, gate *testkit.Gate, cmd *exec.Cmd) {
	t.Helper()
	wait := m.Start(cmd)
	gate.Await()
	require.NoError(t, cmd.Process.Kill())
	gate.Open()
	wait()
}

// discardSlow says that the create which killAtGate cut short made nothing.
func discardSlow(m *testkit.Machine) { m.Run("repair", "-s", "app/dev", "--discard", "slow") }

// inBackend returns a path in the .pulumi folder of the machine's file backend.
func inBackend(m *testkit.Machine, path ...string) string {
	root, isFolder := strings.CutPrefix(m.Env["PULUMI_BACKEND_URL"], "file://")
	if !isFolder {
		root = filepath.Join(m.Home, "state")
	}
	return filepath.Join(append([]string{root, ".pulumi"}, path...)...)
}

// editLocks changes the locks in a file backend.
func editLocks(t *testing.T, m *testkit.Machine, edit func(lock, ours map[string]any)) {
	t.Helper()
	for path, content := range testkit.ReadTree(t, inBackend(m, "locks")) {
		var lock map[string]any
		require.NoError(t, json.Unmarshal([]byte(content), &lock))
		ours, _ := lock["stackyard"].(map[string]any)
		edit(lock, ours)
		edited, err := json.Marshal(lock)
		require.NoError(t, err)
		require.NoError(t, os.WriteFile(inBackend(m, "locks", path), edited, 0o600))
	}
}

// moveLocksElsewhere makes the locks those of another container, whose processes cannot be seen from here.
func moveLocksElsewhere(t *testing.T, m *testkit.Machine) {
	t.Helper()
	editLocks(t, m, func(_, ours map[string]any) { ours["place"] = "elsewhere" })
}

// requireOneError checks that a failure printed a single message, with all the given parts.
func requireOneError(t *testing.T, printed string, parts ...string) {
	t.Helper()
	require.Equal(t, 1, strings.Count(printed, "error:"), printed)
	for _, part := range parts {
		require.Contains(t, printed, part)
	}
}
