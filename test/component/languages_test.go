package component_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/stackyard-dev/stackyard/internal/testkit"
)

var languages = []string{"yaml", "typescript", "python", "go"}

func children(t *testing.T) map[string]files {
	return map[string]files{
		"yaml": {"Pulumi.yaml": fileChild["Pulumi.yaml"] + "  hidden: {fn::secret: [hush]}\n"},
		"typescript": {"Pulumi.yaml": "name: child\nruntime: nodejs\n", "index.ts": `
import * as pulumi from "@pulumi/pulumi";
const config = new pulumi.Config();
export const echo: string = config.require("text");
new pulumi.CustomResource("stackyard:index:File", "file", { path: config.require("name") + ".txt", content: echo });`},
		"python": pythonProgram("child", `
config = pulumi.Config()
pulumi.CustomResource("stackyard:index:File", "file", {"path": config.require("name") + ".txt", "content": config.require("text")})
pulumi.export("echo", config.require("text"))`),
		"go": testkit.Merge(testkit.GoModule(t), files{"Pulumi.yaml": "name: child\nruntime: go\n", "main.go": `package main
import (
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi/config"
)
func main() {
	pulumi.Run(func(ctx *pulumi.Context) error {
		text := pulumi.String(config.Require(ctx, "text"))
		ctx.Export("echo", text)
		inputs := pulumi.Map{"path": pulumi.String(config.Require(ctx, "name") + ".txt"), "content": text}
		return ctx.RegisterResource("stackyard:index:File", "file", inputs, &pulumi.CustomResourceState{})
	})
}`}),
	}
}

// parents run each language's child through our SDK, installed from the clone, and a plain one
// as a remote pulumi:pulumi:Stack. With the config value "text" set to "none", the last three run only that.
func parents(t *testing.T) map[string]files {
	goModule := testkit.GoModule(t)
	goModule["go.mod"] += "\nrequire github.com/stackyard-dev/stackyard/sdk/go v0.0.0\n" +
		"replace github.com/stackyard-dev/stackyard/sdk/go => " + testkit.Repo("sdk", "go") + "\n"
	return map[string]files{
		"yaml": yamlParent(languages),
		"typescript": {
			"Pulumi.yaml":  "name: root\nruntime: nodejs\n",
			"package.json": fmt.Sprintf(`{"dependencies": {"@pulumi/pulumi": "^3.248.0", "typescript": "^5.9.0", "@stackyard/sdk": "file:%s"}}`, testkit.Repo("sdk", "nodejs")),
			"index.ts": `
import * as pulumi from "@pulumi/pulumi";
import { Program } from "@stackyard/sdk";
const text = new pulumi.Config().require("text");
const outputs: Record<string, unknown> = {};
for (const name of text === "none" ? [] : ["yaml", "typescript", "python", "go"]) {
  const child = new Program(name, { source: "../" + name, config: { name, text } });
  outputs[name] = child.output<string>("echo");
  if (name === "yaml") outputs.hidden = child.output("hidden");
}
const inputs = { source: "../plain", config: { name: "stack", text }, outputs: undefined };
outputs.stack = (new pulumi.ComponentResource("pulumi:pulumi:Stack", "stack", inputs, {}, true) as any).outputs.echo;
export = outputs;`},
		"python": testkit.Merge(files{"requirements.txt": testkit.Repo("sdk", "python") + "\n"}, pythonProgram("root", `
from stackyard import Program
text = pulumi.Config().require("text")
for name in [] if text == "none" else ["yaml", "typescript", "python", "go"]:
    child = Program(name, source="../" + name, config={"name": name, "text": text})
    pulumi.export(name, child.output("echo"))
    if name == "yaml":
        pulumi.export("hidden", child.output("hidden"))
inputs = {"source": "../plain", "config": {"name": "stack", "text": text}, "outputs": None}
pulumi.export("stack", pulumi.ComponentResource("pulumi:pulumi:Stack", "stack", inputs, remote=True).outputs["echo"])`)),
		"go": testkit.Merge(goModule, files{"Pulumi.yaml": "name: root\nruntime: go\n", "main.go": `package main
import (
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi/config"
	stackyard "github.com/stackyard-dev/stackyard/sdk/go"
)
func main() {
	pulumi.Run(func(ctx *pulumi.Context) error {
		text := config.Require(ctx, "text")
		settings := func(name string) pulumi.Map { return pulumi.ToMap(map[string]any{"name": name, "text": text}) }
		for _, name := range []string{"yaml", "typescript", "python", "go"} {
			if text != "none" {
				child, err := stackyard.NewProgram(ctx, name, &stackyard.ProgramArgs{Source: pulumi.String("../" + name), Config: settings(name)})
				if err != nil {
					return err
				}
				ctx.Export(name, child.Output("echo"))
				if name == "yaml" {
					ctx.Export("hidden", child.Output("hidden"))
				}
			}
		}
		var stack stackyard.Program
		err := ctx.RegisterRemoteComponentResource("pulumi:pulumi:Stack", "stack", pulumi.Map{"source": pulumi.String("../plain"), "config": settings("stack")}, &stack)
		ctx.Export("stack", stack.Output("echo"))
		return err
	})
}`}),
	}
}

