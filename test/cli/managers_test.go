package cli_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/stackyard-dev/stackyard/internal/executor"
	"github.com/stackyard-dev/stackyard/internal/run"
	"github.com/stackyard-dev/stackyard/internal/testkit"
)

// withChild returns the project app, which has a generated SDK for a sub-program that says "linked".
func withChild(runtime string) files {
	return files{
		"Pulumi.yaml":       "name: app\nruntime: " + runtime + "\npackages: {child: {source: stackyard, parameters: [./child]}}",
		"child/Pulumi.yaml": "name: child\nruntime: yaml\noutputs: {said: linked}",
	}
}

func managersMachine(t *testing.T) (*testkit.Registry, *testkit.Machine) {
	t.Parallel()
	packages := testkit.NewRegistry(t)
	return packages, packages.AddManagers(packages.Machine())
}

func requireUnedited(t *testing.T, dir string, written files) {
	t.Helper()
	for path, content := range written {
		require.Equal(t, content, testkit.Read(t, dir, path), path)
	}
}

func TestNodePackageManagers(t *testing.T) {
	t.Parallel()
	const script = `exports.said = new (require("@pulumi/child").Program)("child", {}).outputs.said.apply((it) => it + " " + require("word").version);`
	for name, tc := range map[string]struct {
		runtime, lock string
		around        files
	}{
		"pnpm in a workspace": {
			runtime: "{name: nodejs, options: {typescript: false, packagemanager: pnpm}}", lock: "pnpm-lock.yaml",
			around: files{"package.json": "{}", "pnpm-workspace.yaml": "packages: [app]"},
		},
		"yarn": {runtime: "{name: nodejs, options: {typescript: false, packagemanager: yarn}}", lock: "app/yarn.lock"},
		"bun":  {runtime: "bun", lock: "app/bun.lock"},
	} {
		t.Run(name, func(t *testing.T) {
			_, m := managersMachine(t)
			program := testkit.Merge(withChild(tc.runtime), files{"package.json": `{"name": "app", "dependencies": {"word": "^1.0.0"}}`, "index.js": script})
			m.Write("repo", tc.around)
			m.Write("repo/app", program)
			require.Equal(t, "linked 1.0.0", m.Up("repo/app").Outputs["said"])
			require.FileExists(t, m.Path("repo", tc.lock))
			requireUnedited(t, m.Path("repo", "app"), program)
			if name != "bun" {
				return
			}
			// The user's own install may prune what package.json does not list.
			require.NoError(t, os.Remove(m.Path("repo", "app", "node_modules", "@pulumi", "child")))
			require.Equal(t, "linked 1.0.0", m.Up("repo/app").Outputs["said"])
		})
	}
}

const sayWord = `import sys, pulumi, pulumi_child, word
pulumi.export("said", pulumi.Output.concat(pulumi_child.Program("child").outputs["said"], " ", word.VERSION))
pulumi.export("prefix", sys.prefix)`

// upAsItIs deploys as an operator's Stack with skipInstall does.
func upAsItIs(t *testing.T, m *testkit.Machine, source string) map[string]any {
	order := executor.Launch{Key: run.NewKey(), Spec: run.Spec{
		Operation: run.Up, Source: &run.Source{Ref: source}, Stack: "image", Backend: "file://" + t.TempDir(),
		Options: run.Options{Approved: true, SkipPreview: true, SkipInstall: true},
	}}.Order()
	content, err := json.Marshal(order)
	require.NoError(t, err)
	m.Write(".", files{"order.json": string(content)})
	m.Env["PULUMI_CONFIG_PASSPHRASE"] = "image"
	result, err := run.Read(strings.NewReader(m.Run("runner", "order.json").Stdout), order.Key, func(run.Event) {})
	require.NoError(t, err)
	return result.Outputs
}

func TestAMemberOfAUVWorkspace(t *testing.T) {
	_, m := managersMachine(t)
	project := func(name, dependencies string) string {
		return "[project]\nname = '" + name + "'\nversion = '1'\nrequires-python = '>=3.11'\ndependencies = [" + dependencies + "]\n"
	}
	program := testkit.Merge(withChild("python"), files{"pyproject.toml": project("app", ""), "__main__.py": sayWord})
	m.Write("repo/stacks/app", program)
	m.Write("repo", files{"pyproject.toml": project("repo", "'word'") + "[tool.uv.workspace]\nmembers = ['stacks/*']", "uv.toml": "no-index = true"})
	sync := func() { m.Succeed(m.Program(m.Path("uv"), "sync", "--directory", "repo")) }
	sync()

	expected := map[string]any{"said": "linked 1.0.0", "prefix": m.Path("repo", ".venv")}
	require.Equal(t, expected, m.Up("repo/stacks/app").Outputs)
	// This one removes the generated SDK.
	sync()
	require.Equal(t, expected, m.Up("repo/stacks/app").Outputs)
	requireUnedited(t, m.Path("repo", "stacks", "app"), program)
}

func TestPoetry(t *testing.T) {
	packages, m := managersMachine(t)
	// Like many, the project is no package and does not say so.
	program := testkit.Merge(withChild("python"), files{"__main__.py": sayWord, "pyproject.toml": `
[project]
name = "infra"
version = "1"
requires-python = ">=3.11"
dependencies = ["word"]
[[tool.poetry.source]]
name = "own"
url = "` + packages.URL + `/simple"`})
	m.Write("app", program)
	outputs := m.Up("app").Outputs
	require.Equal(t, "linked 1.0.0", outputs["said"])
	require.Equal(t, "virtualenvs", filepath.Base(filepath.Dir(outputs["prefix"].(string))))
	requireUnedited(t, m.Path("app"), program)
	require.Equal(t, outputs, upAsItIs(t, m, "./app"))
}

func TestAToolchainLeavesALoneRequirementsFileAlone(t *testing.T) {
	_, m := managersMachine(t)
	program := files{
		"Pulumi.yaml": "name: app\nruntime: {name: python, options: {toolchain: uv}}", "requirements.txt": "semver", "__main__.py": "import semver",
		"uv.toml": "no-index = true",
	}
	m.Write("app", program)
	m.Up("app")
	requireUnedited(t, m.Path("app"), program)
	require.NoFileExists(t, m.Path("app", "pyproject.toml"))
}
