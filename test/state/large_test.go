package state_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/stackyard-dev/stackyard/internal/testkit"
)

// A large YAML program is held back while many of its resources wait, but never for good.
func TestALateResourceDoesNotWaitForTheDependentsOfASlowOne(t *testing.T) {
	t.Parallel()
	const dependents = 520
	slow, late := testkit.NewGate(t), testkit.NewGate(t)
	manifest := gated(slow)
	for i := range dependents {
		manifest += fmt.Sprintf("  r%d: {type: pulumi:index:Stash, properties: {input: \"${slow.late}\"}}\n", i)
	}
	m := quickMachine(t, manifest+`  late: {type: probe:index:Thing, properties: {gate: "`+late.URL+`"}}`)
	wait := m.Start(m.Command("up", "app", "-s", "dev", "--skip-preview"))
	late.Await()
	late.Open()
	slow.Open()
	output := wait()
	require.Zero(t, output.Status, "%s", output)
	require.Contains(t, output.String(), fmt.Sprintf("+ %d created", dependents+3))
}
