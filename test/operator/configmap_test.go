package operator_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	v1 "github.com/stackyard-dev/stackyard/api/v1"
	"github.com/stackyard-dev/stackyard/internal/source/sourcetest"
	"github.com/stackyard-dev/stackyard/internal/testkit"
)

const fromProgram = "configMapSource: {name: program}\n"

func TestAConfigMapIsDeployedAndLeavesNoPod(t *testing.T) {
	w := newWorld(t)
	w.YAMLProgram("program", thing("value: one"))
	w.Stack("dev", fromProgram)

	stack := w.AwaitValue("dev", "one")

	last := stack.Status.LastUpdate
	assert.Regexp(t, `^dev-[0-9a-f]+$`, last.Name)
	assert.Regexp(t, `^sha256:[0-9a-f]{64}$`, last.LastSuccessfulCommit)
	assert.Equal(t, last.LastSuccessfulCommit, last.LastAttemptedCommit)
	assert.Equal(t, []string{"up", v1.Succeeded, ""}, []string{last.Type, last.State, last.Message})
	assert.Equal(t, &v1.ProjectInfo{Name: "app", Runtime: "yaml"}, stack.Status.ProjectInfo)
	assert.Nil(t, stack.Status.CurrentUpdate)
	assert.Equal(t, []string{v1.Finalizer}, stack.Finalizers)
	require.Len(t, stack.Status.Conditions, 1)
	assert.Equal(t, v1.ProcessingCompleted, stack.Status.Conditions[0].Reason)
	assert.Equal(t, []string{"create thing"}, w.machine.ProbeLog())
	assert.Contains(t, w.AwaitEvent("dev", "StackUpdateDetected"), "the Stack is new")
	assert.Contains(t, w.AwaitEvent("dev", "StackCreated"), "create 2")
	w.AwaitNoPods()

	table, err := kubectl("", "get", "stacks", "-n", w.namespace, "-o", "wide")
	require.NoError(t, err)
	assert.Regexp(t, `NAME +LAST UPDATE +AGE +READY +RECONCILING +STALLED +DRIFTED +PERMALINK +STACK +LAST COMMIT\ndev +succeeded +\w+ +True +dev +sha256:`, table)
}

func TestAnEditRedeploysEveryStackAndALabelNone(t *testing.T) {
	w := newWorld(t)
	w.YAMLProgram("program", thing("value: one"))
	for _, name := range []string{"a", "b"} {
		w.Stack(name, fromProgram)
		w.AwaitValue(name, "one")
	}

	w.Patch(&corev1.ConfigMap{ObjectMeta: named("program")}, "metadata: {labels: {team: blue}, annotations: {note: hello}}")
	w.Patch(stackNamed("a"), "metadata: {labels: {team: blue}}")
	w.YAMLProgram("program", thing("value: two"))

	w.AwaitValue("a", "two")
	w.AwaitValue("b", "two")
	assert.Len(t, w.node.Jobs(), 4)
	// The program, and the one snapshot of each Stack.
	w.AwaitCount(&corev1.ConfigMapList{}, 2)
}

func TestAnEditCannotReachTheRunInFlight(t *testing.T) {
	w := newWorld(t)
	gate := testkit.NewGate(t)
	w.YAMLProgram("program", thing("value: one, gate: "+gate.URL))
	w.Stack("dev", fromProgram)
	first := w.AwaitRunnerAt(gate, "dev")

	w.YAMLProgram("program", thing("value: two"))
	w.Patch(stackNamed("dev"), "spec: {config: {unused: x}}")

	assert.Equal(t, first, w.AwaitRun("dev"), "an edit waits for the run")
	var snapshot corev1.ConfigMap
	require.NoError(t, admin.Get(t.Context(), w.key(first+"-source"), &snapshot))
	assert.True(t, *snapshot.Immutable)
	assert.Contains(t, snapshot.Data["Pulumi.yaml"], "value: one")
	gate.Open()
	w.AwaitValue("dev", "two")
	assert.Equal(t, []string{"create thing", "update thing"}, w.machine.ProbeLog())
}

func TestAMissingConfigMapStallsAndRecovers(t *testing.T) {
	w := newWorld(t)
	w.Stack("dev", fromProgram)
	w.AwaitReason("dev", v1.SourceUnavailable, "there is no ConfigMap program")

	w.ConfigMap("program", map[string]string{"notes.txt": "no program"})
	w.AwaitReason("dev", v1.SourceUnavailable, "no Pulumi.yaml")

	w.YAMLProgram("program", thing("value: one"))
	w.AwaitValue("dev", "one")

	w.Delete(&corev1.ConfigMap{ObjectMeta: named("program")})
	w.AwaitReason("dev", v1.SourceUnavailable)
	w.YAMLProgram("program", thing("value: one"))
	w.AwaitReady("dev")
	assert.Len(t, w.node.Jobs(), 1, "the same content is the same revision")
}

