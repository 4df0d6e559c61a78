package rollout_test

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"testing"

	"github.com/samber/lo"
	"github.com/stretchr/testify/require"

	"github.com/stackyard-dev/stackyard/internal/portal/model"
	"github.com/stackyard-dev/stackyard/internal/testkit/portaltest"
)

// withFleet has instances of v1.0.0, each on the target that its name starts with, and v2.0.0 to go to.
func withFleet(t *testing.T, names ...string) *portaltest.Sim {
	t.Parallel()
	s := portaltest.NewSim(t).Start("targets: [{name: test}, {name: prod}]")
	for _, name := range names {
		s.Deploy(name, name[:4], "", nil)
	}
	s.Publish("v2.0.0", "")
	return s
}

func show(s *portaltest.Sim, id int64, status model.RolloutStatus) (model.RolloutDetail, map[string]model.RolloutMember) {
	s.T.Helper()
	s.Settle()
	detail := portaltest.OK(s.Rollouts.Rollout(s.T.Context(), s.Admin, id))(s.T)
	require.Equal(s.T, status, detail.Status, "%+v", detail)
	return detail, lo.KeyBy(detail.Members, func(m model.RolloutMember) string { return m.Instance })
}

func preview(s *portaltest.Sim, version string) (int64, map[string]model.RolloutMember) {
	s.T.Helper()
	id := portaltest.OK(s.Rollouts.PreviewRollout(s.T.Context(), s.Admin, model.RolloutRequest{Template: "shop", Version: version}))(s.T).ID
	_, members := show(s, id, model.RolloutPreviewed)
	return id, members
}

func start(s *portaltest.Sim, id int64) {
	portaltest.OK(s.Rollouts.StartRollout(s.T.Context(), s.Admin, id, model.WavePlan{}))(s.T)
}

func resume(s *portaltest.Sim, id int64, skipFailed bool) {
	portaltest.OK(s.Rollouts.ResumeRollout(s.T.Context(), s.Admin, id, skipFailed))(s.T)
}

func previewOf(s *portaltest.Sim, name string) model.Run {
	request := portaltest.Setting("note", "mine")
	request.Preview = true
	return s.Await(s.Edit(s.Admin, name, request), model.RunAwaitingConfirmation).Run
}

func TestWavesFollowTheTargets(t *testing.T) {
	s := withFleet(t, "prod-a", "prod-b", "test-a", "test-b", "test-c")
	id, _ := preview(s, "")
	start(s, id)
	detail, _ := show(s, id, model.RolloutFinished)
	require.Equal(t, []string{"1 test-a true", "2 test-b false", "2 test-c false", "3 prod-a true", "4 prod-b false"},
		model.Map(detail.Members, func(m model.RolloutMember) string { return fmt.Sprint(m.Wave, " ", m.Instance, " ", m.Canary) }))
	require.True(t, slices.IsSortedFunc(detail.Members, func(a, b model.RolloutMember) int { return cmp.Compare(a.DeployRun, b.DeployRun) }))
}

func TestAnotherCanaryTakesThePlaceOfOneThatDidNotDeploy(t *testing.T) {
	s := withFleet(t, "test-a", "test-b", "test-c", "test-d", "test-e")
	id, _ := preview(s, "")
	open := previewOf(s, "test-a")
	s.FailApplies(portaltest.BreaksOff, "test-b", "test-c", "test-d", "test-e")
	start(s, id)
	detail, members := show(s, id, model.RolloutStopped)
	require.Equal(t, map[model.MemberStatus]int{model.MemberSkipped: 1, model.MemberFailed: 1, model.MemberWaiting: 3}, detail.Statuses)
	require.True(t, members["test-b"].Canary)
	s.Await(open, model.RunAwaitingConfirmation)

	resume(s, id, true)
	detail, members = show(s, id, model.RolloutStopped)
	require.Equal(t, []any{2, true}, []any{detail.Statuses[model.MemberWaiting], members["test-c"].Canary})
}

