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
	// live reads from the API server. Every decision that starts or ends something rests on it.
	live       client.Client
	cached     client.Reader
	recorder   events.EventRecorder
	jobs       *job.Jobs
	rival      *rival
	references *referenceWatcher
	// queue is set before the first Stack is reconciled.
	queue *runQueue
	// polls holds the last gitPoll of each Stack.
	polls sync.Map
}

// pass is one look at one Stack.
type pass struct {
	*stackReconciler
	key   client.ObjectKey
	stack *v1.Stack
	// saved is the status as the API server has it.
	saved *v1.StackStatus
	// pending events are sent once the status that they tell of is saved.
	pending []event
	// wake is when to look again, or zero to wait for a change.
	wake time.Duration
	// queued means that a run waits in the queue.
	queued bool
	// polledAt is when the Stack's repository gave the commit of this pass. An answer from before freshAfter is asked for again.
	polledAt, freshAfter time.Time

	templates templates
	// templatesErr stalls a new run, and does not keep the one in flight from being recorded.
	templatesErr error
}

// Reconcile moves a Stack on by one step: it follows the run in flight, or starts the one that is due.
func (r *stackReconciler) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	if err := r.rival.check(ctx); errors.Is(err, errRival) {
		return reconcile.Result{RequeueAfter: r.rival.recheck}, nil
	} else if err != nil {
		return reconcile.Result{}, err
	}
	p := &pass{stackReconciler: r, key: request.NamespacedName, stack: &v1.Stack{}}
	err := r.live.Get(ctx, p.key, p.stack)
	if apierrors.IsNotFound(err) || (err == nil && p.isReleased()) {
		r.polls.Delete(p.key)
		p.stack = &v1.Stack{}
		err = p.sweep(ctx)
	} else if err == nil {
		err = p.run(ctx)
	} else {
		return reconcile.Result{}, err
	}
	r.queue.settle(p.key, p.saved != nil && p.saved.CurrentUpdate != nil, p.queued)
	if apierrors.IsConflict(err) {
		// The Stack changed under this pass, which is routine.
		return reconcile.Result{RequeueAfter: 100 * time.Millisecond}, nil
	} else if err != nil {
		return reconcile.Result{}, err
	}
	return reconcile.Result{RequeueAfter: p.wake}, nil
}

func (p *pass) run(ctx context.Context) error {
	p.saved = p.stack.Status.DeepCopy()
	if !p.isDeleted() {
		if err := p.patchFinalizers(ctx, p.stack, controllerutil.AddFinalizer); err != nil {
			return err
		}
	}
	p.templates, p.templatesErr = readTemplates(p.stack.Spec)
	if status := &p.stack.Status; status.ObservedGeneration != p.stack.Generation || status.Footprint == "" {
		p.warnOfUnhonoured()
	}
	p.stack.Status.ObservedGeneration, p.stack.Status.ObservedReconcileRequest = p.stack.Generation, requestOf(p.stack)

	err := p.step(ctx)
	if apierrors.IsConflict(err) {
		return err
	}
	if p.isReleased() {
		p.stack = &v1.Stack{}
		return errors.Join(err, p.sweep(ctx))
	}
	if stalled, ok := errors.AsType[*stall](err); ok {
		p.stall(stalled)
		err = nil
	} else if err != nil && ctx.Err() == nil {
		p.markReconciling(v1.StackProcessing, "retrying after an error: "+err.Error())
	}
	if saveErr := p.save(ctx); saveErr != nil {
		return saveErr
	}
	return errors.Join(err, p.sweep(ctx))
}

func (p *pass) step(ctx context.Context) error {
	for _, catchUp := range []func(context.Context) error{p.adopt, p.carryOver, p.follow} {
		if err := catchUp(ctx); err != nil {
			return err
		}
	}
	if current := p.stack.Status.CurrentUpdate; current != nil && !isUpkeep(current.Purpose) {
		return nil
	}
	if p.isDeleted() {
		return p.finalize(ctx)
	}
	err := p.deploy(ctx)
	if err != nil && !isStall(err) {
		return err
	}
	return cmp.Or(p.upkeep(ctx), err)
}

// deploy starts the Stack's operation, if that is due and nothing holds it back.
func (p *pass) deploy(ctx context.Context) error {
	return through(ctx, p.newRun(p.templates.operation(p.stack.Spec), ""),
		p.checkTemplates, p.findSource, p.checkRepair, p.checkDue, p.checkApproval, p.checkPrerequisites, p.start)
}

// destroy does the same for the destroy of a deleted Stack.
func (p *pass) destroy(ctx context.Context) error {
	return through(ctx, p.newRun(run.Destroy, ""),
		p.awaitStragglers, p.checkSharing, p.checkNamespace, p.checkTemplates, p.checkDeployed, p.checkDependents,
		p.findDeployedSource, p.checkRepair, p.checkDue, p.checkApproval, p.start)
}

// errWaits ends the steps of a run that is not to start now. The step that gives it has marked why.
var errWaits = errors.New("the run waits")

func through(ctx context.Context, next *nextRun, steps ...func(context.Context, *nextRun) error) error {
	for _, step := range steps {
		if err := step(ctx, next); errors.Is(err, errWaits) {
			return nil
		} else if err != nil {
			return err
		}
	}
	return nil
}

// wait holds a run back.
func (p *pass) wait(next *nextRun, reason, message string) error {
	if !isUpkeep(next.purpose) {
		p.markReconciling(reason, message)
	}
	return errWaits
}

func (p *pass) checkTemplates(context.Context, *nextRun) error { return p.templatesErr }

func (p *pass) isDeleted() bool { return p.stack.DeletionTimestamp != nil }

func (p *pass) isReleased() bool {
	return p.isDeleted() && !controllerutil.ContainsFinalizer(p.stack, v1.Finalizer)
}

func requestOf(stack *v1.Stack) string { return stack.Annotations[v1.ReconcileRequestAnnotation] }

func (p *pass) named(name string) client.ObjectKey {
	return client.ObjectKey{Namespace: p.key.Namespace, Name: name}
}

// wakeIn asks for another pass, no later than after the wait.
func (p *pass) wakeIn(wait time.Duration) {
	if wait = max(wait, 100*time.Millisecond); p.wake == 0 || wait < p.wake {
		p.wake = wait
	}
}

// save writes the status if it has changed. It fails if the Stack has, so nothing is decided on an old view.
func (p *pass) save(ctx context.Context) error {
	if !equality.Semantic.DeepEqual(p.saved, &p.stack.Status) {
		// The answer would be decoded over the maps that are there, so it goes to a copy.
		written := p.stack.DeepCopy()
		if err := p.live.Status().Update(ctx, written); err != nil {
			return fmt.Errorf("saving the status: %w", err)
		}
		p.stack.ResourceVersion, p.saved = written.ResourceVersion, p.stack.Status.DeepCopy()
	}
	p.sendEvents(ctx)
	return nil
}

// patchFinalizers adds or removes the Stack finalizer. On failure, the object is as it was.
func (p *pass) patchFinalizers(ctx context.Context, object client.Object, change func(client.Object, string) bool) error {
	changed := object.DeepCopyObject().(client.Object)
	if !change(changed, v1.Finalizer) {
		return nil
	}
	finalizers := append([]string(nil), changed.GetFinalizers()...)
	if err := p.live.Patch(ctx, changed, client.MergeFromWithOptions(object, client.MergeFromWithOptimisticLock{})); err != nil {
		return err
	}
	object.SetFinalizers(finalizers)
	object.SetResourceVersion(changed.GetResourceVersion())
	return nil
}
