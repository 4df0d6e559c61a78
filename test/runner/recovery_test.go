package runner_test

import (
	"os"
	"path/filepath"
	"regexp"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stackyard-dev/stackyard/internal/executor"
	"github.com/stackyard-dev/stackyard/internal/run"
	"github.com/stackyard-dev/stackyard/internal/testkit"
)

// names gives those of the resources.
func (e ended) names() (names []string) {
	for _, res := range e.Resources {
		names = append(names, res.Name)
	}
	return names
}

func (s *server) locks() []string {
	paths, _ := filepath.Glob(filepath.Join(s.Home, "state", ".pulumi", "locks", "*", "app", "dev", "*.json"))
	return paths
}

// killInCreate leaves what a runner on another machine would that died while it created db. Its lock is called "lost".
func killInCreate(t *testing.T) *server {
	t.Helper()
	gate := testkit.NewGate(t)
	s := newServer(t, program(`config:
	password: {type: string, secret: true}
	gate: {type: string, default: ""}
resources:
	role: {type: probe:index:Server, properties: {value: "${password}"}}
	db: {type: probe:index:Server, properties: {address: orders, gate: "${gate}"}, options: {dependsOn: ["${role}"]}}
outputs:
	password: ${password}`))
	spec := s.spec(run.Up, "password:=hunter-one", "gate="+gate.URL)
	spec.Lock.Name = "lost"
	handle := s.launch(executor.Launch{Spec: spec})
	gate.Await()
	require.NoError(t, s.runners.Kill(t.Context(), handle))
	require.True(t, s.follow(handle).outcome.Dead)
	gate.Open()
	require.Len(t, s.locks(), 1)
	moved := regexp.MustCompile(`"hostname":"[^"]*"`).ReplaceAllString(testkit.Read(t, s.locks()[0]), `"hostname":"elsewhere"`)
	require.NoError(t, os.WriteFile(s.locks()[0], []byte(moved), 0o600))
	return s
}

func TestAServerLearnsWhatALostRunnerLeft(t *testing.T) {
	t.Parallel()
	s := killInCreate(t)
	afterLoss := func(operation run.Operation) run.Spec {
		spec := s.spec(operation, "password:=hunter-one")
		spec.Lock.Dead = []string{"lost"}
		return spec
	}
	for operation, step := range map[run.Operation]string{run.Preview: "create db", run.Destroy: "delete role"} {
		spec := afterLoss(operation)
		spec.Options.PreviewOnly = true
		shown := s.do(spec)
		assert.Equal(t, []string{step}, shown.steps())
		shown.requireNoCommandLine(t)
		assert.Contains(t, shown.Warnings[0].Text, "stopped while creating db")
		spec.Report.Plan = true
		stopped := s.try(spec)
		stopped.requireFailure(t, run.Setup, "stopped while creating db")
		assert.Len(t, stopped.Undecided.Creates, 1)
	}
	locked := s.try(s.spec(run.Repair))
	locked.requireFailure(t, run.Locking, "is locked by")
	locked.requireNoCommandLine(t)

	found := s.do(afterLoss(run.Repair))
	assert.Empty(t, s.locks())
	assert.Equal(t, []string{"role"}, found.names())
	assert.Equal(t, map[string]any{"value": run.SecretText}, found.Details[found.Resources[0].URN].Inputs)
	assert.Equal(t, "db", found.Undecided.Creates[0].Name)
	assert.Equal(t, found.Undecided, s.do(s.spec(run.Refresh)).Undecided)

	repair := afterLoss(run.Repair)
	repair.Repairs.Imports = map[string]string{"db": "mistyped"}
	failed := s.try(repair)
	failed.requireFailure(t, run.Setup, "finds no probe:index:Server with the ID mistyped")
	assert.Equal(t, found.Undecided, failed.Undecided)
	repair.Repairs.Imports["db"] = "orders"
	repaired := s.do(repair)
	assert.Equal(t, []string{"role", "db"}, repaired.names())
	assert.Zero(t, repaired.Undecided.Count())

	s.do(s.spec(run.Up, "password:=hunter-one"))
	whole := s.do(s.spec(run.Repair))
	assert.Equal(t, map[string]any{"password": run.SecretText}, whole.Outputs)
	assert.Equal(t, map[string]any{"password": "hunter-one"}, whole.Secrets)
}

