//go:build e2e

package e2e

import (
	"context"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	v1 "github.com/stackyard-dev/stackyard/api/v1"
)

// gated is a program whose one step waits at the gate that its config names.
var gated = files{"Pulumi.yaml": `
name: gated
runtime: yaml
config:
  gate: {type: string}
resources:
  thing: {type: probe:index:Thing, properties: {gate: "${gate}", value: done}}
outputs:
  result: ${thing.late}
`}

// startHeld creates a Stack, and returns when its runner is in the middle of a step.
func (u *tenant) startHeld(name string) (held gate, runName string) {
	u.t.Helper()
	held = u.gate(name)
	u.publish("gated", gated)
	u.apply(stack(name, "configMapSource: {name: gated}", `config: {gate: "`+held.url()+`"}`))
	held.await()
	return held, u.await(name, func(s *v1.Stack) bool { return s.Status.CurrentUpdate != nil }).Status.CurrentUpdate.Name
}

func (u *tenant) locks() []string {
	u.t.Helper()
	// The file backend keeps each file's attributes in a second one.
	return slices.DeleteFunc(slices.Collect(maps.Keys(u.volume("state/.pulumi/locks"))), func(name string) bool { return !strings.HasSuffix(name, ".json") })
}

// This test is not parallel, since the others need the controller.
func TestRunsOutliveAKilledController(t *testing.T) {
	u := newTenant(t)
	early, earlyRun := u.startHeld("early")
	late, lateRun := u.startHeld("late")

	operator := "kubectl -n " + operatorNamespace + " "
	t.Cleanup(func() {
		_, err := shell(context.Background(), ".", cluster.kubeconfig, operator+"scale deployment/"+operatorDeployment+" --replicas=1")
		assert.NoError(t, err)
	})
	u.sh(operator + "scale deployment/" + operatorDeployment + " --replicas=0; " + operator + "delete pods --all --grace-period=1")

	// One run ends while there is no controller, and the other once there is a new one.
	early.open()
	u.sh("kubectl wait --for=condition=Complete --timeout=4m job/" + earlyRun)
	require.Nil(t, u.await("early", func(*v1.Stack) bool { return true }).Status.LastUpdate)
	u.sh(operator + "scale deployment/" + operatorDeployment + " --replicas=1")
	first := u.awaitSuccess("early")
	late.open()
	for runName, ready := range map[string]*v1.Stack{earlyRun: first, lateRun: u.awaitSuccess("late")} {
		assert.Equal(t, runName, ready.Status.LastUpdate.Name)
		assert.Equal(t, `"done"`, output(ready, "result"))
	}
}

func TestAKilledRunnersLockIsReleased(t *testing.T) {
	t.Parallel()
	u := newTenant(t)
	held, runName := u.startHeld("dev")
	require.Len(t, u.locks(), 1)

	// The runner waits for its step, so the kubelet has to kill it.
	u.sh("kubectl delete pods -l job-name=" + runName + " --grace-period=1 --wait=false")
	failed := u.awaitFailure("dev")
	assert.Contains(t, failed.Status.LastUpdate.Message, "exited with status 137")

	reason := stall(u.await("dev", func(s *v1.Stack) bool { return stall(s) != "" }))
	assert.Contains(t, reason, v1.InterruptedCreate+": a run stopped while creating thing")
	assert.Empty(t, u.locks())
	held.open()
	u.sh("stackyard stack repair dev --discard thing")
	assert.Equal(t, `"done"`, output(u.await("dev", func(s *v1.Stack) bool { return s.Status.LastUpdate.State == v1.Succeeded }), "result"))
}

func TestSomeoneElsesLockIsKept(t *testing.T) {
	t.Parallel()
	u := newTenant(t)
	u.publish("site", page("first"))
	u.apply(stack("dev", "configMapSource: {name: site}"))
	ready := u.awaitSuccess("dev")

	u.upload("state/.pulumi/locks/organization/site/dev/laptop.json", `{"pid": 7, "username": "kim", "hostname": "laptop", "timestamp": "2020-01-01T00:00:00Z"}`)
	u.publish("site", page("second"))
	assert.Contains(t, u.awaitRun("dev", ready).Status.LastUpdate.Message, "kim")
	assert.Len(t, u.locks(), 1)
	assert.Equal(t, files{"index.html": "first"}, u.deployed("site/dev"))
}

func TestABadImageIsReportedAndCanBeCorrected(t *testing.T) {
	t.Parallel()
	const missing = "localhost/stackyard-e2e:missing"
	u := newTenant(t)
	u.publish("site", page("hello"))
	manifest := stack("dev", "configMapSource: {name: site}")
	u.apply(strings.Replace(manifest, runnerImage, missing, 1))
	reason := stall(u.await("dev", func(s *v1.Stack) bool { return stall(s) != "" }))
	assert.Contains(t, reason, v1.WorkspaceFailed)
	assert.Contains(t, reason, missing)

	u.apply(manifest)
	u.awaitReady("dev")
	assert.Equal(t, files{"index.html": "hello"}, u.deployed("site/dev"))
}
