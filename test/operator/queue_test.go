package operator_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/stackyard-dev/stackyard/api/v1"
	"github.com/stackyard-dev/stackyard/internal/operator"
)

func oneAtATime(options *operator.Options) { options.MaxConcurrentRuns = 1 }

func TestRunsBeyondTheLimitWaitTheirTurnAcrossARestart(t *testing.T) {
	w := newWorld(t, oneAtATime)
	gate, _ := w.heldAtGate("")
	w.YAMLProgram("other", things("other"))
	w.Stack("second", "configMapSource: {name: other}")
	w.AwaitReason("second", v1.Queued, "1 runs at a time")

	w.StopOperator()
	w.Stack("third", "configMapSource: {name: other}")
	w.StartOperator()

	w.AwaitReason("third", v1.Queued)
	assert.Len(t, w.node.Jobs(), 1)
	gate.Open()
	w.AwaitReady("second")
	w.AwaitReady("third")
}

func TestARunWithNoRoomIsNoFailureAndGivesWay(t *testing.T) {
	w := newWorld(t, oneAtATime, impatient, func(options *operator.Options) { options.Timing.StartTimeout = 10 * time.Second })
	w.YAMLProgram("program", thing("value: one"))
	w.Stack("large", fromProgram+"workspaceTemplate: {spec: {podTemplate: {spec: {nodeSelector: {size: large}}}}}")
	var pods corev1.PodList
	w.awaitList("the pod", &pods, func() bool { return len(pods.Items) == 1 })
	pods.Items[0].Status.Conditions = []corev1.PodCondition{{
		Type: corev1.PodScheduled, Status: corev1.ConditionFalse, Reason: "Unschedulable", Message: "0/1 nodes are available: 1 Insufficient cpu.",
	}}
	require.NoError(t, admin.Status().Update(t.Context(), &pods.Items[0]))
	w.AwaitReason("large", v1.Queued, "waiting for room", "Insufficient cpu")

	w.Stack("small", fromProgram)

	w.AwaitValue("small", "one")
	stack := w.Await("large", func(stack *v1.Stack) bool { return stack.Status.CurrentUpdate != nil })
	assert.Nil(t, stack.Status.LastUpdate)
}

func TestAFullQuotaIsNoFailure(t *testing.T) {
	w := newWorld(t, impatient)
	limit := corev1.ResourceList{"count/jobs.batch": resource.MustParse("0")}
	quota := &corev1.ResourceQuota{ObjectMeta: metav1.ObjectMeta{Name: "jobs"}, Spec: corev1.ResourceQuotaSpec{Hard: limit}}
	w.Create(quota)
	// The quota's controller would do this.
	quota.Status = corev1.ResourceQuotaStatus{Hard: limit, Used: limit}
	require.NoError(t, admin.Status().Update(t.Context(), quota))
	require.Eventually(t, func() bool {
		answer, _ := kubectl("", "create", "job", "trial", "--image=none", "--dry-run=server", "-n", w.namespace)
		return strings.Contains(answer, "exceeded quota")
	}, patience, 100*time.Millisecond)
	w.YAMLProgram("program", thing("value: one"))

	w.Stack("dev", fromProgram)

	assert.Nil(t, w.AwaitReason("dev", v1.Queued, "exceeded quota: jobs").Status.LastUpdate)
	w.AwaitCount(&batchv1.JobList{}, 0)
	w.Delete(quota)
	w.AwaitValue("dev", "one")
}