func TestAnUpdateWhoseProviderDiesSaysWhatIsUndecided(t *testing.T) {
	t.Parallel()
	onEachBackend(t, nil, func(t *testing.T, s *server) {
		gate := testkit.NewGate(t)
		s.Write("app", program("resources: {db: {type: probe:index:Server, properties: {gate: '"+gate.URL+"'}}}"))
		handle := s.launch(executor.Launch{Spec: s.spec(run.Up)})
		require.NoError(t, syscall.Kill(gate.AwaitProbe(), syscall.SIGKILL))
		got := s.follow(handle)
		got.requireFailure(t, run.Running, "gave no answer")
		assert.Equal(t, []run.Resource{}, got.Resources)
		assert.Len(t, got.Undecided.Creates, 1)
	})
}

func TestAServerRepairsACreateThatFoundItsResourceTaken(t *testing.T) {
	t.Parallel()
	s := newServer(t, program(`config:
	name: {type: string}
resources:
	db: {type: probe:index:Server, properties: {address: "${name}"}}`))
	repair := s.spec(run.Repair, "name=orders")
	s.try(repair).requireFailure(t, run.Setup, "there is no stack")
	repair.Existence.MayBeAbsent = true
	assert.Equal(t, []run.Resource{}, s.do(repair).Resources)

	s.addServer("orders", `{"address": "orders"}`)
	s.try(s.spec(run.Up, "name=orders")).requireFailure(t, run.Running, "already exists")
	repair.Repairs.Imports = map[string]string{"db": "orders"}
	assert.Equal(t, []string{"db"}, s.do(repair).names())
	assert.Empty(t, s.do(s.spec(run.Up, "name=orders")).Steps)
}

// addServer makes or changes one of the probe's servers behind the stack's back.
func (s *server) addServer(id, properties string) {
	require.NoError(s.t, os.WriteFile(filepath.Join(s.Env["PROBE_CLOUD"], id), []byte(properties), 0o600))
}

func TestAnUpdateWithARefreshUndoesDrift(t *testing.T) {
	t.Parallel()
	onEachBackend(t, program(`resources:
	gone: {type: probe:index:Server, properties: {address: gone}}
	edited: {type: probe:index:Server, properties: {address: edited, value: right}}
	steady: {type: probe:index:Server, properties: {address: steady}}
outputs:
	whole: ${gone}`), func(t *testing.T, s *server) {
		s.do(s.within(s.plan().bounds(), run.Up))
		for _, withPlan := range []bool{true, false} {
			require.NoError(t, os.Remove(filepath.Join(s.Env["PROBE_CLOUD"], "gone")))
			s.addServer("edited", `{"address": "edited", "value": "wrong"}`)
			preview := s.spec(run.Preview)
			preview.Options.Refresh, preview.Report.Plan = new(true), withPlan
			planned := s.do(preview)
			update := s.within(planned.bounds(), run.Up)
			update.Options.Refresh = new(true)
			for _, got := range []ended{planned, s.do(update)} {
				assert.ElementsMatch(t, []string{"create gone", "update edited"}, got.steps())
				assert.Equal(t, map[string]string{"gone": "stepDone create", "edited": "stepDone update"}, got.progress())
				assert.Equal(t, []run.Diff{{Path: "value", Old: new("wrong"), New: new("right")}}, got.step(t, "edited").Diffs)
			}
			assert.ElementsMatch(t, []string{"gone", "edited", "steady"}, s.Servers())
			assert.Contains(t, testkit.Read(t, s.Env["PROBE_CLOUD"], "edited"), "right")
		}
	})
}

func TestAPreviewOnPulumiCloudEndsALostRunnersUpdate(t *testing.T) {
	t.Parallel()
	gate := testkit.NewGate(t)
	s := newServer(t, program("resources: {db: {type: probe:index:Server, properties: {gate: '"+gate.URL+"'}}}"))
	s.useCloud()
	spec := s.spec(run.Up)
	spec.Lock.Name = "lost"
	handle := s.launch(executor.Launch{Spec: spec})
	gate.Await()
	require.NoError(t, s.runners.Kill(t.Context(), handle))
	require.True(t, s.follow(handle).outcome.Dead)

	spec.Operation, spec.Lock, spec.Report.Plan = run.Preview, run.Lock{Dead: []string{"lost"}}, true
	s.try(spec).requireFailure(t, run.Setup, "stopped while creating db")
}
