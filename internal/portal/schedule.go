package portal

import (
	"context"
	"errors"
	"time"

	"github.com/stackyard-dev/stackyard/internal/portal/auth"
	"github.com/stackyard-dev/stackyard/internal/portal/model"
	"github.com/stackyard-dev/stackyard/internal/portal/store"
)

const (
	scheduleBatch = 20
	// resultRetention is how long an unconfirmed preview, an exported project and an unused tree are kept.
	resultRetention = 24 * time.Hour
	// expiredTokenRetention is how long an expired token stays in its holder's list.
	expiredTokenRetention = 30 * 24 * time.Hour
)

func (p *Portal) runSchedules(ctx context.Context) (err error) {
	var expiring []string
	for _, target := range p.Catalog().Targets {
		if lifetime := target.Lifetime; lifetime != nil {
			expiring = append(expiring, target.Name)
			err = errors.Join(err, p.updateDue(ctx, func(reader store.Reader) ([]store.Instance, error) {
				return reader.DueForExpiry(ctx, target.Name, p.store.Now().Add(lifetime.Warning), p.store.Now().Add(-expiryRetry), scheduleBatch)
			}, func(t *InstanceTx) error { return t.handleExpiry(lifetime) }))
		}
		if target.DriftCheck > 0 {
			err = errors.Join(err, p.updateDue(ctx, func(reader store.Reader) ([]store.Instance, error) {
				// Queue checks only while the queue is short, so that they never pile up.
				queued, err := reader.CountRuns(ctx, model.RunQueued)
				if err != nil || queued >= scheduleBatch {
					return nil, err
				}
				return reader.DueForDriftCheck(ctx, target.Name, model.InstanceReady, p.store.Now().Add(-target.DriftCheck), scheduleBatch-queued)
			}, (*InstanceTx).scheduleDriftCheck))
		}
	}
	// If a target no longer has a lifetime, reset its instances' warnings, so that they are warned again if it gets one back.
	return errors.Join(err, p.updateDue(ctx, func(reader store.Reader) ([]store.Instance, error) {
		return reader.WarnedElsewhere(ctx, expiring, scheduleBatch)
	}, func(t *InstanceTx) error {
		t.instance.Warned = false
		return nil
	}))
}

// updateDue calls do on each instance that due returns.
// It calls due again inside the transaction, since another replica may have got there first.
func (p *Portal) updateDue(ctx context.Context, due func(store.Reader) ([]store.Instance, error), do func(*InstanceTx) error) error {
	if instances, err := due(p.store.Reader); len(instances) == 0 {
		return err
	}
	return p.Write(ctx, func(tx *store.Tx) error {
		instances, err := due(tx.Reader)
		for i := 0; i < len(instances) && err == nil; i++ {
			err = p.update(ctx, tx, &instances[i], do)
		}
		return err
	})
}

// cleanUp cancels old unconfirmed runs, and deletes old exports, expired tokens and unused trees.
func (p *Portal) cleanUp(ctx context.Context) error {
	stale := p.store.Now().Add(-resultRetention)
	unconfirmed, err := p.store.Runs(ctx, store.RunFilter{Scope: auth.System.Scope(), Status: model.RunAwaitingConfirmation, CreatedBefore: stale}, model.MaxPageSize)
	for _, listed := range unconfirmed {
		err = errors.Join(err, p.updateRun(ctx, auth.System, listed.ID, func(t *InstanceTx, r *store.Run) error {
			if r.Status != model.RunAwaitingConfirmation {
				return nil
			}
			return t.end(r, cancel, "No one confirmed it within a day.")
		}))
	}
	return errors.Join(err, p.store.Write(ctx, func(tx *store.Tx) error {
		if err := tx.DropFiles(ctx, stale); err != nil {
			return err
		}
		if err := tx.DropTokens(ctx, p.store.Now().Add(-expiredTokenRetention)); err != nil {
			return err
		}
		return tx.DropUnusedTrees(ctx, stale)
	}))
}
