package operator_test

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	v1 "github.com/stackyard-dev/stackyard/api/v1"
	"github.com/stackyard-dev/stackyard/internal/testkit"
)

const destroying = "destroyOnFinalize: true\n"

func TestADestroyNeedsNoConfigMapAndLeavesNothing(t *testing.T) {
	for name, spec := range map[string]string{
		"from state":          "configRef: {unused: {name: program, key: Pulumi.yaml}}",
		"running the program": "runProgram: true",
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.YAMLProgram("program", thing("value: one"))
			w.Stack("dev", fromProgram+destroying+spec)
			w.AwaitReady("dev")

			w.Delete(&corev1.ConfigMap{ObjectMeta: named("program")})
			w.Delete(stackNamed("dev"))

			w.AwaitGone("dev")
			assert.Equal(t, []string{"create thing", "delete thing"}, w.machine.ProbeLog())
			assert.FileExists(t, w.statePath("dev"), "the backend's stack remains")
			w.AwaitNoPods()
			w.AwaitCount(&corev1.SecretList{}, 0)
			w.AwaitCount(&corev1.ConfigMapList{}, 0)
		})
	}
}

func (w *world) statePath(stack string) string {
	return filepath.Join(w.backend, ".pulumi", "stacks", "app", stack+".json")
}

func TestADestroyIsWholeWithNoFilesAtAll(t *testing.T) {
	w := newWorld(t)
	w.YAMLProgram("program", thing("value: one"))
	w.Stack("dev", fromProgram+destroying)
	snapshot := w.AwaitReady("dev").Status.RetainedSource.Snapshot
	w.Delete(&corev1.ConfigMap{ObjectMeta: named("program")})
	w.Delete(&corev1.ConfigMap{ObjectMeta: named(snapshot)})
	w.Patch(stackNamed("dev"), `spec: {targets: ["urn:pulumi:dev::app::a:b:C::other"], updateTemplate: {spec: {
		remove: true, type: refresh, previewOnly: true, expectNoChanges: true, target: ["urn:pulumi:dev::app::a:b:C::other"]}}}`)

	w.Delete(stackNamed("dev"))

	w.AwaitGone("dev")
	assert.Equal(t, []string{"create thing", "delete thing"}, w.machine.ProbeLog())
	assert.NoFileExists(t, w.statePath("dev"))
}

func TestAFailedDestroyKeepsTheFinalizer(t *testing.T) {
	w := newWorld(t, quickRetries)
	w.YAMLProgram("program", "resources: {thing: {type: probe:index:Thing, options: {protect: true}}}")
	w.Stack("dev", fromProgram+destroying+"maxUpdateFailures: 1")
	w.AwaitReady("dev")

	w.Delete(stackNamed("dev"))

	stack := w.AwaitReason("dev", v1.UpdateFailed, "protect", "destroyOnFinalize to false")
	assert.Equal(t, "destroy", stack.Status.LastUpdate.Type)
	w.Patch(stackNamed("dev"), "spec: {destroyOnFinalize: false}")
	w.AwaitGone("dev")
	assert.Equal(t, []string{"create thing"}, w.machine.ProbeLog())
}

func TestADestroyThatCannotReachItsStackKeepsTheFinalizer(t *testing.T) {
	w := newWorld(t)
	w.YAMLProgram("program", thing("value: one"))
	w.Stack("dev", fromProgram+destroying)
	w.AwaitReady("dev")
	w.Patch(stackNamed("dev"), "spec: {stack: other, envSecrets: [new]}")
	w.Delete(stackNamed("dev"))
	w.AwaitReason("dev", v1.SpecInvalid, "it destroys no other stack", "destroyOnFinalize to false")

	w.Patch(stackNamed("dev"), "spec: {stack: dev}")
	w.AwaitReason("dev", v1.SpecInvalid, "there is no Secret new")
	w.Secret("new", nil)
	w.AwaitGone("dev")
	assert.Equal(t, []string{"create thing", "delete thing"}, w.machine.ProbeLog())
}

func TestDeletionWaitsForTheRunInFlight(t *testing.T) {
	w := newWorld(t)
	gate, job := w.heldAtGate(destroying)

	w.Delete(stackNamed("dev"))

	assert.Equal(t, job, w.AwaitRun("dev"))
	gate.Open()
	w.AwaitGone("dev")
	assert.Equal(t, []string{"create thing", "delete thing"}, w.machine.ProbeLog())
}

func TestAStackThatNeverRanIsReleased(t *testing.T) {
	w := newWorld(t)
	w.YAMLProgram("program", thing("value: one"))
	for name, test := range map[string]struct{ spec, reason string }{
		"no-source":  {"configMapSource: {name: missing}", v1.SourceUnavailable},
		"no-backend": {fromProgram + "backend: null", v1.WorkspaceFailed},
		"must-exist": {fromProgram + "useLocalStackOnly: true", v1.WorkspaceFailed},
	} {
		w.Stack(name, destroying+test.spec)
		w.AwaitReason(name, test.reason)

		w.Delete(stackNamed(name))

		w.AwaitGone(name)
	}
	assert.Empty(t, w.machine.ProbeLog())
}

func TestAStackWithABadImageCanBeDeleted(t *testing.T) {
	w := newWorld(t)
	w.YAMLProgram("program", thing("value: one"))
	w.Stack("dev", fromProgram+destroying+"workspaceTemplate: {spec: {image: "+missingImage+"}}")
	w.AwaitReason("dev", v1.WorkspaceFailed, "ErrImagePull")

	w.Delete(stackNamed("dev"))

	w.AwaitGone("dev")
	w.AwaitNoPods()
}

func TestATerminatingNamespaceStallsWithTheWayOut(t *testing.T) {
	w := newWorld(t)
	w.YAMLProgram("program", thing("value: one"))
	w.Stack("dev", fromProgram+destroying)
	w.AwaitReady("dev")

	// The namespace controller would delete these.
	require.NoError(t, admin.Delete(t.Context(), &corev1.Namespace{ObjectMeta: named(w.namespace)}))
	w.Delete(&corev1.Secret{ObjectMeta: named("keys")})
	w.Delete(stackNamed("dev"))

	w.AwaitReason("dev", v1.NamespaceTerminating, "stackyard destroy", "destroyOnFinalize to false")
	w.Patch(stackNamed("dev"), "spec: {destroyOnFinalize: false}")
	w.AwaitGone("dev")
}

func TestADynamicResourceIsDestroyedFromTheSnapshot(t *testing.T) {
	w := newWorld(t)
	marker := filepath.Join(t.TempDir(), "marker")
	w.ConfigMap("program", map[string]string{
		"__main__.py": testkit.Read(t, "testdata", "dynamic", "__main__.py"), "marker.py": testkit.Read(t, "testdata", "dynamic", "marker.py"),
	})
	w.Stack("dev", fromProgram+destroying+"config: {path: "+marker+"}")
	assert.Equal(t, "python", w.AwaitReady("dev").Status.ProjectInfo.Runtime)
	require.FileExists(t, marker)

	w.Delete(&corev1.ConfigMap{ObjectMeta: named("program")})
	w.Delete(stackNamed("dev"))

	w.AwaitGone("dev")
	assert.NoFileExists(t, marker)
}
