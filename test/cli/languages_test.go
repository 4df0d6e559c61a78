package cli_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/stackyard-dev/stackyard/internal/source/sourcetest"
	"github.com/stackyard-dev/stackyard/internal/testkit"
)

// awkward are values that a careless parser would change.
var awkward = []string{"007", "1e3", "no", "1.10", `"quoted" 'twice' ${x} \n`, "two\nlines\n", "naïve ☃ 日本"}

func TestLifeCycleInEachLanguage(t *testing.T) {
	t.Parallel()
	for language, breakage := range map[string]struct{ file, old, broken, cause string }{
		"yaml":       {"Pulumi.yaml", "fn::readFile: style.css", "fn::readFile: gone.css", "gone.css"},
		"typescript": {"index.ts", "const index", "throw new Error('broken ' + 'here');\nconst index", "broken here"},
		"python":     {"__main__.py", "page = ", "raise ValueError('broken ' + 'here')\npage = ", "broken here"},
		"go":         {"main.go", `"index.html"`, `"../index.html"`, "inside the stack's folder"},
	} {
		t.Run(language, func(t *testing.T) {
			example, stack := testkit.Example(t, language), "hello-"+language+"/dev"
			m := machine(t, example)

			created := m.Do("up", "app", "-s", "dev")
			require.Equal(t, filepath.Join(m.Home, "files", stack, "index.html"), created.Outputs["page"])
			require.Contains(t, m.Deployed(stack)["index.html"], "<h1>Hello from Stackyard</h1>")
			require.NotContains(t, strings.ToLower(created.Log), "warning")
			require.Equal(t, map[string]int{"same": created.Changes["create"]}, m.Up("app").Changes)

			title := strings.Join(awkward, "")
			require.Equal(t, 1, m.Up("app", "-c", "title="+title).Changes["update"])
			deployed := m.Deployed(stack)
			require.Contains(t, deployed["index.html"], "<h1>"+title+"</h1>")

			after := testkit.ReadTree(t, m.Path("app"))
			require.Contains(t, after["Pulumi.dev.yaml"], "encryptionsalt")
			for path := range after {
				if path == "Pulumi.dev.yaml" || strings.HasPrefix(path, "__pycache__/") {
					delete(after, path)
				}
			}
			require.Equal(t, example, after, "the source is never edited")

			m.Write("app", files{breakage.file: strings.Replace(example[breakage.file], breakage.old, breakage.broken, 1)})
			require.Contains(t, m.FailUp("app"), breakage.cause)
			require.Equal(t, deployed, m.Deployed(stack))

			require.NoError(t, os.RemoveAll(m.Path("app")))
			m.Env["PATH"] = ""
			require.Equal(t, map[string]int{"delete": created.Changes["create"]}, m.Do("destroy", "-s", stack).Changes)
			require.Empty(t, m.Deployed(stack))
		})
	}
}

func TestYAMLConfigKeepsItsTextAndGetsItsType(t *testing.T) {
	declared, outputs, flags := "config:\n", "outputs:\n", []string{"-c", "count=3", "-c", "flag=true", "-c", `ports=["80"]`, "-c", "guessed=42"}
	expected := map[string]any{"typed": []any{3.0, true, "80", 42.0}}
	for i, value := range append([]string{"42", "true", `{"a":1}`}, awkward...) {
		key := string(rune('a' + i))
		declared, outputs = declared+"\t"+key+": {type: string}\n", outputs+"\t"+key+"Out: ${"+key+"}\n"
		expected[key+"Out"], flags = value, append(flags, "-c", key+"="+value)
	}
	for i, value := range awkward {
		key := "undeclared" + string(rune('a'+i))
		outputs, expected[key], flags = outputs+"\t"+key+": ${"+key+"}\n", value, append(flags, "-c", key+"="+value)
	}
	declared += "\tcount: {type: integer}\n\tflag: {type: boolean}\n\tports: {type: array, items: {type: string}}\n"
	m := machine(t, yamlProgram(declared+outputs+"\ttyped: ['${count}', '${flag}', '${ports[0]}', '${guessed}']"))
	require.Equal(t, expected, m.Up("app", flags...).Outputs)
}

