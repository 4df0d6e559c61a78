package browser_test

import (
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/stackyard-dev/stackyard/internal/testkit"
)

func TestARolloutStopsPausesAndResumes(t *testing.T) {
	var broken, held atomic.Bool
	gate := testkit.NewGate(t)
	canary := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if broken.Load() {
			panic(http.ErrAbortHandler)
		} else if held.Load() {
			http.Redirect(w, r, gate.URL, http.StatusFound)
		}
	}))
	t.Cleanup(canary.Close)
	w := newWorld(t, "service", serviceEntry).serve()
	admin, b := w.admin(), w.openTab()
	admin.create("service", fields{"name": "a", "parameters.gate": canary.URL, "secrets.password": password}).shows("Succeeded")
	admin.create("service", fields{"name": "b", "secrets.password": password}).shows("Succeeded")
	admin.create("service", fields{"name": "c"}).shows("Succeeded")
	w.publish("v2.0.0", `secret: true, default: ""`, "secret: true", "value: ${password}", "value: v2-${password}")
	admin.get("/templates/service?version=v2.0.0")

	b.open(w.Server.Link)
	b.sees("h1", "Catalog")
	b.open("/rollouts")
	b.click("Preview the fleet")
	b.sees("#headline", "Previewed 3 instances.")
	b.sees("main", "2 Updates", "1 Needs input", "password: This is required.")
	admin.get("/rollouts/1").follow("Give the values").shows("Needs a value")

	broken.Store(true)
	b.click("Start the rollout")
	b.sees("h1", "Stopped")
	b.sees("#wave-0", "a from v1.0.0", "Failed")
	b.sees("#wave-1", "b from v1.0.0", "Waiting")

	broken.Store(false)
	held.Store(true)
	b.click("Retry and resume")
	gate.Await()
	admin.get("/rollouts/1").press("Pause").shows("Paused")
	gate.Open()
	b.sees("h1", "Paused")
	b.sees("#headline", "Upgraded 1 of 2 instances.")
	b.click("Resume")
	b.sees("#headline", "Upgraded 2 of 2 instances.")
	require.NotContains(t, admin.get("/instances?version=v2.0.0").shows("v2.0.0").body, `href="/instances/c"`)
}
