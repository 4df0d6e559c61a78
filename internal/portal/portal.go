// Package portal holds the rules of the no-code portal: who may ask for what, and how each request is carried out.
// The API and the pages are two views of it. Every method that takes a Caller checks that caller's rights.
package portal

import (
	"context"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/stackyard-dev/stackyard/internal/executor"
	"github.com/stackyard-dev/stackyard/internal/git"
	"github.com/stackyard-dev/stackyard/internal/portal/auth"
	"github.com/stackyard-dev/stackyard/internal/portal/catalog"
	"github.com/stackyard-dev/stackyard/internal/portal/store"
	"github.com/stackyard-dev/stackyard/internal/portal/vault"
	"github.com/stackyard-dev/stackyard/internal/source"
)

// Options are a portal's parts and settings.
type Options struct {
	Store   *store.Store
	Keys    vault.Keys
	Catalog *catalog.Watcher
	Sources *source.Store
	Runners executor.Runners
	Log     *slog.Logger
	// Observe is told of each runner that ends, with Succeeded or Failed as its result.
	Observe func(kind, phase, result string, took time.Duration)

	// URL is where people reach the portal, and RunnerURL where runners do.
	URL, RunnerURL string
	// Backend is for targets that name none.
	Backend string
	// AdminToken, if set, is the first administrator's.
	AdminToken string
	// Workers bounds the runs in progress, over all replicas.
	Workers int
	// Lease is how long a silent replica keeps its runs.
	Lease time.Duration
	// Drain is how long Serve waits for the runs in progress, once told to stop.
	Drain time.Duration
}

// Portal is one replica.
type Portal struct {
	options Options
	store   *store.Store
	log     *slog.Logger

	// People signs callers in.
	People *auth.Service
	// releases holds each *catalog.Release that has been read, by ID.
	releases sync.Map
	// committer belongs to the goroutine that works the mirror's queue.
	committer *git.Committer
	// wake spares the dispatcher the wait for its next look at the queue.
	wake chan struct{}
}

// New checks that the keys open the database's secrets.
func New(ctx context.Context, options Options) (*Portal, error) {
	if err := checkKeys(ctx, options.Store, options.Keys); err != nil {
		return nil, err
	}
	people, err := auth.New(ctx, auth.Options{Store: options.Store, Catalog: options.Catalog.Current, URL: options.URL, AdminToken: options.AdminToken})
	if err != nil {
		return nil, err
	}
	p := &Portal{People: people, options: options, store: options.Store, log: options.Log, wake: make(chan struct{}, 1)}
	return p, p.store.Write(ctx, func(tx *store.Tx) error {
		if !p.store.Shared() {
			// No other replica can be holding them.
			if err := tx.ExpireLeases(ctx); err != nil {
				return err
			}
		}
		return nil
	})
}

// Serve carries out runs, schedules, rollouts and deliveries until ctx ends.
// Runners that outlast the drain go on, and the next server to look re-attaches to them.
func (p *Portal) Serve(ctx context.Context) {
	var loops sync.WaitGroup
	loops.Go(func() { p.options.Catalog.Run(ctx) })
	loops.Go(func() { p.dispatch(ctx) })
	loops.Go(func() { p.every(ctx, 250*time.Millisecond, "advancing rollouts", p.advanceRollouts) })
	loops.Go(func() { p.every(ctx, time.Second, "following schedules", p.followSchedules) })
	loops.Go(func() { p.deliverAll(ctx) })
	loops.Go(func() { p.every(ctx, time.Minute, "removing what runners left", p.removeSpentRunners) })
	loops.Go(func() { p.every(ctx, 10*time.Minute, "tidying up", p.tidy) })
	loops.Wait()
}

func (p *Portal) every(ctx context.Context, interval time.Duration, doing string, do func(context.Context) error) {
	for {
		wait := interval
		if err := do(ctx); err != nil && ctx.Err() == nil {
			p.log.Error(doing, "error", err)
			wait = max(interval, 5*time.Second)
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(wait):
		}
	}
}

// URL is where people reach the portal, with no slash at the end.
func (p *Portal) URL() string { return p.options.URL }

// Now is the time by the portal's clock.
func (p *Portal) Now() time.Time { return p.store.Clock() }

func (p *Portal) catalog() *catalog.Catalog { return p.options.Catalog.Current() }

func (p *Portal) runURL(id int64) string { return fmt.Sprintf("%s/runs/%d", p.URL(), id) }
