package state_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/samber/lo"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stackyard-dev/stackyard/internal/run"
	"github.com/stackyard-dev/stackyard/internal/source/sourcetest"
	"github.com/stackyard-dev/stackyard/internal/testkit"
)

// servers has made "db" when it comes to the gate with "slow", which by then exists too.
func servers(gate *testkit.Gate, zone string) string {
	return `name: app
runtime: yaml
config:
  password: {type: string, secret: true, default: ` + password + `}
resources:
  db: {type: probe:index:Server}
  slow: {type: probe:index:Server, properties: {gate: "` + gate.URL + `", zone: ` + zone + `, value: "${password}"}, options: {dependsOn: ["${db}"]}}
`
}

func upCommand(m *testkit.Machine) *exec.Cmd {
	return m.Command("up", "app", "-s", "dev", "--skip-preview")
}

// interruptedMachine has a stack whose first update was killed while it was creating "slow".
func interruptedMachine(t *testing.T) *testkit.Machine {
	t.Helper()
	gate := testkit.NewGate(t)
	m := quickMachine(t, servers(gate, "north"))
	killAtGate(t, m, gate, upCommand(m))
	require.Len(t, m.Servers(), 2)
	return m
}

func undecided(t *testing.T, m *testkit.Machine) run.Undecided {
	t.Helper()
	return testkit.Decode[run.Undecided](t, m.Run("repair", "-s", "app/dev", "--json"))
}

// requireSettled checks that the stack manages exactly the servers that exist, by destroying it.
func requireSettled(t *testing.T, m *testkit.Machine) {
	t.Helper()
	before := m.Servers()
	m.Up("app", "--expect-no-changes")
	require.Equal(t, before, m.Servers())
	m.Do("destroy", "-s", "app/dev", "--skip-preview")
	require.Empty(t, m.Servers())
}

func TestAnInterruptedCreateStopsEverythingUntilItIsImported(t *testing.T) {
	t.Parallel()
	m := interruptedMachine(t)
	made := m.Servers()
	for _, printed := range []string{m.FailUp("app"), m.Fail("destroy", "-s", "app/dev", "--yes"), m.Do("preview", "app", "-s", "dev").Log} {
		assert.Contains(t, printed, "stopped while creating slow")
		assert.Contains(t, printed, "`stackyard repair -s app/dev`")
	}
	listed := m.Run("repair", "-s", "app/dev").Stdout
	for _, part := range []string{"zone: north", "value: [secret]", "--import NAME=ID"} {
		assert.Contains(t, listed, part)
	}

	assert.Contains(t, m.Fail("repair", "-s", "app/dev", "--import", "slow=nothing"), "finds no probe:index:Server with the ID nothing")
	assert.Contains(t, m.Fail("repair", "-s", "app/dev", "--import", "slow="+made[0]), "already has the ID")
	assert.Contains(t, m.Fail("repair", "-s", "app/dev", "--discard", "slow", "--forget", "bd"), "Its resources are db")
	assert.Len(t, undecided(t, m).Creates, 1, "a repair is whole or nothing")

	assert.Contains(t, m.Run("repair", "-s", "app/dev", "--import", "slow="+made[1]).Stdout, "Nothing in stack app/dev needs a decision")
	assert.Equal(t, made, m.Servers())
	m.RequireNowhere(password, m.Home)
	requireSettled(t, m)
}

func TestDiscardAndForgetNeedNoKey(t *testing.T) {
	t.Parallel()
	gate := testkit.NewGate(t)
	m := sharedMachine(t, servers(gate, "north"))
	killAtGate(t, m, gate, upCommand(m))
	made := m.Servers()
	require.NoError(t, os.Remove(filepath.Join(m.Env["PROBE_CLOUD"], made[1])))
	delete(m.Env, "PULUMI_CONFIG_PASSPHRASE")
	m.Run("repair", "-s", "app/dev", "--discard", "slow")
	m.Env["PULUMI_CONFIG_PASSPHRASE"] = passphrase
	assert.Equal(t, 1, m.Up("app").Changes["create"])

	delete(m.Env, "PULUMI_CONFIG_PASSPHRASE")
	assert.Contains(t, m.Run("repair", "-s", "app/dev", "--forget", "db").Stderr, made[0])
	m.Env["PULUMI_CONFIG_PASSPHRASE"] = passphrase
	m.Do("destroy", "-s", "app/dev", "--skip-preview")
	assert.Equal(t, made[:1], m.Servers())
}

func TestAnImportedReplacementLeavesTheOldCopyToDelete(t *testing.T) {
	t.Parallel()
	m := interruptedMachine(t)
	m.Run("repair", "-s", "app/dev", "--import", "slow="+m.Servers()[1])
	before, gate := m.Servers(), testkit.NewGate(t)
	m.Write("app", testkit.Files{"Pulumi.yaml": servers(gate, "south")})
	killAtGate(t, m, gate, upCommand(m))
	second, _ := lo.Difference(m.Servers(), before)
	require.Len(t, second, 1)

	m.Run("repair", "-s", "app/dev", "--import", "slow="+second[0])
	m.Do("up", "app", "-s", "dev")
	assert.Equal(t, []string{before[0], second[0]}, m.Servers())
	requireSettled(t, m)
}

