package cli_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/stackyard-dev/stackyard/internal/source/sourcetest"
	"github.com/stackyard-dev/stackyard/internal/testkit"
)

func TestDependenciesAreInstalledOnce(t *testing.T) {
	t.Parallel()
	python := testkit.Example(t, "python")
	python["Pulumi.yaml"] = "name: hello-python\nruntime: {name: python, options: {virtualenv: venv}}\nconfig: {title: Hi}"
	for name, program := range map[string]files{"typescript": testkit.Example(t, "typescript"), "python": python} {
		t.Run(name, func(t *testing.T) {
			m := machine(t, nil)
			sourcetest.WriteArchive(t, m.Path("app.tar.gz"), program)
			first := m.Up("app.tar.gz")
			require.Contains(t, first.Log, "Installing dependencies")
			require.Equal(t, map[string]int{"create": 2}, first.Changes)
			require.NotContains(t, m.Up("app.tar.gz").Log, "Installing")
		})
	}
}

func TestUV(t *testing.T) {
	m := machine(t, files{
		"Pulumi.yaml":    "name: app\nruntime: {name: python, options: {toolchain: uv}}",
		"pyproject.toml": "[project]\nname = 'app'\nversion = '1'\nrequires-python = '>=3.11'\ndependencies = ['pulumi']\n",
		"__main__.py":    "import sys, pulumi\npulumi.export('said', sys.prefix)",
	})
	require.NoError(t, os.Symlink(testkit.Tool(t, "python", "bin", "uv"), m.Path("uv")))
	m.Env["PATH"] += ":" + m.Dir
	m.Env["UV_PYTHON"], m.Env["UV_OFFLINE"], m.Env["UV_FIND_LINKS"] = m.Env["PULUMI_PYTHON_CMD"], "1", testkit.Tool(t, "wheels")
	m.Write("app", files{"uv.toml": "no-index = true\n"})
	require.Equal(t, m.Path("app", ".venv"), m.Up("app").Outputs["said"])
}

func TestYarn(t *testing.T) {
	m := machine(t, files{
		"Pulumi.yaml":       "name: app\nruntime: {name: nodejs, options: {packagemanager: yarn}}",
		"package.json":      `{"dependencies": {"word": "file:./word"}, "scripts": {"preinstall": "test -f tried || ! touch tried"}}`,
		"word/package.json": `{"name": "word", "version": "1.0.0"}`,
		"word/index.js":     `module.exports = "installed";`,
		"index.js":          `exports.said = require("word");`,
	})
	m.Env["PATH"] = testkit.Tool(t, "node", "node_modules", ".bin") + ":" + m.Env["PATH"]
	require.Equal(t, "installed", m.Up("app").Outputs["said"])
	require.FileExists(t, m.Path("app", "node_modules", ".yarn-integrity"))
	require.FileExists(t, m.Path("app", "tried"), "the first install failed, and was tried again")
}

func TestMissingToolsAreNamed(t *testing.T) {
	t.Parallel()
	for cause, program := range map[string]files{
		"needs node, which is not on PATH: install it from":   {"package.json": "{}"},
		"needs python, which is not on PATH: install it from": {"__main__.py": ""},
		"needs go, which is not on PATH: install it from":     {"go.mod": "module app"},
		"needs Pulumi's plugin pulumi-language-dotnet":        {"app.csproj": "<Project/>"},
		"needs Pulumi's plugin pulumi-language-java":          {"build.gradle": ""},
		"needs poetry, which is not on PATH":                  {"pyproject.toml": "[tool.poetry]\nname = 'app'"},
		"put pulumi-resource-absent on PATH":                  yamlProgram("resources: {a: {type: 'absent:index:Thing'}}"),
	} {
		t.Run(cause, func(t *testing.T) {
			m := machine(t, program)
			m.Env["PATH"] = ""
			delete(m.Env, "PULUMI_PYTHON_CMD")
			require.Contains(t, m.Fail("up", "app", "-s", "dev", "--yes"), cause)
			requireNoStack(t, m)
		})
	}
}

