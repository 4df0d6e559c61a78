package browser_test

import (
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/stackyard-dev/stackyard/internal/testkit"
)

func TestSigningIn(t *testing.T) {
	w := newWorld(t, "service", serviceEntry).serve()
	signIn := func(next string, headers ...string) *page {
		return w.stranger().staying().send(http.MethodPost, "/signin", url.Values{"token": {testkit.AdminToken}, "next": {next}}, headers...)
	}

	for _, elsewhere := range []string{"https://elsewhere.test", "//elsewhere.test", `/\elsewhere.test`, "/\t/elsewhere.test", `/a/../\elsewhere.test`, "javascript:1", ""} {
		require.Equal(t, "/", signIn(elsewhere).header.Get("Location"), elsewhere)
	}
	back := w.stranger().get("/instances?status=failed").press("Sign in", fields{"token": testkit.AdminToken})
	require.Equal(t, "/instances?status=failed", back.path)
	signIn("/", "Sec-Fetch-Site", "cross-site").has(http.StatusForbidden)

	link := strings.TrimPrefix(w.Server.Link, w.URL)
	require.NotContains(t, w.stranger().send(http.MethodGet, link, nil, "Sec-Fetch-Site", "cross-site").body, "data-at-once")
	c := w.stranger()
	catalog := c.get(link).press("Continue").shows("Catalog")
	w.stranger().get(link).press("Continue").has(http.StatusUnauthorized).shows("already used")

	// One session's token is no good in another, and a copy of a cookie ends with its session.
	c.send(http.MethodPost, "/signout", url.Values{"csrf": {w.admin().csrf()}}).has(http.StatusForbidden)
	address, err := url.Parse(w.URL)
	require.NoError(t, err)
	cookie := c.http.Jar.Cookies(address)[0].String()
	w.stranger().staying().send(http.MethodGet, "/", nil, "Cookie", cookie).has(http.StatusOK)
	catalog.press("Sign out").shows("You have signed out.")
	w.stranger().staying().send(http.MethodGet, "/", nil, "Cookie", cookie).has(http.StatusSeeOther)
}

func TestTheCookieBehindHTTPS(t *testing.T) {
	w := newWorld(t, "service", serviceEntry).serve()
	w.Server.Kill()
	address := strings.TrimPrefix(w.URL, "http://")
	server, screen := w.Command("serve", "--listen", address, "--url", "https://portal.test"), testkit.NewScreen(t)
	server.Stdout = screen
	require.NoError(t, server.Start())
	t.Cleanup(func() { _ = server.Wait() })
	screen.Await("Stackyard is serving")

	got := w.stranger().staying().send(http.MethodPost, "/signin", url.Values{"token": {testkit.AdminToken}}, "Origin", "https://portal.test")
	require.Regexp(t, `^__Host-stackyard_session=\w+; Path=/; Expires=[^;]+; HttpOnly; Secure; SameSite=Lax$`, got.header.Get("Set-Cookie"))
}

func (c *client) makeToken(values fields) string {
	_, secret, _ := strings.Cut(textOf(c.get("/tokens").press("Make a token", values).byID("made")), "STACKYARD_TOKEN")
	secret, _, _ = strings.Cut(secret, "Copy")
	return secret
}

func TestATokenIsShownOnceAndCanBeRevoked(t *testing.T) {
	w := newWorld(t, "service", serviceEntry).serve()
	admin := w.admin()
	secret := admin.makeToken(fields{"name": "pipeline"})
	list := admin.get("/tokens")
	require.NotContains(t, list.body, secret)
	holder := w.stranger()
	holder.get("/signin").press("Sign in", fields{"token": secret})
	family := []string{secret, holder.makeToken(fields{"name": "made in its session"})}
	for _, w.Env["STACKYARD_TOKEN"] = range family {
		require.Contains(t, w.Run("template", "list").Stdout, "service")
	}

	list.press("Revoke").shows("Revoked")
	for _, w.Env["STACKYARD_TOKEN"] = range family {
		require.Contains(t, w.Fail("template", "list"), "revoked")
	}
}

func TestNoOneApprovesThroughAServiceOfTheirOwn(t *testing.T) {
	w := newWorld(t, "service", serviceEntry+guardrails).serveWithSignOn()
	admin := w.member("platform")
	admin.get("/templates/service/new").press("Create without a preview", fields{"name": "first", "target": "prod"}).rested()
	w.Env["STACKYARD_TOKEN"] = admin.makeToken(fields{"name": "stand-in", "groups": "releaser"})
	require.Contains(t, w.Fail("run", "approve", "1"), "someone else must approve")

	releaser := w.member("releaser")
	releaser.get("/runs/1").press("Approve").rested().shows("Succeeded")
	releaser.get("/audit").shows("Create from service")
}
