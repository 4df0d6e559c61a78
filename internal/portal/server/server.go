// Package server puts a portal together from its settings, and serves it over HTTP.
package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/url"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/stackyard-dev/stackyard/internal/archive"
	"github.com/stackyard-dev/stackyard/internal/cache"
	"github.com/stackyard-dev/stackyard/internal/executor"
	"github.com/stackyard-dev/stackyard/internal/portal"
	"github.com/stackyard-dev/stackyard/internal/portal/api"
	"github.com/stackyard-dev/stackyard/internal/portal/auth"
	"github.com/stackyard-dev/stackyard/internal/portal/catalog"
	"github.com/stackyard-dev/stackyard/internal/portal/rollout"
	"github.com/stackyard-dev/stackyard/internal/portal/signon"
	"github.com/stackyard-dev/stackyard/internal/portal/store"
	"github.com/stackyard-dev/stackyard/internal/portal/web"
	"github.com/stackyard-dev/stackyard/internal/source"
)

// The defaults of Settings.
const (
	ListenDefault  = "127.0.0.1:8080"
	WorkersDefault = 4
	LeaseDefault   = 20 * time.Second
	DrainDefault   = 20 * time.Second
	MaxBodyDefault = 1 << 20
)

const headerTimeout = 10 * time.Second

// Settings are the flags and environment of `stackyard serve`.
type Settings struct {
	Storage
	// Catalog is empty for the built-in starters.
	Catalog string
	Listen  string
	// MetricsListen is empty for no metrics.
	MetricsListen string
	// URL and RunnerURL default to the address of Listen.
	URL, RunnerURL string
	// Backend defaults to the state folder in the home folder.
	Backend    string
	AdminToken string
	Runners    executor.Runners
	// Unconfined is the reason why runners cannot be confined, or nil.
	// Run returns it if the portal has teams or sign-on, since their runners could read the portal's files.
	Unconfined error
	// SignOn is nil without OIDC.
	SignOn       *signon.Provider
	Workers      int
	Lease, Drain time.Duration
	MaxBody      int64

	// Clock is nil for the real time.
	Clock func() time.Time
	Log   *slog.Logger
	// Out gets the message that says where to sign in.
	Out io.Writer
}

// Run serves until ctx ends, and then shuts down gracefully.
func Run(ctx context.Context, settings Settings) error {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", settings.Listen)
	if err != nil {
		return fmt.Errorf("%w; choose another address with --listen, such as 127.0.0.1:8081", err)
	}
	defer func() { _ = listener.Close() }()
	options, err := settings.portalOptions(ctx, ownURL(listener))
	if err != nil {
		return err
	}
	if settings.Unconfined != nil && (settings.SignOn != nil || portal.HasTeams(options.Catalog.Current())) {
		options.Catalog.Close()
		return settings.Unconfined
	}
	if options.Store, options.Keys, err = settings.Open(ctx); err != nil {
		return err
	}
	defer func() { _ = options.Store.Close() }()
	if settings.Clock != nil {
		options.Store.Clock = settings.Clock
	}
	measured := newMetrics()
	options.Observe = measured.observeRunner
	p, err := portal.New(ctx, options)
	if err != nil {
		return err
	}
	rollouts := rollout.New(p, options.Store)
	stopMetrics, err := settings.serveMetrics(ctx, p, measured)
	if err != nil {
		return err
	}
	defer stopMetrics()
	if settings.SignOn != nil {
		settings.SignOn.PortalURL = p.URL()
	}
	// Requests outlast ctx, since the runners that are draining still need the gate, and people still watch them.
	requests, endRequests := context.WithCancel(context.WithoutCancel(ctx))
	defer endRequests()
	server := &http.Server{
		Handler:           measured.measure(settings.handler(ctx, p, rollouts, options.Store)),
		BaseContext:       func(net.Listener) context.Context { return requests },
		ReadHeaderTimeout: headerTimeout, IdleTimeout: 2 * time.Minute, MaxHeaderBytes: 64 << 10,
		ErrorLog: slog.NewLogLogger(settings.Log.Handler(), slog.LevelWarn),
	}
	serving, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	go func() { stop(server.Serve(listener)) }()
	if err := settings.announce(ctx, p); err != nil {
		return errors.Join(err, server.Close())
	}
	defer context.AfterFunc(ctx, func() {
		settings.Log.Info("stopping, once the runs in progress have ended", "at_most", settings.Drain.String())
	})()
	go cache.KeepTrimmed(serving, settings.Home, settings.Log)
	p.Serve(serving, rollouts.Task())

	brief, cancel := context.WithTimeout(context.WithoutCancel(ctx), 5*time.Second)
	defer cancel()
	// Ordinary requests get a moment to end by themselves. Streams of events never do.
	defer time.AfterFunc(time.Second, endRequests).Stop()
	if server.Shutdown(brief) != nil {
		_ = server.Close()
	}
	if ctx.Err() != nil {
		return nil
	}
	return context.Cause(serving)
}

