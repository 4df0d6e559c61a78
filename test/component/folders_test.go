package component_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/stackyard-dev/stackyard/internal/testkit"
)

// YAML programs share a process, which has one working directory.
func TestEachYAMLProgramSeesItsOwnFolder(t *testing.T) {
	m := machine(t, nil, nil)
	resources, outputs := "resources:\n", "outputs:\n\troot: {fn::readFile: word}\n"
	expected := map[string]any{"root": "of the root"}
	for i, reading := range []struct{ expression, want string }{
		{`{fn::readFile: word}`, "of part0"},
		{`{FN::READFILE: word}`, "of part1"},
		{`{fn::fromBase64: {fn::filebase64: word}}`, "of part2"},
		{`"${pulumi.cwd}"`, m.Path("root", "part3")},
		{`"${all.cwd}"`, m.Path("root", "part4")},
		{`"${pulumi.rootDirectory}"`, m.Path("root", "part5")},
	} {
		name := fmt.Sprint("part", i)
		body := "outputs: {echo: " + reading.expression + "}"
		if i == 4 {
			body += "\nvariables: {all: '${pulumi}'}"
		}
		m.Write("root/"+name, testkit.Merge(yamlProgram(name, body), files{"word": "of " + name}))
		resources += fmt.Sprintf("\t%s: {type: stackyard:index:Program, properties: {source: ./%[1]s}}\n", name)
		outputs += fmt.Sprintf("\t%sSaw: ${%[1]s.outputs.echo}\n", name)
		expected[name+"Saw"] = reading.want
	}
	m.Write("root", testkit.Merge(yamlProgram("root", resources+outputs), files{"word": "of the root"}))
	require.Equal(t, expected, m.Up("root").Outputs)
}
