package operator

import (
	"context"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	ctrlevent "sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	v1 "github.com/stackyard-dev/stackyard/api/v1"
)

const (
	// referenceIndex finds the Stacks that name an object.
	referenceIndex = "reference"
	// stackIndex finds the Stacks that may name the same stack. stackKey gives its keys.
	stackIndex = "stack"
	// ownerIndex finds the objects that were made for a Stack.
	ownerIndex = "owner"
	// errorBackoffLimit is the longest wait after an error from the API server.
	errorBackoffLimit = time.Minute
)

// register sets up the controller, its indexes and the watches that trigger a reconciliation.
func (r *stackReconciler) register(ctx context.Context, mgr manager.Manager) error {
	metadataClient, err := metadata.NewForConfigAndClient(mgr.GetConfig(), mgr.GetHTTPClient())
	if err != nil {
		return err
	}
	r.references = &referenceWatcher{client: metadataClient, cached: r.cached, namespace: r.Namespace, log: r.Logger}
	err = mgr.GetFieldIndexer().IndexField(ctx, &v1.Stack{}, referenceIndex, func(object client.Object) []string {
		return referencesOf(object.(*v1.Stack).Spec)
	})
	if err != nil {
		return err
	}
	err = mgr.GetFieldIndexer().IndexField(ctx, &v1.Stack{}, stackIndex, func(object client.Object) []string {
		return []string{stackKey(object.(*v1.Stack), object.GetDeletionTimestamp() != nil)}
	})
	if err != nil {
		return err
	}
	stacks := builder.ControllerManagedBy(mgr).Named("stack-controller").
		WithOptions(controller.Options{
			MaxConcurrentReconciles: r.Workers,
			RateLimiter:             workqueue.NewTypedItemExponentialFailureRateLimiter[reconcile.Request](100*time.Millisecond, errorBackoffLimit),
		}).
		For(&v1.Stack{}, builder.WithPredicates(predicate.Funcs{UpdateFunc: needsReconcile})).
		Watches(&v1.Stack{}, handler.EnqueueRequestsFromMapFunc(r.waitingStacks)).
		WatchesRawSource(r.references).
		WatchesRawSource(source.Func(r.startQueue))
	for _, kind := range []schema.GroupVersionKind{podKind, jobKind, secretKind, configMapKind} {
		object := &metav1.PartialObjectMetadata{}
		object.SetGroupVersionKind(kind)
		err := mgr.GetFieldIndexer().IndexField(ctx, object, ownerIndex, func(object client.Object) []string {
			return []string{object.GetLabels()[v1.StackNameLabel]}
		})
		if err != nil {
			return err
		}
		if kind == podKind || kind == jobKind {
			stacks.Watches(object, handler.EnqueueRequestsFromMapFunc(ownerOf))
		} else {
			stacks.Watches(object, handler.EnqueueRequestsFromMapFunc(r.ownerOfOrphan))
			stacks.Watches(object, handler.EnqueueRequestsFromMapFunc(ownerOf), builder.WithPredicates(restorableDeleted))
		}
	}
	return stacks.Complete(r)
}

// startQueue creates the run queue, counting the runs that an earlier operator left in flight.
func (r *stackReconciler) startQueue(ctx context.Context, work workqueue.TypedRateLimitingInterface[reconcile.Request]) error {
	var stacks v1.StackList
	if err := r.cached.List(ctx, &stacks, client.UnsafeDisableDeepCopy); err != nil {
		return err
	}
	var running []client.ObjectKey
	for i := range stacks.Items {
		if stack := &stacks.Items[i]; stack.Status.CurrentUpdate != nil {
			running = append(running, client.ObjectKeyFromObject(stack))
		}
	}
	r.queue = newRunQueue(r.MaxConcurrentRuns, running, func(key client.ObjectKey) { work.Add(reconcile.Request{NamespacedName: key}) })
	return nil
}

// restorableDeleted selects the deletion of an object that the operator recreates: the output Secret, or a part of a plan.
var restorableDeleted = predicate.Funcs{
	CreateFunc: func(ctrlevent.CreateEvent) bool { return false },
	UpdateFunc: func(ctrlevent.UpdateEvent) bool { return false },
	DeleteFunc: func(deleted ctrlevent.DeleteEvent) bool {
		name := deleted.Object.GetName()
		return name == deleted.Object.GetLabels()[v1.StackNameLabel]+outputsSuffix || strings.HasSuffix(name, planSuffix)
	},
}

// needsReconcile reports whether an update of a Stack calls for a reconciliation. The operator's own writes to the status do not.
func needsReconcile(update ctrlevent.UpdateEvent) bool {
	before, after := update.ObjectOld.(*v1.Stack), update.ObjectNew.(*v1.Stack)
	return before.Generation != after.Generation || before.UID != after.UID || !slices.Equal(before.Finalizers, after.Finalizers) ||
		slices.ContainsFunc([]string{v1.ReconcileRequestAnnotation, v1.ApprovedPlanAnnotation, v1.RepairAnnotation}, func(name string) bool {
			return before.Annotations[name] != after.Annotations[name]
		})
}

func ownerOf(_ context.Context, object client.Object) []reconcile.Request {
	name := object.GetLabels()[v1.StackNameLabel]
	if name == "" {
		return nil
	}
	return []reconcile.Request{{NamespacedName: client.ObjectKey{Namespace: object.GetNamespace(), Name: name}}}
}

// ownerOfOrphan returns an object's Stack only if that Stack is gone, so that the object gets cleaned up. Enqueuing an
// existing Stack would cause a busy loop when its launch fails after creating the object.
func (r *stackReconciler) ownerOfOrphan(ctx context.Context, object client.Object) []reconcile.Request {
	owner := ownerOf(ctx, object)
	if len(owner) == 0 || r.cached.Get(ctx, owner[0].NamespacedName, &v1.Stack{}) == nil {
		return nil
	}
	return owner
}

// waitingStacks returns the Stacks that may be waiting for this one: its dependents, its deleted prerequisites, and
// deleted Stacks that name the same stack.
func (r *stackReconciler) waitingStacks(ctx context.Context, object client.Object) []reconcile.Request {
	stack := object.(*v1.Stack)
	waiting := r.references.referrers(ctx, kindStack, stack)
	for _, prerequisite := range stack.Spec.Prerequisites {
		var other v1.Stack
		key := client.ObjectKey{Namespace: stack.Namespace, Name: prerequisite.Name}
		if r.cached.Get(ctx, key, &other) == nil && other.DeletionTimestamp != nil {
			waiting = append(waiting, reconcile.Request{NamespacedName: key})
		}
	}
	var sameName v1.StackList
	if r.cached.List(ctx, &sameName, client.UnsafeDisableDeepCopy, client.MatchingFields{stackIndex: stackKey(stack, true)}) == nil {
		for i := range sameName.Items {
			// This handler gets both the old and the new Stack, so it also fires when a claim ends.
			if other := &sameName.Items[i]; other.UID != stack.UID && stack.DeletionTimestamp == nil && claimOf(stack, other) != noClaim {
				waiting = append(waiting, reconcile.Request{NamespacedName: client.ObjectKeyFromObject(other)})
			}
		}
	}
	return waiting
}
