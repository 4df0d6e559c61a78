package portal_test

import (
	"testing"
	"time"

	"github.com/samber/lo"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stackyard-dev/stackyard/internal/portal/model"
	"github.com/stackyard-dev/stackyard/internal/testkit/portaltest"
)

func TestAProtectedInstanceLosesNothing(t *testing.T) {
	s, ann, bob, junior := withShop(t, "approval: destructive")
	ctx := t.Context()
	approved := s.Await(s.Edit(ann, "db", allowing(portaltest.Setting("encoding", "latin1"))), model.RunAwaitingApproval)
	lo.Must(s.Portal.Approve(ctx, bob, approved.ID, ""))
	require.NoError(t, s.Portal.Protect(ctx, junior, "db"))

	assert.Contains(t, s.Await(approved.Run, model.RunFailed).Message, "db is protected, and this would replace or delete database.")
	s.Await(s.Edit(ann, "db", allowing(model.ChangeRequest{Replace: []string{"page"}})), model.RunFailed)
	_, err := s.Portal.Destroy(ctx, s.Admin, "db", model.DestroyRequest{Confirm: "db"})
	require.ErrorContains(t, err, "db is protected.")
	s.Await(s.Set(junior, "db", "title", "new"), model.RunSucceeded)
	assert.Zero(t, s.StackOf("db").Removed)

	require.ErrorContains(t, s.Portal.Unprotect(ctx, junior, "db"), "the right to destroy")
	require.NoError(t, s.Portal.Unprotect(ctx, ann, "db"))
	s.Await(s.Edit(ann, "db", allowing(portaltest.Setting("encoding", "latin1"))), model.RunAwaitingApproval)
}

func TestATargetProtectsByDefaultAndAnExpiryWaitsForThat(t *testing.T) {
	s, ann, _, _ := withShop(t, "protect: true, lifetime: 8h")
	ctx := t.Context()
	assert.True(t, s.Show("db").Protected, "one from before the rule")
	s.Await(lo.Must(s.Portal.Create(ctx, ann, model.CreateRequest{Template: "shop", Name: "draft", RequestOptions: model.RequestOptions{Preview: true}})), model.RunAwaitingConfirmation)
	s.Await(lo.Must(s.Portal.Destroy(ctx, ann, "draft", model.DestroyRequest{Confirm: "draft"})), model.RunSucceeded)
	s.Deploy("brief", "", "", nil)
	later := func(d time.Duration) model.InstanceStatus {
		s.Clock.Advance(d)
		s.Settle()
		s.Settle()
		return s.Show("brief").Status
	}
	later(9 * time.Hour)
	require.Equal(t, model.InstanceReady, later(9*time.Hour))

	require.NoError(t, s.Portal.Unprotect(ctx, ann, "brief"))

	assert.Equal(t, model.InstanceReady, later(time.Second), "it is warned of again")
	assert.Equal(t, model.InstanceDestroyed, later(9*time.Hour))
}

func TestAnImmutableParameterIsFixedByTheFirstDeployment(t *testing.T) {
	t.Parallel()
	s := portaltest.NewSim(t).Start("    parameters: {encoding: {immutable: true}}")
	s.FailApplies(portaltest.Refuses, "db")
	s.Await(lo.Must(s.Portal.Create(t.Context(), s.Admin, model.CreateRequest{Template: "shop", Name: "db"})), model.RunFailed)
	s.FailApplies(portaltest.NoFault)
	s.Await(s.Set(s.Admin, "db", "encoding", "latin1"), model.RunSucceeded)

	for _, request := range []model.ChangeRequest{portaltest.Setting("encoding", "ascii"), {Unset: []string{"encoding"}}} {
		_, err := s.Portal.Change(t.Context(), s.Admin, "db", request)
		require.ErrorContains(t, err, "encoding: This cannot be changed after the first deployment.")
	}
	s.WriteCatalog("    parameters: {encoding: {immutable: true, choices: [utf8]}}")
	s.Await(s.Set(s.Admin, "db", "encoding", "latin1", "title", "new"), model.RunSucceeded)
	s.WriteCatalog("    parameters: {encoding: {immutable: true}}\ntargets: [{name: default, parameters: {encoding: ascii}}]")
	s.Await(s.Set(s.Admin, "db", "title", "newer"), model.RunSucceeded)
	assert.Equal(t, "latin1", s.Show("db").Parameters["encoding"])
}

func TestACopyLeavesOutSecretsLinksAndWhatATargetFixes(t *testing.T) {
	c := newChain(t)
	c.WriteCatalog(c.Entry("app", link("title", "shop", "title")) + twoTeams + "targets: [{name: prod, parameters: {note: live}}, {name: dev}]")
	c.Await(lo.Must(c.Portal.Create(t.Context(), c.ann, model.CreateRequest{Template: "app", Name: "web", Values: model.Values{
		Parameters: values{"encoding": "latin1", "password": "own-secret"}, Links: values{"title": "db"},
	}})), model.RunSucceeded)

	assert.Equal(t, model.Copy{
		Template: "app", Version: "v1.0.0", Team: "shop", Target: "dev", Parameters: values{"encoding": "latin1"}, Secrets: []string{"password"}, Links: []string{"title"},
	}, lo.Must(c.Portal.Copy(t.Context(), c.junior, "web", model.TemplateQuery{Target: "dev"})))
	_, err := c.Portal.Copy(t.Context(), c.blogger, "web", model.TemplateQuery{})
	require.ErrorContains(t, err, "Your teams have no instance")
}

func TestABranchIsTriedOnTheFleetAndCannotBeDeployed(t *testing.T) {
	s, ann, _, _ := withShop(t, "")
	ctx := t.Context()
	s.Deploy("latin", "", "", values{"encoding": "latin1"})
	s.Branch("next", "  extra: {type: string, default: x}\n")
	s.WriteCatalog("    parameters: {encoding: {value: utf8}}" + team + "targets: [{name: prod}]")
	s.Publish("v2.0.0", "")
	open := lo.Must(s.Rollouts.PreviewRollout(ctx, s.Admin, model.RolloutRequest{Template: "shop"}))
	_, err := s.Rollouts.PreviewRollout(ctx, s.Admin, model.RolloutRequest{Template: "shop", Ref: "nxet"})
	require.ErrorContains(t, err, "nxet")

	trial := lo.Must(s.Rollouts.PreviewRollout(ctx, s.Admin, model.RolloutRequest{Template: "shop", Ref: "next"}))
	s.Settle()

	found := lo.Must(s.Rollouts.Rollout(ctx, s.Admin, trial.ID))
	require.Equal(t, model.RolloutTried, found.Status)
	assert.Equal(t, "replaces database in 1 of 2", found.Removals[0].Describe(len(found.Members)))
	assert.Equal(t, model.RolloutPreviewed, lo.Must(s.Rollouts.Rollout(ctx, s.Admin, open.ID)).Status)
	_, err = s.Rollouts.StartRollout(ctx, s.Admin, trial.ID, model.WavePlan{})
	require.ErrorContains(t, err, "only tries next")
	previewed := lo.Must(s.Portal.Run(ctx, ann, found.Members[0].PreviewRun))
	require.Equal(t, "next", previewed.Version)
	assert.Equal(t, "v1.0.0", s.Await(s.Edit(ann, "db", model.ChangeRequest{From: previewed.Revision}), model.RunSucceeded).Version)
}
