package auth

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/stackyard-dev/stackyard/internal/portal/model"
)

func TestWhatTheAdminTokenMadeEndsWithIt(t *testing.T) {
	const first, second = "the-first-admin-token", "the-second-admin-token"
	f, ctx := newFixture(t, first), t.Context()
	inSession := f.inSession(f.SignIn(ctx, first, ""))
	service := f.makeToken(f.holderOf(first), "platform")
	descendants := []*Caller{
		inSession, f.holderOf(f.makeToken(inSession).Secret),
		f.holderOf(service.Secret), f.inSession(f.SignIn(ctx, service.Secret, "")), f.holderOf(f.makeToken(f.holderOf(service.Secret), "leads").Secret),
	}
	link, err := f.SignInLink(ctx)
	require.NoError(t, err)
	_, link, _ = strings.Cut(link, "token=")
	linked, signedOn := f.inSession(f.SignIn(ctx, link, "")), f.signOn(Identity{Subject: "ann", Groups: []string{"platform"}})
	others := []*Caller{linked, signedOn, f.holderOf(f.makeToken(linked).Secret), f.holderOf(f.makeToken(signedOn, "leads").Secret)}
	working := func(callers []*Caller) (count int) {
		for _, caller := range callers {
			if _, err := f.Reload(ctx, caller); err == nil {
				count++
			}
		}
		return count
	}

	for _, adminToken := range []string{first, second, ""} {
		f.restart(adminToken)
		require.Equal(t, len(others), working(others))
		require.Equal(t, map[string]int{first: len(descendants)}[adminToken], working(descendants))
	}
	tokens, err := f.Tokens(ctx, linked)
	require.NoError(t, err)
	service.Secret, service.Status, service.Orphaned = "", "revoked", true
	require.Contains(t, tokens, service)
	changes, err := f.Audit(ctx, linked, model.AuditQuery{Action: "admin-token-changed"})
	require.NoError(t, err)
	require.Len(t, changes.Items, 2)

	f.restart(first)
	require.Equal(t, len(descendants), working(descendants))
}

func TestAServiceHasGroupsThatTheCatalogNames(t *testing.T) {
	f := newFixture(t, "the-first-admin-token")
	admin := f.holderOf(f.AdminToken)
	require.Equal(t, []string{"releasers", "leads"}, f.makeToken(admin, "releasers", "leads").Groups)
	for group, want := range map[string]string{"develpers": "Did you mean developers?", "qa": "It names developers, leads", annByEmail: "names no group"} {
		_, err := f.CreateToken(t.Context(), admin, model.TokenRequest{Name: "ci", Groups: []string{"leads", group}})
		require.ErrorContains(t, err, want)
	}
}
