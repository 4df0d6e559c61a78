package operator_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/stackyard-dev/stackyard/api/v1"
	"github.com/stackyard-dev/stackyard/internal/operator"
)

// inherit makes a Stack as Pulumi's operator leaves one.
func (w *world) inherit(name, spec, status string) {
	w.t.Helper()
	stack := w.newStack(name, spec)
	stack.SetFinalizers([]string{v1.Finalizer})
	w.Create(stack)
	applied := w.object(fmt.Sprintf("apiVersion: pulumi.com/v1\nkind: Stack\nmetadata: {name: %s, namespace: %s}\nstatus: %s", name, w.namespace, status))
	require.NoError(w.t, admin.Status().Apply(w.t.Context(), client.ApplyConfigurationFromUnstructured(applied),
		client.FieldOwner("pulumi-kubernetes-operator/stack-status")))
}

func settledAt(revision string) string {
	return `{observedGeneration: 1, outputs: {value: old}, projectInfo: {name: app, runtime: yaml},
  lastUpdate: {generation: 1, name: theirs, type: up, state: succeeded, lastResyncTime: "2025-01-01T00:00:00Z",
    lastAttemptedCommit: "` + revision + `", lastSuccessfulCommit: "` + revision + `"},
  conditions: [{type: Reconciling, status: "True", reason: StackProcessing, message: theirs, lastTransitionTime: "2025-01-01T00:00:00Z"}]}`
}

const siteProgram = `{apiVersion: pulumi.com/v1, kind: Program, metadata: {name: site}, program: {outputs: {value: new}}}`

func TestNoSettledStackRerunsAfterTheSwitch(t *testing.T) {
	t.Parallel()
	w := newNamespace(t)
	commit := strings.Repeat("a", 40)
	w.Create(w.object(siteProgram))
	w.Create(w.object(`{apiVersion: source.toolkit.fluxcd.io/v1, kind: GitRepository, metadata: {name: repo},
		status: {artifact: {url: "http://127.0.0.1:1/a.tar.gz", revision: "main@sha1:abc", digest: "sha256:00"}}}`))
	w.inherit("program", "programRef: {name: site}", settledAt("1"))
	w.inherit("git", "{projectRepo: 'http://127.0.0.1:1/a.git', commit: "+commit+"}", settledAt(commit))
	w.inherit("flux", "fluxSource: {sourceRef: {apiVersion: source.toolkit.fluxcd.io/v1, kind: GitRepository, name: repo}}", settledAt("main@sha1:abc"))
	w.inherit("image", "{}", settledAt(""))

	w.StartOperator()

	for _, name := range []string{"program", "git", "flux", "image"} {
		stack := w.AwaitValue(name, "old")
		assert.Len(t, stack.Status.Conditions, 1, "the other manager's condition is cleared")
		assert.Equal(t, v1.FootprintDeployed, stack.Status.Footprint)
	}
	assert.Empty(t, w.node.Jobs())
}

func TestAnInheritedOperationIsResolved(t *testing.T) {
	t.Parallel()
	w := newNamespace(t)
	w.Create(w.object(siteProgram))
	update := func(stack, status string) client.Object {
		return w.object(fmt.Sprintf(`{apiVersion: auto.pulumi.com/v1alpha1, kind: Update, spec: {type: up}, status: %s,
			metadata: {name: %s-1, labels: {pulumi.com/stack-name: %[2]s}, finalizers: [finalizer.stack.pulumi.com]}}`, status, stack))
	}
	done := update("done", `{outputs: done-1-stack-outputs, conditions: [{type: Complete, status: "True"}, {type: Failed, status: "False"}]}`)
	w.Create(done)
	w.Create(&corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Name: "done-1-stack-outputs", Annotations: map[string]string{v1.SecretOutputsAnnotation: `["key"]`}},
		StringData: map[string]string{"value": `"theirs"`, "key": `"hush"`},
	})
	w.Create(update("failed", `{message: their cause, conditions: [{type: Complete, status: "True"}, {type: Failed, status: "True"}]}`))
	w.Create(update("running", `{conditions: [{type: Complete, status: "False"}]}`))
	for _, name := range []string{"done", "failed", "running", "dangling"} {
		w.inherit(name, "programRef: {name: site}", `{currentUpdate: {generation: 1, name: `+name+`-1, commit: "1"}}`)
	}

	w.StartOperator()

	assert.Equal(t, `"[secret]"`, output(w.AwaitValue("done", "theirs"), "key"))
	w.AwaitReason("failed", v1.RetryingAfterFailure, "their cause")
	for _, name := range []string{"running", "dangling"} {
		assert.Empty(t, w.AwaitReason(name, v1.RetryingAfterFailure, "stopped before this operation ended").Status.DeadLocks)
	}
	require.NoError(t, admin.Get(t.Context(), w.key("done-1"), done))
	assert.Empty(t, done.GetFinalizers())
	assert.Empty(t, w.node.Jobs())
}

func TestNothingIsTouchedWhilePulumisOperatorRuns(t *testing.T) {
	t.Parallel()
	w := newNamespace(t)
	w.options.Timing.Recheck = 300 * time.Millisecond
	lease := &coordinationv1.Lease{ObjectMeta: named(operator.PulumiOperatorLease), Spec: coordinationv1.LeaseSpec{
		HolderIdentity: new("theirs"), LeaseDurationSeconds: new(int32(3600)), RenewTime: new(metav1.NowMicro()),
	}}
	w.Create(lease)
	w.Stack("dev", fromProgram)

	w.StartOperator()

	require.Eventually(t, func() bool { return strings.Contains(w.OperatorLog(), "Scale its Deployment to zero") }, patience, 20*time.Millisecond)
	stack := stackNamed("dev")
	require.NoError(t, admin.Get(t.Context(), w.key("dev"), stack))
	assert.Equal(t, v1.StackStatus{}, stack.Status)
	assert.Empty(t, stack.Finalizers)

	w.Patch(lease, `spec: {renewTime: "2025-01-01T00:00:00.000000Z"}`)
	w.AwaitReason("dev", v1.SourceUnavailable)
}
