package browser_test

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/stackyard-dev/stackyard/internal/portal/model"
	"github.com/stackyard-dev/stackyard/internal/testkit"
	"github.com/stackyard-dev/stackyard/internal/testkit/portaltest"
)

const (
	storeEntry = `
templates:
  - name: store
    source: $REPO
    parameters: {note: {order: 1}}
teams:
  - name: shop
    members:
      - {group: juniors, rights: [create, edit]}
      - {group: leads, rights: [create, edit, approve, destroy, reveal]}
    quota: {instances: 9}
`
	oneTarget = "targets: [{name: prod, parameters: {'aws:region': eu-west-1}}]"
)

// story is a portal with one deployed instance, db, and a Chromium in which people take turns.
type story struct {
	*world
	*tab
	ann, bob, junior portaltest.User
}

func newStory(t *testing.T, database string) *story {
	w := newWorld(t, "store", storeEntry+oneTarget)
	w.UseDatabase(database)
	w.serve()
	s := &story{w, w.openTab(), w.Member("ann", "leads"), w.Member("bob", "leads"), w.Member("jun", "juniors")}
	s.AwaitSuccess(s.Order(model.CreateRequest{Template: "store", Name: "db"}))
	return s
}

// as signs in with a token, and opens a page.
func (b *tab) as(token, path string) {
	b.t.Helper()
	if b.open("/signin"); b.read(`document.querySelector(".account")`) != "null" {
		b.navigateBy(b.pointAt(".account button", "Sign out"))
	}
	b.fill("API token", token)
	b.pressEnter()
	b.open(path)
}

// preview enters labels and values in turn on an edit form, and returns the path of its run once that waits.
func (b *tab) preview(pairs ...string) string {
	b.t.Helper()
	for pair := range slices.Chunk(pairs, 2) {
		b.fill(pair[0], pair[1])
	}
	b.click("Preview")
	b.sees("h1", "Awaiting confirmation")
	return b.read("location.pathname")
}

func (b *tab) deploy() {
	b.t.Helper()
	b.click("Deploy")
	b.sees("h1", "Succeeded")
}

func (b *tab) lacks(text string) {
	b.t.Helper()
	require.NotContains(b.t, b.read(`document.querySelector("main").innerText`), text)
}

// retarget gives the catalog other targets, and returns once the portal has them.
func (s *story) retarget(targets string) {
	s.WriteCatalog(storeEntry + targets)
	// Asking for a template that it lacks makes the portal read the file again.
	portaltest.Refused(s.Template(s.T.Context(), "none", model.TemplateQuery{}))(s.T, http.StatusNotFound)
}

func (s *story) server(address string) string { return filepath.Join(s.Env["PROBE_CLOUD"], address) }

func TestStories(t *testing.T) {
	t.Parallel()
	for name, newDatabase := range map[string]func() string{"SQLite": func() string { return "" }, "PostgreSQL": testkit.StartPostgres(t).NewDatabase} {
		for title, tell := range map[string]func(*story){
			"AFailedEdit": aFailedEdit, "WaitingRequests": waitingRequests, "Forms": forms, "Status": honestStatus,
			"WaysOut": waysOut, "ExistingResources": existingResources, "Rollouts": rolloutsThatMeetPeople,
		} {
			t.Run(name+"/"+title, func(t *testing.T) {
				t.Parallel()
				tell(newStory(t, newDatabase()))
			})
		}
	}
}

func aFailedEdit(s *story) {
	s.as(s.ann.Token.Secret, "/instances/db/edit")
	failed := s.preview("Encoding", "latin1")
	s.click("Deploy")
	s.sees("#headline", "Failed. Nothing was changed.")
	s.click("Open db")
	s.sees("h1", "db Ready")
	s.sees("#failure", "Change encoding did not succeed. It changed nothing.", "already exists")

	s.publish("v2.0.0", "deleteBeforeReplace: false", "deleteBeforeReplace: true")
	s.as(s.junior.Token.Secret, "/instances/db/edit?version=v2.0.0")
	s.sees("main", "These are the values that are deployed.")
	s.preview()
	s.sees("h1", "Change version to v2.0.0 Awaiting")
	s.sees("#headline", "This changes no resources.")
	s.deploy()
	require.Contains(s.T, testkit.Read(s.T, s.server("orders")), "utf8")

	s.open(failed)
	s.lacks("Retry")
	s.click("Change the values")
	s.sees("main", "This goes on with revision 2", "From it: Encoding.")
	s.preview()
	s.sees("main", "Change encoding", "written by ann (service), jun (service)", "1 resource will be replaced or deleted")
}

