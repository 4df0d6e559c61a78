// Package job runs runners as Kubernetes Jobs.
//
// Everything about a run is stored in the cluster under the run's name, so any process can re-attach to it. A run's
// objects have no owner references, since a foreground deletion of the owner would kill the runner.
package job

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/samber/lo"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/stackyard-dev/stackyard/internal/executor"
	"github.com/stackyard-dev/stackyard/internal/stage"
)

const (
	// RunLabel holds the name of the run that an object belongs to.
	RunLabel = "stackyard.dev/run"
	// PodFinalizer keeps a deleted pod until the kubelet has reported its end and the server has recorded that.
	PodFinalizer = "stackyard.dev/runner"

	// originalAnnotation tells our objects from copies made by replication tools, which copy the labels too.
	originalAnnotation = "stackyard.dev/original"
	cancelAnnotation   = "stackyard.dev/cancelled"
	// expiredDeadline is the least activeDeadlineSeconds that a pod can have.
	expiredDeadline = 1

	// The keys of a run's Secret.
	orderKey     = "order.json"
	fetchKey     = "plan.json"
	envKeyFormat = "env-%d"
)

// Jobs runs each operation as one Job.
type Jobs struct {
	// Client must read from the API server: a stale cache would make a live run look lost.
	Client client.Client
	// Pods serves logs.
	Pods corev1client.PodsGetter
	// Image has stackyard on its PATH.
	Image           string
	ImagePullPolicy corev1.PullPolicy
	// RunnerImage, if set, replaces Pulumi's images as the default for a program.
	RunnerImage string
	// MaxRunTime bounds a run whose environment does not set STACKYARD_MAX_RUN_TIME.
	MaxRunTime time.Duration
	// StuckTimeout is how long to wait for an unschedulable pod, an unreadable log, or a node that does not confirm a pod's end.
	StuckTimeout time.Duration

	// unreadableSince records, for each ended run, when reading its result from the log first failed.
	unreadableSince sync.Map
}

// namedLaunch is a Launch with the name of its Job and its Secret.
type namedLaunch struct {
	executor.Launch
	key client.ObjectKey
}

// Meta returns the metadata of an object that IsOriginal will recognise.
func Meta(key client.ObjectKey, labels, annotations map[string]string) metav1.ObjectMeta {
	return metav1.ObjectMeta{
		Namespace: key.Namespace, Name: key.Name, Labels: labels,
		Annotations: lo.Assign(annotations, map[string]string{originalAnnotation: key.String()}),
	}
}

// IsOriginal reports whether an object was made with Meta, and is not a copy of one.
func IsOriginal(object client.Object) bool {
	return object.GetAnnotations()[originalAnnotation] == client.ObjectKeyFromObject(object).String()
}

func (r namedLaunch) meta() metav1.ObjectMeta {
	return Meta(r.key, lo.Assign(r.Pod.Labels, map[string]string{RunLabel: r.key.Name}), r.Pod.Annotations)
}

// Prepare checks that the cluster would accept the run's Job, and stores the run's order in a Secret. Nothing runs
// until start is called. The caller records the run first and calls start once, so a recorded run with no Job is known
// to have vanished.
func (j *Jobs) Prepare(ctx context.Context, key client.ObjectKey, given executor.Launch) (start func(context.Context) error, err error) {
	r := namedLaunch{given, key}
	job, err := j.newJob(r)
	if err != nil {
		return nil, err
	}
	if err := j.Client.Create(ctx, job.DeepCopy(), client.DryRunAll); err != nil {
		return nil, fmt.Errorf("the cluster refuses the runner's Job: %w", err)
	}
	secret, err := newSecret(r)
	if err != nil {
		return nil, err
	}
	if err := j.Client.Create(ctx, secret); err != nil {
		return nil, fmt.Errorf("the cluster refuses the run's Secret: %w", err)
	}
	return func(ctx context.Context) error { return j.Client.Create(ctx, job) }, nil
}

func newSecret(r namedLaunch) (*corev1.Secret, error) {
	inPod := r.Order()
	inPod.ResultLimit, inPod.CancelFile = logResultLimit, cancelPath+"/"+cancelFile
	if given := inPod.Spec.Source; given != nil && r.Fetch != nil {
		placed := *given
		placed.Root, inPod.Spec.Source = sourcePath, &placed
	}
	order, orderErr := json.Marshal(inPod.Packed())
	fetch, fetchErr := json.Marshal(r.fetchInPod())
	data := map[string][]byte{orderKey: order, fetchKey: fetch}
	for i, name := range r.envNames() {
		data[fmt.Sprintf(envKeyFormat, i)] = []byte(r.Env[name])
	}
	return &corev1.Secret{ObjectMeta: r.meta(), Immutable: new(true), Data: data}, errors.Join(orderErr, fetchErr)
}

