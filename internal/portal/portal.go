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
	"github.com/stackyard-dev/stackyard/internal/portal/auth"
	"github.com/stackyard-dev/stackyard/internal/portal/catalog"
	"github.com/stackyard-dev/stackyard/internal/portal/dispatch"
	"github.com/stackyard-dev/stackyard/internal/portal/outbox"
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
	releases   sync.Map
	dispatcher *dispatch.Dispatcher
	sender     *outbox.Sender
	listeners  []Listener
	// reviewedSettings is the digest of the settings that followSettings last went through.
	reviewedSettings string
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
	p := &Portal{People: people, options: options, store: options.Store, log: options.Log}
	p.sender = &outbox.Sender{Store: p.store, Catalog: p.Catalog, Lease: options.Lease, TempDir: options.Sources.TempDir(), Log: p.log}
	p.dispatcher, err = dispatch.New(ctx, dispatch.Options{
		Store: p.store, Runners: options.Runners, Log: p.log, Observe: options.Observe,
		Workers: options.Workers, Lease: options.Lease, Drain: options.Drain,
	}, claimRules{p})
	return p, err
}

// Job is work that every replica repeats.
type Job struct {
	// Doing names it in the log.
	Doing string
	Every time.Duration
	Do    func(context.Context) error
}

// Jobs are the portal's own.
func (p *Portal) Jobs() []Job {
	return []Job{
		{"following schedules", time.Second, p.followSchedules},
		{"following the catalog's settings", time.Second, p.followSettings},
		{"looking for deliveries", 500 * time.Millisecond, p.sender.SendDue},
		{"removing what runners left", time.Minute, p.dispatcher.RemoveSpentRunners},
		{"tidying up", 10 * time.Minute, p.tidy},
	}
}

// Serve carries out runs, its own jobs and any others until ctx ends.
// Runners that outlast the drain go on, and the next server to look re-attaches to them.
func (p *Portal) Serve(ctx context.Context, others ...Job) {
	var loops sync.WaitGroup
	loops.Go(func() { p.options.Catalog.Run(ctx) })
	loops.Go(func() { p.dispatcher.Run(ctx) })
	for _, job := range append(p.Jobs(), others...) {
		loops.Go(func() { p.repeat(ctx, job) })
	}
	loops.Wait()
	p.sender.Wait()
}

// Step carries the next run through one phase, for a caller that does not Serve. It reports whether there was one.
func (p *Portal) Step(ctx context.Context) (bool, error) { return p.dispatcher.Step(ctx) }

func (p *Portal) repeat(ctx context.Context, job Job) {
	for wait := time.Duration(0); executor.Pause(ctx, wait) == nil; {
		wait = job.Every
		if err := job.Do(ctx); err != nil && ctx.Err() == nil {
			p.log.Error(job.Doing, "error", err)
			wait = max(wait, 5*time.Second)
		}
	}
}

// URL is where people reach the portal, with no slash at the end.
func (p *Portal) URL() string { return p.options.URL }

// Now is the time by the portal's clock.
func (p *Portal) Now() time.Time { return p.store.Clock() }

// Catalog gives the present one.
func (p *Portal) Catalog() *catalog.Catalog { return p.options.Catalog.Current() }

func (p *Portal) runURL(id int64) string { return fmt.Sprintf("%s/runs/%d", p.URL(), id) }