func TestThePreviewForeseesSkipsAndDowngrades(t *testing.T) {
	s := withFleet(t, "test-open", "test-half", "test-refused", "test-ahead")
	s.Publish("v3.0.0-rc.1", "")
	s.Await(s.Edit(s.Admin, "test-ahead", model.ChangeRequest{Version: "v3.0.0-rc.1"}), model.RunSucceeded)
	previewOf(s, "test-open")
	s.FailApplies(portaltest.BreaksOff, "test-half")
	s.Await(s.Set(s.Admin, "test-half", "password", "applied", "title", "not yet"), model.RunFailed)
	s.FailApplies(portaltest.Refuses, "test-refused")
	s.Await(s.Set(s.Admin, "test-refused", "note", "never applied"), model.RunFailed)
	s.FailApplies(portaltest.NoFault)

	id, members := preview(s, "")
	require.Equal(t, map[string]model.Verdict{
		"test-open": model.VerdictBusy, "test-half": model.VerdictBusy, "test-refused": model.VerdictUpdates, "test-ahead": model.VerdictDowngrade,
	}, lo.MapValues(members, func(m model.RolloutMember, _ string) model.Verdict { return m.Verdict }))
	require.Equal(t, id, portaltest.OK(s.Rollouts.Fleet(t.Context(), s.Admin))(t).Templates[0].Rollouts[0].ID)
	start(s, id)
	detail, _ := show(s, id, model.RolloutFinished)
	require.Equal(t, map[model.MemberStatus]int{model.MemberDone: 1, model.MemberSkipped: 3}, detail.Statuses)

	id, _ = preview(s, "")
	portaltest.Refused(s.Rollouts.StartRollout(t.Context(), s.Admin, id, model.WavePlan{}))(t, http.StatusConflict)
	portaltest.OK(s.Rollouts.StartRollout(t.Context(), s.Admin, id, model.WavePlan{AllowDowngrades: true}))(t)
	show(s, id, model.RolloutFinished)
	require.Equal(t, "v2.0.0", s.Show("test-ahead").Version)
}

// broken has a rollout that stopped, with its canary half way.
func broken(s *portaltest.Sim) int64 {
	s.FailApplies(portaltest.BreaksOff, "test-a")
	id, _ := preview(s, "")
	start(s, id)
	show(s, id, model.RolloutStopped)
	s.FailApplies(portaltest.NoFault)
	return id
}

func TestARolloutTakesUpWhatAnEarlierOneBroke(t *testing.T) {
	for name, version := range map[string]string{"a fix": "v2.0.1", "a return": "v1.0.0"} {
		t.Run(name, func(t *testing.T) {
			s := withFleet(t, "test-a", "test-b")
			broken(s)
			s.Publish("v2.0.1", "")
			id, _ := preview(s, version)
			start(s, id)
			show(s, id, model.RolloutFinished)
			require.Equal(t, []any{model.InstanceReady, version}, []any{s.Show("test-a").Status, s.StackOf("test-a").Real["page"]["version"]})
		})
	}
}

func TestResumingKeepsAPersonsEdit(t *testing.T) {
	for name, fault := range map[string]portaltest.Fault{"that succeeded": portaltest.NoFault, "that was half applied": portaltest.BreaksOff} {
		t.Run(name, func(t *testing.T) {
			s := withFleet(t, "test-a", "test-b")
			id := broken(s)
			s.FailApplies(fault, "test-a")
			s.Set(s.Admin, "test-a", "password", "rotated")
			s.Settle()
			s.FailApplies(portaltest.NoFault)
			resume(s, id, false)
			_, members := show(s, id, model.RolloutFinished)
			require.Equal(t, lo.Ternary(fault == portaltest.NoFault, model.MemberDone, model.MemberSkipped), members["test-a"].Status)
			require.Equal(t, "rotated", s.StackOf("test-a").Real["database"]["password"])
		})
	}
}

func TestAMemberSaysWhatBecameOfIt(t *testing.T) {
	s := withFleet(t, "test-a", "test-b", "test-c")
	id := broken(s)
	s.Await(s.Edit(s.Admin, "test-a", model.ChangeRequest{}), model.RunSucceeded)
	_, members := show(s, id, model.RolloutStopped)
	require.Equal(t, model.MemberDone, members["test-a"].Status)

	require.NoError(t, s.Portal.Forget(t.Context(), s.Admin, "test-b", "test-b"))
	s.WriteCatalog("targets: [{name: test, approval: always, approvers: [managers]}]")
	resume(s, id, false)
	_, members = show(s, id, model.RolloutRunning)
	portaltest.OK(s.Portal.Reject(t.Context(), s.Member("max", "managers"), members["test-c"].DeployRun, "not today"))(t)
	detail, members := show(s, id, model.RolloutStopped)
	require.Contains(t, detail.Message, "max (service) rejected")
	require.Equal(t, []any{"The portal has forgotten it.", model.MemberRejected}, []any{members["test-b"].Message, members["test-c"].Status})
}

func TestAnUpgradeThatCameFirstIsNotUndone(t *testing.T) {
	s := withFleet(t, "test-a")
	id, _ := preview(s, "")
	s.Publish("v3.0.0", "")
	start(s, id)
	require.NoError(t, s.Rollouts.Task().Do(t.Context()))
	s.Await(s.Edit(s.Admin, "test-a", model.ChangeRequest{Version: "v3.0.0"}), model.RunSucceeded)
	_, members := show(s, id, model.RolloutFinished)
	require.Equal(t, []any{model.MemberSkipped, "v3.0.0"}, []any{members["test-a"].Status, s.Show("test-a").Version})
}
