package job

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/stackyard-dev/stackyard/internal/executor"
	"github.com/stackyard-dev/stackyard/internal/run"
	"github.com/stackyard-dev/stackyard/internal/secrecy"
)

// A tenant controls the log's content, so reading it is bounded. The kubelet counts each 16 KiB as a line.
const (
	logLines   = 400
	logBytes   = 8 << 20
	logTimeout = 30 * time.Second
	// logResultLimit keeps a result, once encoded, within what readLog reads and a kubelet keeps.
	logResultLimit = 4 << 20
)

// outcome reads the result of a pod that has ended, or says why there is none.
func (j *Jobs) outcome(ctx context.Context, key client.ObjectKey, pod *corev1.Pod) (Status, error) {
	var secret corev1.Secret
	var order run.Order
	if err := j.Client.Get(ctx, key, &secret); client.IgnoreNotFound(err) != nil {
		return Status{}, err
	}
	var status Status
	if json.Unmarshal(secret.Data[orderKey], &order) != nil {
		// The order also lists the secrets to mask, so without it the log cannot be quoted.
		status = failed(stageOf(pod), fmt.Sprintf("the result cannot be read: Secret %s, which held its key, was deleted", key.Name))
	} else if stageOf(pod) == run.Setup {
		status = failed(run.Setup, j.describeStartFailure(ctx, pod))
	} else if status = j.readResult(ctx, key, pod, order.Key); status.Phase != Ended {
		return status, nil
	}
	status.Dead, status.NoSignOfStart = true, !status.Reported && !showsRunnerStarted(pod)
	if failure := status.Result.Failure; failure != nil {
		if reason := cmp.Or(pod.Annotations[cancelAnnotation], disruption(pod)); reason != "" {
			failure.Message = reason + ": " + failure.Message
		}
		failure.Message = secrecy.OfOrder(order).Masker()(failure.Message)
	}
	return status, nil
}

// showsRunnerStarted looks for a container ID or a start time, since a kubelet reports even a container that never
// started as terminated.
func showsRunnerStarted(pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.Status.ContainerStatuses, func(container corev1.ContainerStatus) bool {
		end := container.State.Terminated
		return container.Name == RunnerContainer &&
			(container.ContainerID != "" || container.State.Running != nil || (end != nil && !end.StartedAt.IsZero()))
	})
}

// stageOf returns run.Setup if the pod proves that its runner never began, and run.Running otherwise.
func stageOf(pod *corev1.Pod) run.Stage {
	runner := runnerState(pod)
	refused := runner.Terminated != nil && runner.Terminated.Reason == "StartError"
	// The kubelet of a node that is gone may have started the runner without saying so.
	rejected := len(pod.Status.ContainerStatuses) == 0 && pod.Status.Reason != ""
	if pod.Spec.NodeName == "" || refused || rejected || failedInit(pod) != nil {
		return run.Setup
	}
	return run.Running
}

func failedInit(pod *corev1.Pod) *corev1.ContainerStatus {
	for _, container := range pod.Status.InitContainerStatuses {
		i := indexOf(pod.Spec.InitContainers, container.Name)
		// A sidecar is killed when the runner ends, and an unknown status proves nothing.
		if end := container.State.Terminated; end != nil && end.ExitCode != 0 && end.Reason != "ContainerStatusUnknown" &&
			i >= 0 && pod.Spec.InitContainers[i].RestartPolicy == nil {
			return &container
		}
	}
	return nil
}

func (j *Jobs) describeStartFailure(ctx context.Context, pod *corev1.Pod) string {
	if container := failedInit(pod); container != nil {
		_, quoted, _ := j.readLog(ctx, pod, container.Name, run.NewKey())
		return fmt.Sprintf("init container %s %s%s", container.Name, describeEnd(container.State.Terminated), quoted)
	}
	if end := runnerState(pod).Terminated; end != nil {
		return "the runner " + describeEnd(end)
	}
	return "the runner never started"
}

