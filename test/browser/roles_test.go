package browser_test

import (
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stackyard-dev/stackyard/internal/portal/web"
	"github.com/stackyard-dev/stackyard/internal/testkit"
)

// Each role but admin is a group of the guardrails.
var (
	members   = []string{"viewer", "creator", "editor", "approver", "destroyer", "revealer", "lead"}
	strangers = []string{"nobody", "outsider", "releaser"}
	everyone  = slices.Concat(members, strangers)
)

// access is what one request gets. An administrator is always allowed.
type access struct {
	route   string
	allowed []string
	// status is for those who are allowed. Most requests are wrong on purpose, so that they change nothing for the next role.
	status int
	form   url.Values
	// subject picks the path's ID, where the route's usual one will not do.
	subject string
}

func only(roles ...string) []string { return append(roles, "lead") }

var openRoutes = map[string]int{
	"GET /static/{file}": 200, "GET /signin": 200, "POST /signin": 401, "GET /signin/start": 303, "GET /signin/callback": 401,
}

var longComment = url.Values{"comment": {strings.Repeat("x", 3000)}}

// ofTheTeam are not found by those outside the team, and forbidden to the members who lack the right.
var ofTheTeam = []access{
	{route: "GET /templates/{name}", allowed: members, status: 200},
	{route: "GET /templates/{name}/new", allowed: only("creator"), status: 200},
	{route: "POST /templates/{name}/new", allowed: only("creator"), status: 422},
	{route: "GET /instances/{name}", allowed: members, status: 200},
	{route: "GET /instances/{name}/history", allowed: members, status: 200},
	{route: "GET /instances/{name}/manage", allowed: members, status: 200},
	{route: "GET /instances/{name}/edit", allowed: only("editor"), status: 200},
	{route: "POST /instances/{name}/edit", allowed: only("editor"), status: 422, form: url.Values{"parameters.replicas": {"99"}}},
	{route: "POST /instances/{name}/unprotect", allowed: only("destroyer"), status: 303},
	{route: "GET /instances/{name}/destroy", allowed: only("destroyer"), status: 200},
	{route: "POST /instances/{name}/destroy", allowed: only("destroyer"), status: 422},
	{route: "POST /instances/{name}/reveal", allowed: only("revealer"), status: 200},
	{route: "POST /instances/{name}/retry", allowed: only("editor"), status: 422, form: url.Values{"from": {"99"}}},
	{route: "POST /instances/{name}/refresh", allowed: only("editor"), status: 303},
	{route: "POST /instances/{name}/drift", allowed: only("editor"), status: 303},
	{route: "POST /instances/{name}/export", allowed: only("revealer"), status: 303},
	{route: "GET /instances/{name}/resource?resource=note", allowed: members, status: 200},
	{route: "POST /instances/{name}/replace", allowed: only(), status: 303, form: url.Values{"resource": {"note"}}},
	{route: "POST /instances/{name}/repair-drift", allowed: only("editor"), status: 303},
	{route: "GET /instances/{name}/repair", status: 200},
	{route: "POST /instances/{name}/repair", status: 303},
	{route: "POST /instances/{name}/unlock", status: 303},
	{route: "POST /instances/{name}/extend", allowed: only("editor"), status: 303},
	{route: "POST /instances/{name}/transfer", allowed: only(), status: 422},
	{route: "POST /instances/{name}/protect", allowed: only("editor"), status: 303},
	{route: "POST /instances/{name}/share", allowed: only(), status: 422},
	{route: "POST /instances/{name}/unshare", allowed: only("editor"), status: 422},
	{route: "POST /instances/{name}/forget", status: 422},
	{route: "GET /runs/{id}", allowed: members, status: 200},
	{route: "GET /runs/{id}/events", allowed: members, status: 200},
	{route: "GET /runs/{id}/log", allowed: members, status: 200},
	{route: "POST /runs/{id}/confirm", allowed: only("editor"), status: 303},
	{route: "POST /runs/{id}/cancel", allowed: only("editor"), status: 409},
	{route: "POST /runs/{id}/end", status: 303},
	{route: "POST /runs/{id}/kill", allowed: only("editor"), status: 409},
	{route: "POST /runs/{id}/approve", allowed: only("approver"), status: 409},
	{route: "POST /runs/{id}/reject", allowed: only("approver"), status: 409},
	{route: "POST /runs/{id}/project", allowed: only("revealer"), status: 200, subject: "export"},
	{route: "POST /runs/{id}/passphrase", allowed: only("revealer"), status: 200, subject: "export"},

	{route: "GET /runs/{id}", allowed: append([]string{"releaser"}, members...), status: 200, subject: "gated"},
	{route: "GET /runs/{id}/events", allowed: append([]string{"releaser"}, members...), status: 200, subject: "gated"},
	{route: "POST /runs/{id}/approve", allowed: []string{"releaser"}, status: 422, subject: "gated", form: longComment},
	{route: "POST /runs/{id}/reject", allowed: []string{"releaser"}, status: 422, subject: "gated", form: longComment},
}

