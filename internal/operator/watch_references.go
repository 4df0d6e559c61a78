package operator

import (
	"context"
	"sync"
	"time"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/metadata"
	toolscache "k8s.io/client-go/tools/cache"
	toolswatch "k8s.io/client-go/tools/watch"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	v1 "github.com/stackyard-dev/stackyard/api/v1"
)

const rewatchDelay = 5 * time.Second

// referenceWatcher enqueues the Stacks that refer to an object when that object changes. Unlike an informer it caches
// nothing, not even names, so the operator's memory does not grow with the cluster's ConfigMaps and Secrets.
type referenceWatcher struct {
	client    metadata.Interface
	cached    client.Reader
	namespace string
	log       logr.Logger

	// begin starts a watch. Start sets it before the first Stack is reconciled.
	begin   func(resource schema.GroupVersionResource, kind string)
	watched sync.Map
}

// Start watches the kinds that every cluster has, until ctx ends.
func (w *referenceWatcher) Start(ctx context.Context, queue workqueue.TypedRateLimitingInterface[reconcile.Request]) error {
	w.begin = func(resource schema.GroupVersionResource, kind string) {
		go wait.UntilWithContext(ctx, func(ctx context.Context) {
			err := w.watchUntilExpired(ctx, resource, kind, queue.Add)
			if err != nil && ctx.Err() == nil && !apierrors.IsResourceExpired(err) {
				w.log.Error(err, "a watch failed, and will be started again", "resource", resource.GroupResource().String())
			}
		}, rewatchDelay)
	}
	w.watch(corev1.SchemeGroupVersion.WithResource("configmaps"), kindConfigMap)
	w.watch(corev1.SchemeGroupVersion.WithResource("secrets"), kindSecret)
	w.watch(v1.GroupVersion.WithResource("programs"), kindProgram)
	return nil
}

func (w *referenceWatcher) String() string { return "objects that Stacks name" }

// watch starts watching a kind, unless that has been done.
func (w *referenceWatcher) watch(resource schema.GroupVersionResource, kind string) {
	if _, begun := w.watched.LoadOrStore(resource, true); !begun {
		w.begin(resource, kind)
	}
}

// watchUntilExpired watches a resource from now on. It returns when the watch cannot resume without missing a change.
func (w *referenceWatcher) watchUntilExpired(ctx context.Context, resource schema.GroupVersionResource, kind string, enqueue func(reconcile.Request)) error {
	objects := w.client.Resource(resource).Namespace(w.namespace)
	now, err := objects.List(ctx, metav1.ListOptions{Limit: 1})
	if err != nil {
		return err
	}
	changes, err := toolswatch.NewRetryWatcherWithContext(ctx, now.ResourceVersion, &toolscache.ListWatch{WatchFuncWithContext: objects.Watch})
	if err != nil {
		return err
	}
	defer changes.Stop()
	// Changes before this watch began were missed, so reconcile every Stack.
	var stacks v1.StackList
	if err := w.cached.List(ctx, &stacks, client.UnsafeDisableDeepCopy); err != nil {
		return err
	}
	for i := range stacks.Items {
		enqueue(reconcile.Request{NamespacedName: client.ObjectKeyFromObject(&stacks.Items[i])})
	}
	for change := range changes.ResultChan() {
		if change.Type == watch.Error {
			return apierrors.FromObject(change.Object)
		}
		if object, ok := change.Object.(client.Object); ok {
			for _, request := range w.referrers(ctx, kind, object) {
				enqueue(request)
			}
		}
	}
	return nil
}

func (w *referenceWatcher) referrers(ctx context.Context, kind string, object client.Object) (requests []reconcile.Request) {
	var stacks v1.StackList
	err := w.cached.List(ctx, &stacks, client.UnsafeDisableDeepCopy,
		client.InNamespace(object.GetNamespace()), client.MatchingFields{referenceIndex: reference(kind, object.GetName())})
	if err != nil && ctx.Err() == nil {
		w.log.Error(err, "finding the Stacks that name an object", "kind", kind)
	}
	for i := range stacks.Items {
		requests = append(requests, reconcile.Request{NamespacedName: client.ObjectKeyFromObject(&stacks.Items[i])})
	}
	return requests
}
