//go:build e2e

package e2e

import (
	"context"
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/stackyard-dev/stackyard/internal/executor"
	"github.com/stackyard-dev/stackyard/internal/executor/executortest"
	"github.com/stackyard-dev/stackyard/internal/executor/job"
	"github.com/stackyard-dev/stackyard/internal/run"
)

// dataTemplate gives a runner the tenant's volume, for its state and its File resources.
const dataTemplate = `{"spec": {
	"volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}],
	"containers": [{"name": "pulumi", "volumeMounts": [{"name": "data", "mountPath": "/data"}],
		"env": [{"name": "STACKYARD_HOME", "value": "/data/home"}]}]}}`

// jobRunners stands for one replica of the portal.
func (u *tenant) jobRunners(patience time.Duration) *job.Runners {
	config, err := clientcmd.BuildConfigFromFlags("", u.kubeconfig)
	require.NoError(u.t, err)
	config.QPS = -1
	live, err := client.New(config, client.Options{})
	require.NoError(u.t, err)
	return &job.Runners{Namespace: u.namespace, Jobs: &job.Jobs{
		Client: live, Pods: cluster.client.CoreV1(), Image: operatorImage, MaxRunTime: time.Hour, StuckTimeout: patience,
	}}
}

func TestJobsKeepTheContract(t *testing.T) {
	t.Parallel()
	executortest.Run(t, func(t *testing.T) executortest.Rig {
		u := newTenant(t)
		gate := u.gate("first")
		t.Cleanup(func() {
			_, err := shell(context.Background(), u.dir, u.kubeconfig, "kubectl wait --for=delete jobs,pods,secrets -l "+job.RunLabel+" --timeout=2m")
			assert.NoError(t, err, "Remove leaves nothing")
		})
		return executortest.Rig{
			Server: func() executor.Runners { return u.jobRunners(patience) },
			Launch: func(program files) executor.Launch {
				for name, content := range program {
					u.upload("app/"+name, content)
				}
				return executor.Launch{
					Spec: run.Spec{Source: &run.Source{Ref: "/data/app"}, Backend: "file:///data/state"}, Env: map[string]string{},
					Pod: executor.Pod{Image: runnerImage, Template: json.RawMessage(dataTemplate)},
				}
			},
			Gate: gate.url(), Open: gate.open,
			Await: func() {
				gate.await()
				// The operator caches, and so sweeps, only what has this label.
				assert.Empty(t, u.sh("kubectl get jobs,pods,secrets -o name -l app.kubernetes.io/managed-by=stackyard"))
			},
			// The runner waits for its step, so the kubelet has to kill it.
			Kill: func(string) { u.sh("kubectl delete pods -l " + job.RunLabel + " --grace-period=1 --wait=false") },
		}
	})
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
		launch := executor.Launch{Pod: pod, Key: run.NewKey(), Spec: run.Spec{Operation: run.Up, Backend: "postgres://127.0.0.1:1/never-opened"}}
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
	u.sh("kubectl wait --for=delete jobs,pods,secrets -l " + job.RunLabel + " --timeout=2m")
}
