package operator_test

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/stackyard-dev/stackyard/api/v1"
	"github.com/stackyard-dev/stackyard/internal/operator"
	"github.com/stackyard-dev/stackyard/internal/testkit"
)

// heldAtGate starts the Stack "dev", and returns once its runner is in the middle of a create.
func (w *world) heldAtGate(spec string) (gate *testkit.Gate, job string) {
	w.t.Helper()
	gate = testkit.NewGate(w.t)
	w.YAMLProgram("program", thing("value: one, gate: "+gate.URL))
	w.Stack("dev", fromProgram+spec)
	return gate, w.AwaitRunnerAt(gate, "dev")
}

func TestARunOutlivesTheOperator(t *testing.T) {
	w := newWorld(t)
	gate, job := w.heldAtGate("")

	w.StopOperator()
	gate.Open()
	w.node.AwaitEnd(job)
	w.StartOperator()

	assert.Equal(t, job, w.AwaitValue("dev", "one").Status.LastUpdate.Name)
	assert.Len(t, w.node.Jobs(), 1)
}

func TestAKilledRunnersLockIsReleasedByTheNextRun(t *testing.T) {
	w := newWorld(t)
	gate, job := w.heldAtGate("")

	w.node.Kill(job)

	stack := w.AwaitReason("dev", v1.RetryingAfterFailure, "exited with status 137 before it gave a result")
	require.Len(t, w.Locks(), 1)
	assert.Equal(t, stack.Status.DeadLocks[0]+".json", filepath.Base(w.Locks()[0]))
	gate.Open()
	w.Request("dev", "again")
	w.AwaitReason("dev", v1.InterruptedCreate, "stopped while creating thing", "spec.pendingCreates")
	w.Patch(stackNamed("dev"), "spec: {pendingCreates: Retry}")
	assert.Empty(t, w.AwaitValue("dev", "one").Status.DeadLocks)
	assert.Empty(t, w.Locks())
}

func TestADestroyReleasesADeadLockToo(t *testing.T) {
	w := newWorld(t)
	_, job := w.heldAtGate("destroyOnFinalize: true\npendingCreates: Retry")
	w.node.Kill(job)
	w.AwaitReason("dev", v1.RetryingAfterFailure)

	// No run has told the project's name, so only the snapshot can.
	w.Delete(&corev1.ConfigMap{ObjectMeta: named("program")})
	w.Delete(stackNamed("dev"))

	w.AwaitGone("dev")
	w.AwaitEvent("dev", "StackDestroyed")
	assert.Empty(t, w.Locks())
}

func TestAnotherHoldersLockIsReportedAndKept(t *testing.T) {
	w := newWorld(t)
	lock := filepath.Join(w.backend, ".pulumi", "locks", "organization", "app", "dev", "theirs.json")
	require.NoError(t, os.MkdirAll(filepath.Dir(lock), 0o700))
	require.NoError(t, os.WriteFile(lock, []byte(`{"pid": 7, "username": "ada", "hostname": "laptop", "timestamp": "2020-01-01T00:00:00Z"}`), 0o600))
	w.YAMLProgram("program", thing("value: one"))

	w.Stack("dev", fromProgram)

	stack := w.AwaitReason("dev", v1.RetryingAfterFailure, "locked by ada@laptop")
	assert.Empty(t, stack.Status.DeadLocks)
	assert.Contains(t, w.AwaitEvent("dev", "StackUpdateConflictDetected"), "ada@laptop")
	assert.FileExists(t, lock)
}

func TestADeletedPodFinishesItsStepAndUnlocks(t *testing.T) {
	w := newWorld(t)
	gate, job := w.heldAtGate("")

	w.Delete(&corev1.Pod{ObjectMeta: named(podOf(job))})
	<-w.node.podRun(job).terminating
	gate.Open()

	w.Await("dev", func(stack *v1.Stack) bool { return stack.Status.LastUpdate != nil })
	assert.Empty(t, w.Locks())
	w.AwaitCount(&corev1.PodList{}, 0)
	w.Request("dev", "again")
	w.AwaitValue("dev", "one")
	assert.Equal(t, []string{"create thing"}, w.machine.ProbeLog(), "the step in flight was saved")
}

