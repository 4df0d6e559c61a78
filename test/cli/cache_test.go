package cli_test

import (
	"encoding/json"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/stackyard-dev/stackyard/internal/cache"
	"github.com/stackyard-dev/stackyard/internal/executor"
	"github.com/stackyard-dev/stackyard/internal/run"
	"github.com/stackyard-dev/stackyard/internal/source/sourcetest"
	"github.com/stackyard-dev/stackyard/internal/testkit"
)

var installing = regexp.MustCompile(`Installing dependencies|Building with go`)

func withRuntime(runtime string) files {
	return files{"Pulumi.yaml": "name: ${PROJECT}\nruntime: " + runtime}
}

// These print the version of the package word that they were given.
var (
	nodeTemplate = testkit.Merge(withRuntime("{name: nodejs, options: {typescript: false}}"), files{
		"package.json": `{"name": "${PROJECT}", "dependencies": {"word": "^1.0.0"}}`,
		"index.js":     `console.log("word " + require("word").version);`,
	})
	pythonTemplate = testkit.Merge(withRuntime("{name: python, options: {virtualenv: venv}}"), files{
		"requirements.txt": "word>=1",
		"__main__.py":      "import os, word\nassert os.path.exists('venv/bin/python')\nprint('word', word.VERSION)",
	})
	goTemplate = testkit.Merge(withRuntime("go"), files{
		"go.mod":  "module ${PROJECT}\n\ngo 1.24\n",
		"main.go": "package main\nimport \"example.test/word\"\nfunc main() { println(\"word\", word.Version) }",
	})
)

func committed(t *testing.T, program files) *sourcetest.Repo {
	repo := sourcetest.NewRepo(t)
	repo.Commit(program)
	return repo
}

func prune(t *testing.T, m *testkit.Machine, flags ...string) cache.Report {
	return testkit.Decode[cache.Report](t, m.Run(append([]string{"cache", "prune", "--json"}, flags...)...))
}

// serveUp deploys as a server's runner does, and returns the result and the log.
func serveUp(t *testing.T, m *testkit.Machine, source string, dependencies map[string]string) (run.Result, string) {
	order := executor.Launch{Key: run.NewKey(), Spec: run.Spec{
		Operation: run.Up, Source: &run.Source{Ref: source}, Project: "served", Stack: "dev", Backend: "file://" + t.TempDir(),
		Dependencies: dependencies, Options: run.Options{Approved: true, SkipPreview: true},
	}}.Order()
	content, err := json.Marshal(order)
	require.NoError(t, err)
	m.Write(".", files{"order.json": string(content)})
	cmd := m.Command("runner", "order.json")
	cmd.Env = append(cmd.Env, "PULUMI_CONFIG_PASSPHRASE=served")
	output := m.Succeed(cmd)
	result, err := run.Read(strings.NewReader(output.Stdout), order.Key, func(run.Event) {})
	require.NoError(t, err)
	return result, output.Stdout
}

func TestOneRevisionAlwaysGetsTheSameDependencies(t *testing.T) {
	t.Parallel()
	for name, tc := range map[string]struct {
		program  files
		perStack bool
	}{
		"npm":  {program: nodeTemplate},
		"yarn": {program: testkit.Merge(nodeTemplate, withRuntime("{name: nodejs, options: {typescript: false, packagemanager: yarn}}"))},
		"npm with a script": {perStack: true, program: testkit.Merge(nodeTemplate, files{
			"package.json": `{"name": "${PROJECT}", "dependencies": {"word": "^1.0.0"}, "scripts": {"postinstall": "cp source.js index.js.made"}}`,
			"source.js":    nodeTemplate["index.js"], "index.js": `require("./index.js.made");`,
		})},
		"pip": {program: pythonTemplate},
		"uv":  {program: testkit.Merge(pythonTemplate, withRuntime("{name: python, options: {toolchain: uv, virtualenv: venv}}"), files{"uv.toml": "no-index = true"})},
		"go":  {program: goTemplate},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			packages, repo := testkit.NewRegistry(t), committed(t, tc.program)
			m := packages.Machine()
			up := func(project, version string, installs bool) {
				t.Helper()
				log := m.Up(repo.FileURL(), "--name", project).Log
				require.Contains(t, log, "word "+version)
				require.Equal(t, installs, installing.MatchString(log), log)
			}
			first, _ := serveUp(t, m, repo.FileURL(), nil)
			require.Len(t, first.Dependencies, 1)

			packages.Publish("1.1.0")
			up("one", "1.0.0", tc.perStack)
			require.NotZero(t, prune(t, m).Removed.Bytes)
			up("one", "1.0.0", true)
			up("one", "1.0.0", false)

			elsewhere, log := serveUp(t, packages.Machine(), repo.FileURL(), first.Dependencies)
			require.Contains(t, log, "word 1.0.0")
			require.Equal(t, first.Dependencies, elsewhere.Dependencies)

			repo.Commit(files{"README.md": "A new revision"})
			up("one", "1.1.0", true)
		})
	}
}

