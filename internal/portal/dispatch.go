package portal

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"time"

	"github.com/stackyard-dev/stackyard/internal/portal/model"
	"github.com/stackyard-dev/stackyard/internal/portal/store"
)

// queuePoll is how soon a replica notices what another has queued, or let go of.
const queuePoll = 500 * time.Millisecond

// errFenced means that another claim has taken a run over.
var errFenced = errors.New("the run has passed to another claim")

// claim is a replica's hold on a run.
type claim struct {
	runID, fence int64
}

// dispatch claims runs and carries them until ctx ends, and then for the length of the drain.
func (p *Portal) dispatch(ctx context.Context) {
	carrying, letGo := context.WithCancel(context.WithoutCancel(ctx))
	defer letGo()
	var carriers sync.WaitGroup
	for ctx.Err() == nil {
		held, err := p.claimNext(ctx)
		if err == nil {
			carriers.Go(func() { p.carry(carrying, held) })
			continue
		}
		if !errors.Is(err, store.ErrNotFound) && ctx.Err() == nil {
			p.log.Error("looking at the queue", "error", err)
		}
		select {
		case <-ctx.Done():
		case <-p.wake:
		case <-time.After(queuePoll):
		}
	}
	defer time.AfterFunc(p.options.Drain, letGo).Stop()
	carriers.Wait()
}

func (p *Portal) claimNext(ctx context.Context) (held claim, err error) {
	if _, err := p.store.Claimable(ctx, p.options.Workers); err != nil {
		return held, err
	}
	err = p.store.Write(ctx, func(tx *store.Tx) error {
		r, err := tx.Claimable(ctx, p.options.Workers)
		if err != nil {
			return err
		}
		if r.Status == model.Queued {
			r.Status, r.Begun, r.Handle, r.StartedAt = model.Running, false, "", cmp.Or(r.StartedAt, p.store.Now())
		}
		r.Fence, r.LeaseUntil = r.Fence+1, p.store.Now().Add(p.options.Lease)
		held = claim{r.ID, r.Fence}
		return tx.Put(ctx, r)
	})
	return held, err
}

// writeHeld writes for a run, only if the claim on it is still the latest.
func (p *Portal) writeHeld(ctx context.Context, held claim, do func(*store.Tx, *store.Run) error) error {
	return p.store.Write(ctx, func(tx *store.Tx) error {
		r, err := store.Get[store.Run](ctx, tx.Reader, held.runID)
		if errors.Is(err, store.ErrNotFound) || (err == nil && (r.Fence != held.fence || r.Status != model.Running)) {
			return errFenced
		} else if err != nil {
			return err
		}
		return do(tx, r)
	})
}

func (p *Portal) editHeld(ctx context.Context, held claim, do func(*edit, *store.Run) error) error {
	defer p.rouse()
	return p.writeHeld(ctx, held, func(tx *store.Tx, r *store.Run) error {
		instance, err := store.Get[store.Instance](ctx, tx.Reader, r.InstanceID)
		if err != nil {
			return err
		}
		return p.editIn(ctx, tx, instance, func(e *edit) error { return do(e, r) })
	})
}

func (p *Portal) setLease(ctx context.Context, held claim, until store.Time) error {
	return p.writeHeld(ctx, held, func(tx *store.Tx, r *store.Run) error {
		r.LeaseUntil = until
		return tx.Put(ctx, r)
	})
}

// carry sees a claimed run through one phase, renewing its lease. After any fault of the portal's own it
// simply stops: the lease runs out, and the next claim picks the run up where its runner has got to.
func (p *Portal) carry(ctx context.Context, held claim) {
	working, stop := context.WithCancelCause(ctx)
	var renewals sync.WaitGroup
	renewals.Go(func() {
		for tick := time.Tick(p.options.Lease / 4); working.Err() == nil; {
			select {
			case <-working.Done():
			case <-tick:
				if err := p.setLease(working, held, p.store.Now().Add(p.options.Lease)); errors.Is(err, errFenced) {
					stop(err)
				}
			}
		}
	})
	err := p.work(working, held)
	if working.Err() != nil && err != nil {
		err = context.Cause(working)
	}
	stop(nil)
	renewals.Wait()
	switch {
	case err == nil:
	case ctx.Err() != nil:
		p.log.Info("leaving a run to the next server", "run", held.runID)
		brief, cancel := context.WithTimeout(context.WithoutCancel(ctx), 2*time.Second)
		defer cancel()
		_ = p.setLease(brief, held, 0)
	case errors.Is(err, errFenced):
		p.log.Warn("another replica has taken a run over", "run", held.runID)
	default:
		p.log.Error("carrying a run", "run", held.runID, "error", err)
	}
}
