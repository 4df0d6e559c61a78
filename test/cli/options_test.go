package cli_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/stackyard-dev/stackyard/internal/testkit"
)

var twoFiles = yamlProgram(`
config:
	text: {type: string, default: one}
resources:
	a: {type: stackyard:index:File, properties: {path: a.txt, content: "${text}"}}
	b: {type: stackyard:index:File, properties: {path: deep/b.txt, content: "${text}"}}`)

func TestTargetExcludeAndReplace(t *testing.T) {
	m, a := machine(t, twoFiles), urn("stackyard:index:File::a")
	m.Up("app")
	m.Up("app", "-c", "text=two", "--target", a)
	require.Equal(t, files{"a.txt": "two", "deep/b.txt": "one"}, m.Deployed(stack))
	m.Up("app", "-c", "text=three", "--exclude", a)
	require.Equal(t, files{"a.txt": "two", "deep/b.txt": "three"}, m.Deployed(stack))

	require.Equal(t, 1, m.Up("app", "--replace", a).Changes["replace"])
	require.Equal(t, files{"a.txt": "three", "deep/b.txt": "three"}, m.Deployed(stack))
	m.Do("destroy", "-s", stack, "--target", a)
	require.Equal(t, files{"deep/b.txt": "three"}, m.Deployed(stack))
	m.Do("destroy", "app", "-s", "dev", "--run-program")
	require.Empty(t, m.Deployed(stack))
}

func TestRefreshAndExpectNoChanges(t *testing.T) {
	m := machine(t, twoFiles)
	m.Up("app")
	dir := filepath.Join(m.Home, "files", stack)
	require.NoError(t, os.WriteFile(filepath.Join(dir, "a.txt"), []byte("drifted"), 0o600))
	require.NoError(t, os.RemoveAll(filepath.Join(dir, "deep")))

	m.Up("app", "--expect-no-changes")
	require.Contains(t, m.Fail("up", "app", "-s", "dev", "--yes", "--refresh", "--expect-no-changes"), "--expect-no-changes")
	require.Equal(t, files{"a.txt": "drifted"}, m.Deployed(stack), "the preview stopped it")

	drift := map[string]int{"same": 1, "update": 1, "delete": 1}
	require.Equal(t, drift, m.Do("refresh", "-s", stack, "--preview-only").Changes)
	require.Equal(t, drift, m.Do("refresh", "-s", stack).Changes)
	require.Equal(t, "drifted", m.Resource(stack, "::a").Outputs["content"])
	m.Up("app")
	require.Equal(t, files{"a.txt": "one", "deep/b.txt": "one"}, m.Deployed(stack))
}

func TestFileSurvivesARenameAndStaysInItsFolder(t *testing.T) {
	file := func(name, path string) string {
		return "\t" + name + ": {type: stackyard:index:File, properties: {path: '" + path + "', content: {fn::secret: hush}}}\n"
	}
	m := machine(t, yamlProgram("resources:\n"+file("old", "x/same.txt")+"outputs: {sum: '${old.sha256}'}"))
	require.Equal(t, "[secret]", m.Up("app").Outputs["sum"])
	m.RequireNowhere("hush", filepath.Join(m.Home, "state"))

	m.Write("app", yamlProgram("resources:\n"+file("new", "x/same.txt")))
	require.Equal(t, map[string]int{"create": 1, "delete": 1, "same": 1}, m.Up("app").Changes)
	require.Equal(t, files{"x/same.txt": "hush"}, m.Deployed(stack))
	m.Write("app", yamlProgram("resources:\n"+file("new", "moved.txt")))
	require.Equal(t, 1, m.Up("app").Changes["replace"])
	require.NoDirExists(t, filepath.Join(m.Home, "files", stack, "x"))

	require.NoError(t, os.Symlink(m.Path("app"), filepath.Join(m.Home, "files", stack, "link")))
	for path, cause := range map[string]string{
		"../out.txt": "inside the stack's folder", m.Path("app", "out.txt"): "inside the stack's folder",
		"link/out.txt": "escapes", "./moved.txt": "has the same path",
	} {
		m.Write("app", yamlProgram("resources:\n"+file("new", "moved.txt")+file("bad", path)))
		require.Contains(t, m.FailUp("app"), cause)
	}
	require.NoFileExists(t, m.Path("app", "out.txt"))
}

func TestContinueOnErrorAndParallel(t *testing.T) {
	gate := testkit.NewGate(t)
	m := machine(t, yamlProgram(`
resources:
	bad: {type: probe:index:Thing, properties: {fail: true}}
	a: {type: probe:index:Thing, properties: {gate: "`+gate.URL+`"}}
	b: {type: probe:index:Thing, properties: {gate: "`+gate.URL+`"}}
	last: {type: probe:index:Thing, properties: {value: ["${a.late}", "${b.late}"]}}`))
	wait := m.Start(m.Command("up", "app", "-s", "dev", "--skip-preview", "--continue-on-error", "--parallel", "3", "--json"))
	gate.Await()
	gate.Await()
	gate.Open()
	output := wait()
	require.Equal(t, 1, output.Status)
	require.Contains(t, output.Stderr, "told to fail")
	require.Equal(t, 4, testkit.Decode[testkit.Report](t, output).Changes["create"])
	require.ElementsMatch(t, []string{"create a", "create b", "create last"}, m.ProbeLog())
}

func TestPolicyPacks(t *testing.T) {
	t.Parallel()
	for language, pack := range map[string]files{
		"nodejs": {"PulumiPolicy.yaml": "runtime: nodejs", "package.json": `{"name": "pack", "version": "1.0.0"}`, "index.js": `
const pulumi = require("@pulumi/pulumi"), policy = require("@pulumi/policy");
new policy.PolicyPack("pack", { policies: [{
  name: "banned", description: "", enforcementLevel: "mandatory", configSchema: { properties: { word: { type: "string" } } },
  validateResource: (args, report) => { if (args.props.content === args.getConfig().word) report("not in " + pulumi.getStack()); },
}] });`},
		"python": {"PulumiPolicy.yaml": "runtime: python", "requirements.txt": "pulumi-policy", "__main__.py": `
import pulumi
from pulumi_policy import EnforcementLevel, PolicyConfigSchema, PolicyPack, ResourceValidationPolicy
def validate(args, report):
    if args.props.get("content") == args.get_config()["word"]:
        report("not in " + pulumi.get_stack())
schema = PolicyConfigSchema(properties={"word": {"type": "string"}})
PolicyPack("pack", [ResourceValidationPolicy("banned", "Banned", validate, EnforcementLevel.MANDATORY, schema)])`},
	} {
		t.Run(language, func(t *testing.T) {
			m := machine(t, twoFiles)
			m.Write("pack", testkit.Merge(pack, files{"config.json": `{"banned": {"word": "two"}}`}))
			flags := []string{"--policy-pack", "pack", "--policy-pack-config", "pack/config.json"}
			m.Up("app", flags...)
			require.Contains(t, m.FailUp("app", append(flags, "-c", "text=two")...), "not in dev")
			require.Equal(t, files{"a.txt": "one", "deep/b.txt": "one"}, m.Deployed(stack))
		})
	}
}
