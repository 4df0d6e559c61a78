package state_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stackyard-dev/stackyard/internal/source/sourcetest"
	"github.com/stackyard-dev/stackyard/internal/testkit"
)

const (
	recovered = "Recovered stack app/dev"
	thingURN  = "urn:pulumi:dev::app::probe:index:Thing::"
)

// halfway has created "first" when it comes to the gate with "slow".
func halfway(gate *testkit.Gate) string {
	return `name: app
runtime: yaml
config:
  password: {type: string, secret: true, default: none}
resources:
  first: {type: probe:index:Thing, properties: {value: "${password}"}}
  slow: {type: probe:index:Thing, properties: {gate: "` + gate.URL + `"}, options: {dependsOn: ["${first}"]}}
`
}

// upWithoutCheckpoints leaves its steps to the journal alone, however slow the machine is.
func upWithoutCheckpoints(m *testkit.Machine, flags ...string) *exec.Cmd {
	cmd := m.Command(append([]string{"up", "app", "-s", "dev", "--skip-preview"}, flags...)...)
	cmd.Env = append(cmd.Env, "PULUMI_SKIP_CHECKPOINTS=true")
	return cmd
}

// crashedMachine has a new stack whose update was killed halfway.
func crashedMachine(t *testing.T) *testkit.Machine {
	t.Helper()
	gate := testkit.NewGate(t)
	m := quickMachine(t, halfway(gate))
	killAtGate(t, m, gate, upWithoutCheckpoints(m, givePassword...))
	require.Empty(t, things(m.State("app/dev")))
	return m
}

// things names a state's Things, those with a pending operation last.
func things(state apitype.DeploymentV3) (names []string) {
	for _, res := range state.Resources {
		if name, is := strings.CutPrefix(string(res.URN), thingURN); is {
			names = append(names, name)
		}
	}
	for _, operation := range state.PendingOperations {
		names = append(names, string(operation.Type)+" "+operation.Resource.URN.Name())
	}
	return names
}

func journalFile(t *testing.T, m *testkit.Machine) string {
	t.Helper()
	paths, err := filepath.Glob(inBackend(m, "journals", "app", "dev", "*"))
	require.NoError(t, err)
	require.Len(t, paths, 1)
	return paths[0]
}

func editJournal(t *testing.T, m *testkit.Machine, edit func(string) string) {
	t.Helper()
	path := journalFile(t, m)
	require.NoError(t, os.WriteFile(path, []byte(edit(testkit.Read(t, path))), 0o600))
}

func stockResults(t *testing.T, m *testkit.Machine) (results []string) {
	t.Helper()
	for _, entry := range testkit.Decode[[]struct{ Result string }](t, m.Pulumi("app", "stack", "history", "-s", "dev", "--json")) {
		results = append(results, entry.Result)
	}
	return results
}

func TestTheNextUpdateRecoversAKilledOne(t *testing.T) {
	t.Parallel()
	m := crashedMachine(t)
	require.Contains(t, testkit.Read(t, journalFile(t, m)), `"ciphertext"`)
	m.RequireNowhere(password, m.Home)

	before := storedState(t, m)
	assert.Equal(t, map[string]int{"same": 2, "create": 1}, m.Do("preview", "app", "-s", "dev").Changes)
	assert.Equal(t, 3, listStacks(t, m)[0].Resources)
	assert.Equal(t, before, storedState(t, m), "readers replay in memory")

	printed := m.FailUp("app")
	for _, note := range []string{"Released the lock", recovered, "pending: creating " + thingURN + "slow"} {
		assert.Contains(t, printed, note)
	}
	discardSlow(m)
	// Without the killed update's config, "first" would change.
	require.NoError(t, os.Remove(m.Path("app", "Pulumi.dev.yaml")))
	assert.Equal(t, map[string]int{"same": 2, "create": 1}, m.Up("app").Changes)
	assert.Equal(t, []string{"succeeded", "failed"}, stockResults(t, m))
	assert.NoDirExists(t, inBackend(m, "journals"))
	m.RequireNowhere(password, m.Home)
}

