package state_test

import (
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/stackyard-dev/stackyard/internal/testkit"
)

// fillDiskHalfway fails an update's writes from the middle of the step "slow" on, and returns what it printed.
// A limit on the size of files needs no root, and cuts a write short as a full disk does.
func fillDiskHalfway(t *testing.T, limit func(m *testkit.Machine, journalBytes int) int) (*testkit.Machine, string) {
	gate := testkit.NewGate(t)
	m := quickMachine(t, halfway(gate)+`  last: {type: probe:index:Thing, options: {dependsOn: ["${slow}"]}}`)
	cmd := upWithoutCheckpoints(m)
	wait := m.Start(cmd)
	gate.Await()
	bytes := uint64(limit(m, len(testkit.Read(t, journalFile(t, m)))))
	require.NoError(t, unix.Prlimit(cmd.Process.Pid, unix.RLIMIT_FSIZE, &unix.Rlimit{Cur: bytes, Max: bytes}, nil))
	gate.Open()
	output := wait()
	require.Equal(t, 1, output.Status, "%s", output)
	require.Contains(t, output.String(), "file too large")
	require.Equal(t, []string{"create first", "create slow"}, m.ProbeLog(), "no step may begin that was not recorded")
	return m, output.String()
}

func TestTheLastCheckpointHoldsWhatAFullJournalCouldNot(t *testing.T) {
	t.Parallel()
	m, _ := fillDiskHalfway(t, func(_ *testkit.Machine, journalBytes int) int { return journalBytes + 20 })
	assert.Equal(t, []string{"first", "slow"}, things(m.State("app/dev")))
	assert.NoDirExists(t, inBackend(m, "journals"))
	assert.Equal(t, map[string]int{"same": 3, "create": 1}, m.Up("app").Changes)
}

func TestAJournalThatFellBehindGoesEvenIfTheHistoryFailsToo(t *testing.T) {
	t.Parallel()
	m, printed := fillDiskHalfway(t, func(m *testkit.Machine, journalBytes int) int {
		require.NoError(t, os.WriteFile(inBackend(m, "history"), nil, 0o600))
		return journalBytes + 20
	})
	assert.Contains(t, printed, ".pulumi/history")
	require.NoError(t, os.Remove(inBackend(m, "history")))
	report := m.Up("app")
	assert.NotContains(t, report.Log, "journal")
	assert.Equal(t, map[string]int{"same": 3, "create": 1}, report.Changes)
}

func TestAFullDiskLeavesTheJournalAndTheLock(t *testing.T) {
	t.Parallel()
	m, printed := fillDiskHalfway(t, func(*testkit.Machine, int) int { return 20 })
	assert.Contains(t, printed, "the stack stays locked")
	assert.Empty(t, things(m.State("app/dev")))
	assert.Contains(t, m.Start(m.PulumiCommand("app", "destroy", "-s", "dev", "--yes", "--skip-preview"))().Stderr, "stackyard unlock")

	assert.Contains(t, m.Run("unlock", "-s", "app/dev").String(), recovered)
	assert.Equal(t, []string{"first", "creating slow"}, things(m.State("app/dev")))
	discardSlow(m)
	assert.Equal(t, map[string]int{"same": 2, "create": 2}, m.Up("app").Changes)
}
