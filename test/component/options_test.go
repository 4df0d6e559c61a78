package component_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/stackyard-dev/stackyard/internal/testkit"
)

func requireOrder(t *testing.T, log []string, lines ...string) {
	t.Helper()
	require.Equal(t, lines, slices.DeleteFunc(slices.Clone(log), func(line string) bool { return !slices.Contains(lines, line) }))
}

func TestInstancesRunSideBySide(t *testing.T) {
	gate := testkit.NewGate(t)
	m := machine(t, yamlProgram("root", `
resources:
	a: {type: stackyard:index:Program, name: "eu west", properties: {source: ./child, config: {gate: "${gate}"}}}
	b: {type: stackyard:index:Program, name: "eu_20west", properties: {source: ./child, config: {gate: "${gate}"}}}
	c: {type: stackyard:index:Program, name: "ü$*:", properties: {source: ./child, config: {gate: "${gate}"}}}`), yamlProgram("child", `
resources:
	thing: {type: probe:index:Thing, properties: {gate: "${gate}"}}`))

	wait := m.Start(m.Command("up", "root", "-s", "dev", "--skip-preview", "-c", "gate="+gate.URL))
	for range 3 {
		gate.Await()
	}
	gate.Open()
	output := wait()
	require.Zero(t, output.Status, "%s", output)
	for _, encoded := range []string{"eu_20west", "eu_5F20west", "_C3_BC_24_2A_3A"} {
		m.Resource(stack, "$stackyard:scope:"+encoded+"$probe:index:Thing::thing")
	}
}

func TestCreatesAndDeletesFollowDependencies(t *testing.T) {
	m := machine(t, calling(`{text: "${input.late}"}`, `
		options: {dependsOn: ["${before}"]}
	before: {type: probe:index:Thing}
	input: {type: probe:index:Thing}
	after: {type: probe:index:Thing, properties: {value: "${child.outputs.echo}"}}`), thingChild)
	m.Up("root")
	m.Do("destroy", "-s", stack, "--skip-preview")
	for _, dependency := range []string{"before", "input"} {
		requireOrder(t, m.ProbeLog(),
			"create "+dependency, "create first", "create second", "create after",
			"delete after", "delete second", "delete first", "delete "+dependency)
	}
}

func TestProtectCoversTheChildren(t *testing.T) {
	m := machine(t, calling("{}", "\t\toptions: {protect: true}"), fileChild)
	m.Up("root")
	require.True(t, m.Resource(stack, "File::file").Protect)
	require.Contains(t, m.Fail("destroy", "-s", stack, "--yes"), "protected")
	require.Equal(t, files{"child.txt": "hello"}, m.Deployed(stack))

	m.Write("root", calling("{}", "\t\toptions: {retainOnDelete: true}"))
	m.Up("root")
	m.Do("destroy", "-s", stack, "--skip-preview")
	require.Equal(t, files{"child.txt": "hello"}, m.Deployed(stack), "retained")
}

func TestTransformsReachWhatTheyShould(t *testing.T) {
	const suffix = `
const suffix = (text) => ({ type, props, opts }) =>
  type === "probe:index:Thing" ? { props: { ...props, value: pulumi.concat(props.value, text) }, opts } : undefined;`
	m := machine(t, jsProgram("root", suffix+`
pulumi.runtime.registerResourceTransform(suffix(" root"));
const child = new Program("child", { source: "./child", config: { "probe:region": "south" } }, { transforms: [suffix(" caller")] });
exports.child = child.outputs;
exports.after = thing("after", { value: child.outputs.apply(() => "after") }).value;
exports.invoked = child.outputs.apply(() => pulumi.runtime.invoke("probe:index:echo", { value: "root" })).value;`),
		jsProgram("child", suffix+`
pulumi.runtime.registerResourceTransform(suffix(" child"));
pulumi.runtime.registerInvokeTransform(({ args, opts }) => ({ args: { value: args.value + " child" }, opts }));
const group = new pulumi.ComponentResource("test:index:Group", "group");
const deep = thing("deep", { value: "deep" }, { parent: group, transforms: [suffix(" own")] });
exports.deep = deep.value;
exports.where = deep.where;
exports.invoked = deep.id.apply(() => pulumi.runtime.invoke("probe:index:echo", { value: "invoked" })).value;
exports.nested = new Program("nested", { source: "../nested" }).output("echo");`))
	m.Write("root/nested", thingChild)

	require.Equal(t, map[string]any{
		"child": map[string]any{
			"deep": "deep own child caller root", "where": "/south", "invoked": "invoked child",
			"nested": "hello child caller root child caller root",
		},
		"after": "after root", "invoked": "root",
	}, m.Up("root").Outputs)
}

