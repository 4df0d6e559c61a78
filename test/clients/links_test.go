package clients_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stackyard-dev/stackyard/internal/portal/model"
	"github.com/stackyard-dev/stackyard/internal/testkit"
	"github.com/stackyard-dev/stackyard/internal/testkit/portaltest"
)

func serveLinked(t *testing.T, rest string) *portaltest.World {
	w := portaltest.New(t)
	w.Publish("v1.0.0", site("first"))
	w.WriteCatalog(`templates:
  - {name: site, source: "$REPO//site"}
  - name: user
    source: $REPO//site
    parameters:
      password: {link: {template: site, output: login}}
      path: {link: {template: site, output: content}}
teams: [{name: shop}, {name: data}]
targets: [{name: dev}, {name: prod, protect: true}]
` + rest)
	w.Serve()
	w.Run("instance", "create", "site", "db", "--team", "shop", "--secret", "password="+password, "--wait")
	return w
}

func TestLinksFromTheCommandLine(t *testing.T) {
	t.Parallel()
	messages := make(chan string, 10)
	slack := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		messages <- string(body)
	}))
	defer slack.Close()
	w := serveLinked(t, "webhooks: [{name: chat, format: slack, events: [link.outdated], url: '"+slack.URL+"'}]")
	assert.Contains(t, w.Run("template", "show", "user").Stdout, "--link to the login of a site")
	w.Run("instance", "create", "user", "web", "--team", "shop", "--link", "password=db", "--link", "path=db", "--wait")
	assert.Equal(t, password+"\n", w.Run("instance", "reveal", "web", "login").Stdout)
	assert.Contains(t, w.Run("instance", "show", "db").Stdout, "used by web: login, as its password")
	assert.Contains(t, w.Fail("instance", "destroy", "db", "--yes"), "db is in use by web.")

	assert.Contains(t, w.Fail("instance", "set", "db", "-c", "text=unseen", "--wait"), "1 of the instances that use db did not follow")
	assert.Contains(t, <-messages, "web is out of date until someone confirms")
	previewed := w.Run("instance", "set", "db", "-c", "text=seen", "--preview", "--json")
	assert.Regexp(t, `web: previewed; new path; 1 replace\n +! REPLACE page`, previewed.Stderr)
	assert.Contains(t, w.Run("run", "confirm", fmt.Sprint(testkit.Decode[model.Run](t, previewed).ID), "--wait").Stdout, "web: succeeded")
	assert.Equal(t, testkit.Files{"first seen": "first hello"}, w.FilesOf("web"))

	// The export stands alone, with the values in it.
	w.Run("instance", "export", "web", w.Path("web"))
	stackFile := testkit.Read(t, w.Path("web", "Pulumi."+shown(w, "web").Name+"-"+shown(w, "web").ID+".yaml"))
	assert.Regexp(t, `(?s)password:\s+secure: .*path: first seen|path: first seen.*password:\s+secure: `, stackFile)

	assert.Contains(t, w.Start(w.Command("instance", "copy", "db", "live", "--target", "prod"))().Stderr, "give --secret password")
	w.Run("instance", "copy", "db", "live", "--target", "prod", "--secret", "password=another-password", "--wait")
	live := shown(w, "live")
	assert.Equal(t, []any{"seen", true, "Create as a copy of db"}, []any{live.Parameters["text"], live.Protected, live.RecentRuns[0].Summary})
	assert.Contains(t, w.Fail("instance", "set", "live", "-c", "path=moved", "--allow-removals", "--wait"), "live is protected")
	w.Run("instance", "unprotect", "live")
	w.Run("instance", "destroy", "live", "--yes", "--wait")

	w.Run("instance", "share", "db", "data")
	assert.Equal(t, []string{"data"}, shown(w, "db").SharedWith)
	w.Run("instance", "unshare", "db", "data")
	w.RequireNowhere(password, w.Path("web"))
}

func TestABranchGatesOnWhatItWouldRemove(t *testing.T) {
	t.Parallel()
	w := serveLinked(t, "")
	branch := func(name string, files testkit.Files) {
		w.Repo.Git("checkout", "-q", "-b", name)
		w.Repo.Commit(files)
		w.Repo.Git("checkout", "-q", "-")
	}
	branch("harmless", site("second"))
	branch("emptied", testkit.Files{"site/Pulumi.yaml": "name: site\nruntime: yaml\nresources: {other: {type: probe:index:Thing}}"})

	assert.Contains(t, w.Run("rollout", "preview", "site", "--ref", "harmless").Stdout, "1 updates")
	gated := w.Start(w.Command("rollout", "preview", "site", "--ref", "emptied", "--json"))()

	require.Equal(t, 1, gated.Status, gated)
	trial := testkit.Decode[model.RolloutDetail](t, gated)
	assert.Contains(t, trial.Removals, model.Removal{Action: "delete", Resource: "page", Instances: 1})
	assert.Contains(t, w.Fail("rollout", "start", fmt.Sprint(trial.ID)), "only tries emptied")
	assert.Equal(t, testkit.Files{"index.txt": "first hello"}, w.FilesOf("db"))
}
