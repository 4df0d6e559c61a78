package browser_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/oauth2-proxy/mockoidc"
	"github.com/stretchr/testify/require"

	"github.com/stackyard-dev/stackyard/internal/portal/store"
)

// leaveFor asks for a page while signed out, and gives a way to come back from the provider's login.
func (c *client) leaveFor(path string) (comeBack func() *page) {
	login := c.staying().get("/signin/start?next=" + c.get(path).input("next")).header.Get("Location")
	return func() *page {
		back := (&client{t: c.t, http: c.http}).staying().get(login).header.Get("Location")
		return c.get(strings.TrimPrefix(back, c.base))
	}
}

func TestSigningOn(t *testing.T) {
	w := newWorld(t, "service", serviceEntry+strings.Replace(guardrails, "[platform]", "[{email: Ann@example.com}]", 1)).serveWithSignOn()

	c := w.stranger()
	firstTab, secondTab := c.leaveFor("/tokens"), c.leaveFor("/audit")
	w.Expect("lead")
	form := firstTab()
	w.Expect("lead")
	require.Equal(t, []string{"/tokens", "/audit"}, []string{form.path, secondTab().path})
	form.press("Make a token", fields{"name": "from the first tab"}).byID("made")

	// A userinfo answer about someone else counts as none.
	c = w.stranger()
	tab := c.leaveFor("/runs")
	w.Issuer.QueueUser(otherAtUserinfo{&mockoidc.MockUser{Subject: "lead"}})
	failed := tab().has(http.StatusBadGateway).shows("Your tokens keep their rights")
	w.Expect("lead")
	require.Equal(t, "/runs", failed.follow("Sign in with single sign-on").path)

	signOn := func(user mockoidc.MockUser) *page {
		w.Issuer.QueueUser(&user)
		return w.stranger().get("/signin/start")
	}
	signOn(mockoidc.MockUser{Subject: "1", Email: "ann@example.com", EmailVerified: true}).client.get("/health").has(http.StatusOK)
	unverified := signOn(mockoidc.MockUser{Subject: "2", Email: "ann@example.com"}).shows("You are not in a team yet", "sent no claim “groups”", "(unverified ")
	require.NotContains(t, unverified.body, "ann@example.com")
	w.Server.Log.Await("a sign-on found no groups")
	w.member("sales").get("/").shows("no team has any of your groups: sales")
}

type otherAtUserinfo struct{ *mockoidc.MockUser }

func (otherAtUserinfo) Userinfo([]string) ([]byte, error) { return []byte(`{"sub": "other"}`), nil }

func TestTokensTheAuditLogAndASecondPortal(t *testing.T) {
	w := newWorld(t, "service", serviceEntry+guardrails).serve()
	admin := w.admin()
	form, values := admin.get("/tokens"), fields{"name": "ci", "groups": "viewer, craetor"}
	form.press("Make a token", values).has(http.StatusUnprocessableEntity).shows("Did you mean creator?")
	values["groups"] = "viewer, creator"
	made := form.press("Make a token", values)
	form.press("Make a token", values).has(http.StatusConflict).shows("already made the token", "Groups: viewer, creator")
	require.Equal(t, 1, strings.Count(w.Run("token", "list").Stdout, "viewer, creator"))
	made.press("Make a token", values).byID("made")

	require.NoError(t, w.OpenDatabase().Write(t.Context(), func(tx *store.Tx) error {
		return tx.Audit(t.Context(), store.AuditEntry{Action: "approved", Target: "prod", RunID: 7, Detail: "On a Friday"})
	}))
	for query, flags := range map[string]string{"action=approved": "--action approved", "target=prod": "--target prod", "run=7": "--run 7", "search=run+7": "run 7"} {
		for _, found := range []string{admin.get("/audit?" + query).body, admin.get("/audit.csv?" + query).body, w.Run(strings.Fields("audit search " + flags)...).Stdout} {
			require.Contains(t, found, "On a Friday")
			require.NotContains(t, found, "for a service")
		}
	}
	admin.get("/audit").shows("Any action", "token-created", "Any target")

	second := &client{t: t, base: newWorld(t, "service", serviceEntry).serve().URL, http: admin.http}
	second.get("/signin").press("Sign in", fields{"token": w.Env["STACKYARD_ADMIN_TOKEN"]}).shows("Sign out")
	admin.get("/").shows("Sign out")

	w.Env["STACKYARD_ADMIN_TOKEN"] += "-replaced"
	w.Server.Restart()
	admin.get("/").shows("Sign in").press("Sign in", fields{"token": w.Env["STACKYARD_ADMIN_TOKEN"]})
	admin.get("/tokens").shows("The admin token that made it has changed.")
}