func TestAKeyWithADotIsAPath(t *testing.T) {
	m := machine(t, yamlProgram(`
config:
	db.size: {type: integer}
	db.user: {type: string, default: ann}
	login.word: {type: string, secret: true}
outputs: {size: "${db.size}", user: "${db.user}", word: "${login.word}", flat: '${["login.word"]}'}`))
	want := map[string]any{"size": 3.0, "user": "ann", "word": "[secret]", "flat": "[secret]"}
	require.Equal(t, want, m.Up("app", "-c", "db.size=3", "-c", "login.word=hunter2").Outputs)
	require.Equal(t, want, m.Up("app").Outputs, "the values are kept")

	want["size"], want["user"] = 4.0, "bob"
	report := m.Up("app", "-c", `db={"size": 4, "user": "bob"}`, "--secret", `login={"word": "hunter3"}`)
	require.Equal(t, want, report.Outputs)
	require.NotContains(t, report.Log, "declares no parameter")
	m.Up("app", "-c", "login.word=hunter4")
	require.Equal(t, "hunter4", m.Up("app", "--show-secrets").Outputs["word"])
	m.RequireNowhere("hunter", m.Home)
}

// An interpreter that looks up a text's later references only once the first is known does so on
// another goroutine, while it is still adding names to the same map, and crashes at random.
func TestYAMLLooksUpAllReferencesOfATextAtOnce(t *testing.T) {
	variables := "variables:\n\thidden: {fn::secret: x}\n\tzones: [a]\n"
	for i := range 400 {
		variables += fmt.Sprintf("\ttext%d: '%s'\n", i, strings.Repeat("${hidden}", 6))
	}
	m := machine(t, yamlProgram(variables+"outputs: {last: {fn::unsecret: '${text399}'}}"))
	require.Equal(t, "xxxxxx", m.Up("app").Outputs["last"])

	// The crash is only likely. This shows its cause for certain: the ID is unknown in a preview.
	m.Write("app", yamlProgram(variables+"resources: {db: {type: probe:index:Thing}}\noutputs: {address: '${db.id} in ${zones[1]}'}"))
	require.Contains(t, m.Fail("preview", "app", "-s", stack), "list index 1 out-of-bounds")
}

func TestYAMLReadsAResourceWhoseIDIsUnknown(t *testing.T) {
	body := `
resources:
	db: {type: probe:index:Thing, properties: {value: orders}}
	found: {type: probe:index:Thing, get: {id: "${db.late}"}}
	web: {type: probe:index:Thing, properties: {value: "${db.late} at ${found.where}"}}
`
	m := machine(t, testkit.Merge(
		yamlProgram(body+"\tchild: {type: stackyard:index:Program, properties: {source: ./child}}\noutputs: {said: '${web.value}'}"),
		files{"child/Pulumi.yaml": yamlProgram(body)["Pulumi.yaml"]}))
	require.Equal(t, "orders at /", m.Do("up", "app", "-s", "dev").Outputs["said"])
	require.Empty(t, m.Resource(stack, "::app::probe:index:Thing::web").StackTrace, "it would be the interpreter's")
}

