package portal

import (
	"context"

	"github.com/stackyard-dev/stackyard/internal/executor"
	"github.com/stackyard-dev/stackyard/internal/portal/store"
	"github.com/stackyard-dev/stackyard/internal/run"
	"github.com/stackyard-dev/stackyard/internal/suggest"
)

// dispatchRules implements dispatch.Rules.
type dispatchRules struct{ p *Portal }

func (dispatchRules) Claim(r *store.Run) error { return claim.applyTo(r) }

func (c dispatchRules) PrepareLaunch(ctx context.Context, tx *store.Tx, r *store.Run) (launch *executor.Launch, err error) {
	err = c.p.Update(ctx, tx, r.InstanceID, func(t *InstanceTx) (err error) {
		launch, err = t.prepareLaunch(r)
		return err
	})
	return launch, err
}

func (c dispatchRules) ResultKey(ctx context.Context, r *store.Run) (key []byte, err error) {
	instance, err := store.Get[store.Instance](ctx, c.p.store.Reader, r.InstanceID)
	if err == nil {
		err = c.p.open(instance, sealedResultKey, r.ResultKey, &key)
	}
	return key, err
}

func (c dispatchRules) Finish(ctx context.Context, r *store.Run, outcome executor.Outcome) (func(*store.Tx, *store.Run) error, error) {
	pins := pinsRevision(r, outcome.Result)
	var trees, unreadable []string
	if pins {
		var err error
		if trees, unreadable, err = c.p.storeSubPrograms(ctx, r, outcome.Result.Programs); err != nil {
			return nil, err
		}
	}
	if len(unreadable) > 0 {
		outcome.Result.Warnings = append(outcome.Result.Warnings, run.Warning{Text: "The portal could not read, and so has no copy of, " + suggest.Some(unreadable, maxNamesInTitle)})
	}
	return func(tx *store.Tx, r *store.Run) error {
		return c.p.Update(ctx, tx, r.InstanceID, func(t *InstanceTx) error {
			if pins {
				if err := t.pin(r, outcome.Result, trees); err != nil {
					return err
				}
			}
			return t.finish(r, outcome)
		})
	}, nil
}
