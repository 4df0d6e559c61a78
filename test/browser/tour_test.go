package browser_test

import (
	"flag"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stackyard-dev/stackyard/internal/testkit"
)

var (
	readmeFolder = flag.String("readme", "", "write the manual's pictures to this folder")
	tourFolder   = flag.String("tour", "", "write pictures of every page, light, dark and on a phone, to this folder")
)

var inReadme = []string{"catalog", "form", "preview", "instance", "fleet", "linked"}

const tourCatalog = `
templates:
  - name: docs-site
    source: $REPO
    tags: [web, sub-programs]
    parameters:
      title: {order: 1}
      hostname: {order: 2}
      audience: {order: 3, choices: [internal, partners, public]}
      results: {order: 4, label: Search results, min: 5, max: 50}
      comments: {order: 5}
  - source: builtin:static-site
  - source: builtin:team-handbook
  - source: builtin:demo-database
  - source: builtin:demo-service
  - source: builtin:kubernetes-namespace
  - source: builtin:kubernetes-web-app
teams: [{name: payments}, {name: storefront}]
targets:
  - {name: dev, description: For trying things out, lifetime: {default: 7d, max: 30d}}
  - {name: prod, description: For customers, approval: destructive}
`

// faults lists what would keep someone with a phone, a keyboard or a screen reader from using the page.
const faults = `[
	document.documentElement.scrollWidth > document.documentElement.clientWidth && "it scrolls sideways",
	...[...document.querySelectorAll(".card :is(a, strong, h2, dt, small)")].filter((e) => e.getBoundingClientRect().right > e.closest(".card").getBoundingClientRect().right).map((e) => e.textContent + " breaks out of its card"),
	document.querySelectorAll("h1").length !== 1 && "it needs one h1",
	...[...document.querySelectorAll("input:not([type=hidden]), select, textarea")].filter((e) => !e.labels.length && !e.ariaLabel).map((e) => e.name + " has no label"),
	...[...document.querySelectorAll("a, button")].filter((e) => !e.hidden && !e.textContent.trim()).map((e) => e.outerHTML + " has no text"),
	...[...document.querySelectorAll("[id]")].filter((e) => document.getElementById(e.id) !== e).map((e) => e.id + " is repeated"),
].filter(Boolean).join("; ")`

// inspect checks the page that is open in each of three looks.
func (b *tab) inspect(name string) {
	b.t.Helper()
	for _, look := range []struct {
		name, scheme  string
		width, height int64
	}{{"phone", "light", 360, 740}, {"dark", "dark", 1280, 800}, {"light", "light", 1280, 800}} {
		perform(b, chromedp.EmulateViewport(look.width, look.height))
		_, err := chromedp.Call(b.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{
			Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: look.scheme}},
		})
		require.NoError(b.t, err)
		assert.Empty(b.t, b.read(faults), "%s, %s", name, look.name)
		if *tourFolder != "" {
			b.photograph(filepath.Join(*tourFolder, name+"-"+look.name+".png"), look.width, look.height)
		}
	}
	if *readmeFolder != "" && slices.Contains(inReadme, name) {
		require.NotContains(b.t, b.read("document.body.innerText"), os.TempDir())
		b.photograph(filepath.Join(*readmeFolder, name+".png"), 1280, 560)
	}
}

func (b *tab) visit(name, path string) {
	b.t.Helper()
	b.open(path)
	b.inspect(name)
}

