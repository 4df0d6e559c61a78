package portal

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"

	"github.com/samber/lo"

	"github.com/stackyard-dev/stackyard/internal/portal/auth"
	"github.com/stackyard-dev/stackyard/internal/portal/catalog"
	"github.com/stackyard-dev/stackyard/internal/portal/model"
	"github.com/stackyard-dev/stackyard/internal/portal/store"
	"github.com/stackyard-dev/stackyard/internal/run"
	"github.com/stackyard-dev/stackyard/internal/suggest"
)

// propagateOutputs handles a run that changed the instance's outputs.
// After a successful deployment, it marks the affected consumers as outdated.
// After any other run, it saves the earlier outputs as LastGood, so that consumers never get the result of a failure.
func (t *InstanceTx) propagateOutputs(r *store.Run, result run.Result, contents *store.StackContents) error {
	earlier, err := t.p.lastGoodOutputs(t.instance, contents)
	after := outputsIn(result.Outputs, result.Secrets)
	if contents.LastGood = nil; err != nil || maps.Equal(earlier, after) {
		return err
	}
	if r.Kind != model.KindDeploy || result.Failure != nil {
		contents.LastGood, err = t.p.seal(t.instance, sealedLastGood, earlier)
		return err
	}
	consumers, consumersErr := t.tx.Consumers(t.ctx, t.instance.ID)
	// If this instance was itself following upstream runs, their effects extend to its consumers.
	causes, err := t.tx.OwedEffects(t.ctx, t.instance.ID)
	if err := errors.Join(consumersErr, err); err != nil {
		return err
	}
	if r.Terms.Follows == 0 {
		causes = append(causes, store.Effect{RunID: r.ID, Own: true})
	}
	changed := lo.Filter(consumers, func(n store.Neighbour, _ int) bool {
		_, stays := after[n.Output]
		return !stays || earlier[n.Output] != after[n.Output]
	})
	for _, links := range lo.PartitionBy(changed, func(n store.Neighbour) string { return n.ID }) {
		t.afterSave(func() error {
			return t.p.Update(t.ctx, t.tx, links[0].ID, func(consumer *InstanceTx) error { return consumer.markOutdated(t.instance, r, links, causes) })
		})
	}
	return nil
}

// markOutdated updates a consumer after the producer's run r has changed the outputs behind links.
// A consumer of the producer's team is set to follow, and any other team is notified.
func (t *InstanceTx) markOutdated(producer *store.Instance, r *store.Run, links []store.Neighbour, causes []store.Effect) error {
	i, isOwn := t.instance, producer.Team == t.instance.Team
	if err := t.recomputeOutdated(); err != nil {
		return err
	}
	// The deployed values stay valid if the links are immutable, though a waiting preview may still be stale.
	isUpToDate := i.Deployed != 0 && len(i.Outdated) == 0 && i.Deployed == i.Requested && i.CauseRun == 0
	news := producer.Name + " has new outputs"
	if !isUpToDate {
		names := union(model.Map(links, func(n store.Neighbour) string { return n.Output }), nil)
		news = producer.Name + " has a new " + suggest.Some(names, maxNamesInTitle)
	}
	if err := t.endStaleRuns(news + ", which this was not previewed with."); err != nil || isUpToDate {
		return err
	}
	if isOwn {
		i.CauseRun, i.FollowRun = cmp.Or(r.Terms.Follows, r.ID), 0
	}
	for _, cause := range causes {
		effect, err := t.tx.EffectOn(t.ctx, cause.RunID, i.ID)
		if err != nil {
			return err
		}
		effect.Owed, effect.DeployRun, effect.Own, effect.Depth = true, 0, effect.Own || (isOwn && cause.Own), max(effect.Depth, cause.Depth+1)
		effect.Inputs = union(effect.Inputs, model.Map(links, func(n store.Neighbour) string { return n.Parameter }))
		if err := t.put(effect); err != nil {
			return err
		}
	}
	if err := t.recomputeChangedSettings(); err != nil || isOwn || len(i.Outdated) == 0 {
		return err
	}
	message := fmt.Sprintf("%s is out of date: %s. Deploy it again to take that.", i.Name, news)
	return cmp.Or(t.audit(auth.System, "outdated", 0, message), t.notify(catalog.EventOutdated, nil, message))
}

