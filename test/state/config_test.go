package state_test

import (
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stackyard-dev/stackyard/internal/testkit"
)

// echo is a program that outputs each of its keys, whose default is "default".
func echo(keys ...string) string {
	config, outputs := "config:\n", "outputs:\n"
	for _, key := range keys {
		config += "  " + key + ": {type: string, default: default}\n"
		outputs += "  " + key + ": ${" + key + "}\n"
	}
	return "name: app\nruntime: yaml\n" + config + outputs
}

// settings is a stack file that gives each key the same value.
func settings(value string, keys ...string) string {
	return "config:\n  " + strings.Join(keys, ": "+value+"\n  ") + ": " + value + "\n"
}

func TestConfigPrecedence(t *testing.T) {
	t.Parallel()
	// A template's stack file is not written, so its values are kept in the history.
	program := strings.Replace(echo("a", "b", "c", "d", "e"), "runtime:", "description: ${DESCRIPTION}\nruntime:", 1)
	m := machineWith(t, program)
	m.Up("app", "-c", "a=kept", "-c", "b=kept", "-c", "c=kept")
	m.Write(".", testkit.Files{
		"app/Pulumi.dev.yaml": settings("stack-file", "a", "b", "c", "d"),
		"extra.yaml":          settings("config-file", "a", "b"),
	})
	want := map[string]any{"a": "flag", "b": "config-file", "c": "kept", "d": "stack-file", "e": "default"}
	report := m.Up("app", "-c", "a=flag", "--config-file", "extra.yaml")
	assert.Equal(t, want, report.Outputs)
	assert.Equal(t, 1, strings.Count(report.Log, "hides"), report.Log)
	assert.Contains(t, report.Log, "app:c kept from an earlier run hides the one in Pulumi.dev.yaml: pass --unset app:c")

	// What flags and the config file gave is kept. The stack file and the defaults are read anew.
	m.Write("app", testkit.Files{
		"Pulumi.dev.yaml": settings("edited", "c", "d"),
		"Pulumi.yaml":     strings.ReplaceAll(program, ": default}", ": new-default}"),
	})
	want = map[string]any{"a": "flag", "b": "config-file", "c": "edited", "d": "edited", "e": "new-default"}
	report = m.Up("app", "--unset", "c", "--unset", "d")
	assert.Equal(t, want, report.Outputs)
	assert.NotContains(t, report.Log, "hides")
	assert.Contains(t, report.Log, "no kept value of d")
	assert.Equal(t, want, m.Up("app").Outputs)
}

func TestKeptValuesOutliveOtherOperations(t *testing.T) {
	t.Parallel()
	m := sharedMachine(t, app)
	m.Up("app", append([]string{"-c", "greeting=kept"}, givePassword...)...)
	m.Do("preview", "app", "-s", "dev", "-c", "greeting=only-previewed")
	m.Do("refresh", "-s", "app/dev", "--skip-preview")

	m.Write("app", testkit.Files{"Pulumi.yaml": strings.Replace(app, "resources:\n",
		"resources:\n  broken: {type: probe:index:Thing, properties: {fail: true}}\n", 1)})
	assert.Contains(t, m.FailUp("app"), "told to fail")
	m.Write("app", testkit.Files{"Pulumi.yaml": app})

	m.Pulumi("app", "config", "set", "-s", "dev", "--secret", "password", "the stock CLI's")
	stockUp(m, "dev")
	m.Do("destroy", "-s", "app/dev", "--skip-preview")

	assert.Equal(t, map[string]any{"greeting": "kept", "password": "the stock CLI's"}, m.Up("app", "--show-secrets").Outputs)
}

func TestValuesStayTextWhenKept(t *testing.T) {
	t.Parallel()
	texts := map[string]string{
		"zeros": "007", "exponent": "1e3", "word": "no", "boolean": "true", "quotes": `"it's" \n`, "lines": "one\r\ntwo\n",
		"foreign": "żółć 日本 🙂", "empty": "", "json": `{"secure": "x"}`, "list": "[1, 2]", "equals": "a=b,c", "nothing": "null",
	}
	var keys, flags []string
	want := map[string]any{}
	for key, text := range texts {
		keys = append(keys, key, key+"Secret")
		flags = append(flags, "-c", key+"="+text, "--secret", key+"Secret="+text)
		want[key], want[key+"Secret"] = text, text
	}
	for name, machine := range map[string]func(*testing.T) *testkit.Machine{
		"file":  func(t *testing.T) *testkit.Machine { return machineWith(t, echo(keys...)) },
		"cloud": func(t *testing.T) *testkit.Machine { m, _ := cloudMachine(t, echo(keys...)); return m },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			m := machine(t)
			m.Up("app", flags...)
			assert.Equal(t, want, outputs(t, m, "app/dev"))
			assert.Equal(t, want, m.Up("app", "--show-secrets").Outputs)
		})
	}
}

func TestConfigFileSpellings(t *testing.T) {
	t.Parallel()
	const bom = "\ufeff"
	const asYAML = "config:\n  a: 007\n  app:b: |\n    one\n    two\n"
	const asJSON = "{\n\"config\": {\"a\": \"007\", \"app:b\": \"one\\ntwo\\n\"}\n}\n"
	crlf := strings.NewReplacer("\n", "\r\n").Replace
	for name, content := range map[string]string{"bom.yaml": bom + asYAML, "crlf.yml": crlf(asYAML), "both.json": bom + crlf(asJSON)} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			m := machineWith(t, echo("a", "b"))
			m.Write(".", testkit.Files{name: content})
			assert.Equal(t, map[string]any{"a": "007", "b": "one\ntwo\n"}, m.Up("app", "--config-file", name).Outputs)
		})
	}
}

func TestBadConfigLeavesNoStack(t *testing.T) {
	t.Parallel()
	m := machineWith(t, `name: app
runtime: yaml
config:
  size: {type: integer}
  pin: {type: integer, secret: true}
  region: {type: string, description: Where it runs}
`)
	m.Write(".", testkit.Files{"broken.yaml": "config: [\n"})
	requireOneError(t, m.FailUp("app"), "size", "pin (secret)", "region: Where it runs")
	printed := m.FailUp("app", "-c", "size=big", "-c", "pin="+password, "-c", "region=eu")
	requireOneError(t, printed, `size must be`, `"big"`, "pin must be")
	assert.NotContains(t, printed, password)
	requireOneError(t, m.FailUp("app", "--config-file", "broken.yaml"), "broken.yaml")
	requireOneError(t, m.FailUp("app", "--config-file", "absent.yaml"), "absent.yaml")
	requireNoTrace(t, m)
}

func TestPreviewOfANewStackWritesNothing(t *testing.T) {
	t.Parallel()
	m := machineWith(t, app)
	assert.Equal(t, map[string]int{"create": 2}, m.Do(append([]string{"preview", "app", "-s", "dev"}, givePassword...)...).Changes)
	requireNoTrace(t, m)
}

func requireNoTrace(t *testing.T, m *testkit.Machine) {
	t.Helper()
	require.Empty(t, storedState(t, m))
	require.Empty(t, keyFiles(t, m))
	entries, err := os.ReadDir(m.Path("app"))
	require.NoError(t, err)
	require.Len(t, entries, 1)
}
