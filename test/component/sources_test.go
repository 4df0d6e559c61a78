package component_test

import (
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/stackyard-dev/stackyard/internal/source/sourcetest"
	"github.com/stackyard-dev/stackyard/internal/testkit"
)

func under(folder string, set files) files {
	moved := files{}
	for path, content := range set {
		moved[folder+"/"+path] = content
	}
	return moved
}

var sourceRoot = yamlProgram("root", `
resources:
	child: {type: stackyard:index:Program, properties: {source: "${source}"}}
outputs:
	echo: ${child.outputs.echo}
	revision: ${child.revision}`)

// tree has a program that calls a template beside it.
var tree = testkit.Merge(
	under("app", yamlProgram("app", `
resources:
	part: {type: stackyard:index:Program, properties: {source: ../parts/web}}
outputs:
	echo: ${part.outputs.echo}`)),
	under("parts/web", files{"word.txt": "${PROJECT}-from-a-template", "Pulumi.yaml": `name: ${PROJECT}
runtime: yaml
template: {config: {greeting: {default: hello}}}
outputs:
  echo: {fn::join: [" ", ["${greeting}", {fn::readFile: word.txt}]]}
`}),
	under("escapes", yamlProgram("escapes", "resources:\n\tout: {type: stackyard:index:Program, properties: {source: ../../..}}")),
)

func TestRelativeSourcesInsideFetchedTrees(t *testing.T) {
	m := machine(t, sourceRoot, nil)
	repo := sourcetest.NewRepo(t)
	commit := repo.Commit(tree)
	served := repo.ServeOverHTTP("open-sesame")
	private := "http://me:open-sesame@" + served.URL[len("http://"):]
	digest := sourcetest.WriteArchive(t, m.Path("root", "tree.tar.gz"), tree)
	address, artifact := sourcetest.ServeRegistry(t, "").Push("acme/tree:1.0.0", tree)

	for source, revision := range map[string]string{private + "//app": commit, "./tree.tar.gz//app": digest, address + "//app": artifact} {
		require.Equal(t, map[string]any{"echo": "hello web-from-a-template", "revision": revision},
			m.Up("root", "--secret", "source="+source, "--show-secrets").Outputs, source)
	}
	m.RequireNowhere("open-sesame", m.Home)
	require.Contains(t, m.FailUp("root", "--secret", "source=./tree.tar.gz//escapes"), "must stay inside")

	// The root itself may be the fetched one.
	require.Equal(t, "hello web-from-a-template", m.Up(repo.FileURL() + "//app").Outputs["echo"])
}

// movingBranch serves a child whose branch moves while the root waits at a gate, between its preview and its update.
func movingBranch(t *testing.T) (m *testkit.Machine, previewed string, move func()) {
	gate, repo := testkit.NewGate(t), sourcetest.NewRepo(t)
	previewed = repo.Commit(yamlProgram("child", "outputs: {echo: previewed}"))
	m = machine(t, yamlProgram("root", `
resources:
	wait: {type: probe:index:Thing, properties: {gate: "`+gate.URL+`"}}
	child: {type: stackyard:index:Program, properties: {source: "`+repo.FileURL()+`?ref=main"}, options: {dependsOn: ["${wait}"]}}
outputs:
	echo: ${child.outputs.echo}
	revision: ${child.revision}`), nil)
	return m, previewed, func() {
		gate.Await()
		repo.Commit(yamlProgram("child", "outputs: {echo: moved}"))
		gate.Open()
	}
}

func TestUpdateUsesThePreviewedRevision(t *testing.T) {
	m, previewed, move := movingBranch(t)
	wait := m.Start(m.Command("up", "root", "-s", "dev", "--yes", "--json"))
	move()
	require.Equal(t, map[string]any{"echo": "previewed", "revision": previewed}, testkit.Decode[testkit.Report](t, wait()).Outputs)
	require.Equal(t, "moved", m.Up("root").Outputs["echo"])
}

func TestChildDependenciesAreInstalled(t *testing.T) {
	m := machine(t, yamlProgram("root", `
resources:
	a: {type: stackyard:index:Program, properties: {source: ./child.zip}}
	b: {type: stackyard:index:Program, properties: {source: ./child.zip}}
outputs:
	echo: ["${a.outputs.echo}", "${b.outputs.echo}"]`), nil)
	sourcetest.WriteArchive(t, m.Path("root", "child.zip"), files{
		"package.json": `{"dependencies": {"@pulumi/pulumi": "^3.248.0", "semver": "^7.0.0"}}`,
		"index.js":     `exports.echo = require("semver").clean("v1.2.3");`,
	})
	report := m.Up("root")
	require.Equal(t, []any{"1.2.3", "1.2.3"}, report.Outputs["echo"])
	require.Contains(t, report.Log, "Installing dependencies with npm")
	require.NotContains(t, m.Up("root").Log, "Installing")
}

func TestLocalProviderOfAChildMustBeInTheRoot(t *testing.T) {
	plugins := "plugins: {providers: [{name: probe, path: '" + testkit.Tool(t, "plugins") + "'}]}\n"
	m := machine(t, calling("{}", ""), files{"Pulumi.yaml": thingChild["Pulumi.yaml"] + plugins})
	require.Contains(t, m.FailUp("root"), "loads the provider probe from a folder")
	m.Write("root", calling("{}", plugins))
	m.Up("root")
	require.Equal(t, []string{"create first", "create second"}, m.ProbeLog())
}

func TestArchivesThatDifferOnlyInTheirQuery(t *testing.T) {
	folder := t.TempDir()
	for _, version := range []string{"one", "two"} {
		sourcetest.WriteArchive(t, filepath.Join(folder, version+".zip"), yamlProgram("child", "outputs: {echo: "+version+"}"))
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		http.ServeFileFS(w, r, os.DirFS(folder), r.URL.Query().Get("versionId")+".zip")
	}))
	defer server.Close()
	m := machine(t, yamlProgram("root", `
resources:
	a: {type: stackyard:index:Program, properties: {source: "`+server.URL+`/child.zip?versionId=one"}}
	b: {type: stackyard:index:Program, properties: {source: "`+server.URL+`/child.zip?versionId=two"}}
outputs:
	echo: ["${a.outputs.echo}", "${b.outputs.echo}"]`), nil)
	require.Equal(t, []any{"one", "two"}, m.Up("root").Outputs["echo"])
}

func TestSiblingsShareOneInstall(t *testing.T) {
	m := machine(t, nil, nil)
	sourcetest.WriteArchive(t, m.Path("all.zip"), testkit.Merge(yamlProgram("root", `
resources:
	a: {type: stackyard:index:Program, properties: {source: ./a}}
	b: {type: stackyard:index:Program, properties: {source: ./b}}
outputs:
	echo: ["${a.outputs.echo}", "${b.outputs.echo}"]`), files{
		"package.json":  `{"dependencies": {"@pulumi/pulumi": "^3.248.0", "semver": "^7.0.0"}}`,
		"a/Pulumi.yaml": "name: a\nruntime: nodejs", "a/index.js": `exports.echo = require("semver").clean("v1.0.0");`,
		"b/Pulumi.yaml": "name: b\nruntime: nodejs", "b/index.js": `exports.echo = require("semver").clean("v2.0.0");`,
	}))
	require.Equal(t, []any{"1.0.0", "2.0.0"}, m.Up("all.zip").Outputs["echo"])
}