func TestAServerPinsAProgramInPlace(t *testing.T) {
	t.Parallel()
	packages := testkit.NewRegistry(t)
	program := testkit.Merge(nodeTemplate, files{"Pulumi.yaml": "name: app\nruntime: nodejs", "package.json": `{"dependencies": {"word": "^1.0.0"}}`})
	here, there := packages.Machine(), packages.Machine()
	here.Write("app", program)
	there.Write("app", program)
	first, _ := serveUp(t, here, "./app", nil)
	packages.Publish("1.1.0")
	_, log := serveUp(t, there, "./app", first.Dependencies)
	require.Contains(t, log, "word 1.0.0")
	require.NoFileExists(t, there.Path("app", "package-lock.json"))
}

func TestALockFileIsObeyedAndNotPinned(t *testing.T) {
	t.Parallel()
	packages := testkit.NewRegistry(t)
	packages.Publish("1.1.0")
	repo := committed(t, testkit.Merge(nodeTemplate, files{"package-lock.json": `{"lockfileVersion": 3, "packages": {
		"": {"dependencies": {"word": "^1.0.0"}},
		"node_modules/word": {"version": "1.0.0", "resolved": "` + packages.URL + `/word-1.0.0.tgz"}}}`}))
	result, log := serveUp(t, packages.Machine(), repo.FileURL(), nil)
	require.Contains(t, log, "word 1.0.0")
	require.Empty(t, result.Dependencies)
}

func TestAGoBinaryFollowsItsSources(t *testing.T) {
	t.Parallel()
	m := testkit.NewRegistry(t).Machine()
	repo := committed(t, testkit.Merge(goTemplate, files{
		"main.go": "package main\nimport _ \"embed\"\n//go:embed page.html\nvar page string\nfunc main() { println(page) }", "page.html": "old ${PROJECT}",
	}))
	require.Contains(t, m.Up(repo.FileURL(), "--name", "one").Log, "old one")
	require.Contains(t, m.Up(repo.FileURL(), "--name", "two").Log, "old two")
	repo.Commit(files{"page.html": "new ${PROJECT}"})
	require.Contains(t, m.Up(repo.FileURL(), "--name", "one").Log, "new one")
}

func TestAGoBinaryThatFindsItsFolderIsNotShared(t *testing.T) {
	t.Parallel()
	m := testkit.NewRegistry(t).Machine()
	repo := committed(t, testkit.Merge(goTemplate, files{
		"main.go": "package main\nimport \"runtime\"\nfunc main() { _, file, _, _ := runtime.Caller(0); println(file) }",
	}))
	for _, project := range []string{"one", "two"} {
		require.Contains(t, m.Up(repo.FileURL(), "--name", project).Log, filepath.Join(project, "dev", "root", "main.go"))
	}
}

