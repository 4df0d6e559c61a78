package runner_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stackyard-dev/stackyard/internal/executor"
	"github.com/stackyard-dev/stackyard/internal/run"
	"github.com/stackyard-dev/stackyard/internal/testkit"
)

func TestAServerCanListAndMakeRepairs(t *testing.T) {
	t.Parallel()
	gate := testkit.NewGate(t)
	s := newServer(t, program("resources: {db: {type: probe:index:Server, properties: {zone: north, gate: '"+gate.URL+"'}}}"))
	handle := s.launch(executor.Launch{Spec: s.spec(run.Up)})
	gate.Await()
	require.NoError(t, s.runners.Kill(t.Context(), handle))
	require.True(t, s.follow(handle).outcome.Dead)
	gate.Open()

	stopped := s.try(s.spec(run.Up))
	stopped.requireFailure(t, run.Setup, "stopped while creating db")
	assert.NotContains(t, stopped.Failure.Message, "stackyard")
	assert.Equal(t, "north", stopped.Undecided.Creates[0].Inputs["zone"])

	repair := s.spec(run.Repair)
	assert.Equal(t, stopped.Undecided, s.do(repair).Undecided)
	repair.Repairs.Imports = map[string]string{stopped.Undecided.Creates[0].URN: s.Servers()[0]}
	assert.Zero(t, s.do(repair).Undecided.Count())
	assert.Empty(t, s.do(s.spec(run.Up)).Steps)
	assert.Len(t, s.Servers(), 1)
}

func TestARunnerDoesNotUseItsServersCloudLogin(t *testing.T) {
	t.Parallel()
	s := newServer(t, program("outputs: {said: hello}"))
	s.Pulumi("app", "login", s.useCloud().URL)
	delete(s.Env, "PULUMI_ACCESS_TOKEN")
	s.try(s.spec(run.Up)).requireFailure(t, run.Setup, "not logged in")
}

func TestARunnerTakesPulumisVariablesForDefaults(t *testing.T) {
	t.Parallel()
	s := newServer(t, program(`resources:
	bad: {type: probe:index:Thing, properties: {fail: true}}
	first: {type: probe:index:Thing}
	second: {type: probe:index:Thing, properties: {value: "${first.late}"}}`))
	s.Env["PULUMI_CONTINUE_ON_ERROR"], s.Env["PULUMI_RUN_PROGRAM"], s.Env["PULUMI_PARALLEL"] = "true", "true", "1"
	s.try(s.spec(run.Up)).requireFailure(t, run.Running, "told to fail")
	assert.Equal(t, []string{"create first", "create second"}, s.ProbeLog())
	s.try(s.spec(run.Destroy)).requireFailure(t, run.Setup, "needs its source")
}
