package operator_test

import (
	"os"
	"regexp"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	v1 "github.com/stackyard-dev/stackyard/api/v1"
	"github.com/stackyard-dev/stackyard/internal/source/sourcetest"
	"github.com/stackyard-dev/stackyard/internal/testkit"
)

func TestOnlyTheLastStackThatDeployedDestroys(t *testing.T) {
	w := newWorld(t)
	w.YAMLProgram("program", thing("value: one"))
	w.Stack("dev", fromProgram+destroying)
	w.AwaitReady("dev")

	w.Stack("copy", fromProgram+destroying+"stack: dev\nprerequisites: [{name: missing}]")
	w.AwaitReason("copy", v1.PrerequisiteNotSatisfied)
	w.Delete(stackNamed("copy"))
	w.AwaitGone("copy")
	assert.Contains(t, w.AwaitEvent("copy", "ResourcesKept"), "never deployed")

	// The new name is slow to run, as when its ConfigMap comes later.
	w.Stack("renamed", destroying+"stack: dev\nconfigMapSource: {name: later}")
	w.AwaitReason("renamed", v1.SourceUnavailable)
	w.Delete(stackNamed("dev"))
	w.AwaitReason("dev", v1.StackShared, "Stack renamed names the same stack, or may")
	w.YAMLProgram("later", thing("value: one"))
	w.AwaitGone("dev")
	assert.Contains(t, w.AwaitEvent("dev", "ResourcesKept"), "Stack renamed has deployed")
	assert.Equal(t, []string{"create thing"}, w.machine.ProbeLog())

	// A stack of the same name in another project is no obstacle, once that is known.
	w.Stack("shop", "stack: dev\nconfigMapSource: {name: shop}")
	w.AwaitReason("shop", v1.SourceUnavailable)
	w.Delete(stackNamed("renamed"))
	w.AwaitReason("renamed", v1.StackShared)
	w.ConfigMap("shop", map[string]string{"Pulumi.yaml": "name: shop\nruntime: yaml"})
	w.AwaitGone("renamed")
	assert.Equal(t, []string{"create thing", "delete thing"}, w.machine.ProbeLog())
}

func TestAStackThatHasTheSameStateByAnotherPathKeepsTheResources(t *testing.T) {
	w := newWorld(t)
	w.YAMLProgram("program", thing("value: one"))
	w.Stack("dev", fromProgram+destroying)
	w.AwaitReady("dev")
	moved := t.TempDir()
	require.NoError(t, os.CopyFS(moved, os.DirFS(w.backend)))
	w.Stack("moved", fromProgram+"stack: dev\nbackend: file://"+moved)
	w.AwaitReady("moved")

	w.Delete(stackNamed("dev"))

	w.AwaitGone("dev")
	assert.Contains(t, w.AwaitEvent("dev", "ResourcesKept"), "Stack moved has deployed")
	assert.Equal(t, []string{"create thing"}, w.machine.ProbeLog())
}

func TestADestroyRefusesAnotherBackendThanTheDeployedOne(t *testing.T) {
	w := newWorld(t)
	w.YAMLProgram("program", thing("value: one"))
	elsewhere := "file://" + t.TempDir()
	w.Stack("prod", fromProgram+"stack: dev\nbackend: "+elsewhere)
	w.Secret("state", map[string]string{"PULUMI_BACKEND_URL": "file://" + w.backend})
	w.Stack("dev", fromProgram+destroying+"backend: null\nenvSecrets: [state]")
	w.AwaitReady("prod")
	w.AwaitReady("dev")

	w.Secret("state", map[string]string{"PULUMI_BACKEND_URL": elsewhere})
	w.Delete(stackNamed("dev"))

	w.AwaitReason("dev", v1.WorkspaceFailed, "is not the one that was deployed")
	assert.Len(t, w.machine.ProbeLog(), 2)
	w.Secret("state", map[string]string{"PULUMI_BACKEND_URL": "file://" + w.backend})
	w.AwaitGone("dev")
}