func TestARunningUpdateWritesCheckpoints(t *testing.T) {
	t.Parallel()
	gate := testkit.NewGate(t)
	m := quickMachine(t, halfway(gate))
	cmd := m.Command("up", "app", "-s", "dev", "--skip-preview")
	wait := m.Start(cmd)
	gate.Await()
	require.EventuallyWithT(t, func(t *assert.CollectT) {
		assert.Equal(t, []string{"first", "creating slow"}, things(m.State("app/dev")))
	}, 5*time.Minute, 100*time.Millisecond)

	require.NoError(t, cmd.Process.Kill())
	gate.Open()
	wait()
	printed := m.Run("unlock", "-s", "app/dev").String()
	assert.Contains(t, printed, recovered)
	assert.NotContains(t, printed, "warning", "the checkpoint is the update's own")
}

func TestARecoveryThatWasCutShortIsDoneAgain(t *testing.T) {
	t.Parallel()
	m := crashedMachine(t)
	journals := testkit.ReadTree(t, inBackend(m, "journals"))
	m.Run("unlock", "-s", "app/dev")
	sourcetest.WriteFiles(t, inBackend(m, "journals"), journals)

	assert.NotContains(t, m.Run("unlock", "-s", "app/dev").String(), "warning")
	assert.Equal(t, []string{"first", "creating slow"}, things(m.State("app/dev")))
	assert.Equal(t, []string{"failed"}, stockResults(t, m))
	assert.NoDirExists(t, inBackend(m, "journals"))
}

func TestAStateThatTheStockCLIChangedIsNotReplayedOver(t *testing.T) {
	t.Parallel()
	m := crashedMachine(t)
	journal := testkit.Read(t, journalFile(t, m))
	m.Pulumi("app", "cancel", "-s", "dev", "--yes")
	m.Write("app", testkit.Files{"Pulumi.yaml": plain})
	stockUp(m, "dev")
	theirs := m.State("app/dev")

	for _, printed := range []string{m.Run("outputs", "-s", "app/dev").String(), m.FailUp("app")} {
		assert.Contains(t, printed, "is not replayed")
	}
	listed := m.Run("repair", "-s", "app/dev").Stdout
	for _, part := range []string{"created " + thingURN + "first (ID first)", "was creating " + thingURN + "slow"} {
		assert.Contains(t, listed, part)
	}
	assert.Equal(t, theirs, m.State("app/dev"))
	m.RequireNowhere(password, m.Home)

	kept, err := filepath.Glob(inBackend(m, "journals", "app", "dev", "*"))
	require.NoError(t, err)
	require.Len(t, kept, 2)
	assert.Equal(t, journal, testkit.Read(t, kept[0]))
	m.Pulumi("app", "stack", "import", "-s", "dev", "--file", kept[1])
	assert.Equal(t, []string{"first"}, things(m.State("app/dev")))
	assert.Equal(t, []string{"was creating " + thingURN + "slow"}, undecided(t, m).Journals[0].Missed, "Pulumi's import drops what was pending")

	m.Do("refresh", "-s", "app/dev", "--skip-preview", "--forget-journals")
	assert.NoDirExists(t, inBackend(m, "journals"))
}

func TestACheckpointThatWasPutBackAfterAnotherUpdateIsNotReplayedOver(t *testing.T) {
	t.Parallel()
	m := crashedMachine(t)
	checkpoint := testkit.Read(t, inBackend(m, "stacks", "app", "dev.json"))
	m.Pulumi("app", "cancel", "-s", "dev", "--yes")
	m.Write("app", testkit.Files{"Pulumi.yaml": plain})
	stockUp(m, "dev")
	sourcetest.WriteFiles(t, inBackend(m, "stacks", "app"), testkit.Files{"dev.json": checkpoint})

	assert.Contains(t, m.Run("unlock", "-s", "app/dev").String(), "is not replayed")
	assert.Empty(t, things(m.State("app/dev")))
}

