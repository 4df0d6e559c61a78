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

// A forecast previews each instance downstream of a run, with the outputs that the previews above it foresee.
// Every step is taken in the transaction that ends the one before, so a restart loses none.

// foreseenBy gives the outputs that a preview leaves, or nil if it changes none.
func (p *Portal) foreseenBy(instance *store.Instance, report *store.Report) (foreseen outputs, err error) {
	if len(report.Outputs) > 0 {
		err = p.open(instance, sealedForecast, report.Outputs, &foreseen)
	}
	return foreseen, err
}

// beginForecast reports whether a run that is about to wait for a person must first wait for its consumers' previews.
func (t *InstanceTx) beginForecast(r *store.Run, report *store.Report) (bool, error) {
	// A rollout looks at the consumers once, in its own previews.
	if r.Kind != lo.Ternary(r.RolloutID != 0, model.KindPreview, model.KindDeploy) || r.Terms.Follows != 0 {
		return false, nil
	}
	// A run that was previewed again has those of its earlier preview.
	earlier, err := t.tx.Effects(t.ctx, r.ID)
	for i := 0; i < len(earlier) && err == nil; i++ {
		err = t.tx.DropEffect(t.ctx, earlier[i].ID)
	}
	if err != nil || len(report.Outputs) == 0 {
		return false, err
	}
	below, err := t.tx.Downstream(t.ctx, t.instance.ID)
	if err != nil || len(below) == 0 {
		return false, err
	}
	for _, effect := range effectsOn(r.ID, below) {
		if err := t.put(effect); err != nil {
			return false, err
		}
	}
	t.then(func() error { return t.p.advanceForecast(t.ctx, t.tx, r.ID) })
	return true, t.move(r, foresee)
}

// effectsOn places each instance below those that it uses.
func effectsOn(runID int64, below []store.Instance) map[string]*store.Effect {
	effects, byID := map[string]*store.Effect{}, lo.KeyBy(below, func(i store.Instance) string { return i.ID })
	var place func(id string) *store.Effect
	place = func(id string) *store.Effect {
		if effects[id] == nil {
			effect := store.NewEffect(runID, id)
			effects[id], effect.Pending, effect.Depth = effect, true, 1
			for _, link := range byID[id].Uses {
				if _, isBelow := byID[link.ProducerID]; isBelow {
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

// advanceForecast queues the previews whose turn has come. When none is left, it takes the run on.
func (p *Portal) advanceForecast(ctx context.Context, tx *store.Tx, runID int64) error {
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
		err := p.Update(ctx, tx, effect.InstanceID, func(t *InstanceTx) error { return t.previewEffect(cause, effect, byID) })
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
		return t.advance(cause, report)
	})
}

// previewEffect queues the instance's preview. It leaves the effect with no Inputs if none would change.
func (t *InstanceTx) previewEffect(cause *store.Run, effect *store.Effect, others map[string]*store.Effect) error {
	i := t.instance
	if effect.Pending = false; i.Deployed == 0 || i.DestroyedAt != 0 {
		return nil
	}
	s, err := t.p.startOf(t.ctx, t.tx.Reader, i, 0)
	if err != nil {
		return err
	}
	previews := map[string]int64{cause.InstanceID: cause.ID}
	for id, above := range lo.PickByKeys(others, effect.Above) {
		previews[id] = above.PreviewRun
	}
	s.foreseen = map[string]outputs{}
	for _, key := range union(lo.Keys(s.links), nil) {
		source := s.links[key]
		preview, isAbove := previews[source.ProducerID]
		if !isAbove {
			continue
		}
		producer, err := t.other(source.ProducerID)
		if err != nil {
			return err
		}
		present, foreseen, err := t.foresee(producer, preview)
		if err != nil {
			return err
		}
		if s.foreseen[producer.ID] = foreseen; !source.Fixed && present[source.Output] != foreseen[source.Output] {
			effect.Inputs = append(effect.Inputs, key)
			effect.Own = effect.Own || (producer.Team == i.Team && (producer.ID == cause.InstanceID || others[producer.ID].Own))
		}
	}
	if len(effect.Inputs) == 0 {
		return nil
	}
	r, err := t.queueForecast(cause, s)
	if effect.Message, _, err = refusalOf(err); r != nil && err == nil {
		effect.Pending, effect.PreviewRun = true, r.ID
	}
	return err
}

// foresee gives a producer's outputs as they are, and as a preview leaves them. With no preview, any may change.
func (t *InstanceTx) foresee(producer *store.Instance, previewRun int64) (present, foreseen outputs, err error) {
	if present, err = t.outputsOf(producer); err != nil {
		return nil, nil, err
	}
	preview, err := t.run(previewRun)
	if errors.Is(err, store.ErrNotFound) || (err == nil && preview.EndedAt != 0 && preview.Status != model.RunSucceeded) {
		return present, lo.MapValues(present, func(value run.Value, _ string) run.Value { return run.Value{Unknown: true, Secret: value.Secret} }), nil
	}
	report, reportErr := t.tx.ReportOf(t.ctx, previewRun)
	if err := errors.Join(err, reportErr); err != nil {
		return nil, nil, err
	}
	if foreseen, err = t.p.foreseenBy(producer, report); foreseen == nil {
		return present, present, err
	}
	for name, value := range foreseen {
		// A preview does not always mark what it does not know.
		value.Secret = value.Secret || (value.Unknown && present[name].Secret)
		foreseen[name] = value
	}
	return present, foreseen, err
}

func (t *InstanceTx) queueForecast(cause *store.Run, s start) (*store.Run, error) {
	producer, err := t.other(cause.InstanceID)
	if err != nil {
		return nil, err
	}
	revision, err := t.revise(s, "", model.Values{}, nil)
	if err != nil {
		return nil, err
	}
	asker := auth.Named(cause.AskerIDs[0], cause.AskedBy)
	if err := t.record(asker, revision); err != nil {
		return nil, err
	}
	return t.enqueue(asker, model.KindPreview, revision.Number, fmt.Sprintf("Preview the effect of run %d, of %s", cause.ID, producer.Name),
		store.Run{Terms: store.Terms{Preview: true, Foresees: cause.ID}, Background: true})
}

// endPreview follows the end of one of a forecast's previews.
func (p *Portal) endPreview(ctx context.Context, tx *store.Tx, r *store.Run) error {
	effect, err := tx.EffectOn(ctx, r.Terms.Foresees, r.InstanceID)
	if err != nil || effect.PreviewRun != r.ID {
		return err
	}
	effect.Pending = false
	if err := tx.Put(ctx, effect); err != nil {
		return err
	}
	return p.advanceForecast(ctx, tx, effect.RunID)
}

// dropForecast stops the previews of a run that has ended before them.
func (p *Portal) dropForecast(ctx context.Context, tx *store.Tx, runID int64) error {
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

// agreeToEffects has a confirmation cover the team's own consumers. It gives a clause that names them, for the audit log.
func (t *InstanceTx) agreeToEffects(r *store.Run) (string, error) {
	effects, err := t.tx.Effects(t.ctx, r.ID)
	var names []string
	for i := 0; i < len(effects) && err == nil; i++ {
		var consumer *store.Instance
		if consumer, err = t.other(effects[i].InstanceID); err == nil && effects[i].Own {
			names = append(names, consumer.Name)
		}
	}
	if err != nil || len(names) == 0 {
		return "", err
	}
	return ", to be followed by " + suggest.Some(names, mostNamed), t.tx.AgreeToEffects(t.ctx, r.ID)
}