func TestYAMLFilesThatAreMerged(t *testing.T) {
	m := machine(t, files{
		"Pulumi.yaml":    "name: app\nmain: src\nruntime: {name: yaml, options: {merge: true}}",
		"src/Main.yaml":  "resources: {db: {type: probe:index:Thing}}\noutputs: {said: '${word}', hidden: '${pin}'}",
		"src/inputs.yml": "config: {pin: {type: string, secret: true}}\nvariables: {word: {fn::readFile: word}}",
		"src/web.yaml":   "\ufeffresources:\r\n  web: {type: probe:index:Thing, options: {dependsOn: ['${db}']}}\r\n",
		"src/word":       "it ran",
		// These are not run.
		"src/._web.yaml": "\x00\x05\x16\x07", "src/Pulumi.prod.yaml": "config: {app:pin: other}",
	})
	report := m.Up("app", "-c", "pin=hunter2")
	require.Equal(t, map[string]any{"said": "it ran", "hidden": "[secret]"}, report.Outputs)
	require.Equal(t, map[string]int{"create": 3}, report.Changes)
	m.RequireNowhere("hunter2", m.Home)

	for text, cause := range map[string]string{
		"resources: {db: {type: probe:index:Thing}}": `"db" was already declared`,
		"resource: {web: {type: probe:index:Thing}}": `web.yaml: the key "resource" means nothing`,
		"# Nothing is left.":                         "web.yaml holds nothing",
		"pulumi: {requiredVersion: '>=99.0.0'}":      ">=99.0.0",
	} {
		m.Write("app", files{"src/web.yaml": text})
		require.Contains(t, m.FailUp("app"), cause)
	}
	m.Resource(stack, "::web")
}

func TestALargeYAMLProgramKeepsItsOrderAndItsErrors(t *testing.T) {
	program := func(rest string) files {
		text := "name: app\nruntime: yaml\nresources:\n  first.one: {type: pulumi:index:Stash, properties: {input: '${v249}'}}\nvariables:\n  v0: start\n"
		for i := 1; i < 250; i++ {
			text += fmt.Sprintf("  v%d: ${v%d}\n", i, i-1)
		}
		return files{"Pulumi.yaml": text + rest}
	}
	m := machine(t, program(""))
	for rest, cause := range map[string]string{
		"pulumi: {requiredVersion: '>=99.0.0'}": ">=99.0.0",
		"  a: ${b}\n  b: ${a}":                  "circular dependency",
		"  a: ${missing}":                       "missing",
	} {
		m.Write("app", program(rest))
		require.Contains(t, m.FailUp("app", "--skip-preview"), cause)
	}

	m.Write("app", program("pulumi: {requiredVersion: '>=3.0.0'}\noutputs: {last: '${v249}'}"))
	report := m.Up("app")

	require.Equal(t, map[string]any{"last": "start"}, report.Outputs)
	m.Resource(stack, "::first.one")
}