func waitingRequests(s *story) {
	s.retarget("targets: [{name: prod, approval: destructive, parameters: {'aws:region': eu-west-1}}]")
	s.as(s.ann.Token.Secret, "/instances/db/edit")
	waiting := s.preview("Encoding", "latin1", "Address", "moved")
	s.click("Ask for approval")
	s.sees("#approvers", "It can be approved by leads")

	s.as(s.junior.Token.Secret, "/instances/db/edit")
	s.sees("main", "by ann (service), is awaiting approval", "has none of its changes")
	s.preview("Note", "harmless")
	s.sees("main", "Change note Awaiting", "This will update 1 resource.", "This takes the place of another request: Change address, encoding, by ann")
	s.deploy()
	require.Equal(s.T, []string{"orders"}, s.Servers())

	s.open(waiting)
	s.sees("main", "Superseded", "by jun (service), took its place")
	s.click("Change the values")
	require.Equal(s.T, "harmless", s.read(input("Note")+".value"))
	again := s.preview()
	s.click("Ask for approval")
	s.as(s.ann.Token.Secret, again)
	s.sees("#approvers", "no one who had a part in it")
	s.lacks("Approve")

	s.as(s.bob.Token.Secret, again)
	s.retarget("targets: [{name: prod, approval: destructive, env: {REGION: other}}]")
	s.fill("Comment", "as discussed")
	s.click("Approve")
	s.sees("main", "Failed. Nothing was changed.", "Approved by bob (service): as discussed", "REGION changed since the preview")
	s.open("/runs")
	s.lacks("replace")
	// A job of the portal's compares the catalog with each instance.
	require.Eventually(s.T, func() bool {
		db, err := s.Instance(s.T.Context(), "db")
		return err == nil && len(db.ChangedSettings) == 2
	}, patience, 50*time.Millisecond)
	s.open("/instances/db")
	s.sees("main", "db Ready", "The catalog's settings have changed since it was deployed: REGION, aws:region.")
}

func forms(s *story) {
	s.as(s.ann.Token.Secret, "/instances/db/edit")
	s.addRow("Hosts")
	s.preview("Hosts, row 2", "c.test", "Label", "[secret]", "Hosts, row 1", "a&b.test", "Password", password)
	s.read("history.back()")
	s.await(input("Label") + `.value === "[secret]"`)
	s.open("/instances/db")
	s.click("Review")
	s.click("Change the values")
	s.preview("Note", "amended")
	s.open("/instances/db")
	require.Len(s.T, s.Show("db").OpenRuns, 1)
	s.click("Review")
	s.deploy()
	s.click("Open db")
	s.sees("#parameters", "Note amended Address orders", "Hosts a&b.test c.test Label [secret] Password Secret")
	s.lacks("aws:region")

	s.open("/instances/db/edit")
	s.preview("Hosts, row 1", "")
	s.sees("#headline", "This changes no resources, but it changes")
	s.click("Deploy")
	s.sees("#headline", "and no resources.")
	require.Equal(s.T, `["c.test"]`, s.Show("db").Parameters["hosts"])

	s.open("/instances/db/edit?from=1")
	s.preview()
	s.deploy()
	require.Contains(s.T, testkit.Read(s.T, s.server("orders")), password)
	s.click("Open db")
	s.click("server")
	s.sees("main", "zone utf8", `"password": "[secret]"`, "Provider probe")
	s.lacks(password)

	s.open("/templates/store/new")
	s.sees("main", "Team shop has 1 of 9 instances.")
	s.fill("Name", "db")
	s.fill("Password", password)
	s.click("Preview")
	s.sees("#refusal", "already has this name", "Password: Enter this secret again.")
	s.preview("Name", "draft")
	s.click("Change the values")
	s.preview("Note", "second thoughts")
	s.click("Discard")
	s.click("Open draft")
	s.sees("h1", "draft Discarded")
}

