package component_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/stackyard-dev/stackyard/internal/testkit"
)

type files = testkit.Files

// stack is the root program's stack in most tests.
const stack = "root/dev"

// yamlProgram returns a YAML program. Tabs in body stand for two spaces.
func yamlProgram(name, body string) files {
	return files{"Pulumi.yaml": "name: " + name + "\nruntime: yaml\n" + strings.ReplaceAll(body, "\t", "  ") + "\n"}
}

const prelude = `
const pulumi = require("@pulumi/pulumi");
const { Program } = require(%q);
const config = new pulumi.Config();
const thing = (name, args, opts) =>
  new pulumi.CustomResource("probe:index:Thing", name, { late: undefined, where: undefined, assetText: undefined, ...args }, opts);
const file = (name, path, content, opts) => new pulumi.CustomResource("stackyard:index:File", name, { path, content }, opts);
const note = (line) => require("fs").appendFileSync(process.env.PROBE_LOG, line + "\n");
`

// jsProgram returns a JavaScript program whose body may use the names of the prelude.
func jsProgram(name, body string) files {
	return files{
		"Pulumi.yaml": "name: " + name + "\nruntime: {name: nodejs, options: {typescript: false}}\n",
		"index.js":    fmt.Sprintf(prelude, testkit.Repo("sdk", "nodejs")) + body,
	}
}

func pythonProgram(name, body string) files {
	return files{"Pulumi.yaml": "name: " + name + "\nruntime: python\n", "__main__.py": "import pulumi\n" + body}
}

// calling returns a YAML root whose one resource, child, runs ./child with more of its definition in rest.
func calling(config, rest string) files {
	return yamlProgram("root", `
resources:
	child:
		type: stackyard:index:Program
		properties: {source: ./child, config: `+config+`}
`+rest)
}

// fileChild writes the config's text to <name>.txt.
var fileChild = yamlProgram("child", `
config:
	name: {type: string, default: child}
	text: {type: string, default: hello}
resources:
	file:
		type: stackyard:index:File
		properties: {path: "${name}.txt", content: "${text}"}
outputs:
	echo: ${text}`)

// thingChild has two resources, one of which depends on the other.
var thingChild = yamlProgram("child", `
config:
	text: {type: string, default: hello}
resources:
	first:
		type: probe:index:Thing
		properties: {value: "${text}"}
	second:
		type: probe:index:Thing
		properties: {value: "${first.value}"}
outputs:
	where: ${first.where}
	echo: ${second.value}`)

func machine(t *testing.T, root, child files) *testkit.Machine {
	t.Parallel()
	m := testkit.New(t)
	m.Write("root", root)
	m.Write("root/child", child)
	return m
}

func urn(path string) string { return "urn:pulumi:dev::root::" + path }

func steps(report testkit.Report) []string { return slices.Sorted(maps.Keys(report.Changes)) }

var onlySame = []string{"same"}