func TestRuntimeOptionsAndMain(t *testing.T) {
	t.Parallel()
	goMain := `package main
import "github.com/pulumi/pulumi/sdk/v3/go/pulumi"
func main() { pulumi.Run(func(ctx *pulumi.Context) error { ctx.Export("said", pulumi.String("it ran")); return nil }) }`
	for name, program := range map[string]files{
		"yaml main":            {"Pulumi.yaml": "name: app\nruntime: yaml\nmain: src", "src/Main.yaml": "outputs: {said: {fn::readFile: word}}", "src/word": "it ran"},
		"yaml between markers": {"Pulumi.yaml": "---\nname: app\nruntime: yaml\nresources: {}\n", "Main.yaml": "# Notes\n---\nresources: {a: {type: probe:index:Thing}}\noutputs: {said: it ran}\n---\n"},
		"yaml by a link":       testkit.Merge(yamlProgram("resources: {a: {type: probe:index:Thing}}\noutputs: {said: it ran}"), files{"Main.yaml": sourcetest.Symlink("Pulumi.yaml")}),
		"yaml compiler":        {"Pulumi.yaml": "name: app\nruntime: {name: yaml, options: {compiler: ./compile}}", "compile": "#!/bin/sh\necho \"{name: app, outputs: {said: it ran}}\""},
		"javascript with nodeargs": {
			"Pulumi.yaml":  "name: app\nmain: src/start.js\nruntime: {name: nodejs, options: {typescript: false, nodeargs: \"--title 'it ran'\"}}",
			"src/start.js": "exports.said = process.title;",
		},
		"ecmascript module": {"package.json": `{"type": "module", "main": "index.js"}`, "index.js": `export const said = await Promise.resolve("it ran");`},
		"tsconfig": {
			"Pulumi.yaml":   "name: app\nruntime: {name: nodejs, options: {tsconfig: other.json}}",
			"tsconfig.json": "not JSON", "other.json": `{"compilerOptions": {"target": "es2020"}}`, "index.ts": `export const said: string = "it ran";`,
		},
		"python file as main": {
			"Pulumi.yaml":  "name: app\nruntime: python\nmain: src/start.py",
			"src/start.py": "import pulumi, words\npulumi.export('said', words.SAID)", "src/words.py": "SAID = 'it ran'",
			"src/inspect.py": "raise SystemExit('this hides a module that the launcher needs')",
		},
		"go main and buildTarget": testkit.Merge(testkit.GoModule(t), files{
			"Pulumi.yaml": "name: app\nmain: cmd/infra\nruntime: {name: go, options: {buildTarget: built}}", "cmd/infra/main.go": goMain,
		}),
		"go with no go.sum and no manifest": {"go.mod": testkit.GoModule(t)["go.mod"], "main.go": goMain},
	} {
		t.Run(name, func(t *testing.T) {
			m := machine(t, program)
			require.Equal(t, "it ran", m.Up("app").Outputs["said"])
			require.Equal(t, program["go.sum"], testkit.ReadTree(t, m.Path("app"))["go.sum"])
			if name == "go main and buildTarget" {
				m.Write("app", files{"Pulumi.yaml": "name: app\nruntime: {name: go, options: {binary: cmd/infra/built}}"})
				m.Env["PATH"] = ""
				require.Equal(t, "it ran", m.Up("app").Outputs["said"], "a prebuilt binary needs no toolchain")
			}
		})
	}
}

func TestTypeCheckersStopABadProgram(t *testing.T) {
	m := machine(t, files{"Pulumi.yaml": "name: app\nruntime: {name: python, options: {typechecker: mypy}}", "__main__.py": "size: int = 'large'\n"})
	require.Contains(t, m.FailUp("app"), "Incompatible types in assignment")

	m.Write("node", files{"package.json": "{}", "index.ts": `export const size: number = "large";`})
	delete(m.Env, "PULUMI_NODEJS_TRANSPILE_ONLY")
	require.Contains(t, m.Fail("up", "node", "-s", "dev", "--yes"), "is not assignable to type")
	requireNoStack(t, m)
}

func TestDynamicProviders(t *testing.T) {
	t.Parallel()
	for name, program := range map[string]files{
		"nodejs": {"package.json": "{}", "index.js": `
const pulumi = require("@pulumi/pulumi");
const provider = {
  async configure(request) { this.word = request.config.require("word"); },
  async create() { return { id: "one", outs: { said: this.word } }; },
  async delete() { require("fs").appendFileSync(process.env.PROBE_LOG, "deleted\n"); },
};
exports.said = new (class extends pulumi.dynamic.Resource {})(provider, "one", { said: undefined }).said;`},
		"python": {"__main__.py": `
import os, pulumi
class Provider(pulumi.dynamic.ResourceProvider):
    def configure(self, request):
        self.word = request.config.require("word")
    def create(self, props):
        return pulumi.dynamic.CreateResult("one", {"said": self.word})
    def delete(self, id, props):
        with open(os.environ["PROBE_LOG"], "a") as log:
            log.write("deleted\n")
class Said(pulumi.dynamic.Resource):
    pass
pulumi.export("said", Said(Provider(), "one", {"said": None}).said)`},
	} {
		t.Run(name, func(t *testing.T) {
			m := machine(t, program)
			require.Equal(t, "hello", m.Up("app", "-c", "word=hello").Outputs["said"])
			m.Do("destroy", "app", "-s", "dev", "--skip-preview")
			require.Equal(t, []string{"deleted"}, m.ProbeLog())
		})
	}
}

