package component_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/stackyard-dev/stackyard/internal/testkit"
)

func TestAMissingExportFailsThePreview(t *testing.T) {
	m := machine(t, calling("{}", ""), thingChild)
	for rest, refused := range map[string]string{
		`outputs: {wrong: "${child.outputs.ehco}"}`:                           "${child.outputs.ehco} has no value, since the sub-program has no export ehco. It has: echo, where",
		`variables: {all: "${child.outputs}", wrong: ['at ${all["wehre"]}']}`: `${all["wehre"]} has no value`,
	} {
		m.Write("root", calling("{}", rest))
		require.Contains(t, m.Fail("preview", "root", "-s", "dev"), refused)
	}
	m.Write("root", calling("{txet: a}", ""))
	require.Contains(t, m.Fail("preview", "root", "-s", "dev"), "but it does declare child:text")

	m.Write("root/child", yamlProgram("child", "outputs: {none: null, map: {a: b}}"))
	m.Write("root", calling("{}", `outputs: {text: "is ${child.outputs.map.c}"}`))
	require.Contains(t, m.Fail("preview", "root", "-s", "dev"), "${child.outputs.map.c} has no value")
	m.Write("root", calling("{}", `
# ${child.outputs.remark}
outputs: {none: "${child.outputs.none}", optional: "${child.outputs.map.c}", text: "is ${child.outputs.map.a}"}`))
	require.Equal(t, "is b", m.Do("up", "root", "-s", "dev").Outputs["text"])
}

func TestAMissingExportFailsInAnSDK(t *testing.T) {
	python := pythonProgram("root", "from stackyard import Program\npulumi.export('wrong', Program('child', './child').output('ehco'))")
	m := machine(t, python, thingChild)
	m.Env["PYTHONPATH"], m.Env["PYTHONDONTWRITEBYTECODE"] = testkit.Repo("sdk", "python"), "1"
	require.Contains(t, m.Fail("preview", "root", "-s", "dev"), "has no export ehco. It has: echo, where")
	m.Write("root", jsProgram("root", `exports.wrong = new Program("child", { source: "./child" }).output("ehco");`))
	require.Contains(t, m.Fail("preview", "root", "-s", "dev"), "has no export ehco. It has: echo, where")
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