func TestEveryPageFitsAPhoneAndHasLabels(t *testing.T) {
	w := newWorld(t, "docs-site", tourCatalog).serve()
	b, admin := w.openTab(), w.admin()
	b.visit("signin", "/signin")
	b.fill("API token", testkit.AdminToken)
	b.pressEnter()
	b.visit("instances-empty", "/instances")
	b.visit("template", "/templates/static-site")
	b.visit("adopt", "/templates/kubernetes-web-app/adopt")
	b.visit("missing", "/instances/"+strings.Repeat("long", 30))

	site := func(name, team, target string) {
		admin.create("docs-site", fields{"name": name, "team": team, "target": target, "parameters.hostname": name + ".example.com"}).shows("Succeeded")
	}
	site("payments-guide", "payments", "dev")
	site("api-reference", "payments", "prod")
	site("style-guide", "storefront", "dev")
	admin.create("static-site", fields{"name": "launch-page", "team": "storefront"}).shows("Succeeded")
	w.publish("v1.1.0", "outputs:", "  sitemap:\n    type: stackyard:index:File\n    properties: {path: sitemap.txt, content: \"https://${hostname}\"}\noutputs:")
	admin.get("/templates/docs-site?version=v1.1.0")
	site("help-centre", "storefront", "prod")

	b.visit("catalog", "/")
	b.open("/templates/docs-site/new")
	b.fill("Name", "partner-guide")
	b.read("document.activeElement.blur()")
	b.inspect("form")
	b.fill("Name", "help-centre")
	b.fill("Lifetime", "a year")
	b.pressEnter()
	b.inspect("form-refused")

	tourAChange(b, admin)
	tourTrouble(w, b, admin)
	tourARollout(b)
	tourALink(b, admin)

	b.visit("runs", "/runs")
	b.visit("audit", "/audit")
	b.visit("health", "/health")
	b.open("/tokens")
	b.fill("What it is for", "Nightly pipeline")
	b.pressEnter()
	b.inspect("tokens")
}

func tourAChange(b *tab, admin *client) {
	admin.get("/instances/payments-guide/edit").press("Preview", fields{"parameters.audience": "partners"}).deploy()
	b.visit("instance", "/instances/payments-guide")
	b.navigateBy(b.pointAt(".tree a", ""))
	b.inspect("resource")
	b.visit("repair", "/instances/payments-guide/repair")
	b.visit("history", "/instances/payments-guide/history")
	b.visit("manage", "/instances/payments-guide/manage")
	b.visit("destroy", "/instances/payments-guide/destroy")
	b.visit("edit", "/instances/api-reference/edit?version=v1.1.0")
	b.fill("Hostname", "api.example.com")
	b.fill("Search results", "25")
	b.pressEnter()
	b.sees("#headline", "This will replace 1 resource, update 1 and create 1.")
	b.toggle("1 property")
	b.read("document.activeElement.blur()")
	b.inspect("preview")
	b.click("Ask for approval")
	b.visit("approvals", "/approvals")
}

func tourTrouble(w *world, b *tab, admin *client) {
	pages, err := filepath.Glob(filepath.Join(w.Home, "files", "static-site", "*", "index.html"))
	require.NoError(w.T, err)
	require.Len(w.T, pages, 1)
	require.NoError(w.T, os.Remove(pages[0]))
	b.visit("drift", admin.get("/instances/launch-page/manage").press("Check for drift").rested().shows("has changed 1 resource", "Gone").path)

	longest := strings.Repeat("w", 40)
	failed := admin.get("/templates/docs-site/new").press("Create without a preview", fields{"name": longest, "parameters.hostname": "../notes"})
	b.visit("failed", failed.rested().shows("Failed").path)
	require.Equal(w.T, "Failed. Nothing was changed.", b.read(`document.querySelector("#headline").innerText`), "its preview failed, so it made nothing")
	b.visit("instance-failed", "/instances/"+longest)
	b.visit("destroy-long", "/instances/"+longest+"/destroy")
	b.visit("instances", "/instances")
	b.visit("fleet", "/fleet")
}

func tourARollout(b *tab) {
	b.click("Preview a rollout of v1.1.0")
	b.sees("#headline", "Previewed 3 instances.")
	b.inspect("rollout-previewed")
	b.click("Start the rollout")
	b.sees("h1", "Finished")
	b.sees("main", "Upgraded 2 of 2 instances.", "Left out: Busy", "is still open")
	b.inspect("rollout")
	b.visit("rollouts", "/rollouts")
}

func tourALink(b *tab, admin *client) {
	admin.create("demo-database", fields{"name": "orders-db", "parameters.password": "first-password"}).shows("Succeeded")
	admin.create("demo-service", fields{"name": "orders", "links.databaseUrl": "orders-db"}).shows("Succeeded")
	b.visit("linked", admin.get("/instances/orders-db/edit").press("Preview", fields{"parameters.password": "second-password"}).rested().path)
}
