// Package executortest is the contract of executor.Runners, which child processes and Jobs must both pass.
package executortest

import (
	"context"
	"fmt"
	"maps"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stackyard-dev/stackyard/internal/executor"
	"github.com/stackyard-dev/stackyard/internal/run"
	"github.com/stackyard-dev/stackyard/internal/secrecy"
	"github.com/stackyard-dev/stackyard/internal/testkit"
)

// clauseTimeout bounds each clause, so that a broken implementation fails and does not hang.
const clauseTimeout = 5 * time.Minute

// Rig is what one implementation gives the contract, for one test.
type Rig struct {
	// Server returns the Runners of a new server, which shares nothing in memory with earlier ones.
	Server func() executor.Runners
	// Launch stores a program, and gives a launch whose source is that program, on a backend that lasts.
	// Its runner finds sh and the probe provider.
	Launch func(program testkit.Files) executor.Launch
	// Gate is a URL that a runner can reach. Await returns once it has, and Open lets it go on.
	Gate        string
	Await, Open func()
	// Kill ends a runner that waits at the gate, with no time to give a result.
	Kill func(handle string)
}

// Run checks the contract, with a new rig for each clause.
func Run(t *testing.T, newRig func(*testing.T) Rig) {
	for name, clause := range map[string]func(*contractTest){
		"EveryServerSeesTheSameRun":         everyServerSeesTheSameRun,
		"KillEndsARunnerWhoseStepHangs":     killEndsARunnerWhoseStepHangs,
		"CancelLetsTheStepInFlightFinish":   cancelLetsTheStepInFlightFinish,
		"AKilledRunnerIsDeadAndUnreported":  aKilledRunnerIsDeadAndUnreported,
		"SecretsAreMasked":                  secretsAreMasked,
		"AHandleWithNoRunnerEndsInAFailure": aHandleWithNoRunnerEndsInAFailure,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			rig := newRig(t)
			ctx, cancel := context.WithTimeout(t.Context(), clauseTimeout)
			defer cancel()
			clause(&contractTest{Rig: rig, T: t, ctx: ctx, key: run.NewKey()})
		})
	}
}

type contractTest struct {
	Rig
	*testing.T
	ctx context.Context
	key []byte
}

// update returns the launch of an approved update of stack app/dev.
func (t *contractTest) update(program testkit.Files) executor.Launch {
	launch := t.Launch(program)
	launch.Key, launch.Env["PULUMI_CONFIG_PASSPHRASE"] = t.key, "correct-horse-battery"
	launch.Spec.Operation, launch.Spec.Stack, launch.Spec.Report.Steps = run.Up, "dev", true
	launch.Spec.Options = run.Options{Approved: true, SkipPreview: true}
	return launch
}

// gated returns an update with one step that waits at the gate, and one step after it.
func (t *contractTest) gated() executor.Launch {
	return t.update(testkit.Files{"Pulumi.yaml": `name: app
runtime: yaml
resources:
  first: {type: probe:index:Thing, properties: {gate: "` + t.Gate + `", value: done}}
  second: {type: probe:index:Thing, properties: {value: "${first.late}"}}
outputs:
  plain: ${second.value}
  hidden: {fn::secret: only-in-the-result}
`})
}

func (t *contractTest) start(launch executor.Launch) (handle string) {
	t.Helper()
	server := t.Server()
	handle = server.Handle("run-1")
	t.Cleanup(func() { assert.NoError(t, server.Remove(context.Background(), handle)) })
	require.NoError(t, server.Start(t.ctx, handle, launch))
	return handle
}

// follow follows a runner to its end from a new server. It passes each event to also, which may be nil.
func (t *contractTest) follow(handle string, also func(run.Event)) (outcome executor.Outcome, events []run.Event) {
	t.Helper()
	outcome, err := t.Server().Follow(t.ctx, handle, t.key, func(event run.Event) {
		if events = append(events, event); also != nil {
			also(event)
		}
	})
	require.NoError(t, err, "%v", events)
	return outcome, events
}

func (t *contractTest) requireFailure(outcome executor.Outcome) string {
	t.Helper()
	require.NotNil(t, outcome.Result.Failure)
	return outcome.Result.Failure.Message
}

