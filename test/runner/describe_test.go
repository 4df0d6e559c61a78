package runner_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stackyard-dev/stackyard/internal/run"
	"github.com/stackyard-dev/stackyard/internal/testkit"
)

var site = testkit.Files{"site/Pulumi.yaml": `name: site
runtime: yaml
config:
  text: {type: string}
resources:
  page: {type: stackyard:index:File, properties: {path: page.txt, content: "${text}"}}
outputs:
  digest: ${page.sha256}
`}

func TestStepsAndResourcesThroughAStacksLife(t *testing.T) {
	t.Parallel()
	onEachBackend(t, testkit.Merge(site, program(`resources:
	west: {type: pulumi:providers:probe, properties: {region: west}}
	thing: {type: probe:index:Thing, properties: {value: {tags: {owner: ann, team: a}, rules: [80]}}, options: {provider: "${west}"}}
	moved: {type: stackyard:index:File, properties: {path: old.txt, content: one}}
	steady: {type: stackyard:index:File, properties: {path: steady.txt, content: one}}
	shop: {type: stackyard:index:Program, properties: {source: ./site, config: {text: hello}}}`)), func(t *testing.T, s *server) {
		created := s.do(s.spec(run.Up))
		assert.ElementsMatch(t, []string{"create west", "create thing", "create moved", "create steady", "create shop", "create page"}, created.steps())
		assert.Equal(t, created.step(t, "shop").URN, created.step(t, "page").Parent)
		assert.Equal(t, run.Resource{
			URN: "urn:pulumi:dev::app::probe:index:Thing::thing", Type: "probe:index:Thing", Name: "thing", ID: "thing",
		}, created.step(t, "thing").Resource)
		var fromSteps []run.Resource
		for _, step := range created.Steps {
			fromSteps = append(fromSteps, step.Resource)
		}
		assert.ElementsMatch(t, fromSteps, created.Resources)

		s.Write("app", program(`resources:
	east: {type: pulumi:providers:probe, properties: {region: west}, options: {aliases: ["urn:pulumi:dev::app::pulumi:providers:probe::west"]}}
	thing: {type: probe:index:Thing, properties: {value: {tags: {owner: bob}, rules: [80, 443]}}, options: {provider: "${east}"}}
	moved: {type: stackyard:index:File, properties: {path: new.txt, content: two}}
	steady: {type: stackyard:index:File, properties: {path: steady.txt, content: one}}`))
		previewed, changed := s.do(s.spec(run.Preview)), s.do(s.spec(run.Up))
		assert.Nil(t, previewed.Resources)
		for _, got := range []ended{previewed, changed} {
			assert.ElementsMatch(t, []string{"update thing", "replace moved", "delete shop", "delete page"}, got.steps())
			assert.Equal(t, map[string]string{
				"thing": "stepDone update", "moved": "stepDone replace", "shop": "stepDone delete", "page": "stepDone delete",
			}, got.progress())
			assert.Equal(t, []run.Diff{
				{Path: "value.rules[1]", New: new("443")},
				{Path: "value.tags.owner", Old: new("ann"), New: new("bob")},
				{Path: "value.tags.team", Old: new("a")},
			}, got.step(t, "thing").Diffs)
			assert.Equal(t, []run.Diff{
				{Path: "content", Old: new("one"), New: new("two")},
				{Path: "path", Old: new("old.txt"), New: new("new.txt"), Replaces: true},
			}, got.step(t, "moved").Diffs)
			assert.Equal(t, got.step(t, "shop").URN, got.step(t, "page").Parent)
		}

		files := filepath.Join(s.Home, "files", "app", "dev")
		require.NoError(t, os.Remove(filepath.Join(files, "new.txt")))
		require.NoError(t, os.WriteFile(filepath.Join(files, "steady.txt"), []byte("edited"), 0o600))
		for _, previewOnly := range []bool{true, false} {
			spec := s.spec(run.Refresh)
			spec.Options.PreviewOnly = previewOnly
			drift := s.do(spec)
			assert.ElementsMatch(t, []string{"delete moved", "update steady"}, drift.steps())
			assert.Contains(t, drift.step(t, "steady").Diffs, run.Diff{Path: "content", Old: new("one"), New: new("edited")})
		}

		spec := s.spec(run.Destroy)
		spec.Options.PreviewOnly = true
		assert.ElementsMatch(t, []string{"delete thing", "delete steady"}, s.do(spec).steps())
		spec.Options.PreviewOnly, spec.Options.RemoveStack = false, true
		destroyed := s.do(spec)
		assert.ElementsMatch(t, []string{"delete thing", "delete steady"}, destroyed.steps())
		assert.Equal(t, []run.Resource{}, destroyed.Resources)
	})
}

func TestAFailedUpdateStillTellsWhatExists(t *testing.T) {
	t.Parallel()
	s := newServer(t, program(`config:
	text: {type: string}
	broken: {type: boolean, default: false}
resources:
	note: {type: stackyard:index:File, properties: {path: note.txt, content: "${text}"}}
	thing: {type: probe:index:Thing, properties: {value: "${note.sha256}", fail: "${broken}"}}
outputs:
	where: ${thing.where}`))
	s.do(s.spec(run.Up, "text=one"))
	got := s.try(s.spec(run.Up, "text=two", "broken=true"))
	got.requireFailure(t, run.Running, "the probe was told to fail")
	assert.Equal(t, []string{"update note"}, got.steps())
	assert.Equal(t, map[string]string{"note": "stepDone update", "thing": "stepFailed update"}, got.progress())
	assert.Len(t, got.Resources, 2)
	assert.Equal(t, map[string]any{"where": "/"}, got.Outputs)
}

func TestASecretIsInNoEventStepOrFailure(t *testing.T) {
	t.Parallel()
	s := newServer(t, program(`config:
	password: {type: string, secret: true}
	kind: {type: integer, default: 1}
resources:
	note: {type: stackyard:index:File, properties: {path: "${password}.txt", content: "is ${password}"}}
	thing: {type: probe:index:Thing, properties: {value: {nested: ["${password}"], plain: "`+strings.Repeat("x", 495)+`hunter-two"}}}`))
	runs := []ended{s.do(s.spec(run.Up, "password:=hunter-one")), s.do(s.spec(run.Up, "password:=hunter-two"))}
	assert.Equal(t, []run.Diff{
		{Path: "value.nested[0]", Old: new(run.SecretText), New: new(run.SecretText)},
		{Path: "value.plain", Old: new(run.SecretText), New: new(run.SecretText)},
	}, runs[1].step(t, "thing").Diffs)
	assert.Equal(t, run.ActionReplace, runs[1].step(t, "note").Action)
	// The first run does not know the second's secret, and shows the start of it as any text.
	runs[0].Steps = nil

	s.Write("app", program("resources:\n\thunter-two: {type: probe:index:Thing, properties: {fail: true}}"))
	runs = append(runs, s.try(s.spec(run.Up, "password:=hunter-two")))
	runs[2].requireFailure(t, run.Running, "[secret]: the probe was told to fail")
	for _, got := range runs {
		shown, err := json.Marshal([]any{got.events, got.Steps, got.Resources, got.Failure})
		require.NoError(t, err)
		assert.NotContains(t, string(shown), "hunter-")
	}
	s.RequireNowhere("hunter-", s.Path("runners"))
}
