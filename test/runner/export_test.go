package runner_test

import (
	"bytes"
	"encoding/json"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/samber/lo"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stackyard-dev/stackyard/internal/executor"
	"github.com/stackyard-dev/stackyard/internal/run"
	"github.com/stackyard-dev/stackyard/internal/source"
	"github.com/stackyard-dev/stackyard/internal/source/sourcetest"
	"github.com/stackyard-dev/stackyard/internal/testkit"
)

// template tries to send state and keys elsewhere. Nothing listens on port 1.
var template = testkit.Files{
	"Pulumi.yaml": `name: ${PROJECT}
runtime: yaml
backend: {url: "http://127.0.0.1:1"}
template:
  config:
    zip: {default: "007"}
    size: {default: small}
    password: {secret: true}
config:
  zip: {type: string}
  size: {type: string}
  password: {type: string, secret: true}
resources:
  note: {type: stackyard:index:File, properties: {path: note.txt, content: "${zip} ${size} ${password}"}}
  shop: {type: stackyard:index:Program, properties: {source: ../site, config: {text: "${size}"}}}
`,
	"Pulumi.dev.yaml": "secretsprovider: vault://nowhere\nconfig:\n  size: huge\n",
}

func (s *server) unpack(project *run.Project, folder string) testkit.Files {
	s.t.Helper()
	require.NotNil(s.t, project)
	require.NoError(s.t, source.Workspace{Root: s.Path(folder), Dir: project.Dir}.WriteArchive(s.t.Context(), project.Archive))
	return testkit.ReadTree(s.t, s.Path(folder))
}

func TestTheStockCLIPreviewsNoChangesInAnExport(t *testing.T) {
	t.Parallel()
	s := newServer(t, nil)
	repo := sourcetest.NewRepo(t)
	repo.Commit(testkit.Merge(site, testkit.Files{"web/Pulumi.yaml": template["Pulumi.yaml"], "web/Pulumi.dev.yaml": template["Pulumi.dev.yaml"]}))
	spec := s.spec(run.Up, "password:=hunter-one")
	spec.Source.Ref, spec.Report.Files = repo.FileURL()+"//web", true
	spec.Backend, s.Env["PULUMI_BACKEND_URL"] = "", s.backend
	given := s.unpack(s.do(spec).Files, "given")
	assert.Equal(t, "007 small hunter-one", s.Deployed("app/dev")["note.txt"])

	spec.Operation = run.Export
	project := s.do(spec).Files
	exported := s.unpack(project, "exported")
	assert.Equal(t, "web", project.Dir)
	assert.Len(t, exported, 3)
	assert.NotRegexp(t, `template:|backend:|\$\{PROJECT`, exported["web/Pulumi.yaml"])
	s.RequireNowhere("hunter-one", s.Path("exported"))
	ciphertext := regexp.MustCompile(`secure: \S+`)
	for path, content := range exported {
		assert.Equal(t, ciphertext.ReplaceAllString(content, ""), ciphertext.ReplaceAllString(given[path], ""))
	}

	s.AddOfficialHosts()
	s.Run("plugin", "install")
	s.Pulumi("exported/web", "preview", "-s", "dev", "--expect-no-changes")
}

func TestOnlyAnIncludeWidensAnExport(t *testing.T) {
	t.Parallel()
	s, repo := newServer(t, nil), sourcetest.NewRepo(t)
	repo.Commit(testkit.Files{"web/Pulumi.yaml": "name: app\nruntime: yaml\nconfig: {text: {type: string}}", "private/Pulumi.yaml": "name: private",
		"renovate.json": "{}", "scripts/a.sh": "", "scripts/a.txt": ""})
	spec := s.spec(run.Up, "text=../private")
	spec.Source.Ref, spec.Report.Files = repo.FileURL()+"//web", true
	assert.ElementsMatch(t, []string{"Pulumi.yaml", "Pulumi.dev.yaml"}, slices.Collect(maps.Keys(s.unpack(s.do(spec).Files, "given"))))

	spec.Operation, spec.Include = run.Export, []string{"../scripts/*.sh"}
	assert.ElementsMatch(t, []string{"web/Pulumi.yaml", "web/Pulumi.dev.yaml", "scripts/a.sh"}, slices.Collect(maps.Keys(s.unpack(s.do(spec).Files, "wider"))))
	spec.Include = []string{"../script"}
	s.try(spec).requireFailure(t, run.Setup, "the include ../script matches nothing")
}

func TestAnExportWithoutSecretsIsTheSameBytesEachTime(t *testing.T) {
	t.Parallel()
	s := newServer(t, testkit.Merge(twoFiles, testkit.Files{".git/config": "", "package.json": "{}", "node_modules/a/index.js": ""}))
	s.try(s.spec(run.Export)).requireFailure(t, run.Setup, "there is no stack app/dev")
	spec := s.spec(run.Up, "text=two")
	spec.Report.Files = true
	given := s.do(spec).Files
	assert.Equal(t, given, s.do(s.spec(run.Export, "text=two")).Files)
	assert.Len(t, s.unpack(given, "given"), 3)

	spec.Operation = run.Export
	order := executor.Launch{Spec: spec, Key: s.key}.Order()
	order.ResultLimit = len(given.Archive)
	runner := s.Command("runner", "-")
	runner.Stdin = bytes.NewReader(lo.Must(json.Marshal(order)))
	result, err := run.Read(strings.NewReader(s.Start(runner)().Stdout), s.key, func(run.Event) {})
	require.NoError(t, err)
	ended{Result: result}.requireFailure(t, run.Setup, "too large")
}

func TestTheSourceCannotNameTheBackend(t *testing.T) {
	t.Parallel()
	s := newServer(t, nil)
	s.Write("app", program("backend: {url: \"file://"+s.Dir+"\"}"))
	s.backend = ""
	s.try(s.spec(run.Up)).requireFailure(t, run.Setup, "no backend")
	assert.NoDirExists(t, s.Path(".pulumi"))
}

func TestAStockStackIsAdoptedWithItsPassphrase(t *testing.T) {
	t.Parallel()
	s := newServer(t, program(`config:
	password: {type: string, secret: true}
resources:
	thing: {type: probe:index:Thing, properties: {value: "${password}"}}`))
	spec := s.spec(run.Preview, "password:=hunter-one")
	spec.Existence.Required = true
	s.try(spec).requireFailure(t, run.Setup, "there is no stack app/dev")

	s.AddOfficialHosts()
	s.Pulumi("app", "stack", "init", "dev")
	s.Pulumi("app", "config", "set", "--secret", "password", "hunter-one")
	s.Pulumi("app", "up", "--yes", "--skip-preview")
	require.NoError(t, os.Remove(s.Path("app", "Pulumi.dev.yaml")))
	assert.Empty(t, s.do(spec).Steps)
	s.Env["PULUMI_CONFIG_PASSPHRASE"] = "another passphrase"
	s.try(spec).requireFailure(t, run.Setup, "incorrect passphrase")
}
