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

// finalize sees a deleted Stack out.
func (p *pass) finalize(ctx context.Context) error {
	spec, status := p.stack.Spec, p.stack.Status
	switch last := status.LastUpdate; {
	case status.CurrentUpdate != nil:
		p.markReconciling(v1.StackProcessing, "waiting for the earlier run "+status.CurrentUpdate.Name+" to end")
		return nil
	case !spec.DestroyOnFinalize:
		return p.release(ctx)
	case spec.Preview:
		p.notef(eventResourcesKept, "Nothing is destroyed, since this Stack only previews")
		return p.release(ctx)
	// A deletion raises the generation, so this is no destroy from before it.
	case last != nil && last.Type == string(run.Destroy) && last.Generation == p.stack.Generation && last.State == v1.Succeeded:
		return p.release(ctx)
	case status.Footprint == v1.FootprintNone:
		p.notef(eventResourcesKept, "Nothing is destroyed, since this Stack never deployed")
		return p.release(ctx)
	}
	err := p.destroy(ctx)
	if stalled, ok := errors.AsType[*stall](err); ok && stalled.reason != v1.DependentsRemain {
		return &stall{reason: stalled.reason, message: stalled.message + "\n" + adviceAbandon, final: stalled.final}
	}
	return err
}

// awaitStragglers lets the command that deleted a Stack finish. It may go on to create the Stack under a new name, or to delete its Secrets.
func (p *pass) awaitStragglers(_ context.Context, next *nextRun) error {
	left := p.Timing.DestroyDelay - time.Since(p.stack.DeletionTimestamp.Time)
	if left <= 0 {
		return nil
	}
	p.wakeIn(left)
	return p.wait(next, v1.StackProcessing, "the destroy is about to start")
}

// checkNamespace comes before the Secrets are read, since a namespace that is being deleted takes them, and they would be blamed.
func (p *pass) checkNamespace(ctx context.Context, _ *nextRun) error {
	if readyReason(p.stack) == v1.AwaitingApproval {
		// Even a dry run counts as a write.
		return nil
	}
	probe := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: p.key.Namespace, GenerateName: "stackyard-"}}
	if err := p.live.Create(ctx, probe, client.DryRunAll); apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause) {
		return p.namespaceTerminating()
	}
	return nil
}

func (p *pass) namespaceTerminating() error {
	return stallf(v1.NamespaceTerminating, "namespace %s is being deleted and takes no more pods, so nothing can run. "+
		"Destroy stack %s from elsewhere, with `stackyard destroy` or a copy of this Stack in another namespace. "+
		"Next time, delete Stacks before their namespace.", p.key.Namespace, p.stack.Spec.Stack)
}

// release saves the status first, so that what allowed the release is on record.
func (p *pass) release(ctx context.Context) error {
	if err := p.save(ctx); err != nil {
		return err
	}
	return p.patchFinalizers(ctx, p.stack, controllerutil.RemoveFinalizer)
}
