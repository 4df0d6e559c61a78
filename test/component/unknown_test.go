package component_test

import (
	"crypto/sha256"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/stackyard-dev/stackyard/internal/run"
	"github.com/stackyard-dev/stackyard/internal/testkit"
)

// lateConfig gives the child a value that a preview of any change cannot know.
func lateConfig(value string) files {
	return calling(`{text: "${upstream.late}"}`, "\tupstream: {type: probe:index:Thing, properties: {value: "+value+"}}")
}

func serverChild(properties string) files {
	return yamlProgram("child", "config: {text: {type: string}}\nresources: {db: {type: probe:index:Server, properties: {"+properties+"}}}")
}

// traced returns a function that gives all that providers have been sent since its last call.
func traced(t *testing.T, m *testkit.Machine) func() string {
	m.Env["PROBE_TRACE"] = m.Path("trace")
	return func() string {
		defer m.Write(".", files{"trace": ""})
		return testkit.Read(t, m.Path("trace"))
	}
}

func requireNoPlaceholder(t *testing.T, text string) {
	t.Helper()
	require.NotRegexp(t, `q7c1e|z3d8a`, text)
}

func TestEachLanguageIsPreviewedThroughUnknownConfig(t *testing.T) {
	m := machine(t, nil, nil)
	resources, outputs := "resources:\n\tupstream: {type: probe:index:Thing, properties: {value: '${text}'}}\n", "outputs:\n"
	for _, language := range languages {
		m.Write(language, children(t)[language])
		resources += fmt.Sprintf("\t%s: {type: stackyard:index:Program, properties: {source: ../%[1]s, config: {name: '%[1]s-${upstream.late}', text: x}}}\n", language)
		outputs += fmt.Sprintf("\t%s: ${%[1]s.outputs.echo}\n", language)
	}
	m.Write("root", yamlProgram("root", resources+outputs))

	first := m.Do("up", "root", "-s", "dev", "-c", "text=one")
	require.Contains(t, first.Log, fmt.Sprintf("+ %d to create", first.Changes["create"]))
	previewed := m.Do("preview", "root", "-s", "dev", "-c", "text=two", "--diff")
	require.Equal(t, 4, previewed.Changes["replace"], previewed.Log)
	require.Equal(t, first.Outputs, previewed.Outputs, "what does not come from the unknown value is known")
	require.Empty(t, previewed.OutputChanges)
	requireNoPlaceholder(t, first.Log+previewed.Log)
}

func TestWhatAProgramMakesOfAPlaceholderIsUnknownToo(t *testing.T) {
	child := jsProgram("child", `
const url = config.require("url"), hash = require("crypto").createHash("sha256").update(url).digest("hex");
pulumi.runtime.registerResourceTransform(({ props, opts }) => ({ props: { ...props, tagged: hash.slice(0, 9) }, opts }));
thing("derived", { value: { fixed: "kept", hash, host: new URL(url).hostname, next: config.requireNumber("port") + 1, zones: config.requireObject("zones") } });
const echo = (value) => pulumi.runtime.invoke("probe:index:echo", { value }).then((result) => result.value);
thing("invoked", { value: { known: echo("plain"), late: echo(url) } });
const fs = require("fs");
fs.rmSync("build", { recursive: true, force: true }); fs.mkdirSync("build"); fs.writeFileSync("build/app.conf", url);
thing("written", { value: { read: fs.readFileSync("build/app.conf", "utf8"), here: __filename }, asset: new pulumi.asset.FileAsset("build/app.conf") });
fs.writeFileSync("fixed.conf", "fixed");
thing("named", { path: "build/app.conf" });
thing("alike", { value: { fixedText: pulumi.runtime.invoke("probe:index:echo", { path: "fixed.conf" }).then((result) => result.value) } });
thing("compared", { value: { large: config.requireNumber("port") > 100 } });
console.log("always said"); console.log("said of", url);
exports.size = url.length;
exports.fixed = "kept";`)
	child["Pulumi.yaml"] += "config:\n  port: {type: integer}\n  zones: {type: array, items: {type: string}}\n"
	late := func(name, value string) string {
		return "\t" + name + ": {type: probe:index:Thing, properties: {value: " + value + "}}\n"
	}
	root := func(url, port, zones string) files {
		return calling(`{url: "${url.late}", port: "${port.late}", zones: "${zones.late}"}`,
			late("url", url)+late("port", port)+late("zones", zones)+"outputs: {size: '${child.outputs.size}', fixed: '${child.outputs.fixed}'}")
	}
	const deployedURL = "postgres://first-host/db"
	m := machine(t, root(deployedURL, "5432", "[a, b]"), child)
	sent := traced(t, m)

	for _, isNew := range []bool{true, false} {
		previewed := m.Do("preview", "root", "-s", "dev", "--diff")
		require.Empty(t, previewed.Unpreviewed, previewed.Log)
		require.Equal(t, map[string]any{"size": "[unknown]", "fixed": "kept"}, previewed.Outputs)
		require.Contains(t, previewed.Log, "always said")
		require.NotContains(t, previewed.Log, "said of")
		requireNoPlaceholder(t, previewed.Log+sent())
		for _, name := range []string{"hash", "host", "next", "zones", "late", "tagged", "read", "asset", "large", "path"} {
			require.Regexp(t, name+` *: (.* => )?\[unknown\]`, previewed.Log)
		}
		require.NotRegexp(t, `here *: .*unknown`, previewed.Log)
		if isNew {
			require.Regexp(t, `known *: "plain"`, previewed.Log)
			require.Regexp(t, `fixedText *: "fixed"`, previewed.Log)
			require.NoFileExists(t, m.Path("root/child/build/app.conf"))
			m.Up("root")
			require.Contains(t, sent(), fmt.Sprintf("%x", sha256.Sum256([]byte(deployedURL))))
			m.Write("root", root("postgres://second-host/db", "5433", "[c]"))
		} else {
			require.Equal(t, []run.Diff{{Path: "size", Old: new("24"), New: new("[unknown]")}}, previewed.OutputChanges)
			require.Equal(t, deployedURL, testkit.Read(t, m.Path("root/child/build/app.conf")))
		}
	}
}

