package portal_test

import (
	"net/http"
	"testing"

	"github.com/samber/lo"
	"github.com/stretchr/testify/require"

	"github.com/stackyard-dev/stackyard/internal/portal/auth"
	"github.com/stackyard-dev/stackyard/internal/portal/model"
	"github.com/stackyard-dev/stackyard/internal/run"
	"github.com/stackyard-dev/stackyard/internal/testkit/portaltest"
)

const team = `
teams:
  - name: shop
    members:
      - {group: juniors, rights: [create, edit]}
      - {group: leads, rights: [create, edit, approve, destroy, reveal]}
`

type values = map[string]string

// withShop has a deployed instance, db, on a target with these settings.
func withShop(t *testing.T, target string) (s *portaltest.Sim, ann, bob, junior *auth.Caller) {
	t.Parallel()
	s = portaltest.NewSim(t).Start(team + "targets: [{name: prod}]")
	s.Deploy("db", "", "", nil)
	if target != "" {
		s.WriteCatalog(team + "targets: [{name: prod, " + target + "}]")
	}
	return s, s.Member("ann", "leads"), s.Member("bob", "leads"), s.Member("jun", "juniors")
}

func allowing(request model.ChangeRequest) model.ChangeRequest {
	request.AllowRemovals = true
	return request
}

func previewing(request model.ChangeRequest) model.ChangeRequest {
	request.Preview = true
	return request
}

func audited(s *portaltest.Sim, action string) string {
	entries := portaltest.OK(s.Portal.Auth.Audit(s.T.Context(), s.Admin, model.AuditQuery{Action: action}))(s.T).Items
	require.NotEmpty(s.T, entries)
	return entries[0].Detail
}

func TestAFailedEditDoesNotRideAlong(t *testing.T) {
	s, ann, _, junior := withShop(t, "")
	s.FailApplies(portaltest.Refuses, "db")
	failed := s.Await(s.Edit(ann, "db", allowing(portaltest.Setting("encoding", "latin1"))), model.RunFailed)
	require.True(t, failed.Can.Retry)

	s.FailApplies(portaltest.NoFault)
	s.Publish("v2.0.0", "")
	require.Equal(t, "Change version to v2.0.0", s.Await(s.Edit(junior, "db", model.ChangeRequest{Version: "v2.0.0"}), model.RunSucceeded).Summary)
	require.Zero(t, s.StackOf("db").Removed)
	require.False(t, s.Await(failed.Run, model.RunFailed).Can.Retry)

	again := s.Await(s.Edit(junior, "db", model.ChangeRequest{From: failed.Revision}), model.RunAwaitingConfirmation)
	require.Equal(t, []any{"Change encoding", "v2.0.0", []string{"ann (service)", "jun (service)"}}, []any{again.Summary, again.Version, again.Authors})
}

func TestARemovalWaitsUnlessItIsAllowed(t *testing.T) {
	s, ann, _, _ := withShop(t, "")
	s.Await(s.Set(ann, "db", "note", "harmless"), model.RunSucceeded)
	held := s.Await(s.Set(ann, "db", "encoding", "latin1"), model.RunAwaitingConfirmation)
	require.Zero(t, s.StackOf("db").Removed)
	s.Await(s.Confirm(ann, held.ID), model.RunSucceeded)
	require.Contains(t, audited(s, "asked"), "which replaces or deletes database")
	s.Await(s.Edit(ann, "db", allowing(portaltest.Setting("encoding", "ascii"))), model.RunSucceeded)
	require.Equal(t, 2, s.StackOf("db").Removed)
}

