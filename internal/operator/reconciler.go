package operator

import (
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
	}
	if apierrors.IsConflict(err) {
		// The Stack changed under this pass, which is routine.
		return reconcile.Result{RequeueAfter: 100 * time.Millisecond}, nil
	} else if err != nil {
		return reconcile.Result{}, err
	}
	return reconcile.Result{RequeueAfter: p.wake}, nil
}

func (p *pass) run(ctx context.Context) error {
	if !p.isDeleted() {
		if err := p.patchFinalizers(ctx, p.stack, controllerutil.AddFinalizer); err != nil {
			return err
		}
	}
	p.saved = p.stack.Status.DeepCopy()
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
	if err := p.adopt(ctx); err != nil {
		return err
	}
	if p.stack.Status.CurrentUpdate != nil {
		if err := p.follow(ctx); err != nil || p.stack.Status.CurrentUpdate != nil {
			return err
		}
	}
	if p.isDeleted() {
		return p.finalize(ctx)
	}
	return p.deploy(ctx)
}

// deploy starts an operation if one is due.
func (p *pass) deploy(ctx context.Context) error {
	if p.templatesErr != nil {
		return p.templatesErr
	}
	program, err := p.resolveSource(ctx)
	if err != nil {
		return err
	}
	next := &nextRun{operation: p.templates.operation(p.stack.Spec), program: program}
	if due, err := p.isDue(ctx, next); err != nil || !due {
		return err
	}
	if ready, err := p.prerequisitesAreMet(ctx); err != nil || !ready {
		return err
	}
	return p.start(ctx, next)
}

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
