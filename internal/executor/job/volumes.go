package job

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
)

// LosesState reports whether a backend is a folder that would be lost with the pod, because it is on no persistent volume.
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

// Volumes maps each of the runner's mount paths to a name for the mounted storage that is the same across the cluster.
func Volumes(namespace string, pod corev1.PodSpec) map[string]string {
	runner := indexOf(pod.Containers, RunnerContainer)
	if runner < 0 {
		return nil
	}
	mounted := map[string]string{}
	for _, mount := range pod.Containers[runner].VolumeMounts {
		volume, _ := lo.Find(pod.Volumes, func(volume corev1.Volume) bool { return volume.Name == mount.Name })
		place := path.Join("volume", namespace, volume.Name)
		switch {
		case volume.PersistentVolumeClaim != nil:
			place = path.Join("claim", namespace, volume.PersistentVolumeClaim.ClaimName)
		case volume.HostPath != nil:
			place = path.Join("host", volume.HostPath.Path)
		case volume.NFS != nil:
			place = path.Join("nfs", volume.NFS.Server, volume.NFS.Path)
		}
		mounted[path.Clean(mount.MountPath)] = path.Join(place, cmp.Or(mount.SubPath, mount.SubPathExpr))
	}
	return mounted
}

// EachReference visits the name of each Secret and ConfigMap that a pod reads, and may change it.
func EachReference(pod *corev1.PodSpec, visit func(kind string, name *string)) {
	for _, container := range slices.Concat(pod.InitContainers, pod.Containers) {
		for _, variable := range container.Env {
			if from := variable.ValueFrom; from != nil && from.SecretKeyRef != nil {
				visit("Secret", &from.SecretKeyRef.Name)
			} else if from != nil && from.ConfigMapKeyRef != nil {
				visit("ConfigMap", &from.ConfigMapKeyRef.Name)
			}
		}
		for _, from := range container.EnvFrom {
			if from.SecretRef != nil {
				visit("Secret", &from.SecretRef.Name)
			} else if from.ConfigMapRef != nil {
				visit("ConfigMap", &from.ConfigMapRef.Name)
			}
		}
	}
	for _, volume := range pod.Volumes {
		switch {
		case volume.Secret != nil:
			visit("Secret", &volume.Secret.SecretName)
		case volume.ConfigMap != nil:
			visit("ConfigMap", &volume.ConfigMap.Name)
		case volume.Projected != nil:
			for _, from := range volume.Projected.Sources {
				if from.Secret != nil {
					visit("Secret", &from.Secret.Name)
				} else if from.ConfigMap != nil {
					visit("ConfigMap", &from.ConfigMap.Name)
				}
			}
		}
	}
}
