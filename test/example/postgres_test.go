// Package example_test deploys examples/catalog from the command line, on Terraform's real providers.
// test/browser deploys it from the portal.
package example_test

import (
	"net/url"
	"path/filepath"
	"testing"

	"github.com/samber/lo"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stackyard-dev/stackyard/internal/run"
	"github.com/stackyard-dev/stackyard/internal/testkit"
)

func deployApp(m *testkit.Machine, e *testkit.CatalogExample, flags ...string) testkit.Report {
	return m.Do(append([]string{"up", "catalog/app", "-s", "dev", "-c", "name=orders", "-c", "endpoint=" + e.Endpoint, "-c", "folder=" + e.Folder}, flags...)...)
}

func passwordOf(t *testing.T, m *testkit.Machine) string {
	t.Helper()
	outputs := testkit.Decode[map[string]string](t, m.Run("outputs", "-s", "app/dev", "--json", "--show-secrets"))
	address, err := url.Parse(outputs["databaseUrl"])
	require.NoError(t, err)
	password, _ := address.User.Password()
	require.Len(t, password, 32)
	return password
}

func TestTheServiceLogsInToItsDatabase(t *testing.T) {
	t.Parallel()
	m := testkit.New(t)
	e := m.UseCatalogExample()

	// This is the service's type check, which needs its generated SDK.
	m.Env["PULUMI_NODEJS_TRANSPILE_ONLY"] = "false"
	created := deployApp(m, e)
	m.Env["PULUMI_NODEJS_TRANSPILE_ONLY"] = "true"
	assert.Equal(t, []string{"database orders", "role orders"}, e.Contents())
	assert.Equal(t, filepath.Join(e.Folder, "orders", "dev", "visit"), created.Outputs["command"])
	assert.Equal(t, run.SecretText, created.Outputs["databaseUrl"])
	assert.Equal(t, "Visit 1, as orders in database orders", e.Visit("orders"))
	first := passwordOf(t, m)

	// The service's file is replaced, and its preview cannot know the new password.
	previewed := m.Do("preview", "catalog/app", "-s", "dev", "-c", "passwordVersion=2")
	rotated := deployApp(m, e, "-c", "passwordVersion=2")
	assert.Equal(t, rotated.Changes, previewed.Changes)
	assert.Equal(t, "Visit 2, as orders in database orders", e.Visit("orders"))
	second := passwordOf(t, m)
	assert.NotEqual(t, first, second)
	for _, password := range []string{first, second, testkit.PostgresPassword} {
		assert.NotContains(t, created.Log+previewed.Log+rotated.Log, password)
		m.RequireNowhere(password, filepath.Join(m.Home, "state"))
	}

	m.Do("destroy", "-s", "app/dev")
	assert.Empty(t, e.Contents())
	assert.Empty(t, testkit.ReadTree(t, e.Folder))
}

func TestTheServiceRefusesARelativeFolder(t *testing.T) {
	t.Parallel()
	m := testkit.New(t)
	m.UseCatalogExample()
	printed := m.FailUp("catalog/service", "-c", "name=orders", "-c", "folder=services", "--secret", "databaseUrl=postgres://app:hush-hush@db/x")
	assert.Contains(t, printed, "folder must be an absolute path")
}

func TestTheCatalogHasNoFinding(t *testing.T) {
	t.Parallel()
	m := testkit.New(t)
	m.WriteExamples()
	m.Env["PGPASSWORD"] = "any-password"
	assert.NotContains(t, m.Run("template", "check", "examples/catalog/catalog.yaml").String(), "warning")
}

func TestADatabaseThatAlreadyExistsIsImported(t *testing.T) {
	t.Parallel()
	m := testkit.New(t)
	e := m.UseCatalogExample()
	e.Query("postgres", "CREATE DATABASE orders")
	e.Query("orders", "CREATE TABLE precious AS SELECT 'kept' AS data")
	m.Write("db", testkit.Files{"Pulumi.yaml": `
name: db
runtime: yaml
packages:
  postgresql: {source: terraform-provider, parameters: [cyrilgdn/postgresql]}
resources:
  database: {type: postgresql:Database, properties: {name: orders}}`})
	assert.Contains(t, m.FailUp("db"), "--import database=ID")
	assert.ElementsMatch(t, []string{"1.1.2", "1.26.0"}, lo.Values(testkit.ReadTree(t, filepath.Join(m.Home, "dependencies"))), "both are pinned")

	m.Run("repair", "-s", "db/dev", "--import", "database=orders")
	assert.NotContains(t, m.Do("up", "db", "-s", "dev").Changes, "replace")
	assert.Equal(t, []string{"kept"}, e.Query("orders", "SELECT data FROM precious"))
	m.Do("destroy", "-s", "db/dev")
	assert.Empty(t, e.Contents())
}
