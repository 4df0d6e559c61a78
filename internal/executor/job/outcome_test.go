package job

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/stackyard-dev/stackyard/internal/run"
)

func TestOnlyThePodsOwnWordProvesAnEndOrAFalseStart(t *testing.T) {
	const (
		onNode  = "spec: {nodeName: a, initContainers: [{name: fetch}, {name: proxy, restartPolicy: Always}]}\n"
		deleted = "metadata: {deletionTimestamp: '2020-01-01T00:00:00Z'}\n"
		runs    = "containerStatuses: [{name: pulumi, state: {running: {}}}]"
		killed  = "containerStatuses: [{name: pulumi, state: {terminated: {exitCode: 137}}}]"
	)
	for name, test := range map[string]struct {
		pod   string
		ended bool
		stage run.Stage
	}{
		"deleted, node silent":     {onNode + deleted + "status: {phase: Running, " + runs + "}", false, run.Running},
		"deleted before a report":  {onNode + deleted + "status: {phase: Pending}", false, run.Running},
		"deleted, never scheduled": {deleted + "status: {phase: Pending}", true, run.Setup},
		"node removed":             {onNode + "status: {phase: Failed, " + runs + "}", true, run.Running},
		"node removed, no report":  {onNode + "status: {phase: Failed}", true, run.Running},
		"rejected by the kubelet":  {onNode + "status: {phase: Failed, reason: OutOfcpu}", true, run.Setup},
		"init container failed":    {onNode + "status: {phase: Failed, initContainerStatuses: [{name: fetch, state: {terminated: {exitCode: 1}}}]}", true, run.Setup},
		"sidecar killed with it":   {onNode + "status: {phase: Failed, initContainerStatuses: [{name: proxy, state: {terminated: {exitCode: 137}}}], " + killed + "}", true, run.Running},
	} {
		var pod corev1.Pod
		require.NoError(t, yaml.UnmarshalStrict([]byte(test.pod), &pod))
		assert.Equal(t, test.ended, hasEnded(&pod), name)
		assert.Equal(t, test.stage, stageOf(&pod), name)
	}
}

func TestAPodIsLostOnlyWellPastItsGracePeriod(t *testing.T) {
	jobs := &Jobs{StuckTimeout: time.Minute}
	ago := func(minutes time.Duration) *metav1.Time {
		return new(metav1.NewTime(time.Now().Add(-minutes * time.Minute)))
	}
	forced := func(at *metav1.Time) metav1.ObjectMeta {
		return metav1.ObjectMeta{DeletionTimestamp: at, DeletionGracePeriodSeconds: new(int64(0))}
	}
	for name, test := range map[string]struct {
		meta    metav1.ObjectMeta
		started *metav1.Time
		expired bool
		lost    bool
	}{
		"within its deadline": {started: ago(65)},
		"past it":             {started: ago(75), lost: true},
		"expired":             {expired: true, started: ago(75)},
		"cancelled":           {meta: metav1.ObjectMeta{Annotations: map[string]string{cancelAnnotation: "asked"}}, started: ago(75), lost: true},
		"just forced out":     {meta: forced(ago(5))},
		"forced out long ago": {meta: forced(ago(15)), lost: true},
	} {
		deadline := int64(3600)
		if test.expired {
			deadline = expiredDeadline
		}
		assert.Equal(t, test.lost, jobs.isLost(&corev1.Pod{
			ObjectMeta: test.meta, Status: corev1.PodStatus{StartTime: test.started},
			Spec: corev1.PodSpec{ActiveDeadlineSeconds: &deadline, TerminationGracePeriodSeconds: new(int64(600))},
		}), name)
	}
}
