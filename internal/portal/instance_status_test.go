package portal_test

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/stackyard-dev/stackyard/internal/portal/model"
	"github.com/stackyard-dev/stackyard/internal/run"
	"github.com/stackyard-dev/stackyard/internal/testkit/portaltest"
)

func health(s *portaltest.Sim) string {
	return strings.Join(portaltest.OK(s.Portal.Health(s.T.Context(), s.Admin))(s.T).Problems, "\n")
}

func fleet(s *portaltest.Sim) model.Fleet {
	s.Settle()
	return portaltest.OK(s.Rollouts.Fleet(s.T.Context(), s.Admin))(s.T)
}

func check(s *portaltest.Sim, status model.RunStatus) model.RunDetail {
	return s.Await(portaltest.OK(s.Portal.CheckDrift(s.T.Context(), s.Admin, "db"))(s.T), status)
}

func refresh(s *portaltest.Sim) {
	s.Await(portaltest.OK(s.Portal.Refresh(s.T.Context(), s.Admin, "db"))(s.T), model.RunSucceeded)
}

func TestOnlyAnUnfinishedChangeFailsAnInstance(t *testing.T) {
	s, ann, _, _ := withShop(t, "")
	s.FailApplies(portaltest.Refuses, "db")
	harmless := s.Await(portaltest.OK(s.Portal.Destroy(t.Context(), ann, "db", model.DestroyRequest{Confirm: "db"}))(t), model.RunFailed)
	require.Equal(t, []any{model.InstanceReady, harmless.ID, false}, []any{s.Show("db").Status, s.Show("db").FailedRun, harmless.Altered})

	s.FailApplies(portaltest.BreaksOff, "db")
	broken := s.Await(s.Set(ann, "db", "note", "half", "title", "half"), model.RunFailed)
	s.FailApplies(portaltest.Refuses, "db")
	s.Await(s.Edit(ann, "db", model.ChangeRequest{}), model.RunFailed)
	require.Equal(t, []any{model.InstanceFailed, broken.ID}, []any{s.Show("db").Status, s.Show("db").UnfinishedRun})
	require.True(t, s.Show("db").Can.Export)
}

func TestARefreshDoesNotHideDrift(t *testing.T) {
	s, ann, _, _ := withShop(t, "")
	delete(s.StackOf("db").Real, "database")
	s.StackOf("db").Real["page"]["title"] = "by hand"
	refresh(s)
	require.NotZero(t, s.Show("db").DriftRun)
	require.Equal(t, map[string]int{run.ActionDelete: 1, run.ActionUpdate: 1}, check(s, model.RunSucceeded).Changes)
	s.StackOf("db").Real["page"]["title"] = "hello"
	require.Equal(t, map[string]int{run.ActionDelete: 1}, check(s, model.RunSucceeded).Changes)

	require.Equal(t, "Repair drift", s.Await(s.Edit(ann, "db", model.ChangeRequest{RepairDrift: true}), model.RunSucceeded).Summary)
	require.Zero(t, s.Show("db").DriftRun)
	require.Equal(t, portaltest.Wanted("v1.0.0", s.Show("db").Parameters), s.StackOf("db").Real)
	require.Empty(t, check(s, model.RunSucceeded).Steps)
}

func TestDriftEndsWithTheEditThatMendsItAndNoOther(t *testing.T) {
	s, ann, _, _ := withShop(t, "")
	s.StackOf("db").Real["page"]["title"] = "by hand"
	check(s, model.RunSucceeded)
	s.Await(s.Set(ann, "db", "note", "elsewhere"), model.RunSucceeded)
	require.NotZero(t, s.Show("db").DriftRun)
	s.Await(s.Set(ann, "db", "title", "mended"), model.RunSucceeded)
	require.Zero(t, s.Show("db").DriftRun)
}

