package state_test

import (
	"os"
	"regexp"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stackyard-dev/stackyard/internal/testkit"
)

const oneServer = "name: app\nruntime: yaml\nresources: {db: {type: probe:index:Server}}\n"

var copyAdvice = regexp.MustCompile(`copy \.pulumi/(\S+) to \.pulumi/(\S+) in the backend`)

func followCopyAdvice(t *testing.T, m *testkit.Machine, printed string) {
	t.Helper()
	paths := copyAdvice.FindStringSubmatch(printed)
	require.NotNil(t, paths, printed)
	require.NoError(t, os.WriteFile(inBackend(m, paths[2]), []byte(testkit.Read(t, inBackend(m, paths[1]))), 0o600))
}

func TestTheAdviceForADamagedCheckpointLosesNothing(t *testing.T) {
	t.Parallel()
	for name, deploy := range map[string]func(*testing.T) *testkit.Machine{
		"a first update": func(t *testing.T) *testkit.Machine {
			m := quickMachine(t, oneServer)
			m.Up("app")
			assert.Equal(t, testkit.Read(t, inBackend(m, "stacks/app/dev.json")), testkit.Read(t, inBackend(m, "stacks/app/dev.json.bak")))
			return m
		},
		"the stock CLI's update": func(t *testing.T) *testkit.Machine {
			m := sharedMachine(t, oneServer)
			m.Pulumi("app", "stack", "init", "dev")
			stockUp(m, "dev")
			return m
		},
		"a repair": func(t *testing.T) *testkit.Machine {
			m := interruptedMachine(t)
			m.Run("repair", "-s", "app/dev", "--import", "slow="+m.Servers()[1])
			return m
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			m := deploy(t)
			require.NoError(t, os.Truncate(inBackend(m, "stacks/app/dev.json"), 200))
			followCopyAdvice(t, m, m.FailUp("app"))
			requireSettled(t, m)
		})
	}
}

func TestTheAdviceForADamagedCheckpointKeepsTheJournal(t *testing.T) {
	t.Parallel()
	m := interruptedMachine(t)
	require.NoError(t, os.Truncate(inBackend(m, "stacks/app/dev.json"), 200))
	followCopyAdvice(t, m, m.FailUp("app"))
	m.Run("repair", "-s", "app/dev", "--import", "slow="+m.Servers()[1])
	requireSettled(t, m)
}

func TestALostStackIsNotMadeAgain(t *testing.T) {
	t.Parallel()
	m := machineWith(t, oneServer)
	m.Up("app")
	elsewhere := "--backend=file://" + t.TempDir()
	requireOneError(t, m.FailUp("app", elsewhere), "Pulumi.dev.yaml names its key", "--create")

	require.NoError(t, os.Remove(inBackend(m, "stacks/app/dev.json")))
	assert.Contains(t, m.Fail("destroy", "-s", "app/dev", "--yes"), "its history is there")
	followCopyAdvice(t, m, m.FailUp("app"))
	assert.Len(t, m.Servers(), 1)

	m.Do("destroy", "-s", "app/dev", "--skip-preview", "--remove")
	m.Up("app")
	assert.Len(t, m.Servers(), 1, "a stack that was removed is not a lost one")
	m.Up("app", elsewhere, "--create")
	assert.Len(t, m.Servers(), 2)
}