func TestRenamedInstanceReplacesNothing(t *testing.T) {
	root := func(body string) files {
		return jsProgram("root", `const args = { source: "./child", config: { "probe:region": "south" } };`+body)
	}
	m := machine(t, root(`new Program("old", args);`), yamlProgram("child", `
resources:
	old-thing: {type: probe:index:Thing}
	nested: {type: stackyard:index:Program, properties: {source: ../nested}}`))
	m.Write("root/nested", thingChild)
	m.Up("root")
	created := m.ProbeLog()

	m.Write("root", root(`new Program("new", args, { aliases: [{ name: "old" }] });`))
	require.Equal(t, onlySame, steps(m.Up("root")))
	m.Resource(stack, "$stackyard:scope:new$probe:index:Thing::old-thing")

	m.Write("root", root(`
const parent = new pulumi.ComponentResource("test:index:Group", "group");
new Program("moved", args, { parent, aliases: [{ name: "new", parent: pulumi.rootStackResource }] });`))
	require.Equal(t, map[string]int{"create": 1, "same": 8}, m.Up("root").Changes)

	// The engine renames a child whose name starts with its parent's.
	m.Write("root", root(`
const parent = new pulumi.ComponentResource("test:index:Group", "group");
new Program("group-db", args, { parent, aliases: [{ name: "moved" }] });`))
	m.Up("root")
	m.Write("root", root(`
const parent = new pulumi.ComponentResource("test:index:Group", "team", {}, { aliases: [{ name: "group" }] });
new Program("team-db", args, { parent });`))
	require.Equal(t, onlySame, steps(m.Up("root")))
	require.Equal(t, created, m.ProbeLog())
}

func TestAliasesInsideAChildStayInside(t *testing.T) {
	m := machine(t, jsProgram("root", `
thing("top");
for (const name of ["a", "b"]) new Program(name, { source: "./child" });`),
		jsProgram("child", `thing("top"); thing("byUrn"); thing("byName");`))
	m.Up("root")
	created := m.ProbeLog()

	m.Write("root/child", jsProgram("child", `
const parent = new pulumi.ComponentResource("test:index:Group", "group");
thing("top", {}, { parent, aliases: [{ parent: pulumi.rootStackResource }] });
thing("renamed", {}, { aliases: ["urn:pulumi:dev::child::probe:index:Thing::byUrn"] });
thing("renamedToo", {}, { aliases: [{ name: "byName" }] });`))
	require.Equal(t, map[string]int{"create": 2, "same": 12}, m.Up("root").Changes)
	require.Equal(t, created, m.ProbeLog())
}

// hookChild gives each of its resources hooks of one name. With the config value "drop", it has one resource fewer.
var hookChild = jsProgram("child", `
const name = config.require("name");
const hook = (event) => new pulumi.ResourceHook(event, (args) => note(name + " " + event + " " + args.name));
const hooks = { afterCreate: [hook("created")], beforeDelete: [hook("deleting")] };
thing("kept", {}, { hooks });
if (!config.getBoolean("drop")) thing("dropped", {}, { hooks });`)

var hookRoot = yamlProgram("root", `
config:
	drop: {type: boolean, default: false}
resources:
	a: {type: stackyard:index:Program, properties: {source: ./child, config: {name: a, drop: "${drop}"}}}
	b: {type: stackyard:index:Program, properties: {source: ./child, config: {name: b}}}`)

func TestHooksRunInTheirOwnInstance(t *testing.T) {
	m := machine(t, hookRoot, hookChild)
	m.Up("root")
	require.Subset(t, m.ProbeLog(), []string{"a created kept", "a created dropped", "b created kept", "b created dropped"})

	m.Up("root", "-c", "drop=true")
	requireOrder(t, m.ProbeLog(), "a deleting dropped", "delete dropped")
	require.NotContains(t, m.ProbeLog(), "b deleting dropped")

	renamed := strings.Replace(hookRoot["Pulumi.yaml"], "config: {name: b}}", "config: {name: b, drop: true}}, name: c, options: {aliases: [{name: b}]}", 1)
	m.Write("root", files{"Pulumi.yaml": renamed})
	m.Up("root")
	require.Contains(t, m.ProbeLog(), "b deleting dropped")

	require.Contains(t, m.Fail("destroy", "root", "-s", "dev", "--yes"), "--run-program")
	m.Do("destroy", "root", "-s", "dev", "--run-program", "--skip-preview")
	require.Subset(t, m.ProbeLog(), []string{"a deleting kept", "b deleting kept"})
}