func honestStatus(s *story) {
	s.AwaitSuccess(s.Set("db", map[string]string{"guarded": "true"}))
	s.as(s.ann.Token.Secret, "/instances/db/destroy")
	s.fill("Type db to confirm", "db")
	s.pressEnter()
	s.sees("#headline", "Failed. Nothing was changed.")
	s.click("Open db")
	s.sees("h1", "db Ready")

	require.NoError(s.T, os.WriteFile(s.server("orders"), []byte("no longer JSON"), 0o600))
	s.open("/instances/db/manage")
	s.click("Check for drift")
	s.sees("h1", "Failed")
	s.open("/fleet")
	s.click("1\nCheck failed")
	s.click("db")
	s.sees("main", "Its last drift check failed")

	require.NoError(s.T, os.Remove(s.server("orders")))
	s.open("/instances/db/manage")
	s.click("Refresh")
	s.sees("#headline", "That drift is still there.")
	s.open("/instances/db/manage")
	s.click("Check for drift")
	s.sees("#steps", "Gone server")
	s.click("Open db")
	s.click("Repair drift")
	s.sees("#headline", "This will create 1 resource.")
	s.deploy()
	require.Equal(s.T, []string{"orders"}, s.Servers())
	s.click("Open db")
	s.lacks("drifted")

	s.Write(".", testkit.Files{"token": "a-credential"})
	s.retarget("targets: [{name: prod, env: {TOKEN: {fromFile: token}}}]")
	s.open("/instances/db/edit")
	s.preview("Note", "never")
	require.NoError(s.T, os.Remove(s.Path("token")))
	s.click("Deploy")
	s.sees("#headline", "Failed. Nothing was changed.")
	s.lacks("Done")
}

func waysOut(s *story) {
	gate := testkit.NewGate(s.T)
	hung := s.Order(model.CreateRequest{Template: "store", Name: "new", Values: model.Values{Parameters: map[string]string{"address": "made", "gate": gate.URL}}})
	gate.Await()
	s.as(testkit.AdminToken, fmt.Sprint("/runs/", hung.ID))
	s.click("Cancel the run")
	s.click("Force it to end")
	s.sees("main", "Cancelled. It may have changed resources.", "Interrupted")
	gate.Open()
	s.click("Open new")
	s.sees("#undecided", "Creating server (Server) was interrupted")
	s.open("/health")
	s.sees("main", "A create was interrupted in new")

	s.open("/instances/new/manage")
	s.click("Export")
	s.click("Reveal how to open its stack")
	s.sees("main", "This instance failed half way", "stackyard plugin install", "pulumi install")
	s.Await(s.TearDown("new"), model.RunFailed)

	s.open("/instances/new")
	s.click("Repair…")
	s.sees("main", "address made")
	s.toggle("It exists")
	s.click("Repair")
	s.sees("#refusal", "Give the ID that it exists under.")
	s.fill("ID of server", "orders")
	s.pressEnter()
	s.sees("main", "This will import 1 resource.", "Another instance already has a resource of this type with the ID orders")
	s.click("Import it all the same")
	s.sees("main", "Failed", "is another one: the interrupted create had the address made")
	s.open("/instances/new/repair")
	s.fill("ID of server", "made")
	s.pressEnter()
	s.sees("h1", "Succeeded")
	s.open("/instances/new/manage")
	s.click("Deploy again")
	s.deploy()
	require.Equal(s.T, []string{"made", "orders"}, s.Servers())
	s.AwaitSuccess(s.TearDown("new"))
	require.Equal(s.T, []string{"orders"}, s.Servers())

	s.publish("v2.0.0", "runtime: yaml", "runtime: [")
	s.Run("instance", "upgrade", "db", "--wait")
	s.open("/health")
	s.sees("main", "Version v2.0.0 of template store is not offered")
	s.as(s.ann.Token.Secret, "/instances/db")
	s.lacks("v2.0.0")
	s.open("/templates/store/new")
	s.sees("h1", "Create from")
}

