package browser_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/stackyard-dev/stackyard/internal/portal/model"
	"github.com/stackyard-dev/stackyard/internal/testkit"
	"github.com/stackyard-dev/stackyard/internal/testkit/portaltest"
)

func TestAServiceFollowsItsRealDatabasesNewPassword(t *testing.T) {
	t.Parallel()
	w := &world{World: portaltest.New(t)}
	example := w.UseCatalogExample()
	w.Write("catalog", testkit.Files{"catalog.yaml": testkit.Read(t, w.Path("catalog", "catalog.yaml")) +
		"teams: [{name: shop, members: [{group: developers, rights: [create, edit]}]}]\n"})
	b := w.serve("--catalog", w.Path("catalog", "catalog.yaml")).openTab()

	b.as(w.Member("dev", "developers").Token.Secret, "/templates/service/new")
	b.sees("#form", "There is no deployed instance of database")
	b.open(b.read(withText("a", "Create a database") + ".href"))
	b.preview("Name", "orders-db", "Database name", "orders")
	b.deploy()
	b.open("/templates/service/new")
	b.choose("Database", "orders-db")
	b.preview("Name", "orders", "Service name", "orders")
	b.deploy()
	require.Equal(t, "Visit 1, as orders in database orders", example.Visit("orders"))
	before := example.Query("postgres", "SELECT rolpassword FROM pg_authid WHERE rolname = 'orders'")

	b.open("/instances/orders-db")
	b.sees("#links", "Used by orders")
	b.inspect("links")
	b.click("Edit")
	b.sees("#form", "It was fixed by the first deployment.")
	b.preview("Password version", "2")
	b.sees("#consumers", "orders", "New databaseUrl.", "to replace", "Previewed")
	b.inspect("consumers")
	b.deploy()
	b.sees("#consumers", "Succeeded")

	require.NotEqual(t, before, example.Query("postgres", "SELECT rolpassword FROM pg_authid WHERE rolname = 'orders'"))
	require.Equal(t, "Visit 2, as orders in database orders", example.Visit("orders"))
	for _, path := range []string{"/instances/orders", "/instances/orders/edit", "/instances/orders/history", "/runs/2", "/runs/3", "/runs/4", "/runs/5", "/audit"} {
		b.open(path)
		b.sees("main", "orders")
		require.NotContains(t, b.read("document.documentElement.outerHTML"), "postgres://", path)
	}
	b.as(testkit.AdminToken, "/instances/orders-db/manage")
	b.sees("#kept", "orders-db is in use by orders.")
}

func TestTheBuiltInPairWithoutTheScript(t *testing.T) {
	t.Parallel()
	w := &world{World: portaltest.New(t)}
	w.WriteCatalog("templates: [{source: 'builtin:demo-database'}, {source: 'builtin:demo-service'}]\nteams: [{name: shop}, {name: blog}]")
	admin := w.serve().admin()

	form := admin.get("/templates/demo-database/new")
	require.NotContains(t, form.body, "Backup hour")
	large := form.press("Update the form for these choices", fields{"name": "db", "parameters.tier": "large"}).shows("Backup hour")
	large.press("Preview", fields{"parameters.backupHour": "24", "secrets.password": "first-password"}).has(http.StatusUnprocessableEntity).shows("from 0 to 23").
		press("Preview", fields{"parameters.tier": "small", "secrets.password": "first-password"}).deploy()
	require.Equal(t, "3", w.Show("db").Parameters["backupHour"])

	form = admin.get("/templates/demo-service/new").press("Add a row", fields{"name": "web", "links.databaseUrl": "db"})
	form = form.press("Add a row", fields{"rows.hosts/1": `"quoted", <b>`}).press("✕", fields{"rows.hosts/2": "third"})
	form.press("Preview").deploy()
	require.JSONEq(t, `{"database": "demo://app:first-password@localhost/orders", "hosts": ["\"quoted\", <b>", "third"]}`, w.FilesOf("web")["service.json"])

	copied := admin.get("/instances/web/manage").follow("Copy…").shows("filled in from web")
	require.Equal(t, []string{"third", ""}, []string{copied.input("rows.hosts/1"), copied.input("links.databaseUrl")})
	copied.press("Preview", fields{"name": "posts", "team": "blog", "links.databaseUrl": "db"}).has(http.StatusUnprocessableEntity).shows("none is shared")
	admin.get("/instances/db/manage").press("Share").shows("Shared with team blog")
	copied.press("Preview", fields{"name": "posts", "team": "blog", "links.databaseUrl": "db"}).shows("Create as a copy of web").deploy()

	w.Run("instance", "set", "db", "--secret", "password=second-password", "--wait")
	require.Contains(t, w.FilesOf("web")["service.json"], "second-password")
	admin.get("/instances?needs=links").shows("posts", "Out of date").follow("posts").shows("db has a new url.").press("Preview the update").deploy()
	require.Contains(t, w.FilesOf("posts")["service.json"], "second-password")

	admin.get("/instances/web/manage").press("Protect").shows("web is protected.")
	admin.get("/instances/web/destroy").has(http.StatusConflict)
	admin.get("/instances/web/manage").press("Lift the protection").follow("Destroy…")
	require.False(t, strings.Contains(admin.get("/audit.json").body, "-password"))
	require.Equal(t, model.InstanceReady, w.Show("web").Status)
}
