package cli_test

import (
	"io"
	"regexp"
	"strings"
	"testing"

	"github.com/creack/pty"
	"github.com/stretchr/testify/require"

	"github.com/stackyard-dev/stackyard/internal/testkit"
)

func TestTheYAMLExampleNeedsNoOtherProgram(t *testing.T) {
	m := machine(t, nil)
	m.Write("examples/yaml", testkit.Example(t, "yaml"))
	m.Env["PATH"] = ""
	require.Contains(t, m.Run("up", "examples/yaml", "-s", "dev", "--yes").Stdout, "+ 3 created")
	require.Len(t, m.Deployed("hello-yaml/dev"), 2)
}

func TestPreviewOutputsAndList(t *testing.T) {
	m := machine(t, yamlProgram(`
resources:
	thing: {type: probe:index:Thing, properties: {value: shown-in-the-diff}}
outputs:
	late: ${thing.late}
	nested: {plain: 1, hidden: {fn::secret: hush}}`))
	require.Equal(t, "[]\n", m.Run("ls", "--json").Stdout)

	preview := m.Do("preview", "app", "-s", "dev", "--diff")
	require.Equal(t, map[string]int{"create": 2}, preview.Changes)
	require.Equal(t, "[unknown]", preview.Outputs["late"])
	require.Contains(t, preview.Log, `value: "shown-in-the-diff"`)
	requireNoStack(t, m)

	m.Up("app")
	require.Regexp(t, `late +shown-in-the-diff`, m.Run("outputs", "app", "-s", "dev").Stdout)
	require.NotContains(t, m.Run("outputs", "-s", stack, "--json").Stdout, "hush")
	require.JSONEq(t, `{"late": "shown-in-the-diff", "nested": {"plain": 1, "hidden": "hush"}}`,
		m.Run("outputs", "-s", stack, "--json", "--show-secrets").Stdout)
	require.Regexp(t, `app/dev +3 .* `+regexp.QuoteMeta(m.Path("app")), m.Run("ls").Stdout)
	require.Contains(t, m.Fail("outputs", "-s", "app/prod"), "there is no stack app/prod")
	require.Contains(t, m.Run("__complete", "destroy", "-s", "").Stdout, "app/dev\n")
}

func TestInspect(t *testing.T) {
	m := machine(t, template)
	found := testkit.Decode[map[string]any](t, m.Run("inspect", "app", "--json"))
	parameter := func(key, kind string, byDefault any, secret bool, description string) map[string]any {
		return map[string]any{"key": key, "type": kind, "default": byDefault, "secret": secret, "required": byDefault == nil, "description": description}
	}
	require.Regexp(t, "^sha256:[0-9a-f]{64}$", found["revision"])
	require.Equal(t, map[string]any{"name": "app", "runtime": "yaml", "revision": found["revision"], "parameters": []any{
		parameter("owner", "string", nil, false, "Who to call"),
		parameter("replicas", "integer", nil, false, "How many"),
		parameter("size", "string", "007", false, "How big"),
		parameter("token", "string", nil, true, "The API token"),
	}}, found)
	require.Regexp(t, `token +string, secret +\(required\) +The API token`, m.Run("inspect", "app").Stdout)
}

func TestVersionAndCompletion(t *testing.T) {
	m := machine(t, nil)
	engine := regexp.MustCompile(`pulumi/pkg/v3 (v\S+)`).FindStringSubmatch(testkit.Read(t, testkit.Repo("go.mod")))
	require.Contains(t, m.Run("version").Stdout, "Pulumi engine "+engine[1])
	require.Contains(t, m.Run("completion", "bash").Stdout, "__start_stackyard")
}

func TestSecretFromStandardInput(t *testing.T) {
	m := machine(t, saying("'${key}'"))
	cmd := m.Command("up", "app", "-s", "dev", "--yes", "--secret", "key")
	cmd.Stdin = strings.NewReader("line one\nline two\n")
	require.NotContains(t, m.Succeed(cmd).String(), "line one")
	require.JSONEq(t, `{"said": "line one\nline two"}`, m.Run("outputs", "-s", stack, "--json", "--show-secrets").Stdout)
}

// converse runs stackyard at a terminal, typing each answer once its question has appeared.
func converse(t *testing.T, m *testkit.Machine, args []string, dialogue ...string) (printed string, err error) {
	cmd, screen := m.Command(args...), testkit.NewScreen(t)
	terminal, err := pty.StartWithSize(cmd, &pty.Winsize{Rows: 40, Cols: 160})
	require.NoError(t, err)
	defer func() { _ = terminal.Close() }()
	drained := make(chan struct{})
	go func() {
		defer close(drained)
		_, _ = io.Copy(screen, terminal)
	}()
	for ; len(dialogue) > 0; dialogue = dialogue[2:] {
		screen.Await(dialogue[0])
		_, err = terminal.WriteString(dialogue[1])
		require.NoError(t, err)
	}
	err = cmd.Wait()
	<-drained
	return screen.String(), err
}

func TestTerminalPrompts(t *testing.T) {
	m, up := machine(t, template), []string{"up", "app", "-s", "dev"}
	m.Env["TERM"] = "xterm"
	_, err := converse(t, m, up, "owner: ", "\x03")
	require.Error(t, err)
	answers := []string{"owner: ", "007\n", "replicas (integer): ", "two\n", "replicas (integer): ", "2\n", "token: ", "hunter2\n"}
	printed, err := converse(t, m, up, append(answers, "[no/yes/details] ", "\n")...)
	require.Error(t, err)
	require.Contains(t, printed, "declined")
	requireNoStack(t, m)

	printed, err = converse(t, m, up, append(answers, "[no/yes/details] ", "d\n", "[urn=", "", "[no/yes/details] ", "yes\n")...)
	require.NoError(t, err, printed)
	require.NotContains(t, printed, "hunter2")
	m.RequireNowhere("hunter2", m.Home)
	require.Equal(t, []any{"007", "007", 2.0}, m.Up("app").Outputs["given"], "the answers are kept")

	m.Write("other", saying("x"))
	printed, err = converse(t, m, []string{"up", "other", "-s", "dev"}, "Take it over? [no/yes] ", "no\n")
	require.Error(t, err)
	require.Contains(t, printed, "--take-over")
}
