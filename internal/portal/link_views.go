package portal

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/samber/lo"

	"github.com/stackyard-dev/stackyard/internal/portal/auth"
	"github.com/stackyard-dev/stackyard/internal/portal/model"
	"github.com/stackyard-dev/stackyard/internal/portal/store"
	"github.com/stackyard-dev/stackyard/internal/run"
)

// describeLinks fills in an instance's producers and consumers.
func (p *Portal) describeLinks(ctx context.Context, caller *auth.Caller, i *store.Instance, detail *model.InstanceDetail) (err error) {
	view := func(n store.Neighbour, outdated []string) model.Neighbour {
		return model.Neighbour{
			Instance: n.Name, Team: n.Team, Template: n.Template, Status: n.Status, Parameter: n.Parameter, Output: n.Output,
			Outdated: slices.Contains(outdated, n.Parameter), Visible: caller.Sees(n.Team),
		}
	}
	var producers []store.Neighbour
	if len(i.Uses) > 0 {
		if producers, err = p.store.Producers(ctx, i.ID); err != nil {
			return err
		}
	}
	consumers, err := p.store.Consumers(ctx, i.ID)
	detail.Uses = model.Map(producers, func(n store.Neighbour) model.Neighbour { return view(n, i.Outdated) })
	detail.UsedBy = model.Map(consumers, func(n store.Neighbour) model.Neighbour { return view(n, n.Outdated) })
	detail.SharedWith, detail.Kept = i.SharedWith, whyNotDestroyable(p.Catalog(), i.InstanceRow, consumers)
	if err == nil && len(i.Outdated) > 0 && i.CauseRun != 0 && i.FollowRun == 0 {
		detail.WaitsFor, err = p.waitsFor(ctx, i)
	}
	return err
}

func (p *Portal) waitsFor(ctx context.Context, i *store.Instance) (string, error) {
	open, err := p.store.OpenRuns(ctx, i.ID)
	if n := slices.IndexFunc(open, func(r store.Run) bool { return r.Kind.ChangesResources() }); n >= 0 {
		return fmt.Sprintf("It waits for run %d, by %s, to end.", open[n].ID, open[n].AskedBy), err
	}
	why, holdErr := whyFollowerWaits(ctx, p.store.Reader, i)
	return why, cmp.Or(err, holdErr)
}

// describeEffects lists the consumers that a run affects.
// For a consumer that the caller cannot see, it gives only the status and the counts of changes.
func (p *Portal) describeEffects(ctx context.Context, caller *auth.Caller, r *store.Run) ([]model.Consumer, error) {
	effects, err := p.store.Effects(ctx, r.ID)
	consumers, byID := make([]model.Consumer, len(effects)), map[string]*model.Consumer{}
	for n := 0; n < len(effects) && err == nil; n++ {
		effect, consumer := effects[n], &consumers[n]
		var i *store.Instance
		if i, err = store.Get[store.Instance](ctx, p.store.Reader, effect.InstanceID); err != nil {
			break
		}
		byID[i.ID] = consumer
		*consumer = model.Consumer{
			Instance: i.Name, Team: i.Team, Own: effect.Own, Visible: caller.Sees(i.Team), Inputs: effect.Inputs, Message: effect.Message,
			PreviewRun: effect.PreviewRun, DeployRun: effect.DeployRun,
		}
		if err = p.describeEffectRun(ctx, effect, consumer); err == nil && effect.DeployRun == 0 {
			err = p.describeWait(ctx, r, effect, i, byID, consumer)
		}
		if consumer.Status == model.ConsumerPreviewed && consumer.Removes && isProtected(p.Catalog(), i.InstanceRow) {
			consumer.Message = "It is protected, so it will not follow until that is lifted."
		}
		if !consumer.Visible {
			consumer.Inputs, consumer.Steps, consumer.PreviewRun, consumer.DeployRun = nil, nil, 0, 0
			if consumer.Message != "" {
				consumer.Message = "It may not be able to take the change. Team " + i.Team + " can see why."
			}
		}
	}
	return consumers, err
}

// describeEffectRun fills in a consumer's status and steps from its deployment.
// The steps come from its preview run until the deployment has a preview of its own.
func (p *Portal) describeEffectRun(ctx context.Context, effect store.Effect, consumer *model.Consumer) error {
	for _, id := range []int64{effect.PreviewRun, effect.DeployRun} {
		if id == 0 {
			continue
		}
		r, report, err := p.store.RunWithReport(ctx, id)
		if err != nil {
			return err
		}
		consumer.Status, consumer.Active, consumer.Message = model.ConsumerStatus(r.Status), r.Status.Active(), ""
		if r.Status != model.RunSucceeded {
			consumer.Message = r.Message
		}
		if r.Previewed || r.EndedAt != 0 {
			consumer.Changes, consumer.Steps, consumer.Removes = r.Changes, report.Steps, slices.ContainsFunc(report.Steps, run.Step.Removes)
		}
	}
	return nil
}

// describeWait fills in the status of a consumer that has no deployment.
func (p *Portal) describeWait(ctx context.Context, r *store.Run, effect store.Effect, i *store.Instance, others map[string]*model.Consumer, consumer *model.Consumer) (err error) {
	var above *model.Consumer
	for _, id := range effect.Above {
		other := others[id]
		if other != nil && other.Status != model.ConsumerUnchanged && other.Status != model.ConsumerStatus(model.RunSucceeded) && (above == nil || !other.Active) {
			above = other
		}
	}
	switch {
	case effect.Pending && r.EndedAt == 0:
		consumer.Status, consumer.Active = model.ConsumerPreviewing, true
	case (r.Status != model.RunSucceeded || r.Kind == model.KindPreview) && !effect.Owed:
		consumer.Status, consumer.Active = lo.Ternary(consumer.Status == model.ConsumerStatus(model.RunSucceeded), model.ConsumerPreviewed, model.ConsumerUnpreviewed), false
	case effect.Owed && i.CauseRun == 0:
		consumer.Status = model.ConsumerOutdated
	case above != nil:
		consumer.Status, consumer.Active, consumer.Message = model.ConsumerWaiting, above.Active, "It waits for "+above.Instance+" to be deployed."
	case effect.Owed:
		consumer.Status, consumer.Active = model.ConsumerWaiting, i.Status == model.InstanceDeploying
		consumer.Message, err = p.waitsFor(ctx, i)
	default:
		*consumer = model.Consumer{
			Instance: consumer.Instance, Team: consumer.Team, Own: consumer.Own, Visible: consumer.Visible, PreviewRun: consumer.PreviewRun, Status: model.ConsumerUnchanged,
		}
	}
	return err
}
