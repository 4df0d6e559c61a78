package portal_test

import (
	"encoding/json"
	"fmt"
	"path"
	"strings"
	"testing"
	"time"

	"github.com/samber/lo"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stackyard-dev/stackyard/internal/portal/auth"
	"github.com/stackyard-dev/stackyard/internal/portal/model"
	"github.com/stackyard-dev/stackyard/internal/run"
	"github.com/stackyard-dev/stackyard/internal/testkit/portaltest"
)

const twoTeams = team + `  - name: blog
    members: [{group: bloggers, rights: [create, edit, approve, destroy, reveal]}]
`

// chain has the templates shop, app and edge. Each parameter of app can come from a shop, and edge can use both.
type chain struct {
	*portaltest.Sim
	ann, junior, blogger *auth.Caller
	// applied names the instances whose applies have run, in order.
	applied []string
}

func link(key, template, output string) string {
	return fmt.Sprintf("%s: {link: {template: %s, output: %s}},", key, template, output)
}

func (c *chain) catalog(targets string) string {
	return c.Entry("app", link("password", "shop", "password")+link("title", "shop", "title")+link("encoding", "shop", "title")+link("note", "shop", "note")) +
		c.Entry("edge", link("password", "app", "password")+link("title", "shop", "title")+link("note", "edge", "title")) + twoTeams + "targets: [" + targets + "]"
}

func newChain(t *testing.T) *chain {
	t.Parallel()
	c := &chain{Sim: portaltest.NewSim(t)}
	c.Start(c.catalog("{name: prod}, {name: dev}"))
	c.ann, c.junior, c.blogger = c.Member("ann", "leads"), c.Member("jun", "juniors"), c.Member("blo", "bloggers")
	c.Cloud.Meanwhile = func(spec run.Spec) error {
		if name, _, _ := strings.Cut(path.Base(spec.Stack), "-0"); spec.Bounds != nil {
			c.applied = append(c.applied, name)
		}
		return nil
	}
	c.Await(lo.Must(c.Portal.Create(t.Context(), c.ann, model.CreateRequest{Template: "shop", Name: "db", Values: model.Values{Secrets: values{"password": "first-secret"}}})), model.RunSucceeded)
	return c
}

func (c *chain) order(caller *auth.Caller, template, name string, links values) (model.Run, error) {
	return c.Portal.Create(c.T.Context(), caller, model.CreateRequest{Template: template, Name: name, Values: model.Values{Links: links}})
}

func (c *chain) add(template, name string, links values) {
	c.T.Helper()
	c.Await(portaltest.OK(c.order(c.junior, template, name, links))(c.T), model.RunSucceeded)
	c.applied = nil
}

func (c *chain) real(name, property string) string {
	resources := c.StackOf(name).Real
	return resources["database"][property] + resources["page"][property]
}

func (c *chain) destroy(name string) (model.Run, error) {
	return c.Portal.Destroy(c.T.Context(), c.Admin, name, model.DestroyRequest{Confirm: name})
}

func standings(r model.RunDetail) []string {
	return lo.Map(r.Consumers, func(c model.Consumer, _ int) string { return c.Instance + " " + string(c.Status) })
}

func relinking(key, name string) model.ChangeRequest {
	return model.ChangeRequest{Values: model.Values{Links: values{key: name}}}
}

