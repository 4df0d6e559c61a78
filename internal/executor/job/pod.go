package job

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/samber/lo"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/stackyard-dev/stackyard/internal/home"
)

// The names and paths that pod templates rely on.
const (
	RunnerContainer    = "pulumi"
	BootstrapContainer = "bootstrap"
	FetchContainer     = "fetch"

	// WorkspacePath leads to the program's folder.
	WorkspacePath = sharePath + "/workspace"

	sourcePath   = sharePath + "/source"
	snapshotPath = "/var/run/stackyard/snapshot"
	shareVolume  = "share"
	sharePath    = "/share"
	cacheVolume  = "stackyard-cache"
	cachePath    = "/var/cache/stackyard"
	orderPath    = "/var/run/stackyard/order"
	fetchPath    = "/var/run/stackyard/plan"
	cancelVolume = "stackyard-cancel"
	cancelPath   = "/var/run/stackyard/cancel"
	cancelFile   = "reason"
)

const (
	// The tag is fixed, so that a Stack's toolchain changes only with the operator.
	baselineImageDefault   = "pulumi/pulumi:3.276.0"
	restrictedImageDefault = baselineImageDefault + "-nonroot"
	restrictedUser         = 1000
	// gracePeriod lets the steps in flight finish and be saved when a pod is deleted.
	gracePeriod = 10 * time.Minute
	// setupAllowance is the time for pulls and init containers, which the runner's own deadline does not count.
	setupAllowance = 30 * time.Minute

	maxRunTimeVariable = "STACKYARD_MAX_RUN_TIME"
)

func (r namedLaunch) envNames() []string { return slices.Sorted(maps.Keys(r.Env)) }

func (j *Jobs) newJob(r namedLaunch) (*batchv1.Job, error) {
	template, err := applyTemplate(j.basePod(r), r.Pod.Template)
	if err != nil {
		return nil, err
	}
	// The template shares memory with the launch, which applyFixedSettings must not change.
	template = *template.DeepCopy()
	j.applyFixedSettings(&template, r)
	return &batchv1.Job{ObjectMeta: r.meta(), Spec: batchv1.JobSpec{
		// A second pod would be a second run.
		BackoffLimit:         new(int32(0)),
		PodReplacementPolicy: new(batchv1.Failed),
		Template:             template,
	}}, nil
}

func (j *Jobs) basePod(r namedLaunch) corev1.PodTemplateSpec {
	pod := corev1.PodSpec{
		ServiceAccountName:            cmp.Or(r.Pod.ServiceAccountName, "default"),
		TerminationGracePeriodSeconds: new(int64(gracePeriod.Seconds())),
		SecurityContext: &corev1.PodSecurityContext{
			SeccompProfile: &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault},
		},
		InitContainers: []corev1.Container{j.initContainer(r, BootstrapContainer, "copy-self", sharePath+"/stackyard")},
		Containers:     []corev1.Container{j.runnerContainer(r)},
		Volumes: []corev1.Volume{
			{Name: shareVolume, VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}},
			secretVolume("stackyard-order", r.key.Name, orderKey),
			annotationVolume(cancelVolume, cancelAnnotation, cancelFile),
		},
	}
	if !r.Pod.Baseline {
		pod.SecurityContext.RunAsNonRoot = new(true)
		pod.SecurityContext.RunAsUser, pod.SecurityContext.RunAsGroup = new(int64(restrictedUser)), new(int64(restrictedUser))
	}
	if r.Fetch != nil {
		// Only this container sees the fetch request, which holds the source's credentials.
		fetch := j.initContainer(r, FetchContainer, "stage", fetchPath+"/"+fetchKey, sourcePath)
		fetch.Env = r.Pod.FetchEnv
		fetch.VolumeMounts = append(fetch.VolumeMounts, corev1.VolumeMount{Name: "stackyard-plan", MountPath: fetchPath, ReadOnly: true})
		pod.Volumes = append(pod.Volumes, secretVolume("stackyard-plan", r.key.Name, fetchKey))
		if r.Snapshot != "" {
			fetch.VolumeMounts = append(fetch.VolumeMounts, corev1.VolumeMount{Name: "stackyard-snapshot", MountPath: snapshotPath, ReadOnly: true})
			pod.Volumes = append(pod.Volumes, corev1.Volume{Name: "stackyard-snapshot", VolumeSource: corev1.VolumeSource{
				ConfigMap: &corev1.ConfigMapVolumeSource{LocalObjectReference: corev1.LocalObjectReference{Name: r.Snapshot}},
			}})
		}
		pod.InitContainers = append(pod.InitContainers, fetch)
	}
	return corev1.PodTemplateSpec{Spec: pod, ObjectMeta: metav1.ObjectMeta{Annotations: map[string]string{
		"kubectl.kubernetes.io/default-container":        RunnerContainer,
		"cluster-autoscaler.kubernetes.io/safe-to-evict": "false",
		"karpenter.sh/do-not-disrupt":                    "true",
	}}}
}

