package state_test

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stackyard-dev/stackyard/internal/executor"
	"github.com/stackyard-dev/stackyard/internal/run"
	"github.com/stackyard-dev/stackyard/internal/state/statetest"
	"github.com/stackyard-dev/stackyard/internal/testkit"
)

// served is what a server learns from a runner.
type served struct {
	run.Result
	events []run.Event
	// log is all that the runner printed.
	log string
}

// order is an approved operation on stack dev of the folder "app".
func order(operation run.Operation) run.Spec {
	spec := run.Spec{Operation: operation, Project: "app", Stack: "dev", Options: run.Options{Approved: true, SkipPreview: true}}
	if operation == run.Up {
		spec.Source = &run.Source{Ref: "./app"}
	}
	return spec
}

func removal() run.Spec {
	spec := order(run.Destroy)
	spec.Options.RemoveStack = true
	return spec
}

// locking is an update whose lock has a name.
func locking(name string, dead ...string) run.Spec {
	spec := order(run.Up)
	spec.Lock = run.Lock{Name: name, Dead: dead}
	return spec
}

func runnerCommand(t *testing.T, m *testkit.Machine, spec run.Spec, key []byte) *exec.Cmd {
	t.Helper()
	content, err := json.Marshal(executor.Launch{Spec: spec, Key: key}.Order())
	require.NoError(t, err)
	path := filepath.Join(t.TempDir(), "order.json")
	require.NoError(t, os.WriteFile(path, content, 0o600))
	return m.Command("runner", path)
}

func serve(t *testing.T, m *testkit.Machine, spec run.Spec) served {
	t.Helper()
	key := run.NewKey()
	output := m.Start(runnerCommand(t, m, spec, key))()
	got := served{log: output.String()}
	var err error
	got.Result, err = run.Read(strings.NewReader(output.Stdout), key, func(event run.Event) { got.events = append(got.events, event) })
	require.NoError(t, err, got.log)
	require.Equal(t, got.Failure == nil, output.Status == 0, got.log)
	for line := range strings.Lines(output.Stdout) {
		require.True(t, json.Valid([]byte(line)), line)
	}
	return got
}

func (s served) requireSuccess(t *testing.T) served {
	t.Helper()
	require.Nil(t, s.Failure, s.log)
	return s
}

func (s served) requireFailure(t *testing.T, stage run.Stage, message string) served {
	t.Helper()
	require.NotNil(t, s.Failure, s.log)
	require.Contains(t, s.Failure.Message, message)
	require.Equal(t, stage, s.Failure.Stage)
	return s
}

// onEachBackend runs a test with a self-managed backend, and with Pulumi Cloud.
func onEachBackend(t *testing.T, test func(*testing.T, *testkit.Machine)) {
	t.Run("file", func(t *testing.T) {
		t.Parallel()
		m := sharedMachine(t, plain)
		useBackend(m, statetest.Service{URL: "file://" + t.TempDir()})
		test(t, m)
	})
	t.Run("cloud", func(t *testing.T) {
		t.Parallel()
		m, _ := cloudMachine(t, plain)
		test(t, m)
	})
}

func TestRunnerMakesUpNeitherBackendNorKey(t *testing.T) {
	t.Parallel()
	m := machineWith(t, plain)
	spec := order(run.Up)
	serve(t, m, spec).requireFailure(t, run.Setup, "no backend")

	m.Write("app", testkit.Files{"Pulumi.yaml": plain + "backend:\n  url: file://.\n"})
	serve(t, m, spec).requireFailure(t, run.Setup, "would be lost")

	spec.Backend = "file://" + t.TempDir()
	serve(t, m, spec).requireFailure(t, run.Setup, "no passphrase")
	assert.Empty(t, listStacks(t, m, "--backend", spec.Backend))
	requireNoTrace(t, m)
}

