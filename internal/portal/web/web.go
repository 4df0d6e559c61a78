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
	// secure means that people reach the portal over HTTPS.
	secure  bool
	origins *http.CrossOriginProtection
	pages   func() map[string]*template.Template
}

type route struct {
	pattern string
	serve   func(*pageRequest) error
}

// openRoutes need no session. They are only what signing in needs.
var openRoutes = []route{
	{"GET /static/{file}", (*pageRequest).asset},
	{"GET /signin", (*pageRequest).signInPage},
	{"POST /signin", (*pageRequest).signIn},
	{"GET /signin/start", (*pageRequest).startSignOn},
	{"GET " + signon.CallbackPath, (*pageRequest).finishSignOn},
}

var sessionRoutes = []route{
	{"POST /signout", (*pageRequest).signOut},

	{"GET /{$}", (*pageRequest).catalogPage},
	{"GET /templates/{name}", (*pageRequest).templatePage},
	{"GET /templates/{name}/new", (*pageRequest).createPage},
	{"POST /templates/{name}/new", (*pageRequest).create},
	{"GET /templates/{name}/adopt", (*pageRequest).adoptPage},
	{"POST /templates/{name}/adopt", (*pageRequest).adopt},

	{"GET /instances", (*pageRequest).instancesPage},
	{"GET /instances/{name}", (*pageRequest).instancePage},
	{"GET /instances/{name}/history", (*pageRequest).historyPage},
	{"GET /instances/{name}/manage", (*pageRequest).managePage},
	{"GET /instances/{name}/edit", (*pageRequest).editPage},
	{"POST /instances/{name}/edit", (*pageRequest).edit},
	{"GET /instances/{name}/destroy", (*pageRequest).destroyPage},
	{"POST /instances/{name}/destroy", (*pageRequest).destroy},
	{"POST /instances/{name}/reveal", (*pageRequest).reveal},
	{"POST /instances/{name}/retry", (*pageRequest).retry},
	{"GET /instances/{name}/resource", (*pageRequest).resourcePage},
	{"POST /instances/{name}/replace", (*pageRequest).replace},
	{"GET /instances/{name}/repair", (*pageRequest).repairPage},
	{"POST /instances/{name}/repair", (*pageRequest).repair},
	{"POST /instances/{name}/repair-drift", (*pageRequest).repairDrift},
	{"POST /instances/{name}/refresh", queue((*portal.Portal).Refresh)},
	{"POST /instances/{name}/drift", queue((*portal.Portal).CheckDrift)},
	{"POST /instances/{name}/export", queue((*portal.Portal).Export)},
	{"POST /instances/{name}/unlock", queue((*portal.Portal).Unlock)},
	{"POST /instances/{name}/extend", (*pageRequest).extend},
	{"POST /instances/{name}/transfer", (*pageRequest).transfer},
	{"POST /instances/{name}/protect", (*pageRequest).protect},
	{"POST /instances/{name}/unprotect", (*pageRequest).unprotect},
	{"POST /instances/{name}/share", (*pageRequest).share},
	{"POST /instances/{name}/unshare", (*pageRequest).unshare},
	{"POST /instances/{name}/forget", (*pageRequest).forget},

	{"GET /approvals", (*pageRequest).approvalsPage},
	{"GET /runs", (*pageRequest).runsPage},
	{"GET /runs/{id}", (*pageRequest).runPage},
	{"GET /runs/{id}/events", (*pageRequest).streamRun},
	{"GET /runs/{id}/log", (*pageRequest).downloadLog},
	{"POST /runs/{id}/confirm", (*pageRequest).confirm},
	{"POST /runs/{id}/cancel", runAction((*portal.Portal).CancelGently)},
	{"POST /runs/{id}/kill", runAction((*portal.Portal).Cancel)},
	{"POST /runs/{id}/end", runAction((*portal.Portal).End)},
	{"POST /runs/{id}/approve", decide((*portal.Portal).Approve)},
	{"POST /runs/{id}/reject", decide((*portal.Portal).Reject)},
	{"POST /runs/{id}/project", (*pageRequest).downloadProject},
	{"POST /runs/{id}/passphrase", (*pageRequest).passphrasePage},

	{"GET /fleet", (*pageRequest).fleetPage},
	{"GET /rollouts", (*pageRequest).rolloutsPage},
	{"POST /rollouts", (*pageRequest).previewRollout},
	{"GET /rollouts/{id}", (*pageRequest).rolloutPage},
	{"POST /rollouts/{id}/start", (*pageRequest).startRollout},
	{"POST /rollouts/{id}/pause", rolloutAction((*rollout.Service).PauseRollout)},
	{"POST /rollouts/{id}/resume", (*pageRequest).resumeRollout},
	{"POST /rollouts/{id}/cancel", rolloutAction((*rollout.Service).CancelRollout)},

	{"GET /tokens", (*pageRequest).tokensPage},
	{"POST /tokens", (*pageRequest).createToken},
	{"POST /tokens/{id}/revoke", (*pageRequest).revokeToken},
	{"GET /audit", (*pageRequest).auditPage},
	{"GET /audit.csv", (*pageRequest).auditCSV},
	{"GET /audit.json", (*pageRequest).auditJSON},
	{"GET /health", (*pageRequest).healthPage},
}

// Routes lists every route as "METHOD /pattern".
func Routes() (patterns []string) {
	for _, routes := range [][]route{openRoutes, sessionRoutes} {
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
	// Trust the portal's own URL, since a proxy may rewrite the Host header that an origin is otherwise compared with.
	if err := s.origins.AddTrustedOrigin(p.URL()); err != nil {
		s.Log.Warn("the portal's URL is not an origin", "error", err)
	}
	mux := http.NewServeMux()
	for _, route := range openRoutes {
		mux.Handle(route.pattern, s.handler(route.serve))
	}
	for _, route := range sessionRoutes {
		mux.Handle(route.pattern, s.handler(requireSession(route.serve)))
	}
	mux.Handle("/", s.handler(requireSession(func(*pageRequest) error { return errNoPage })))
	return mux
}

func (s *site) handler(serve func(*pageRequest) error) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		header := w.Header()
		header.Set("Content-Security-Policy", contentSecurityPolicy)
		header.Set("Cache-Control", "no-store")
		header.Set("X-Content-Type-Options", "nosniff")
		header.Set("Referrer-Policy", "same-origin")
		header.Set("Cross-Origin-Resource-Policy", "same-origin")
		req := &pageRequest{site: s, w: w, r: r, ctx: r.Context()}
		err := req.readForm()
		if err == nil {
			err = serve(req)
		}
		if err != nil {
			req.fail(err)
		}
	})
}
