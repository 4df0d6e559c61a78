package clients_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/samber/lo"
	"github.com/santhosh-tekuri/jsonschema/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stackyard-dev/stackyard/internal/portal"
	"github.com/stackyard-dev/stackyard/internal/portal/auth"
	"github.com/stackyard-dev/stackyard/internal/portal/client"
	"github.com/stackyard-dev/stackyard/internal/portal/model"
	"github.com/stackyard-dev/stackyard/internal/portal/rollout"
	"github.com/stackyard-dev/stackyard/internal/portal/store"
	"github.com/stackyard-dev/stackyard/internal/testkit"
	"github.com/stackyard-dev/stackyard/internal/testkit/portaltest"
)

// Each role but admin is a group of the catalog, or like nobody one that it does not name. An administrator may use every route.
const (
	members  = "viewer creator editor approver destroyer revealer owner"
	everyone = members + " stranger releaser nobody"
)

// access says who gets what from a route.
type access struct {
	route string
	// subject gives what goes into the braces of the route and for % in the body, anew for each role that uses it up.
	subject func() any
	body    string
	// allowed succeed and forbidden get 403. The others get 404, as if there were no such thing.
	allowed, forbidden string
	// shows marks a list, which anyone may ask for, but which has this text only for the allowed.
	shows string
}

// stage is a world with something for each route to act on. Its one worker is held, so no run that is asked for starts.
type stage struct {
	*portaltest.World
	deployment, export, rollout int64
	// gated are runs that wait for approval, by target.
	gated  map[string][]int64
	tokens map[string]model.Token
	// spare are deployed instances that no request has used.
	spare []string
	// doomed are previewed destroys of others.
	doomed []int64
	names  int
}

func newStage(t *testing.T) (s *stage, done func()) {
	s = &stage{World: serveSite(t, "--workers", "1"), gated: map[string][]int64{}, tokens: map[string]model.Token{"admin": {Secret: testkit.AdminToken}}}
	for _, role := range strings.Fields(everyone) {
		s.tokens[role] = s.Member(role, strings.Replace(role, "nobody", "viewer", 1)).Token
	}
	// No token can be made for a group that the catalog lacks, but a group can leave the catalog afterwards.
	nobody := store.Person{ID: "service:" + s.tokens["nobody"].ID, Name: "nobody (service)", GroupNames: []string{"nobody"}}
	require.NoError(t, s.OpenDatabase().Write(t.Context(), func(tx *store.Tx) error { return tx.Put(t.Context(), nobody) }))
	s.deployment = s.Await(s.Order(forShop("store", "dev", nil)), model.RunSucceeded).ID
	s.export = s.Await(lo.Must(s.Export(t.Context(), "store")), model.RunSucceeded).ID
	// An administrator may not approve their own request, so these are another's.
	for _, target := range []string{"staging", "prod"} {
		for range 4 {
			body := fmt.Sprintf(`{"template": "site", "name": %q, "team": "shop", "target": %q}`, s.newName(), target)
			var queued model.Run
			require.NoError(t, json.Unmarshal([]byte(send(s.World, s.tokens["owner"].Secret, "POST /instances", body).body), &queued))
			s.gated[target] = append(s.gated[target], s.Await(queued, model.RunAwaitingApproval).ID)
		}
	}
	s.Publish("v2.0.0", site("second"))
	s.rollout = lo.Must(s.PreviewRollout(t.Context(), model.RolloutRequest{Template: "site"})).ID
	require.Equal(t, model.RolloutPreviewed, lo.Must(s.WaitRollout(t.Context(), s.rollout, nil)).Status)
	for range 9 {
		s.spare = append(s.spare, s.Await(s.Order(forShop(s.newName().(string), "dev", nil)), model.RunSucceeded).Instance)
	}
	for range 3 {
		s.doomed = append(s.doomed, s.Await(s.destroy(s.deployed(), true), model.RunAwaitingConfirmation).ID)
	}

	gate := testkit.NewGate(t)
	holder := s.Order(forShop("holder", "dev", map[string]string{"gate": gate.URL}))
	gate.Await()
	return s, func() { s.clear(holder, gate) }
}

// clear leaves no runner behind.
func (s *stage) clear(holder model.Run, gate *testkit.Gate) {
	ctx := s.T.Context()
	for _, r := range lo.Must(s.Rollouts(ctx)) {
		if r.Active() {
			lo.Must(s.CancelRollout(ctx, r.ID))
		}
	}
	for _, r := range lo.Must(s.Runs(ctx, model.RunQuery{Status: model.RunQueued, Paging: model.Paging{Limit: 500}})).Items {
		lo.Must(s.Cancel(ctx, r.ID))
	}
	gate.Open()
	lo.Must(s.Wait(ctx, holder.ID))
}

