package operator

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/stackyard-dev/stackyard/api/v1"
	"github.com/stackyard-dev/stackyard/internal/executor/job"
)

const (
	managedByLabel = "app.kubernetes.io/managed-by"
	managedByValue = "stackyard"
	// maxOutputSecrets bounds what a Stack that resyncs every minute leaves behind.
	maxOutputSecrets = 3
)

// The kinds that are made for a Stack.
var (
	podKind       = corev1.SchemeGroupVersion.WithKind("Pod")
	jobKind       = batchv1.SchemeGroupVersion.WithKind("Job")
	secretKind    = corev1.SchemeGroupVersion.WithKind(kindSecret)
	configMapKind = corev1.SchemeGroupVersion.WithKind(kindConfigMap)
)

func (r *reconciliation) labels() map[string]string {
	return map[string]string{managedByLabel: managedByValue, v1.StackNameLabel: r.key.Name}
}

// listOwned lists the objects of one kind that were made for the Stack. It reads the cache, so a later reconciliation
// finds any that it misses.
func (r *reconciliation) listOwned(ctx context.Context, kind schema.GroupVersionKind) ([]metav1.PartialObjectMetadata, error) {
	var list metav1.PartialObjectMetadataList
	list.SetGroupVersionKind(kind.GroupVersion().WithKind(kind.Kind + "List"))
	err := r.cached.List(ctx, &list, client.InNamespace(r.key.Namespace), client.MatchingFields{ownerIndex: r.key.Name})
	return slices.DeleteFunc(list.Items, func(object metav1.PartialObjectMetadata) bool {
		terminating := object.DeletionTimestamp != nil && !slices.Contains(object.Finalizers, job.PodFinalizer)
		return terminating || (kind != podKind && !job.IsOriginal(&object))
	}), err
}

// cleanUp deletes the objects that the saved status no longer needs, and all of them once the Stack is gone. Owner
// references cannot do this job: a foreground deletion of the Stack would delete what its destroy needs.
func (r *reconciliation) cleanUp(ctx context.Context) error {
	return errors.Join(r.cleanUpRuns(ctx), r.cleanUpConfigMaps(ctx), r.cleanUpSecrets(ctx))
}

func (r *reconciliation) cleanUpRuns(ctx context.Context) error {
	// needsRelease has every run that has objects left. The value is true if they include a Secret or a pod with our finalizer.
	needsRelease := map[string]bool{}
	for _, kind := range []schema.GroupVersionKind{jobKind, podKind, secretKind} {
		objects, err := r.listOwned(ctx, kind)
		if err != nil {
			return err
		}
		for _, object := range objects {
			if name := object.Labels[job.RunLabel]; name != "" {
				needsRelease[name] = needsRelease[name] || kind == secretKind || slices.Contains(object.Finalizers, job.PodFinalizer)
			}
		}
	}
	if current := r.stack.Status.CurrentUpdate; current != nil {
		delete(needsRelease, current.Name)
	}
	var err error
	for name, unreleased := range needsRelease {
		if !r.keepsJobForLog(name) {
			err = errors.Join(err, r.removeUnlessBusy(ctx, name))
		} else if unreleased {
			err = errors.Join(err, r.jobs.Release(ctx, r.objectKey(name)))
		}
	}
	return err
}

// keepsJobForLog reports whether a finished Job is kept for now, so that its log can be read.
func (r *reconciliation) keepsJobForLog(name string) bool {
	last := r.stack.Status.LastUpdate
	return last != nil && last.Name == name &&
		(last.State == v1.Failed || r.stack.Spec.WorkspaceReclaimPolicy == v1.ReclaimRetain) && r.isWithinTTL(last.LastResyncTime.Time)
}

// isWithinTTL reports whether ttlAfterCompleted has yet to pass. If so, it schedules a reconciliation for when it does.
func (r *reconciliation) isWithinTTL(since time.Time) bool {
	left := r.templates.ttl() - time.Since(since)
	if left > 0 {
		r.requeueIn(left)
	}
	return left > 0
}

func (r *reconciliation) removeUnlessBusy(ctx context.Context, name string) error {
	if busy, err := r.jobs.IsBusy(ctx, r.objectKey(name)); err != nil || busy {
		r.requeueIn(r.Timing.Recheck)
		return err
	}
	return r.jobs.Remove(ctx, r.objectKey(name))
}

// findUntrackedRunner returns the name of a run whose runner is still working though the status does not record it, as
// when the Stack was force-deleted and created again.
func (r *reconciliation) findUntrackedRunner(ctx context.Context) (string, error) {
	pods, err := r.listOwned(ctx, podKind)
	for _, pod := range pods {
		name := pod.Labels[job.RunLabel]
		if busy, err := r.jobs.IsBusy(ctx, r.objectKey(name)); err != nil || busy {
			return name, err
		}
	}
	return "", err
}

func (r *reconciliation) cleanUpConfigMaps(ctx context.Context) error {
	configMaps, err := r.listOwned(ctx, configMapKind)
	for _, configMap := range configMaps {
		if !r.isRetained(configMap.Name) {
			err = errors.Join(err, r.remove(ctx, configMapKind, configMap))
		}
	}
	return err
}

func (r *reconciliation) cleanUpSecrets(ctx context.Context) error {
	secrets, err := r.listOwned(ctx, secretKind)
	// The name of an update ends in its time, so this puts the newest first.
	slices.SortFunc(secrets, func(a, b metav1.PartialObjectMetadata) int { return strings.Compare(b.Name, a.Name) })
	exists, room := r.stack.UID != "", maxOutputSecrets
	for _, secret := range secrets {
		switch {
		case secret.Labels[job.RunLabel] != "", r.isRetained(secret.Name):
		case exists && (secret.Name == r.key.Name+outputsSuffix || secret.Name == r.key.Name+dependenciesSuffix):
		case exists && room > 0 && strings.HasSuffix(secret.Name, outputsSuffix) && r.isWithinTTL(secret.CreationTimestamp.Time):
			room--
		default:
			err = errors.Join(err, r.remove(ctx, secretKind, secret))
		}
	}
	return err
}

func (r *reconciliation) remove(ctx context.Context, kind schema.GroupVersionKind, object metav1.PartialObjectMetadata) error {
	object.SetGroupVersionKind(kind)
	return client.IgnoreNotFound(r.live.Delete(ctx, &object, client.Preconditions{UID: &object.UID}))
}