func TestOneConfirmationTakesASecretDownADiamondInOrder(t *testing.T) {
	c := newChain(t)
	c.add("app", "web", values{"password": "db"})
	c.add("app", "idle", values{"encoding": "db"})
	c.add("edge", "cdn", values{"password": "web"})
	require.Equal(t, "first-secret", c.real("cdn", "password"))

	preview := c.Await(c.Edit(c.junior, "db", previewing(portaltest.Setting("password", "second-secret"))), model.RunAwaitingConfirmation)
	require.Equal(t, []string{"web previewed", "cdn previewed"}, standings(preview))
	assert.Equal(t, []any{[]string{"password"}, map[string]int{"update": 1}}, []any{preview.Consumers[1].Inputs, preview.Consumers[1].Changes})
	assert.Empty(t, c.applied)

	c.Confirm(c.junior, preview.ID)
	for c.RunNext() {
		c.Restart()
	}

	done := c.Await(preview.Run, model.RunSucceeded)
	assert.Equal(t, []string{"web succeeded", "cdn succeeded"}, standings(done))
	assert.Equal(t, []string{"db", "web", "cdn"}, c.applied)
	assert.Equal(t, "second-secret", c.real("cdn", "password"))
	assert.Equal(t, "Take the new password of web", c.Show("cdn").RecentRuns[0].Summary)
	assert.Contains(t, audited(c.Sim, "asked"), "to be followed by web")
	for _, name := range []string{"web", "cdn"} {
		assert.Empty(t, c.Show(name).Outdated)
		assert.NotContains(t, string(lo.Must(json.Marshal([]any{c.Show(name), lo.Must(c.Portal.Revisions(t.Context(), c.junior, name)),
			lo.Must(c.Portal.ChangeForm(t.Context(), c.junior, name, model.ChangeQuery{}))}))), "-secret")
	}
}

func TestThoseBelowAFailureWaitForItsRetry(t *testing.T) {
	c := newChain(t)
	c.add("app", "web", values{"password": "db"})
	c.add("edge", "cdn", values{"password": "web", "title": "db"})
	c.FailApplies(portaltest.BreaksOff, "web")

	first := c.Await(c.Set(c.ann, "db", "password", "second-secret", "title", "new"), model.RunSucceeded)

	assert.ElementsMatch(t, []string{"web failed", "cdn waiting"}, standings(first))
	assert.Equal(t, []string{"db", "web"}, c.applied)
	assert.Equal(t, []any{[]string{"title"}, "It waits for web to be deployed."}, []any{c.Show("cdn").Outdated, c.Show("cdn").WaitsFor})

	c.FailApplies(portaltest.NoFault)
	retried := c.Await(c.Edit(c.junior, "web", model.ChangeRequest{}), model.RunSucceeded)

	assert.Equal(t, []string{"cdn succeeded"}, standings(retried))
	assert.Equal(t, []string{"db", "web", "web", "cdn"}, c.applied)
	assert.Equal(t, []string{"second-secret", "new"}, []string{c.real("cdn", "password"), c.real("cdn", "title")})
	assert.Equal(t, []string{"web succeeded", "cdn succeeded"}, standings(c.Await(first.Run, model.RunSucceeded)))
}

func TestAConsumerFollowsOnlyIfItsValueChanged(t *testing.T) {
	c := newChain(t)
	c.add("app", "web", values{"note": "db"})

	preview := c.Await(c.Edit(c.ann, "db", previewing(portaltest.Setting("password", "second-secret"))), model.RunAwaitingConfirmation)
	require.Equal(t, run.UnknownText, *preview.Consumers[0].Steps[0].Diffs[0].New)
	c.Confirm(c.ann, preview.ID)

	assert.Equal(t, []string{"web unchanged"}, standings(c.Await(preview.Run, model.RunSucceeded)))
	assert.Equal(t, []string{"db"}, c.applied)
	assert.Empty(t, c.Await(c.Edit(c.ann, "db", previewing(portaltest.Setting("title", "new"))), model.RunAwaitingConfirmation).Consumers)
}

func TestAConsumerLosesOnlyWhatAConfirmedPreviewShowed(t *testing.T) {
	c := newChain(t)
	c.add("app", "web", values{"encoding": "db"})

	unseen := c.Await(c.Edit(c.ann, "db", allowing(portaltest.Setting("title", "latin1"))), model.RunSucceeded)
	require.Equal(t, []string{"web awaiting-confirmation"}, standings(unseen))
	assert.Zero(t, c.StackOf("web").Removed)

	seen := c.Await(c.Edit(c.ann, "db", previewing(portaltest.Setting("title", "ascii"))), model.RunAwaitingConfirmation)
	require.True(t, seen.Consumers[0].Removes)
	c.Confirm(c.ann, seen.ID)
	assert.Equal(t, []string{"web succeeded"}, standings(c.Await(seen.Run, model.RunSucceeded)))
	assert.Equal(t, []any{"ascii", 1}, []any{c.real("web", "encoding"), c.StackOf("web").Removed})

	// The consumer is edited between the preview and its confirmation, so that preview no longer binds.
	stale := c.Await(c.Edit(c.ann, "db", previewing(portaltest.Setting("title", "utf16"))), model.RunAwaitingConfirmation)
	c.Await(c.Edit(c.ann, "web", relinking("password", "db")), model.RunSucceeded)
	c.Confirm(c.ann, stale.ID)
	assert.Equal(t, []string{"web awaiting-confirmation"}, standings(c.Await(stale.Run, model.RunSucceeded)))
}

