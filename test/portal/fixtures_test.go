package portal_test

import (
	"maps"
	"testing"

	"github.com/stackyard-dev/stackyard/internal/portal/model"
	"github.com/stackyard-dev/stackyard/internal/testkit"
	"github.com/stackyard-dev/stackyard/internal/testkit/portaltest"
)

type (
	files  = testkit.Files
	values = map[string]string
)

// site's page says its edition and its title. A change of path replaces it.
func site(edition, moreConfig, moreResources string) files {
	return files{"site/Pulumi.yaml": `name: site
runtime: yaml
config:
  title: {type: string, default: hello}
  path: {type: string, default: page.txt}
` + moreConfig + `
resources:
  page: {type: stackyard:index:File, properties: {path: "${path}", content: "` + edition + ` ${title}"}}
` + moreResources + `
outputs:
  title: ${title}
`}
}

// probed has a resource that can be made to wait or fail, and whose every step is logged.
var probed = site("one", `
  gate: {type: string, default: ""}
  fail: {type: boolean, default: false}`, `
  thing: {type: probe:index:Thing, properties: {value: "${title}", gate: "${gate}", fail: "${fail}"}}`)

const shopTeam = `
teams:
  - name: shop
    members:
      - {group: developers, rights: [create, edit, destroy]}
      - {group: leads, rights: [create, edit, approve, destroy, reveal]}
`

func creation(name string, parameters values) model.CreateRequest {
	return model.CreateRequest{Template: "site", Name: name, Values: model.Values{Parameters: parameters}}
}

func edit(parameters values) model.ChangeRequest {
	return model.ChangeRequest{Values: model.Values{Parameters: maps.Clone(parameters)}}
}

// withSite has v1.0.0 of a template, and no server yet.
func withSite(t testing.TB, database newDatabase, template files) *portaltest.World {
	w := portaltest.New(t)
	w.UseDatabase(database())
	w.Publish("v1.0.0", template)
	return w
}

// siteAnd is a catalog that goes on after the source of site's entry.
func siteAnd(rest string) string {
	return "templates:\n  - name: site\n    source: $REPO//site\n" + rest + "\n"
}

func serve(w *portaltest.World, catalog string, flags ...string) *portaltest.World {
	w.WriteCatalog(siteAnd(catalog))
	w.Serve(flags...)
	return w
}
