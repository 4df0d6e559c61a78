package component_test

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestAMistypedOutputIsNoticed(t *testing.T) {
	m := machine(t, calling("{}", `
# ${child.outputs.remark}
outputs: {right: "${child.outputs.where}", wrong: "${child.outputs.ehco}", quoted: '${child.outputs["wehre"]}', text: "at ${child.echo}"}`), thingChild)
	log := m.Up("root").Log
	require.Contains(t, log, "${child.outputs.ehco} is null, since the sub-program has no such output. It has: echo, where")
	require.Contains(t, log, "${child.outputs.wehre} is null")
	require.Contains(t, log, "${child.echo} has no value: a sub-program's exports are under outputs")
	require.NotContains(t, log, "outputs.where}")
	require.NotContains(t, log, "remark")
}

func TestUndeclaredConfigIsAskedForInOurTerms(t *testing.T) {
	m := machine(t, calling("{}", ""), pythonProgram("child", "pulumi.Config().require('size')"))
	log := m.FailUp("root")
	require.Contains(t, log, "Give size in the `config` of child.")
	require.Contains(t, log, "its source is ./child")
	require.Contains(t, m.FailUp("root/child"), "Give the config with -c size=VALUE")
}

func TestAnExportOutsideOutputsIsRefused(t *testing.T) {
	m := machine(t, calling("{}", ""), thingChild)
	for _, reference := range []string{"${child.echo}", `${child["echo"]}`} {
		m.Write("root", calling("{}", "variables: {echo: ['at "+reference+"']}"))
		require.Contains(t, m.FailUp("root", "--skip-preview"), reference+" has no value: a sub-program's exports are under outputs")
	}
	m.Write("root", calling("{}", `variables: {echo: "at ${far.echo}", far: "${near}", near: "${child}"}`))
	require.Contains(t, m.FailUp("root", "--skip-preview"), "${far.echo} has no value")
	m.Write("root", calling("{}", `outputs: {echo: "${child.echo}"}`))
	require.Contains(t, m.FailUp("root", "--skip-preview"), "${child.echo} has no value")
	require.Empty(t, m.ProbeLog())

	m.Write("root", calling("{}", `
variables: {same: "${child}", exports: "${child.outputs}"}
outputs: {echo: "$${child.echo} ${child.outputs.echo} ${same.outputs.echo} ${exports.echo}", urn: "${child.urn}"}`))
	require.Equal(t, "${child.echo} hello hello hello", m.Up("root").Outputs["echo"])
}
