package state_test

import (
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stackyard-dev/stackyard/internal/source/sourcetest"
	"github.com/stackyard-dev/stackyard/internal/testkit"
)

const sized = `name: app
runtime: yaml
config:
  size: {type: string, default: tiny}
  count: {type: integer, default: 1}
  db.port: {type: integer, default: 1}
  password: {type: string, secret: true, default: none}
outputs: {size: "${size}", count: "${count}", port: "${db.port}", password: "${password}"}
`

func TestBothCLIsDeployWhatFlagsGave(t *testing.T) {
	t.Parallel()
	m := quickMachine(t, sized)
	m.Do("preview", "app", "-s", "dev", "-c", "size=large")
	assert.NotContains(t, testkit.Read(t, m.Path("app", "Pulumi.dev.yaml")), "large")

	m.Up("app", "-c", "size=large", "-c", "count=3", "-c", "db.port=5432", "-c", "password="+password)
	wanted := map[string]any{"size": "large", "count": 3.0, "port": 5432.0, "password": password}
	require.Equal(t, wanted, outputs(t, m, "app/dev"))
	m.RequireNowhere(password, m.Path("app"))
	stockUp(m, "dev")
	assert.Equal(t, wanted, outputs(t, m, "app/dev"))

	m.Pulumi("app", "config", "set", "size", "huge", "-s", "dev")
	m.Pulumi("app", "config", "rm", "count", "-s", "dev")
	wanted["size"], wanted["count"], wanted["port"] = "huge", 1.0, 1.0
	assert.Equal(t, wanted, m.Up("app", "--show-secrets", "--unset", "db.port").Outputs)

	// Another checkout has no stack file.
	require.NoError(t, os.Remove(m.Path("app", "Pulumi.dev.yaml")))
	m.Do("refresh", "-s", "app/dev", "--skip-preview")
	assert.Equal(t, wanted, m.Up("app", "--show-secrets").Outputs)
}

func TestASavedValueReachesAFetchedCopyFromBeforeIt(t *testing.T) {
	t.Parallel()
	m, repo := quickMachine(t, sized), sourcetest.NewRepo(t)
	repo.Commit(testkit.Files{"Pulumi.yaml": sized, "Pulumi.dev.yaml": "config: {app:count: 2}"})
	m.Up("app", "-c", "size=large")

	fetched := m.Up(repo.FileURL(), "--take-over").Outputs
	assert.Equal(t, []any{"large", 2.0}, []any{fetched["size"], fetched["count"]})
	assert.Equal(t, "tiny", m.Up(repo.FileURL(), "--unset", "size").Outputs["size"])
}

// keepWithoutSaving keeps a value in the history alone, as the release 1626561 did for a local project.
func keepWithoutSaving(m *testkit.Machine, setting string) {
	m.Do("refresh", "-s", "app/dev", "--skip-preview", "-c", setting)
}

func TestAKeptValueThatDisagreesWithTheStackFileStopsTheRun(t *testing.T) {
	t.Parallel()
	m := quickMachine(t, sized)
	m.Up("app")
	keepWithoutSaving(m, "size=large")
	file := testkit.Read(t, m.Path("app", "Pulumi.dev.yaml"))
	for range 2 {
		// A pipeline's checkout is new each time.
		m.Write("app", testkit.Files{"Pulumi.dev.yaml": file})
		assert.Equal(t, "large", m.Up("app").Outputs["size"])
		assert.Contains(t, testkit.Read(t, m.Path("app", "Pulumi.dev.yaml")), "app:size: large")
	}

	m.Write("app", testkit.Files{"Pulumi.dev.yaml": file + "config: {size: huge}\n"})
	requireOneError(t, m.FailUp("app"), "app:size has one value in Pulumi.dev.yaml", "--unset app:size")
	requireOneError(t, m.FailUp("app", "--unset", "szie"), "there is one of app:size")
	assert.Equal(t, "huge", m.Up("app", "--unset", "size").Outputs["size"])
}