func TestAFollowerNeedsItsTargetsApprovalFromSomeoneElse(t *testing.T) {
	c := newChain(t)
	c.add("app", "web", values{"title": "db"})
	c.WriteCatalog(c.catalog("{name: prod, approval: always}"))
	bob := c.Member("bob", "leads")

	asked := c.Await(c.Set(c.ann, "db", "title", "new"), model.RunAwaitingApproval)
	require.Equal(t, []string{"web previewed"}, standings(asked))
	lo.Must(c.Portal.Approve(t.Context(), bob, asked.ID, ""))

	follower := c.Await(asked.Run, model.RunSucceeded).Consumers[0]
	require.EqualValues(t, model.RunAwaitingApproval, follower.Status)
	_, err := c.Portal.Approve(t.Context(), c.ann, follower.DeployRun, "")
	require.ErrorContains(t, err, "someone else must approve")
	lo.Must(c.Portal.Reject(t.Context(), bob, follower.DeployRun, "later"))
	c.Settle()
	assert.Empty(t, c.Show("web").OpenRuns, "a rejection is not asked about again")
	assert.Equal(t, []string{"title"}, c.Show("web").Outdated)
}

func TestAConsumerFollowsARetryAndARollout(t *testing.T) {
	c := newChain(t)
	c.add("app", "web", values{"title": "db"})
	c.FailApplies(portaltest.BreaksOff, "db")
	c.Await(c.Set(c.ann, "db", "title", "new"), model.RunFailed)
	assert.Equal(t, "hello", c.real("web", "title"))
	c.FailApplies(portaltest.NoFault)
	c.Await(c.Edit(c.ann, "db", model.ChangeRequest{}), model.RunSucceeded)
	assert.Equal(t, "new", c.real("web", "title"))

	c.Publish("v2.0.0", "")
	c.WriteCatalog("    parameters: {title: {value: fixed}}\n" + c.catalog("{name: prod}"))
	rollout := lo.Must(c.Rollouts.PreviewRollout(t.Context(), c.Admin, model.RolloutRequest{Template: "shop"}))
	c.Settle()
	lo.Must(c.Rollouts.StartRollout(t.Context(), c.Admin, rollout.ID, model.WavePlan{}))
	c.Settle()
	assert.Equal(t, "fixed", c.real("web", "title"))
}

