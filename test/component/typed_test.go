package component_test

import (
	"os"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/stackyard-dev/stackyard/internal/testkit"
)

var site = yamlProgram("my-site", `
template:
	config:
		probe:region: {default: east}
config:
	page-title: {type: string, description: The heading}
	replicas: {type: integer, default: 1}
	ports: {type: array, items: {type: string}, default: [http]}
resources:
	thing: {type: probe:index:Thing}
outputs:
	echo: ${page-title} x${replicas} on ${ports[0]} in ${thing.where}`)

const siteEcho = "Hi x3 on https in /south"

func generate(m *testkit.Machine, language string) string {
	cmd := m.Command("sdk", "./child", "--language", language)
	cmd.Dir = m.Path("root")
	return m.Succeed(cmd).Stdout
}

func requireTypedSite(t *testing.T, m *testkit.Machine) {
	t.Helper()
	require.Equal(t, siteEcho, m.Up("root").Outputs["echo"])
	m.Resource(stack, "::my-site:index:Program$stackyard:scope:site$probe:index:Thing::thing")
}

func TestTypedSDKForTypeScript(t *testing.T) {
	const program = `
import { Program } from "./sdks/my-site";
export const echo = new Program("site", { pageTitle: "Hi", replicas: REPLICAS, ports: ["https"], probeRegion: "south" }).outputs.echo;`
	root := func(replicas string) files {
		return files{"Pulumi.yaml": "name: root\nruntime: nodejs\n", "index.ts": "const REPLICAS = " + replicas + ";" + program}
	}
	m := machine(t, root("3"), site)
	require.Contains(t, generate(m, "nodejs"), "npm install ./sdks/my-site")
	// The package's entry point exists only after its install script has run.
	require.NoError(t, os.Remove(m.Path("root", "sdks", "my-site", "package.json")))
	m.Write("root/sdks/my-site", files{"package.json": `{"version": "1.0.0"}`})
	requireTypedSite(t, m)

	m.Write("root", root(`"three"`))
	delete(m.Env, "PULUMI_NODEJS_TRANSPILE_ONLY")
	require.Contains(t, m.FailUp("root"), "is not assignable to type")
}

func TestTypedSDKForPython(t *testing.T) {
	m := machine(t, testkit.Merge(files{"requirements.txt": "./sdks/my-site\n"}, pythonProgram("root", `
from pulumi_my_site import Program
pulumi.export("echo", Program("site", page_title="Hi", replicas=3, ports=["https"], probe_region="south").outputs["echo"])`)), site)
	require.Contains(t, generate(m, "python"), "pulumi_my_site")
	requireTypedSite(t, m)
}

// The SDK of a `packages:` entry is generated and linked with no edit to go.mod.
func TestTypedPackageForGo(t *testing.T) {
	module := testkit.GoModule(t)
	m := machine(t, testkit.Merge(module, files{
		"Pulumi.yaml": "name: root\nruntime: go\npackages:\n  my-site: {source: stackyard, parameters: [./child]}\n",
		"main.go": `package main
import (
	"example.com/pulumi-my-site/sdk/go/mysite"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
)
func main() {
	pulumi.Run(func(ctx *pulumi.Context) error {
		site, err := mysite.NewProgram(ctx, "site", &mysite.ProgramArgs{
			PageTitle: pulumi.String("Hi"), Replicas: pulumi.Int(3), Ports: pulumi.ToStringArray([]string{"https"}), ProbeRegion: pulumi.String("south"),
		})
		if err == nil {
			ctx.Export("echo", site.Outputs.MapIndex(pulumi.String("echo")))
		}
		return err
	})
}`}), site)
	requireTypedSite(t, m)
	require.Equal(t, module["go.mod"], testkit.Read(t, m.Path("root", "go.mod")))
	require.Contains(t, generate(m, "go"), "example.com/pulumi-my-site/sdk/go/mysite")
}

const typedBody = `
resources:
	site:
		type: my-site:index:Program
		properties: {pageTitle: Hi, replicas: 3, ports: [https], probeRegion: south}
outputs:
	echo: ${site.outputs.echo}`

func TestTypedPackageForYAML(t *testing.T) {
	m := machine(t, yamlProgram("root", "packages:\n\tmy-site: {source: stackyard, parameters: [./child]}"+typedBody), site)
	requireTypedSite(t, m)
	m.Do("destroy", "-s", stack, "--skip-preview")

	// The relative source is the caller's own, also when the caller is a sub-program.
	m.Write("outer", yamlProgram("outer", `
resources:
	middle: {type: stackyard:index:Program, properties: {source: ../root}}
outputs:
	echo: ${middle.outputs.echo}`))
	require.Equal(t, siteEcho, m.Up("outer").Outputs["echo"])
}

func TestPulumiPackageAdd(t *testing.T) {
	m := withStockCLI(machine(t, yamlProgram("root", typedBody), site))
	m.Pulumi("root", "package", "add", "stackyard", "./child")
	m.Pulumi("root", "up", "--yes", "--skip-preview")
	require.Equal(t, siteEcho+"\n", m.Pulumi("root", "stack", "output", "echo").Stdout)
	m.Up("root", "--expect-no-changes")
}

func TestSDKDoesNotReplaceOtherFiles(t *testing.T) {
	m := machine(t, files{"src/precious.txt": "mine"}, site)
	require.Contains(t, m.Fail("sdk", "root/child", "--language", "go", "--out", "root/src"), "not generated here")
	require.Contains(t, m.Fail("sdk", "root/child", "--language", "go", "--out", "root/src/precious.txt"), "name a folder")
	require.Equal(t, files{"precious.txt": "mine"}, testkit.ReadTree(t, m.Path("root", "src")))
}