func TestAVanishedRunFailsAndKeepsItsLock(t *testing.T) {
	w := newWorld(t)
	_, job := w.heldAtGate("")
	w.StopOperator()
	w.node.silent.Store(true)
	w.Delete(&batchv1.Job{ObjectMeta: named(job)}, client.PropagationPolicy("Background"))
	w.Patch(&corev1.Pod{ObjectMeta: named(podOf(job))}, "metadata: {finalizers: null}")
	w.Delete(&corev1.Pod{ObjectMeta: named(podOf(job))}, client.GracePeriodSeconds(0))

	w.StartOperator()

	stack := w.AwaitReason("dev", v1.RetryingAfterFailure, "vanished")
	assert.Nil(t, stack.Status.CurrentUpdate)
	assert.Empty(t, stack.Status.DeadLocks, "its runner is in fact still at work")
	assert.Equal(t, v1.FootprintPossible, stack.Status.Footprint)
	assert.Len(t, w.Locks(), 1)
}

func impatient(options *operator.Options) {
	options.Timing.StuckTimeout, options.Timing.Recheck = time.Second, 300*time.Millisecond
}

func TestASilentNodeDoesNotWedgeTheStackOrFreeTheLock(t *testing.T) {
	w := newWorld(t, impatient)
	_, job := w.heldAtGate("workspaceTemplate: {spec: {podTemplate: {spec: {terminationGracePeriodSeconds: 1}}}}")

	w.node.silent.Store(true)
	w.Delete(&corev1.Pod{ObjectMeta: named(podOf(job))})

	stack := w.AwaitReason("dev", v1.RetryingAfterFailure, "has not confirmed that it stopped")
	assert.Empty(t, stack.Status.DeadLocks)
}

func TestAnUnreadableLogIsWaitedForAndThenAFailure(t *testing.T) {
	w := newWorld(t, impatient)
	w.node.logsDown.Store(true)
	w.YAMLProgram("program", thing("value: one"))

	w.Stack("dev", fromProgram)

	stack := w.AwaitReason("dev", v1.RetryingAfterFailure, "exited with status 0, but its result cannot be read")
	assert.Empty(t, stack.Status.Outputs)
}

func TestAStackMadeAgainWaitsForTheOldRunner(t *testing.T) {
	w := newWorld(t)
	gate, job := w.heldAtGate("")
	w.Delete(stackNamed("dev"))
	w.Patch(stackNamed("dev"), "metadata: {finalizers: null}")
	w.AwaitGone("dev")

	w.Stack("dev", fromProgram)

	w.AwaitReason("dev", v1.StackProcessing, "waiting for the earlier run "+job)
	gate.Open()
	w.AwaitValue("dev", "one")
	assert.Equal(t, []string{"create thing"}, w.machine.ProbeLog())
	w.AwaitNoPods()
}

func TestAnIdleRunnerIsCancelled(t *testing.T) {
	w := newWorld(t)
	gate := testkit.NewGate(t)
	w.YAMLProgram("program", "resources:\n  first: {type: probe:index:Thing, properties: {gate: "+gate.URL+"}}\n"+
		"  second: {type: probe:index:Thing, properties: {value: '${first.where}', fail: true}}")
	w.Stack("dev", fromProgram)
	job := w.AwaitRunnerAt(gate, "dev")

	// The Stack's own templates decide, even for the run in flight.
	w.Patch(stackNamed("dev"), "spec: {updateTemplate: {spec: {idleTimeout: 1s}}, prerequisites: [{name: never}]}")
	<-w.node.podRun(job).terminating
	gate.Open()

	stack := w.AwaitReason("dev", v1.PrerequisiteNotSatisfied)
	assert.Contains(t, stack.Status.LastUpdate.Message, "wrote nothing for the idleTimeout of 1s")
	assert.Empty(t, w.Locks())
}

func TestLostStateIsNotDeployedAgain(t *testing.T) {
	w := newWorld(t)
	w.YAMLProgram("program", thing("value: one"))
	w.Stack("dev", fromProgram)
	w.AwaitReady("dev")
	require.NoError(t, os.RemoveAll(filepath.Join(w.backend, ".pulumi/stacks")))

	w.Request("dev", "again")

	w.AwaitReason("dev", v1.WorkspaceFailed, "its state is gone", "apply it again")
	assert.Equal(t, []string{"create thing"}, w.machine.ProbeLog())

	w.Patch(stackNamed("dev"), "spec: {stack: other}")

	assert.Contains(t, w.AwaitEvent("dev", "StackMoved"), "no longer manages")
	assert.Equal(t, []string{"create thing", "create thing"}, w.machine.ProbeLog())
}

func TestPassingStateIsPointedOutWhenAVariableNamesIt(t *testing.T) {
	w := newWorld(t)
	w.YAMLProgram("program", thing("value: one"))
	w.ConfigMap("variables", map[string]string{"PULUMI_BACKEND_URL": "file://."})
	w.Stack("dev", fromProgram+"backend: null\nenvs: [variables]")

	assert.Contains(t, w.AwaitEvent("dev", "StateNotPersistent"), "mount a persistent volume")
}