func TestAnotherTeamLinksToWhatIsSharedAndFollowsWhenItChooses(t *testing.T) {
	c := newChain(t)
	ctx := t.Context()
	_, err := c.order(c.blogger, "app", "posts", values{"password": "db"})
	require.ErrorContains(t, err, `Team blog has no instance "db", and none is shared with it. Create an instance of shop first.`)
	require.ErrorContains(t, c.Portal.Share(ctx, c.junior, "db", "blog"), "the right to reveal")
	require.NoError(t, c.Portal.Share(ctx, c.ann, "db", "blog"))
	assert.Equal(t, []string{"db"}, lo.Must(c.Portal.Template(ctx, c.blogger, "app", model.TemplateQuery{})).Linkable["password"])
	assert.Empty(t, lo.Must(c.Portal.Template(ctx, c.blogger, "app", model.TemplateQuery{Target: "dev"})).Linkable["password"])
	c.Await(lo.Must(c.order(c.blogger, "app", "posts", values{"password": "db"})), model.RunSucceeded)

	preview := c.Await(c.Edit(c.ann, "db", previewing(portaltest.Setting("password", "second-secret"))), model.RunAwaitingConfirmation)
	assert.Equal(t, []model.Consumer{{Instance: "posts", Team: "blog", Status: model.ConsumerPreviewed, Changes: map[string]int{"update": 1}}},
		lo.Must(c.Portal.Run(ctx, c.ann, preview.ID)).Consumers)
	c.Confirm(c.ann, preview.ID)

	assert.Equal(t, []string{"posts outdated"}, standings(c.Await(preview.Run, model.RunSucceeded)))
	assert.Equal(t, "first-secret", c.real("posts", "password"))
	assert.Equal(t, "posts is out of date: db has a new password. Deploy it again to take that.", audited(c.Sim, "outdated"))
	assert.Len(t, lo.Must(c.Portal.Instances(ctx, c.blogger, model.InstanceQuery{Needs: model.NeedsValues})).Items, 1)
	require.ErrorContains(t, c.Portal.Unshare(ctx, c.ann, "db", "blog"), "in use by posts")

	c.Await(c.Edit(c.blogger, "posts", model.ChangeRequest{}), model.RunSucceeded)
	assert.Equal(t, "second-secret", c.real("posts", "password"))
	assert.Empty(t, c.Show("posts").Outdated)
	assert.Equal(t, []string{"posts succeeded"}, standings(c.Await(preview.Run, model.RunSucceeded)))
}

func TestAnInstanceInUseStays(t *testing.T) {
	c := newChain(t)
	ctx := t.Context()
	c.WriteCatalog(c.catalog("{name: prod, lifetime: 1h}"))
	c.Await(lo.Must(c.order(c.ann, "shop", "brief", nil)), model.RunSucceeded)
	waiting := c.Await(lo.Must(c.Portal.Destroy(ctx, c.ann, "db", model.DestroyRequest{Confirm: "db", RequestOptions: model.RequestOptions{Preview: true}})), model.RunAwaitingConfirmation)
	c.WriteCatalog(c.catalog("{name: prod}"))
	c.add("app", "web", values{"password": "db", "title": "brief"})

	_, confirmErr := c.Portal.Confirm(ctx, c.ann, waiting.ID, model.ConfirmRequest{})
	lo.Must(c.Portal.Cancel(ctx, c.ann, waiting.ID))
	_, destroyErr := c.destroy("db")
	for _, err := range []error{confirmErr, destroyErr, c.Portal.Forget(ctx, c.Admin, "db", "db"), c.Portal.Transfer(ctx, c.Admin, "db", "blog")} {
		require.ErrorContains(t, err, "db is in use by web.")
	}
	require.ErrorContains(t, c.Portal.Transfer(ctx, c.Admin, "web", "blog"), "which team blog may not")
	c.WriteCatalog(c.catalog("{name: prod, lifetime: 1h}"))
	for range 3 {
		c.Clock.Advance(2 * time.Hour)
		c.Settle()
	}
	assert.Contains(t, audited(c.Sim, "kept"), "brief is in use by web.")
	assert.Len(t, c.StackOf("brief").Real, 2)

	c.Await(lo.Must(c.destroy("web")), model.RunSucceeded)
	queued := lo.Must(c.destroy("db"))
	_, err := c.order(c.ann, "app", "late", values{"password": "db"})
	require.ErrorContains(t, err, "is to destroy db")
	c.Await(queued, model.RunSucceeded)
}

func TestAVersionThatDropsAnOutputInUseChangesNothing(t *testing.T) {
	c := newChain(t)
	c.add("app", "web", values{"title": "db"})
	c.Publish("v2.0.0+bare", "")

	refused := c.Await(c.Edit(c.ann, "db", model.ChangeRequest{Version: "v2.0.0+bare"}), model.RunFailed)

	assert.Contains(t, refused.Message, "drop the output title, which is in use by web")
	assert.Empty(t, c.applied)
	rollout := lo.Must(c.Rollouts.PreviewRollout(t.Context(), c.Admin, model.RolloutRequest{Template: "shop"}))
	c.Settle()
	assert.Contains(t, lo.Must(c.Rollouts.Rollout(t.Context(), c.Admin, rollout.ID)).Members[0].Message, "drop the output title")
	c.Await(c.Edit(c.ann, "web", relinking("title", "")), model.RunSucceeded)
	c.Await(c.Edit(c.ann, "db", model.ChangeRequest{}), model.RunSucceeded)
	_, err := c.Portal.Change(t.Context(), c.ann, "web", relinking("title", "db"))
	require.ErrorContains(t, err, "has no output title")
}

