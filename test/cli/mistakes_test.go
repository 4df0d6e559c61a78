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
	require.Contains(t, m.Fail("outputs", "said", "-s", "app/dve"), "name of one value")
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

func TestKeptConfigCanBeListed(t *testing.T) {
	m := machine(t, saying("hello"))
	m.Up("app")
	require.Contains(t, m.Run("config", "-s", stack).Stdout, "kept no config")
	require.JSONEq(t, `{}`, m.Run("config", "-s", stack, "--json").Stdout)

	m.Up("app", "-c", "size=007", "-c", "probe:region=north", "--secret", "token=hunter2-hunter2")
	require.JSONEq(t, `{"size": "007", "probe:region": "north", "token": "hunter2-hunter2"}`,
		m.Run("config", "app", "-s", "dev", "--json", "--show-secrets").Stdout)
	m.Up("app", "--unset", "size")
	require.NoError(t, os.RemoveAll(filepath.Join(m.Home, "keys")))
	require.JSONEq(t, `{"probe:region": "north", "token": "[secret]"}`, m.Run("config", "-s", stack, "--json").Stdout)
	require.Contains(t, m.Start(m.Command("config", "set", "size", "3"))().Stderr, "pass -c KEY=VALUE")
}

func TestAFailedUpdateSaysThatItsOutputsAreKept(t *testing.T) {
	writing := func(path string) files {
		return yamlProgram("resources: {f: {type: stackyard:index:File, properties: {path: " + path + ", content: x}}}\noutputs: {at: '${f.path}'}")
	}
	m := machine(t, writing("../outside"))
	require.NotContains(t, m.FailUp("app", "--skip-preview"), "still has")
	m.Write("app", writing("inside"))
	m.Up("app")
	m.Write("app", writing("../outside"))
	require.Contains(t, m.FailUp("app", "--skip-preview"), "The stack still has all of its outputs.")
	require.Contains(t, m.Run("outputs", "-s", stack).Stdout, "inside")
}

func TestCredentialsAreMaskedInTheTerminalToo(t *testing.T) {
	t.Parallel()
	m := testkit.New(t)
	m.Env["DATABASE_URL"], m.Env["API_TOKEN"] = "postgres://app:hush-variable@db/x", "hush-token"
	m.Write("app", files{
		"Pulumi.yaml": "name: app\nruntime: {name: yaml, options: {compiler: sh print.sh}}",
		"print.sh":    `echo "saw $DATABASE_URL $API_TOKEN hush-config" >&2; exit 1`,
	})
	printed := m.FailUp("app", "--secret", "queue=amqp://app:hush-config@mq")
	require.Contains(t, printed, "saw postgres://app:[secret]@db/x [secret] [secret]")
	require.NotContains(t, printed, "hush")
}
