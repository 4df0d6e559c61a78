package job

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/stackyard-dev/stackyard/internal/executor"
	"github.com/stackyard-dev/stackyard/internal/run"
	"github.com/stackyard-dev/stackyard/internal/secrecy"
)

const (
	jobScheme       = "job:"
	observeInterval = 500 * time.Millisecond

	jobRunTimeDefault   = 2 * time.Hour
	stuckTimeoutDefault = 5 * time.Minute
	// stuckGrace gives the kubelet a few more tries at an image.
	stuckGrace = time.Minute
)

// Runners runs each runner as a Kubernetes Job. Any server that reaches the cluster can follow it.
type Runners struct {
	Jobs      *Jobs
	Namespace string
}

var _ executor.Runners = (*Runners)(nil)

// NewRunners connects to the kubeconfig's cluster, or else to the one that this process runs in. An empty namespace
// means the default of that connection. image must have stackyard on its PATH.
//
// A program runs in the first of these that applies: its Pod.Image, runnerImage, image for a YAML program, or Pulumi's image.
func NewRunners(namespace, image, runnerImage string) (*Runners, error) {
	if image == "" {
		return nil, errors.New("running Jobs takes an image that has stackyard on its PATH: name one")
	}
	loaded := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(clientcmd.NewDefaultClientConfigLoadingRules(), nil)
	cluster, err := loaded.ClientConfig()
	if err == nil && namespace == "" {
		namespace, _, err = loaded.Namespace()
	}
	if err != nil {
		return nil, fmt.Errorf("there is no cluster to run Jobs in (%w): set KUBECONFIG, or run in a pod", err)
	}
	// Turn off client-side rate limiting, and rely on the API server's priority and fairness.
	cluster.QPS = -1
	jobs := &Jobs{Image: image, RunnerImage: runnerImage, MaxRunTime: jobRunTimeDefault, StuckTimeout: stuckTimeoutDefault}
	if jobs.Client, err = client.New(cluster, client.Options{}); err != nil {
		return nil, err
	}
	if jobs.Pods, err = corev1client.NewForConfig(cluster); err != nil {
		return nil, err
	}
	return &Runners{Jobs: jobs, Namespace: namespace}, nil
}

// Handle is "job:NAMESPACE/NAME".
func (r *Runners) Handle(name string) string { return jobScheme + r.Namespace + "/" + name }

func keyOf(handle string) (client.ObjectKey, error) {
	place, isJob := strings.CutPrefix(handle, jobScheme)
	namespace, name, _ := strings.Cut(place, "/")
	if !isJob || name == "" {
		return client.ObjectKey{}, fmt.Errorf("the runner %q is not a Job, which is all that this server can reach", handle)
	}
	return client.ObjectKey{Namespace: namespace, Name: name}, nil
}

// Start implements executor.Runners. Of the server's environment, a Job gets only the STACKYARD_MAX_ settings.
func (r *Runners) Start(ctx context.Context, handle string, launch executor.Launch) error {
	key, err := keyOf(handle)
	if err != nil {
		return err
	}
	pod, env := &launch.Pod, map[string]string{}
	var given corev1.PodTemplateSpec
	// Prepare reports a template that cannot be read.
	if (len(pod.Template) == 0 || json.Unmarshal(pod.Template, &given) == nil) && LosesState(launch.Spec.Backend, given.Spec) {
		return errors.New("a file:// backend would end with the Job's pod: mount a persistent volume there in the target's pod, or use another backend")
	}
	for _, entry := range os.Environ() {
		if name, value, _ := strings.Cut(entry, "="); strings.HasPrefix(name, "STACKYARD_MAX_") {
			env[name] = value
		}
	}
	if pod.Image == "" && r.Jobs.RunnerImage == "" && cmp.Or(launch.Runtime, "yaml") == "yaml" {
		pod.Image, pod.ImagePullPolicy = r.Jobs.Image, r.Jobs.ImagePullPolicy
		// Our image has no user database, and so no home folder.
		env["HOME"], env["USER"], env["PULUMI_HOME"] = sharePath, "stackyard", sharePath+"/.pulumi"
	}
	// This label keeps the operator, which watches objects managed by "stackyard", away from the portal's Jobs.
	pod.Labels = lo.Assign(pod.Labels, map[string]string{"app.kubernetes.io/managed-by": "stackyard-portal"})
	launch.Env = lo.Assign(env, launch.Env)
	start, err := r.Jobs.Prepare(ctx, key, launch)
	if err != nil {
		return err
	}
	return start(ctx)
}