func TestACrashedProviderLeavesItsCreatePending(t *testing.T) {
	t.Parallel()
	for name, machine := range map[string]func(*testing.T, string) *testkit.Machine{
		"self-managed": quickMachine,
		"cloud": func(t *testing.T, manifest string) *testkit.Machine {
			m, _ := cloudMachine(t, manifest)
			return m
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			gate := testkit.NewGate(t)
			m := machine(t, servers(gate, "north"))
			wait := m.Start(upCommand(m))
			require.NoError(t, syscall.Kill(gate.AwaitProbe(), syscall.SIGKILL))
			assert.Contains(t, wait().Stderr, "the provider of slow gave no answer")
			gate.Open()

			assert.Contains(t, m.FailUp("app"), "stopped while creating slow")
			m.Run("repair", "-s", "app/dev", "--import", "slow="+m.Servers()[1])
			requireSettled(t, m)
		})
	}
}

func TestACreateThatFailedNeedsNoDecisionAndCanBeImported(t *testing.T) {
	t.Parallel()
	m := quickMachine(t, "name: app\nruntime: yaml\nresources: {db: {type: probe:index:Server, properties: {address: orders}}}")
	sourcetest.WriteFiles(t, m.Env["PROBE_CLOUD"], testkit.Files{"orders": `{"address": "orders"}`})
	assert.Contains(t, m.FailUp("app"), "`stackyard repair -s app/dev --import db=ID`")
	assert.Zero(t, undecided(t, m).Count())

	assert.Contains(t, m.Fail("repair", "-s", "app/dev", "--import", "bd=orders"), "It would create db")
	m.Run("repair", "-s", "app/dev", "--import", "db=orders")
	requireSettled(t, m)
}

func TestAnInterruptedUpdateIsReadAgain(t *testing.T) {
	t.Parallel()
	program := func(properties string) testkit.Files {
		return testkit.Files{"Pulumi.yaml": "name: app\nruntime: yaml\nresources:\n  other: {type: probe:index:Server}\n" +
			"  db: {type: probe:index:Server, properties: {" + properties + "}}"}
	}
	m, gate := quickMachine(t, ""), testkit.NewGate(t)
	m.Write("app", program("value: small"))
	m.Up("app")
	m.Write("app", program("value: large, gate: '"+gate.URL+"'"))
	killAtGate(t, m, gate, upCommand(m))
	made := m.Servers()
	require.NoError(t, os.Remove(filepath.Join(m.Env["PROBE_CLOUD"], made[1])))

	m.Write("app", program("value: small"))
	m.Do("up", "app", "-s", "dev")
	assert.Contains(t, testkit.Read(t, m.Env["PROBE_CLOUD"], made[0]), "small")
	assert.Equal(t, made[:1], m.Servers(), "the others are not refreshed")
}

func TestAHungProviderEndsWithTheTimeLimit(t *testing.T) {
	t.Parallel()
	gate := testkit.NewGate(t)
	m := quickMachine(t, servers(gate, "north"))
	cmd := upCommand(m)
	cmd.Env = append(cmd.Env, "STACKYARD_MAX_RUN_TIME=20s")
	wait := m.Start(cmd)
	// A stopped process does not even answer a request to cancel.
	provider := gate.AwaitProbe()
	require.NoError(t, syscall.Kill(provider, syscall.SIGSTOP))
	assert.Contains(t, wait().Stderr, "raise STACKYARD_MAX_RUN_TIME")
	assert.Equal(t, "slow", undecided(t, m).Creates[0].Name)
	assert.Empty(t, testkit.ReadTree(t, inBackend(m, "locks")))
}

func TestTheStockCLIKnowsEveryStepAfterACancel(t *testing.T) {
	t.Parallel()
	m := interruptedMachine(t)
	db := m.Servers()[0]
	m.Pulumi("app", "cancel", "-s", "dev", "--yes")
	m.Pulumi("app", "config", "set", "-s", "dev", "--secret", "password", password)
	assert.Contains(t, m.Pulumi("app", "up", "-s", "dev", "--yes", "--skip-preview").String(), "interrupted while creating")
	require.Len(t, m.Servers(), 3, "it makes the pending one again, as after its own crash")
	assert.Equal(t, db, m.Servers()[0])

	found := undecided(t, m)
	assert.Empty(t, found.Journals, "the state shows all of the journal's steps")
	assert.Len(t, found.Creates, 1)
	assert.Contains(t, m.Fail("repair", "-s", "app/dev", "--import", "slow=any"), "was created again after that")
}

func TestAnEmptiedJournalIsDamaged(t *testing.T) {
	t.Parallel()
	m := interruptedMachine(t)
	editJournal(t, m, func(string) string { return "" })
	assert.Contains(t, m.FailUp("app"), "is damaged")
	m.Run("repair", "-s", "app/dev", "--import", "slow="+m.Servers()[1])
	assert.Contains(t, m.FailUp("app"), "is damaged")

	m.Run("repair", "-s", "app/dev", "--discard", undecided(t, m).Journals[0].ID)
	assert.NoDirExists(t, inBackend(m, "journals"))
	requireSettled(t, m)
}
