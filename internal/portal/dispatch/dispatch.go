// Package dispatch claims queued runs under leases, starts a runner for each, and follows it to its end.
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

// queuePoll is how soon a replica notices a run that another replica has queued or abandoned.
const queuePoll = 500 * time.Millisecond

// errFenced means that this replica's claim is no longer the run's latest, so it may not write.
var errFenced = errors.New("the run has passed to another claim")

// Rules is what the dispatcher needs from the portal: what a run does, and what its outcome means.
type Rules interface {
	// Claim changes a queued run's status to running.
	Claim(r *store.Run) error
	// PrepareLaunch gives a run a new runner's handle, and returns the runner's launch.
	// If the run cannot go on, it ends the run and returns nil.
	PrepareLaunch(ctx context.Context, tx *store.Tx, r *store.Run) (*executor.Launch, error)
	// ResultKey returns the key that decrypts the result of the run's current runner.
	ResultKey(ctx context.Context, r *store.Run) ([]byte, error)
	// Finish does the slow part of recording an outcome, and returns a function that does the rest inside a transaction.
	Finish(ctx context.Context, r *store.Run, outcome executor.Outcome) (func(*store.Tx, *store.Run) error, error)
}

// Options are a dispatcher's parts and settings.
type Options struct {
	Store   *store.Store
	Runners executor.Runners
	Log     *slog.Logger
	// Observe is called for each runner that ends. The result is "succeeded" or "failed".
	Observe func(kind, phase, result string, took time.Duration)
	// Workers bounds the runs in progress, over all replicas.
	Workers int
	// Lease is how long a replica keeps its runs after it stops renewing them.
	Lease time.Duration
	// Drain is how long Run waits for the runs in progress, once told to stop.
	Drain time.Duration
}

// Dispatcher carries out runs for one replica.
type Dispatcher struct {
	Options
	rules Rules
	wake  chan struct{}
}

// New returns a dispatcher. On SQLite there is no other replica, so it expires all leases to take over their runs at once.
func New(ctx context.Context, options Options, rules Rules) (d *Dispatcher, err error) {
	if !options.Store.Shared() {
		err = options.Store.Write(ctx, func(tx *store.Tx) error { return tx.ExpireLeases(ctx) })
	}
	return &Dispatcher{Options: options, rules: rules, wake: make(chan struct{}, 1)}, err
}

// Wake makes the dispatcher check the queue now, and not at its next poll.
func (d *Dispatcher) Wake() {
	select {
	case d.wake <- struct{}{}:
	default:
	}
}

// RunNext carries out one phase of the next queued run, and reports whether there was one.
func (d *Dispatcher) RunNext(ctx context.Context) (bool, error) {
	held, err := d.claimNext(ctx)
	if errors.Is(err, store.ErrNotFound) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	if err = d.runPhase(ctx, held); errors.Is(err, errFenced) {
		return true, nil
	}
	return true, err
}

// claim identifies a replica's lease on a run. fence is the fencing token.
type claim struct {
	runID, fence int64
}

// Run claims runs and carries them out until ctx ends. It then waits up to Drain for those in progress.
func (d *Dispatcher) Run(ctx context.Context) {
	runCtx, abandonRuns := context.WithCancel(context.WithoutCancel(ctx))
	defer abandonRuns()
	var inProgress sync.WaitGroup
	for ctx.Err() == nil {
		held, err := d.claimNext(ctx)
		if err == nil {
			inProgress.Go(func() { d.runUnderLease(runCtx, held) })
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
	defer time.AfterFunc(d.Drain, abandonRuns).Stop()
	inProgress.Wait()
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

// writeFenced calls do in a transaction, or returns errFenced if the claim is no longer the run's latest.
func (d *Dispatcher) writeFenced(ctx context.Context, held claim, do func(*store.Tx, *store.Run) error) error {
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
	return d.writeFenced(ctx, held, func(tx *store.Tx, r *store.Run) error {
		r.LeaseUntil = until
		return tx.Put(ctx, r)
	})
}

// runUnderLease carries out one phase of a claimed run, and renews its lease meanwhile.
// After an internal error it simply stops: the lease runs out, and the next claim re-attaches to the runner.
func (d *Dispatcher) runUnderLease(ctx context.Context, held claim) {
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
	err := d.runPhase(working, held)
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
