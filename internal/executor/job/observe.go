package job

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/stackyard-dev/stackyard/internal/executor"
	"github.com/stackyard-dev/stackyard/internal/run"
)

// Phase is how far a run has come.
type Phase int

// The phases.
const (
	// Starting means that the runner has not begun.
	Starting Phase = iota
	// Running lasts until the runner's result has been read, or is known to be lost.
	Running
	// Ended means that Status.Result is set.
	Ended
)

// Status is what the cluster shows of a run.
type Status struct {
	Phase Phase
	// Since is when the Job was created or, once Running, when the runner began.
	Since time.Time

	// Obstacle says what keeps a Starting run from beginning, if anything.
	Obstacle string
	// Stuck means that the obstacle is unlikely to pass by itself.
	Stuck bool
	// NoCapacity means that the obstacle is a full cluster or a full quota, which may clear at any time.
	NoCapacity bool

	// executor is set once the run has Ended. Dead is true only if Kubernetes confirms that the runner stopped.
	executor.Outcome
	// NoSignOfStart means that nothing shows that the runner began. It may still have: its pod or its node may be gone.
	NoSignOfStart bool
}

// eventDelay is how long a start may take before events are searched for the cause. It spares the API server that
// search for a normal start.
const eventDelay = 3 * time.Second

var stuckReasons = []string{
	"ErrImagePull", "ImagePullBackOff", "ErrImageNeverPull", "InvalidImageName", "ImageInspectError",
	"CreateContainerConfigError", "CreateContainerError", "RunContainerError", "CrashLoopBackOff",
}

// Observe returns the status of a run. If the run has vanished, it also deletes the run's Secret.
func (j *Jobs) Observe(ctx context.Context, key client.ObjectKey) (Status, error) {
	// The Job is read first: once it has ended or gone, it makes no pod that the list could miss.
	var job batchv1.Job
	jobErr := j.Client.Get(ctx, key, &job)
	if client.IgnoreNotFound(jobErr) != nil {
		return Status{}, jobErr
	}
	pods, err := j.pods(ctx, key)
	if err != nil {
		return Status{}, err
	}
	if len(pods) > 0 {
		return j.observePod(ctx, key, primaryPod(pods))
	}
	if apierrors.IsNotFound(jobErr) || job.DeletionTimestamp != nil || job.Status.Failed+job.Status.Succeeded > 0 || hasFailed(&job) {
		status := failed(run.Running, fmt.Sprintf("the run vanished: Job %s has no pod, and left no result", key.Name))
		status.NoSignOfStart = true
		// Without its order, a pod that turns up late cannot run.
		return status, j.dropSecret(ctx, key)
	}
	status := Status{Phase: Starting, Since: job.CreationTimestamp.Time}
	if time.Since(status.Since) > eventDelay {
		status.Obstacle, err = j.lastWarning(ctx, &job)
	}
	if status.Obstacle == "" && time.Since(status.Since) > j.StuckTimeout {
		status.Obstacle = "nothing has created its pod"
	}
	status.NoCapacity = IsOverQuota(status.Obstacle)
	// A Job can be a moment ahead of its service account.
	status.Stuck = status.Obstacle != "" && time.Since(status.Since) > min(j.StuckTimeout, 5*eventDelay)
	return status, err
}

// IsOverQuota reports whether an error message says that a ResourceQuota is full. The API server has no error code for that.
func IsOverQuota(message string) bool { return strings.Contains(message, "exceeded quota") }

// IsBusy reports whether a run's runner is at work.
func (j *Jobs) IsBusy(ctx context.Context, key client.ObjectKey) (bool, error) {
	pods, err := j.pods(ctx, key)
	return slices.ContainsFunc(pods, func(pod corev1.Pod) bool {
		return runnerState(&pod).Running != nil && !hasEnded(&pod) && !j.isLost(&pod)
	}), err
}

// primaryPod picks a run's pod if Kubernetes has made more than one: a live pod, or else one whose runner ran.
func primaryPod(pods []corev1.Pod) *corev1.Pod {
	rank := func(pod corev1.Pod) int {
		switch {
		case !hasEnded(&pod):
			return 2
		case runnerState(&pod).Terminated != nil:
			return 1
		}
		return 0
	}
	return new(slices.MaxFunc(pods, func(a, b corev1.Pod) int { return rank(a) - rank(b) }))
}