func TestDisplacingAWaitingRequestIsSaidFirst(t *testing.T) {
	s, ann, bob, _ := withShop(t, "approval: destructive")
	waiting := s.Await(s.Edit(ann, "db", allowing(portaltest.Setting("encoding", "latin1"))), model.RunAwaitingApproval)
	require.Equal(t, waiting.ID, portaltest.OK(s.Portal.ChangeForm(t.Context(), bob, "db", model.ChangeQuery{}))(t).Waiting[0].ID)
	note := s.Await(s.Set(bob, "db", "note", "mine"), model.RunAwaitingConfirmation)
	require.Equal(t, []any{"Change note", waiting.ID}, []any{note.Summary, note.Displaces[0].ID})
	refusal := portaltest.Refused(s.Portal.Confirm(t.Context(), bob, note.ID, model.ConfirmRequest{}))(t, http.StatusConflict)
	require.Contains(t, refusal.Message, "by ann (service), which is awaiting approval: Change encoding")

	s.Await(s.Confirm(bob, note.ID, waiting.ID), model.RunSucceeded)
	s.Await(waiting.Run, model.RunSuperseded)
	require.Equal(t, values{"encoding": "utf8", "note": "mine", "password": ""}, s.StackOf("db").Real["database"])
}

func TestAnEditThatARejectedDestroyDisplacedStaysOut(t *testing.T) {
	s, ann, bob, _ := withShop(t, "approval: destructive")
	waiting := s.Await(s.Edit(ann, "db", allowing(portaltest.Setting("encoding", "latin1"))), model.RunAwaitingApproval)
	request := model.DestroyRequest{Confirm: "db", RequestOptions: model.RequestOptions{Displace: []int64{waiting.ID}}}
	destroy := s.Await(portaltest.OK(s.Portal.Destroy(t.Context(), bob, "db", request))(t), model.RunAwaitingApproval)
	for range 2 {
		portaltest.OK(s.Portal.Reject(t.Context(), ann, destroy.ID, "no"))(t)
	}
	require.Equal(t, "Deploy again", s.Await(s.Edit(bob, "db", model.ChangeRequest{}), model.RunSucceeded).Summary)
	require.Zero(t, s.StackOf("db").Removed)
}

func TestTakingUpAPreviewKeepsWhatWasDeployedSince(t *testing.T) {
	s, ann, _, _ := withShop(t, "")
	first := s.Await(s.Edit(ann, "db", previewing(portaltest.Setting("note", "one"))), model.RunAwaitingConfirmation)
	second := s.Await(s.Edit(ann, "db", previewing(portaltest.Setting("title", "two"))), model.RunAwaitingConfirmation)
	s.Await(s.Confirm(ann, first.ID), model.RunSucceeded)
	form := portaltest.OK(s.Portal.ChangeForm(t.Context(), ann, "db", model.ChangeQuery{From: second.Revision}))(t)
	require.Equal(t, []any{"one", "two", []string{"title"}}, []any{form.Values["note"], form.Values["title"], form.TakesUp})

	third := s.Await(s.Edit(ann, "db", previewing(model.ChangeRequest{From: second.Revision})), model.RunAwaitingConfirmation)
	amended := previewing(portaltest.Setting("title", "three"))
	amended.From = third.Revision
	s.Await(s.Edit(ann, "db", amended), model.RunAwaitingConfirmation)
	require.Len(t, s.Show("db").OpenRuns, 1)
}

func TestQueuedRequestsAddUpUnlessOneFails(t *testing.T) {
	s, ann, bob, _ := withShop(t, "")
	s.Set(ann, "db", "note", "first", "title", "passing")
	require.Equal(t, "Change title", s.Await(s.Set(bob, "db", "title", "hello"), model.RunSucceeded).Summary)
	require.Equal(t, values{"encoding": "utf8", "note": "first", "title": "hello"}, s.Show("db").Parameters)

	s.Cloud.Fault = func(spec run.Spec) portaltest.Fault {
		return lo.Ternary(spec.Config["note"].Text == "bad", portaltest.Refuses, portaltest.NoFault)
	}
	s.Set(ann, "db", "note", "bad")
	s.Await(s.Set(bob, "db", "title", "good"), model.RunSucceeded)
	require.Equal(t, values{"encoding": "utf8", "note": "first", "title": "good"}, s.Show("db").Parameters)
}

