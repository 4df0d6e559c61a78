package runner_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stackyard-dev/stackyard/internal/run"
	"github.com/stackyard-dev/stackyard/internal/testkit"
)

const beyond = "the change goes beyond what was previewed"

func (s *server) plan(config ...string) ended {
	s.t.Helper()
	spec := s.spec(run.Preview, config...)
	spec.Report.Plan = true
	got := s.do(spec)
	require.NotEmpty(s.t, got.Plan)
	return got
}

func (s *server) within(bounds *run.Bounds, operation run.Operation, config ...string) run.Spec {
	spec := s.spec(operation, config...)
	spec.Bounds = bounds
	return spec
}

var twoFiles = program(`config:
	path: {type: string, default: data.txt}
	text: {type: string, default: one}
resources:
	note: {type: stackyard:index:File, properties: {path: note.txt, content: "${text}"}}
	data: {type: stackyard:index:File, properties: {path: "${path}", content: "${note.path}"}}`)

func TestBoundsRefuseARemovalBeforeAnythingIsDone(t *testing.T) {
	t.Parallel()
	onEachBackend(t, twoFiles, func(t *testing.T, s *server) {
		s.do(s.within(&run.Bounds{}, run.Up))
		before := s.Deployed("app/dev")
		for _, refused := range []struct {
			spec  run.Spec
			words string
		}{
			{s.within(&run.Bounds{}, run.Up, "text=two", "path=moved.txt"), "it would replace data (stackyard:index:File)"},
			{s.within(&run.Bounds{Removals: []string{"urn:pulumi:dev::app::stackyard:index:File::data"}}, run.Destroy), "it would delete note (stackyard:index:File)"},
		} {
			got := s.try(refused.spec)
			got.requireFailure(t, run.Previewing, beyond+", so nothing was done: "+refused.words)
			assert.True(t, got.Failure.BeyondBounds)
			assert.Equal(t, []string{strings.TrimPrefix(refused.words, "it would ")}, got.Failure.Excesses)
			assert.Empty(t, got.progress())
			assert.Empty(t, got.Steps)
			assert.Equal(t, before, s.Deployed("app/dev"))
		}

		agreed := s.do(s.spec(run.Preview, "path=moved.txt")).bounds()
		update := s.within(agreed, run.Up, "text=two", "path=moved.txt")
		update.Options.SkipPreview = true
		done := s.do(update)
		assert.ElementsMatch(t, []string{"update note", "replace data"}, done.steps())
		assert.NotContains(t, done.log(), "to replace", "the preview is not shown again")

		preview := s.spec(run.Destroy)
		preview.Options.PreviewOnly, preview.Report.Plan = true, true
		s.do(s.within(s.do(preview).bounds(), run.Destroy))
		assert.Empty(t, s.Deployed("app/dev"))
	})
}

func TestBoundsStopAStepThatNoPreviewShowed(t *testing.T) {
	t.Parallel()
	// The program is first.yaml on its first run after a reset, and second.yaml afterwards.
	files := scripted("if mkdir ../ran 2>/dev/null; then cat first.yaml; else cat second.yaml; fi")
	files["first.yaml"] = "resources:\n  data: {type: stackyard:index:File, properties: {path: data.txt, content: precious}}\n"
	onEachBackend(t, files, func(t *testing.T, s *server) {
		s.do(s.spec(run.Up))
		for second, words := range map[string]string{
			"resources: {}\n": "delete data",
			"resources:\n  data: {type: stackyard:index:File, properties: {path: other.txt, content: precious}}\n": "replace data",
		} {
			s.Write("app", testkit.Files{"second.yaml": second})
			s.Succeed(s.Program("rmdir", "ran"))
			spec := s.within(&run.Bounds{}, run.Up)
			spec.Options.AllowEmpty = true
			got := s.try(spec)
			got.requireFailure(t, run.Running, beyond+", so it was stopped: it would "+words)
			assert.True(t, got.Failure.BeyondBounds)
			assert.Equal(t, testkit.Files{"data.txt": "precious"}, s.Deployed("app/dev"))
			assert.Len(t, got.Resources, 1)
		}
	})
}