func TestConcurrentStacksAndInstancesInstallOnce(t *testing.T) {
	t.Parallel()
	m, child := testkit.NewRegistry(t).Machine(), committed(t, nodeTemplate).FileURL()
	m.Write("app", yamlProgram(`
resources:
	a: {type: stackyard:index:Program, properties: {source: "`+child+`"}}
	b: {type: stackyard:index:Program, properties: {source: "`+child+`?ref=main"}}`))
	var waits []func() testkit.Output
	for _, stack := range []string{"one", "two", "three"} {
		waits = append(waits, m.Start(m.Command("up", "app", "-s", stack, "--skip-preview")))
	}
	installs := 0
	for _, wait := range waits {
		output := wait()
		require.Zero(t, output.Status, "%s", output)
		require.Contains(t, output.String(), "word 1.0.0")
		// A message shows as it comes, and again under Diagnostics.
		_, diagnostics, _ := strings.Cut(output.Stdout, "Diagnostics:")
		installs += len(installing.FindAllString(diagnostics, -1))
	}
	require.Equal(t, 1, installs)
}

func TestAKilledInstallIsNeverUsed(t *testing.T) {
	t.Parallel()
	packages, gate, source := testkit.NewRegistry(t), testkit.NewGate(t), committed(t, nodeTemplate).FileURL()
	m := packages.Machine()
	packages.HoldDownloads(gate)
	killed := m.Command("preview", source, "-s", "dev")
	wait := m.Start(killed)
	gate.Await()
	require.NoError(t, killed.Process.Kill())
	wait()
	packages.HoldDownloads(nil)

	require.Contains(t, m.Up(source).Log, "word 1.0.0")
	installs, err := filepath.Glob(filepath.Join(m.Home, "cache", "builds", "build@*", "package.json"))
	require.NoError(t, err)
	require.Len(t, installs, 1, "the unfinished one is removed")
	require.NotRegexp(t, installing, m.Up(source).Log)
}

func TestAnInstallScriptEndsWithAKilledRun(t *testing.T) {
	t.Parallel()
	m := testkit.NewRegistry(t).Machine()
	require.NoError(t, syscall.Mkfifo(m.Path("held"), 0o600))
	source := committed(t, testkit.Merge(nodeTemplate, files{
		"package.json": `{"dependencies": {"word": "^1.0.0"}, "scripts": {"postinstall": "sleep 600 >` + m.Path("held") + `"}}`,
	})).FileURL()
	killed := m.Command("preview", source, "-s", "dev")
	wait := m.Start(killed)
	held, err := os.Open(m.Path("held"))
	require.NoError(t, err)
	defer func() { _ = held.Close() }()
	require.NoError(t, killed.Process.Kill())
	wait()
	_ = held.SetReadDeadline(time.Now().Add(5 * time.Minute))
	_, err = io.ReadAll(held)
	require.NoError(t, err, "the script still holds its output open")
}

// wordSources are the package word as a Python project that builds with no download.
func wordSources(version string) files {
	return files{
		"pyproject.toml": "[build-system]\nrequires = []\nbuild-backend = 'backend'\nbackend-path = ['.']",
		"backend.py": strings.ReplaceAll(`import zipfile
def build_wheel(folder, *_, **__):
    with zipfile.ZipFile(folder + "/word-X.Y.Z-py3-none-any.whl", "w") as wheel:
        wheel.writestr("word.py", "VERSION = 'X.Y.Z'")
        wheel.writestr("word-X.Y.Z.dist-info/METADATA", "Metadata-Version: 2.1\nName: word\nVersion: X.Y.Z\n")
        wheel.writestr("word-X.Y.Z.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        wheel.writestr("word-X.Y.Z.dist-info/RECORD", "")
    return "word-X.Y.Z-py3-none-any.whl"`, "X.Y.Z", version),
	}
}

func TestAGitRequirementStaysAtItsFirstCommit(t *testing.T) {
	t.Parallel()
	m, library := testkit.NewRegistry(t).Machine(), committed(t, wordSources("2.0.0"))
	source := committed(t, testkit.Merge(pythonTemplate, files{"requirements.txt": "word @ git+" + library.ServeOverHTTP("").URL + "@main"})).FileURL()
	require.Contains(t, m.Up(source).Log, "word 2.0.0")
	library.Commit(wordSources("2.1.0"))
	require.NotZero(t, prune(t, m).Removed.Bytes)
	require.Contains(t, m.Up(source).Log, "word 2.0.0")
}

