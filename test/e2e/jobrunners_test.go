//go:build e2e

package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/stackyard-dev/stackyard/internal/executor"
	"github.com/stackyard-dev/stackyard/internal/run"
)

// dataTemplate gives a runner the tenant's volume, for its state and its File resources.
const dataTemplate = `{"spec": {
	"volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}],
	"containers": [{"name": "pulumi", "volumeMounts": [{"name": "data", "mountPath": "/data"}],
		"env": [{"name": "STACKYARD_HOME", "value": "/data/home"}]}]}}`

// jobRunners stands for one replica of the portal.
func (u *tenant) jobRunners(patience time.Duration) *executor.JobRunners {
	config, err := clientcmd.BuildConfigFromFlags("", u.kubeconfig)
	require.NoError(u.t, err)
	config.QPS = -1
	live, err := client.New(config, client.Options{})
	require.NoError(u.t, err)
	return &executor.JobRunners{Namespace: u.namespace, Jobs: &executor.Jobs{
		Client: live, Pods: cluster.client.CoreV1(), Image: operatorImage, MaxRunTime: time.Hour, Patience: patience,
	}}
}

func launchOf(pod executor.Pod) executor.Launch {
	return executor.Launch{Pod: pod, Env: map[string]string{"PULUMI_CONFIG_PASSPHRASE": "correct-horse-battery"}, Order: run.Order{
		Key: run.NewKey(), Spec: run.Spec{
			Operation: run.Up, Source: &run.Source{Ref: "/data/app"}, Stack: "dev", Backend: "file:///data/state",
			Server: &run.Server{Describe: true}, Options: run.Options{Approved: true, SkipPreview: true},
		},
	}}
}

func TestAnyReplicaFollowsAndCancelsAJob(t *testing.T) {
	t.Parallel()
	u := newTenant(t)
	gate := u.gate("first")
	u.upload("app/Pulumi.yaml", fmt.Sprintf(`name: app
runtime: yaml
resources:
  first: {type: probe:index:Thing, properties: {gate: %q}}
  second: {type: probe:index:Thing, properties: {value: "${first.late}"}}
`, gate.url()))
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	one, other := u.jobRunners(patience), u.jobRunners(patience)
	handle, launch := one.Handle("run-1"), launchOf(executor.Pod{Image: runnerImage, Template: json.RawMessage(dataTemplate)})
	require.NoError(t, one.Start(ctx, handle, launch))

	// The step is held, so its event can only have come live.
	brief, leave := context.WithCancel(ctx)
	defer leave()
	var seen, all []run.Event
	_, err := one.Follow(brief, handle, launch.Order.Key, func(event run.Event) {
		if seen = append(seen, event); event.Kind == run.StepStarted {
			leave()
		}
	})
	require.ErrorIs(t, err, context.Canceled)
	gate.await()
	require.NoError(t, other.Cancel(ctx, handle))
	require.NoError(t, other.Cancel(ctx, handle))
	outcome, err := other.Follow(ctx, handle, launch.Order.Key, func(event run.Event) {
		if all = append(all, event); strings.Contains(event.Text, "Cancelling") {
			gate.open()
		}
	})
	require.NoError(t, err)
	assert.Equal(t, seen, all[:len(seen)])
	require.True(t, outcome.Reported && outcome.Dead, "%+v", outcome.Result.Failure)
	assert.Contains(t, outcome.Result.Failure.Message, "the run was cancelled")
	require.Len(t, outcome.Result.Steps, 1)
	assert.Equal(t, "first", outcome.Result.Steps[0].Name)

	// The operator caches, and so sweeps, only what has this label.
	assert.Empty(t, u.sh("kubectl get jobs,pods,secrets -o name -l app.kubernetes.io/managed-by=stackyard"))
	require.NoError(t, one.Remove(ctx, handle))
	u.sh("kubectl wait --for=delete jobs,pods,secrets -l " + executor.RunLabel + " --timeout=2m")
}

func TestAJobThatCannotStartEndsWithItsReason(t *testing.T) {
	t.Parallel()
	u := newTenant(t)
	runners := u.jobRunners(10 * time.Second)
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	pods := map[string]executor.Pod{
		"ErrImageNeverPull": {Image: "localhost/stackyard-e2e:absent", ImagePullPolicy: "Never"},
		"Unschedulable":     {Template: json.RawMessage(`{"spec": {"nodeSelector": {"pool": "absent"}}}`)},
		"FailedCreate":      {ServiceAccountName: "absent"},
	}
	for reason, pod := range pods {
		launch := launchOf(pod)
		launch.Order.Spec.Backend = "postgres://127.0.0.1:1/never-opened"
		require.NoError(t, runners.Start(ctx, runners.Handle(strings.ToLower(reason)), launch))
	}
	for reason := range pods {
		handle := runners.Handle(strings.ToLower(reason))
		outcome, err := runners.Follow(ctx, handle, run.NewKey(), func(run.Event) {})
		require.NoError(t, err)
		require.NotNil(t, outcome.Result.Failure)
		assert.Regexp(t, "^the runner could not start: .*"+reason, outcome.Result.Failure.Message)
		assert.Equal(t, run.Setup, outcome.Result.Failure.Stage, reason)
		require.NoError(t, runners.Remove(ctx, handle))
	}
	u.sh("kubectl wait --for=delete jobs,pods,secrets -l " + executor.RunLabel + " --timeout=2m")
}