func TestAnAuthorCannotApproveARetry(t *testing.T) {
	s, ann, bob, _ := withShop(t, "approval: always")
	s.FailApplies(portaltest.BreaksOff, "db")
	request := s.Await(s.Set(ann, "db", "note", "mine"), model.RunAwaitingApproval)
	for range 2 {
		portaltest.OK(s.Portal.Approve(t.Context(), bob, request.ID, "looks fine"))(t)
	}
	require.Equal(t, "looks fine", s.Await(request.Run, model.RunFailed).Comment)
	retry := s.Await(s.Edit(bob, "db", model.ChangeRequest{}), model.RunAwaitingApproval)
	require.Equal(t, "Change note", retry.Summary)
	portaltest.Refused(s.Portal.Approve(t.Context(), ann, retry.ID, ""))(t, http.StatusForbidden)
	portaltest.OK(s.Portal.Approve(t.Context(), s.Admin, retry.ID, ""))(t)
	require.Contains(t, audited(s, "approved"), "written by ann (service)")
}

func TestGoingBackKeepsTheDeployedSecrets(t *testing.T) {
	s, ann, _, _ := withShop(t, "")
	withSecret := s.Await(s.Set(ann, "db", "password", "set since", "note", "two"), model.RunSucceeded)
	require.Equal(t, "Go back to revision 1 and change note", s.Await(s.Edit(ann, "db", model.ChangeRequest{From: 1}), model.RunSucceeded).Summary)
	require.Equal(t, values{"encoding": "utf8", "note": "none", "password": "set since"}, s.StackOf("db").Real["database"])

	s.Await(s.Edit(ann, "db", model.ChangeRequest{Unset: []string{"password"}}), model.RunSucceeded)
	s.Await(s.Edit(ann, "db", model.ChangeRequest{From: withSecret.Revision}), model.RunSucceeded)
	require.Equal(t, values{"encoding": "utf8", "note": "two", "password": ""}, s.StackOf("db").Real["database"])
}

func TestAnAmendedDraftIsDiscardedWhole(t *testing.T) {
	s, _, _, junior := withShop(t, "")
	order := model.CreateRequest{Template: "shop", Name: "draft", Values: portaltest.Setting("note", "kept").Values, RequestOptions: model.RequestOptions{Preview: true}}
	s.Await(portaltest.OK(s.Portal.Create(t.Context(), junior, order))(t), model.RunAwaitingConfirmation)
	amended := s.Await(s.Edit(junior, "draft", previewing(portaltest.Setting("title", "amended"))), model.RunAwaitingConfirmation)
	require.Equal(t, "kept", amended.Asked.Parameters["note"])
	portaltest.OK(s.Portal.Cancel(t.Context(), junior, amended.ID))(t)
	require.Equal(t, "discarded", s.Show("draft").DisplayStatus())
	s.Deploy("draft", "", "", nil)
}

func TestReplacingAResourceTakesTheRightToDestroy(t *testing.T) {
	s, ann, _, junior := withShop(t, "")
	request := model.ChangeRequest{Replace: []string{"page"}}
	portaltest.Refused(s.Portal.Change(t.Context(), junior, "db", request))(t, http.StatusForbidden)
	wrong := portaltest.Refused(s.Portal.Change(t.Context(), ann, "db", model.ChangeRequest{Replace: []string{"pgae"}}))(t, http.StatusUnprocessableEntity)
	require.Contains(t, wrong.Fields["replace"], "page")
	held := s.Await(s.Edit(ann, "db", request), model.RunAwaitingConfirmation)
	portaltest.Refused(s.Portal.Confirm(t.Context(), junior, held.ID, model.ConfirmRequest{}))(t, http.StatusForbidden)
	require.Equal(t, map[string]int{run.ActionReplace: 1}, s.Await(s.Confirm(ann, held.ID), model.RunSucceeded).Changes)
	require.Contains(t, audited(s, "asked"), "Replace page")
}

