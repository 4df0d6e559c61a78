package state_test

import (
	"fmt"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stackyard-dev/stackyard/internal/source/sourcetest"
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
	requireOneError(t, m.Fail("destroy", "-s", "app/dev", "--yes"), pid, "still running on this machine")
	assert.Empty(t, outputs(t, m, "app/dev"), "reading needs no lock")

	gate.Open()
	require.Zero(t, wait().Status)
	assert.Contains(t, m.Run("unlock", "-s", "app/dev").Stdout, "was not locked")
}

func TestOnlyALockThatIsProvablyDeadIsReleased(t *testing.T) {
	t.Parallel()
	gate := testkit.NewGate(t)
	m := quickMachine(t, gated(gate))
	killAtGate(t, m, gate, m.Command("up", "app", "-s", "dev", "--skip-preview"))
	left := testkit.ReadTree(t, inBackend(m, "locks"))
	rewrite := func(edit func(lock, ours map[string]any)) {
		sourcetest.WriteFiles(t, inBackend(m, "locks"), left)
		editLocks(t, m, edit)
	}
	for doubt, edit := range map[string]func(lock, ours map[string]any){
		"another host":      func(lock, _ map[string]any) { lock["hostname"] = "elsewhere" },
		"another container": func(_, ours map[string]any) { ours["place"] = "elsewhere" },
		"no /proc":          func(_, ours map[string]any) { delete(ours, "place") },
		"Pulumi's CLI":      func(lock, _ map[string]any) { delete(lock, "stackyard") },
		"no lock of anyone": func(lock, _ map[string]any) { lock["pid"] = "text" },
	} {
		rewrite(edit)
		before := storedState(t, m)
		assert.Contains(t, m.FailUp("app"), "stackyard unlock -s app/dev", doubt)
		assert.Equal(t, before, storedState(t, m), doubt)
	}

	// A process that started at another time has the holder's PID by now.
	rewrite(func(lock, _ map[string]any) { lock["pid"] = os.Getpid() })
	assert.Contains(t, m.Run("repair", "-s", "app/dev", "--discard", "slow").Stderr, "Released the lock")
	assert.Empty(t, testkit.ReadTree(t, inBackend(m, "locks")))
}

func TestUnlockFreesTheStackOfAKilledRun(t *testing.T) {
	t.Parallel()
	gate := testkit.NewGate(t)
	m := machineWith(t, gated(gate))
	holder := m.Command("up", "app", "-s", "dev", "--skip-preview")
	killAtGate(t, m, gate, holder)
	moveLocksElsewhere(t, m)

	requireOneError(t, m.FailUp("app"), "is locked")
	requireOneError(t, m.Fail("repair", "-s", "app/dev"), "is locked")
	assert.Contains(t, m.Run("unlock", "-s", "app/dev").Stdout, fmt.Sprintf("(pid %d)", holder.Process.Pid))
	discardSlow(m)
	assert.Equal(t, 1, m.Up("app").Changes["create"])
}