func TestAPlanPassesBetweenRunnersAndBindsTheUpdate(t *testing.T) {
	t.Parallel()
	onEachBackend(t, testkit.Merge(site, program(`config:
	password: {type: string, secret: true}
	text: {type: string, default: one}
resources:
	named: {type: probe:index:Thing, properties: {autoName: true, value: "${password}"}}
	shop: {type: stackyard:index:Program, properties: {source: ./site, config: {text: "${password}"}}, options: {dependsOn: ["${named}"]}}
	note: {type: stackyard:index:File, properties: {path: note.txt, content: "${text}"}}
outputs:
	digest: ${shop.outputs.digest}
	password: ${password}`)), func(t *testing.T, s *server) {
		planned := s.plan("password:=hunter-one")
		created := s.do(s.within(planned.bounds(), run.Up, "password:=hunter-one"))
		assert.ElementsMatch(t, planned.steps(), created.steps())
		require.Equal(t, "name", planned.step(t, "named").Diffs[1].Path)
		assert.Equal(t, planned.step(t, "named").Diffs, created.step(t, "named").Diffs)

		planned = s.plan("password:=hunter-two")
		before := s.Deployed("app/dev")
		for name, config := range map[string][]string{"named": {"password:=hunter-three"}, "note": {"password:=hunter-two", "text=two"}} {
			got := s.try(s.within(planned.bounds(), run.Up, config...))
			got.requireFailure(t, run.Previewing, beyond+", so nothing was done", name)
			assert.True(t, got.Failure.BeyondBounds)
			assert.NotContains(t, got.Failure.Message+got.log(), "hunter-")
			assert.Equal(t, before, s.Deployed("app/dev"))
		}
		s.do(s.within(planned.bounds(), run.Up, "password:=hunter-two"))
		assert.Equal(t, "hunter-two", s.Deployed("app/dev")["page.txt"])

		s.Write("app", program("resources:\n\tnote: {type: stackyard:index:File, properties: {path: note.txt, content: one}}"))
		planned = s.plan()
		assert.ElementsMatch(t, []string{"delete named", "delete shop", "delete page"}, s.do(s.within(planned.bounds(), run.Up)).steps())
	})
}

func TestAPlanRefusesAFirstUpdateWhole(t *testing.T) {
	t.Parallel()
	s := newServer(t, twoFiles)
	s.try(s.within(s.plan().bounds(), run.Up, "path=other.txt")).requireFailure(t, run.Previewing, beyond+", so nothing was done", "data")
	assert.Empty(t, s.Deployed("app/dev"))
}

func TestAPlanNamesADeletionThatItLacks(t *testing.T) {
	t.Parallel()
	s := newServer(t, twoFiles)
	s.do(s.spec(run.Up))
	planned := s.plan()
	s.Write("app", program("resources:\n\tnote: {type: stackyard:index:File, properties: {path: note.txt, content: one}}"))
	s.try(s.within(planned.bounds(), run.Up)).requireFailure(t, run.Previewing, beyond, "it would delete data")
	s.try(s.within(&run.Bounds{Plan: []byte(`"junk"`)}, run.Up)).requireFailure(t, run.Setup, "the plan is damaged")
}

func TestAnUpdateMayDoLessThanItsPlan(t *testing.T) {
	t.Parallel()
	s := newServer(t, program(`config:
	text: {type: string}
resources:
	thing: {type: probe:index:Thing, properties: {value: data.txt}, options: {replacementTrigger: "${text}"}}
	data: {type: stackyard:index:File, properties: {path: "${thing.late}", content: precious}}`))
	s.do(s.spec(run.Up, "text=one"))
	planned := s.plan("text=two")
	require.ElementsMatch(t, []string{"replace thing", "replace data"}, planned.steps())
	assert.Equal(t, []string{"replace thing"}, s.do(s.within(planned.bounds(), run.Up, "text=two")).steps())
}

func TestAPlanShowsASubProgramWhoseConfigIsUnknown(t *testing.T) {
	t.Parallel()
	onEachBackend(t, testkit.Merge(program(`config:
	name: {type: string}
	text: {type: string, default: one}
resources:
	thing: {type: probe:index:Thing, properties: {value: "${name}"}}
	shop: {type: stackyard:index:Program, properties: {source: ./site, config: {text: "${thing.late}"}}}
	note: {type: stackyard:index:File, properties: {path: note.txt, content: "${text}"}}`),
		testkit.Files{"site/Pulumi.yaml": strings.Replace(site["site/Pulumi.yaml"], "page.txt", `"${text}.txt"`, 1)},
	), func(t *testing.T, s *server) {
		planned := s.plan("name=a")
		assert.ElementsMatch(t, []string{"create thing", "create shop", "create page", "create note"}, planned.steps())
		s.try(s.within(planned.bounds(), run.Up, "name=a", "text=two")).requireFailure(t, run.Previewing, beyond, "note")
		s.do(s.within(planned.bounds(), run.Up, "name=a"))
		before := testkit.Files{"a.txt": "a", "note.txt": "one"}
		assert.Equal(t, before, s.Deployed("app/dev"))

		s.try(s.within(&run.Bounds{}, run.Up, "name=b")).requireFailure(t, run.Previewing, beyond, "it would replace page")
		assert.Equal(t, before, s.Deployed("app/dev"))
		planned = s.plan("name=c")
		assert.ElementsMatch(t, []string{"update thing", "update shop", "replace page"}, planned.steps())
		s.do(s.within(planned.bounds(), run.Up, "name=c"))
		assert.Equal(t, testkit.Files{"c.txt": "c", "note.txt": "one"}, s.Deployed("app/dev"))

		// This one cannot run on a placeholder. Its risk is approved as a step, and then the update goes through whole.
		reading := strings.Replace(testkit.Read(t, s.Path("app", "site"), "Pulumi.yaml"), `content: "${text}"`, `content: {fn::readFile: "${text}"}`, 1)
		s.Write("app/site", testkit.Files{"d": "d", "Pulumi.yaml": reading})
		s.try(s.within(&run.Bounds{}, run.Up, "name=d")).requireFailure(t, run.Previewing, beyond, "page")
		planned = s.plan("name=d")
		assert.ElementsMatch(t, []string{"update thing", "update shop", "risk page"}, planned.steps())
		assert.True(t, planned.step(t, "shop").Unpreviewed)
		s.do(s.within(planned.bounds(), run.Up, "name=d"))
		assert.Equal(t, testkit.Files{"d.txt": "d", "note.txt": "one"}, s.Deployed("app/dev"))
	})
}