func (j *Jobs) readResult(ctx context.Context, key client.ObjectKey, pod *corev1.Pod, resultKey []byte) Status {
	result, quoted, err := j.readLog(ctx, pod, RunnerContainer, resultKey)
	if err == nil {
		return Status{Phase: Ended, Outcome: executor.Outcome{Result: result, Reported: true}}
	}
	end := runnerState(pod).Terminated
	if end == nil {
		return failed(run.Running, "the pod ended before its runner gave a result"+quoted)
	}
	killed := end.ExitCode > 1 || (end.ExitCode == 1 && errors.Is(err, run.ErrNoResult))
	if !killed && pod.DeletionTimestamp == nil && !apierrors.IsNotFound(err) {
		// The result exists, and a kubelet may be out of reach for a while.
		if first, _ := j.unreadableSince.LoadOrStore(key, time.Now()); time.Since(first.(time.Time)) < j.StuckTimeout {
			return Status{Phase: Running, Since: end.StartedAt.Time}
		}
	}
	if killed {
		return failed(run.Running, fmt.Sprintf("the runner %s before it gave a result%s", describeEnd(end), quoted))
	}
	return failed(run.Running, fmt.Sprintf("the runner %s, but its result cannot be read from the log of pod %s: %v", describeEnd(end), pod.Name, err))
}

// readLog returns the result in a container's log, and the log's last lines for quoting in an error.
func (j *Jobs) readLog(ctx context.Context, pod *corev1.Pod, container string, key []byte) (run.Result, string, error) {
	ctx, cancel := context.WithTimeout(ctx, logTimeout)
	defer cancel()
	options := &corev1.PodLogOptions{Container: container, TailLines: new(int64(logLines))}
	log, err := j.Pods.Pods(pod.Namespace).GetLogs(pod.Name, options).Stream(ctx)
	if err != nil {
		return run.Result{}, "", err
	}
	defer func() { _ = log.Close() }()
	var last executor.Tail
	result, err := run.Read(io.LimitReader(log, logBytes), key, last.Add)
	return result, last.Quote(), err
}

// IsSilent reports whether a running runner has written nothing for the given time, other than what it is waiting for.
func (j *Jobs) IsSilent(ctx context.Context, key client.ObjectKey, period time.Duration) (bool, error) {
	pods, err := j.pods(ctx, key)
	if err != nil || len(pods) == 0 {
		return false, err
	}
	ctx, cancel := context.WithTimeout(ctx, logTimeout)
	defer cancel()
	recent, err := j.Pods.Pods(key.Namespace).GetLogs(primaryPod(pods).Name, &corev1.PodLogOptions{
		Container: RunnerContainer, SinceSeconds: new(max(1, int64(period.Seconds()))), LimitBytes: new(int64(256 << 10)),
	}).DoRaw(ctx)
	return err == nil && run.IsOnlyActivity(recent), err
}

func describeEnd(end *corev1.ContainerStateTerminated) string {
	switch end.Reason {
	case "OOMKilled":
		return "ran out of memory (raise its memory limit)"
	case "StartError":
		return "could not start: " + end.Message
	}
	return fmt.Sprintf("exited with status %d", end.ExitCode)
}

// disruption describes an outside cause of a pod's end, such as an eviction, or returns "".
func disruption(pod *corev1.Pod) string {
	if pod.Status.Reason != "" {
		return fmt.Sprintf("the pod was stopped (%s: %s)", pod.Status.Reason, strings.TrimSpace(pod.Status.Message))
	}
	for _, condition := range pod.Status.Conditions {
		if condition.Type == corev1.DisruptionTarget && condition.Status == corev1.ConditionTrue {
			return fmt.Sprintf("the pod was stopped (%s)", condition.Reason)
		}
	}
	if pod.DeletionTimestamp != nil {
		return "the pod was deleted"
	}
	return ""
}
