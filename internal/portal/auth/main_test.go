package auth

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/stackyard-dev/stackyard/internal/portal/catalog"
	"github.com/stackyard-dev/stackyard/internal/portal/model"
	"github.com/stackyard-dev/stackyard/internal/portal/store"
)

const issuer = "https://login.test"

var (
	annByEmail  = catalog.EntriesOf(nil, "ann@example.com")[0]
	testCatalog = &catalog.Catalog{
		Admins: []string{"platform"},
		Teams: []*catalog.Team{{Name: "shop", Members: map[string][]catalog.Right{
			"developers": {catalog.Edit}, "leads": {catalog.Approve}, annByEmail: {catalog.Approve},
		}}},
		Targets: []*catalog.Target{{Name: "dev"}, {Name: "prod", Approvers: []string{"releasers"}}},
	}
)

// fixture is a Service on a database of its own.
type fixture struct {
	*Service
	t *testing.T
}

func newFixture(t *testing.T, adminToken string) *fixture {
	db, err := store.Open(t.Context(), filepath.Join(t.TempDir(), "portal.db"))
	require.NoError(t, err)
	t.Cleanup(func() { _ = db.Close() })
	f := &fixture{&Service{Options: Options{Store: db, Catalog: func() *catalog.Catalog { return testCatalog }}}, t}
	f.restart(adminToken)
	return f
}

func (f *fixture) restart(adminToken string) {
	options := f.Options
	options.AdminToken = adminToken
	service, err := New(f.t.Context(), options)
	require.NoError(f.t, err)
	f.Service = service
}

func (f *fixture) inSession(session Session, err error) *Caller {
	f.t.Helper()
	require.NoError(f.t, err)
	caller, err := f.CallerOfSession(f.t.Context(), session.Secret)
	require.NoError(f.t, err)
	return caller
}

func (f *fixture) signOn(identity Identity) *Caller {
	f.t.Helper()
	if identity.Issuer == "" {
		identity.Issuer = issuer
	}
	return f.inSession(f.SignOn(f.t.Context(), identity, ""))
}

func (f *fixture) holderOf(secret string) *Caller {
	f.t.Helper()
	caller, err := f.CallerOfToken(f.t.Context(), secret, "")
	require.NoError(f.t, err)
	return caller
}

func (f *fixture) makeToken(maker *Caller, groups ...string) model.Token {
	f.t.Helper()
	token, err := f.CreateToken(f.t.Context(), maker, model.TokenRequest{Name: "ci", Groups: groups})
	require.NoError(f.t, err)
	return token
}