func secretVolume(name, secret, key string) corev1.Volume {
	return corev1.Volume{Name: name, VolumeSource: corev1.VolumeSource{
		Secret: &corev1.SecretVolumeSource{SecretName: secret, Items: []corev1.KeyToPath{{Key: key, Path: key}}},
	}}
}

// annotationVolume has a file that the kubelet rewrites when the pod's annotation changes.
func annotationVolume(name, annotation, file string) corev1.Volume {
	field := &corev1.ObjectFieldSelector{FieldPath: "metadata.annotations['" + annotation + "']"}
	return corev1.Volume{Name: name, VolumeSource: corev1.VolumeSource{
		DownwardAPI: &corev1.DownwardAPIVolumeSource{Items: []corev1.DownwardAPIVolumeFile{{Path: file, FieldRef: field}}},
	}}
}

// initContainer returns an init container that runs stackyard from our own image. It requests the same resources as the
// runner, which adds nothing to the pod's total and satisfies a quota that requires requests.
func (j *Jobs) initContainer(r namedLaunch, name string, args ...string) corev1.Container {
	return corev1.Container{
		Name: name, Image: j.Image, ImagePullPolicy: j.ImagePullPolicy,
		Command:         append([]string{"stackyard"}, args...),
		Resources:       r.resources(),
		SecurityContext: r.securityContext(),
		VolumeMounts:    []corev1.VolumeMount{{Name: shareVolume, MountPath: sharePath}},
	}
}

func (j *Jobs) runnerContainer(r namedLaunch) corev1.Container {
	image := restrictedImageDefault
	if r.Pod.Baseline {
		image = baselineImageDefault
	}
	env := []corev1.EnvVar{
		{Name: "STACKYARD_HOME", Value: sharePath + "/.stackyard"},
		{Name: maxRunTimeVariable, Value: j.maxRunTime(r).String()},
		{Name: "PULUMI_SKIP_UPDATE_CHECK", Value: "true"},
		fieldVariable("POD_NAMESPACE", "metadata.namespace"),
		fieldVariable("POD_SA_NAME", "spec.serviceAccountName"),
	}
	for i, name := range r.envNames() {
		env = setVariable(env, corev1.EnvVar{Name: name, ValueFrom: &corev1.EnvVarSource{SecretKeyRef: &corev1.SecretKeySelector{
			LocalObjectReference: corev1.LocalObjectReference{Name: r.key.Name}, Key: fmt.Sprintf(envKeyFormat, i),
		}}})
	}
	for _, variable := range r.Pod.Env {
		env = setVariable(env, variable)
	}
	workingDir := WorkspacePath
	if r.Fetch != nil && r.Fetch.Folder != "" {
		// The workspace links to a folder that the image may lack. As the working directory, a broken link would keep
		// the runner from starting and reporting the problem.
		workingDir = sharePath
	}
	return corev1.Container{
		Name: RunnerContainer, Image: cmp.Or(r.Pod.Image, j.RunnerImage, image), ImagePullPolicy: r.Pod.ImagePullPolicy,
		Command:    []string{sharePath + "/stackyard", "runner", orderPath + "/" + orderKey},
		WorkingDir: workingDir,
		Env:        env, EnvFrom: r.Pod.EnvFrom,
		Resources:       r.resources(),
		SecurityContext: r.securityContext(),
		VolumeMounts: []corev1.VolumeMount{
			{Name: shareVolume, MountPath: sharePath},
			{Name: "stackyard-order", MountPath: orderPath, ReadOnly: true},
			{Name: cancelVolume, MountPath: cancelPath, ReadOnly: true},
		},
	}
}

func fieldVariable(name, path string) corev1.EnvVar {
	return corev1.EnvVar{Name: name, ValueFrom: &corev1.EnvVarSource{FieldRef: &corev1.ObjectFieldSelector{FieldPath: path}}}
}

func variableNamed(name string) func(corev1.EnvVar) bool {
	return func(variable corev1.EnvVar) bool { return variable.Name == name }
}

func setVariable(env []corev1.EnvVar, variable corev1.EnvVar) []corev1.EnvVar {
	return append(slices.DeleteFunc(env, variableNamed(variable.Name)), variable)
}

func addVariable(container *corev1.Container, name, value string) {
	if !slices.ContainsFunc(container.Env, variableNamed(name)) {
		container.Env = append(container.Env, corev1.EnvVar{Name: name, Value: value})
	}
}

