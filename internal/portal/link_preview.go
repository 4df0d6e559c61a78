package portal

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/samber/lo"

	"github.com/stackyard-dev/stackyard/internal/portal/auth"
	"github.com/stackyard-dev/stackyard/internal/portal/model"
	"github.com/stackyard-dev/stackyard/internal/portal/store"
	"github.com/stackyard-dev/stackyard/internal/run"
	"github.com/stackyard-dev/stackyard/internal/suggest"
)

// When a run would change an instance's outputs, each instance downstream is previewed with the new outputs before anyone
// confirms the run. Each of those previews is queued by the transaction that ends the one before it, so a restart loses
// none.

// previewedOutputs returns the outputs that a preview expects, or nil if it changes none.
func (p *Portal) previewedOutputs(instance *store.Instance, report *store.Report) (previewed outputs, err error) {
	if len(report.Outputs) > 0 {
		err = p.open(instance, sealedPreviewedOutputs, report.Outputs, &previewed)
	}
	return previewed, err
}

// beginConsumerPreviews starts previewing the instances downstream of a run whose preview changes outputs.
// It reports whether the run now waits for them.
func (t *InstanceTx) beginConsumerPreviews(r *store.Run, report *store.Report) (bool, error) {
	// A rollout previews the consumers once, in its preview runs, and not again when it deploys.
	if r.Kind != lo.Ternary(r.RolloutID != 0, model.KindPreview, model.KindDeploy) || r.Terms.Follows != 0 {
		return false, nil
	}
	// A run that was previewed again still has the effects of its earlier preview.
	earlier, err := t.tx.Effects(t.ctx, r.ID)
	for i := 0; i < len(earlier) && err == nil; i++ {
		err = t.tx.DropEffect(t.ctx, earlier[i].ID)
	}
	if err != nil || len(report.Outputs) == 0 {
		return false, err
	}
	downstream, err := t.tx.Downstream(t.ctx, t.instance.ID)
	if err != nil || len(downstream) == 0 {
		return false, err
	}
	for _, effect := range effectsOn(r.ID, downstream) {
		if err := t.put(effect); err != nil {
			return false, err
		}
	}
	t.afterSave(func() error { return t.p.advanceConsumerPreviews(t.ctx, t.tx, r.ID) })
	return true, t.transition(r, awaitConsumerPreviews)
}

// effectsOn makes a pending effect for each downstream instance, by instance ID, with its depth and its producers among
// the others.
func effectsOn(runID int64, downstream []store.Instance) map[string]*store.Effect {
	effects, byID := map[string]*store.Effect{}, lo.KeyBy(downstream, func(i store.Instance) string { return i.ID })
	var place func(id string) *store.Effect
	place = func(id string) *store.Effect {
		if effects[id] == nil {
			effect := store.NewEffect(runID, id)
			effects[id], effect.Pending, effect.Depth = effect, true, 1
			for _, link := range byID[id].Uses {
				if _, isDownstream := byID[link.ProducerID]; isDownstream {
					effect.Above, effect.Depth = union(effect.Above, []string{link.ProducerID}), max(effect.Depth, place(link.ProducerID).Depth+1)
				}
			}
		}
		return effects[id]
	}
	for id := range byID {
		place(id)
	}
	return effects
}

// advanceConsumerPreviews queues the preview of each consumer whose producers have been previewed.
// When all have ended, it moves the run that caused them on.
func (p *Portal) advanceConsumerPreviews(ctx context.Context, tx *store.Tx, runID int64) error {
	cause, err := store.Get[store.Run](ctx, tx.Reader, runID)
	if err != nil || cause.Status != model.RunPreviewingConsumers {
		return err
	}
	effects, err := tx.Effects(ctx, runID)
	if err != nil {
		return err
	}
	byID := map[string]*store.Effect{}
	isPending := func(id string) bool { return byID[id] != nil && byID[id].Pending }
	for i := range effects {
		effect := &effects[i]
		if byID[effect.InstanceID] = effect; !effect.Pending || effect.PreviewRun != 0 || slices.ContainsFunc(effect.Above, isPending) {
			continue
		}
		err := p.Update(ctx, tx, effect.InstanceID, func(t *InstanceTx) error { return t.previewConsumer(cause, effect, byID) })
		if err == nil && len(effect.Inputs) == 0 {
			delete(byID, effect.InstanceID)
			err = tx.DropEffect(ctx, effect.ID)
		} else if err == nil {
			err = tx.Put(ctx, effect)
		}
		if err != nil {
			return err
		}
	}
	if slices.ContainsFunc(lo.Keys(byID), isPending) {
		return nil
	}
	return p.Update(ctx, tx, cause.InstanceID, func(t *InstanceTx) error {
		report, err := tx.ReportOf(ctx, runID)
		if err != nil {
			return err
		} else if cause.Kind == model.KindPreview {
			return t.end(cause, succeed, "")
		}
		return t.afterPreview(cause, report)
	})
}