// endStaleRuns supersedes the previewed runs, waiting or queued, whose linked outputs have since changed.
func (t *InstanceTx) endStaleRuns(why string) error {
	open, err := t.OpenChanges()
	for i := 0; i < len(open) && err == nil; i++ {
		r := &open[i]
		if !r.Previewed || r.Status == model.RunRunning {
			continue
		}
		var isStale bool
		if isStale, err = t.hasStaleLinks(r); isStale {
			err = t.Stop(r, model.RunSuperseded, why)
		}
	}
	return err
}

// recomputeOutdated sets Outdated to the linked parameters whose deployed values differ from the producers' present outputs.
func (t *InstanceTx) recomputeOutdated() error {
	i := t.instance
	if i.Outdated = nil; i.Deployed == 0 || i.DestroyedAt != 0 {
		return nil
	}
	deployed, err := t.revision(i.Deployed)
	if err == nil {
		i.Outdated, err = t.staleLinks(deployed)
	}
	return err
}

// afterRunEnds arranges the link work that the end of a run makes due: it stops or advances consumer previews, and lets
// this instance and those downstream follow.
func (t *InstanceTx) afterRunEnds(r *store.Run) {
	ctx, tx, p, wasPreviewingConsumers := t.ctx, t.tx, t.p, r.Status == model.RunPreviewingConsumers
	t.afterSave(func() error {
		if wasPreviewingConsumers {
			if err := p.cancelConsumerPreviews(ctx, tx, r.ID); err != nil {
				return err
			}
		}
		if r.Terms.Foresees != 0 {
			return p.consumerPreviewEnded(ctx, tx, r)
		} else if !r.Kind.ChangesResources() && r.Kind != model.KindRepair {
			return nil
		}
		if i := t.instance; len(i.Uses)+len(i.Outdated) > 0 || i.CauseRun != 0 {
			if err := p.Update(ctx, tx, i.ID, (*InstanceTx).followIfDue); err != nil {
				return err
			}
		}
		return p.queueDownstreamFollowers(ctx, tx, r)
	})
}

// queueDownstreamFollowers calls followIfDue on each instance downstream of a run that still has a change to follow.
func (p *Portal) queueDownstreamFollowers(ctx context.Context, tx *store.Tx, r *store.Run) error {
	downstream, err := tx.Downstream(ctx, r.InstanceID)
	for i := 0; i < len(downstream) && err == nil; i++ {
		if downstream[i].CauseRun == 0 || downstream[i].FollowRun != 0 {
			continue
		}
		err = p.Update(ctx, tx, downstream[i].ID, func(t *InstanceTx) error {
			if err := t.followIfDue(); err != nil || t.instance.FollowRun == 0 || r.Terms.Follows != 0 || r.Status != model.RunSucceeded {
				return err
			}
			// A person's successful retry has unblocked this consumer, so list it among that run's effects too.
			effect, err := tx.EffectOn(ctx, r.ID, t.instance.ID)
			effect.Own, effect.Owed, effect.DeployRun, effect.Depth = true, true, t.instance.FollowRun, max(effect.Depth, 1)
			return cmp.Or(err, t.put(effect))
		})
	}
	return err
}