const greeter = `
resources:
	hello: {type: "greeter:index:Greeter", properties: {name: world}}
outputs:
	said: ${hello.text}`

func TestPackagesFromSource(t *testing.T) {
	t.Parallel()
	for language, plugin := range map[string]files{
		"yaml": {"PulumiPlugin.yaml": `
runtime: yaml
name: greeter
components:
  Greeter:
    inputs: {name: {type: string}}
    outputs: {text: "hello ${name}"}`},
		"python": {"PulumiPlugin.yaml": "runtime: python", "__main__.py": `
from typing import Optional, TypedDict
import pulumi
from pulumi.provider.experimental import component_provider_host
class Args(TypedDict):
    name: pulumi.Input[str]
class Greeter(pulumi.ComponentResource):
    text: pulumi.Output[str]
    def __init__(self, name: str, args: Args, opts: Optional[pulumi.ResourceOptions] = None):
        super().__init__("greeter:index:Greeter", name, {}, opts)
        self.text = pulumi.Output.concat("hello ", args["name"])
component_provider_host(name="greeter", components=[Greeter])`},
		"typescript": {"PulumiPlugin.yaml": "runtime: nodejs", "package.json": `{"name": "greeter", "version": "1.0.0"}`, "tsconfig.json": `{"compilerOptions": {"strict": true, "skipLibCheck": true, "module": "commonjs", "target": "es2020"}}`, "index.ts": `
import * as pulumi from "@pulumi/pulumi";
export interface Args { name: pulumi.Input<string> }
export class Greeter extends pulumi.ComponentResource {
  text: pulumi.Output<string>;
  constructor(name: string, args: Args, opts?: pulumi.ComponentResourceOptions) {
    super("greeter:index:Greeter", name, {}, opts);
    this.text = pulumi.concat("hello ", args.name);
  }
}`},
	} {
		t.Run(language, func(t *testing.T) {
			m := machine(t, yamlProgram("packages: {greeter: ./greeter}"+greeter))
			m.Write("app/greeter", plugin)
			require.Equal(t, "hello world", m.Up("app").Outputs["said"])
		})
	}
}

func TestPackagesGetAnSDK(t *testing.T) {
	t.Parallel()
	const packages = "\npackages: {child: {source: stackyard, parameters: [./child]}}"
	for language, program := range map[string]files{
		"nodejs": {
			"Pulumi.yaml": "name: app\nruntime: nodejs" + packages, "package.json": `{"dependencies": {"@pulumi/pulumi": "^3.248.0"}}`,
			"index.js": `exports.said = new (require("@pulumi/child").Program)("child", {}).outputs.said;`,
		},
		"python": {
			"Pulumi.yaml": "name: app\nruntime: python" + packages,
			"__main__.py": "import pulumi, pulumi_child\npulumi.export('said', pulumi_child.Program('child').outputs['said'])",
		},
	} {
		t.Run(language, func(t *testing.T) {
			m := machine(t, program)
			m.Write("app/child", files{"Pulumi.yaml": "name: child\nruntime: yaml\noutputs: {said: linked}"})
			require.Equal(t, "linked", m.Up("app").Outputs["said"])
			require.NotContains(t, m.Up("app").Log, "Installing")
			for path, content := range program {
				require.Equal(t, content, testkit.Read(t, m.Path("app", path)))
			}
		})
	}
}

func TestProjectPlugins(t *testing.T) {
	m := machine(t, yamlProgram(`
plugins: {providers: [{name: probe, path: ./bin}]}
resources: {thing: {type: "probe:index:Thing"}}`))
	require.NoError(t, os.Symlink(testkit.Tool(t, "plugins"), m.Path("app", "bin")))
	m.Env["PATH"] = filepath.Join(m.Dir, "nowhere")
	m.Up("app")
	m.Do("destroy", "app", "-s", "dev", "--skip-preview")
	require.Equal(t, []string{"create thing", "delete thing"}, m.ProbeLog())
}