func TestChecksThatFailAreShown(t *testing.T) {
	s, _, _, _ := withShop(t, "driftCheck: 6h")
	s.Cloud.Fault = func(run.Spec) portaltest.Fault { return portaltest.Refuses }
	for range 3 {
		s.Clock.Advance(7 * time.Hour)
		require.Equal(t, 1, fleet(s).Unchecked)
	}
	require.Contains(t, health(s), "The last drift check failed for db")
	require.Len(t, s.Show("db").RecentRuns, 2)
	s.Cloud.Fault = nil
	s.Clock.Advance(7 * time.Hour)
	require.Zero(t, fleet(s).Unchecked)
	require.Empty(t, health(s))
}

func TestChangedSettingsAreShownUntilTheyAreDeployed(t *testing.T) {
	s, ann, _, _ := withShop(t, "description: Other words, env: {KEY: {fromEnv: PATH}}, parameters: {note: none, elsewhere: unused}")
	require.Zero(t, fleet(s).SettingsChanged)
	s.WriteCatalog(team + "targets: [{name: prod, env: {PGHOST: other}, parameters: {note: fixed}}]")
	require.Equal(t, 1, fleet(s).SettingsChanged)
	require.Equal(t, []string{"PGHOST", "note"}, s.Show("db").ChangedSettings)
	require.Equal(t, "Change note, title and take the target's new PGHOST", s.Await(s.Set(ann, "db", "title", "new"), model.RunSucceeded).Summary)
	require.Zero(t, fleet(s).SettingsChanged)
}

func TestAnInterruptedCreateWaitsForARepair(t *testing.T) {
	s, ann, _, _ := withShop(t, "")
	s.FailApplies(portaltest.Dies, "new")
	s.Await(portaltest.OK(s.Portal.Create(t.Context(), ann, model.CreateRequest{Template: "shop", Name: "new"}))(t), model.RunFailed)
	s.FailApplies(portaltest.NoFault)
	require.Equal(t, "database", s.Show("new").Undecided.Creates[0].Name)
	require.Contains(t, health(s), "A create was interrupted in new")
	require.Equal(t, 1, fleet(s).NeedRepair)
	s.Await(s.Edit(ann, "new", model.ChangeRequest{}), model.RunFailed)

	repair := model.RepairRequest{Repairs: run.Repairs{Imports: values{"database": "its-id"}}}
	portaltest.Refused(s.Portal.Repair(t.Context(), ann, "new", repair))(t, http.StatusForbidden)
	s.Await(portaltest.OK(s.Portal.Repair(t.Context(), s.Admin, "new", repair))(t), model.RunSucceeded)
	require.Equal(t, "Repair: import database with the ID its-id", audited(s, "repaired"))
	require.Empty(t, health(s))
	s.Await(s.Edit(ann, "new", model.ChangeRequest{}), model.RunSucceeded)
	require.Zero(t, s.StackOf("new").Doubled)
}

func TestAnAdministratorEndsARunWhoseRunnerIsOutOfReach(t *testing.T) {
	s, ann, _, _ := withShop(t, "")
	hung := s.Set(ann, "db", "note", "hangs")
	s.Cloud.Unreachable, s.Cloud.Meanwhile = true, func(spec run.Spec) error {
		if spec.Operation == run.Up {
			portaltest.Refused(s.Portal.End(t.Context(), ann, hung.ID))(t, http.StatusForbidden)
			require.Equal(t, model.RunCancelled, portaltest.OK(s.Portal.End(t.Context(), s.Admin, hung.ID))(t).Status)
		}
		return nil
	}
	require.Contains(t, s.Await(hung, model.RunCancelled).Message, "unlock")
	require.Equal(t, []any{model.InstanceFailed, true}, []any{s.Show("db").Status, s.Show("db").Incomplete})
	require.Equal(t, "Change note", audited(s, "forced"))
	s.Await(portaltest.OK(s.Portal.Unlock(t.Context(), s.Admin, "db"))(t), model.RunSucceeded)
	require.False(t, s.Show("db").Incomplete)
}

