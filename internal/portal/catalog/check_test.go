package catalog

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/stackyard-dev/stackyard/internal/source"
	"github.com/stackyard-dev/stackyard/internal/source/sourcetest"
)

func TestCheck(t *testing.T) {
	repo := sourcetest.NewRepo(t)
	repo.Commit(files{"Pulumi.yaml": siteManifest})
	repo.Tag("v1.0.0")
	repo.Commit(files{"Pulumi.yaml": "name: site\nruntime: yaml"})
	repo.Tag("v2.0.0")
	options := optionsFor(t, `templates:
  - name: db
    source: all//db
    parameters:
      sise: {label: Size}
      aws:region: {value: eu-west-1}
      size: {choices: [s, l]}
      nodes: {type: boolean}
      apiToken: {secret: true}
      port: {required: false}
  - source: all
    deprecated: [v9.0.0]
  - {name: gone, source: ./gone}
  - {name: tagged, source: "`+repo.FileURL()+`", parameters: {size: {label: Size}}}
targets:
  - name: prod
    parameters: {nodes: many}
    env: {API_TOKEN_PROD: hunter2, AWS_SECRET_ACCESS_KEY: hunter2, DB: "postgres://app:hunter2@db", OTHER: {fromEnv: UNSET_HERE}}
    policyPacks: [policies]
`, files{"all/site/Pulumi.yaml": siteManifest, "all/db/Pulumi.yaml": `name: db
runtime: yaml
template:
  config:
    size: {default: medium, choices: [a]}
    dbPassword: {}
    passwordLength: {}
    apiToken: {}
config:
  nodes: {type: integer, default: 1}
  port: {type: integer}
`})
	findings := Check(t.Context(), options)
	want := []string{
		":2: warning: template db: Pulumi.yaml:5: parameter \"size\" has the unknown field `choices`",
		":2: warning: template db: the parameter `dbPassword` looks like a secret",
		":5: error: template db: there is a rule for `sise`, which no version declares; did you mean `size`?",
		":7: warning: template db: the parameter `size` has a default in the manifest that breaks its rule",
		":8: error: template db: the parameter `nodes` is of type integer in the manifest",
		":8: error: template db: the parameter `nodes` cannot have the value that the target prod gives it",
		":10: error: template db: the parameter `port` cannot be optional",
		":12: warning: `v9.0.0` is deprecated, but there is no such version",
		":13: error: template gone: source ",
		":14: warning: template tagged: there is a rule for `size`, which only an earlier version declares",
		":18: warning: `API_TOKEN_PROD` looks like a secret",
		":18: warning: `AWS_SECRET_ACCESS_KEY` looks like a secret",
		":18: warning: `DB` holds a password",
		":18: warning: the catalog needs the environment variable UNSET_HERE",
		":19: warning: there is no ",
	}
	require.Len(t, findings, len(want), "%v", findings)
	for i, finding := range findings {
		require.True(t, strings.HasPrefix(finding.String(), options.File+want[i]), "%s", finding)
	}
}

func TestStartersAreSound(t *testing.T) {
	options := Options{Sources: &source.Store{Dir: t.TempDir()}}
	require.Empty(t, Check(t.Context(), options))
	w := open(t, options)
	require.ElementsMatch(t, starterNames(), templateNames(w.Current()))
	for _, template := range w.Current().Templates {
		release := latestRelease(t, w, template.Name)
		require.True(t, strings.HasPrefix(release.Readme, "# "+template.Title+"\n"), template.Name)
		for _, field := range NewForm(release, template.Rules, nil).Fields {
			require.NotEmpty(t, field.Description, field.Key)
			require.NotEmpty(t, template.Rules[field.Key].Label, field.Key)
		}
	}
}

func TestAStarterKeepsItsRulesInAnotherCatalog(t *testing.T) {
	w := open(t, optionsFor(t, "templates: [{source: 'builtin:static-site', parameters: {columns: {max: 2}}}]", nil))
	form := NewForm(latestRelease(t, w, "static-site"), w.Current().Template("static-site").Rules, nil)
	require.Equal(t, Problems{"columns": "Enter a whole number from 1 to 2.", "theme": "Choose one of light, dark, sepia."},
		problemsOf(t, form, nil, values{"columns": {Text: "3"}, "theme": {Text: "pink"}}))
}

func TestARepositoryNamedByItsPathIsPointedOut(t *testing.T) {
	findings := Check(t.Context(), optionsFor(t, "templates: [{name: site, source: ./all//site}]", files{
		"all/.git/HEAD": "", "all/site/Pulumi.yaml": "name: site\nruntime: yaml",
	}))
	require.Len(t, findings, 1)
	require.Regexp(t, "`source: file:///.*/all//site`", findings[0].Message)
}

func TestAMissingBackendFolderIsPointedOut(t *testing.T) {
	findings := Check(t.Context(), optionsFor(t, `templates: [{name: site, source: ./site}]
targets:
  - {name: there, backend: "file://the%20state?no_tmp_dir=true"}
  - {name: made, backend: "file://new?create_dir=true"}
  - {name: mistyped, backend: "file://stat"}`,
		files{"site/Pulumi.yaml": "name: site\nruntime: yaml", "the state/.keep": ""}))
	require.Len(t, findings, 1)
	require.Regexp(t, `:5: warning: there is no /.*/stat here`, findings[0].String())
}

func TestEnvironmentsNeedPulumiCloud(t *testing.T) {
	findings := Check(t.Context(), optionsFor(t, `templates: [{name: site, source: ./site, environments: [acme/keys]}]
targets: [{name: cloud, backend: "https://api.pulumi.com"}, {name: bucket, backend: "s3://state"}]`,
		files{"site/Pulumi.yaml": "name: site\nruntime: yaml"}))
	require.Len(t, findings, 1)
	require.Contains(t, findings[0].Message, "need Pulumi Cloud, which the target bucket")
}