// followIfDue queues the deployment that takes the producers' new outputs, if the instance is outdated and nothing blocks it.
// It tries once for each change: after a failure or a rejection, a person decides.
func (t *InstanceTx) followIfDue() error {
	i := t.instance
	open, err := t.OpenChanges()
	if err := cmp.Or(err, t.recomputeOutdated()); err != nil || len(open) > 0 {
		return err
	}
	if len(i.Outdated) == 0 {
		i.CauseRun, i.FollowRun = 0, 0
		return cmp.Or(t.forgetFailedFollower(), t.tx.SettleEffects(t.ctx, i.ID))
	}
	if i.CauseRun == 0 || i.FollowRun != 0 {
		return nil
	}
	if why, err := whyFollowerWaits(t.ctx, t.tx.Reader, i); why != "" || err != nil {
		return err
	}
	r, err := t.queueFollower()
	// A refusal means that the target has left the catalog. The instance then stays outdated.
	if refused, err := model.SplitRefusal(err); refused != nil || err != nil {
		return err
	}
	i.FollowRun = r.ID
	detail := fmt.Sprintf("%s, after run %d by %s", r.Summary, i.CauseRun, r.AskedBy)
	return cmp.Or(t.tx.SetEffectsDeployRun(t.ctx, i.ID, r.ID), t.audit(auth.System, "followed", r.ID, detail))
}

// forgetFailedFollower clears FailedRun if that was a follower which changed nothing.
// The instance is up to date, so the failure no longer matters.
func (t *InstanceTx) forgetFailedFollower() error {
	if t.instance.FailedRun == 0 {
		return nil
	}
	failed, err := t.run(t.instance.FailedRun)
	if err == nil && failed.Terms.Follows != 0 && !failed.Altered {
		t.instance.FailedRun = t.instance.UnfinishedRun
	}
	return err
}

// queueFollower queues the deployed revision again, on behalf of those who requested the producer's change.
// The run picks up the new outputs in rebase.
func (t *InstanceTx) queueFollower() (*store.Run, error) {
	i := t.instance
	cause, causeErr := t.run(i.CauseRun)
	effect, effectErr := t.tx.EffectOn(t.ctx, i.CauseRun, i.ID)
	deployed, err := t.revision(i.Deployed)
	if err := errors.Join(causeErr, effectErr, err); err != nil {
		return nil, err
	}
	// The deployment would also apply the catalog's changed settings, so it must wait for a person to see them.
	terms := store.Terms{Follows: cause.ID, Preview: len(i.ChangedSettings) > 0}
	if effect.Agreed && effect.PreviewRun != 0 {
		preview, report, err := t.tx.RunWithReport(t.ctx, effect.PreviewRun)
		if err != nil {
			return nil, err
		}
		if preview.Status == model.RunSucceeded && preview.Baseline == i.Deployed {
			terms.Agreed, terms.Preview = run.RemovalsOf(report.Steps), false
		}
	}
	producers := model.Map(i.Outdated, func(key string) string { return deployed.Links[key].Producer })
	return t.enqueue(auth.OnBehalfOf(cause.AskerIDs[0], cause.AskedBy), model.KindDeploy, i.Deployed, "Follow "+suggest.Some(union(producers, nil), maxNamesInTitle),
		store.Run{Terms: terms, AskerIDs: cause.AskerIDs, Background: true})
}

// whyFollowerWaits says why an outdated instance cannot follow yet, or returns "".
// The caller checks the instance's own open runs.
func whyFollowerWaits(ctx context.Context, reader store.Reader, i *store.Instance) (string, error) {
	if i.NeedsRepair {
		return "It needs a repair first.", nil
	}
	if i.UnfinishedRun != 0 {
		unfinished, err := store.Get[store.Run](ctx, reader, i.UnfinishedRun)
		if err != nil {
			return "", err
		} else if unfinished.Terms.Follows == 0 {
			return fmt.Sprintf("Run %d changed it and did not finish, and following would undo that. Retry that run.", unfinished.ID), nil
		}
	}
	upstream, err := reader.Upstream(ctx, i.ID)
	for _, above := range upstream {
		if above.CauseRun == i.CauseRun && len(above.Outdated) > 0 {
			return "It waits for " + above.Name + " to be deployed.", nil
		}
	}
	return "", err
}

// notifyFollowerWaits sends a notice when a follower stops for confirmation, since no person is watching that run.
func (t *InstanceTx) notifyFollowerWaits(r *store.Run) error {
	if r.Terms.Follows == 0 {
		return nil
	}
	return t.notify(catalog.EventOutdated, r, fmt.Sprintf("%s is out of date until someone confirms this: %s.", t.instance.Name, r.Summary))
}
