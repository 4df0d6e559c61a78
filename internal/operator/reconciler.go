package operator

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/tools/events"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	v1 "github.com/stackyard-dev/stackyard/api/v1"
	"github.com/stackyard-dev/stackyard/internal/executor/job"
	"github.com/stackyard-dev/stackyard/internal/run"
)

type stackReconciler struct {
	Options
	// live reads from the API server, not the cache. Every decision to start or end something uses it.
	live           client.Client
	cached         client.Reader
	recorder       events.EventRecorder
	jobs           *job.Jobs
	pulumiOperator *pulumiOperatorCheck
	references     *referenceWatcher
	// queue is set before the first Stack is reconciled.
	queue *runQueue
	// gitPolls holds the last gitPoll of each Stack.
	gitPolls sync.Map
}

// reconciliation is the state of one call of Reconcile, for one Stack.
type reconciliation struct {
	*stackReconciler
	key   client.ObjectKey
	stack *v1.Stack
	// savedStatus is the status as the API server has it.
	savedStatus *v1.StackStatus
	// pendingEvents are sent only after the status that they describe is saved.
	pendingEvents []event
	// requeueAfter is when to reconcile again, or zero to wait for a change.
	requeueAfter time.Duration
	// queued means that the Stack has a run waiting in the queue.
	queued bool
	// polledAt is when the branch was resolved to the commit in use. A cached poll from before freshAfter is repeated.
	polledAt, freshAfter time.Time

	templates templates
	// templatesErr stalls a new run, and does not keep the one in flight from being recorded.
	templatesErr error
}

// Reconcile observes a Stack's run in flight, or starts the run that is due. It never waits for a run to end.
func (r *stackReconciler) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	if err := r.pulumiOperator.check(ctx); errors.Is(err, errPulumiOperatorRunning) {
		return reconcile.Result{RequeueAfter: r.pulumiOperator.recheck}, nil
	} else if err != nil {
		return reconcile.Result{}, err
	}
	rec := &reconciliation{stackReconciler: r, key: request.NamespacedName, stack: &v1.Stack{}}
	err := r.live.Get(ctx, rec.key, rec.stack)
	if apierrors.IsNotFound(err) || (err == nil && rec.isFinalized()) {
		r.gitPolls.Delete(rec.key)
		rec.stack = &v1.Stack{}
		err = rec.cleanUp(ctx)
	} else if err == nil {
		err = rec.reconcile(ctx)
	} else {
		return reconcile.Result{}, err
	}
	r.queue.update(rec.key, rec.savedStatus != nil && rec.savedStatus.CurrentUpdate != nil, rec.queued)
	if apierrors.IsConflict(err) {
		// The Stack was edited during this reconciliation, which is routine.
		return reconcile.Result{RequeueAfter: 100 * time.Millisecond}, nil
	} else if err != nil {
		return reconcile.Result{}, err
	}
	return reconcile.Result{RequeueAfter: rec.requeueAfter}, nil
}

// reconcile advances a Stack that exists, turns any error into conditions, saves the status and cleans up.
func (r *reconciliation) reconcile(ctx context.Context) error {
	r.savedStatus = r.stack.Status.DeepCopy()
	if !r.isDeleted() {
		if err := r.patchFinalizers(ctx, r.stack, controllerutil.AddFinalizer); err != nil {
			return err
		}
	}
	r.templates, r.templatesErr = readTemplates(r.stack.Spec)
	if status := &r.stack.Status; status.ObservedGeneration != r.stack.Generation || status.Footprint == "" {
		r.warnOfIgnoredFields()
	}
	r.stack.Status.ObservedGeneration, r.stack.Status.ObservedReconcileRequest = r.stack.Generation, reconcileRequestOf(r.stack)

	err := r.advance(ctx)
	if apierrors.IsConflict(err) {
		return err
	}
	if r.isFinalized() {
		r.stack = &v1.Stack{}
		return errors.Join(err, r.cleanUp(ctx))
	}
	if stalled, ok := errors.AsType[*stallError](err); ok {
		r.reportStall(stalled)
		err = nil
	} else if err != nil && ctx.Err() == nil {
		r.markReconciling(v1.StackProcessing, "retrying after an error: "+err.Error())
	}
	if saveErr := r.saveStatus(ctx); saveErr != nil {
		return saveErr
	}
	return errors.Join(err, r.cleanUp(ctx))
}

