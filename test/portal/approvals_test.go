package portal_test

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/stackyard-dev/stackyard/internal/portal/catalog"
	"github.com/stackyard-dev/stackyard/internal/portal/model"
	"github.com/stackyard-dev/stackyard/internal/run"
	"github.com/stackyard-dev/stackyard/internal/testkit/portaltest"
)

func approvals(t *testing.T, database newDatabase) {
	ctx := t.Context()
	hook := newReceiver(t)
	w := serve(withSite(t, database, site("one", "", "")), guarded+hook.catalog(), "--workers", "1")
	developer, lead, otherLead := w.Member("developer", "developers"), w.Member("lead", "leads"), w.Member("other lead", "leads")
	w.AwaitSuccess(developer.Order(creation("blog", nil)))

	voided := w.Await(developer.Set("blog", values{"path": "first.txt"}), model.RunAwaitingApproval)
	require.Equal(t, "replace", voided.Steps[0].Action)
	require.Equal(t, voided.ID, hook.await(catalog.EventApprovalRequested).Run)
	portaltest.Refused(developer.Approve(ctx, voided.ID, ""))(t, http.StatusForbidden)
	// The only worker is free meanwhile.
	w.AwaitSuccess(developer.Order(creation("wiki", nil)))

	amended := edit(values{"title": "amended"})
	amended.From, amended.RequestOptions = voided.Revision, model.RequestOptions{AllowRemovals: true, Displace: []int64{voided.ID}}
	request := w.Await(lead.Edit("blog", amended), model.RunAwaitingApproval)
	require.Equal(t, []run.Diff{{Path: "title", Old: new("hello"), New: new("amended")}}, request.OutputChanges)
	w.Await(voided.Run, model.RunSuperseded)
	portaltest.Refused(otherLead.Approve(ctx, voided.ID, ""))(t, http.StatusConflict)
	require.Contains(t, portaltest.Refused(lead.Approve(ctx, request.ID, ""))(t, http.StatusForbidden).Message, "someone else")

	w.Server.Restart()
	require.Equal(t, files{"page.txt": "one hello"}, w.FilesOf("blog"))
	portaltest.OK(otherLead.Approve(ctx, request.ID, "go ahead"))(t)
	require.Equal(t, "other lead (service)", w.AwaitSuccess(request.Run).DecidedBy)
	require.Equal(t, files{"first.txt": "one amended"}, w.FilesOf("blog"))
	require.Contains(t, hook.await(catalog.EventApprovalDecided).Message, "go ahead")

	// A rejected edit is no part of the next one.
	rejected := w.Await(developer.Set("blog", values{"path": "second.txt"}), model.RunAwaitingApproval)
	portaltest.OK(lead.Reject(ctx, rejected.ID, "no"))(t)
	w.AwaitSuccess(developer.Set("blog", values{"title": "harmless"}))
	require.Equal(t, files{"first.txt": "one harmless"}, w.FilesOf("blog"))

	destroy := w.Await(w.TearDown("blog"), model.RunAwaitingApproval)
	portaltest.Refused(w.Approve(ctx, destroy.ID, ""))(t, http.StatusForbidden)
	portaltest.OK(lead.Approve(ctx, destroy.ID, ""))(t)
	w.AwaitSuccess(destroy.Run)
	require.Empty(t, w.FilesOf("blog"))
}

func aRejectedRevision(t *testing.T, database newDatabase) {
	ctx := t.Context()
	w := serve(withSite(t, database, site("one", "", "")), guarded)
	developer, lead := w.Member("developer", "developers"), w.Member("lead", "leads")
	w.AwaitSuccess(developer.Order(creation("blog", nil)))
	rejected := w.Await(lead.Set("blog", values{"path": "mine.txt"}), model.RunAwaitingApproval)
	portaltest.OK(w.Reject(ctx, rejected.ID, "no"))(t)
	w.AwaitSuccess(developer.Set("blog", values{"title": "later"}))

	revived := w.Await(developer.Edit("blog", model.ChangeRequest{From: rejected.Revision, RequestOptions: model.RequestOptions{AllowRemovals: true}}), model.RunAwaitingApproval)
	portaltest.Refused(lead.Approve(ctx, revived.ID, ""))(t, http.StatusForbidden)
}

// outsideWorld adds a resource whose path and content come from files that a test can change between two runs.
func outsideWorld(w *portaltest.World, edition string) files {
	w.Write("outside", files{"path": "extra.txt", "content": "first"})
	return site(edition, "", `
  extra:
    type: stackyard:index:File
    properties: {path: {fn::readFile: "`+w.Path("outside", "path")+`"}, content: {fn::readFile: "`+w.Path("outside", "content")+`"}}`)
}

func approvalBindsAPlan(t *testing.T, database newDatabase) {
	ctx := t.Context()
	hook := newReceiver(t)
	w := withSite(t, database, nil)
	w.Publish("v1.0.0", outsideWorld(w, "one"))
	serve(w, shopTeam+"targets: [{name: prod, approval: always, approvers: [managers]}]"+hook.catalog())
	developer, lead, manager := w.Member("developer", "developers"), w.Member("lead", "leads"), w.Member("manager", "managers")
	request := w.Await(developer.Order(creation("blog", nil)), model.RunAwaitingApproval)
	portaltest.Refused(lead.Approve(ctx, request.ID, ""))(t, http.StatusForbidden)
	portaltest.OK(manager.Approve(ctx, request.ID, ""))(t)
	w.AwaitSuccess(request.Run)

	request = w.Await(developer.Set("blog", values{"title": "approved"}), model.RunAwaitingApproval)
	w.Write("outside", files{"content": "never shown to the approver"})
	portaltest.OK(manager.Approve(ctx, request.ID, ""))(t)
	require.Contains(t, w.Await(request.Run, model.RunFailed).Message, "more than was approved: it would change the property content of extra")
	require.Equal(t, model.InstanceReady, w.Show("blog").Status)
	require.Equal(t, files{"page.txt": "one hello", "extra.txt": "first"}, w.FilesOf("blog"))
	require.Equal(t, request.ID, hook.await(catalog.EventRunFailed).Run)
}