func yamlParent(languages []string) files {
	const instance = "\t%s: {type: '%s', properties: {source: ../%s, config: {name: %[1]s, text: '${text}'}}}\n"
	resources, outputs := fmt.Sprintf(instance, "stack", "pulumi:pulumi:Stack", "plain"), "\tstack: ${stack.outputs.echo}\n"
	for _, name := range languages {
		resources += fmt.Sprintf(instance, name, "stackyard:index:Program", name)
		outputs += fmt.Sprintf("\t%s: ${%[1]s.outputs.echo}\n", name)
		if name == "yaml" {
			outputs += "\thidden: ${yaml.outputs.hidden}\n"
		}
	}
	return yamlProgram("root", "config:\n\ttext: {type: string}\nresources:\n"+resources+"outputs:\n"+outputs)
}

func TestEveryLanguageRunsEveryOther(t *testing.T) {
	t.Parallel()
	for language, parent := range parents(t) {
		t.Run(language, func(t *testing.T) {
			t.Parallel()
			m := testkit.New(t)
			m.Write("root", parent)
			m.Write("plain", fileChild)
			for name, child := range children(t) {
				m.Write(name, child)
			}
			requireAll := func(report testkit.Report, text string) {
				t.Helper()
				outputs, deployed := map[string]any{"hidden": "[secret]"}, files{}
				for _, name := range append([]string{"stack"}, languages...) {
					outputs[name], deployed[name+".txt"] = text, text
				}
				require.Equal(t, outputs, report.Outputs)
				require.Equal(t, deployed, m.Deployed(stack))
			}

			created := m.Up("root", "-c", "text=one")
			requireAll(created, "one")
			require.Equal(t, map[string]int{"create": 1 + 5*3}, created.Changes)
			for _, name := range append([]string{"stack"}, languages...) {
				file := m.Resource(stack, "::stackyard:index:Program$stackyard:scope:"+name+"$stackyard:index:File::file")
				require.True(t, strings.HasSuffix(string(file.Parent), "::scope"))
			}
			require.EqualValues(t, urn("pulumi:pulumi:Stack::root-dev"), m.Resource(stack, "::stackyard:index:Program::stack").Parent)

			require.Equal(t, map[string]int{"same": 16}, m.Do("preview", "root", "-s", "dev").Changes)

			changed := m.Up("root", "-c", "text=two")
			requireAll(changed, "two")
			require.Equal(t, []string{"same", "update"}, steps(changed))

			if language == "yaml" {
				m.Write("root", yamlParent(nil))
			}
			require.Equal(t, 4*3, m.Up("root", "-c", "text=none").Changes["delete"])
			require.Equal(t, files{"stack.txt": "none"}, m.Deployed(stack))
		})
	}
}

func TestNestThreeDeepInThreeLanguages(t *testing.T) {
	m := machine(t, calling("{text: deep}", "outputs:\n\techo: ${child.outputs.echo}"), jsProgram("middle", `
exports.echo = new Program("inner", { source: "./inner", config: { text: config.require("text") + "er" } }).output("echo");`))
	m.Write("root/child/inner", pythonProgram("inner", `
inputs = {"source": "../../leaf", "config": {"text": pulumi.Config().require("text") + " still"}, "outputs": None}
pulumi.export("echo", pulumi.ComponentResource("pulumi:pulumi:Stack", "leaf", inputs, remote=True).outputs["echo"])`))
	m.Write("root/leaf", fileChild)

	require.Equal(t, map[string]any{"echo": "deeper still"}, m.Up("root").Outputs)
	const level = "stackyard:index:Program$stackyard:scope:"
	m.Resource(stack, "::"+level+"child$"+level+"inner$"+level+"leaf$stackyard:index:File::file")

	// No source, and no sub-program runs.
	require.Equal(t, map[string]int{"delete": 8}, m.Do("destroy", "-s", stack).Changes)
	require.Empty(t, m.Deployed(stack))
}

func TestChildOnAnOfficialPlugin(t *testing.T) {
	m := machine(t, calling("{text: official}", "outputs:\n\techo: ${child.outputs.echo}"), fileChild)
	m.AddOfficialHosts()
	m.Env["STACKYARD_LANGUAGE_HOSTS"] = "official"
	require.Equal(t, map[string]any{"echo": "official"}, m.Up("root").Outputs)
	require.Equal(t, files{"child.txt": "official"}, m.Deployed(stack))
}

func TestExamplePlatform(t *testing.T) {
	t.Parallel()
	m := testkit.New(t)
	m.Write("platform", testkit.Example(t, "platform"))
	m.Up("platform")
	const url = "DATABASE_URL=postgres://localhost:5432/main\n"
	require.Equal(t, files{"main.conf": "port = 5432\n", "shop.env": url, "blog.env": url}, m.Deployed("platform/dev"))
}