func TestAssetsAreRelativeToTheChild(t *testing.T) {
	child := jsProgram("child", `
const made = thing("page", {
  asset: new pulumi.asset.FileAsset("page.txt"),
  value: new pulumi.asset.AssetArchive({ inner: new pulumi.asset.FileArchive("site") }),
});
exports.text = made.assetText;
exports.path = made.asset.apply((asset) => asset.path);`)
	child["page.txt"], child["site/index.html"] = "the child's", "one"
	m := machine(t, testkit.Merge(calling("{}", "outputs:\n\tchild: ${child.outputs}"), files{"page.txt": "the root's"}), child)
	require.Equal(t, map[string]any{"text": "the child's", "path": "page.txt"}, m.Up("root").Outputs["child"])

	m.Write("root/child", files{"site/index.html": "two"})
	require.Equal(t, 1, m.Up("root").Changes["update"])
}

var dynamicChild = testkit.Merge(files{"helper.js": `exports.word = "from the child's folder";`}, jsProgram("child", `
const provider = {
  async configure(request) { this.text = request.config.require("text"); },
  async create() { return { id: "one", outs: { made: this.text + " " + require(process.cwd() + "/helper.js").word } }; },
  async delete() { require("fs").appendFileSync(process.env.PROBE_LOG, "dynamic delete\n"); },
};
exports.made = new (class extends pulumi.dynamic.Resource {})(provider, "dynamic", { made: undefined }).made;`))

func TestDynamicProvidersRunWithTheChild(t *testing.T) {
	m := machine(t, calling("{text: js}", `
	python: {type: stackyard:index:Program, properties: {source: ./python, config: {text: py}}}
outputs:
	made: ["${child.outputs.made}", "${python.outputs.made}"]`), dynamicChild)
	m.Write("root/python", pythonProgram("snake", `
import os
class Provider(pulumi.dynamic.ResourceProvider):
    def configure(self, request):
        self.text = request.config.require("text")
    def create(self, props):
        return pulumi.dynamic.CreateResult("one", {"made": self.text + " in " + os.path.basename(os.getcwd())})
class Made(pulumi.dynamic.Resource):
    pass
pulumi.export("made", Made(Provider(), "dynamic", {"made": None}).made)`))
	require.Equal(t, []any{"js from the child's folder", "py in python"}, m.Up("root").Outputs["made"])

	require.Contains(t, m.Fail("destroy", "-s", stack, "--yes"), "name the source of root/dev")
	m.Do("destroy", "root", "-s", "dev", "--skip-preview")
	require.Equal(t, []string{"dynamic delete"}, m.ProbeLog())
}

func TestTargetAndRefresh(t *testing.T) {
	m := machine(t, yamlProgram("root", `
resources:
	a: {type: stackyard:index:Program, properties: {source: ./child, config: {name: a, text: "${text}"}}}
	b: {type: stackyard:index:Program, properties: {source: ./child, config: {name: b, text: "${text}"}}}`), fileChild)
	m.Up("root", "-c", "text=one")

	m.Up("root", "-c", "text=two", "--target", urn("stackyard:index:Program::a"), "--target-dependents")
	require.Equal(t, files{"a.txt": "two", "b.txt": "one"}, m.Deployed(stack))
	m.Up("root", "--target", urn("stackyard:index:Program$stackyard:scope:b$stackyard:index:File::file"))
	require.Equal(t, files{"a.txt": "two", "b.txt": "two"}, m.Deployed(stack))
	m.Up("root")

	m.Write("../user/.stackyard/files/root/dev", files{"a.txt": "drifted"})
	require.Equal(t, 1, m.Do("refresh", "-s", stack, "--skip-preview").Changes["update"])
	m.Do("refresh", "root", "-s", "dev", "--run-program", "--skip-preview", "--expect-no-changes")
	m.Up("root")
	require.Equal(t, files{"a.txt": "two", "b.txt": "two"}, m.Deployed(stack))
}
