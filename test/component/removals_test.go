package component_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/stackyard-dev/stackyard/internal/testkit"
)

// lateConfig gives the child a text that a preview of any change cannot know.
func lateConfig(text string) files {
	return calling(`{text: "${upstream.late}"}`, "\tupstream: {type: probe:index:Thing, properties: {value: "+text+"}}")
}

func serverChild(properties string) files {
	return yamlProgram("child", "config: {text: {type: string}}\nresources: {db: {type: probe:index:Server, properties: {"+properties+"}}}")
}

func TestARemovalThatThePreviewCannotShowIsAcceptedFirst(t *testing.T) {
	m := machine(t, lateConfig("one"), serverChild(`zone: "in-${text}"`))
	up := []string{"up", "root", "-s", "dev", "--yes"}
	m.Run(up...)
	made := m.Servers()

	m.Write("root", lateConfig("two"))
	printed := m.Fail(up...)
	require.Contains(t, printed, "may then also replace db (probe:index:Server). To accept that, pass --allow-unpreviewed")
	require.NotContains(t, printed, "unknown7")
	require.Equal(t, []string{"create upstream"}, m.ProbeLog(), "no step is taken")
	require.Equal(t, made, m.Servers())

	m.Run(append(up, "--allow-unpreviewed")...)
	require.Len(t, m.Servers(), 1)
	require.NotEqual(t, made, m.Servers())
}

func TestAnUpdateThatThePreviewCannotShowNeedsNoAcceptance(t *testing.T) {
	m := machine(t, lateConfig("one"), serverChild(`value: "${text}"`))
	m.Up("root")
	m.Write("root", lateConfig("two"))
	m.Do("up", "root", "-s", "dev")
	require.Contains(t, testkit.Read(t, m.Env["PROBE_CLOUD"], m.Servers()[0]), "two")

	m.Write("root", files{"Pulumi.yaml": lateConfig("three")["Pulumi.yaml"] + "outputs: {id: '${child.outputs.idd}'}"})
	require.Contains(t, m.Fail("preview", "root", "-s", "dev"), "has no export idd")

	// No placeholder can stand for a number.
	m.Write("root", lateConfig("3"))
	m.Write("root/child", yamlProgram("child", "config: {text: {type: integer}}\nresources: {db: {type: probe:index:Server}}"))
	printed := m.Fail("up", "root", "-s", "dev", "--yes")
	require.Contains(t, printed, "may then also replace or delete db")
	require.Contains(t, printed, `must be an integer, not "[unknown]"`)
}

func TestAnEmptiedSubProgramIsRefused(t *testing.T) {
	m := machine(t, calling("{}", "\tother: {type: probe:index:Thing}"), fileChild)
	m.Up("root")
	m.Write("root/child", yamlProgram("child", ""))
	require.Contains(t, m.FailUp("root"), "declares no resources, so the update would delete file")
	require.Len(t, m.Deployed(stack), 1)

	m.Up("root", "--allow-empty")
	require.Empty(t, m.Deployed(stack))
	m.Up("root")
}

func TestExcludingAComponentSparesAllThatIsInIt(t *testing.T) {
	m := machine(t, calling("{}", "\tbox: {type: probe:index:Box}\n\tother: {type: probe:index:Thing}"), fileChild)
	m.Up("root")
	before := m.ProbeLog()
	m.Write("root/child", thingChild)
	m.Up("root", "-x", "**::child")
	m.Do("destroy", "-s", stack, "-x", "**::child", "-x", "**::box")
	require.Equal(t, append(before, "delete other"), m.ProbeLog())
	require.Len(t, m.Deployed(stack), 1)
}