func TestAnExpiryIsOnlyEverWhatTheTargetAllows(t *testing.T) {
	const day, expiring = 24 * time.Hour, "lifetime: {default: 7d, max: 7d, warning: 1d}"
	s, ann, _, _ := withShop(t, expiring)
	s.Deploy("brief", "", "", nil)
	require.Contains(t, portaltest.Refused(s.Portal.Extend(t.Context(), ann, "brief", "3d"))(t, http.StatusConflict).Message, "at most 7d away")
	s.Clock.Advance(day)
	require.True(t, portaltest.OK(s.Portal.Extend(t.Context(), ann, "brief", "3d"))(t).Limited)
	s.Clock.Advance(6*day + time.Hour)
	require.Equal(t, 1, fleet(s).Expiring)

	s.WriteCatalog(team + "targets: [{name: prod}]")
	s.Clock.Advance(30 * day)
	require.Zero(t, fleet(s).Expiring)
	require.Zero(t, s.Show("brief").ExpiresAt)
	s.WriteCatalog(team + "targets: [{name: prod, " + expiring + "}]")
	s.Settle()
	s.Settle()
	require.WithinDuration(t, s.Clock.Now().Add(day), s.Show("brief").ExpiresAt, time.Hour)
	s.Clock.Advance(day)
	s.Settle()
	require.Equal(t, "destroyed", s.Show("brief").DisplayStatus())
}

func TestQuotasShowTheirUse(t *testing.T) {
	s, ann, _, _ := withShop(t, "")
	s.WriteCatalog(team + "    quota: {instances: 5, targets: {dev: 0}}\ntargets: [{name: prod}, {name: dev}]")
	require.Equal(t, []model.Quota{{Team: "shop", Of: "instances", Used: 1, Limit: 5}, {Team: "shop", Of: "instances on dev"}}, fleet(s).Quotas)
	refusal := portaltest.Refused(s.Portal.Create(t.Context(), ann, model.CreateRequest{Template: "shop", Name: "new", Target: "dev"}))(t, http.StatusConflict)
	require.Equal(t, "Team shop may have no instances on dev. Ask the platform team for a quota.", refusal.Message)
}

func TestAStackIsOwnedOnlyOnItsOwnBackend(t *testing.T) {
	s, _, _, _ := withShop(t, "")
	s.WriteCatalog(team + "targets: [{name: prod}, {name: same, backend: 'file:///state/'}, {name: other, backend: 's3://other'}]")
	adopt := func(target string) (model.Run, error) {
		order := model.CreateRequest{Template: "shop", Name: "twin", Target: target}
		return s.Portal.Adopt(t.Context(), s.Admin, model.AdoptRequest{CreateRequest: order, Stack: s.Show("db").Stack})
	}
	require.Contains(t, portaltest.Refused(adopt("same"))(t, http.StatusConflict).Fields["stack"], "db already owns")
	s.Cloud.Fault = func(run.Spec) portaltest.Fault { return portaltest.Refuses }
	require.True(t, s.Await(portaltest.OK(adopt("other"))(t), model.RunFailed).Can.Readopt)
	require.Equal(t, "discarded", s.Show("twin").DisplayStatus())
}

func TestARetryOfARepairRepairs(t *testing.T) {
	s, ann, _, _ := withShop(t, "")
	delete(s.StackOf("db").Real, "database")
	s.FailApplies(portaltest.Refuses, "db")
	failed := s.Await(s.Edit(ann, "db", model.ChangeRequest{RepairDrift: true}), model.RunFailed)
	s.FailApplies(portaltest.NoFault)
	s.Await(s.Set(ann, "db", "title", "since"), model.RunSucceeded)
	retried := s.Await(s.Edit(ann, "db", model.ChangeRequest{Retry: failed.ID}), model.RunSucceeded)
	require.Equal(t, "Repair drift", retried.Summary)
	require.Contains(t, s.StackOf("db").Real, "database")
	portaltest.Refused(s.Portal.Change(t.Context(), ann, "db", model.ChangeRequest{Retry: retried.ID}))(t, http.StatusUnprocessableEntity)
}
