package state_test

import (
	"fmt"
	"maps"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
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
	return statetest.Service{URL: "file://" + dir, Keys: func() []string { return slices.Collect(maps.Keys(testkit.ReadTree(t, dir))) }}
}

// We write checkpoints, history and locks through a handle of our own, which must open the place that Pulumi's does.
func TestSelfManagedBackendsAreSharedWithTheStockCLI(t *testing.T) {
	t.Parallel()
	for name, serve := range map[string]func(testing.TB) statetest.Service{
		"file": folderWithSpaces, "s3": statetest.S3, "postgres": statetest.Postgres, "gcs": statetest.GCS, "azure": statetest.Azure,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			m, backend := sharedMachine(t, app), serve(t)
			useBackend(m, backend)

			m.Up("app", givePassword...)
			m.Pulumi("app", "config", "refresh", "-s", "dev", "--force")
			stock := m.Pulumi("app", "up", "-s", "dev", "--yes", "--skip-preview", "-c", "greeting=stock")
			assert.Contains(t, stock.Stdout, "1 updated")
			report := m.Up("app", "--expect-no-changes", "--show-secrets")
			assert.Equal(t, map[string]any{"greeting": "stock", "password": password}, report.Outputs)

			gate := testkit.NewGate(t)
			m.Write("app", testkit.Files{"Pulumi.yaml": halfway(gate)})
			killAtGate(t, m, gate, upWithoutCheckpoints(m))
			refusal := m.Start(m.PulumiCommand("app", "destroy", "-s", "dev", "--yes", "--skip-preview"))().Stderr
			assert.Contains(t, refusal, "currently locked")
			assert.Contains(t, refusal, "do NOT cancel: run `stackyard unlock -s app/dev` first")
			assert.Contains(t, m.Run("unlock", "-s", "app/dev").String(), recovered)

			// The third is the one that only the journal had.
			assert.Contains(t, m.Pulumi("app", "destroy", "-s", "dev", "--yes", "--skip-preview").Stdout, "3 deleted")
			assert.Equal(t, []string{"delete first"}, slices.DeleteFunc(m.ProbeLog(), func(step string) bool { return strings.HasPrefix(step, "create") }))
			assert.Equal(t, []listedStack{{Project: "app", Stack: "dev", Source: m.Path("app")}}, listStacks(t, m))
			assert.NoDirExists(t, filepath.Join(m.Home, "state"))
			if backend.Keys != nil {
				takeOverAStockStack(t, backend)
			}
		})
	}
}

// takeOverAStockStack also holds what the stack app/dev has left in the backend against the files of Pulumi's CLI.
func takeOverAStockStack(t *testing.T, backend statetest.Service) {
	gate := testkit.NewGate(t)
	m := sharedMachine(t, gated(gate))
	useBackend(m, backend)
	m.Pulumi("app", "stack", "init", "theirs")
	holder := m.PulumiCommand("app", "up", "--yes", "--skip-preview")
	wait := m.Start(holder)
	gate.Await()
	requireOneError(t, m.Fail("up", "app", "-s", "theirs", "--skip-preview"), "is locked", fmt.Sprintf("(pid %d)", holder.Process.Pid))
	gate.Open()
	require.Zero(t, wait().Status)
	m.Pulumi("app", "stack", "tag", "set", "team", "a")

	theirs := layoutOf(backend, "theirs")
	require.NotEmpty(t, theirs)
	assert.Equal(t, theirs, layoutOf(backend, "dev"))
	m.Write("app", testkit.Files{"Pulumi.yaml": halfway(gate)})
	assert.Equal(t, map[string]int{"same": 2, "create": 1}, m.Do("up", "app", "-s", "theirs", "--skip-preview").Changes)
	assert.Equal(t, theirs, layoutOf(backend, "theirs"))
	assert.Len(t, testkit.Decode[[]any](t, m.Pulumi("app", "stack", "history", "--json")), 2)
}

var nanoseconds = regexp.MustCompile(`\d{10,}`)

// layoutOf returns the kinds of files that a stack of app has, but for the one that only we write.
func layoutOf(backend statetest.Service, stack string) []string {
	var kinds []string
	for _, key := range backend.Keys() {
		if strings.Contains(key, "/app/"+stack) && !strings.HasSuffix(key, "-bookmark") {
			kinds = append(kinds, nanoseconds.ReplaceAllString(strings.ReplaceAll(strings.TrimSuffix(key, ".attrs"), stack, "STACK"), "TIME"))
		}
	}
	slices.Sort(kinds)
	return slices.Compact(kinds)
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
	assert.Equal(t, 5, strings.Count(printed, "postgres://tester:[credential]@127.0.0.1"), printed)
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
		require.Equal(t, map[string]int{"create": 2}, m.Up("app", append(flags, "--create")...).Changes)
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