func (s *stage) newName() any {
	s.names++
	return fmt.Sprint("fresh-", s.names)
}

// draft is an instance that has never been deployed, and has no open run.
func (s *stage) draft() any {
	queued := s.Order(forShop(s.newName().(string), "dev", nil))
	return lo.Must(s.Cancel(s.T.Context(), queued.ID)).Instance
}

func (s *stage) shared() any {
	require.NoError(s.T, s.Share(s.T.Context(), "store", "data"))
	return "store"
}

func (s *stage) deployed() any { return take(&s.spare) }

func (s *stage) destroy(name any, preview bool) model.Run {
	request := model.DestroyRequest{Confirm: name.(string), RequestOptions: model.RequestOptions{Preview: preview}}
	return lo.Must(s.Destroy(s.T.Context(), request.Confirm, request))
}

func take[T any](from *[]T) T {
	first := (*from)[0]
	*from = (*from)[1:]
	return first
}

func (s *stage) nextGated(target string) func() any {
	return func() any {
		id := s.gated[target][0]
		s.gated[target] = s.gated[target][1:]
		return id
	}
}

func always(subject any) func() any { return func() any { return subject } }

func (s *stage) instanceAccess() []access {
	store := always("store")
	const order = `{"template": "site", "name": "%", "team": "shop"`
	return []access{
		{route: "GET /templates", allowed: members, shows: "shop-only"},
		{route: "GET /templates/{name}", subject: always("shop-only"), allowed: members},
		{route: "GET /places", allowed: members, shows: "shop"},
		{route: "GET /fleet", allowed: members, shows: "site"},
		{route: "GET /instances", allowed: members, shows: "store"},
		{route: "POST /instances", subject: s.newName, body: order + "}", allowed: "creator owner", forbidden: members + " stranger"},
		{route: "POST /adoptions", subject: s.newName, body: order + `, "stack": "site/old"}`, forbidden: everyone},
		{route: "GET /instances/{name}", subject: store, allowed: members},
		{route: "GET /instances/{name}/revisions", subject: store, allowed: members},
		{route: "GET /instances/{name}/form", subject: store, allowed: "editor owner", forbidden: members},
		{route: "PATCH /instances/{name}", subject: store, body: "{}", allowed: "editor owner", forbidden: members},
		{route: "PATCH /instances/{name}", subject: s.draft, body: "{}", allowed: "creator editor owner", forbidden: members},
		{route: "POST /instances/{name}/refresh", subject: store, allowed: "editor owner", forbidden: members},
		{route: "POST /instances/{name}/drift", subject: store, allowed: "editor owner", forbidden: members},
		{route: "POST /instances/{name}/extend", subject: store, allowed: "editor owner", forbidden: members},
		{route: "POST /instances/{name}/reveal", subject: store, allowed: "revealer owner", forbidden: members},
		{route: "POST /instances/{name}/export", subject: store, allowed: "revealer owner", forbidden: members},
		{route: "GET /instances/{name}/resource?resource=page", subject: store, allowed: members},
		{route: "PATCH /instances/{name}", subject: store, body: `{"replace": ["page"]}`, allowed: "owner", forbidden: members},
		{route: "POST /instances", subject: s.newName, body: order + `, "imports": {"page": "index.txt"}}`, forbidden: everyone},
		{route: "POST /instances/{name}/repair", subject: store, forbidden: members},
		{route: "POST /instances/{name}/unlock", subject: store, forbidden: members},
		{route: "GET /instances/{name}/copy", subject: store, allowed: members},
		{route: "POST /instances/{name}/protect", subject: store, allowed: "editor owner", forbidden: members},
		{route: "POST /instances/{name}/unprotect", subject: store, allowed: "destroyer owner", forbidden: members},
		{route: "POST /instances/{name}/share", subject: store, body: `{"team": "data"}`, allowed: "owner", forbidden: members},
		{route: "POST /instances/{name}/unshare", subject: s.shared, body: `{"team": "data"}`, allowed: "editor owner", forbidden: members},
		{route: "POST /instances/{name}/transfer", subject: s.draft, body: `{"team": "data"}`, allowed: "owner", forbidden: members},
		{route: "POST /instances/{name}/destroy", subject: s.deployed, body: `{"confirm": "%"}`, allowed: "destroyer owner", forbidden: members},
		{route: "POST /instances/{name}/destroy", subject: s.draft, body: `{"confirm": "%"}`, allowed: "creator destroyer owner", forbidden: members},
		{route: "POST /instances/{name}/forget", subject: s.draft, body: `{"confirm": "%"}`, forbidden: members},
	}
}