func TestBadLinksAreRefused(t *testing.T) {
	c := newChain(t)
	c.add("edge", "one", nil)
	c.add("edge", "two", values{"note": "one"})
	c.add("edge", "three", nil)
	c.Await(lo.Must(c.Portal.Create(t.Context(), c.ann, model.CreateRequest{Template: "shop", Name: "test", Target: "dev"})), model.RunSucceeded)
	c.Await(lo.Must(c.Portal.Create(t.Context(), c.ann, model.CreateRequest{Template: "shop", Name: "draft", RequestOptions: model.RequestOptions{Preview: true}})), model.RunAwaitingConfirmation)
	for want, request := range map[string]model.ChangeRequest{
		"two already depends on one, so this would make a cycle": relinking("note", "two"),
		"cannot use itself":                    relinking("note", "one"),
		"db is an instance of shop":            relinking("note", "db"),
		"test is on target dev":                relinking("title", "test"),
		"has not been deployed":                relinking("title", "draft"),
		`no instance "bd", and none is shared`: relinking("title", "bd"),
		"no linked parameter of this name":     relinking("encoding", "db"),
		"give it as a link":                    portaltest.Setting("title", "typed"),
	} {
		_, err := c.Portal.Change(t.Context(), c.ann, "one", request)
		assert.ErrorContains(t, err, want)
	}
	assert.Equal(t, []string{"three"}, lo.Must(c.Portal.ChangeForm(t.Context(), c.ann, "one", model.ChangeQuery{})).Linkable["note"])

	// Neither preview has a cycle alone.
	there := c.Await(c.Edit(c.ann, "one", previewing(relinking("note", "three"))), model.RunAwaitingConfirmation)
	back := c.Await(c.Edit(c.ann, "three", previewing(relinking("note", "two"))), model.RunAwaitingConfirmation)
	c.Confirm(c.ann, there.ID)
	_, err := c.Portal.Confirm(t.Context(), c.ann, back.ID, model.ConfirmRequest{})
	require.ErrorContains(t, err, "cycle")
}

func TestAPreviewWithAnOldValueIsNeverApplied(t *testing.T) {
	c := newChain(t)
	c.add("app", "web", values{"password": "db"})
	edit := c.Await(c.Edit(c.junior, "web", previewing(relinking("title", "db"))), model.RunAwaitingConfirmation)
	draft := c.Await(lo.Must(c.Portal.Create(t.Context(), c.ann, model.CreateRequest{
		Template: "app", Name: "next", Values: model.Values{Links: values{"password": "db"}}, RequestOptions: model.RequestOptions{Preview: true},
	})), model.RunAwaitingConfirmation)

	c.Await(c.Set(c.ann, "db", "password", "second-secret"), model.RunSucceeded)

	assert.Contains(t, c.Await(edit.Run, model.RunSuperseded).Message, "db has a new password")
	assert.Equal(t, "second-secret", c.real("web", "password"))
	_, err := c.Portal.Confirm(t.Context(), c.ann, draft.ID, model.ConfirmRequest{})
	require.ErrorContains(t, err, "The output password of db has changed since the preview")
	c.Await(c.Edit(c.ann, "next", model.ChangeRequest{}), model.RunSucceeded)
	assert.Equal(t, "second-secret", c.real("next", "password"))
}

