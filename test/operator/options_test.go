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

func TestAPreviewChangesNothingAndIsNeverDestroyed(t *testing.T) {
	w := newWorld(t)
	w.YAMLProgram("program", thing("value: one"))
	w.Stack("dev", fromProgram+destroying)
	w.AwaitValue("dev", "one")
	w.Patch(stackNamed("dev"), "spec: {preview: true}")
	before := w.AwaitReady("dev").Status.LastUpdate

	w.YAMLProgram("program", thing("value: two"))
	stack := w.Await("dev", func(stack *v1.Stack) bool {
		return isReady(stack) && stack.Status.LastUpdate.LastSuccessfulCommit != before.LastSuccessfulCommit
	})
	assert.Equal(t, []string{"preview", `"one"`}, []string{stack.Status.LastUpdate.Type, output(stack, "value")})

	w.YAMLProgram("program", "outputs: {value: '${undefined}'}")
	w.AwaitReason("dev", v1.PreviewFailed, "undefined")
	w.Delete(stackNamed("dev"))
	w.AwaitGone("dev")
	assert.Equal(t, []string{"create thing"}, w.machine.ProbeLog())
}

func TestTargetsAndTheUpdateTemplateShapeTheOperation(t *testing.T) {
	w := newWorld(t)
	const urn = "urn:pulumi:dev::app::probe:index:Thing::"
	w.YAMLProgram("program", "resources: {a: {type: probe:index:Thing}, b: {type: probe:index:Thing}}")
	w.Stack("dev", fromProgram+"refresh: true\ntargets: ['"+urn+"a']")
	w.AwaitReady("dev")
	assert.Equal(t, []string{"create a"}, w.machine.ProbeLog())

	w.Patch(stackNamed("dev"), "spec: {updateTemplate: {spec: {replace: ['"+urn+"a'], parallel: 1, message: replacing}}}")
	w.AwaitReady("dev")
	assert.Equal(t, []string{"create a", "create a", "delete a"}, w.machine.ProbeLog())

	w.Patch(stackNamed("dev"), "spec: {targets: null, updateTemplate: {spec: {replace: null, type: refresh}}}")
	assert.Equal(t, "refresh", w.AwaitReady("dev").Status.LastUpdate.Type)

	w.Patch(stackNamed("dev"), "spec: {updateTemplate: {spec: {type: preview, expectNoChanges: true}}}")
	w.AwaitReason("dev", v1.PreviewFailed, "there are changes")
	assert.Len(t, w.machine.ProbeLog(), 3)
}

func TestResyncRerunsAndKeepsFewOutputSecrets(t *testing.T) {
	w := newWorld(t, func(options *operator.Options) { options.Timing.MinResync = 100 * time.Millisecond })
	w.YAMLProgram("program", thing("value: one"))
	w.Stack("dev", fromProgram+"continueResyncOnCommitMatch: true")

	w.Await("dev", func(*v1.Stack) bool { return len(w.node.Jobs()) >= 3 })

	w.Patch(stackNamed("dev"), "spec: {continueResyncOnCommitMatch: false}")
	w.AwaitReady("dev")
	// The last three updates' Secrets, and the one of the stable name.
	w.AwaitCount(&corev1.SecretList{}, 4)
	assert.Equal(t, []string{"create thing"}, w.machine.ProbeLog())
}

func TestRetainKeepsTheJobUntilItsTimeIsUp(t *testing.T) {
	w := newWorld(t)
	w.YAMLProgram("program", thing("value: one"))
	w.Stack("dev", fromProgram+"workspaceReclaimPolicy: Retain")
	w.AwaitReady("dev")
	w.AwaitCount(&corev1.SecretList{}, 2)
	w.AwaitCount(&batchv1.JobList{}, 1)

	w.Patch(stackNamed("dev"), "spec: {updateTemplate: {spec: {ttlAfterCompleted: 2s}}}")

	w.AwaitReady("dev")
	w.AwaitNoPods()
	w.AwaitCount(&corev1.SecretList{}, 1)
}

func TestASidecarDoesNotKeepARunOpen(t *testing.T) {
	w := newWorld(t)
	w.YAMLProgram("program", thing("value: one"))

	w.Stack("dev", fromProgram+"workspaceReclaimPolicy: Retain\nworkspaceTemplate: {spec: {podTemplate: {spec: {containers: [{name: proxy, image: proxy}]}}}}")

	w.AwaitValue("dev", "one")
	w.AwaitNoPods()
}

func TestWhatCannotBeHonouredIsWarnedOf(t *testing.T) {
	w := newWorld(t)

	w.Stack("dev", fromProgram+`
expectNoRefreshChanges: true
retryOnUpdateConflict: true
updateTemplate: {spec: {stackName: x}}
workspaceTemplate: {spec: {image: x, pulumiLogLevel: 9, serviceTemplate: {}, git: {}, flux: {}, projectInfo: {}, stacks: [], podTemplate: {spec: {typo: 1}}}}`)

	warning := w.AwaitEvent("dev", "FieldIgnored")
	for _, field := range []string{
		"expectNoRefreshChanges", "retryOnUpdateConflict", "updateTemplate.spec.stackName", "workspaceTemplate.spec.pulumiLogLevel",
		"spec.serviceTemplate", "spec.git", "spec.flux", "spec.projectInfo", "spec.stacks", "podTemplate.spec.typo",
	} {
		assert.Contains(t, warning, field)
	}
	assert.NotContains(t, warning, "image")
	assert.Contains(t, w.AwaitEvent("dev", "StateNotPersistent"), "mount a persistent volume")
}
