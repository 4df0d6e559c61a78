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
	// Observe is called for each runner that ends. The result is "succeeded" or "failed".
	Observe func(kind, phase, result string, took time.Duration)

	// URL is where people reach the portal, and RunnerURL where runners do.
	URL, RunnerURL string
	// Backend is the state backend of targets that name none.
	Backend string
	// AdminToken, if set, is the first administrator's API token.
	AdminToken string
	// Workers bounds the runs in progress, over all replicas.
	Workers int
	// Lease is how long a replica keeps its runs after it stops renewing them.
	Lease time.Duration
	// Drain is how long Serve waits for the runs in progress, once told to stop.
	Drain time.Duration
}

// Portal is one replica of the portal.
type Portal struct {
	options Options
	store   *store.Store
	log     *slog.Logger

	// Auth signs callers in.
	Auth *auth.Service
	// releases caches each *catalog.Release that has been loaded, by ID.
	releases   sync.Map
	dispatcher *dispatch.Dispatcher
	sender     *outbox.Sender
	listeners  []Listener
	// checkedSettings is the settingsDigest that recheckSettings last checked the instances against.
	checkedSettings string
}

// New returns a portal. It fails if the keys cannot decrypt the database's secrets.
func New(ctx context.Context, options Options) (*Portal, error) {
	if err := checkKeys(ctx, options.Store, options.Keys); err != nil {
		return nil, err
	}
	people, err := auth.New(ctx, auth.Options{Store: options.Store, Catalog: options.Catalog.Current, URL: options.URL, AdminToken: options.AdminToken})
	if err != nil {
		return nil, err
	}
	p := &Portal{Auth: people, options: options, store: options.Store, log: options.Log}
	p.sender = &outbox.Sender{Store: p.store, Catalog: p.Catalog, Lease: options.Lease, TempDir: options.Sources.TempDir(), Log: p.log}
	p.dispatcher, err = dispatch.New(ctx, dispatch.Options{
		Store: p.store, Runners: options.Runners, Log: p.log, Observe: options.Observe,
		Workers: options.Workers, Lease: options.Lease, Drain: options.Drain,
	}, dispatchRules{p})
	return p, err
}

// Task is background work that every replica repeats.
type Task struct {
	// Name is logged with the task's errors.
	Name     string
	Interval time.Duration
	Do       func(context.Context) error
}

// Tasks returns the portal's own background tasks.
func (p *Portal) Tasks() []Task {
	return []Task{
		{"following schedules", time.Second, p.runSchedules},
		{"following the catalog's settings", time.Second, p.recheckSettings},
		{"looking for deliveries", 500 * time.Millisecond, p.sender.SendDue},
		{"removing what runners left", time.Minute, p.dispatcher.RemoveFinishedRunners},
		{"tidying up", 10 * time.Minute, p.cleanUp},
	}
}

// Serve carries out runs, the portal's tasks and any others until ctx ends.
// Runners that outlast the drain keep running, and the next replica to claim their runs re-attaches to them.
func (p *Portal) Serve(ctx context.Context, others ...Task) {
	var loops sync.WaitGroup
	loops.Go(func() { p.options.Catalog.Run(ctx) })
	loops.Go(func() { p.dispatcher.Run(ctx) })
	for _, job := range append(p.Tasks(), others...) {
		loops.Go(func() { p.repeat(ctx, job) })
	}
	loops.Wait()
	p.sender.Wait()
}

// RunNext carries out one phase of the next queued run, and reports whether there was one. Tests use it in place of Serve.
func (p *Portal) RunNext(ctx context.Context) (bool, error) { return p.dispatcher.RunNext(ctx) }

func (p *Portal) repeat(ctx context.Context, job Task) {
	for wait := time.Duration(0); executor.Pause(ctx, wait) == nil; {
		wait = job.Interval
		if err := job.Do(ctx); err != nil && ctx.Err() == nil {
			p.log.Error(job.Name, "error", err)
			wait = max(wait, 5*time.Second)
		}
	}
}

// URL is where people reach the portal, with no slash at the end.
func (p *Portal) URL() string { return p.options.URL }

// Now is the time by the portal's clock.
func (p *Portal) Now() time.Time { return p.store.Clock() }

// Catalog returns the current catalog.
func (p *Portal) Catalog() *catalog.Catalog { return p.options.Catalog.Current() }

func (p *Portal) runURL(id int64) string { return fmt.Sprintf("%s/runs/%d", p.URL(), id) }