func (s *stage) runAccess() []access {
	ctx, deployment, gated := s.T.Context(), always(s.deployment), always(s.gated["prod"][0])
	previewedDestroy := func() any { return take(&s.doomed) }
	queuedDestroy := func() any { return s.destroy(s.deployed(), false).ID }
	draftsDestroy := func() any { return s.destroy(s.draft(), true).ID }
	queuedChange := func() any { return lo.Must(s.Change(ctx, "store", model.ChangeRequest{})).ID }
	table := []access{
		{route: "GET /runs?limit=500", allowed: members, shows: `"store"`},
		{route: "GET /runs?limit=500", allowed: members + " releaser", shows: `"prod"`},
		{route: "GET /runs?instance=store", allowed: members},
		{route: "GET /runs/{id}/export", subject: always(s.export), allowed: "revealer owner", forbidden: members},
		{route: "POST /runs/{id}/confirm", subject: previewedDestroy, allowed: "destroyer owner", forbidden: members},
		{route: "POST /runs/{id}/confirm", subject: draftsDestroy, allowed: "creator destroyer owner", forbidden: members},
		{route: "POST /runs/{id}/cancel", subject: queuedDestroy, allowed: "destroyer owner", forbidden: members},
		{route: "POST /runs/{id}/cancel", subject: queuedChange, allowed: "editor owner", forbidden: members},
		{route: "POST /runs/{id}/end", subject: queuedChange, forbidden: members},
	}
	for _, route := range []string{"GET /runs/{id}", "GET /runs/{id}/events", "GET /runs/{id}/stream"} {
		table = append(table, access{route: route, subject: deployment, allowed: members}, access{route: route, subject: gated, allowed: members + " releaser"})
	}
	for _, route := range []string{"POST /runs/{id}/approve", "POST /runs/{id}/reject"} {
		table = append(table,
			access{route: route, subject: s.nextGated("staging"), allowed: "approver", forbidden: members},
			access{route: route, subject: s.nextGated("prod"), allowed: "releaser", forbidden: members})
	}
	return table
}

func (s *stage) portalAccess() []access {
	rollout := always(s.rollout)
	viewersToken := func() any {
		var token model.Token
		require.NoError(s.T, json.Unmarshal([]byte(send(s.World, s.tokens["viewer"].Secret, "POST /tokens", `{"name": "spare"}`).body), &token))
		return token.ID
	}
	return []access{
		{route: "GET /openapi.json", allowed: everyone},
		{route: "GET /me", allowed: everyone},
		{route: "GET /health", forbidden: everyone},
		{route: "GET /tokens", allowed: "viewer", shows: s.tokens["viewer"].ID},
		{route: "POST /tokens", body: `{"name": "mine"}`, allowed: everyone},
		{route: "POST /tokens", body: `{"name": "a service", "groups": ["owner"]}`, forbidden: everyone},
		{route: "DELETE /tokens/{id}", subject: viewersToken, allowed: "viewer"},
		{route: "GET /audit?limit=500", allowed: members, shows: `"store"`},
		{route: "GET /audit/export", allowed: members, shows: `"store"`},
		{route: "GET /rollouts", forbidden: everyone},
		{route: "GET /rollouts/{id}", subject: rollout, forbidden: everyone},
		{route: "POST /rollouts/{id}/start", subject: rollout, forbidden: everyone},
		{route: "POST /rollouts/{id}/pause", subject: rollout, forbidden: everyone},
		{route: "POST /rollouts/{id}/resume", subject: rollout, forbidden: everyone},
		{route: "POST /rollouts/{id}/cancel", subject: rollout, forbidden: everyone},
		{route: "POST /rollouts", body: `{"template": "site"}`, forbidden: everyone},
	}
}

func TestEveryRouteAgainstEveryRole(t *testing.T) {
	t.Parallel()
	s, done := newStage(t)
	defer done()
	document := s.Run("openapi").Stdout
	assert.JSONEq(t, document, send(s.World, testkit.AdminToken, "GET /openapi.json", "").body)
	described := describe(t, document)
	revoked := s.Member("owner", "owner").Token
	require.NoError(t, s.RevokeToken(t.Context(), revoked.ID))

	var covered []string
	for _, a := range slices.Concat(s.portalAccess(), s.instanceAccess(), s.runAccess()) {
		route, _, _ := strings.Cut(a.route, "?")
		require.Contains(t, described, route)
		covered = append(covered, route)
		s.check(a, described[route], revoked)
	}
	for route := range described {
		assert.Contains(t, covered, route)
	}
}

