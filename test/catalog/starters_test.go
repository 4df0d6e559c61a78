// Package catalog_test deploys what the catalog publishes, as the portal does: from a form, a snapshot and a runner.
package catalog_test

import (
	"bytes"
	"html"
	"io"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/stackyard-dev/stackyard/internal/executor"
	"github.com/stackyard-dev/stackyard/internal/executor/process"
	"github.com/stackyard-dev/stackyard/internal/home"
	"github.com/stackyard-dev/stackyard/internal/portal/catalog"
	"github.com/stackyard-dev/stackyard/internal/run"
	"github.com/stackyard-dev/stackyard/internal/source"
	"github.com/stackyard-dev/stackyard/internal/testkit"
)

type values = map[string]run.Value

const awkward = `</title></main><b a="1">&amp; ${title} $(HOME) 007: 'größe' #`

// instance is the latest version of a template, on a machine whose store has only its snapshot.
type instance struct {
	*testkit.Machine
	t       *testing.T
	release *catalog.Release
	form    *catalog.Form
}

func newInstance(t *testing.T, m *testkit.Machine, file, name string) instance {
	store := &source.Store{Dir: t.TempDir()}
	watcher, err := catalog.Open(t.Context(), catalog.Options{File: file, Sources: store})
	require.NoError(t, err)
	defer watcher.Close()
	template := watcher.Current().Template(name)
	version, ok := template.Latest()
	require.True(t, ok, template.Problem)
	release, err := watcher.Release(t.Context(), template, version)
	require.NoError(t, err)
	snapshot, err := store.Snapshot(t.Context(), release.Tree)
	require.NoError(t, err)
	runners := source.Store{Dir: home.Dir(m.Home).Sources()}
	require.NoError(t, runners.Restore(t.Context(), release.Tree, func() (io.ReadCloser, error) {
		return io.NopCloser(bytes.NewReader(snapshot)), nil
	}))
	m.Env["PULUMI_CONFIG_PASSPHRASE"] = "correct horse battery"
	return instance{m, t, release, catalog.NewForm(release, template.Rules, nil)}
}

func (in instance) deploy(given values) run.Result {
	t := in.t
	config, problems, err := in.form.Resolve(nil, given, nil)
	require.NoError(t, err)
	require.Empty(t, problems)
	launch := executor.Launch{Key: run.NewKey(), Env: in.Env, Spec: run.Spec{
		Operation: run.Up, Source: &run.Source{Ref: in.release.Ref, Revision: in.release.Revision}, Config: config,
		DefaultProject: "chosen", Stack: "dev", Backend: "file://" + home.Dir(in.Home).State() + "?create_dir=true",
		Isolation: run.Isolation{NoSourceSettings: true}, Options: run.Options{Approved: true},
	}}
	runners := process.Runners{Binary: testkit.Binary(t), Dir: t.TempDir(), Home: in.Home}
	handle := runners.Handle("run")
	require.NoError(t, runners.Start(t.Context(), handle, launch))
	var log strings.Builder
	outcome, err := runners.Follow(t.Context(), handle, launch.Key, func(event run.Event) { log.WriteString(event.Text + "\n") })
	require.NoError(t, err, log.String())
	require.Nil(t, outcome.Result.Failure, log.String())
	require.NotContains(t, log.String(), "warning")
	return outcome.Result
}

// textIn gives what a browser would show in the page's one element of that name, which must hold no markup.
func textIn(t *testing.T, page, element string) string {
	t.Helper()
	match := regexp.MustCompile("<" + element + ">([^<]*)</" + element + ">").FindStringSubmatch(page)
	require.NotNil(t, match, page)
	return html.UnescapeString(match[1])
}

func TestStaticSite(t *testing.T) {
	t.Parallel()
	site := newInstance(t, testkit.New(t), "", "static-site")
	result := site.deploy(nil)
	require.Equal(t, "Hello from Stackyard", textIn(t, testkit.Read(t, result.Outputs["page"].(string)), "h1"))
	require.Equal(t, run.SecretText, result.Outputs["editorLogin"])

	result = site.deploy(values{
		"title": {Text: awkward}, "message": {Text: "one\n" + awkward}, "theme": {Text: "dark"},
		"columns": {Text: "3"}, "showFooter": {Text: "false"}, "editorPassword": {Text: "hunter2-hunter2"},
	})
	files := site.Deployed("static-site/dev")
	require.Equal(t, awkward, textIn(t, files["index.html"], "title"))
	require.Equal(t, "one\n"+awkward, textIn(t, files["index.html"], "main"))
	require.Contains(t, files["index.html"], `data-theme="dark" data-footer="false"`)
	require.Contains(t, files["style.css"], "columns: 3;")
	require.Equal(t, "editor:hunter2-hunter2", result.Secrets["editorLogin"])
	site.RequireNowhere("hunter2-hunter2", site.Home)
}

func TestTeamHandbook(t *testing.T) {
	t.Parallel()
	handbook := newInstance(t, testkit.New(t), "", "team-handbook")
	result := handbook.deploy(values{"team": {Text: "R&D <1>"}, "onCall": {Text: awkward}, "colour": {Text: "indigo"}})
	require.Equal(t, "R&D <1>: welcome", textIn(t, testkit.Read(t, result.Outputs["frontPage"].(string)), "h1"))
	require.Equal(t, awkward, textIn(t, testkit.Read(t, result.Outputs["onCallPage"].(string)), "main"))
	require.Contains(t, handbook.Deployed("team-handbook/dev")["handbook.css"], "color: indigo;")
}

func TestAFolderDeploysWithItsNeighbourAfterItIsEdited(t *testing.T) {
	t.Parallel()
	m := testkit.New(t)
	m.Write(".", testkit.Files{
		"catalog.yaml":           "templates: [{source: ./all//app, parameters: {note: {required: false}}}]",
		"all/shared/Pulumi.yaml": "name: shared\nruntime: yaml\noutputs: {word: first}",
		"all/app/Pulumi.yaml": `name: ${PROJECT}
runtime: yaml
template:
  config:
    bucket: {default: "${PROJECT}-data"}
    code: {default: 007}
    note: {}
config: {bucket: {type: string}, code: {type: string}, note: {type: string}}
resources:
  shared: {type: "stackyard:index:Program", properties: {source: ../shared}}
outputs: {all: "${shared.outputs.word} ${bucket} ${code} (${note})"}
`,
	})
	app := newInstance(t, m, m.Path("catalog.yaml"), "app")
	m.Write("all", testkit.Files{"shared/Pulumi.yaml": "broken: [", "app/Pulumi.yaml": "broken: ["})
	require.Equal(t, "first chosen-data 007 ()", app.deploy(nil).Outputs["all"])
}
