package operator_test

import (
	"context"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"strconv"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/stretchr/testify/require"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// kubelet is the node and the Job controller of one namespace.
type kubelet struct {
	*world
	ctx     context.Context
	root    string
	running sync.WaitGroup
	// pods holds each *podRun by name.
	pods sync.Map
	// silent makes the node stop acting and reporting, as in a network partition.
	silent atomic.Bool
	// logsDown makes it refuse requests for logs.
	logsDown atomic.Bool

	mu   sync.Mutex
	jobs []batchv1.Job
}

func startKubelet(w *world) *kubelet {
	ctx, stop := context.WithCancel(context.Background())
	k := &kubelet{world: w, ctx: ctx, root: w.t.TempDir()}
	routes := http.NewServeMux()
	routes.HandleFunc("/containerLogs/{namespace}/{pod}/{container}", k.serveLog)
	server := httptest.NewTLSServer(routes)
	w.t.Cleanup(func() { stop(); k.running.Wait(); server.Close() })
	require.NoError(w.t, admin.Create(ctx, &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: w.namespace}, Status: corev1.NodeStatus{
		Addresses:       []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: "127.0.0.1"}},
		DaemonEndpoints: corev1.NodeDaemonEndpoints{KubeletEndpoint: corev1.DaemonEndpoint{Port: int32(server.Listener.Addr().(*net.TCPAddr).Port)}},
	}}))
	k.follow(&batchv1.JobList{}, k.onJob)
	k.follow(&corev1.PodList{}, k.onPod)
	return k
}

func (k *kubelet) follow(kind client.ObjectList, handle func(watch.Event)) {
	changes, err := admin.Watch(k.ctx, kind, client.InNamespace(k.namespace), fromAnyVersion())
	require.NoError(k.t, err)
	k.running.Go(func() {
		for change := range changes.ResultChan() {
			handle(change)
		}
	})
}

func (k *kubelet) onJob(change watch.Event) {
	job, ok := change.Object.(*batchv1.Job)
	if !ok || change.Type != watch.Added {
		return
	}
	k.mu.Lock()
	k.jobs = append(k.jobs, *job)
	k.mu.Unlock()
	pod := &corev1.Pod{ObjectMeta: job.Spec.Template.ObjectMeta, Spec: job.Spec.Template.Spec}
	pod.Namespace, pod.Name = job.Namespace, podOf(job.Name)
	if pod.Spec.NodeSelector == nil {
		pod.Spec.NodeName = k.namespace
	}
	if err := admin.Create(k.ctx, pod); err != nil {
		_ = admin.Create(k.ctx, &corev1.Event{
			ObjectMeta:     metav1.ObjectMeta{Namespace: job.Namespace, Name: job.Name},
			InvolvedObject: corev1.ObjectReference{Kind: "Job", Namespace: job.Namespace, Name: job.Name, UID: job.UID},
			Type:           corev1.EventTypeWarning, Reason: "FailedCreate", Message: err.Error(),
		})
	}
}

func podOf(job string) string { return job + "-pod" }

func (k *kubelet) onPod(change watch.Event) {
	pod, ok := change.Object.(*corev1.Pod)
	if !ok || pod.Spec.NodeName == "" || k.silent.Load() {
		return
	}
	found, known := k.pods.LoadOrStore(pod.Name, newPodRun(k, pod))
	run := found.(*podRun)
	if !known {
		k.running.Go(run.run)
	}
	if pod.DeletionTimestamp != nil {
		run.markDeleted()
	}
	// A kubelet neither updates the volumes of a pod that is stopping, nor shortens its grace period.
	select {
	case <-run.terminating:
		return
	default:
	}
	switch {
	case pod.DeletionGracePeriodSeconds != nil && *pod.DeletionGracePeriodSeconds == 1:
		run.terminate()
		run.signal(syscall.SIGKILL)
	case pod.DeletionTimestamp != nil || *pod.Spec.ActiveDeadlineSeconds == 1:
		run.terminate()
	default:
		run.projectAnnotations(pod)
	}
}

func (k *kubelet) serveLog(response http.ResponseWriter, request *http.Request) {
	found, known := k.pods.Load(request.PathValue("pod"))
	if !known || k.logsDown.Load() {
		http.Error(response, "the log is out of reach", http.StatusInternalServerError)
		return
	}
	path := found.(*podRun).logPath(request.PathValue("container"))
	if seconds, err := strconv.Atoi(request.FormValue("sinceSeconds")); err == nil {
		if info, err := os.Stat(path); err == nil && time.Since(info.ModTime()) > time.Duration(seconds)*time.Second {
			return
		}
	}
	content, _ := os.ReadFile(path)
	_, _ = response.Write(content)
}

// Jobs returns every Job that there has been, in order.
func (k *kubelet) Jobs() []batchv1.Job {
	k.mu.Lock()
	defer k.mu.Unlock()
	return append([]batchv1.Job(nil), k.jobs...)
}

func (k *kubelet) podRun(job string) *podRun {
	found, known := k.pods.Load(podOf(job))
	require.True(k.t, known, "Job %s has had no pod", job)
	return found.(*podRun)
}

// Kill ends a Job's runner with no warning.
func (k *kubelet) Kill(job string) { k.podRun(job).signal(syscall.SIGKILL) }

// AwaitEnd returns once a Job's pod has reported its end.
func (k *kubelet) AwaitEnd(job string) {
	k.t.Helper()
	select {
	case <-k.podRun(job).ended:
	case <-time.After(patience):
		k.t.Fatalf("Job %s did not end", job)
	}
}

// Log returns what a Job's runner wrote.
func (k *kubelet) Log(job string) string {
	content, err := os.ReadFile(k.podRun(job).logPath("pulumi"))
	require.NoError(k.t, err)
	return string(content)
}
