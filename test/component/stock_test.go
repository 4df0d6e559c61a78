package component_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/stackyard-dev/stackyard/internal/testkit"
)

// withStockCLI lets Pulumi's own CLI run the root program.
func withStockCLI(m *testkit.Machine) *testkit.Machine {
	m.AddOfficialHosts()
	m.Env["PULUMI_CONFIG_PASSPHRASE"] = "correct horse"
	m.Run("plugin", "install")
	m.Pulumi("root", "stack", "init", "dev")
	return m
}

func TestStackMovesBetweenTheTwoCLIs(t *testing.T) {
	m := withStockCLI(machine(t, calling(`{text: "${input.late}"}`, `
	input: {type: probe:index:Thing, properties: {value: "${text}"}}
	python: {type: stackyard:index:Program, properties: {source: ./python, config: {name: python, text: {fn::secret: hidden-text}}}}
outputs:
	echo: ${child.outputs.echo}`), richChild))
	m.Write("root/nested", thingChild)
	m.Write("root/python", children(t)["python"])

	m.Pulumi("root", "up", "--yes", "--config", "text=one")
	require.Equal(t, files{"pinned.txt": "one", "python.txt": "hidden-text"}, m.Deployed(stack))
	m.RequireNowhere("hidden-text", m.Home+"/state")
	m.Up("root", "--expect-no-changes")

	require.Equal(t, "two", m.Up("root", "-c", "text=two").Outputs["echo"])
	m.Pulumi("root", "preview", "--expect-no-changes", "--config", "text=two")

	unknown := m.Pulumi("root", "preview", "--config", "text=three").String()
	require.Regexp(t, `File +pinned +update`, unknown)
	require.NotContains(t, unknown, "delete")

	m.Pulumi("root", "destroy", "--yes", "--skip-preview")
	require.Empty(t, m.Deployed(stack))
}

func TestDeleteHooksUnderTheStockCLI(t *testing.T) {
	m := withStockCLI(machine(t, hookRoot, hookChild))
	m.Pulumi("root", "up", "--yes", "--skip-preview")
	m.Pulumi("root", "up", "--yes", "--skip-preview", "--config", "drop=true")
	requireOrder(t, m.ProbeLog(), "a created dropped", "a deleting dropped", "delete dropped")
}

func TestStockCLIUsesThePreviewedRevision(t *testing.T) {
	m, previewed, move := movingBranch(t)
	wait := withStockCLI(m).Start(m.PulumiCommand("root", "up", "--yes"))
	move()
	require.Zero(t, wait().Status)
	require.Equal(t, previewed+"\n", m.Pulumi("root", "stack", "output", "revision").Stdout)
	m.Pulumi("root", "up", "--yes", "--skip-preview")
	require.Equal(t, "moved\n", m.Pulumi("root", "stack", "output", "echo").Stdout)
}

func TestWhatCannotWorkUnderTheStockCLIFailsClearly(t *testing.T) {
	m := withStockCLI(machine(t, calling("{text: kept}", ""), fileChild))
	m.Pulumi("root", "up", "--yes", "--skip-preview")
	m.Write("root/child", files{"index.html": "a name, and no path"})
	for words, child := range map[string]files{
		"has dynamic resources":         dynamicChild,
		"has the relative path ./chart": yamlProgram("child", "resources: {a: {type: probe:index:Thing, properties: {value: index.html, path: ./chart}}}"),
	} {
		m.Write("root/child", child)
		output := m.Start(m.PulumiCommand("root", "up", "--yes", "--skip-preview"))()
		require.NotZero(t, output.Status)
		require.Contains(t, output.String(), words)
		require.Equal(t, files{"child.txt": "kept"}, m.Deployed(stack))
	}
}
