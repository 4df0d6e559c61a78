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
	// outputSecretsKept bounds what a Stack that resyncs every minute leaves behind.
	outputSecretsKept = 3
)

// The kinds that are made for a Stack.
var (
	podKind       = corev1.SchemeGroupVersion.WithKind("Pod")
	jobKind       = batchv1.SchemeGroupVersion.WithKind("Job")
	secretKind    = corev1.SchemeGroupVersion.WithKind(kindSecret)
	configMapKind = corev1.SchemeGroupVersion.WithKind(kindConfigMap)
)

func (p *pass) labels() map[string]string {
	return map[string]string{managedByLabel: managedByValue, v1.StackNameLabel: p.key.Name}
}

// owned lists from the cache, which may lag. What it misses now, a later pass finds.
func (p *pass) owned(ctx context.Context, kind schema.GroupVersionKind) ([]metav1.PartialObjectMetadata, error) {
	var list metav1.PartialObjectMetadataList
	list.SetGroupVersionKind(kind.GroupVersion().WithKind(kind.Kind + "List"))
	err := p.cached.List(ctx, &list, client.InNamespace(p.key.Namespace), client.MatchingFields{ownerIndex: p.key.Name})
	return slices.DeleteFunc(list.Items, func(object metav1.PartialObjectMetadata) bool {
		leaving := object.DeletionTimestamp != nil && !slices.Contains(object.Finalizers, job.PodFinalizer)
		return leaving || (kind != podKind && !job.IsOriginal(&object))
	}), err
}

// sweep deletes what the saved status no longer needs: everything, once the Stack is gone. It stands in for
// owner references, by which a foreground deletion of the Stack would take away just what its destroy needs.
func (p *pass) sweep(ctx context.Context) error {
	return errors.Join(p.sweepRuns(ctx), p.sweepConfigMaps(ctx), p.sweepSecrets(ctx))
}

func (p *pass) sweepRuns(ctx context.Context) error {
	// held says, of each run that has left anything, whether that includes a Secret or a finalizer.
	held := map[string]bool{}
	for _, kind := range []schema.GroupVersionKind{jobKind, podKind, secretKind} {
		objects, err := p.owned(ctx, kind)
		if err != nil {
			return err
		}
		for _, object := range objects {
			if name := object.Labels[job.RunLabel]; name != "" {
				held[name] = held[name] || kind == secretKind || slices.Contains(object.Finalizers, job.PodFinalizer)
			}
		}
	}
	if current := p.stack.Status.CurrentUpdate; current != nil {
		delete(held, current.Name)
	}
	var err error
	for name, isHeld := range held {
		if !p.keepsLog(name) {
			err = errors.Join(err, p.removeUnlessBusy(ctx, name))
		} else if isHeld {
			err = errors.Join(err, p.jobs.Release(ctx, p.named(name)))
		}
	}
	return err
}

// keepsLog reports whether a finished Job stays for now.
func (p *pass) keepsLog(name string) bool {
	last := p.stack.Status.LastUpdate
	return last != nil && last.Name == name &&
		(last.State == v1.Failed || p.stack.Spec.WorkspaceReclaimPolicy == v1.ReclaimRetain) && p.isFresh(last.LastResyncTime.Time)
}

// isFresh reports whether ttlAfterCompleted has yet to pass, and asks for a pass when it has.
func (p *pass) isFresh(since time.Time) bool {
	left := p.templates.ttl() - time.Since(since)
	if left > 0 {
		p.wakeIn(left)
	}
	return left > 0
}

func (p *pass) removeUnlessBusy(ctx context.Context, name string) error {
	if busy, err := p.jobs.IsBusy(ctx, p.named(name)); err != nil || busy {
		p.wakeIn(p.Timing.Recheck)
		return err
	}
	return p.jobs.Remove(ctx, p.named(name))
}

// strayRunner names a runner at work that the status does not know, as after the Stack was forced out and made again.
func (p *pass) strayRunner(ctx context.Context) (string, error) {
	pods, err := p.owned(ctx, podKind)
	for _, pod := range pods {
		name := pod.Labels[job.RunLabel]
		if busy, err := p.jobs.IsBusy(ctx, p.named(name)); err != nil || busy {
			return name, err
		}
	}
	return "", err
}

func (p *pass) sweepConfigMaps(ctx context.Context) error {
	configMaps, err := p.owned(ctx, configMapKind)
	for _, configMap := range configMaps {
		if !p.isRetained(configMap.Name) {
			err = errors.Join(err, p.remove(ctx, configMapKind, configMap))
		}
	}
	return err
}

func (p *pass) sweepSecrets(ctx context.Context) error {
	secrets, err := p.owned(ctx, secretKind)
	// The name of an update ends in its time, so this puts the newest first.
	slices.SortFunc(secrets, func(a, b metav1.PartialObjectMetadata) int { return strings.Compare(b.Name, a.Name) })
	exists, room := p.stack.UID != "", outputSecretsKept
	for _, secret := range secrets {
		switch {
		case secret.Labels[job.RunLabel] != "", p.isRetained(secret.Name):
		case exists && (secret.Name == p.key.Name+outputsSuffix || secret.Name == p.key.Name+dependenciesSuffix):
		case exists && room > 0 && strings.HasSuffix(secret.Name, outputsSuffix) && p.isFresh(secret.CreationTimestamp.Time):
			room--
		default:
			err = errors.Join(err, p.remove(ctx, secretKind, secret))
		}
	}
	return err
}

func (p *pass) remove(ctx context.Context, kind schema.GroupVersionKind, object metav1.PartialObjectMetadata) error {
	object.SetGroupVersionKind(kind)
	return client.IgnoreNotFound(p.live.Delete(ctx, &object, client.Preconditions{UID: &object.UID}))
}
