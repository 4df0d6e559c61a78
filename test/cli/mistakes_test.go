package cli_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/stackyard-dev/stackyard/internal/testkit"
)

func TestACopiedProjectOutlivesTheOriginalsKey(t *testing.T) {
	m := machine(t, saying("{fn::secret: hush}"))
	m.Up("app")
	m.Write("copy", testkit.ReadTree(t, m.Path("app")))
	require.Contains(t, m.Up("copy", "--name", "copy").Log, "which is now also")

	require.NoError(t, os.RemoveAll(filepath.Join(m.Home, "keys", "app")))
	require.Contains(t, m.Run("outputs", "-s", "copy/dev", "--show-secrets").Stdout, "hush")
}

func TestAMistypedStackIsNoticedAndCanBeRemoved(t *testing.T) {
	m := machine(t, saying("hello"))
	require.Contains(t, m.Fail("up", "app", "--yes", "-s", "--diff"), "looks like a flag")
	requireNoStack(t, m)
	require.Contains(t, m.Do("up", "app", "-s", "dve").Log, "Stack app/dve is new")
	require.NotContains(t, m.Do("up", "app", "-s", "dve").Log, "is new")
	require.Contains(t, m.Fail("outputs", "-s", "other/dve"), "there is app/dve")
	require.Contains(t, m.Fail("destroy", "app", "-s", "other/dve", "--yes"), "leave the source out")

	m.Do("destroy", "-s", "app/dve", "--remove", "--preview-only")
	require.Contains(t, m.Run("ls").Stdout, "app/dve")
	m.Do("destroy", "-s", "app/dve", "--remove")
	require.Contains(t, m.Run("ls").Stdout, "no stacks")
}

func TestAnotherBackendPointsToTheStacksAtHome(t *testing.T) {
	m := machine(t, saying("hello"))
	m.Up("app")
	m.Env["PULUMI_BACKEND_URL"] = "file://" + t.TempDir()
	pointer := "--backend file://" + filepath.Join(m.Home, "state")
	require.Contains(t, m.Run("ls").Stderr, pointer)
	require.Contains(t, m.Fail("outputs", "-s", stack), pointer)
	require.Contains(t, m.Do("preview", "app", "-s", "dev").Log, pointer)
	require.NotContains(t, m.Do("preview", "app", "-s", "prod").Log, pointer)

	missing := m.Fail("ls", "--backend", "file://"+m.Path("typo"))
	require.Contains(t, missing, "create the folder")
	require.NotContains(t, missing, "metadata=")
}

func TestATerminalAsksBeforeUnlockingARunningUpdate(t *testing.T) {
	m, cmd, screen, gate := midStep(t)
	_, err := converse(t, m, []string{"unlock", "-s", stack}, "all the same? [no/yes] ", "\n")
	require.Error(t, err)
	require.Contains(t, m.FailUp("app"), "still running on this machine")
	gate.Open()
	require.NoError(t, cmd.Wait(), "%s", screen)
}
