package operator_test

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/stackyard-dev/stackyard/internal/source"
	"github.com/stackyard-dev/stackyard/internal/testkit"
)

// missingImage is the one image that cannot be pulled.
const missingImage = "no-such-image"

// podRun runs a pod's containers one after another. Volumes are folders, and their mount paths
// are rewritten wherever they appear in a command, a variable or a mounted Secret.
type podRun struct {
	*kubelet
	pod     *corev1.Pod
	status  corev1.PodStatus
	process atomic.Pointer[os.Process]

	terminating, deleted, ended chan struct{}
	terminate, markDeleted      func()
}

func newPodRun(k *kubelet, pod *corev1.Pod) *podRun {
	r := &podRun{kubelet: k, pod: pod, terminating: make(chan struct{}), deleted: make(chan struct{}), ended: make(chan struct{})}
	r.terminate = sync.OnceFunc(func() { close(r.terminating); r.signal(syscall.SIGTERM) })
	r.markDeleted = sync.OnceFunc(func() { close(r.deleted) })
	return r
}

func (r *podRun) logPath(container string) string {
	return filepath.Join(r.root, r.pod.Name+"."+container+".log")
}

// volumePath outlives the pod only for a claim.
func (r *podRun) volumePath(name string) string {
	for _, volume := range r.pod.Spec.Volumes {
		if volume.Name == name && volume.PersistentVolumeClaim != nil {
			return filepath.Join(r.root, "claim-"+volume.PersistentVolumeClaim.ClaimName)
		}
	}
	return filepath.Join(r.root, r.pod.Name, "v-"+name)
}

func (r *podRun) signal(signal syscall.Signal) {
	if process := r.process.Load(); process != nil {
		_ = process.Signal(signal)
	}
}

func (r *podRun) run() {
	r.status.Phase = corev1.PodPending
	succeeded := true
	for _, container := range r.pod.Spec.InitContainers {
		succeeded = succeeded && r.runContainer(container, &r.status.InitContainerStatuses)
	}
	if succeeded {
		r.status.Phase = corev1.PodRunning
		for _, container := range r.pod.Spec.Containers {
			if container.Name != "pulumi" {
				sidecar := corev1.ContainerStatus{Name: container.Name, State: corev1.ContainerState{Running: &corev1.ContainerStateRunning{}}}
				r.status.ContainerStatuses = append(r.status.ContainerStatuses, sidecar)
			}
		}
		runner := slices.IndexFunc(r.pod.Spec.Containers, func(container corev1.Container) bool { return container.Name == "pulumi" })
		succeeded = r.runContainer(r.pod.Spec.Containers[runner], &r.status.ContainerStatuses)
	}
	if len(r.status.ContainerStatuses) <= 1 {
		r.status.Phase = map[bool]corev1.PodPhase{true: corev1.PodSucceeded, false: corev1.PodFailed}[succeeded]
	}
	r.report()
	close(r.ended)
	_ = os.RemoveAll(filepath.Join(r.root, r.pod.Name))
	select {
	case <-r.deleted:
		_ = admin.Delete(r.ctx, r.pod, client.GracePeriodSeconds(0))
	case <-r.ctx.Done():
	}
}

func (r *podRun) report() {
	if patch, err := json.Marshal(map[string]any{"status": r.status}); err == nil && !r.silent.Load() {
		_ = admin.Status().Patch(r.ctx, r.pod.DeepCopy(), client.RawPatch(types.MergePatchType, patch))
	}
}

func (r *podRun) runContainer(container corev1.Container, statuses *[]corev1.ContainerStatus) (succeeded bool) {
	*statuses = append(*statuses, corev1.ContainerStatus{Name: container.Name, Image: container.Image})
	state := &(*statuses)[len(*statuses)-1].State
	cmd, err := r.command(container)
	reason := "CreateContainerConfigError"
	if container.Image == missingImage {
		reason, err = "ErrImagePull", errors.New("no such image")
	}
	if err == nil {
		err = r.startProcess(cmd, container.Name)
	}
	if err != nil {
		state.Waiting = &corev1.ContainerStateWaiting{Reason: reason, Message: err.Error()}
		r.report()
		select {
		case <-r.terminating:
		case <-r.ctx.Done():
		}
		// This is what a kubelet says of a container that it never started.
		*state = corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{ExitCode: 137, Reason: "ContainerStatusUnknown"}}
		return false
	}
	started := metav1.Now()
	state.Running = &corev1.ContainerStateRunning{StartedAt: started}
	r.report()
	_ = cmd.Wait()
	// A container's other processes end with its first.
	_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL)
	code := int32(cmd.ProcessState.ExitCode())
	if code < 0 {
		code = 137
	}
	*state = corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{ExitCode: code, StartedAt: started, FinishedAt: metav1.Now()}}
	return code == 0
}

