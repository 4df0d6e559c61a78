package operator

import (
	"context"
	"errors"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	v1 "github.com/stackyard-dev/stackyard/api/v1"
	"github.com/stackyard-dev/stackyard/internal/run"
)

const adviceAbandon = "To delete the Stack and leave its resources, set spec.destroyOnFinalize to false."

// finalize handles a deleted Stack: it destroys the resources if the spec asks for that, and then removes the finalizer.
func (r *reconciliation) finalize(ctx context.Context) error {
	spec, status := r.stack.Spec, r.stack.Status
	switch last := status.LastUpdate; {
	case status.CurrentUpdate != nil:
		r.markReconciling(v1.StackProcessing, "waiting for the earlier run "+status.CurrentUpdate.Name+" to end")
		return nil
	case !spec.DestroyOnFinalize:
		return r.removeFinalizer(ctx)
	case spec.Preview:
		r.notef(eventResourcesKept, "Nothing is destroyed, since this Stack only previews")
		return r.removeFinalizer(ctx)
	// Deleting a Stack raises its generation, so a destroy of this generation ran after the deletion.
	case last != nil && last.Type == string(run.Destroy) && last.Generation == r.stack.Generation && last.State == v1.Succeeded:
		return r.removeFinalizer(ctx)
	case status.Footprint == v1.FootprintNone:
		r.notef(eventResourcesKept, "Nothing is destroyed, since this Stack never deployed")
		return r.removeFinalizer(ctx)
	}
	err := r.destroy(ctx)
	if stalled, ok := errors.AsType[*stallError](err); ok && stalled.reason != v1.DependentsRemain {
		return &stallError{reason: stalled.reason, message: stalled.message + "\n" + adviceAbandon, needsSpecChange: stalled.needsSpecChange}
	}
	return err
}

// awaitDestroyDelay gives the command that deleted the Stack time to finish. That command may still create the Stack
// under a new name, or delete its Secrets.
func (r *reconciliation) awaitDestroyDelay(_ context.Context, next *nextRun) error {
	left := r.Timing.DestroyDelay - time.Since(r.stack.DeletionTimestamp.Time)
	if left <= 0 {
		return nil
	}
	r.requeueIn(left)
	return r.holdRun(next, v1.StackProcessing, "the destroy is about to start")
}

// checkNamespace stalls the destroy if the namespace is being deleted. It must run before the Secrets are read: they
// vanish with the namespace, and the error would blame them.
func (r *reconciliation) checkNamespace(ctx context.Context, _ *nextRun) error {
	if readyReason(r.stack) == v1.AwaitingApproval {
		// A Stack that waits for approval should cause no writes, and the dry run below counts as one.
		return nil
	}
	probe := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: r.key.Namespace, GenerateName: "stackyard-"}}
	if err := r.live.Create(ctx, probe, client.DryRunAll); apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause) {
		return r.namespaceTerminating()
	}
	return nil
}

func (r *reconciliation) namespaceTerminating() error {
	return stallf(v1.NamespaceTerminating, "namespace %s is being deleted and takes no more pods, so nothing can run. "+
		"Destroy stack %s from elsewhere, with `stackyard destroy` or a copy of this Stack in another namespace. "+
		"Next time, delete Stacks before their namespace.", r.key.Namespace, r.stack.Spec.Stack)
}

// removeFinalizer lets Kubernetes delete the Stack. It saves the status first, so that the reason is on record.
func (r *reconciliation) removeFinalizer(ctx context.Context) error {
	if err := r.saveStatus(ctx); err != nil {
		return err
	}
	return r.patchFinalizers(ctx, r.stack, controllerutil.RemoveFinalizer)
}