func TestTheClientHasEveryMethodThatTakesACaller(t *testing.T) {
	// A token has no session to sign out of, and a client no button to press twice. The rest are parts of other answers.
	unrouted := []string{"SignOut", "CancelGently", "Reload", "StoreVersion", "StoreRef", "Quotas"}
	for _, service := range []reflect.Type{reflect.TypeFor[*portal.Portal](), reflect.TypeFor[*auth.Service](), reflect.TypeFor[*rollout.Service]()} {
		for method := range service.Methods() {
			if slices.Contains(slices.Collect(method.Type.Ins()), reflect.TypeFor[*auth.Caller]()) && !slices.Contains(unrouted, method.Name) {
				_, has := reflect.TypeFor[*client.Client]().MethodByName(method.Name)
				assert.True(t, has, "%s needs a route, and a method of the client", method.Name)
			}
		}
	}
}

// describe gives each route of an OpenAPI document, with the schema of its answer if that is JSON.
func describe(t *testing.T, document string) map[string]*jsonschema.Schema {
	var parsed struct {
		Paths map[string]map[string]struct {
			Responses map[string]struct{ Content map[string]any }
		}
	}
	require.NoError(t, json.Unmarshal([]byte(document), &parsed))
	compiler := jsonschema.NewCompiler()
	require.NoError(t, compiler.AddResource("openapi.json", strings.NewReader(document)))
	routes := map[string]*jsonschema.Schema{}
	for path, methods := range parsed.Paths {
		for method, operation := range methods {
			route := strings.ToUpper(method) + " " + strings.TrimPrefix(path, "/api/v1")
			routes[route] = nil
			for status, response := range operation.Responses {
				if _, isJSON := response.Content["application/json"]; isJSON {
					place := url.PathEscape(strings.ReplaceAll(path, "/", "~1"))
					routes[route] = compiler.MustCompile("openapi.json#/paths/" + place + "/" + method + "/responses/" + status + "/content/application~1json/schema")
				}
			}
		}
	}
	return routes
}

func (s *stage) check(a access, schema *jsonschema.Schema, revoked model.Token) {
	t, subject := s.T, ""
	renew := func() {
		if a.subject != nil {
			subject = fmt.Sprint(a.subject())
		}
	}
	send := func(token string) answer {
		line := strings.NewReplacer("{name}", subject, "{id}", subject).Replace(a.route)
		return send(s.World, token, line, strings.ReplaceAll(a.body, "%", subject))
	}
	// The administrator's rollout adds entries at any moment.
	lastEntry := func() model.AuditEntry {
		entries := lo.Must(s.Audit(t.Context(), model.AuditQuery{Paging: model.Paging{Limit: 500}})).Items
		return entries[slices.IndexFunc(entries, func(e model.AuditEntry) bool { return strings.HasPrefix(e.ActorID, "service:") })]
	}
	renew()
	before, allowed := lastEntry(), append(strings.Fields(a.allowed), "admin")
	assert.Equal(t, http.StatusUnauthorized, send("").status, a.route)
	// Failures from one address are soon throttled.
	assert.Contains(t, []int{http.StatusUnauthorized, http.StatusTooManyRequests}, send(revoked.Secret).status, a.route)
	for _, role := range strings.Fields(everyone) {
		if slices.Contains(allowed, role) {
			continue
		}
		got, want := send(s.tokens[role].Secret), http.StatusNotFound
		if a.shows != "" {
			want = http.StatusOK
			assert.NotContains(t, got.body, a.shows, "%s as %s", a.route, role)
		} else if slices.Contains(strings.Fields(a.forbidden), role) {
			want = http.StatusForbidden
		}
		assert.Equal(t, want, got.status, "%s as %s: %s", a.route, role, got.body)
	}
	assert.Equal(t, before, lastEntry(), "%s did something for someone whom it refused", a.route)

	for i, role := range allowed {
		if i > 0 {
			renew()
		}
		got := send(s.tokens[role].Secret)
		if !assert.Equal(t, 2, got.status/100, "%s as %s: %s", a.route, role, got.body) {
			continue
		}
		assert.Contains(t, got.body, a.shows, "%s as %s", a.route, role)
		assert.Equal(t, "no-store", got.header.Get("Cache-Control"))
		if schema != nil {
			var body any
			require.NoError(t, json.Unmarshal([]byte(got.body), &body))
			assert.NoError(t, schema.Validate(body), "%s as %s", a.route, role)
		}
	}
}