func (j *Jobs) observePod(ctx context.Context, key client.ObjectKey, pod *corev1.Pod) (Status, error) {
	runner := runnerState(pod)
	switch {
	case hasEnded(pod):
		return j.outcome(ctx, key, pod)
	case j.isLost(pod):
		return failed(run.Running, fmt.Sprintf("pod %s was deleted or is past its deadline, but node %s has not confirmed that it stopped, so its lock stays",
			pod.Name, pod.Spec.NodeName)), nil
	case runner.Running != nil:
		return Status{Phase: Running, Since: runner.Running.StartedAt.Time}, nil
	}
	status := Status{Phase: Starting, Since: pod.CreationTimestamp.Time}
	working := false
	for _, container := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		working = working || container.State.Running != nil
		if waiting := container.State.Waiting; waiting != nil && slices.Contains(stuckReasons, waiting.Reason) {
			// The kubelet alternates between these two reasons. Report one, so that the status stays stable.
			reason := strings.Replace(waiting.Reason, "ImagePullBackOff", "ErrImagePull", 1)
			status.Obstacle = fmt.Sprintf("container %s, image %s: %s: %s", container.Name, container.Image, reason, waiting.Message)
			status.Stuck = true
			return status, nil
		}
	}
	var err error
	if !working && time.Since(status.Since) > eventDelay {
		status.Obstacle, err = j.lastWarning(ctx, pod)
	}
	if pod.Spec.NodeName == "" && time.Since(status.Since) > j.StuckTimeout {
		status.Obstacle = "the pod is not scheduled"
	}
	for _, condition := range pod.Status.Conditions {
		if condition.Type == corev1.PodScheduled && condition.Status == corev1.ConditionFalse {
			status.Obstacle = fmt.Sprintf("the pod is not scheduled: %s: %s", condition.Reason, condition.Message)
			// The scheduler gives the same reason for a missing volume claim, which is no lack of capacity.
			status.NoCapacity = !strings.Contains(condition.Message, `persistentvolumeclaim "`)
		}
	}
	status.Stuck = status.Obstacle != "" && time.Since(status.Since) > j.StuckTimeout
	return status, err
}

// lastWarning finds the causes that Kubernetes gives only as events, such as a missing service account or volume.
func (j *Jobs) lastWarning(ctx context.Context, object client.Object) (string, error) {
	var events corev1.EventList
	err := j.Client.List(ctx, &events, client.InNamespace(object.GetNamespace()),
		client.MatchingFields{"involvedObject.uid": string(object.GetUID()), "type": corev1.EventTypeWarning})
	// A pod's own condition says whether it is still unscheduled.
	warnings := slices.DeleteFunc(events.Items, func(event corev1.Event) bool { return event.Reason == "FailedScheduling" })
	if len(warnings) == 0 {
		return "", err
	}
	last := slices.MaxFunc(warnings, func(a, b corev1.Event) int { return a.LastTimestamp.Compare(b.LastTimestamp.Time) })
	return last.Reason + ": " + last.Message, nil
}

func failed(stage run.Stage, message string) Status {
	return Status{Phase: Ended, Outcome: executor.Lost(stage, false, message)}
}

func hasFailed(job *batchv1.Job) bool {
	return slices.ContainsFunc(job.Status.Conditions, func(condition batchv1.JobCondition) bool {
		return condition.Type == batchv1.JobFailed && condition.Status == corev1.ConditionTrue
	})
}

func runnerState(pod *corev1.Pod) corev1.ContainerState {
	for _, container := range pod.Status.ContainerStatuses {
		if container.Name == RunnerContainer {
			return container.State
		}
	}
	return corev1.ContainerState{}
}

// hasEnded reports whether a pod's runner is known to have stopped, or can never start.
// The runner decides before the pod does, since a sidecar may never end.
func hasEnded(pod *corev1.Pod) bool {
	return runnerState(pod).Terminated != nil ||
		pod.Status.Phase == corev1.PodFailed || pod.Status.Phase == corev1.PodSucceeded ||
		(pod.DeletionTimestamp != nil && pod.Spec.NodeName == "")
}

func hasRunningContainer(pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.Status.ContainerStatuses, func(c corev1.ContainerStatus) bool { return c.State.Running != nil })
}

// isLost reports whether a node has been silent about a pod well past the time by which it must have stopped.
func (j *Jobs) isLost(pod *corev1.Pod) bool {
	seconds := func(count *int64) time.Duration { return time.Duration(ptr.Deref(count, 0)) * time.Second }
	var asked time.Time
	switch {
	case pod.DeletionTimestamp != nil:
		asked = pod.DeletionTimestamp.Add(-seconds(pod.DeletionGracePeriodSeconds))
	// Expire sets a deadline in the past, which does not say when the kubelet was asked to stop the pod.
	case pod.Status.StartTime != nil && ptr.Deref(pod.Spec.ActiveDeadlineSeconds, 0) > expiredDeadline:
		asked = pod.Status.StartTime.Add(seconds(pod.Spec.ActiveDeadlineSeconds))
	default:
		return false
	}
	// A forced deletion has no grace period, yet the kubelet may allow the pod's own.
	grace := max(seconds(pod.DeletionGracePeriodSeconds), seconds(pod.Spec.TerminationGracePeriodSeconds))
	return time.Since(asked) > grace+j.StuckTimeout
}
