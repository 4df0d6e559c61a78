package operator_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"

	v1 "github.com/stackyard-dev/stackyard/api/v1"
	"github.com/stackyard-dev/stackyard/internal/operator"
)

func TestRetriesStopAtTheLimitAndNewInputStartsOver(t *testing.T) {
	w := newWorld(t, quickRetries)
	w.YAMLProgram("program", thing("fail: true"))
	w.Stack("dev", fromProgram+"maxUpdateFailures: 1")

	first := w.AwaitReason("dev", v1.UpdateFailed, "the probe was told to fail", "Attempt 2").Status.LastUpdate
	assert.Equal(t, []any{v1.Failed, int64(1), ""}, []any{first.State, first.Failures, first.LastSuccessfulCommit})
	assert.Len(t, w.node.Jobs(), 2)
	assert.Contains(t, w.AwaitEvent("dev", "StackUpdateFailure"), "the probe was told to fail")
	// The last Job stays for its log, and its order does not.
	w.AwaitCount(&batchv1.JobList{}, 1)
	w.AwaitCount(&corev1.SecretList{}, 0)

	w.YAMLProgram("program", thing("fail: true, value: changed"))
	w.Await("dev", func(stack *v1.Stack) bool {
		last := stack.Status.LastUpdate
		return last.LastAttemptedCommit != first.LastAttemptedCommit && last.Failures == 1
	})
	assert.Len(t, w.node.Jobs(), 4)

	w.YAMLProgram("program", thing("value: one"))
	assert.Zero(t, w.AwaitValue("dev", "one").Status.LastUpdate.Failures)
	w.AwaitNoPods()
}

func TestStatusSaysWhatToSetAndACorrectionRecovers(t *testing.T) {
	w := newWorld(t)
	w.YAMLProgram("program", thing("value: one"))

	w.Stack("dev", fromProgram+"backend: null\nenvRefs: null")
	w.AwaitReason("dev", v1.WorkspaceFailed, "Set spec.backend", "PULUMI_ACCESS_TOKEN")

	w.Patch(stackNamed("dev"), "spec: {backend: 'file://"+w.backend+"', envSecrets: [env]}")
	w.AwaitReason("dev", v1.SpecInvalid, "envSecrets: there is no Secret env")

	w.Secret("env", map[string]string{"OTHER": "x"})
	w.AwaitReason("dev", v1.WorkspaceFailed, "no passphrase", "spec.envRefs")
	assert.Empty(t, w.machine.ProbeLog())

	w.Secret("env", map[string]string{"PULUMI_CONFIG_PASSPHRASE": passphrase})
	w.AwaitValue("dev", "one")
}

func TestABadImageStallsAndACorrectedOneRuns(t *testing.T) {
	w := newWorld(t)
	w.YAMLProgram("program", thing("value: one"))
	w.Stack("dev", fromProgram+"workspaceTemplate: {spec: {image: "+missingImage+"}}")
	w.AwaitReason("dev", v1.WorkspaceFailed, missingImage, "ErrImagePull")

	w.Patch(stackNamed("dev"), "spec: {workspaceTemplate: {spec: {image: their-own}}}")

	w.AwaitValue("dev", "one")
	w.AwaitNoPods()
}

func TestARunThatCannotStartFailsInTime(t *testing.T) {
	w := newWorld(t, impatient, func(options *operator.Options) { options.Timing.StartTimeout = 20 * time.Second })
	w.YAMLProgram("program", thing("value: one"))

	w.Stack("account", fromProgram+"serviceAccountName: nobody")
	w.Stack("node", fromProgram+"workspaceTemplate: {spec: {podTemplate: {spec: {nodeSelector: {disk: none}}}}}")

	for name, cause := range map[string]string{"account": `serviceaccount "nobody" not found`, "node": "not scheduled"} {
		stack := w.AwaitReason(name, v1.WorkspaceFailed, "the runner could not start", cause)
		assert.Nil(t, stack.Status.CurrentUpdate)
		assert.Equal(t, v1.FootprintNone, stack.Status.Footprint)
	}
	w.AwaitNoPods()
}

