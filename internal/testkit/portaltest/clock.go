package portaltest

import (
	"context"
	"log/slog"
	"maps"
	"sync/atomic"
	"time"

	"github.com/samber/lo"
	"github.com/stretchr/testify/assert"

	"github.com/stackyard-dev/stackyard/internal/executor"
	"github.com/stackyard-dev/stackyard/internal/executor/process"
	"github.com/stackyard-dev/stackyard/internal/portal/server"
	"github.com/stackyard-dev/stackyard/internal/testkit"
)

// Clock is a portal's time, which a test can set. It keeps running afterwards, so that retries still fall due.
type Clock struct{ ahead atomic.Int64 }

// Now returns the clock's time.
func (c *Clock) Now() time.Time { return time.Now().Add(time.Duration(c.ahead.Load())) }

// Set sets the clock.
func (c *Clock) Set(to time.Time) { c.ahead.Store(int64(time.Until(to))) }

// Advance moves the clock forward.
func (c *Clock) Advance(by time.Duration) { c.ahead.Add(int64(by)) }

// ServeOnClock is Serve inside the test's own process, on a clock that the test sets. Runners are still the real binary.
func (w *World) ServeOnClock() *Clock {
	w.T.Helper()
	clock, log, address := &Clock{}, testkit.NewScreen(w.T), testkit.FreeAddress(w.T)
	settings := server.Settings{
		Storage: w.storage(), Catalog: w.Path("catalog.yaml"), Listen: address, AdminToken: testkit.AdminToken,
		Runners: machineRunners{w.runners(), maps.Clone(w.Env)}, Clock: clock.Now,
		Workers: server.WorkersDefault, Lease: server.LeaseDefault, MaxBody: server.MaxBodyDefault,
		Log: slog.New(slog.NewTextHandler(log, nil)), Out: log,
	}
	ended := make(chan error, 1)
	go func() {
		defer log.End()
		ended <- server.Run(w.T.Context(), settings)
	}()
	w.T.Cleanup(func() {
		if assert.NoError(w.T, <-ended); w.T.Failed() {
			w.T.Logf("the portal's log:\n%s", log)
		}
	})
	log.Await("Stackyard is serving")
	w.connect("http://" + address)
	w.Env["STACKYARD_URL"], w.Env["STACKYARD_TOKEN"] = w.URL, testkit.AdminToken
	return clock
}

// machineRunners give each runner the machine's variables, which it would inherit from a server's own process.
type machineRunners struct {
	process.Runners
	env map[string]string
}

func (r machineRunners) Start(ctx context.Context, handle string, launch executor.Launch) error {
	launch.Env = lo.Assign(r.env, launch.Env)
	return r.Runners.Start(ctx, handle, launch)
}