func TestItemsAndArchivesMakeFolders(t *testing.T) {
	w := newWorld(t)
	reads := manifest("outputs: {value: {fn::readFile: data/note}}")
	w.Put(&corev1.ConfigMap{ObjectMeta: named("program"),
		Data: map[string]string{"manifest": reads},
		BinaryData: map[string][]byte{
			"note":    []byte("placed"),
			"app.zip": sourcetest.Zip(t, testkit.Files{"infra/Pulumi.yaml": reads, "infra/data/note": "zipped", "README": ""}),
		},
	})

	w.Stack("items", "configMapSource: {name: program, dir: a, items: [{key: manifest, path: a/Pulumi.yaml}, {key: note, path: a/data/note, mode: 0400}]}")
	w.Stack("archive", "configMapSource: {name: program, dir: infra, archiveKey: app.zip}")

	w.AwaitValue("items", "placed")
	w.AwaitValue("archive", "zipped")
}

func TestAFileThatKubectlDroppedLeadsToTheCause(t *testing.T) {
	w := newWorld(t)
	w.machine.Write("program", testkit.Files{"Pulumi.yaml": manifest("outputs: {value: {fn::readFile: data/note}}"), "data/note": "packed"})
	_, err := kubectl("", "create", "configmap", "program", "-n", w.namespace, "--from-file", w.machine.Path("program"))
	require.NoError(t, err)
	w.Stack("dev", fromProgram)
	w.AwaitReason("dev", v1.RetryingAfterFailure, "data/note", "skips subfolders", "stackyard pack")

	_, err = kubectl(w.machine.Run("pack", "program", "--name", "program").Stdout, "replace", "-n", w.namespace, "-f", "-")
	require.NoError(t, err)

	w.AwaitValue("dev", "packed")

	w.machine.Write("flat", testkit.Files{"Pulumi.yaml": manifest("outputs: {value: flat}")})
	_, err = kubectl(w.machine.Run("pack", "flat", "--name", "program").Stdout, "apply", "-n", w.namespace, "-f", "-")
	require.NoError(t, err)

	w.AwaitValue("dev", "flat")

	_, err = kubectl(w.machine.Run("pack", "program", "--name", "program").Stdout, "apply", "-n", w.namespace, "-f", "-")
	require.NoError(t, err)
	w.Patch(&corev1.ConfigMap{ObjectMeta: named("program")}, "data: {extra.txt: edited}")
	assert.Contains(t, w.AwaitEvent("dev", "KeysIgnored"), "extra.txt")
}

func TestACopiedStackAndAnUndeclaredKeyAreWarnedOf(t *testing.T) {
	w := newWorld(t)
	w.YAMLProgram("program", "config: {title: {default: hello}}")
	w.Stack("dev", fromProgram)
	w.AwaitReady("dev")

	w.Stack("copy", "{configMapSource: {name: program}, stack: dev, config: {heading: other}}")

	assert.Contains(t, w.AwaitEvent("copy", "StackShared"), "and Stack dev have deployed the same stack")
	assert.Contains(t, w.AwaitEvent("copy", "ConfigNotDeclared"), "heading")
}

func TestAProgramWithNoManifestKeepsItsProjectWhenItsConfigMapOrItsStackIsRenamed(t *testing.T) {
	w := newWorld(t)
	w.ConfigMap("program-5g6h7k8m9t", map[string]string{"Main.yaml": thing("value: one")})
	w.ConfigMap("program-b2c4d5f6g7", map[string]string{"Main.yaml": thing("value: two")})
	w.Stack("site", "configMapSource: {name: program-5g6h7k8m9t}")
	assert.Equal(t, &v1.ProjectInfo{Name: "site", Runtime: "yaml"}, w.AwaitValue("site", "one").Status.ProjectInfo)

	w.Patch(stackNamed("site"), "spec: {configMapSource: {name: program-b2c4d5f6g7}}")

	w.AwaitValue("site", "two")

	w.Stack("renamed", "configMapSource: {name: program-b2c4d5f6g7}\nstack: site")
	assert.Equal(t, "site", w.AwaitValue("renamed", "two").Status.ProjectInfo.Name)
	assert.Equal(t, "create thing, update thing", strings.Join(w.machine.ProbeLog(), ", "))
}
