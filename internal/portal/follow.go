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

// noteOutputs keeps what a failed run has left from the consumers. After a deployment that succeeded,
// it has those of each new output marked, once the instance is stored.
func (t *InstanceTx) noteOutputs(r *store.Run, result run.Result, holding *store.Holding) error {
	earlier, err := t.p.outputsHeld(t.instance, holding)
	after := outputsIn(result.Outputs, result.Secrets)
	if holding.LastGood = nil; err != nil || maps.Equal(earlier, after) {
		return err
	}
	if r.Kind != model.KindDeploy || result.Failure != nil {
		holding.LastGood, err = t.p.seal(t.instance, sealedLastGood, earlier)
		return err
	}
	consumers, consumersErr := t.tx.Consumers(t.ctx, t.instance.ID)
	// The changes that this instance was itself following go on downstream.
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
		t.then(func() error {
			return t.p.Update(t.ctx, t.tx, links[0].ID, func(consumer *InstanceTx) error { return consumer.outdate(t.instance, r, links, causes) })
		})
	}
	return nil
}

// outdate marks the instance after a run of a producer has changed some of its links.
func (t *InstanceTx) outdate(producer *store.Instance, r *store.Run, links []store.Neighbour, causes []store.Effect) error {
	i, isOwn := t.instance, producer.Team == t.instance.Team
	if err := t.reviewLinks(); err != nil || (i.Deployed != 0 && len(i.Outdated) == 0 && i.Deployed == i.Requested && i.CauseRun == 0) {
		// Its links to these outputs are fixed.
		return cmp.Or(err, t.endStaleRuns(producer.Name+" has new outputs, which this was not previewed with."))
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
	news := fmt.Sprintf("%s has a new %s", producer.Name, suggest.Some(union(model.Map(links, func(n store.Neighbour) string { return n.Output }), nil), mostInTitle))
	if err := cmp.Or(t.endStaleRuns(news+", which this was not previewed with."), t.reviewSettings()); err != nil || isOwn || len(i.Outdated) == 0 {
		return err
	}
	message := fmt.Sprintf("%s is out of date: %s. Deploy it again to take that.", i.Name, news)
	return cmp.Or(t.audit(auth.System, "outdated", 0, message), t.notify(catalog.EventOutdated, nil, message))
}

// endStaleRuns ends those that wait with a preview that no longer holds.
func (t *InstanceTx) endStaleRuns(why string) error {
	open, err := t.OpenChanges()
	for i := 0; i < len(open) && err == nil; i++ {
		var isStale bool
		if isStale, err = t.hasStaleLinks(&open[i]); isStale && open[i].Previewed && open[i].Status != model.RunRunning {
			err = t.Stop(&open[i], model.RunSuperseded, why)
		}
	}
	return err
}

// reviewLinks compares what is deployed with the present outputs.
func (t *InstanceTx) reviewLinks() error {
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

// followUp sees to what the end of a run means for forecasts, for its own instance's links, and for those downstream.
func (t *InstanceTx) followUp(r *store.Run) {
	ctx, tx, p, wasForecasting := t.ctx, t.tx, t.p, r.Status == model.RunPreviewingConsumers
	t.then(func() error {
		if wasForecasting {
			if err := p.dropForecast(ctx, tx, r.ID); err != nil {
				return err
			}
		}
		if r.Terms.Foresees != 0 {
			return p.endPreview(ctx, tx, r)
		} else if !r.Kind.ChangesResources() && r.Kind != model.KindRepair {
			return nil
		}
		if i := t.instance; len(i.Uses)+len(i.Outdated) > 0 || i.CauseRun != 0 {
			if err := p.Update(ctx, tx, i.ID, (*InstanceTx).follow); err != nil {
				return err
			}
		}
		return p.followBelow(ctx, tx, r)
	})
}

// followBelow lets each instance downstream of a run follow, if it has that to do.
func (p *Portal) followBelow(ctx context.Context, tx *store.Tx, r *store.Run) error {
	below, err := tx.Downstream(ctx, r.InstanceID)
	for i := 0; i < len(below) && err == nil; i++ {
		if below[i].CauseRun == 0 || below[i].FollowRun != 0 {
			continue
		}
		err = p.Update(ctx, tx, below[i].ID, func(t *InstanceTx) error {
			if err := t.follow(); err != nil || t.instance.FollowRun == 0 || r.Terms.Follows != 0 || r.Status != model.RunSucceeded {
				return err
			}
			// A person's retry has released it, so that run lists it too.
			effect, err := tx.EffectOn(ctx, r.ID, t.instance.ID)
			effect.Own, effect.Owed, effect.DeployRun, effect.Depth = true, true, t.instance.FollowRun, max(effect.Depth, 1)
			return cmp.Or(err, t.put(effect))
		})
	}
	return err
}

// follow queues the deployment that takes up the new outputs, if the instance owes one and its turn has come.
// It tries once for each change: after a failure or a rejection, a person decides.
func (t *InstanceTx) follow() error {
	i := t.instance
	open, err := t.OpenChanges()
	if err := cmp.Or(err, t.reviewLinks()); err != nil || len(open) > 0 {
		return err
	}
	if len(i.Outdated) == 0 {
		i.CauseRun, i.FollowRun = 0, 0
		return cmp.Or(t.forgetFailedFollower(), t.tx.SettleEffects(t.ctx, i.ID))
	}
	if i.CauseRun == 0 || i.FollowRun != 0 {
		return nil
	}
	if why, err := holdUp(t.ctx, t.tx.Reader, i); why != "" || err != nil {
		return err
	}
	r, err := t.queueFollower()
	if _, isStranded, err := refusalOf(err); isStranded || err != nil {
		return err
	}
	i.FollowRun = r.ID
	detail := fmt.Sprintf("%s, after run %d by %s", r.Summary, i.CauseRun, r.AskedBy)
	return cmp.Or(t.tx.AttemptEffects(t.ctx, i.ID, r.ID), t.audit(auth.System, "followed", r.ID, detail))
}

// forgetFailedFollower drops the note of a run that changed nothing, and whose values are no longer wanted.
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

// queueFollower asks for what is deployed, in the name of those who asked for the cause. The run takes the new outputs when its turn comes.
func (t *InstanceTx) queueFollower() (*store.Run, error) {
	i := t.instance
	cause, causeErr := t.run(i.CauseRun)
	effect, effectErr := t.tx.EffectOn(t.ctx, i.CauseRun, i.ID)
	deployed, err := t.revision(i.Deployed)
	if err := errors.Join(causeErr, effectErr, err); err != nil {
		return nil, err
	}
	// The catalog's new settings would ride along, so someone must have seen them.
	terms := store.Terms{Follows: cause.ID, Preview: len(i.ChangedSettings) > 0}
	if effect.Agreed && effect.PreviewRun != 0 {
		preview, previewErr := t.run(effect.PreviewRun)
		report, err := t.tx.ReportOf(t.ctx, effect.PreviewRun)
		if err := errors.Join(previewErr, err); err != nil {
			return nil, err
		}
		if preview.Status == model.RunSucceeded && preview.Baseline == i.Deployed {
			terms.Agreed, terms.Preview = run.RemovalsOf(report.Steps), false
		}
	}
	producers := model.Map(i.Outdated, func(key string) string { return deployed.Links[key].Producer })
	return t.enqueue(auth.Named(cause.AskerIDs[0], cause.AskedBy), model.KindDeploy, i.Deployed, "Follow "+suggest.Some(union(producers, nil), mostInTitle),
		store.Run{Terms: terms, AskerIDs: cause.AskerIDs, Background: true})
}

// holdUp says what an instance that has a change to follow waits for, or gives "". Its own open runs are left to the caller.
func holdUp(ctx context.Context, reader store.Reader, i *store.Instance) (string, error) {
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

// tellOfHeldFollower is for a run that no one is watching.
func (t *InstanceTx) tellOfHeldFollower(r *store.Run) error {
	if r.Terms.Follows == 0 {
		return nil
	}
	return t.notify(catalog.EventOutdated, r, fmt.Sprintf("%s is out of date until someone confirms this: %s.", t.instance.Name, r.Summary))
}