func everyServerSeesTheSameRun(t *contractTest) {
	launch := t.gated()
	handle := t.start(launch)
	// The step is held, so its event can only have come live.
	briefCtx, stopFollowing := context.WithCancel(t.ctx)
	defer stopFollowing()
	var seen []run.Event
	_, err := t.Server().Follow(briefCtx, handle, t.key, func(event run.Event) {
		if seen = append(seen, event); event.Kind == run.StepStarted {
			stopFollowing()
		}
	})
	require.ErrorIs(t, err, context.Canceled)
	require.Error(t, t.Server().Start(t.ctx, handle, launch), "a name is used once")

	t.Open()
	outcome, events := t.follow(handle, nil)
	require.Nil(t, outcome.Result.Failure)
	assert.True(t, outcome.Reported && outcome.Dead)
	assert.Equal(t, map[string]any{"plain": "done", "hidden": run.SecretText}, outcome.Result.Outputs)
	assert.Equal(t, map[string]any{"hidden": "only-in-the-result"}, outcome.Result.Secrets)
	assert.NotContains(t, fmt.Sprint(events), "only-in-the-result")
	assert.Equal(t, seen, events[:len(seen)])

	again, sameEvents := t.follow(handle, nil)
	assert.Equal(t, outcome, again)
	assert.Equal(t, events, sameEvents)
}

func cancelLetsTheStepInFlightFinish(t *contractTest) {
	handle := t.start(t.gated())
	t.Await()
	for range 3 {
		require.NoError(t, t.Server().Cancel(t.ctx, handle))
	}
	outcome, _ := t.follow(handle, func(event run.Event) {
		if strings.Contains(event.Text, "Cancelling") {
			t.Open()
		}
	})
	assert.Contains(t, t.requireFailure(outcome), "the run was cancelled")
	assert.Equal(t, run.Running, outcome.Result.Failure.Stage)
	assert.True(t, outcome.Reported && outcome.Dead)
	require.Len(t, outcome.Result.Resources, 1)
	assert.Equal(t, "first", outcome.Result.Resources[0].Name)
}

func killEndsARunnerWhoseStepHangs(t *contractTest) {
	handle := t.start(t.gated())
	t.Await()
	require.NoError(t, t.Server().Cancel(t.ctx, handle))
	outcome, _ := t.follow(handle, func(event run.Event) {
		// Kill only after the cancel has arrived, so that the runner is already stopping.
		if strings.Contains(event.Text, "Cancelling") {
			assert.NoError(t, t.Server().Kill(t.ctx, handle))
		}
	})
	t.requireFailure(outcome)
	assert.True(t, outcome.Dead)
}

func aKilledRunnerIsDeadAndUnreported(t *contractTest) {
	handle := t.start(t.gated())
	t.Await()
	t.Kill(handle)
	outcome, _ := t.follow(handle, nil)
	assert.Contains(t, t.requireFailure(outcome), "before it gave a result")
	assert.Equal(t, run.Running, outcome.Result.Failure.Stage)
	assert.True(t, outcome.Dead)
	assert.False(t, outcome.Reported)
}

func secretsAreMasked(t *contractTest) {
	launch := t.update(testkit.Files{
		"Pulumi.yaml": "name: app\nruntime: {name: yaml, options: {compiler: sh print.sh}}\n",
		"print.sh":    `echo "saw $PLAIN_URL, $MARKED_URL, $API_KEY and $REGION; hush-plain hush-marked hush-config" >&2; exit 1`,
	})
	maps.Copy(launch.Env, map[string]string{
		"PLAIN_URL": "postgres://app:hush-plain@db/x", "MARKED_URL": "postgres://app:hush-marked@db/x", "API_KEY": "hush-by-name", "REGION": "eu-west-1",
	})
	launch.Secrets = secrecy.Of(launch.Env["MARKED_URL"])
	launch.Spec.Config = map[string]run.Value{"queue": {Text: "amqp://app:hush-config@mq", Secret: true}}
	outcome, events := t.follow(t.start(launch), nil)
	for _, shown := range []string{t.requireFailure(outcome), fmt.Sprint(events)} {
		assert.Contains(t, shown, "saw postgres://app:[secret]@db/x, [secret], [secret] and eu-west-1; [secret] [secret] [secret]")
		assert.NotContains(t, shown, "hush")
	}
}

func aHandleWithNoRunnerEndsInAFailure(t *contractTest) {
	server := t.Server()
	unused := server.Handle("never-started")
	require.NoError(t, server.Cancel(t.ctx, unused))
	outcome, events := t.follow(unused, nil)
	t.requireFailure(outcome)
	assert.False(t, outcome.Reported)
	assert.Empty(t, events)
	for range 2 {
		require.NoError(t, server.Remove(t.ctx, unused))
	}

	const foreign = "elsewhere:run-1"
	outcome, _ = t.follow(foreign, nil)
	assert.Contains(t, t.requireFailure(outcome), "may still be at work")
	assert.False(t, outcome.Dead, "its lock must stay")
	require.Error(t, server.Cancel(t.ctx, foreign))
	require.NoError(t, server.Remove(t.ctx, foreign))
}
