package component_test

import (
	"testing"

	"github.com/stretchr/testify/require"
)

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