func TestAnEmptiedOrRenamedProgramStalls(t *testing.T) {
	w := newWorld(t, quickRetries)
	w.YAMLProgram("program", things("db"))
	w.Stack("dev", fromProgram)
	w.AwaitReady("dev")

	w.YAMLProgram("program", "")
	w.AwaitReason("dev", v1.ProgramEmptied, "would delete db", "spec.allowEmpty")
	renamed := map[string]string{"Pulumi.yaml": "name: other\nruntime: yaml\n" + things("db")}
	w.ConfigMap("program", renamed)
	w.AwaitReason("dev", v1.ProjectRenamed, "deployed as app and is now called other", "Put the old name back")
	assert.Len(t, w.node.Jobs(), 3, "neither is retried")
	assert.Equal(t, []string{"create db"}, w.machine.ProbeLog())

	w.YAMLProgram("program", "")
	w.Patch(stackNamed("dev"), "spec: {allowEmpty: true}")
	w.AwaitReady("dev")
	w.ConfigMap("program", renamed)
	w.Await("dev", func(stack *v1.Stack) bool { return isReady(stack) && stack.Status.ProjectInfo.Name == "other" })
	assert.Equal(t, []string{"create db", "delete db", "create db"}, w.machine.ProbeLog())
}

func TestADestroyOutlivesAllThatWasInItsFile(t *testing.T) {
	w := newWorld(t)
	repo := sourcetest.NewRepo(t)
	repo.Commit(testkit.Files{"Pulumi.yaml": manifest("backend: {url: 'file://" + w.backend + "'}\n" + thing("value: one"))})
	server := repo.ServeOverHTTP("")
	w.ConfigMap("variables", map[string]string{"REGION": "north"})
	w.Secret("cloud", map[string]string{"TOKEN": "cloud-token-value"})
	w.Secret("certificate", map[string]string{"ca.pem": "certificate"})
	w.Create(&corev1.ServiceAccount{ObjectMeta: named("pulumi")})
	w.Stack("dev", destroying+"backend: null\nbranch: main\nprojectRepo: "+server.URL+`
envs: [variables]
serviceAccountName: pulumi
workspaceTemplate: {spec: {envFrom: [{secretRef: {name: cloud}}], podTemplate: {spec: {
  volumes: [{name: ca, secret: {secretName: certificate}}], containers: [{name: pulumi, volumeMounts: [{name: ca, mountPath: /etc/own-ca}]}]}}}}`)
	w.AwaitReady("dev")

	server.Close()
	for _, name := range []string{"keys", "cloud", "certificate"} {
		w.Delete(&corev1.Secret{ObjectMeta: named(name)})
	}
	w.Delete(&corev1.ConfigMap{ObjectMeta: named("variables")})
	w.Delete(&corev1.ServiceAccount{ObjectMeta: named("pulumi")})
	w.Delete(stackNamed("dev"))

	w.AwaitGone("dev")
	assert.Equal(t, []string{"create thing", "delete thing"}, w.machine.ProbeLog())
	assert.False(t, *w.node.Jobs()[1].Spec.Template.Spec.AutomountServiceAccountToken)
	w.AwaitCount(&corev1.SecretList{}, 0)
	w.AwaitCount(&corev1.ConfigMapList{}, 0)
}

func TestAnInterruptedCreateStallsUntilItIsDecided(t *testing.T) {
	w := newWorld(t, quickRetries)
	gate, job := w.heldAtGate("")
	w.node.Kill(job)
	stalled := w.AwaitReason("dev", v1.InterruptedCreate, "stopped while creating thing (probe:index:Thing)")
	assert.Contains(t, w.machine.Run(w.stackCommand("repair", "dev")...).Stdout, "URN: urn:pulumi:dev::app::probe:index:Thing::thing")
	assert.Contains(t, w.machine.Fail(w.stackCommand("repair", "dev", "--discard", "other")...), "no interrupted create or journal called other")

	// The message has the command to run.
	message := stalled.Status.Conditions[len(stalled.Status.Conditions)-1].Message
	discard := regexp.MustCompile(`If it does not: .* (\S+)='(.*)'`).FindStringSubmatch(message)
	require.NotNil(t, discard, message)
	second := testkit.NewGate(t)
	gate.Open()
	w.YAMLProgram("program", thing("value: one, gate: "+second.URL))
	_, err := kubectl("", "annotate", "stack", "dev", "-n", w.namespace, "--overwrite", discard[1]+"="+discard[2])
	require.NoError(t, err)
	w.node.Kill(w.AwaitRunnerAt(second, "dev"))

	w.AwaitReason("dev", v1.InterruptedCreate, "and not for this interruption")
	second.Open()
	assert.Contains(t, w.machine.Run(w.stackCommand("repair", "dev", "--import", "thing=found")...).Stdout, "Nothing in Stack dev needs a decision")
	assert.Nil(t, w.AwaitReady("dev").Status.Undecided)
	assert.NotContains(t, w.machine.ProbeLog(), "create thing")
}
