package portal

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/stackyard-dev/stackyard/internal/portal/auth"
	"github.com/stackyard-dev/stackyard/internal/portal/model"
	"github.com/stackyard-dev/stackyard/internal/portal/store"
)

const (
	scheduleBatch = 20
	// An unconfirmed preview and an exported project are kept for this long.
	shelfLife = 24 * time.Hour
	// An expired token stays in its holder's list for this long.
	tokenAfterlife = 30 * 24 * time.Hour
)

func (p *Portal) followSchedules(ctx context.Context) (err error) {
	for _, target := range p.catalog().Targets {
		if lifetime := target.Lifetime; lifetime != nil {
			err = errors.Join(err, p.editDue(ctx, func(reader store.Reader) ([]store.Instance, error) {
				return reader.DueForExpiry(ctx, target.Name, p.store.Now().Add(lifetime.Warning), p.store.Now().Add(-expiryRetry), scheduleBatch)
			}, func(e *edit) error { return e.followExpiry(lifetime) }))
		}
		if target.DriftCheck > 0 {
			err = errors.Join(err, p.editDue(ctx, func(reader store.Reader) ([]store.Instance, error) {
				// Checks only fill a short queue, so that they never pile up.
				queued, err := reader.CountRuns(ctx, model.Queued)
				if err != nil || queued >= scheduleBatch {
					return nil, err
				}
				return reader.DueForDriftCheck(ctx, target.Name, model.Ready, p.store.Now().Add(-target.DriftCheck), scheduleBatch-queued)
			}, (*edit).scheduleDriftCheck))
		}
	}
	return err
}

// editDue asks again inside the transaction, since another replica may have got there first.
func (p *Portal) editDue(ctx context.Context, due func(store.Reader) ([]store.Instance, error), do func(*edit) error) error {
	if instances, err := due(p.store.Reader); len(instances) == 0 {
		return err
	}
	return p.write(ctx, func(tx *store.Tx) error {
		instances, err := due(tx.Reader)
		for i := 0; i < len(instances) && err == nil; i++ {
			err = p.editIn(ctx, tx, &instances[i], do)
		}
		return err
	})
}

func (e *edit) scheduleDriftCheck() error {
	e.instance.DriftCheckedAt = e.tx.Now()
	open, err := e.openRuns()
	if err != nil || slices.ContainsFunc(open, func(r store.Run) bool { return r.Kind == model.KindDrift }) {
		return err
	}
	_, err = e.enqueue(auth.System, store.Run{Kind: model.KindDrift, Revision: e.instance.Attempted, Summary: "Check for drift", Confirmed: true, Background: true})
	return err
}

// tidy drops what has outlived its use.
func (p *Portal) tidy(ctx context.Context) error {
	stale := p.store.Now().Add(-shelfLife)
	unconfirmed, err := p.store.Runs(ctx, store.RunFilter{Scope: auth.System.Scope(), Status: model.AwaitingConfirmation, CreatedBefore: stale}, model.MaxPageSize)
	for _, listed := range unconfirmed {
		err = errors.Join(err, p.editRun(ctx, auth.System, listed.ID, func(e *edit, r *store.Run) error {
			if r.Status != model.AwaitingConfirmation {
				return nil
			}
			return e.end(r, model.Cancelled, "No one confirmed it within a day.")
		}))
	}
	return errors.Join(err, p.store.Write(ctx, func(tx *store.Tx) error {
		if err := tx.DropFiles(ctx, stale); err != nil {
			return err
		}
		if err := tx.DropTokens(ctx, p.store.Now().Add(-tokenAfterlife)); err != nil {
			return err
		}
		return tx.DropUnusedTrees(ctx, stale, openRollouts)
	}))
}
