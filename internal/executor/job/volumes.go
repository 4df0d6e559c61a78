package job

import (
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// LosesState reports whether a backend is a folder on no volume of the runner's that outlives the pod.
func LosesState(backend string, pod corev1.PodSpec) bool {
	dir, isFolder := strings.CutPrefix(backend, "file://")
	dir, _, _ = strings.Cut(dir, "?")
	if runner := indexOf(pod.Containers, RunnerContainer); runner >= 0 {
		for _, mount := range pod.Containers[runner].VolumeMounts {
			lasts := slices.ContainsFunc(pod.Volumes, func(volume corev1.Volume) bool {
				return volume.Name == mount.Name && volume.EmptyDir == nil && volume.Ephemeral == nil
			})
			if lasts && strings.HasPrefix(path.Clean(dir)+"/", path.Clean(mount.MountPath)+"/") {
				return false
			}
		}
	}
	return isFolder
}