func TestAFailedInitContainerIsQuotedWithoutItsSecrets(t *testing.T) {
	w := newWorld(t)
	w.Secret("registry", map[string]string{"TOKEN": "registry-token-value"})
	w.YAMLProgram("program", thing("value: one"))

	w.Stack("dev", fromProgram+`
workspaceTemplate: {spec: {podTemplate: {spec: {initContainers: [
  {name: login, image: shell, envFrom: [{secretRef: {name: registry}}], command: [sh, -c, 'echo "denied for $TOKEN"; exit 4']}]}}}}`)

	w.AwaitReason("dev", v1.WorkspaceFailed, "init container login exited with status 4", "denied for [secret]")
}

func TestAnInvalidSpecStallsWithItsCause(t *testing.T) {
	w := newWorld(t)
	w.YAMLProgram("program", thing("value: one"))
	w.ConfigMap("settings", map[string]string{"text": "not json"})
	const repo = "projectRepo: 'http://127.0.0.1:1/acme/infra.git'\n"
	for name, test := range map[string]struct{ spec, cause string }{
		"two-sources": {fromProgram + "programRef: {name: other}", "cannot be combined"},
		"foreign":     {fromProgram + "envRefs: {A: {type: Secret, secret: {name: keys, key: passphrase, namespace: default}}}", "cannot read a Secret of namespace default"},
		"path-name":   {"configMapSource: {name: ../default/program}", "cannot name a ConfigMap"},
		"env":         {fromProgram + "envRefs: {A: {type: Env, env: {name: HOME}}}", "operator's own pod"},
		"file":        {fromProgram + "secretsRef: {a: {type: FS, filesystem: {path: /nonexistent}}}", "operator's own pod"},
		"half-ref":    {fromProgram + "envRefs: {A: {type: Literal}}", "literal.value"},
		"no-key":      {fromProgram + "accessTokenSecret: keys", `has no key "accessToken"`},
		"not-json":    {fromProgram + "configRef: {a: {name: settings, key: text, json: true}}", "is not JSON"},
		"dir":         {"configMapSource: {name: program, dir: ../up}", "leaves the source"},
		"item":        {"configMapSource: {name: program, items: [{key: Pulumi.yaml, path: /etc/x}]}", "must be relative"},
		"no-ref":      {repo, "exactly one of branch and commit"},
		"short":       {repo + "commit: abc123", "all 40 digits"},
		"no-repo":     {"branch: main", "needs projectRepo"},
		"local-git":   {"{projectRepo: 'file:///nonexistent.git', branch: main}", "not on a git server"},
		"other-host":  {"{projectRepo: 'https://git.invalid/a.git', branch: main}", "not among the allowed hosts"},
		"flux-scope":  {"fluxSource: {sourceRef: {apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, name: view}}", "belongs to no namespace"},
		"quantity":    {fromProgram + "workspaceTemplate: {spec: {resources: {limits: {cpu: lots}}}}", "workspaceTemplate cannot be read"},
		"profile":     {fromProgram + "workspaceTemplate: {spec: {securityProfile: none}}", "restricted or baseline"},
		"ttl":         {fromProgram + "updateTemplate: {spec: {ttlAfterCompleted: soon}}", "updateTemplate cannot be read"},
		"duration":    {fromProgram + "prerequisites: [{name: a, requirement: {succeededWithinDuration: soon}}]", "write a duration"},
		"drift":       {fromProgram + "driftCheck: daily", "write a duration"},
		"cycle":       {fromProgram + "prerequisites: [{name: cycle}]", "lead back to this Stack"},
		"job":         {fromProgram + "workspaceTemplate: {spec: {podTemplate: {spec: {containers: [{name: side}]}}}}", "image: Required value"},
	} {
		w.Stack(name, test.spec)
		w.AwaitReason(name, v1.SpecInvalid, test.cause)
		assert.Contains(t, w.AwaitEvent(name, "StackConfigInvalid"), test.cause)
	}
	assert.Empty(t, w.node.Jobs())
}
