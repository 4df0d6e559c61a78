package state_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stackyard-dev/stackyard/internal/testkit"
)

func TestOurLockKeepsBothCLIsOut(t *testing.T) {
	t.Parallel()
	gate := testkit.NewGate(t)
	m := sharedMachine(t, gated(gate))
	holder := m.Command("up", "app", "-s", "dev", "--skip-preview")
	wait := m.Start(holder)
	gate.Await()

	pid := fmt.Sprintf("(pid %d)", holder.Process.Pid)
	stock := m.Start(m.PulumiCommand("app", "destroy", "-s", "dev", "--yes", "--skip-preview"))()
	assert.NotZero(t, stock.Status)
	assert.Contains(t, stock.String(), pid)
	requireOneError(t, m.Fail("destroy", "-s", "app/dev", "--yes"), pid, "stackyard unlock -s app/dev")
	assert.Empty(t, outputs(t, m, "app/dev"), "reading needs no lock")

	gate.Open()
	require.Zero(t, wait().Status)
	assert.Contains(t, m.Run("unlock", "-s", "app/dev").Stdout, "was not locked")
}

func TestWeRespectTheStockLock(t *testing.T) {
	t.Parallel()
	gate := testkit.NewGate(t)
	m := sharedMachine(t, gated(gate))
	m.Pulumi("app", "stack", "init", "dev")
	holder := m.PulumiCommand("app", "up", "--yes", "--skip-preview")
	wait := m.Start(holder)
	gate.Await()

	requireOneError(t, m.FailUp("app"), "is locked", fmt.Sprintf("(pid %d)", holder.Process.Pid))

	gate.Open()
	require.Zero(t, wait().Status)
	assert.Equal(t, map[string]int{"same": 2}, m.Up("app").Changes)
}

func TestUnlockFreesTheStackOfAKilledRun(t *testing.T) {
	t.Parallel()
	gate := testkit.NewGate(t)
	m := machineWith(t, gated(gate))
	holder := m.Command("up", "app", "-s", "dev", "--skip-preview")
	killAtGate(t, m, gate, holder)
	moveLocksElsewhere(t, m)

	requireOneError(t, m.FailUp("app"), "is locked")
	assert.Contains(t, m.Run("unlock", "-s", "app/dev").Stdout, fmt.Sprintf("(pid %d)", holder.Process.Pid))
	assert.Equal(t, 1, m.Up("app").Changes["create"])
}