// advance brings the status up to date with the run in flight, and then starts a destroy, a deployment or maintenance.
func (r *reconciliation) advance(ctx context.Context) error {
	for _, update := range []func(context.Context) error{r.adopt, r.carryOverGeneration, r.observeRun} {
		if err := update(ctx); err != nil {
			return err
		}
	}
	if current := r.stack.Status.CurrentUpdate; current != nil && !isMaintenance(current.Purpose) {
		return nil
	}
	if r.isDeleted() {
		return r.finalize(ctx)
	}
	err := r.deploy(ctx)
	if err != nil && !isStall(err) {
		return err
	}
	return cmp.Or(r.maintain(ctx), err)
}

// deploy starts the Stack's operation, if that is due and nothing holds it back.
func (r *reconciliation) deploy(ctx context.Context) error {
	return inSequence(ctx, r.newRun(r.templates.operation(r.stack.Spec), ""),
		r.checkTemplates, r.findSource, r.checkRepair, r.checkDue, r.checkApproval, r.checkPrerequisites, r.start)
}

// destroy starts the destroy of a deleted Stack, if nothing holds it back.
func (r *reconciliation) destroy(ctx context.Context) error {
	return inSequence(ctx, r.newRun(run.Destroy, ""),
		r.awaitDestroyDelay, r.checkSharing, r.checkNamespace, r.checkTemplates, r.checkDeployed, r.checkDependents,
		r.findDeployedSource, r.checkRepair, r.checkDue, r.checkApproval, r.start)
}

// errRunHeld stops inSequence without a failure. The check that returns it has set the conditions that say why.
var errRunHeld = errors.New("the run waits")

// inSequence calls each check in turn, until one holds the run or fails.
func inSequence(ctx context.Context, next *nextRun, checks ...func(context.Context, *nextRun) error) error {
	for _, check := range checks {
		if err := check(ctx, next); errors.Is(err, errRunHeld) {
			return nil
		} else if err != nil {
			return err
		}
	}
	return nil
}

// holdRun keeps a run from starting for now, and puts the reason in the conditions unless the run is maintenance.
func (r *reconciliation) holdRun(next *nextRun, reason, message string) error {
	if !isMaintenance(next.purpose) {
		r.markReconciling(reason, message)
	}
	return errRunHeld
}

func (r *reconciliation) checkTemplates(context.Context, *nextRun) error { return r.templatesErr }

func (r *reconciliation) isDeleted() bool { return r.stack.DeletionTimestamp != nil }

func (r *reconciliation) isFinalized() bool {
	return r.isDeleted() && !controllerutil.ContainsFinalizer(r.stack, v1.Finalizer)
}

func reconcileRequestOf(stack *v1.Stack) string {
	return stack.Annotations[v1.ReconcileRequestAnnotation]
}

func (r *reconciliation) objectKey(name string) client.ObjectKey {
	return client.ObjectKey{Namespace: r.key.Namespace, Name: name}
}

// requeueIn asks for another reconciliation within the given time. The earliest request wins.
func (r *reconciliation) requeueIn(wait time.Duration) {
	if wait = max(wait, 100*time.Millisecond); r.requeueAfter == 0 || wait < r.requeueAfter {
		r.requeueAfter = wait
	}
}

// saveStatus writes the status if it has changed, and then sends the pending events. It fails with a conflict if the
// Stack was edited meanwhile, so that no decision rests on a stale Stack.
func (r *reconciliation) saveStatus(ctx context.Context) error {
	if !equality.Semantic.DeepEqual(r.savedStatus, &r.stack.Status) {
		// Update decodes the response into its argument and would merge it with the existing maps, so pass a copy.
		written := r.stack.DeepCopy()
		if err := r.live.Status().Update(ctx, written); err != nil {
			return fmt.Errorf("saving the status: %w", err)
		}
		r.stack.ResourceVersion, r.savedStatus = written.ResourceVersion, r.stack.Status.DeepCopy()
	}
	r.sendEvents(ctx)
	return nil
}

// patchFinalizers adds or removes the Stack finalizer. On failure, object is left unchanged.
func (r *reconciliation) patchFinalizers(ctx context.Context, object client.Object, change func(client.Object, string) bool) error {
	changed := object.DeepCopyObject().(client.Object)
	if !change(changed, v1.Finalizer) {
		return nil
	}
	finalizers := append([]string(nil), changed.GetFinalizers()...)
	if err := r.live.Patch(ctx, changed, client.MergeFromWithOptions(object, client.MergeFromWithOptimisticLock{})); err != nil {
		return err
	}
	object.SetFinalizers(finalizers)
	object.SetResourceVersion(changed.GetResourceVersion())
	return nil
}