func existingResources(s *story) {
	require.NoError(s.T, os.WriteFile(s.server("legacy"), []byte(`{"address": "legacy", "zone": "utf8"}`), 0o600))
	s.as(testkit.AdminToken, "/templates/store/new")
	s.toggle("Existing resources")
	s.preview("Name", "imported", "Address", "legacy", "Import existing resources", "server=legacy")
	s.sees("#steps", "Import server")
	s.sees("main", "Once it is imported, the template changes its")
	s.deploy()
	require.Equal(s.T, []string{"legacy", "orders"}, s.Servers())

	s.open("/templates/store/new")
	s.toggle("Existing resources")
	s.preview("Name", "thief", "Import existing resources", "server=orders")
	s.sees("main", "Another instance already has a resource of this type with the ID orders")
	s.click("Discard")

	s.publish("v2.0.0", "deleteBeforeReplace: false", "deleteBeforeReplace: true")
	s.AwaitSuccess(s.Edit("db", model.ChangeRequest{Version: "v2.0.0"}))
	s.as(s.ann.Token.Secret, "/instances/db")
	s.click("server")
	s.click("Replace…")
	s.sees("main", "Replace server", "This will replace 1 resource.")
	s.deploy()

	stack := s.Show("db").Stack
	export := portaltest.OK(s.Exported(s.T.Context(), s.AwaitSuccess(portaltest.OK(s.Export(s.T.Context(), "db"))(s.T)).ID))(s.T)
	require.NoError(s.T, s.Forget(s.T.Context(), "db", "db"))
	s.as(testkit.AdminToken, "/templates/store/adopt")
	for label, text := range map[string]string{"Name": "back", "Stack": stack, "Passphrase": "mistyped", "Label": "typed once"} {
		s.fill(label, text)
	}
	s.click("Preview")
	s.sees("h1", "Failed")
	s.lacks("PULUMI_")
	s.click("Change the values")
	require.Equal(s.T, "typed once", s.read(input("Label")+".value"))
	s.preview("Passphrase", export.Passphrase)
	s.deploy()
}

func rolloutsThatMeetPeople(s *story) {
	s.retarget("targets: [{name: dev}, {name: prod}]")
	for _, name := range []string{"dev-a", "dev-b", "dev-c"} {
		s.AwaitSuccess(s.Order(model.CreateRequest{Template: "store", Name: name, Values: model.Values{Parameters: map[string]string{"address": name}}}))
	}
	open := s.Await(s.ann.Edit("dev-a", model.ChangeRequest{From: 1, RequestOptions: model.RequestOptions{Preview: true}}), model.RunAwaitingConfirmation)
	// This version's update takes effect, and then fails.
	closed := "http://127.0.0.1:" + testkit.FreePort(s.T)
	s.publish("v2.0.0", "${gate}", closed)
	portaltest.OK(s.Template(s.T.Context(), "store", model.TemplateQuery{Version: "v2.0.0"}))(s.T)
	s.as(testkit.AdminToken, "/fleet")
	s.click("Preview a rollout of v2.0.0")
	s.sees("main", "Previewed 4 instances.", "1 Busy", "by ann (service), is still open")
	s.click("Start the rollout")
	s.sees("main", "Stopped", "Canary on dev 0 of 1", "Canary on prod")
	s.sees("#wave-0", "dev-b", "Failed")
	s.Await(open.Run, model.RunAwaitingConfirmation)
	s.open("/fleet")
	s.sees("main", "Rollout 1, to v2.0.0 Stopped")
	s.lacks("Preview a rollout")

	s.publish("v2.0.1", closed, "${gate}", `{note: "`, `{note: "mended `)
	portaltest.OK(s.Template(s.T.Context(), "store", model.TemplateQuery{Version: "v2.0.1"}))(s.T)
	s.open("/rollouts")
	s.click("Preview the fleet")
	s.click("Start the rollout")
	s.sees("#headline", "Upgraded 3 of 3 instances.")
	require.Equal(s.T, model.InstanceReady, s.Show("dev-b").Status)
}