func TestAPlaceholderIsWrittenToNoRealFile(t *testing.T) {
	m := machine(t, lateConfig("one"), pythonProgram("child", `
import pathlib, tempfile
text = pulumi.Config().require("text")
for name, path, content in [
    ("linked", ".env", text), ("rooted", pulumi.get_root_directory() + "/rooted", text),
    ("temporary", tempfile.gettempdir() + "/app.json", text), ("above", "../fixed", "fixed"),
]:
    pathlib.Path(path).write_text(content)
    pulumi.CustomResource("probe:index:Thing", name, {name: pulumi.FileAsset(path)})
`))
	m.Env["TMPDIR"] = m.Path("tmp")
	m.Write(".", files{"root/child/.env.local": "the user's", "tmp/app.json": "the user's"})
	require.NoError(t, os.Symlink(".env.local", m.Path("root/child/.env")))

	previewed := m.Do("preview", "root", "-s", "dev", "--diff")
	require.Empty(t, previewed.Unpreviewed, previewed.Log)
	for _, name := range []string{"linked", "rooted", "temporary"} {
		require.Regexp(t, name+`: \[unknown\]`, previewed.Log)
	}
	require.Contains(t, previewed.Log, "above: asset(file:")
	require.Equal(t, "the user's", testkit.Read(t, m.Path("root/child/.env.local")))

	m.Write("root/child", pythonProgram("child", `open("../fixed", "w").write(pulumi.Config().require("text"))`))
	previewed = m.Do("preview", "root", "-s", "dev")
	require.Len(t, previewed.Unpreviewed, 1)
	require.Contains(t, previewed.Log, "Permission denied: '../fixed'")
	requireNoPlaceholder(t, fmt.Sprint(testkit.ReadTree(t, m.Dir)))

	m.Write("root/child", pythonProgram("child", "mistyped()"))
	require.Contains(t, m.Fail("preview", "root", "-s", "dev"), "NameError: name 'mistyped' is not defined")
}

func TestAReplacementThroughUnknownConfigNeedsNoAcceptance(t *testing.T) {
	m := machine(t, lateConfig("one"), serverChild(`zone: "in-${text}"`))
	m.Up("root")
	made := m.Servers()
	m.Write("root", lateConfig("two"))
	require.Regexp(t, `Server db replace`, m.Do("up", "root", "-s", "dev").Log)
	require.Len(t, m.Servers(), 1)
	require.NotEqual(t, made, m.Servers())

	m.Write("root", files{"Pulumi.yaml": lateConfig("three")["Pulumi.yaml"] + "outputs: {id: '${child.outputs.idd}'}"})
	require.Contains(t, m.Fail("preview", "root", "-s", "dev"), "has no export idd")
}

func TestAProgramThatCannotBePreviewedIsAcceptedFirst(t *testing.T) {
	t.Parallel()
	for why, body := range map[string]string{
		"it names a resource by that":         `inGroup("db-" + text);`,
		"that decides which resources it has": `inGroup(text === "one" ? "db-one" : "db-two");`,
		"(Error: no such tier: [unknown])":    `if (text.length > 3) throw new Error("no such tier: " + text.slice(0, 7)); inGroup("db-" + text);`,
	} {
		t.Run(why, func(t *testing.T) {
			m := machine(t, lateConfig("one"), jsProgram("child", `const text = config.require("text"); 
const parent = new pulumi.ComponentResource("test:index:Group", "group", {}, { transforms: [({ props, opts }) => ({ props, opts })] });
const inGroup = (name) => parent.urn.apply(() => thing(name, {}, { parent }));
thing("fixed").urn.apply(() => { `+body+` });`))
			up := []string{"up", "root", "-s", "dev", "--yes"}
			// A new program has nothing at risk.
			m.Run(up...)
			made := m.ProbeLog()

			m.Write("root", lateConfig("two"))
			printed := m.Fail(up...)
			require.Contains(t, printed, why)
			require.Contains(t, printed, "The update may replace or delete its fixed (probe:index:Thing), db-one")
			require.Contains(t, printed, "child could not be previewed")
			require.Contains(t, printed, "pass --allow-unpreviewed")
			require.NotContains(t, printed, "to delete")
			requireNoPlaceholder(t, printed)
			require.Equal(t, made, m.ProbeLog(), "no step is taken")

			m.Run(append(up, "--allow-unpreviewed")...)
			require.Equal(t, append(made, "update upstream", "create db-two", "delete db-one"), m.ProbeLog())
		})
	}
}

