package operator_test

import (
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	v1 "github.com/stackyard-dev/stackyard/api/v1"
	"github.com/stackyard-dev/stackyard/internal/testkit"
)

func TestEachPodOfARevisionGetsTheSameDependencies(t *testing.T) {
	w, packages := newWorld(t), testkit.NewRegistry(t)
	packages.UseOn(w.machine)
	program := map[string]string{
		"Pulumi.yaml":  "name: app\nruntime: {name: nodejs, options: {typescript: false}}",
		"package.json": `{"dependencies": {"word": "^1.0.0"}}`,
		"index.js":     `exports.value = require("word").version;`,
	}
	w.ConfigMap("program", program)
	w.Stack("dev", fromProgram)
	w.AwaitValue("dev", "1.0.0")

	packages.Publish("1.1.0")
	w.Request("dev", "again")
	again := w.Await("dev", func(stack *v1.Stack) bool { return stack.Status.LastUpdate.ReconcileRequest == "again" })
	require.Equal(t, []string{v1.Succeeded, `"1.0.0"`}, []string{again.Status.LastUpdate.State, output(again, "value")})

	program["README.md"] = "A new revision"
	w.ConfigMap("program", program)
	w.AwaitValue("dev", "1.1.0")

	w.Delete(stackNamed("dev"))
	w.AwaitCount(&corev1.SecretList{}, 0)
}
