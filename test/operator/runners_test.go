package operator_test

import (
	"encoding/json"
	"path"
	"testing"
	"time"

	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/stackyard-dev/stackyard/internal/executor"
	"github.com/stackyard-dev/stackyard/internal/executor/executortest"
	"github.com/stackyard-dev/stackyard/internal/executor/job"
	"github.com/stackyard-dev/stackyard/internal/run"
	"github.com/stackyard-dev/stackyard/internal/stage"
	"github.com/stackyard-dev/stackyard/internal/testkit"
)

// test/e2e checks the same contract with real pods.
func TestJobsKeepTheContract(t *testing.T) {
	t.Parallel()
	const template = `{"spec": {
		"volumes": [{"name": "kept", "persistentVolumeClaim": {"claimName": "kept"}}],
		"containers": [{"name": "pulumi", "volumeMounts": [{"name": "kept", "mountPath": "/kept"}]}]}}`
	executortest.Run(t, func(t *testing.T) executortest.Rig {
		w, gate := newNamespace(t), testkit.NewGate(t)
		return executortest.Rig{
			Server: func() executor.Runners {
				return &job.Runners{Namespace: w.namespace, Jobs: &job.Jobs{
					Client: admin, Pods: corev1client.NewForConfigOrDie(cluster.Config), Image: operatorImage, MaxRunTime: time.Hour, StuckTimeout: patience,
				}}
			},
			Launch: func(program testkit.Files) executor.Launch {
				return executor.Launch{
					Spec: run.Spec{Source: &run.Source{Ref: "."}, Backend: "file:///kept"}, Env: map[string]string{},
					Fetch: &stage.Request{Files: program}, Pod: executor.Pod{Template: json.RawMessage(template)},
				}
			},
			Gate: gate.URL, Await: gate.Await, Open: gate.Open,
			Kill: func(handle string) { w.node.Kill(path.Base(handle)) },
		}
	})
}