func (s Settings) portalOptions(ctx context.Context, own string) (portal.Options, error) {
	limits, err := archive.LimitsFromEnv()
	if err != nil {
		return portal.Options{}, err
	}
	homeBackend := url.URL{Scheme: "file", Path: s.Home.State()}
	options := portal.Options{
		Sources: &source.Store{Dir: s.Home.Sources(), Limits: limits}, Runners: s.Runners, Log: s.Log,
		URL: strings.TrimRight(cmp.Or(s.URL, own), "/"), RunnerURL: strings.TrimRight(cmp.Or(s.RunnerURL, own), "/"),
		Backend: cmp.Or(s.Backend, homeBackend.String()), AdminToken: s.AdminToken, Workers: s.Workers, Lease: s.Lease, Drain: s.Drain,
	}
	if s.Backend == "" {
		if err := os.MkdirAll(s.Home.State(), 0o700); err != nil {
			return options, fmt.Errorf("%w; set STACKYARD_HOME to a writable folder", err)
		}
	}
	options.Catalog, err = catalog.Open(ctx, catalog.Options{File: s.Catalog, Sources: options.Sources, Log: s.Log})
	return options, err
}

// ownURL returns the URL at which this machine reaches a listener.
func ownURL(listener net.Listener) string {
	address := listener.Addr().(*net.TCPAddr)
	host := address.IP.String()
	if address.IP.IsUnspecified() {
		host = "127.0.0.1"
	}
	return "http://" + net.JoinHostPort(host, strconv.Itoa(address.Port))
}

func (s Settings) announce(ctx context.Context, p *portal.Portal) error {
	if s.AdminToken != "" && len(s.AdminToken) < auth.UnguessableLength {
		s.Log.Warn("STACKYARD_ADMIN_TOKEN is short enough to guess; `openssl rand -hex 24` makes a good one")
	}
	if s.SignOn != nil {
		// With sign-on, print no sign-in link: reading a replica's log must not make someone an administrator.
		_, err := fmt.Fprintf(s.Out, "Stackyard is serving at %s\n", p.URL())
		return err
	}
	link, err := p.Auth.SignInLink(ctx)
	if err == nil {
		_, err = fmt.Fprintf(s.Out, "Stackyard is serving. Sign in with this link, which works once, within an hour:\n\n  %s\n\n", link)
	}
	return err
}

// handler routes all requests. Once ctx ends, /readyz reports that the server is stopping.
func (s Settings) handler(ctx context.Context, p *portal.Portal, rollouts *rollout.Service, db *store.Store) http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "ok\n") })
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, r *http.Request) {
		brief, cancel := context.WithTimeout(r.Context(), 5*time.Second)
		defer cancel()
		if ctx.Err() != nil {
			http.Error(w, "stopping", http.StatusServiceUnavailable)
		} else if err := db.Ping(brief); err != nil {
			s.Log.Warn("the database does not answer", "error", err)
			http.Error(w, "the database does not answer", http.StatusServiceUnavailable)
		} else {
			_, _ = io.WriteString(w, "ok\n")
		}
	})
	mux.Handle(portal.GatePath, gate(p, s.Log))
	mux.Handle("/api/", api.New(p, rollouts, s.Log))
	mux.Handle("/", web.New(p, rollouts, web.Options{SignOn: s.SignOn, Log: s.Log}))
	return http.MaxBytesHandler(mux, s.MaxBody)
}
