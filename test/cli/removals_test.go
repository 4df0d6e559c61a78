package cli_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/stackyard-dev/stackyard/internal/testkit"
)

// fickle is a program whose resources differ between the preview and the update.
func fickle(updateHas string) files {
	return files{
		"Pulumi.yaml": "name: app\nruntime: {name: yaml, options: {compiler: sh print.sh}}",
		"print.sh": `if [ -e previewed ]; then rm previewed; echo "resources: ` + updateHas + `"
else touch previewed; echo "resources: {db: {type: probe:index:Server}, web: {type: probe:index:Server}}"; fi`,
	}
}

func TestAnUpdateRemovesOnlyWhatItsPreviewShowed(t *testing.T) {
	m := machine(t, fickle("{db: {type: probe:index:Server}, web: {type: probe:index:Server}}"))
	m.Do("up", "app", "-s", "dev")
	made := m.Servers()
	for updateHas, refused := range map[string]string{
		"{web: {type: probe:index:Server}}": "it would delete db",
		"{db: {type: probe:index:Server, properties: {zone: south}}, web: {type: probe:index:Server}}": "it would replace db",
	} {
		m.Write("app", fickle(updateHas))
		require.Contains(t, m.Fail("up", "app", "-s", "dev", "--yes"), refused)
		require.Equal(t, made, m.Servers())
	}
	m.Write("app", yamlProgram("resources: {web: {type: probe:index:Server}}"))
	m.Do("up", "app", "-s", "dev")
	require.Equal(t, made[1:], m.Servers())
}

func TestAnEmptiedProgramIsRefused(t *testing.T) {
	m := machine(t, saying("hello"))
	m.Up("app")
	m.Write("app", yamlProgram("resources: {db: {type: probe:index:Server}}\noutputs: {said: hello}"))
	m.Up("app")
	for _, empty := range []files{
		yamlProgram("resources: {p: {type: pulumi:providers:probe}}"),
		{"Pulumi.yaml": "name: app\nruntime: python", "__main__.py": ""},
		{"Pulumi.yaml": "name: app\nruntime: {name: nodejs, options: {typescript: false}}", "index.js": ""},
		yamlProgram(""),
	} {
		m.Write("app", empty)
		require.Contains(t, m.FailUp("app"), "declares no resources, so the update would delete db")
		require.Len(t, m.Servers(), 1)
	}
	require.Contains(t, m.Run("outputs", "-s", stack).Stdout, "hello")
	m.Up("app", "--allow-empty")
	require.Empty(t, m.Servers())
}

func TestAChoiceThatMatchesNothingIsRefused(t *testing.T) {
	m := machine(t, yamlProgram("resources: {db: {type: probe:index:Thing}}"))
	m.Up("app")
	require.Contains(t, m.Start(m.Command("destroy", "-s", stack, "--yes", "-x", "db"))().Stderr, "write '**::db'")
	require.Contains(t, m.Fail("destroy", "-s", stack, "--yes", "-x", "**::bd"), "the exclusion **::bd matches no resource of app/dev, so nothing was done. Its resources are db")
	m.Write("app", yamlProgram("resources: {web: {type: probe:index:Thing}, later: {type: probe:index:Thing}}"))
	require.Contains(t, m.FailUp("app", "-x", "*::db"), "matches no resource")
	require.Contains(t, m.FailUp("app", "--replace", "**::wbe"), "matches no resource")
	require.Contains(t, m.FailUp("app", "-t", "**", "-x", "**::db"), "no effect beside targets")

	m.Up("app", "-x", "**::db", "-x", "**::later")
	require.Equal(t, []string{"create db", "create web"}, m.ProbeLog())
}

func TestWhatIsLeftOutClearsNoValue(t *testing.T) {
	using := func(name string) files {
		return yamlProgram(`
resources:
	` + name + `: {type: probe:index:Server}
	user: {type: probe:index:Server, properties: {value: "db=${` + name + `.id}"}}
outputs: {id: "${` + name + `.id}"}`)
	}
	m := machine(t, using("db"))
	before := m.Up("app").Outputs
	m.Write("app", using("later"))
	require.Contains(t, m.FailUp("app", "-x", "**::later"), "the property value has no value, since it comes from a resource that was left out")
	require.Contains(t, testkit.Read(t, m.Env["PROBE_CLOUD"], m.Servers()[1]), "db=db-")
	require.Equal(t, before, m.Up("app", "-x", "**::later", "-x", "**::user").Outputs)
}

func TestATerminalAsksBeforeMakingALostStackAgain(t *testing.T) {
	m := machine(t, saying("hello"))
	m.Up("app")
	up := []string{"up", "app", "-s", "dev", "--backend", "file://" + t.TempDir()}
	_, err := converse(t, m, up, "all the same? [no/yes] ", "\n")
	require.Error(t, err)
	printed, err := converse(t, m, up, "all the same? [no/yes] ", "yes\n", "perform this update?", "yes\n")
	require.NoError(t, err, printed)
}
