package signon

import (
	"crypto/rand"
	"crypto/rsa"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/cookiejar"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"github.com/coreos/go-oidc/v3/oidc/oidctest"
	"github.com/stretchr/testify/require"

	"github.com/stackyard-dev/stackyard/internal/portal/auth"
)

var signingKey = sync.OnceValues(func() (*rsa.PrivateKey, error) { return rsa.GenerateKey(rand.Reader, 2048) })

// answers are what a provider says. idToken and userinfo are members of a JSON object, and userinfo may be "down".
type answers struct {
	idToken, userinfo, scope string
	// refusals answer the secret in a header, and then in the form, with a status and a code each.
	refusals [2]string
}

// signOn goes through a whole flow, with a provider whose code is the nonce. It gives the log too.
func signOn(t *testing.T, groupsClaim string, a answers) (auth.Identity, string, error) {
	key, err := signingKey()
	require.NoError(t, err)
	mux := http.NewServeMux()
	server := httptest.NewServer(mux)
	defer server.Close()
	send := func(w http.ResponseWriter, status int, format string, args ...any) {
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(status)
		_, _ = fmt.Fprintf(w, format, args...)
	}
	object := func(members ...string) string { return "{" + strings.TrimSuffix(strings.Join(members, ","), ",") + "}" }
	mux.Handle("/keys", &oidctest.Server{PublicKeys: []oidctest.PublicKey{{PublicKey: key.Public(), KeyID: "key", Algorithm: oidc.RS256}}})
	mux.HandleFunc("/.well-known/openid-configuration", func(w http.ResponseWriter, _ *http.Request) {
		send(w, http.StatusOK, `{"issuer": %q, "authorization_endpoint": "%[1]s/auth", "token_endpoint": "%[1]s/token",
			"userinfo_endpoint": "%[1]s/userinfo", "jwks_uri": "%[1]s/keys", "scopes_supported": ["groups"]}`, server.URL)
	})
	mux.HandleFunc("/token", func(w http.ResponseWriter, r *http.Request) {
		refusal := a.refusals[0]
		if r.FormValue("client_secret") != "" {
			refusal = a.refusals[1]
		}
		var status int
		if count, _ := fmt.Sscan(refusal, &status, &refusal); count == 2 {
			send(w, status, `{"error": %q, "error_description": "hunter2"}`, refusal)
			return
		}
		standard := fmt.Sprintf(`"iss": %q, "aud": ["portal"], "sub": "1", "exp": %d, "nonce": %q`, server.URL, time.Now().Unix()+600, r.FormValue("code"))
		send(w, http.StatusOK, `{"access_token": "hunter2", "scope": %q, "id_token": %q}`, a.scope, oidctest.SignIDToken(key, "key", oidc.RS256, object(standard, a.idToken)))
	})
	mux.HandleFunc("/userinfo", func(w http.ResponseWriter, r *http.Request) {
		if a.userinfo == "down" {
			send(w, http.StatusServiceUnavailable, "%q", r.Header.Get("Authorization"))
			return
		}
		send(w, http.StatusOK, "%s", object(`"sub": "1"`, a.userinfo))
	})

	p := &Provider{Issuer: server.URL, ClientID: "portal", ClientSecret: "hunter2", GroupsClaim: groupsClaim}
	started := httptest.NewRecorder()
	require.NoError(t, p.Start(started, httptest.NewRequest(http.MethodGet, "/signin/start", nil), "/runs/1"))
	to, err := url.Parse(started.Header().Get("Location"))
	require.NoError(t, err)
	back := httptest.NewRequest(http.MethodGet, CallbackPath+"?state="+to.Query().Get("state")+"&code="+to.Query().Get("nonce"), nil)
	back.Header.Set("Cookie", started.Header().Get("Set-Cookie"))
	var log strings.Builder
	identity, next, err := p.Finish(httptest.NewRecorder(), back, slog.New(slog.NewTextHandler(&log, nil)))
	require.Equal(t, "/runs/1", next)
	require.NotContains(t, fmt.Sprint(log.String(), err), "hunter2")
	return identity, log.String(), err
}