func TestPruneSparesARunningOperation(t *testing.T) {
	m, gate := machine(t, nil), testkit.NewGate(t)
	repo := committed(t, testkit.Merge(yamlProgram(`
resources:
	wait: {type: probe:index:Thing, properties: {gate: "`+gate.URL+`"}}
	child: {type: stackyard:index:Program, properties: {source: ./child}, options: {dependsOn: ["${wait}"]}}
	page: {type: stackyard:index:File, properties: {path: page, content: "${child.outputs.word}"}}`), files{
		"child/Pulumi.yaml": "name: child\nruntime: yaml\noutputs: {word: {fn::readFile: word}}", "child/word": "still here",
	}))
	sourcetest.WriteFiles(t, m.Home, files{"portal/portal.db": "rows"})
	wait := m.Start(m.Command("up", repo.FileURL(), "-s", "dev", "--skip-preview"))
	gate.Await()
	during := prune(t, m)
	require.Zero(t, during.Removed)
	require.Equal(t, 2, during.InUse.Entries)
	gate.Open()
	require.Zero(t, wait().Status)
	require.Equal(t, files{"page": "still here"}, m.Deployed(stack))

	others := testkit.ReadTree(t, m.Home)
	require.Contains(t, m.Run("cache", "prune", "--dry-run").Stdout, "Would remove 2 entries")
	require.Contains(t, m.Run("cache", "prune", "--unused-for", "1h").Stdout, "Kept: 2 entries")
	require.Contains(t, m.Run("cache", "prune").Stdout, "Removed 2 entries")
	after := testkit.ReadTree(t, m.Home)
	for path, content := range others {
		if strings.HasPrefix(path, "cache/work/") || strings.HasPrefix(path, "cache/sources/") {
			require.NotContains(t, after, path)
		} else if !strings.HasPrefix(path, "cache/") {
			require.Equal(t, content, after[path], path)
		}
	}
}

func TestRunsKeepTheCacheWithinItsBound(t *testing.T) {
	m := machine(t, nil)
	m.Env["STACKYARD_MAX_CACHE_BYTES"] = "1KiB"
	repo := committed(t, saying("first"))
	m.Up(repo.FileURL())
	stored := func(revision string) string { return filepath.Join(m.Home, "cache", "sources", "git", revision) }
	first, second := repo.Git("rev-parse", "HEAD"), repo.Commit(saying("second"))
	require.DirExists(t, stored(first), "a run keeps what it used")
	m.Up(repo.FileURL())
	require.NoDirExists(t, stored(first))
	require.DirExists(t, stored(second))

	m.Env["STACKYARD_MAX_CACHE_BYTES"] = "plenty"
	require.Contains(t, m.FailUp(repo.FileURL()), `STACKYARD_MAX_CACHE_BYTES: "plenty" is not a size`)
	require.Equal(t, 2, m.Start(m.Command("cache", "prune", "--max-size", "-1"))().Status)
	require.Equal(t, 2, m.Start(m.Command("cache", "purge"))().Status)
}

func TestAPruneDoesNotMakeOurModulesTheUsers(t *testing.T) {
	t.Parallel()
	packages := testkit.NewRegistry(t)
	packages.Publish("1.1.0")
	m := packages.Machine()
	for _, version := range []string{"1.0.0", "1.1.0"} {
		m.Write("app", testkit.Merge(nodeTemplate, files{
			"Pulumi.yaml": "name: app\nruntime: nodejs", "package.json": `{"dependencies": {"word": "` + version + `"}}`,
		}))
		require.Contains(t, m.Up("app").Log, "word "+version)
		prune(t, m)
	}
	_, err := os.Stat(filepath.Join(m.Home, "dependencies"))
	require.ErrorIs(t, err, os.ErrNotExist, "a user's own project is not pinned")
}
