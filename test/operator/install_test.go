package operator_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/stackyard-dev/stackyard/api/v1"
	"github.com/stackyard-dev/stackyard/internal/testkit"
)

func TestInstallPassesAClientSideApplyUnderRestrictedPodSecurity(t *testing.T) {
	assert.Contains(t, installed, "customresourcedefinition.apiextensions.k8s.io/stacks.pulumi.com created")
	assert.NotContains(t, installed, "Warning")
	m := testkit.New(t)
	assert.Less(t, len(m.Run("install", "--crds-only").Stdout), 128<<10)
	assert.Contains(t, m.Run("install", "--image=a", "--allowed-git-hosts", "a.example,*.b.example").Stdout, `- "--allowed-git-hosts=a.example,*.b.example"`)
	for flag, cause := range map[string]string{
		"--namespace=A B": "cannot name a namespace", "--replicas=0": "1 or more", "--image-pull-policy=x": "IfNotPresent",
		"--image=": "none is published", "--max-concurrent-runs=0": "1 or more", "--image-pull-secret=a/b": "the name of a Secret",
	} {
		output := m.Start(m.Command("install", "--image=a", flag))()
		assert.Equal(t, []any{2, ""}, []any{output.Status, output.Stdout})
		assert.Contains(t, output.Stderr, cause)
	}
}

func TestASingleNamespaceNeedsNoClusterRole(t *testing.T) {
	t.Parallel()
	w := newNamespace(t)
	manifests := w.machine.Run("install", "--image", operatorImage, "--image-pull-secret", "registry", "--single-namespace", "-n", w.namespace).Stdout
	assert.NotContains(t, manifests, "kind: ClusterRole")
	assert.Regexp(t, `(?s)imagePullSecrets:\s+- name: "registry".*--image-pull-secret=registry`, manifests)
	applied, err := kubectl(manifests, "apply", "-f", "-")
	require.NoError(t, err)
	assert.NotContains(t, applied, "Warning", "the Deployment meets restricted Pod Security")
	require.NoError(t, retryKubectl("auth", "can-i", "get", "secrets", "-n", w.namespace, "--as", asOperator(w.namespace).Impersonate.UserName))
	w.startOperatorAs(w.namespace)
	w.YAMLProgram("program", thing("value: one"))

	w.Stack("dev", fromProgram+destroying)
	w.AwaitValue("dev", "one")
	w.Delete(stackNamed("dev"))

	w.AwaitGone("dev")
	answer, _ := kubectl("", "auth", "can-i", "get", "secrets", "-n", "default", "--as", asOperator(w.namespace).Impersonate.UserName)
	assert.Equal(t, "no\n", answer)
}

func TestARunnerBorrowsThePullSecretAndKeepsItsAccounts(t *testing.T) {
	t.Parallel()
	home, w := newNamespace(t), newNamespace(t)
	home.Create(&corev1.Secret{ObjectMeta: named("registry"), Type: corev1.SecretTypeDockerConfigJson, StringData: map[string]string{".dockerconfigjson": "{}"}})
	w.options.PullSecrets = []client.ObjectKey{home.key("registry")}
	w.StartOperator()
	w.Patch(&corev1.ServiceAccount{ObjectMeta: named("default")}, "imagePullSecrets: [{name: own}]")

	gate, job := w.heldAtGate("")

	pod := w.node.Jobs()[0].Spec.Template
	assert.Equal(t, []corev1.LocalObjectReference{{Name: job + "-pull-0"}, {Name: "own"}}, pod.Spec.ImagePullSecrets)
	assert.Equal(t, "workspace", pod.Labels["auto.pulumi.com/component"])
	var lent corev1.Secret
	require.NoError(t, admin.Get(t.Context(), w.key(job+"-pull-0"), &lent))
	assert.Equal(t, corev1.SecretTypeDockerConfigJson, lent.Type)
	gate.Open()
	w.AwaitReady("dev")
	// Only the outputs are left.
	w.AwaitCount(&corev1.SecretList{}, 2)
}

func TestTheSchemaRefusesWhatCouldNeverWork(t *testing.T) {
	t.Parallel()
	w := newNamespace(t)
	for cause, stack := range map[string][2]string{
		"at most 42 characters":         {strings.Repeat("a", 43), "{}"},
		"spec.stack: Required":          {"a", "stack: null"},
		"greater than or equal to 1":    {"a", "maxUpdateFailures: 0"},
		`supported values: "Retain", "`: {"a", "workspaceReclaimPolicy: Keep"},
	} {
		object := w.newStack(stack[0], stack[1])
		object.SetNamespace(w.namespace)
		assert.ErrorContains(t, admin.Create(t.Context(), object), cause)
	}
}

func TestTheOldVersionIsServedAndKeepsTheStatus(t *testing.T) {
	w := newWorld(t)
	w.YAMLProgram("program", thing("value: one"))
	old := w.newStack(strings.Repeat("a", 42), fromProgram)
	old.SetAPIVersion("pulumi.com/v1alpha1")
	w.Create(old)
	w.AwaitValue(old.GetName(), "one")

	w.Patch(old, "metadata: {labels: {edited: through-the-old-version}}")

	assert.Equal(t, v1.FootprintDeployed, w.AwaitReady(old.GetName()).Status.Footprint)
}