// ofThePortal are forbidden to all who are not allowed.
var ofThePortal = []access{
	{route: "GET /{$}", allowed: everyone, status: 200},
	{route: "GET /instances", allowed: everyone, status: 200},
	{route: "GET /approvals", allowed: everyone, status: 200},
	{route: "GET /runs", allowed: everyone, status: 200},
	{route: "GET /fleet", allowed: everyone, status: 200},
	{route: "GET /audit", allowed: everyone, status: 200},
	{route: "GET /audit.csv", allowed: everyone, status: 200},
	{route: "GET /audit.json", allowed: everyone, status: 200},
	{route: "GET /tokens", allowed: everyone, status: 200},
	{route: "POST /tokens", allowed: everyone, status: 422},
	{route: "POST /tokens", status: 422, form: url.Values{"groups": {"platform"}}},
	{route: "POST /tokens/{id}/revoke", status: 303, subject: "token"},
	{route: "GET /templates/{name}/adopt", status: 200},
	{route: "POST /templates/{name}/adopt", status: 422},
	{route: "GET /health", status: 200},
	{route: "GET /rollouts", status: 200},
	{route: "POST /rollouts", status: 422, form: url.Values{"template": {"service"}, "target": {"nowhere"}}},
	{route: "GET /rollouts/{id}", status: 200},
	{route: "POST /rollouts/{id}/start", status: 409},
	{route: "POST /rollouts/{id}/pause", status: 409},
	{route: "POST /rollouts/{id}/resume", status: 409},
	{route: "POST /rollouts/{id}/cancel", status: 409},
	{route: "POST /signout", allowed: everyone, status: 303},
}

func TestTheTableHasEveryRoute(t *testing.T) {
	listed := slices.Collect(maps.Keys(openRoutes))
	for _, row := range slices.Concat(ofTheTeam, ofThePortal) {
		route, _, _ := strings.Cut(row.route, "?")
		listed = append(listed, route)
	}
	slices.Sort(listed)
	require.ElementsMatch(t, web.Routes(), slices.Compact(listed))
}

// subjects are what the routes' paths name.
type subjects map[string]string

func (s subjects) request(row access) (method, path string) {
	method, path, _ = strings.Cut(row.route, " ")
	subject := row.subject
	if subject == "" {
		subject = strings.Split(path, "/")[1]
	}
	return method, strings.NewReplacer("{$}", "", "{file}", "portal.css", "{name}", s[subject], "{id}", s[subject]).Replace(path)
}

