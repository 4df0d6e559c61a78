package browser_test

import (
	"testing"

	"github.com/stretchr/testify/require"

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