func TestGroupsAreFoundWhereProvidersPutThem(t *testing.T) {
	for _, c := range []struct {
		claim string
		answers
	}{
		{"groups", answers{idToken: `"groups": ["a"]`, userinfo: "down"}},
		{"groups", answers{idToken: `"groups": "a"`, userinfo: `"groups": ["b"]`}},
		{"groups", answers{userinfo: `"groups": ["a"]`, refusals: [2]string{"401 invalid_client"}}},
		{"realm_access.roles", answers{userinfo: `"realm_access": {"roles": ["a"]}`}},
		{"https://example.com/groups", answers{idToken: `"https://example.com/groups": ["a"]`}},
		{"resource_access.my.app.roles", answers{idToken: `"resource_access": {"my": {}, "my.app": {"roles": ["a"]}}`}},
	} {
		identity, _, err := signOn(t, c.claim, c.answers)
		require.NoError(t, err)
		require.Equal(t, []any{[]string{"a"}, "", false}, []any{identity.Groups, identity.WhyNoGroups, identity.GroupsUnknown}, c)
	}
}

func TestFindingNoGroupsSaysWhy(t *testing.T) {
	for _, c := range []struct {
		answers
		why, logged string
		unknown     bool
	}{
		{answers{idToken: `"_claim_names": {"groups": "src1"}, "_claim_sources": {"src1": {"endpoint": "unused"}}`}, "more than 200 groups", "app roles", false},
		{answers{idToken: `"hasgroups": true`}, "more than 200 groups", "app roles", false},
		{answers{idToken: `"realm_access": {"roles": ["a"]}`}, "sent no claim “groups”", "were sent (realm_access.roles)", false},
		{answers{scope: "openid email"}, "without the scope “groups”", "--oidc-scopes", false},
		{answers{userinfo: `"groups": [{"id": 1}]`}, "not a list of names", "have the provider send", false},
		{answers{idToken: `"groups": []`, userinfo: "down"}, "is empty", "503", false},
		{answers{userinfo: "down"}, "userinfo endpoint", "503", true},
		{answers{userinfo: `"sub": "2", "groups": ["a"]`}, "userinfo endpoint", "answered for the subject", true},
	} {
		identity, log, err := signOn(t, "groups", c.answers)
		require.NoError(t, err)
		require.Empty(t, identity.Groups)
		require.Contains(t, identity.WhyNoGroups, c.why)
		require.Contains(t, log, c.why)
		require.Contains(t, log, c.logged)
		require.Equal(t, c.unknown, identity.GroupsUnknown, c)
	}
}

func TestOnlyAVerifiedEmailCounts(t *testing.T) {
	const ann, bob = `"email": "ann@example.com"`, `"email": "bob@example.com"`
	for a, want := range map[answers]string{
		{idToken: ann + `, "email_verified": true`}:                   "ann@example.com",
		{idToken: ann + `, "xms_edov": true`}:                         "ann@example.com",
		{idToken: bob, userinfo: ann + `, "email_verified": "true"`}:  "ann@example.com",
		{idToken: ann, userinfo: `"email_verified": true`}:            "",
		{idToken: ann + `, "email_verified": "false"`, userinfo: ann}: "",
	} {
		identity, _, err := signOn(t, "groups", a)
		require.NoError(t, err)
		require.Equal(t, []string{want, ""}, []string{identity.Email, identity.Name}, a)
	}
}

func TestOnlyARefusedSecretIsBlamed(t *testing.T) {
	for refusals, want := range map[[2]string]string{
		{"500 server_error", "401 invalid_client"}:    "is failing (500 Internal Server Error)",
		{"400 invalid_grant", "401 invalid_client"}:   "no longer accepts this sign-in",
		{"400 invalid_request", "401 invalid_client"}: "check the client's ID and secret",
	} {
		_, log, err := signOn(t, "groups", answers{refusals: refusals})
		require.ErrorContains(t, err, want)
		require.Contains(t, log, want)
	}
}

func TestAbandonedFlowsDoNotPileUp(t *testing.T) {
	jar, err := cookiejar.New(nil)
	require.NoError(t, err)
	start, last := &url.URL{Scheme: "http", Host: "portal.test", Path: "/signin/start"}, flow{}
	for range 2 * maxFlows {
		r, w := httptest.NewRequest(http.MethodGet, start.String(), nil), httptest.NewRecorder()
		for _, cookie := range jar.Cookies(start) {
			r.AddCookie(cookie)
		}
		last = new(Provider).beginFlow(w, r, "/")
		jar.SetCookies(start, w.Result().Cookies())
	}
	require.Len(t, jar.Cookies(start), maxFlows)
	require.Equal(t, cookiePrefix+last.state, jar.Cookies(start)[maxFlows-1].Name)
}
