package state_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stackyard-dev/stackyard/internal/source/sourcetest"
	"github.com/stackyard-dev/stackyard/internal/testkit"
)

// namesake is another program of the project name "app".
var namesake = testkit.Files{"Pulumi.yaml": strings.ReplaceAll(plain, "note", "memo")}

func TestAnotherSourceMustTakeAStackOver(t *testing.T) {
	t.Parallel()
	m := machineWith(t, plain)
	m.Write("other", namesake)
	m.Up("app")
	before := storedState(t, m)

	requireOneError(t, m.FailUp("other"), "deployed from "+m.Path("app"), "--take-over", "--name")
	requireOneError(t, m.Fail("destroy", "other", "-s", "dev", "--yes"), "--take-over")
	assert.Contains(t, m.Do("preview", "other", "-s", "dev").Log, "deployed from "+m.Path("app"))
	assert.Equal(t, before, storedState(t, m))

	assert.Equal(t, map[string]int{"create": 1, "delete": 1, "same": 1}, m.Up("other", "--take-over").Changes)
	requireOneError(t, m.FailUp("app"), "deployed from "+m.Path("other"))
	assert.Equal(t, map[string]int{"create": 2}, m.Up("app", "--name", "second").Changes)
}

func TestEmptiedStackPassesOnWithoutItsKeptValues(t *testing.T) {
	t.Parallel()
	m := machineWith(t, echo("token"))
	m.Write("other", testkit.Files{"Pulumi.yaml": echo("token")})
	m.Up("app", "--secret", "token="+password)
	m.Do("destroy", "-s", "app/dev", "--skip-preview")
	assert.Equal(t, map[string]any{"token": "default"}, m.Up("other", "--show-secrets").Outputs)
}

func TestVersionsAndCheckoutsOfOneSourceShareAStack(t *testing.T) {
	t.Parallel()
	m, repo := testkit.New(t), sourcetest.NewRepo(t)
	repo.Commit(testkit.Files{"app/Pulumi.yaml": plain, "other/Pulumi.yaml": namesake["Pulumi.yaml"]})
	repo.Tag("v1")
	repo.Commit(testkit.Files{"app/Pulumi.yaml": strings.Replace(plain, "text", "newer", 1)})
	repo.Git("clone", repo.Dir, m.Path("clone"))

	m.Up(repo.FileURL() + "//app?ref=v1")
	assert.Equal(t, map[string]int{"same": 1, "update": 1}, m.Up(repo.FileURL()+"//app?ref=main").Changes)
	assert.Equal(t, map[string]int{"same": 2}, m.Up("clone/app").Changes)
	requireOneError(t, m.FailUp("clone/other"), "--take-over")
}

func TestStockStackBelongsToTheFolderWithItsStackFile(t *testing.T) {
	t.Parallel()
	m := sharedMachine(t, plain)
	m.Write("other", namesake)
	m.Pulumi("app", "stack", "init", "dev")
	stockUp(m, "dev")

	requireOneError(t, m.FailUp("other"), "by Pulumi's CLI", "--take-over")
	m.Write("other", testkit.Files{"Pulumi.dev.yaml": "encryptionsalt: v1:b3RoZXI=:v1:b3RoZXI=:b3RoZXI=\n"})
	requireOneError(t, m.FailUp("other"), "another key than the one in Pulumi.dev.yaml", "--take-over")
	assert.Equal(t, map[string]int{"same": 2}, m.Up("app").Changes)

	stockUp(m, "dev")
	requireOneError(t, m.FailUp("other"), "deployed from "+m.Path("app"))
}

func TestDeletedSourceStillNamesItsStack(t *testing.T) {
	t.Parallel()
	m := machineWith(t, plain)
	m.Up("./app")
	require.NoError(t, os.RemoveAll(m.Path("app")))

	assert.JSONEq(t, `{"note": "text"}`, m.Run("outputs", "./app", "-s", "dev", "--json").Stdout)
	requireOneError(t, m.Fail("destroy", "./mistyped", "-s", "dev", "--yes"), "mistyped", "-s PROJECT/dev")
	requireOneError(t, m.Fail("destroy", "./mistyped", "-s", "app/dev", "--yes"), "mistyped")
	report := m.Do("destroy", "./app", "-s", "dev")
	assert.Equal(t, map[string]int{"delete": 2}, report.Changes)
	assert.Contains(t, report.Log, "from the state of app/dev alone")
}

func TestNamesakeInTheWorkingDirectoryDoesNotBlockADestroy(t *testing.T) {
	t.Parallel()
	m := machineWith(t, plain)
	m.Up("app")
	m.Write(".", namesake)
	assert.Equal(t, map[string]int{"delete": 2}, m.Do("destroy", "-s", "app/dev", "--skip-preview").Changes)
}

func TestAnotherRepositoryInTheSameFolderMustTakeAStackOver(t *testing.T) {
	t.Parallel()
	m, git := machineWith(t, plain), sourcetest.NewRepo(t).Git
	m.Up("app")
	git("init", m.Path("app"))
	git("-C", m.Path("app"), "remote", "add", "origin", "https://git.example/acme/first.git")
	assert.Equal(t, map[string]int{"same": 2}, m.Up("app").Changes, "a folder may become a checkout")

	git("-C", m.Path("app"), "remote", "set-url", "origin", "https://git.example/acme/second.git")
	m.Write("app", namesake)
	requireOneError(t, m.FailUp("app"), "git.example/acme/first", "--take-over")
}

func TestBrokenManifestIsNotDoneWithout(t *testing.T) {
	t.Parallel()
	m := machineWith(t, plain)
	m.Up("./app")
	m.Write("app", testkit.Files{"Pulumi.yaml": "name: [app"})
	requireOneError(t, m.Fail("destroy", "./app", "-s", "dev", "--yes"), "invalid YAML", "-s PROJECT/dev")
	assert.Len(t, m.State("app/dev").Resources, 3)
}

func TestDamagedCheckpointHidesNoOtherStack(t *testing.T) {
	t.Parallel()
	m := machineWith(t, plain)
	m.Up("app")
	m.Do("up", "app", "-s", "prod")
	require.NoError(t, os.WriteFile(filepath.Join(m.Home, "state/.pulumi/stacks/app/dev.json"), []byte(`{"version": 3, "chec`), 0o600))

	listed := m.Run("ls")
	assert.Regexp(t, `(?s)app/dev .*app/prod +3 `, listed.Stdout)
	assert.Contains(t, listed.Stderr, "to .pulumi/stacks/app/dev.json")
	assert.Contains(t, m.FailUp("app"), ".pulumi/stacks/app/dev.json")
}
