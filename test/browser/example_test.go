package browser_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/stackyard-dev/stackyard/internal/portal/model"
	"github.com/stackyard-dev/stackyard/internal/testkit"
	"github.com/stackyard-dev/stackyard/internal/testkit/portaltest"
)

func TestTheExamplesServiceLogsInToARealDatabase(t *testing.T) {
	t.Parallel()
	w := &world{World: portaltest.New(t)}
	example := w.UseCatalogExample()
	b := w.serve("--catalog", w.Path("catalog", "catalog.yaml")).openTab()

	b.open(w.Server.Link)
	b.click("Application")
	b.click("Create an instance")
	b.fill("Name", "shop")
	b.fill("Application name", "orders")
	b.click("Preview")
	b.sees("#steps", "owner", "database")
	b.sees("#headline", "This will create")
	require.Empty(t, example.Contents())

	b.click("Deploy")
	b.sees("#headline", "Created")
	require.Equal(t, []string{"database orders", "role orders"}, example.Contents())
	require.Equal(t, "Visit 1, as orders in database orders", example.Visit("orders"))
	b.click("Open shop")
	b.sees("h1", "shop Ready")
	require.NotContains(t, b.read("document.documentElement.outerHTML"), "postgres://orders")
	b.click("Reveal")
	b.sees("#outputs", "postgres://orders:", "@"+example.Endpoint+"/orders")

	b.click("Manage")
	b.click("Destroy")
	b.fill("Type shop to confirm", "shop")
	b.pressEnter()
	b.sees("#headline", "Deleted")
	require.Empty(t, example.Contents())
	require.Empty(t, testkit.ReadTree(t, example.Folder))
}

func TestARealDatabaseOutlastsAFailedEditAndIsRepaired(t *testing.T) {
	t.Parallel()
	w := &world{World: portaltest.New(t)}
	example := w.UseCatalogExample()
	w.template = testkit.Files{"Pulumi.yaml": `name: store
runtime: yaml
packages:
  postgresql: {source: terraform-provider, version: 1.1.2, parameters: [cyrilgdn/postgresql, 1.26.0]}
config:
  encoding: {type: string, default: UTF8}
  limit: {type: integer, default: 20}
resources:
  database:
    type: postgresql:Database
    properties: {name: orders, encoding: "${encoding}", connectionLimit: "${limit}", lcCollate: C, lcCtype: C}
    options: {deleteBeforeReplace: false}
`}
	w.publish("v1.0.0")
	w.WriteCatalog(strings.Replace(storeEntry, "    parameters: {note: {order: 1}}\n", "", 1))
	b := w.serve("--pass-env", "PGHOST,PGPORT,PGUSER,PGPASSWORD,PGSSLMODE").openTab()
	junior := w.Member("jun", "juniors")
	w.AwaitSuccess(w.Order(model.CreateRequest{Template: "store", Name: "db"}))
	example.Query("orders", "CREATE TABLE precious AS SELECT 'kept' AS data")

	b.as(testkit.AdminToken, "/instances/db/edit")
	b.preview("Encoding", "LATIN1")
	b.click("Deploy")
	b.sees("main", "Failed. Nothing was changed.", "already exists")
	w.publish("v2.0.0", "deleteBeforeReplace: false", "deleteBeforeReplace: true")
	b.as(junior.Token.Secret, "/instances/db/edit?version=v2.0.0")
	b.preview()
	b.deploy()
	held := w.Await(w.Edit("db", model.ChangeRequest{From: 2}), model.RunAwaitingConfirmation)
	b.open("/instances/db/edit")
	b.preview("Limit", "30")
	b.sees("main", "This will update 1 resource.", "This takes the place of another request: Change encoding")
	b.deploy()
	w.Await(held.Run, model.RunSuperseded)
	require.Equal(t, []string{"kept"}, example.Query("orders", "SELECT data FROM precious"))

	example.Query("postgres", "DROP DATABASE orders")
	b.open("/instances/db/manage")
	b.click("Refresh")
	b.sees("#steps", "Gone database")
	b.click("Repair drift")
	b.deploy()
	require.Equal(t, []string{"database orders"}, example.Contents())
	b.click("Open db")
	b.click("database")
	b.sees("main", "connectionLimit 30", "postgresql 1.26.0")
}