// fetchInPod returns the fetch request with the paths that apply inside the pod.
func (r namedLaunch) fetchInPod() *stage.Request {
	if r.Fetch == nil {
		return nil
	}
	fetch := *r.Fetch
	fetch.Link = WorkspacePath
	if fetch.ConfigMap != nil {
		fetch.ConfigMap = &stage.ConfigMap{Path: snapshotPath, Layout: fetch.ConfigMap.Layout}
	}
	return &fetch
}

// Cancel asks a runner to finish the steps in flight and stop. The reason becomes part of its failure.
//
// The runner reads the request from a volume. Terminating the pod instead would make it impossible to kill a step that
// hangs, since a kubelet never shortens a grace period that has begun.
func (j *Jobs) Cancel(ctx context.Context, key client.ObjectKey, reason string) error {
	return j.cancel(ctx, key, reason, nil)
}

// Expire is Cancel, but the runner is killed if it outlasts its pod's grace period.
func (j *Jobs) Expire(ctx context.Context, key client.ObjectKey, reason string) error {
	// Unlike a deletion, a deadline leaves the log to be read.
	return j.cancel(ctx, key, reason, new(int64(expiredDeadline)))
}

func (j *Jobs) cancel(ctx context.Context, key client.ObjectKey, reason string, deadline *int64) error {
	return j.eachPod(ctx, key, func(pod *corev1.Pod) error {
		if pod.Annotations[cancelAnnotation] != "" || hasEnded(pod) {
			return nil
		}
		before := pod.DeepCopy()
		metav1.SetMetaDataAnnotation(&pod.ObjectMeta, cancelAnnotation, reason)
		pod.Spec.ActiveDeadlineSeconds = cmp.Or(deadline, pod.Spec.ActiveDeadlineSeconds)
		return j.Client.Patch(ctx, pod, client.MergeFrom(before))
	})
}

// Stop deletes a run's Job and pods. Observe still learns how they ended.
func (j *Jobs) Stop(ctx context.Context, key client.ObjectKey) error {
	job := &batchv1.Job{ObjectMeta: metav1.ObjectMeta{Namespace: key.Namespace, Name: key.Name}}
	if err := j.Client.Delete(ctx, job, client.PropagationPolicy(metav1.DeletePropagationBackground)); client.IgnoreNotFound(err) != nil {
		return err
	}
	return j.eachPod(ctx, key, func(pod *corev1.Pod) error {
		if pod.DeletionTimestamp != nil {
			return nil
		}
		return j.Client.Delete(ctx, pod)
	})
}

// Release deletes a run's Secret and removes its pods' finalizers. The Job stays, for its log, unless a sidecar still runs.
func (j *Jobs) Release(ctx context.Context, key client.ObjectKey) error {
	j.unreadableSince.Delete(key)
	lingers := false
	err := j.eachPod(ctx, key, func(pod *corev1.Pod) error {
		// A pod's phase can trail its last container by a moment, so the containers decide.
		lingers = lingers || hasRunningContainer(pod) || !hasEnded(pod)
		patch := fmt.Appendf(nil, `{"metadata":{"$deleteFromPrimitiveList/finalizers":[%q]}}`, PodFinalizer)
		return j.Client.Patch(ctx, pod, client.RawPatch(types.StrategicMergePatchType, patch))
	})
	if err == nil && lingers {
		err = j.Stop(ctx, key)
	}
	if err != nil {
		return err
	}
	return j.dropSecret(ctx, key)
}

// Remove deletes all that is left of a run.
func (j *Jobs) Remove(ctx context.Context, key client.ObjectKey) error {
	if err := j.Stop(ctx, key); err != nil {
		return err
	}
	return j.Release(ctx, key)
}

func (j *Jobs) dropSecret(ctx context.Context, key client.ObjectKey) error {
	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: key.Namespace, Name: key.Name}}
	return client.IgnoreNotFound(j.Client.Delete(ctx, secret))
}

func (j *Jobs) pods(ctx context.Context, key client.ObjectKey) ([]corev1.Pod, error) {
	var pods corev1.PodList
	err := j.Client.List(ctx, &pods, client.InNamespace(key.Namespace), client.MatchingLabels{RunLabel: key.Name})
	return pods.Items, err
}

func (j *Jobs) eachPod(ctx context.Context, key client.ObjectKey, do func(*corev1.Pod) error) error {
	pods, err := j.pods(ctx, key)
	for i := range pods {
		if podErr := do(&pods[i]); !apierrors.IsNotFound(podErr) {
			err = errors.Join(err, podErr)
		}
	}
	return err
}
