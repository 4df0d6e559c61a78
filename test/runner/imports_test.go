package runner_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/stackyard-dev/stackyard/internal/run"
	"github.com/stackyard-dev/stackyard/internal/testkit"
)

// shop has a database in a sub-program, and two resources called twin.
var shop = testkit.Merge(program(`config:
	zone: {type: string, default: north}
	password: {type: string, secret: true, default: hunter-one}
resources:
	first: {type: probe:index:Thing, properties: {value: "${zone}"}}
	data: {type: stackyard:index:Program, properties: {source: ./data, config: {zone: "${zone}", password: "${password}"}}}
	twin: {type: probe:index:Thing}
	cache: {type: probe:index:Server, properties: {zone: "${first.late}", value: small}}`), testkit.Files{"data/Pulumi.yaml": `name: data
runtime: yaml
config:
  zone: {type: string}
  password: {type: string, secret: true}
resources:
  db: {type: probe:index:Server, properties: {zone: "${zone}", value: "${password}"}}
  twin: {type: probe:index:Thing}
`})

func (s *server) importing(operation run.Operation, imports map[string]string, config ...string) run.Spec {
	spec := s.spec(operation, config...)
	spec.Options.Imports, spec.Report.Plan = imports, true
	return spec
}

func TestAnUpdateImportsInPlaceOfCreating(t *testing.T) {
	t.Parallel()
	onEachBackend(t, shop, func(t *testing.T, s *server) {
		s.addServer("orders", `{"zone": "north", "value": "hunter-one"}`)
		s.addServer("redis", `{"zone": "north", "value": "large"}`)
		imports := map[string]string{"db": "orders", "urn:pulumi:dev::app::probe:index:Server::cache": "redis"}
		planned := s.do(s.importing(run.Preview, imports))
		assert.Empty(t, planned.bounds().Removals, "an unknown zone is no removal")
		s.try(s.within(planned.bounds(), run.Up)).requireFailure(t, run.Previewing, beyond)

		update := s.importing(run.Up, imports)
		update.Bounds = planned.bounds()
		done := s.do(update)
		for _, got := range []ended{planned, done} {
			assert.Subset(t, got.steps(), []string{"import db", "import cache", "create first"})
			assert.Equal(t, []string{"orders", "redis"}, []string{got.step(t, "db").ID, got.step(t, "cache").ID})
			assert.Contains(t, got.step(t, "cache").Diffs, run.Diff{Path: "value", Old: new("large"), New: new("small")})
			assert.Equal(t, "stepDone import", got.progress()["cache"])
		}
		assert.ElementsMatch(t, []string{"orders", "redis"}, s.Servers())
		assert.Equal(t, run.SecretText, done.detail(t, "db").Outputs["value"])
		if strings.HasPrefix(s.backend, "file:") {
			s.RequireNowhere("hunter-one", s.Home)
		}
		assert.Empty(t, s.do(update).Steps)

		// From now on it is a resource like any other.
		assert.Contains(t, s.do(s.importing(run.Preview, imports, "zone=south")).steps(), "replace db")
		s.try(s.importing(run.Up, map[string]string{"db": "redis"})).requireFailure(t, run.Previewing, "already has db, with the ID orders")
	})
}

func TestAnImportThatCannotBeRightStopsBeforeTheFirstStep(t *testing.T) {
	t.Parallel()
	s := newServer(t, shop)
	s.addServer("orders", `{"zone": "south"}`)
	for words, imports := range map[string]map[string]string{
		"no resource called bd to import":     {"bd": "orders"},
		"2 resources are called twin":         {"twin": "orders"},
		"'missing' does not exist":            {"db": "missing"},
		"its zone must be as in the resource": {"db": "orders"},
	} {
		s.try(s.importing(run.Up, imports)).requireFailure(t, run.Previewing, words)
	}
	assert.Empty(t, s.ProbeLog())

	s.Write("app", program("resources: {old: {type: probe:index:Server, properties: {address: mine}}}"))
	s.do(s.spec(run.Up))
	s.Write("app", program("resources: {new: {type: probe:index:Server, properties: {address: mine}}}"))
	s.try(s.importing(run.Up, map[string]string{"new": "mine"})).requireFailure(t, run.Previewing, "already has the ID mine, as old")
	assert.ElementsMatch(t, []string{"orders", "mine"}, s.Servers())
}