// Follow implements executor.Runners. It abandons a pod that cannot start. Events that the kubelet has rotated out of
// the log are missed.
func (r *Runners) Follow(ctx context.Context, handle string, key []byte, onEvent func(run.Event)) (executor.Outcome, error) {
	name, err := keyOf(handle)
	if err != nil {
		return executor.Lost(run.Running, false, err.Error()+", so it may still be at work"), nil
	}
	log := podLog{jobs: r.Jobs, name: name, key: key, onEvent: onEvent}
	var gaveUp string
	for {
		status, err := r.Jobs.Observe(ctx, name)
		if err != nil {
			return executor.Outcome{}, err
		}
		switch {
		case status.Phase == Ended:
			// A log that is gone is no reason to lose the outcome.
			if err := log.read(ctx, false); err != nil && (status.Reported || ctx.Err() != nil) {
				return executor.Outcome{}, err
			}
			return jobOutcome(status, gaveUp), nil
		case status.Phase == Running:
			// If the stream breaks, the next Observe shows why.
			_ = log.read(ctx, true)
		case gaveUp == "" && status.Stuck && time.Since(status.Since) > min(stuckGrace, r.Jobs.StuckTimeout):
			gaveUp = "the runner could not start: " + status.Obstacle
			if err := errors.Join(r.Jobs.Cancel(ctx, name, gaveUp), r.Jobs.Stop(ctx, name)); err != nil {
				return executor.Outcome{}, err
			}
		}
		if err := executor.Pause(ctx, observeInterval); err != nil {
			return executor.Outcome{}, err
		}
	}
}

func jobOutcome(status Status, gaveUp string) executor.Outcome {
	if gaveUp != "" && status.NoSignOfStart {
		return executor.Lost(run.Setup, status.Dead, gaveUp)
	}
	return status.Outcome
}

// Cancel implements executor.Runners.
func (r *Runners) Cancel(ctx context.Context, handle string) error {
	name, err := keyOf(handle)
	if err != nil {
		return err
	}
	// List the pods first. A pod that is created after this may miss the request, and is then stopped below.
	pods, err := r.Jobs.pods(ctx, name)
	if err != nil {
		return err
	}
	if err := r.Jobs.Cancel(ctx, name, "the run was cancelled"); err != nil {
		return err
	}
	status, err := r.Jobs.Observe(ctx, name)
	// A pod that is yet to be made, has no node or cannot start has no runner to read the request.
	if err == nil && (len(pods) == 0 || primaryPod(pods).Spec.NodeName == "" || status.Stuck) {
		err = r.Jobs.Stop(ctx, name)
	}
	return err
}

// Kill implements executor.Runners.
func (r *Runners) Kill(ctx context.Context, handle string) error {
	name, err := keyOf(handle)
	if err != nil {
		return err
	}
	// Only a deletion can shorten a pod's grace period. With a period of zero, the kubelet would not confirm the pod's end.
	return r.Jobs.eachPod(ctx, name, func(pod *corev1.Pod) error { return r.Jobs.Client.Delete(ctx, pod, client.GracePeriodSeconds(1)) })
}

// Remove implements executor.Runners. It ignores a handle that is not a Job's.
func (r *Runners) Remove(ctx context.Context, handle string) error {
	name, err := keyOf(handle)
	if err != nil {
		return nil
	}
	return r.Jobs.Remove(ctx, name)
}

// podLog delivers each event of a runner's log once, even if the log must be reopened.
type podLog struct {
	jobs    *Jobs
	name    client.ObjectKey
	key     []byte
	onEvent func(run.Event)

	delivered int
	complete  bool
}

// followLimit ends a stream from a node that has gone silent, which would otherwise never end.
const followLimit = time.Minute

func (l *podLog) read(ctx context.Context, follow bool) error {
	if l.complete {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, followLimit)
	defer cancel()
	pods, err := l.jobs.pods(ctx, l.name)
	if err != nil || len(pods) == 0 {
		return err
	}
	// The output of a crash bypasses the runner's own masking, so no line is safe to show without the order's list of secrets.
	var secret corev1.Secret
	var order run.Order
	if err := l.jobs.Client.Get(ctx, l.name, &secret); err != nil {
		return err
	}
	if err := json.Unmarshal(secret.Data[orderKey], &order); err != nil {
		return err
	}
	options := &corev1.PodLogOptions{Container: RunnerContainer, Follow: follow}
	stream, err := l.jobs.Pods.Pods(l.name.Namespace).GetLogs(primaryPod(pods).Name, options).Stream(ctx)
	if err != nil {
		return err
	}
	defer func() { _ = stream.Close() }()
	seen, mask := 0, secrecy.OfOrder(order).Masker()
	_, err = run.Read(executor.WholeLines(stream), l.key, func(event run.Event) {
		if seen++; seen > l.delivered {
			l.delivered, event.Text = seen, mask(event.Text)
			l.onEvent(event)
		}
	})
	if l.complete = err == nil; errors.Is(err, run.ErrNoResult) {
		return nil
	}
	return err
}
