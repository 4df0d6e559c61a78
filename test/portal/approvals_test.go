package portal_test

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/stackyard-dev/stackyard/internal/portal"
	"github.com/stackyard-dev/stackyard/internal/portal/catalog"
)

func approvals(t *testing.T, database newDatabase) {
	ctx := t.Context()
	hook := newReceiver(t)
	w := newWorld(t, database, site("one", "", "")).serve(guarded+hook.catalog(), "--workers", "1")
	developer, lead, otherLead := w.member("developer", "developers"), w.member("lead", "leads"), w.member("other lead", "leads")
	w.succeed(developer.create("blog", nil))

	voided := w.await(developer.set("blog", values{"path": "first.txt"}), portal.AwaitingApproval)
	require.Equal(t, "replace", voided.Steps[0].Action)
	require.Equal(t, voided.ID, hook.await(catalog.EventApprovalRequested).Run)
	refused(developer.Approve(ctx, voided.ID, ""))(t, http.StatusForbidden)
	// The only worker is free meanwhile.
	w.succeed(developer.create("wiki", nil))

	request := w.await(lead.set("blog", values{"title": "amended"}), portal.AwaitingApproval)
	w.await(voided.Run, portal.Superseded)
	refused(otherLead.Approve(ctx, voided.ID, ""))(t, http.StatusConflict)
	require.Contains(t, refused(lead.Approve(ctx, request.ID, ""))(t, http.StatusForbidden).Message, "someone else")

	w.server.Restart()
	require.Equal(t, files{"page.txt": "one hello"}, w.pages("blog"))
	ok(otherLead.Approve(ctx, request.ID, "go ahead"))(t)
	require.Equal(t, "other lead (service)", w.succeed(request.Run).DecidedBy)
	require.Equal(t, files{"first.txt": "one amended"}, w.pages("blog"))
	require.Contains(t, hook.await(catalog.EventApprovalDecided).Message, "go ahead")

	// A rejected edit is no part of the next one.
	rejected := w.await(developer.set("blog", values{"path": "second.txt"}), portal.AwaitingApproval)
	ok(lead.Reject(ctx, rejected.ID, "no"))(t)
	w.succeed(developer.set("blog", values{"title": "harmless"}))
	require.Equal(t, files{"first.txt": "one harmless"}, w.pages("blog"))

	destroy := w.await(w.destroy("blog"), portal.AwaitingApproval)
	refused(w.Approve(ctx, destroy.ID, ""))(t, http.StatusForbidden)
	ok(lead.Approve(ctx, destroy.ID, ""))(t)
	w.succeed(destroy.Run)
	require.Empty(t, w.pages("blog"))
}

func aRejectedRevision(t *testing.T, database newDatabase) {
	ctx := t.Context()
	w := newWorld(t, database, site("one", "", "")).serve(guarded)
	developer, lead := w.member("developer", "developers"), w.member("lead", "leads")
	w.succeed(developer.create("blog", nil))
	rejected := w.await(lead.set("blog", values{"path": "mine.txt"}), portal.AwaitingApproval)
	ok(w.Reject(ctx, rejected.ID, "no"))(t)
	w.succeed(developer.set("blog", values{"title": "later"}))

	revived := w.await(developer.change("blog", portal.ChangeRequest{From: rejected.Revision}), portal.AwaitingApproval)
	refused(lead.Approve(ctx, revived.ID, ""))(t, http.StatusForbidden)
}

// outsideWorld adds a resource whose path and content come from files that a test can change between two runs.
func (w *world) outsideWorld(edition string) files {
	w.Write("outside", files{"path": "extra.txt", "content": "first"})
	return site(edition, "", `
  extra:
    type: stackyard:index:File
    properties: {path: {fn::readFile: "`+w.Path("outside", "path")+`"}, content: {fn::readFile: "`+w.Path("outside", "content")+`"}}`)
}

func approvalBindsAPlan(t *testing.T, database newDatabase) {
	ctx := t.Context()
	hook := newReceiver(t)
	w := newWorld(t, database, nil)
	w.publish("v1.0.0", w.outsideWorld("one"))
	w.serve(shopTeam + "targets: [{name: prod, approval: always, approvers: [managers]}]" + hook.catalog())
	developer, lead, manager := w.member("developer", "developers"), w.member("lead", "leads"), w.member("manager", "managers")
	request := w.await(developer.create("blog", nil), portal.AwaitingApproval)
	refused(lead.Approve(ctx, request.ID, ""))(t, http.StatusForbidden)
	ok(manager.Approve(ctx, request.ID, ""))(t)
	w.succeed(request.Run)

	request = w.await(developer.set("blog", values{"title": "approved"}), portal.AwaitingApproval)
	w.Write("outside", files{"content": "never shown to the approver"})
	ok(manager.Approve(ctx, request.ID, ""))(t)
	require.Contains(t, w.await(request.Run, portal.Failed).Message, "extra")
	require.Equal(t, files{"page.txt": "one hello", "extra.txt": "first"}, w.pages("blog"))
	require.Equal(t, request.ID, hook.await(catalog.EventRunFailed).Run)
}
