package browser_test

import (
	"testing"

	"github.com/stackyard-dev/stackyard/internal/testkit"
)

func TestARunsPageSaysWhatTakesLong(t *testing.T) {
	w, gate := newWorld(t, "service", "templates: [{name: service, source: $REPO}]"), testkit.NewGate(t)
	w.Publish("v2.0.0", testkit.Files{"Pulumi.yaml": `name: service
runtime: yaml
variables: {slow: {fn::invoke: {function: "probe:index:echo", arguments: {gate: "` + gate.URL + `"}}}}
resources: {thing: {type: "probe:index:Thing"}}`})
	b := w.serve().openTab()
	b.open(w.Server.Link)
	b.click("service")
	b.click("Create an instance")
	b.fill("Name", "first")
	b.click("Preview")
	gate.Await()
	b.sees("#activity", "Calling probe:index:echo (")
	b.open(b.read("location.pathname"))
	b.sees("#activity", "Calling probe:index:echo (")
	gate.Open()
	b.sees("h1", "Awaiting confirmation")
	b.await(`!document.querySelector("#activity")`)
}