func TestDynamicResourcesAndSDKsKeepWhatIsKnown(t *testing.T) {
	m := machine(t, jsProgram("root", `
const child = new Program("child", { source: "./child", config: { text: thing("upstream", { value: config.require("text") }).late } });
new pulumi.CustomResource("probe:index:Server", "db", { zone: child.output("fixed") }, { protect: true });`), jsProgram("child", `
const provider = {
  async create() { return { id: "one" }; },
  async diff(id, olds, news) { return { changes: true, replaces: ["text"] }; },
};
new (class extends pulumi.dynamic.Resource {})(provider, "dynamic", { text: config.require("text") });
exports.fixed = "north";
exports.echo = config.require("text");`))
	m.Up("root", "-c", "text=one")
	previewed := m.Do("preview", "root", "-s", "dev", "-c", "text=two")
	require.Empty(t, previewed.Unpreviewed)
	require.Equal(t, 1, previewed.Changes["replace"], previewed.Log)

	// No value can cure this, so it is not blamed on the placeholder.
	m.Write("root/child", jsProgram("child", `console.log(config.require("text").slice(0, 7)); config.require("forgotten");`))
	printed := m.Fail("preview", "root", "-s", "dev", "-c", "text=two")
	require.Contains(t, printed, "Give forgotten in the `config` of child")
	requireNoPlaceholder(t, printed)
}

func TestWhatAProviderWithUnknownSettingsCannotCompareIsAtRisk(t *testing.T) {
	m := machine(t, lateConfig("one"), yamlProgram("child", `
config: {text: {type: string}}
resources:
	own: {type: pulumi:providers:probe, properties: {profile: "${text}"}}
	moved: {type: probe:index:Server, properties: {zone: "${text}"}, options: {provider: "${own}"}}
	asked:
		type: probe:index:Server
		properties: {zone: {fn::invoke: {function: probe:index:echo, return: where, options: {provider: "${own}"}}}}
		options: {provider: "${own}"}
	unchanged: {type: probe:index:Server, properties: {zone: north}, options: {provider: "${own}"}}`))
	m.Up("root")
	m.Write("root", lateConfig("two"))
	require.Contains(t, m.Fail("up", "root", "-s", "dev", "--yes"), "The update may replace or delete its asked (probe:index:Server), moved (probe:index:Server). To accept")
	require.Equal(t, 2, m.Do("up", "root", "-s", "dev", "--allow-unpreviewed").Changes["replace"])
}

func TestARootProgramIsPreviewedThroughUnknownConfig(t *testing.T) {
	m := machine(t, yamlProgram("root", `
config: {text: {type: string}, size: {type: integer}, file: {type: string}}
variables: {content: {fn::readFile: "${file}"}}
resources:
	db: {type: probe:index:Server, properties: {zone: "in-${text}"}}
	thing: {type: probe:index:Thing, properties: {value: "${size}"}}
	child: {type: stackyard:index:Program, properties: {source: ./child, config: {text: "${text}"}}}
outputs: {echo: "${child.outputs.echo}", size: "${size}"}`), fileChild)
	m.Up("root", "-c", "text=one", "-c", "size=3", "-c", "file=Pulumi.yaml", "-c", "probe:region=north")
	sent, saved := traced(t, m), testkit.Read(t, m.Path("root"), "Pulumi.dev.yaml")

	previewed := m.Do("preview", "root", "-s", "dev", "--unknown", "text", "-c", "size=4")
	require.Equal(t, map[string]int{"replace": 1, "update": 3, "same": 2}, previewed.Changes, previewed.Log)
	require.Equal(t, []run.Diff{{Path: "echo", Old: new("one"), New: new("[unknown]")}, {Path: "size", Old: new("3"), New: new("4")}}, previewed.OutputChanges)
	require.Regexp(t, `echo: one => \[unknown\]`, previewed.Log)
	requireNoPlaceholder(t, previewed.Log+sent())

	previewed = m.Do("preview", "root", "-s", "dev", "--unknown", "probe:region", "--diff")
	require.Empty(t, previewed.Unpreviewed)
	require.NotContains(t, previewed.Log, "04da6b54")

	previewed = m.Do("preview", "root", "-s", "dev", "--unknown", "file")
	require.Len(t, previewed.Unpreviewed, 1)
	require.Len(t, previewed.Unpreviewed[0].AtRisk, 3)
	require.Contains(t, previewed.Log, "root could not be previewed")
	require.NotContains(t, strings.ToLower(previewed.Log), "failed")
	require.Zero(t, previewed.Changes["delete"])
	require.Equal(t, saved, testkit.Read(t, m.Path("root"), "Pulumi.dev.yaml"))
}