func TestOfficialYAMLHost(t *testing.T) {
	m := machine(t, testkit.Example(t, "yaml"))
	m.Env["STACKYARD_LANGUAGE_HOSTS"] = "official"
	require.Contains(t, m.FailUp("app"), "needs Pulumi's plugin pulumi-language-yaml")
	requireNoStack(t, m)

	m.AddOfficialHosts()
	require.Equal(t, map[string]int{"create": 3}, m.Up("app").Changes)
	delete(m.Env, "STACKYARD_LANGUAGE_HOSTS")
	m.Up("app", "--expect-no-changes")
}

func TestJavaThroughItsOfficialPlugin(t *testing.T) {
	m := machine(t, testkit.ReadTree(t, testkit.Repo("test", "cli", "testdata", "java")))
	m.AddOfficialHosts()
	m.Write("app", files{".mvn/maven.config": "--offline\n-Dmaven.repo.local=" + testkit.Tool(t, "maven") + "\n"})
	require.Equal(t, "007", m.Up("app", "-c", "word=007").Outputs["said"])
	require.Equal(t, files{"java.txt": "007"}, m.Deployed(stack))
}

func TestLargeConfig(t *testing.T) {
	large := strings.Repeat("x", 200<<10)
	m := machine(t, saying("'${text}'"))
	m.Write(".", files{"large.yaml": "config: {text: " + large + "}"})
	require.Equal(t, large, m.Up("app", "--config-file", "large.yaml").Outputs["said"])

	m.Write("python", files{"__main__.py": ""})
	require.Contains(t, m.FailUp("python", "--config-file", "large.yaml"), "at most 128 KiB")
}

// A transform gets an Output wherever a value depends on another resource, so this mistake is easy to make.
func TestAnOutputTurnedIntoTextIsNotDeployed(t *testing.T) {
	t.Parallel()
	// YAML starts faster, and can pass on what an SDK would have made.
	passingOn := func(kind, value string) files {
		return yamlProgram(`variables: {text: "Calling [toString] on an [Output<T>] is not supported."}
resources: {web: {type: "` + kind + `", properties: {` + value + `}}}`)
	}
	for name, program := range map[string]files{
		"in a transform": {"Pulumi.yaml": "name: app\nruntime: nodejs", "index.js": `
const pulumi = require("@pulumi/pulumi");
pulumi.runtime.registerResourceTransform(({ name, props, opts }) => name === "web" ? { props: { value: props.value + "/orders" }, opts } : undefined);
const db = new pulumi.CustomResource("probe:index:Thing", "db", { value: "host" });
new pulumi.CustomResource("probe:index:Thing", "web", { value: db.value });`},
		"in a list": {"Pulumi.yaml": "name: app\nruntime: python", "__main__.py": `import pulumi
pulumi.CustomResource("probe:index:Thing", "web", {"value": {"urls": [f"{pulumi.Output.secret('host')}/orders"]}})`},
		"as a key":      passingOn("probe:index:Thing", `value: {"${text}": 1}`),
		"in an asset":   passingOn("probe:index:Thing", `value: {fn::stringAsset: "${text}"}`),
		"in a provider": passingOn("pulumi:providers:probe", `region: "${text}"`),
	} {
		t.Run(name, func(t *testing.T) {
			m := machine(t, program)
			require.Regexp(t, `'web'.* the property \w+ holds an Output that was turned into text`, m.Fail("up", "app", "-s", stack, "--yes"))
			require.Empty(t, m.ProbeLog())
		})
	}
}

func TestJavaScriptThatThrowsAtOnceFails(t *testing.T) {
	m := machine(t, files{"package.json": "{}", "index.js": `throw new Error("boom")`})
	require.Contains(t, m.FailUp("app"), "Error: boom")
}