// previewConsumer queues the preview of this instance with the outputs that its producers' previews expect.
// If none of its parameters would change, it leaves effect.Inputs empty and queues nothing.
func (t *InstanceTx) previewConsumer(cause *store.Run, effect *store.Effect, others map[string]*store.Effect) error {
	i := t.instance
	if effect.Pending = false; i.Deployed == 0 || i.DestroyedAt != 0 {
		return nil
	}
	s, err := t.p.startingPointOf(t.ctx, t.tx.Reader, i, 0)
	if err != nil {
		return err
	}
	previews := map[string]int64{cause.InstanceID: cause.ID}
	for id, above := range lo.PickByKeys(others, effect.Above) {
		previews[id] = above.PreviewRun
	}
	s.previewed = map[string]outputs{}
	for _, key := range union(lo.Keys(s.links), nil) {
		origin := s.links[key]
		preview, isUpstream := previews[origin.ProducerID]
		if !isUpstream {
			continue
		}
		producer, err := t.otherInstance(origin.ProducerID)
		if err != nil {
			return err
		}
		present, previewed, err := t.outputsBeforeAndAfter(producer, preview)
		if err != nil {
			return err
		}
		if s.previewed[producer.ID] = previewed; !origin.Fixed && present[origin.Output] != previewed[origin.Output] {
			effect.Inputs = append(effect.Inputs, key)
			effect.Own = effect.Own || (producer.Team == i.Team && (producer.ID == cause.InstanceID || others[producer.ID].Own))
		}
	}
	if len(effect.Inputs) == 0 {
		return nil
	}
	r, err := t.queueConsumerPreview(cause, s)
	if refused, err := model.SplitRefusal(err); err != nil {
		return err
	} else if refused != nil {
		effect.Message = refused.Error()
		return nil
	}
	effect.Pending, effect.PreviewRun, effect.Message = true, r.ID, ""
	return nil
}

// outputsBeforeAndAfter returns a producer's present outputs, and those that its preview expects.
// If the preview is missing or failed, every expected output is unknown.
func (t *InstanceTx) outputsBeforeAndAfter(producer *store.Instance, previewRun int64) (present, previewed outputs, err error) {
	if present, err = t.outputsOf(producer); err != nil {
		return nil, nil, err
	}
	preview, report, err := t.tx.RunWithReport(t.ctx, previewRun)
	if errors.Is(err, store.ErrNotFound) || (err == nil && preview.EndedAt != 0 && preview.Status != model.RunSucceeded) {
		return present, lo.MapValues(present, func(value run.Value, _ string) run.Value { return run.Value{Unknown: true, Secret: value.Secret} }), nil
	} else if err != nil {
		return nil, nil, err
	}
	if previewed, err = t.p.previewedOutputs(producer, report); previewed == nil {
		return present, present, err
	}
	for name, value := range previewed {
		// A preview does not always mark an unknown output as secret.
		value.Secret = value.Secret || (value.Unknown && present[name].Secret)
		previewed[name] = value
	}
	return present, previewed, err
}

func (t *InstanceTx) queueConsumerPreview(cause *store.Run, s startingPoint) (*store.Run, error) {
	producer, err := t.otherInstance(cause.InstanceID)
	if err != nil {
		return nil, err
	}
	revision, err := t.revise(s, "", model.Values{}, nil)
	if err != nil {
		return nil, err
	}
	asker := auth.OnBehalfOf(cause.AskerIDs[0], cause.AskedBy)
	if err := t.storeRevision(asker, revision); err != nil {
		return nil, err
	}
	return t.enqueue(asker, model.KindPreview, revision.Number, fmt.Sprintf("Preview the effect of run %d, of %s", cause.ID, producer.Name),
		store.Run{Terms: store.Terms{Preview: true, Foresees: cause.ID}, Background: true})
}

// consumerPreviewEnded records the end of one consumer's preview, and queues the next ones.
func (p *Portal) consumerPreviewEnded(ctx context.Context, tx *store.Tx, r *store.Run) error {
	effect, err := tx.EffectOn(ctx, r.Terms.Foresees, r.InstanceID)
	if err != nil || effect.PreviewRun != r.ID {
		return err
	}
	effect.Pending = false
	if err := tx.Put(ctx, effect); err != nil {
		return err
	}
	return p.advanceConsumerPreviews(ctx, tx, effect.RunID)
}

// cancelConsumerPreviews stops the consumer previews of a run that ended while waiting for them.
func (p *Portal) cancelConsumerPreviews(ctx context.Context, tx *store.Tx, runID int64) error {
	effects, err := tx.Effects(ctx, runID)
	for _, effect := range effects {
		if err != nil || !effect.Pending {
			continue
		}
		if err = tx.DropEffect(ctx, effect.ID); err != nil || effect.PreviewRun == 0 {
			continue
		}
		err = p.Update(ctx, tx, effect.InstanceID, func(t *InstanceTx) error {
			preview, err := t.run(effect.PreviewRun)
			if err != nil || preview.EndedAt != 0 {
				return err
			}
			return t.Stop(preview, model.RunCancelled, fmt.Sprintf("Run %d has ended.", runID))
		})
	}
	return err
}

// agreeToEffects records that confirming a run also confirms the previews of the same team's consumers.
// It returns a clause that names them, for the audit log.
func (t *InstanceTx) agreeToEffects(r *store.Run) (string, error) {
	effects, err := t.tx.Effects(t.ctx, r.ID)
	var names []string
	for i := 0; i < len(effects) && err == nil; i++ {
		var consumer *store.Instance
		if consumer, err = t.otherInstance(effects[i].InstanceID); err == nil && effects[i].Own {
			names = append(names, consumer.Name)
		}
	}
	if err != nil || len(names) == 0 {
		return "", err
	}
	return ", to be followed by " + suggest.Some(names, maxNamesInMessage), t.tx.AgreeToEffects(t.ctx, r.ID)
}