func TestGoingBackRestoresALinkWithItsPresentValue(t *testing.T) {
	c := newChain(t)
	c.Await(lo.Must(c.Portal.Create(t.Context(), c.ann, model.CreateRequest{Template: "shop", Name: "other", Values: model.Values{Secrets: values{"password": "other-secret"}}})), model.RunSucceeded)
	c.add("app", "web", values{"password": "db"})
	assert.Equal(t, "Link password to other", c.Await(c.Edit(c.ann, "web", relinking("password", "other")), model.RunSucceeded).Summary)
	assert.Empty(t, c.Show("db").UsedBy)
	c.Await(c.Set(c.ann, "db", "password", "second-secret"), model.RunSucceeded)

	c.Await(c.Edit(c.ann, "web", model.ChangeRequest{From: 1}), model.RunSucceeded)

	assert.Equal(t, "second-secret", c.real("web", "password"))
	assert.Equal(t, "db", c.Show("web").Uses[0].Instance)
}

func TestAValueThatWasTypedBeforeTheLinkRuleIsKept(t *testing.T) {
	c := newChain(t)
	c.WriteCatalog("    parameters: {" + link("password", "app", "password") + "}\n" + c.catalog("{name: prod}"))

	c.Await(c.Set(c.ann, "db", "title", "new"), model.RunSucceeded)

	assert.Equal(t, "first-secret", c.real("db", "password"))
}

func TestBelowAFailedPreviewAnyOutputMayChange(t *testing.T) {
	c := newChain(t)
	c.add("app", "web", values{"title": "db"})
	c.add("edge", "cdn", values{"password": "web"})
	c.Cloud.Fault = func(spec run.Spec) portaltest.Fault {
		return lo.Ternary(strings.HasPrefix(spec.Stack, "web-"), portaltest.Refuses, portaltest.NoFault)
	}

	preview := c.Await(c.Edit(c.ann, "db", previewing(portaltest.Setting("title", "new"))), model.RunAwaitingConfirmation)

	assert.Equal(t, []string{"web preview-failed", "cdn previewed"}, standings(preview))
	assert.Equal(t, "the provider refused", preview.Consumers[0].Message)
}

func TestAFailedDeploymentsOutputsReachNoOne(t *testing.T) {
	c := newChain(t)
	c.add("app", "web", values{"title": "db"})
	c.FailApplies(portaltest.BreaksOff, "db")
	c.Await(c.Set(c.ann, "db", "title", "half"), model.RunFailed)
	require.Equal(t, "half", c.Show("db").Outputs["title"])

	c.Await(c.Edit(c.ann, "web", model.ChangeRequest{}), model.RunSucceeded)

	assert.Equal(t, "hello", c.real("web", "title"))
	c.FailApplies(portaltest.NoFault)
	assert.Equal(t, []string{"web previewed"}, standings(c.Await(c.Edit(c.ann, "db", model.ChangeRequest{RequestOptions: model.RequestOptions{Preview: true}}), model.RunAwaitingConfirmation)))
}

func TestAnOutputCanBeRenamed(t *testing.T) {
	c := newChain(t)
	c.add("app", "web", values{"title": "db"})
	c.Publish("v2.0.0+bare", "")
	c.WriteCatalog(strings.Replace(c.catalog("{name: prod}"), link("title", "shop", "title"), link("title", "shop", "encoding"), 1))
	c.Settle()
	assert.Equal(t, []string{"title"}, c.Show("web").ChangedSettings)

	preview := c.Await(c.Edit(c.ann, "db", previewing(model.ChangeRequest{Version: "v2.0.0+bare"})), model.RunAwaitingConfirmation)
	c.Confirm(c.ann, preview.ID)

	assert.Equal(t, []string{"web succeeded"}, standings(c.Await(preview.Run, model.RunSucceeded)))
	assert.Equal(t, "Link title to the encoding of db", c.Show("web").RecentRuns[0].Summary)

	// No version has this name yet.
	c.WriteCatalog(strings.Replace(c.catalog("{name: prod}"), link("title", "shop", "title"), link("title", "shop", "future"), 1))
	c.Await(c.Edit(c.ann, "web", relinking("password", "db")), model.RunSucceeded)
	assert.Equal(t, "utf8", c.real("web", "title"))
}

