package auth

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/stackyard-dev/stackyard/internal/portal/store"
)

func TestNoOnePassesForAnother(t *testing.T) {
	f := newFixture(t, "")
	ann := f.signOn(Identity{Subject: "1", Email: "Ann@Example.com", Name: "Ann"})
	require.Equal(t, "ann@example.com", ann.Name)
	require.True(t, ann.Sees("shop"))

	names := map[string]bool{ann.Name: true, "admin": true, System.Name: true, "ci (service)": true}
	for _, other := range []Identity{
		{Subject: "2", Name: "ann@example.com", Groups: []string{"ann@example.com", annByEmail}},
		{Subject: "3", Name: "ann@example.com"},
		{Subject: "4", Name: "admin"},
		{Subject: "5", Name: "ci (service)\u202e\n"},
		{Subject: "Stackyard"},
		{Subject: "1", Issuer: "https://other.test"},
	} {
		caller := f.signOn(other)
		require.Regexp(t, `^[\w@. ]+ \(unverified [0-9a-f]{8}\)$`, caller.Name)
		require.False(t, names[caller.Name] || caller.ID == ann.ID || caller.Sees("shop"), caller.Name)
		require.False(t, caller.HadPartIn(&store.Run{AskerIDs: []string{ann.ID}}))
		names[caller.Name] = true
	}

	// After a change of issuer, her new account and its services still had a part in her old one's requests.
	moved := f.signOn(Identity{Issuer: "https://new.test", Subject: "a", Email: "ann@example.com", Groups: []string{"platform"}})
	require.Regexp(t, `^ann@example.com \([0-9a-f]{8}\)$`, moved.Name)
	for _, caller := range []*Caller{moved, f.holderOf(f.makeToken(moved, "leads").Secret)} {
		require.True(t, caller.HadPartIn(&store.Run{AskerIDs: []string{ann.ID}}))
	}
	require.Equal(t, ann.Name, f.signOn(Identity{Subject: "1", Email: "ann@example.com"}).Name)
}

func TestAnOutageOfUserinfoTakesNoRights(t *testing.T) {
	f := newFixture(t, "")
	for _, whole := range []Identity{{Subject: "bob", Groups: []string{"developers"}}, {Subject: "ann", Email: "ann@example.com"}} {
		partial := Identity{Issuer: issuer, Subject: whole.Subject, GroupsUnknown: true, EmailUnknown: true}
		require.False(t, f.signOn(partial).Sees("shop"), "someone with nothing to lose is let in")
		token := f.makeToken(f.signOn(whole))

		_, err := f.SignOn(t.Context(), partial, "")
		require.ErrorIs(t, err, errIncompleteIdentity)
		require.True(t, f.holderOf(token.Secret).Sees("shop"))

		f.signOn(Identity{Subject: whole.Subject})
		require.False(t, f.holderOf(token.Secret).Sees("shop"))
	}
}