func TestRunnerGivesSecretsOnlyInTheSealedResult(t *testing.T) {
	t.Parallel()
	onEachBackend(t, func(t *testing.T, m *testkit.Machine) {
		m.Write("app", testkit.Files{"Pulumi.yaml": app})
		spec := order(run.Up)
		spec.Config = map[string]run.Value{"password": {Text: password}}
		up := serve(t, m, spec).requireSuccess(t)
		assert.Contains(t, up.events, run.Event{Kind: run.StepDone, Step: "create", URN: "urn:pulumi:dev::app::pulumi:index:Stash::note"})
		for _, got := range []served{up, serve(t, m, order(run.Outputs)).requireSuccess(t)} {
			assert.Equal(t, map[string]any{"greeting": "hello", "password": run.SecretText}, got.Outputs)
			assert.Equal(t, map[string]any{"password": password}, got.Secrets)
			assert.NotContains(t, got.log, password)
		}
		assert.NoFileExists(t, m.Path("app", "Pulumi.dev.yaml"))

		// The server holds the inputs, so nothing is taken from the run before.
		serve(t, m, order(run.Up)).requireFailure(t, run.Setup, "missing a value")
	})
}

func TestRunnerFailureNamesTheResourceAndHidesSecrets(t *testing.T) {
	t.Parallel()
	onEachBackend(t, func(t *testing.T, m *testkit.Machine) {
		m.Write("app", testkit.Files{"Pulumi.yaml": probed})
		spec := order(run.Up)
		spec.Config = map[string]run.Value{"password": {Text: password, Secret: true}}
		// The probe fails when it cannot write its log, and says where.
		working, broken := m.Env["PROBE_LOG"], m.Path(password, "log")
		m.Env["PROBE_LOG"] = broken
		got := serve(t, m, spec).requireFailure(t, run.Running, "probe:index:Thing thing: ")
		assert.Contains(t, got.Failure.Message, "[secret]/log")
		assert.NotContains(t, got.Failure.Message+got.log, password)
		assert.Contains(t, got.events, run.Event{Kind: run.StepFailed, Step: "create", URN: "urn:pulumi:dev::app::probe:index:Thing::thing"})

		m.Env["PROBE_LOG"] = working
		serve(t, m, spec).requireSuccess(t)
		m.Env["PROBE_LOG"] = broken
		got = serve(t, m, removal()).requireFailure(t, run.Running, "[secret]/log")
		assert.NotContains(t, got.Failure.Message+got.log, password)
		assert.Len(t, listStacks(t, m), 1)
	})
}

func TestRunnerReleasesOnlyTheLocksOfDeadRuns(t *testing.T) {
	t.Parallel()
	onEachBackend(t, func(t *testing.T, m *testkit.Machine) {
		gate := testkit.NewGate(t)
		m.Write("app", testkit.Files{"Pulumi.yaml": gated(gate)})
		killAtGate(t, m, gate, runnerCommand(t, m, locking("runs/1"), run.NewKey()))
		moveLocksElsewhere(t, m)

		serve(t, m, locking("runs/2", "runs/0")).requireFailure(t, run.Locking, "is locked")
		retry := locking("runs/3", "runs/1", "runs/2")
		retry.Options.ClearPendingCreates = true
		got := serve(t, m, retry).requireSuccess(t)
		assert.Equal(t, 1, got.Changes["create"])
	})
}

func TestRunnerMustExistAndRemoveStack(t *testing.T) {
	t.Parallel()
	onEachBackend(t, func(t *testing.T, m *testkit.Machine) {
		mustExist := order(run.Up)
		mustExist.Existence.Required = true
		serve(t, m, order(run.Up)).requireSuccess(t)
		assert.Equal(t, map[string]int{"same": 2}, serve(t, m, mustExist).requireSuccess(t).Changes)

		destroyed := serve(t, m, removal()).requireSuccess(t)
		assert.Equal(t, map[string]int{"delete": 2}, destroyed.Changes)
		serve(t, m, mustExist).requireFailure(t, run.Setup, "there is no stack app/dev")
		assert.Empty(t, serve(t, m, order(run.List)).requireSuccess(t).Stacks)
	})
}
