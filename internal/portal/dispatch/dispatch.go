// Package dispatch gives queued runs to replicas, by leases, and sees each through a runner.
package dispatch

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"github.com/stackyard-dev/stackyard/internal/executor"
	"github.com/stackyard-dev/stackyard/internal/portal/model"
	"github.com/stackyard-dev/stackyard/internal/portal/store"
)

// queuePoll is how soon a replica notices what another has queued, or let go of.
const queuePoll = 500 * time.Millisecond

// errFenced means that another claim has taken a run over.
var errFenced = errors.New("the run has passed to another claim")

// Rules say what a run does, and what its end means.
type Rules interface {
	// Claim takes a run out of the queue.
	Claim(r *store.Run) error
	// Attempt gives a run a new runner's handle, and returns its launch. If the run cannot go on, it ends it and returns nil.
	Attempt(ctx context.Context, tx *store.Tx, r *store.Run) (*executor.Launch, error)
	// ResultKey is that of the run's present launch.
	ResultKey(ctx context.Context, r *store.Run) ([]byte, error)
	// Finish does the slow part of recording an outcome, and returns the part for a transaction.
	Finish(ctx context.Context, r *store.Run, outcome executor.Outcome) (func(*store.Tx, *store.Run) error, error)
}

// Options are a dispatcher's parts and settings.
type Options struct {
	Store   *store.Store
	Runners executor.Runners
	Log     *slog.Logger
	// Observe is told of each runner that ends, with succeeded or failed as its result.
	Observe func(kind, phase, result string, took time.Duration)
	// Workers bounds the runs in progress, over all replicas.
	Workers int
	// Lease is how long a silent replica keeps its runs.
	Lease time.Duration
	// Drain is how long Run waits for the runs in progress, once told to stop.
	Drain time.Duration
}

// Dispatcher is one replica's.
type Dispatcher struct {
	Options
	rules Rules
	wake  chan struct{}
}

// New takes over at once the runs that no other replica can be holding.
func New(ctx context.Context, options Options, rules Rules) (d *Dispatcher, err error) {
	if !options.Store.Shared() {
		err = options.Store.Write(ctx, func(tx *store.Tx) error { return tx.ExpireLeases(ctx) })
	}
	return &Dispatcher{Options: options, rules: rules, wake: make(chan struct{}, 1)}, err
}

// Wake spares the dispatcher the wait for its next look at the queue.
func (d *Dispatcher) Wake() {
	select {
	case d.wake <- struct{}{}:
	default:
	}
}

// Step carries the next run through one phase, and reports whether there was one.
func (d *Dispatcher) Step(ctx context.Context) (bool, error) {
	held, err := d.claimNext(ctx)
	if errors.Is(err, store.ErrNotFound) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	if err = d.work(ctx, held); errors.Is(err, errFenced) {
		return true, nil
	}
	return true, err
}

// claim is a replica's hold on a run.
type claim struct {
	runID, fence int64
}

// Run claims runs and carries them until ctx ends, and then for the length of the drain.
func (d *Dispatcher) Run(ctx context.Context) {
	carrying, letGo := context.WithCancel(context.WithoutCancel(ctx))
	defer letGo()
	var carriers sync.WaitGroup
	for ctx.Err() == nil {
		held, err := d.claimNext(ctx)
		if err == nil {
			carriers.Go(func() { d.carry(carrying, held) })
			continue
		}
		if !errors.Is(err, store.ErrNotFound) && ctx.Err() == nil {
			d.Log.Error("looking at the queue", "error", err)
		}
		select {
		case <-ctx.Done():
		case <-d.wake:
		case <-time.After(queuePoll):
		}
	}
	defer time.AfterFunc(d.Drain, letGo).Stop()
	carriers.Wait()
}

func (d *Dispatcher) claimNext(ctx context.Context) (held claim, err error) {
	if _, err := d.Store.Claimable(ctx, d.Workers); err != nil {
		return held, err
	}
	err = d.Store.Write(ctx, func(tx *store.Tx) error {
		r, err := tx.Claimable(ctx, d.Workers)
		if err != nil {
			return err
		}
		if r.Status == model.RunQueued {
			if err := d.rules.Claim(r); err != nil {
				return err
			}
			r.Begun, r.Handle, r.StartedAt = false, "", cmp.Or(r.StartedAt, d.Store.Now())
		}
		r.Fence, r.LeaseUntil = r.Fence+1, d.Store.Now().Add(d.Lease)
		held = claim{r.ID, r.Fence}
		return tx.Put(ctx, r)
	})
	return held, err
}

// writeHeld writes for a run, only if the claim on it is still the latest.
func (d *Dispatcher) writeHeld(ctx context.Context, held claim, do func(*store.Tx, *store.Run) error) error {
	return d.Store.Write(ctx, func(tx *store.Tx) error {
		r, err := store.Get[store.Run](ctx, tx.Reader, held.runID)
		if errors.Is(err, store.ErrNotFound) || (err == nil && (r.Fence != held.fence || r.Status != model.RunRunning)) {
			return errFenced
		} else if err != nil {
			return err
		}
		return do(tx, r)
	})
}

func (d *Dispatcher) setLease(ctx context.Context, held claim, until store.Time) error {
	return d.writeHeld(ctx, held, func(tx *store.Tx, r *store.Run) error {
		r.LeaseUntil = until
		return tx.Put(ctx, r)
	})
}

// carry sees a claimed run through one phase, renewing its lease. After any fault of the portal's own it
// simply stops: the lease runs out, and the next claim picks the run up where its runner has got to.
func (d *Dispatcher) carry(ctx context.Context, held claim) {
	working, stop := context.WithCancelCause(ctx)
	var renewals sync.WaitGroup
	renewals.Go(func() {
		for tick := time.Tick(d.Lease / 4); working.Err() == nil; {
			select {
			case <-working.Done():
			case <-tick:
				if err := d.setLease(working, held, d.Store.Now().Add(d.Lease)); errors.Is(err, errFenced) {
					stop(err)
				}
			}
		}
	})
	err := d.work(working, held)
	if working.Err() != nil && err != nil {
		err = context.Cause(working)
	}
	stop(nil)
	renewals.Wait()
	switch {
	case err == nil:
	case ctx.Err() != nil:
		d.Log.Info("leaving a run to the next server", "run", held.runID)
		brief, cancel := context.WithTimeout(context.WithoutCancel(ctx), 2*time.Second)
		defer cancel()
		_ = d.setLease(brief, held, 0)
	case errors.Is(err, errFenced):
		d.Log.Warn("another replica has taken a run over, or it was forced to end", "run", held.runID)
	default:
		d.Log.Error("carrying a run", "run", held.runID, "error", err)
	}
}