func prepareSubjects(w *world, admin *client, gate *testkit.Gate) subjects {
	id := func(p *page) string { return p.path[strings.LastIndex(p.path, "/")+1:] }
	lead := w.member("lead")
	s := subjects{"templates": "service", "instances": "private-dev"}
	s["runs"] = id(lead.create("service", fields{"name": "private-dev"}).shows("Succeeded"))
	s["export"] = id(lead.get("/instances/private-dev/manage").press("Export").rested().shows("The project is ready."))
	s["gated"] = id(lead.create("service", fields{"name": "gated-prod", "target": "prod"}).shows("Awaiting approval"))
	_, after, _ := strings.Cut(admin.get("/tokens").press("Make a token", fields{"name": "private-token"}).body, `action="/tokens/`)
	s["token"], _, _ = strings.Cut(after, "/")

	// With the only worker held, what the table queues never runs.
	lead.get("/templates/service/new").press("Create without a preview", fields{"name": "private-blocker", "parameters.gate": gate.URL})
	gate.Await()
	w.publish("v1.1.0")
	s["rollouts"] = id(admin.get("/rollouts").press("Preview the fleet", fields{"version": "v1.1.0"}).press("Cancel the rollout").shows("Cancelled"))
	return s
}

func TestEveryRouteAgainstEveryRole(t *testing.T) {
	w := newWorld(t, "service", serviceEntry+guardrails).serveWithSignOn("--workers", "1")
	gate := testkit.NewGate(t)
	defer w.Server.Stop()
	defer gate.Open()
	s := prepareSubjects(w, w.member("platform"), gate)
	rows := slices.Concat(ofTheTeam, ofThePortal)

	anonymous := w.stranger().staying()
	for route, status := range openRoutes {
		method, path := s.request(access{route: route})
		assert.Equal(t, status, anonymous.send(method, path, nil).status, route)
	}
	for _, row := range rows {
		method, path := s.request(row)
		got := anonymous.send(method, path, row.form)
		assert.Equal(t, http.StatusSeeOther, got.status, row.route)
		assert.Regexp(t, `^/signin($|\?next=)`, got.header.Get("Location"), row.route)
	}

	for _, role := range append([]string{"platform"}, everyone...) {
		c := w.member(role).staying()
		csrf := c.csrf()
		for i, row := range rows {
			method, path := s.request(row)
			form := url.Values{"csrf": {csrf}}
			maps.Copy(form, row.form)
			if method == http.MethodPost && role == "platform" {
				requireNoForgery(t, c, path, form)
			}
			want := http.StatusForbidden
			if role == "platform" || slices.Contains(row.allowed, role) {
				want = row.status
			} else if row.subject == "token" || i < len(ofTheTeam) && slices.Contains(strangers, role) {
				want = http.StatusNotFound
			}
			got := c.send(method, path, form)
			assert.Equal(t, want, got.status, "%s: %s %s", role, method, path)
			// A form holds no secret, and the browser's Back must find it as it was left.
			isForm := strings.Contains(got.body, `id="form" method="post" action="`+path+`"`) && got.header.Get("Cache-Control") == "private, no-cache"
			assert.True(t, isForm || got.header.Get("Cache-Control") == "no-store", row.route)
			assert.Contains(t, got.header.Get("Content-Security-Policy"), "default-src 'none'; script-src 'self';", row.route)
			if slices.Contains(strangers, role) && !strings.Contains(path, "private-") {
				assert.NotContains(t, got.body, "private-", "%s: %s", role, row.route)
			}
			if role == "nobody" || role == "outsider" {
				assert.NotContains(t, got.body, "gated-prod", "%s: %s", role, row.route)
			}
		}
	}
}

func requireNoForgery(t *testing.T, c *client, path string, form url.Values) {
	t.Helper()
	const refused = "came from another site"
	for _, token := range []string{"", "0123456789abcdef0123456789abcdef"} {
		forged := maps.Clone(form)
		forged.Set("csrf", token)
		c.send(http.MethodPost, path, forged).has(http.StatusForbidden).shows(refused)
	}
	c.send(http.MethodPost, path, form, "Sec-Fetch-Site", "same-site").has(http.StatusForbidden).shows(refused)
	c.send(http.MethodPost, path, form, "Origin", "http://elsewhere.test").has(http.StatusForbidden).shows(refused)
}
