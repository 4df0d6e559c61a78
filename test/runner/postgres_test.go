package runner_test

import (
	"testing"

	"github.com/samber/lo"
	"github.com/stretchr/testify/assert"

	"github.com/stackyard-dev/stackyard/internal/run"
	"github.com/stackyard-dev/stackyard/internal/testkit"
)

func TestARealDatabaseIsImportedIntoANewStack(t *testing.T) {
	t.Parallel()
	s := newServer(t, nil)
	e := s.UseCatalogExample()
	e.Query("postgres", "CREATE DATABASE orders")
	e.Query("orders", "CREATE TABLE precious AS SELECT 'kept' AS data")
	spec := s.importing(run.Preview, map[string]string{"database": "orders"}, "name=orders", "endpoint="+e.Endpoint, "folder="+e.Folder)
	spec.Source.Ref = s.Path("catalog", "app")
	planned := s.do(spec)
	spec.Operation, spec.Bounds = run.Up, planned.bounds()
	done := s.do(spec)
	imported, _ := lo.Find(planned.Steps, func(step run.Step) bool { return step.Action == run.ActionImport })
	assert.Equal(t, "orders", imported.ID)
	assert.Contains(t, imported.Diffs, run.Diff{Path: "owner", Old: new(testkit.PostgresUser), New: new("orders")})
	assert.NotContains(t, imported.Diffs, run.Diff{Path: "encoding", Old: new("UTF8")}, "what the program leaves out stays")
	assert.ElementsMatch(t, planned.steps(), done.steps())
	assert.Equal(t, []string{"kept"}, e.Query("orders", "SELECT data FROM precious"))

	owner := done.detail(t, "owner")
	assert.Equal(t, []any{"postgresql", "1.26.0", run.SecretText}, []any{owner.Provider, owner.ProviderVersion, owner.Inputs["password"]})

	spec.Operation, spec.Bounds, spec.Config["passwordVersion"] = run.Preview, nil, run.Value{Text: "2"}
	rotated := s.do(spec)
	assert.ElementsMatch(t, []string{"update database", "replace password", "update owner", "update service", "replace environment"}, rotated.steps())
	assert.Equal(t, []run.Diff{{Path: "password", Old: new(run.SecretText), New: new(run.UnknownText)}}, rotated.step(t, "owner").Diffs)
	assert.Contains(t, rotated.step(t, "environment").Diffs,
		run.Diff{Path: "id", Old: new(done.step(t, "environment").ID), New: new(run.UnknownText)}, "its provider has yet to choose it")
}
