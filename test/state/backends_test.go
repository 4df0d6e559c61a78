package state_test

import (
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stackyard-dev/stackyard/internal/state/statetest"
	"github.com/stackyard-dev/stackyard/internal/testkit"
)

func folderWithSpaces(t testing.TB) statetest.Service {
	dir := filepath.Join(t.TempDir(), "my state é")
	require.NoError(t, os.Mkdir(dir, 0o700))
	return statetest.Service{URL: "file://" + dir}
}

// We write checkpoints, history and locks through a handle of our own, which must open the place that Pulumi's does.
func TestSelfManagedBackendsAreSharedWithTheStockCLI(t *testing.T) {
	t.Parallel()
	for name, serve := range map[string]func(testing.TB) statetest.Service{
		"file": folderWithSpaces, "s3": statetest.S3, "postgres": statetest.Postgres, "gcs": statetest.GCS, "azure": statetest.Azure,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			m := sharedMachine(t, app)
			useBackend(m, serve(t))

			m.Up("app", givePassword...)
			m.Pulumi("app", "config", "refresh", "-s", "dev", "--force")
			stock := m.Pulumi("app", "up", "-s", "dev", "--yes", "--skip-preview", "-c", "greeting=stock")
			assert.Contains(t, stock.Stdout, "1 updated")
			report := m.Up("app", "--expect-no-changes", "--show-secrets")
			assert.Equal(t, map[string]any{"greeting": "stock", "password": password}, report.Outputs)

			gate := testkit.NewGate(t)
			m.Write("app", testkit.Files{"Pulumi.yaml": gated(gate)})
			killAtGate(t, m, gate, m.Command("up", "app", "-s", "dev", "--skip-preview"))
			assert.Contains(t, m.Start(m.PulumiCommand("app", "destroy", "-s", "dev", "--yes", "--skip-preview"))().Stderr, "currently locked")
			assert.Contains(t, m.Run("unlock", "-s", "app/dev").Stdout, "Unlocked")

			assert.Equal(t, 2, m.Do("destroy", "-s", "app/dev", "--skip-preview").Changes["delete"])
			assert.Equal(t, []listedStack{{Project: "app", Stack: "dev", Source: m.Path("app")}}, listStacks(t, m))
			assert.NoDirExists(t, filepath.Join(m.Home, "state"))
		})
	}
}

// Pulumi's PostgreSQL driver lists by LIKE, for which an underscore is any character.
func TestPostgresRefusesLookalikeNamesAndHidesItsPassword(t *testing.T) {
	t.Parallel()
	m, backend := machineWith(t, plain), statetest.Postgres(t)
	useBackend(m, backend)
	printed := m.Do("up", "app", "-s", "eu-1", "--skip-preview").Log
	printed += m.Do("up", "app", "-s", "us_1", "--skip-preview").Log
	requireOneError(t, m.Fail("up", "app", "-s", "eu_1", "--skip-preview"), "cannot tell stack app/eu_1 from app/eu-1")
	requireOneError(t, m.Fail("up", "app", "-s", "us-1", "--skip-preview"), "cannot tell stack app/us-1 from app/us_1")
	assert.Len(t, listStacks(t, m), 2)

	printed += m.Fail("outputs", "-s", "app/none")
	assert.Equal(t, 3, strings.Count(printed, "postgres://tester:[credential]@127.0.0.1"), printed)
	assert.NotContains(t, printed, "w0rd")
}

func TestCredentialsInABadBackendURLAreNotPrinted(t *testing.T) {
	t.Parallel()
	m := testkit.New(t)
	for _, backend := range []string{
		"postgres://me:top%40secret@127.0.0.1:1/db",
		"postgres://me@127.0.0.1:1/db?password=top%40secret",
		"postgres://me:top/secret@127.0.0.1:1/db",
		"postgres://me:top%secret@127.0.0.1:1/db",
		"mysql://me:top-secret@127.0.0.1:1/db",
		"http://me:top-secret@127.0.0.1:1",
	} {
		printed := m.Fail("ls", "--backend", backend)
		requireOneError(t, printed)
		assert.NotRegexp(t, "top|secret", printed)
	}
}

func TestBackendPrecedence(t *testing.T) {
	t.Parallel()
	m := sharedMachine(t, plain)
	folder := func(name string) string {
		require.NoError(t, os.Mkdir(m.Path(name), 0o700))
		return "file://" + m.Path(name)
	}
	deploysTo := func(dir string, flags ...string) {
		t.Helper()
		require.Equal(t, map[string]int{"create": 2}, m.Up("app", flags...).Changes)
		require.FileExists(t, filepath.Join(dir, ".pulumi", "stacks", "app", "dev.json"))
	}
	deploysTo(filepath.Join(m.Home, "state"))

	m.Succeed(m.Program(testkit.Tool(t, "bin", "pulumi"), "login", folder("login")))
	login := testkit.Read(t, m.Env["HOME"], ".pulumi", "credentials.json")
	deploysTo(m.Path("login"))

	m.Write("app", testkit.Files{"Pulumi.yaml": plain + "backend:\n  url: " + folder("project") + "\n"})
	deploysTo(m.Path("project"))

	m.Env["PULUMI_BACKEND_URL"] = folder("variable")
	deploysTo(m.Path("variable"))

	deploysTo(m.Path("flag"), "--backend", folder("flag"))
	assert.Equal(t, login, testkit.Read(t, m.Env["HOME"], ".pulumi", "credentials.json"))
}

func TestRelativeProjectBackendIsBesideTheProject(t *testing.T) {
	t.Parallel()
	m := sharedMachine(t, plain)
	const project = "my 100% project"
	m.Write(project, testkit.Files{"Pulumi.yaml": plain + "backend:\n  url: file://./state\n", "state/.keep": ""})
	m.Up("./" + project)
	require.FileExists(t, m.Path(project, "state", ".pulumi", "stacks", "app", "dev.json"))

	m.Env["PULUMI_BACKEND_URL"] = "file://" + (&url.URL{Path: m.Path(project, "state")}).EscapedPath()
	m.Pulumi(project, "preview", "-s", "dev", "--expect-no-changes")
}

func TestHomeWithAnAwkwardNameHoldsState(t *testing.T) {
	t.Parallel()
	m := machineWith(t, app)
	m.Home = m.Path("home [1] #2? 100%")
	m.Env["STACKYARD_HOME"] = m.Home
	m.Up("app", givePassword...)
	assert.Contains(t, storedState(t, m), ".pulumi/stacks/app/dev.json")
	assert.Equal(t, appOutputs, outputs(t, m, "app/dev"))
}
