package job

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/strategicpatch"
)

// ErrTemplate marks a pod template that cannot be applied.
var ErrTemplate = errors.New("the pod template is not valid")

func containerNamed(name string) func(corev1.Container) bool {
	return func(container corev1.Container) bool { return container.Name == name }
}

func indexOf(containers []corev1.Container, name string) int {
	return slices.IndexFunc(containers, containerNamed(name))
}

// applyTemplate lays a user's strategic merge patch over our pod.
func applyTemplate(base corev1.PodTemplateSpec, patch json.RawMessage) (corev1.PodTemplateSpec, error) {
	if len(patch) == 0 || string(patch) == "null" {
		return base, nil
	}
	var given, result corev1.PodTemplateSpec
	if err := json.Unmarshal(patch, &given); err != nil {
		return result, fmt.Errorf("%w: %w", ErrTemplate, err)
	}
	dropOverridden(&base.Spec, given.Spec)
	content, err := json.Marshal(base)
	if err == nil {
		content, err = strategicpatch.StrategicMergePatch(content, patch, base)
	}
	if err == nil {
		err = json.Unmarshal(content, &result)
	}
	if err != nil {
		return result, fmt.Errorf("%w: %w", ErrTemplate, err)
	}
	if indexOf(result.Spec.Containers, RunnerContainer) < 0 {
		return result, fmt.Errorf("%w: it removes the container %q, which is the runner", ErrTemplate, RunnerContainer)
	}
	// A patch for the fetch container has nothing to patch in a run with no source.
	inits := slices.DeleteFunc(result.Spec.InitContainers, func(c corev1.Container) bool { return c.Name == FetchContainer && c.Image == "" })
	// A merge puts the user's init containers first, but they expect the workspace to exist. So move fetch to the
	// front, unless the patch places it.
	if indexOf(given.Spec.InitContainers, FetchContainer) < 0 {
		moveToFront(inits, FetchContainer)
	}
	moveToFront(inits, BootstrapContainer)
	result.Spec.InitContainers = inits
	return result, nil
}

// dropOverridden removes our volumes and runner variables that the patch also defines. Merged, each would have two
// sources, which is invalid.
func dropOverridden(base *corev1.PodSpec, given corev1.PodSpec) {
	for _, volume := range given.Volumes {
		if volume.VolumeSource != (corev1.VolumeSource{}) {
			base.Volumes = slices.DeleteFunc(base.Volumes, func(ours corev1.Volume) bool { return ours.Name == volume.Name })
		}
	}
	if i := indexOf(given.Containers, RunnerContainer); i >= 0 {
		runner := &base.Containers[indexOf(base.Containers, RunnerContainer)]
		for _, variable := range given.Containers[i].Env {
			runner.Env = slices.DeleteFunc(runner.Env, variableNamed(variable.Name))
		}
	}
}

func moveToFront(containers []corev1.Container, name string) {
	if i := indexOf(containers, name); i > 0 {
		moved := containers[i]
		copy(containers[1:], containers[:i])
		containers[0] = moved
	}
}