func (r *podRun) startProcess(cmd *exec.Cmd, container string) error {
	log, err := os.Create(r.logPath(container))
	if err != nil {
		return err
	}
	defer func() { _ = log.Close() }()
	cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = log, log, &syscall.SysProcAttr{Setpgid: true}
	if cmd.Dir != "" {
		if err := os.MkdirAll(cmd.Dir, 0o700); err != nil {
			return err
		}
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	r.process.Store(cmd.Process)
	return nil
}

func (r *podRun) command(container corev1.Container) (*exec.Cmd, error) {
	var pairs []string
	for _, mount := range container.VolumeMounts {
		pairs = append(pairs, mount.MountPath, r.volumePath(mount.Name))
	}
	local := strings.NewReplacer(pairs...).Replace
	for _, mount := range container.VolumeMounts {
		i := slices.IndexFunc(r.pod.Spec.Volumes, func(volume corev1.Volume) bool { return volume.Name == mount.Name })
		if err := r.fill(r.pod.Spec.Volumes[i], local); err != nil {
			return nil, err
		}
	}
	var words []string
	for _, word := range slices.Concat(container.Command, container.Args) {
		words = append(words, local(word))
	}
	if words[0] == "stackyard" && container.Image == operatorImage {
		words[0] = testkit.Binary(r.t)
	}
	cmd := exec.CommandContext(r.ctx, words[0], words[1:]...)
	cmd.Dir = cmp.Or(local(container.WorkingDir), r.root)
	// The machine's variables stand for those of the image.
	for name, value := range r.machine.Env {
		cmd.Env = append(cmd.Env, name+"="+value)
	}
	env, err := r.environment(container, local)
	cmd.Env = slices.Concat(cmd.Env, env, testkit.RaceSettings())
	return cmd, err
}

func (r *podRun) fill(volume corev1.Volume, local func(string) string) (err error) {
	files := map[string][]byte{}
	switch {
	case volume.ConfigMap != nil:
		files, err = r.configMapData(r.ctx, volume.ConfigMap.Name)
	case volume.Secret != nil:
		var data map[string][]byte
		data, err = r.secretData(r.ctx, volume.Secret.SecretName)
		for _, item := range volume.Secret.Items {
			files[item.Path] = []byte(local(string(data[item.Key])))
		}
	}
	err = errors.Join(err, os.MkdirAll(r.volumePath(volume.Name), 0o700))
	for name, content := range files {
		err = errors.Join(err, os.WriteFile(filepath.Join(r.volumePath(volume.Name), name), content, 0o600))
	}
	return err
}

// projectAnnotations fills the downward API's volumes.
func (r *podRun) projectAnnotations(pod *corev1.Pod) {
	for _, volume := range pod.Spec.Volumes {
		if volume.DownwardAPI == nil {
			continue
		}
		_ = os.MkdirAll(r.volumePath(volume.Name), 0o700)
		for _, item := range volume.DownwardAPI.Items {
			name := strings.TrimSuffix(strings.TrimPrefix(item.FieldRef.FieldPath, "metadata.annotations['"), "']")
			_ = os.WriteFile(filepath.Join(r.volumePath(volume.Name), item.Path), []byte(pod.Annotations[name]), 0o600)
		}
	}
}

func (r *podRun) environment(container corev1.Container, local func(string) string) (env []string, err error) {
	for _, from := range container.EnvFrom {
		var data map[string][]byte
		if from.SecretRef != nil {
			data, err = r.secretData(r.ctx, from.SecretRef.Name)
		} else {
			data, err = r.configMapData(r.ctx, from.ConfigMapRef.Name)
		}
		if err != nil {
			return nil, err
		}
		for name, value := range data {
			env = append(env, fmt.Sprintf("%s=%s", name, value))
		}
	}
	for _, variable := range container.Env {
		value := local(variable.Value)
		if from := variable.ValueFrom; from != nil && from.SecretKeyRef != nil {
			data, err := r.secretData(r.ctx, from.SecretKeyRef.Name)
			if err != nil {
				return nil, err
			}
			value = local(string(data[from.SecretKeyRef.Key]))
		} else if from != nil && from.ConfigMapKeyRef != nil {
			data, err := r.configMapData(r.ctx, from.ConfigMapKeyRef.Name)
			if err != nil {
				return nil, err
			}
			value = string(data[from.ConfigMapKeyRef.Key])
		}
		env = append(env, variable.Name+"="+value)
	}
	return env, nil
}

func (r *podRun) secretData(ctx context.Context, name string) (map[string][]byte, error) {
	var secret corev1.Secret
	err := admin.Get(ctx, r.key(name), &secret)
	return secret.Data, err
}

func (r *podRun) configMapData(ctx context.Context, name string) (map[string][]byte, error) {
	var configMap corev1.ConfigMap
	err := admin.Get(ctx, r.key(name), &configMap)
	return source.ConfigMapFiles(configMap.Data, configMap.BinaryData), err
}