func TestAJournalThatOutlivesItsUpdateChangesNothing(t *testing.T) {
	t.Parallel()
	gate := testkit.NewGate(t)
	m := quickMachine(t, halfway(gate))
	wait := m.Start(upWithoutCheckpoints(m))
	gate.Await()
	journal := journalFile(t, m)
	require.NoError(t, os.Link(journal, inBackend(m, "second-name")))
	gate.Open()
	require.Zero(t, wait().Status)
	require.NoError(t, os.MkdirAll(filepath.Dir(journal), 0o700))
	require.NoError(t, os.Rename(inBackend(m, "second-name"), journal))

	assert.NotContains(t, m.Run("unlock", "-s", "app/dev").String(), "warning")
	assert.Equal(t, []string{"first", "slow"}, things(m.State("app/dev")))
	assert.Equal(t, []string{"succeeded"}, stockResults(t, m))
	assert.NoDirExists(t, inBackend(m, "journals"))
}

func TestATornLastRecordIsDropped(t *testing.T) {
	t.Parallel()
	m := crashedMachine(t)
	editJournal(t, m, func(content string) string { return content + `0badc0de {"entry":{"version":1,"ki` })
	assert.NotContains(t, m.Run("unlock", "-s", "app/dev").String(), "warning")
	assert.Equal(t, []string{"first", "creating slow"}, things(m.State("app/dev")))
	assert.NoDirExists(t, inBackend(m, "journals"))
}

func TestADamagedJournalGivesItsSoundPartAndIsKept(t *testing.T) {
	t.Parallel()
	m := crashedMachine(t)
	editJournal(t, m, func(content string) string { return strings.Replace(content, "::slow", "::slaw", 1) })
	assert.Contains(t, m.Run("unlock", "-s", "app/dev").String(), "does not match its checksum")
	assert.Equal(t, []string{"first"}, things(m.State("app/dev")))
	assert.Contains(t, m.FailUp("app"), "is damaged")
}

func TestAJournalOfANewerReleaseStopsEverything(t *testing.T) {
	t.Parallel()
	m := crashedMachine(t)
	editJournal(t, m, func(content string) string {
		return strings.Replace(content, "stackyard-journal 1", "stackyard-journal 2", 1)
	})
	before := storedState(t, m)
	requireOneError(t, m.FailUp("app"), "a newer Stackyard")
	requireOneError(t, m.Fail("unlock", "-s", "app/dev"), "a newer Stackyard")
	assert.Equal(t, before, storedState(t, m))
}

func TestJournallingCanBeTurnedOff(t *testing.T) {
	t.Parallel()
	gate := testkit.NewGate(t)
	m := quickMachine(t, halfway(gate))
	m.Env["PULUMI_DISABLE_JOURNALING"] = "true"
	killAtGate(t, m, gate, m.Command("up", "app", "-s", "dev", "--skip-preview"))
	assert.Equal(t, []string{"first", "creating slow"}, things(m.State("app/dev")))
	assert.NoDirExists(t, inBackend(m, "journals"))
}

func TestAnUpdateThatCannotEnterTheHistoryKeepsItsConfig(t *testing.T) {
	t.Parallel()
	gate := testkit.NewGate(t)
	m := quickMachine(t, halfway(gate))
	wait := m.Start(upWithoutCheckpoints(m, givePassword...))
	gate.Await()
	// A file is in the way of the history's folder.
	require.NoError(t, os.WriteFile(inBackend(m, "history"), nil, 0o600))
	gate.Open()
	requireOneError(t, wait().String(), ".pulumi/history")

	require.NoError(t, os.Remove(inBackend(m, "history")))
	assert.Equal(t, map[string]int{"same": 3}, m.Up("app").Changes)
}
