package cli_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/stackyard-dev/stackyard/internal/testkit"
)

func TestTypeScriptModules(t *testing.T) {
	module := files{
		"package.json":  `{"type": "module"}`,
		"tsconfig.json": `{"compilerOptions": {"module": "nodenext", "target": "es2022"}}`,
	}
	m := machine(t, testkit.Merge(module, files{"index.ts": `
import * as pulumi from "@pulumi/pulumi";
const child: any = new pulumi.ComponentResource("stackyard:index:Program", "child", { source: "./child", outputs: undefined }, {}, true);
export const said = pulumi.concat(await Promise.resolve("root and "), child.outputs.said);`}))
	m.Write("app/child", testkit.Merge(module, files{"index.ts": `export const said: string = await Promise.resolve("child");`}))
	m.Env["NODE_PATH"] = testkit.Tool(t, "typescript-module", "node_modules")
	require.Equal(t, "root and child", m.Up("app").Outputs["said"])
}

func TestADynamicProviderGetsItsConfigAndRuntimeOptions(t *testing.T) {
	const program = `import json, os, pulumi
class Places(pulumi.dynamic.ResourceProvider):
    def create(self, props):
        seen = {"config": json.loads(os.environ["PULUMI_CONFIG"]), "toolchain": os.environ.get("PULUMI_RUNTIME_TOOLCHAIN")}
        return pulumi.dynamic.CreateResult("one", {"seen": seen})
class Place(pulumi.dynamic.Resource):
    pass
pulumi.export("seen", Place(Places(), "place", {"seen": None}).seen)
`
	m := machine(t, files{
		"Pulumi.yaml": "name: app\nruntime: {name: python, options: {toolchain: pip}}",
		"__main__.py": program + `inputs = {"source": "./middle", "config": {"pulumi-python:zone": "b", "pulumi-python:rack": "2"}, "outputs": None}
pulumi.export("below", pulumi.ComponentResource("stackyard:index:Program", "middle", inputs, remote=True).outputs["seen"])`,
		"middle/Pulumi.yaml": `name: middle
runtime: yaml
resources:
  child: {type: stackyard:index:Program, properties: {source: ./child, config: {pulumi-python:rack: {fn::secret: three}}}}
outputs: {seen: "${child.outputs.seen}"}`,
		"middle/child/__main__.py": program,
	})
	report := m.Up("app", "-c", "pulumi-python:region=eu", "-c", "pulumi-python:zone=a", "-c", "other=1", "--show-secrets")
	require.Equal(t, map[string]any{
		"seen":  map[string]any{"config": map[string]any{"region": "eu", "zone": "a"}, "toolchain": "pip"},
		"below": map[string]any{"config": map[string]any{"region": "eu", "zone": "b", "rack": "three"}},
	}, report.Outputs)
}

func TestBunFailsWhereNodeWould(t *testing.T) {
	t.Parallel()
	packages := testkit.NewRegistry(t)
	m := packages.AddManagers(packages.Machine())
	m.Env["PULUMI_CONFIG_PASSPHRASE"] = "the owner's"
	m.Write("owner", files{"Pulumi.yaml": "name: owner\nruntime: yaml\noutputs: {login: {fn::secret: {admin: true}}}"})
	m.Up("owner")

	m.Env["PULUMI_CONFIG_PASSPHRASE"] = "the reader's"
	m.Write("app", files{"Pulumi.yaml": "name: app\nruntime: bun", "index.ts": `
import * as pulumi from "@pulumi/pulumi";
export const role = new pulumi.StackReference("organization/owner/dev").getOutput("login").apply((it) => (it.admin ? "admin" : "guest"));`})
	require.Contains(t, m.FailUp("app"), "uses a secret of a referenced stack, which cannot be decrypted")

	m.Env["PATH"] = ""
	require.Contains(t, m.FailUp("app"), "needs bun, which is not on PATH")
}

// reporter is a language plugin that, like HCL's, finds a package in the program and wants its SDK in sdks/.
const reporter = `
import os, sys, grpc
from concurrent.futures import ThreadPoolExecutor
from pulumi.runtime.proto import language_pb2 as messages, language_pb2_grpc, plugin_pb2

class Reporter(language_pb2_grpc.LanguageRuntimeServicer):
    def GetPluginInfo(self, request, context):
        return plugin_pb2.PluginInfo()
    def InstallDependencies(self, request, context):
        return iter([])
    def GetRequiredPackages(self, request, context):
        has_sdk = os.path.exists(request.info.root_directory + "/sdks/greeter/schema.json")
        return messages.GetRequiredPackagesResponse(specs=[] if has_sdk else [plugin_pb2.PackageSpec(source="./greeter")])
    def GeneratePackage(self, request, context):
        with open(request.directory + "/schema.json", "w") as file:
            file.write(request.schema)
        return messages.GeneratePackageResponse()
    def Link(self, request, context):
        return messages.LinkResponse()
    def Run(self, request, context):
        return messages.RunResponse(error="it ran with " + ", ".join(os.listdir(request.info.root_directory + "/sdks")))

server = grpc.server(ThreadPoolExecutor())
language_pb2_grpc.add_LanguageRuntimeServicer_to_server(Reporter(), server)
port = server.add_insecure_port("127.0.0.1:0")
server.start()
print(port, flush=True)
sys.stdin.read()
`

func TestARuntimeGetsThePackagesThatItReports(t *testing.T) {
	m := machine(t, yamlProgram("resources: {child: {type: stackyard:index:Program, properties: {source: ../child}}}"))
	m.Write(".", files{"pulumi-language-reporter": "#!" + m.Env["PULUMI_PYTHON_CMD"] + reporter})
	m.Env["PATH"] += ":" + m.Dir
	for _, folder := range []string{"root", "child"} {
		m.Write(folder, files{"Pulumi.yaml": "name: " + folder + "\nruntime: reporter", "greeter/PulumiPlugin.yaml": "runtime: yaml\nname: greeter\ncomponents: {Greeter: {}}"})
	}
	require.Contains(t, m.FailUp("root"), "it ran with greeter")
	require.Contains(t, m.FailUp("app"), "it ran with greeter")
}