func (j *Jobs) maxRunTime(r namedLaunch) time.Duration {
	text := r.Env[maxRunTimeVariable]
	if i := slices.IndexFunc(r.Pod.Env, variableNamed(maxRunTimeVariable)); i >= 0 {
		text = r.Pod.Env[i].Value
	}
	if limit, err := time.ParseDuration(text); err == nil && limit > 0 {
		return limit
	}
	return j.MaxRunTime
}

// resources adds default requests. They include disk, since the kubelet first evicts pods that use more than they requested.
func (r namedLaunch) resources() corev1.ResourceRequirements {
	resources := *r.Pod.Resources.DeepCopy()
	if resources.Requests == nil {
		resources.Requests = corev1.ResourceList{}
	}
	for name, amount := range map[corev1.ResourceName]string{
		corev1.ResourceCPU: "100m", corev1.ResourceMemory: "64Mi", corev1.ResourceEphemeralStorage: "2Gi",
	} {
		if _, requested := resources.Requests[name]; !requested {
			resources.Requests[name] = resource.MustParse(amount)
		}
	}
	return resources
}

func (r namedLaunch) securityContext() *corev1.SecurityContext {
	if r.Pod.Baseline {
		return nil
	}
	return &corev1.SecurityContext{
		AllowPrivilegeEscalation: new(false),
		Capabilities:             &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}},
	}
}

// applyFixedSettings sets the fields that a pod template may not override, and those that depend on the template.
func (j *Jobs) applyFixedSettings(template *corev1.PodTemplateSpec, r namedLaunch) {
	template.Labels = lo.Assign(template.Labels, r.meta().Labels)
	template.Finalizers = []string{PodFinalizer}
	pod := &template.Spec
	pod.RestartPolicy = corev1.RestartPolicyNever
	for _, name := range r.Pod.PullSecrets {
		pod.ImagePullSecrets = append(pod.ImagePullSecrets, corev1.LocalObjectReference{Name: name})
	}
	if r.Pod.Anonymous {
		pod.ServiceAccountName, pod.DeprecatedServiceAccount, pod.AutomountServiceAccountToken = "default", "", new(false)
	}
	EachReference(pod, func(kind string, name *string) { *name = cmp.Or(r.Pod.Substitutes[kind+"/"+*name], *name) })
	if pod.ActiveDeadlineSeconds == nil {
		pod.ActiveDeadlineSeconds = new(int64((j.maxRunTime(r) + setupAllowance).Seconds()))
	}
	runner := &pod.Containers[indexOf(pod.Containers, RunnerContainer)]
	if slices.ContainsFunc(pod.Volumes, func(volume corev1.Volume) bool { return volume.Name == cacheVolume }) {
		useCache(runner)
	}
	if !strings.Contains(string(r.Pod.Template), "initContainers") {
		j.dropBootstrap(pod, runner)
	}
	for _, containers := range [][]corev1.Container{pod.InitContainers, pod.Containers} {
		for i := range containers {
			container := &containers[i]
			addVariable(container, "PULUMI_ENV", sharePath+"/.env")
			container.SecurityContext = cmp.Or(container.SecurityContext, r.securityContext())
			for name, limit := range container.Resources.Limits {
				if request := container.Resources.Requests[name]; request.Cmp(limit) > 0 {
					container.Resources.Requests[name] = limit
				}
			}
		}
	}
}

// dropBootstrap removes the bootstrap container where possible, since each init container costs a second or two. Our
// own image already has the binary, and for any other image the fetch container can copy it.
func (j *Jobs) dropBootstrap(pod *corev1.PodSpec, runner *corev1.Container) {
	switch fetch := indexOf(pod.InitContainers, FetchContainer); {
	case runner.Image == j.Image && len(runner.Command) > 0:
		runner.Command[0] = strings.TrimPrefix(runner.Command[0], sharePath+"/")
	case fetch >= 0:
		pod.InitContainers[fetch].Command = append(pod.InitContainers[fetch].Command, "--copy-self", sharePath+"/stackyard")
	default:
		return
	}
	pod.InitContainers = slices.DeleteFunc(pod.InitContainers, containerNamed(BootstrapContainer))
}

// useCache points Pulumi and the package managers at a volume that outlives the pod.
func useCache(runner *corev1.Container) {
	runner.VolumeMounts = append(runner.VolumeMounts, corev1.VolumeMount{Name: cacheVolume, MountPath: cachePath})
	for _, cache := range [][2]string{
		{"PULUMI_HOME", "pulumi"}, {"npm_config_cache", "npm"}, {"YARN_CACHE_FOLDER", "yarn"}, {"PIP_CACHE_DIR", "pip"},
		{"UV_CACHE_DIR", "uv"}, {"GOMODCACHE", "go-mod"}, {"GOCACHE", "go-build"}, {"NUGET_PACKAGES", "nuget"},
		{home.SharedBuildsVariable, "stackyard"},
	} {
		addVariable(runner, cache[0], cachePath+"/"+cache[1])
	}
}