func TestAPreviewDoesNotHoldForAnotherServer(t *testing.T) {
	s, ann, _, _ := withShop(t, "env: {PGHOST: one}")
	preview := s.Await(s.Edit(ann, "db", previewing(portaltest.Setting("note", "new"))), model.RunAwaitingConfirmation)
	s.WriteCatalog(team + "targets: [{name: prod, env: {PGHOST: two}}]")
	stale := s.Await(s.Confirm(ann, preview.ID), model.RunFailed)
	require.Contains(t, stale.Message, "PGHOST")
	require.Empty(t, stale.Tally())
}

func TestARepairOfDriftWaitsIfTheTargetMayLeadElsewhere(t *testing.T) {
	s, ann, _, _ := withShop(t, "")
	s.WriteCatalog(team + "targets: [{name: prod, env: {PGHOST: two}}]")

	held := s.Await(s.Edit(ann, "db", model.ChangeRequest{RepairDrift: true}), model.RunAwaitingConfirmation)

	require.Equal(t, "Repair drift and take the target's new PGHOST", held.Summary)
	require.Contains(t, held.Warnings[0].Text, "second copy")
	s.Await(s.Confirm(ann, held.ID), model.RunSucceeded)
	require.Equal(t, "Repair drift", s.Await(s.Edit(ann, "db", model.ChangeRequest{RepairDrift: true}), model.RunSucceeded).Summary)
}

func TestTheAuditLogNamesWhatAnAllowedRemovalTook(t *testing.T) {
	s, _, _, junior := withShop(t, "")
	s.Await(s.Edit(junior, "db", allowing(portaltest.Setting("encoding", "latin1"))), model.RunSucceeded)
	require.Contains(t, audited(s, "previewed"), "which replaces or deletes database, as "+junior.Name+" allowed")
}

func TestARetryDoesNotUndoHalfADestroy(t *testing.T) {
	s, ann, _, junior := withShop(t, "")
	s.FailApplies(portaltest.BreaksOff, "db")
	s.Await(portaltest.OK(s.Portal.Destroy(t.Context(), ann, "db", model.DestroyRequest{Confirm: "db"}))(t), model.RunFailed)
	s.FailApplies(portaltest.NoFault)

	refusal := portaltest.Refused(s.Portal.Change(t.Context(), junior, "db", model.ChangeRequest{}))(t, http.StatusConflict)

	require.Contains(t, refusal.Message, "deploy revision 1 again")
	s.Await(s.Edit(junior, "db", model.ChangeRequest{From: 1}), model.RunSucceeded)
}

func TestOnlyAnAdministratorGoesOnWithImports(t *testing.T) {
	s, ann, _, _ := withShop(t, "")
	order := model.CreateRequest{Template: "shop", Name: "old", Imports: values{"typo": "legacy"}}
	s.Cloud.Fault = func(run.Spec) portaltest.Fault { return portaltest.Refuses }
	s.Await(portaltest.OK(s.Portal.Create(t.Context(), s.Admin, order))(t), model.RunFailed)
	s.FailApplies(portaltest.NoFault)
	portaltest.Refused(s.Portal.Change(t.Context(), ann, "old", portaltest.Setting("note", "mine")))(t, http.StatusForbidden)

	order.Imports, order.Preview = values{"database": "legacy"}, true
	corrected := s.Await(portaltest.OK(s.Portal.Create(t.Context(), s.Admin, order))(t), model.RunAwaitingConfirmation)

	portaltest.Refused(s.Portal.Confirm(t.Context(), ann, corrected.ID, model.ConfirmRequest{}))(t, http.StatusForbidden)
	s.Await(s.Confirm(s.Admin, corrected.ID), model.RunSucceeded)
	s.Await(s.Set(ann, "old", "note", "mine"), model.RunSucceeded)
}