func TestAChangedRuleIsNotTakenUpUnseen(t *testing.T) {
	c := newChain(t)
	c.add("app", "web", values{"title": "db"})
	c.WriteCatalog(strings.Replace(c.catalog("{name: prod}"), link("title", "shop", "title"), link("title", "shop", "password"), 1))

	assert.Equal(t, []string{"web awaiting-confirmation"}, standings(c.Await(c.Set(c.ann, "db", "title", "new"), model.RunSucceeded)))
}

func TestAnEmptyOutputIsNoDefaultAndAnImmutableLinkIsReadOnce(t *testing.T) {
	c := newChain(t)
	c.WriteCatalog(c.Entry("app", link("note", "shop", "password")+"encoding: {immutable: true, link: {template: shop, output: title}}") + twoTeams + "targets: [{name: prod}]")
	c.add("app", "web", values{"note": "db", "encoding": "db"})

	c.Await(c.Edit(c.ann, "db", model.ChangeRequest{Unset: []string{"password"}}), model.RunSucceeded)
	assert.Empty(t, c.real("web", "note"))
	assert.Empty(t, c.Show("web").ChangedSettings)

	assert.Empty(t, c.Await(c.Set(c.ann, "db", "title", "new"), model.RunSucceeded).Consumers)
	c.Await(c.Edit(c.ann, "web", model.ChangeRequest{}), model.RunSucceeded)
	assert.Equal(t, "hello", c.real("web", "encoding"))
}

func TestARolloutForeseesWhatAConsumerWouldLose(t *testing.T) {
	c := newChain(t)
	c.add("app", "web", values{"encoding": "db"})
	c.Publish("v2.0.0", "")
	c.WriteCatalog("    parameters: {title: {value: latin1}}\n" + c.catalog("{name: prod}"))

	rollout := lo.Must(c.Rollouts.PreviewRollout(t.Context(), c.Admin, model.RolloutRequest{Template: "shop"}))
	c.Settle()

	found := lo.Must(c.Rollouts.Rollout(t.Context(), c.Admin, rollout.ID))
	assert.Equal(t, "web, which uses it, would lose database.", found.Members[0].Message)
	assert.Equal(t, "replaces database, of a linked app, in 1 of 1", found.Removals[0].Describe(1))
	_, err := c.Rollouts.StartRollout(t.Context(), c.Admin, rollout.ID, model.WavePlan{})
	require.ErrorContains(t, err, "held back, by a removal")
}

func TestCancellingARunCancelsItsConsumerPreviews(t *testing.T) {
	c := newChain(t)
	c.add("app", "web", values{"title": "db"})
	asked := c.Edit(c.ann, "db", previewing(portaltest.Setting("title", "new")))
	require.True(t, c.RunNext())
	require.Equal(t, model.RunPreviewingConsumers, lo.Must(c.Portal.Run(t.Context(), c.ann, asked.ID)).Status)
	_, err := c.Portal.Confirm(t.Context(), c.ann, asked.ID, model.ConfirmRequest{})
	require.ErrorContains(t, err, "not waiting for confirmation")

	lo.Must(c.Portal.Cancel(t.Context(), c.ann, asked.ID))

	assert.False(t, c.RunNext())
	assert.Empty(t, c.Show("web").OpenRuns)
}

func TestAProducerWithTwoHundredConsumers(t *testing.T) {
	c := newChain(t)
	for n := range 200 {
		lo.Must(c.order(c.junior, "app", fmt.Sprint("web", n), values{"password": "db"}))
	}
	c.Settle()
	c.applied = nil

	preview := c.Await(c.Edit(c.junior, "db", previewing(portaltest.Setting("password", "second-secret"))), model.RunAwaitingConfirmation)
	require.Equal(t, 200, lo.CountBy(preview.Consumers, func(consumer model.Consumer) bool { return consumer.Changes["update"] == 1 }))
	c.Confirm(c.junior, preview.ID)
	c.Settle()

	assert.Len(t, lo.Uniq(c.applied), 201)
	assert.Empty(t, lo.Must(c.Portal.Instances(t.Context(), c.ann, model.InstanceQuery{Needs: model.NeedsValues})).Items)
}
