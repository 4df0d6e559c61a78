package job

import (
	"encoding/json"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/stackyard-dev/stackyard/internal/executor"
	"github.com/stackyard-dev/stackyard/internal/git"
	"github.com/stackyard-dev/stackyard/internal/stage"
)

var testJobs = &Jobs{Image: "ours", MaxRunTime: time.Hour}

func testRun(t *testing.T, template string) namedLaunch {
	t.Helper()
	patch, err := yaml.YAMLToJSON([]byte(template))
	require.NoError(t, err)
	return namedLaunch{key: client.ObjectKey{Namespace: "team", Name: "dev-1"}, Launch: executor.Launch{
		Env:   map[string]string{"TOKEN": "hush-token"},
		Fetch: &stage.Request{Git: &stage.Git{Credentials: git.Credentials{Password: "hush-git"}}}, Pod: executor.Pod{Template: patch},
	}}
}

func jobOf(t *testing.T, r namedLaunch) (*batchv1.Job, corev1.PodSpec) {
	t.Helper()
	job, err := testJobs.newJob(r)
	require.NoError(t, err)
	return job, job.Spec.Template.Spec
}

func namesOf(containers []corev1.Container) (names []string) {
	for _, container := range containers {
		names = append(names, container.Name)
	}
	return names
}

func TestADefaultJobIsRestrictedRunsOnceAndHoldsNoSecret(t *testing.T) {
	job, pod := jobOf(t, testRun(t, ""))

	assert.Zero(t, *job.Spec.BackoffLimit)
	require.Equal(t, []string{"fetch"}, namesOf(pod.InitContainers))
	assert.Contains(t, pod.InitContainers[0].Command, "--copy-self")
	assert.Equal(t, []any{"default", int64(600), int64(5400), int64(1000)},
		[]any{pod.ServiceAccountName, *pod.TerminationGracePeriodSeconds, *pod.ActiveDeadlineSeconds, *pod.SecurityContext.RunAsUser})
	runner := pod.Containers[0]
	assert.Equal(t, []string{"pulumi/pulumi:3.276.0-nonroot", "/share/stackyard", "/share/workspace"}, []string{runner.Image, runner.Command[0], runner.WorkingDir})
	assert.Equal(t, "2Gi", runner.Resources.Requests.StorageEphemeral().String())
	for _, mount := range runner.VolumeMounts {
		assert.NotEqual(t, fetchPath, mount.MountPath, "the program must not see git's credentials")
	}
	text, err := json.Marshal(job)
	require.NoError(t, err)
	assert.NotContains(t, string(text), "hush")
}

func TestBaselineAndOurOwnImage(t *testing.T) {
	r := testRun(t, "")
	r.Pod.Baseline = true
	_, pod := jobOf(t, r)
	assert.Equal(t, "pulumi/pulumi:3.276.0", pod.Containers[0].Image)
	assert.Nil(t, pod.SecurityContext.RunAsUser)
	assert.Nil(t, pod.Containers[0].SecurityContext)

	r.Pod.Image = testJobs.Image
	_, pod = jobOf(t, r)
	assert.Equal(t, []string{"fetch"}, namesOf(pod.InitContainers))
	assert.Equal(t, "stackyard", pod.Containers[0].Command[0])
}

func TestInitContainersFollowOursUnlessTheyPlaceFetch(t *testing.T) {
	for template, want := range map[string][]string{
		"spec: {initContainers: [{name: a, image: x}, {name: b, image: x}]}":                {"bootstrap", "fetch", "a", "b"},
		"spec: {initContainers: [{name: a, image: x}, {name: fetch}, {name: b, image: x}]}": {"bootstrap", "a", "fetch", "b"},
	} {
		_, pod := jobOf(t, testRun(t, template))
		assert.Equal(t, want, namesOf(pod.InitContainers))
		for _, container := range pod.InitContainers {
			assert.Contains(t, container.Env, corev1.EnvVar{Name: "PULUMI_ENV", Value: "/share/.env"})
			assert.False(t, *container.SecurityContext.AllowPrivilegeEscalation)
		}
	}

	r := testRun(t, "spec: {initContainers: [{name: fetch, env: [{name: A, value: b}]}]}")
	r.Fetch = nil
	_, pod := jobOf(t, r)
	assert.Equal(t, []string{"bootstrap"}, namesOf(pod.InitContainers), "there is no fetch to patch")
}

func TestATemplateReplacesVolumesAndVariablesButNotTheGuarantees(t *testing.T) {
	job, pod := jobOf(t, testRun(t, `
metadata: {labels: {identity: on-call, stackyard.dev/run: other}}
spec:
  restartPolicy: OnFailure
  volumes: [{name: share, persistentVolumeClaim: {claimName: big}}, {name: stackyard-cache, persistentVolumeClaim: {claimName: cache}}]
  containers: [{name: pulumi, env: [{name: TOKEN, value: plain}, {name: GOCACHE, value: /own}], resources: {limits: {cpu: 50m}}}]`))

	assert.Equal(t, map[string]string{"identity": "on-call", RunLabel: "dev-1"}, job.Spec.Template.Labels)
	assert.Equal(t, corev1.RestartPolicyNever, pod.RestartPolicy)
	assert.Contains(t, pod.Volumes, corev1.Volume{Name: "share", VolumeSource: corev1.VolumeSource{
		PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: "big"},
	}})
	runner := pod.Containers[0]
	assert.Subset(t, runner.Env, []corev1.EnvVar{
		{Name: "TOKEN", Value: "plain"}, {Name: "GOCACHE", Value: "/own"}, {Name: "PULUMI_HOME", Value: "/var/cache/stackyard/pulumi"},
		{Name: "STACKYARD_RUNNER_BUILDS", Value: "/var/cache/stackyard/stackyard"},
	})
	assert.Equal(t, "50m", runner.Resources.Requests.Cpu().String(), "a default request gives way to a lower limit")
}

func TestATemplateThatCannotApplyIsRefused(t *testing.T) {
	for _, template := range []string{"spec: {containers: null}", "spec: {containers: [{name: pulumi, $patch: delete}]}", "spec: {volumes: 3}", "spec: {containers: [{image: x}]}"} {
		_, err := testJobs.newJob(testRun(t, template))
		assert.ErrorIs(t, err, ErrTemplate, template)
	}
}