func TestAPlanBindsWhatOnlyTheUpdateDoes(t *testing.T) {
	t.Parallel()
	const body = `resources:
  thing: {type: probe:index:Thing}
  shop: {type: stackyard:index:Program, properties: {source: ./site, config: {text: "${thing.late}"}}}
  note: {type: stackyard:index:File, properties: {path: note.txt, content: one}}
  north: {type: pulumi:providers:probe, properties: {region: north}}
  far: {type: probe:index:Thing, options: {provider: "${north}"}}
`
	// The third run, after the plan's and the rehearsal, is the update.
	files := testkit.Merge(site, scripted("echo >> ../runs; if test $(wc -l < ../runs) -lt 3; then cat body.yaml; else cat other.yaml; fi"))
	files["body.yaml"] = body
	for words, other := range map[string]string{
		"it would create extra":                        body + "  extra: {type: stackyard:index:File, properties: {path: extra.txt, content: unplanned}}\n",
		"it would change the property content of note": strings.Replace(body, "content: one", "content: unplanned", 1),
		"it would change the property region of north": strings.Replace(body, "region: north", "region: south", 1),
	} {
		t.Run(words, func(t *testing.T) {
			t.Parallel()
			onEachBackend(t, testkit.Merge(files, testkit.Files{"other.yaml": other}), func(t *testing.T, s *server) {
				s.try(s.within(s.plan().bounds(), run.Up)).requireFailure(t, run.Running, beyond, words)
				assert.NotContains(t, slices.Collect(maps.Values(s.Deployed("app/dev"))), "unplanned")
			})
		})
	}
}

func TestAPlanBindsOptions(t *testing.T) {
	t.Parallel()
	const body = "resources:\n  north: {type: pulumi:providers:probe}\n  far: {type: probe:index:Thing, options: {%s}}\n"
	files := scripted("echo >> ../runs; if test $(wc -l < ../runs) -lt 3; then cat body.yaml; else cat other.yaml; fi")
	files["other.yaml"] = fmt.Sprintf(body, "")
	for option, value := range map[string]string{"protect": "true", "provider": `"${north}"`} {
		s := newServer(t, testkit.Merge(files, testkit.Files{"body.yaml": fmt.Sprintf(body, option+": "+value)}))
		s.try(s.within(s.plan().bounds(), run.Up)).requireFailure(t, run.Running, beyond, "it would change the option "+option+" of far")
		assert.Empty(t, s.ProbeLog())
	}
}

func TestAnUpdateUsesThePlansRandomNames(t *testing.T) {
	t.Parallel()
	s := newServer(t, program(`config:
	pulumi:autonaming: {value: {pattern: "${name}_${hex(8)}"}}
resources:
	named: {type: probe:index:Thing, properties: {autoName: true}}`))
	planned := s.plan()
	require.Regexp(t, "named_[0-9a-f]{8}", *planned.step(t, "named").Diffs[1].New)
	assert.Equal(t, planned.step(t, "named").Diffs, s.do(s.within(planned.bounds(), run.Up)).step(t, "named").Diffs)
}

// A preview cannot tell whether an unknown value will be secret, nor what defaults a provider with unknown settings will add.
func TestAPlanAdmitsWhatAPreviewCannotKnow(t *testing.T) {
	t.Parallel()
	onEachBackend(t, program(`config:
	password: {type: string, secret: true}
resources:
	role: {type: probe:index:Thing, properties: {value: "${password}"}}
	service: {type: probe:index:Thing, properties: {autoName: true, value: "${role.late}"}}
	server: {type: probe:index:Thing}
	inside: {type: pulumi:providers:probe, properties: {region: "${server.late}"}}
	table: {type: probe:index:Thing, properties: {autoName: true}, options: {provider: "${inside}", protect: true}}
	column: {type: probe:index:Thing, options: {parent: "${table}"}}
	found: {type: probe:index:Thing, get: {id: "${server.late}"}}
	user: {type: probe:index:Thing, properties: {value: "${found.where}"}}
outputs:
	password: ${role.late}`), func(t *testing.T, s *server) {
		for _, config := range []string{"password:=hunter-one", "password:=hunter-two"} {
			planned := s.plan(config)
			assert.ElementsMatch(t, planned.steps(), s.do(s.within(planned.bounds(), run.Up, config)).steps())
		}
	})
}
