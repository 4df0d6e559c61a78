package auth

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/stackyard-dev/stackyard/internal/portal/store"
)

func TestWhoCanApprove(t *testing.T) {
	f := newFixture(t, "")
	approvers := func(target string, askers ...string) ([]string, bool) {
		instance := &store.Instance{InstanceRow: store.InstanceRow{Team: "shop", Target: target}}
		named, anyone, err := Approvers(t.Context(), f.Store.Reader, testCatalog, instance, &store.Run{AskerIDs: askers})
		require.NoError(t, err)
		return named, anyone
	}
	anyone := func(target string, askers ...string) bool {
		_, anyone := approvers(target, askers...)
		return anyone
	}
	named, _ := approvers("dev")
	require.Equal(t, []string{"ann@example.com", "leads", "platform"}, named)
	named, _ = approvers("prod")
	require.Equal(t, []string{"releasers", "platform"}, named)
	require.False(t, anyone("dev", "admin"))
	require.True(t, anyone("dev", "service:a"), "without sign-on, a restart prints the first administrator's link")

	ann := f.signOn(Identity{Subject: "ann", Email: "Ann@example.com"})
	developer := f.signOn(Identity{Subject: "bob", Groups: []string{"developers"}})
	require.True(t, anyone("dev", developer.ID))
	require.False(t, anyone("dev", developer.ID, ann.ID))
	require.False(t, anyone("prod", developer.ID))

	f.restart("the-admin-token-0123")
	require.True(t, anyone("prod", developer.ID))
	admin := f.holderOf(f.AdminToken)
	service := f.makeToken(admin, "releasers")
	require.True(t, anyone("prod", admin.ID))
	require.NoError(t, f.RevokeToken(t.Context(), admin, service.ID))
	require.False(t, anyone("prod", admin.ID))
}
