// Package web is the portal's pages: a thin view of package portal, which holds every rule and checks every right.
package web

import (
	"html/template"
	"log/slog"
	"net/http"
	"strings"
	"sync"

	"github.com/stackyard-dev/stackyard/internal/portal"
	"github.com/stackyard-dev/stackyard/internal/portal/rollout"
	"github.com/stackyard-dev/stackyard/internal/portal/signon"
)

const contentSecurityPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"form-action 'self'; base-uri 'none'; frame-ancestors 'none'"

// Options are the pages' parts.
type Options struct {
	// SignOn is nil without single sign-on.
	SignOn *signon.Provider
	Log    *slog.Logger
}

type site struct {
	portal   *portal.Portal
	rollouts *rollout.Service
	Options
	// secure says that people reach the portal over HTTPS.
	secure  bool
	origins *http.CrossOriginProtection
	pages   func() map[string]*template.Template
}

type route struct {
	pattern string
	serve   func(*visit) error
}

// openRoutes are all that signing in takes.
var openRoutes = []route{
	{"GET /static/{file}", (*visit).asset},
	{"GET /signin", (*visit).signInPage},
	{"POST /signin", (*visit).signIn},
	{"GET /signin/start", (*visit).startSignOn},
	{"GET " + signon.CallbackPath, (*visit).finishSignOn},
}

var guardedRoutes = []route{
	{"POST /signout", (*visit).signOut},

	{"GET /{$}", (*visit).catalogPage},
	{"GET /templates/{name}", (*visit).templatePage},
	{"GET /templates/{name}/new", (*visit).createPage},
	{"POST /templates/{name}/new", (*visit).create},
	{"GET /templates/{name}/adopt", (*visit).adoptPage},
	{"POST /templates/{name}/adopt", (*visit).adopt},

	{"GET /instances", (*visit).instancesPage},
	{"GET /instances/{name}", (*visit).instancePage},
	{"GET /instances/{name}/history", (*visit).historyPage},
	{"GET /instances/{name}/manage", (*visit).managePage},
	{"GET /instances/{name}/edit", (*visit).editPage},
	{"POST /instances/{name}/edit", (*visit).edit},
	{"GET /instances/{name}/destroy", (*visit).destroyPage},
	{"POST /instances/{name}/destroy", (*visit).destroy},
	{"POST /instances/{name}/reveal", (*visit).reveal},
	{"POST /instances/{name}/retry", (*visit).retry},
	{"GET /instances/{name}/resource", (*visit).resourcePage},
	{"POST /instances/{name}/replace", (*visit).replace},
	{"GET /instances/{name}/repair", (*visit).repairPage},
	{"POST /instances/{name}/repair", (*visit).repair},
	{"POST /instances/{name}/repair-drift", (*visit).repairDrift},
	{"POST /instances/{name}/refresh", queue((*portal.Portal).Refresh)},
	{"POST /instances/{name}/drift", queue((*portal.Portal).CheckDrift)},
	{"POST /instances/{name}/export", queue((*portal.Portal).Export)},
	{"POST /instances/{name}/unlock", queue((*portal.Portal).Unlock)},
	{"POST /instances/{name}/extend", (*visit).extend},
	{"POST /instances/{name}/transfer", (*visit).transfer},
	{"POST /instances/{name}/protect", (*visit).protect},
	{"POST /instances/{name}/unprotect", (*visit).unprotect},
	{"POST /instances/{name}/share", (*visit).share},
	{"POST /instances/{name}/unshare", (*visit).unshare},
	{"POST /instances/{name}/forget", (*visit).forget},

	{"GET /approvals", (*visit).approvalsPage},
	{"GET /runs", (*visit).runsPage},
	{"GET /runs/{id}", (*visit).runPage},
	{"GET /runs/{id}/events", (*visit).streamRun},
	{"GET /runs/{id}/log", (*visit).downloadLog},
	{"POST /runs/{id}/confirm", (*visit).confirm},
	{"POST /runs/{id}/cancel", steerRun((*portal.Portal).CancelGently)},
	{"POST /runs/{id}/kill", steerRun((*portal.Portal).Cancel)},
	{"POST /runs/{id}/end", steerRun((*portal.Portal).End)},
	{"POST /runs/{id}/approve", decide((*portal.Portal).Approve)},
	{"POST /runs/{id}/reject", decide((*portal.Portal).Reject)},
	{"POST /runs/{id}/project", (*visit).downloadProject},
	{"POST /runs/{id}/passphrase", (*visit).passphrasePage},

	{"GET /fleet", (*visit).fleetPage},
	{"GET /rollouts", (*visit).rolloutsPage},
	{"POST /rollouts", (*visit).previewRollout},
	{"GET /rollouts/{id}", (*visit).rolloutPage},
	{"POST /rollouts/{id}/start", (*visit).startRollout},
	{"POST /rollouts/{id}/pause", steerRollout((*rollout.Service).PauseRollout)},
	{"POST /rollouts/{id}/resume", (*visit).resumeRollout},
	{"POST /rollouts/{id}/cancel", steerRollout((*rollout.Service).CancelRollout)},

	{"GET /tokens", (*visit).tokensPage},
	{"POST /tokens", (*visit).createToken},
	{"POST /tokens/{id}/revoke", (*visit).revokeToken},
	{"GET /audit", (*visit).auditPage},
	{"GET /audit.csv", (*visit).auditCSV},
	{"GET /audit.json", (*visit).auditJSON},
	{"GET /health", (*visit).healthPage},
}

// Routes lists every route as "METHOD /pattern".
func Routes() (patterns []string) {
	for _, routes := range [][]route{openRoutes, guardedRoutes} {
		for _, route := range routes {
			patterns = append(patterns, route.pattern)
		}
	}
	return patterns
}

// New returns the pages, to be mounted at "/".
func New(p *portal.Portal, rollouts *rollout.Service, options Options) http.Handler {
	s := &site{portal: p, rollouts: rollouts, Options: options, secure: strings.HasPrefix(p.URL(), "https:"), origins: http.NewCrossOriginProtection()}
	s.pages = sync.OnceValue(func() map[string]*template.Template { return parsePages(p.Now) })
	// A proxy may rewrite the Host header that an origin is otherwise compared with.
	if err := s.origins.AddTrustedOrigin(p.URL()); err != nil {
		s.Log.Warn("the portal's URL is not an origin", "error", err)
	}
	mux := http.NewServeMux()
	for _, route := range openRoutes {
		mux.Handle(route.pattern, s.handler(route.serve))
	}
	for _, route := range guardedRoutes {
		mux.Handle(route.pattern, s.handler(guarded(route.serve)))
	}
	mux.Handle("/", s.handler(guarded(func(*visit) error { return errNoPage })))
	return mux
}

func (s *site) handler(serve func(*visit) error) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		header := w.Header()
		header.Set("Content-Security-Policy", contentSecurityPolicy)
		header.Set("Cache-Control", "no-store")
		header.Set("X-Content-Type-Options", "nosniff")
		header.Set("Referrer-Policy", "same-origin")
		header.Set("Cross-Origin-Resource-Policy", "same-origin")
		v := &visit{site: s, w: w, r: r, ctx: r.Context()}
		err := v.readForm()
		if err == nil {
			err = serve(v)
		}
		if err != nil {
			v.fail(err)
		}
	})
}
