// Package portaltest is the one harness of the portal's tests: a machine, a repository of templates, a server and its users.
package portaltest

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/oauth2-proxy/mockoidc"
	"github.com/stretchr/testify/require"

	"github.com/stackyard-dev/stackyard/internal/executor/process"
	"github.com/stackyard-dev/stackyard/internal/home"
	"github.com/stackyard-dev/stackyard/internal/portal/client"
	"github.com/stackyard-dev/stackyard/internal/portal/model"
	"github.com/stackyard-dev/stackyard/internal/portal/server"
	"github.com/stackyard-dev/stackyard/internal/portal/store"
	"github.com/stackyard-dev/stackyard/internal/source/sourcetest"
	"github.com/stackyard-dev/stackyard/internal/testkit"
)

// RepoPlaceholder stands in a catalog for the URL of the world's repository.
const RepoPlaceholder = "$REPO"

// World is a portal on a machine of its own. It acts as the first administrator.
type World struct {
	*testkit.Machine
	User
	Repo *sourcetest.Repo
	// URL is set once the portal is being served.
	URL string
	// Server is the process of Serve.
	Server *testkit.Portal
	// Issuer is the provider of ServeWithSignOn.
	Issuer *mockoidc.MockOIDC
}

// New has an empty repository, and no server yet.
func New(t testing.TB) *World {
	t.Helper()
	w := &World{Machine: testkit.New(t), User: User{T: t}, Repo: sourcetest.NewRepo(t)}
	t.Cleanup(w.endRunners)
	return w
}

// endRunners runs after the server has ended.
// A runner outlives its server, and would write to the folder that the test removes.
func (w *World) endRunners() {
	runners := w.runners()
	folders, _ := os.ReadDir(runners.Dir)
	for _, folder := range folders {
		require.NoError(w.T, runners.Remove(context.Background(), runners.Handle(folder.Name())))
	}
}

func (w *World) runners() process.Runners {
	return process.Runners{Binary: testkit.Binary(w.T), Dir: filepath.Join(home.Dir(w.Home).Portal(), "runs"), Home: w.Home}
}

// Publish commits files and tags them.
func (w *World) Publish(tag string, files testkit.Files) {
	w.T.Helper()
	w.Repo.Commit(files)
	w.Repo.Tag(tag)
}

// WriteCatalog writes the catalog, which a running server takes up.
func (w *World) WriteCatalog(text string) {
	w.T.Helper()
	w.Write(".", testkit.Files{"catalog.yaml": strings.ReplaceAll(text, RepoPlaceholder, w.Repo.FileURL())})
}

// Serve starts `stackyard serve` on the catalog, as a process that a test can kill and restart.
func (w *World) Serve(flags ...string) {
	w.T.Helper()
	w.Server = w.Machine.Serve(append([]string{"--catalog", w.Path("catalog.yaml")}, flags...)...)
	w.connect(w.Server.URL)
}

func (w *World) connect(url string) { w.URL, w.Client = url, client.New(url, testkit.AdminToken) }

// ServeWithSignOn is Serve with an OpenID Connect provider, which vouches for those whom Expect names.
func (w *World) ServeWithSignOn(flags ...string) {
	w.T.Helper()
	issuer, err := mockoidc.Run()
	require.NoError(w.T, err)
	w.T.Cleanup(func() { _ = issuer.Server.Close() })
	w.Issuer, w.Env["STACKYARD_OIDC_CLIENT_SECRET"] = issuer, issuer.ClientSecret
	w.Serve(append([]string{"--oidc-issuer", issuer.Issuer(), "--oidc-client-id", issuer.ClientID}, flags...)...)
}

// Expect queues the next person to sign on. They have one group, and are named after it.
func (w *World) Expect(group string) {
	w.Issuer.QueueUser(&mockoidc.MockUser{Subject: group, Email: group + "@example.com", EmailVerified: true, Groups: []string{group}})
}

// Member returns the client of a new service in one sign-on group.
func (w *World) Member(name, group string) User {
	w.T.Helper()
	token := OK(w.CreateToken(w.T.Context(), model.TokenRequest{Name: name, Groups: []string{group}}))(w.T)
	return User{Client: client.New(w.URL, token.Secret), T: w.T, Token: token}
}

// CommandAs is Command with another token.
func (w *World) CommandAs(token model.Token, args ...string) *exec.Cmd {
	cmd := w.Command(args...)
	cmd.Env = append(cmd.Env, "STACKYARD_TOKEN="+token.Secret)
	return cmd
}

// UseDatabase keeps the portal's records at a URL. With "", they are in SQLite.
func (w *World) UseDatabase(url string) { w.Env["STACKYARD_DATABASE_URL"] = url }

func (w *World) storage() server.Storage {
	return server.Storage{Home: home.Dir(w.Home), Database: w.Env["STACKYARD_DATABASE_URL"]}
}

// OpenDatabase opens the portal's database beside its server.
func (w *World) OpenDatabase() *store.Store {
	w.T.Helper()
	db := OK(store.Open(w.T.Context(), w.storage().Address()))(w.T)
	w.T.Cleanup(func() { _ = db.Close() })
	return db
}

// FilesOf gives an instance's File resources as they are on disk.
func (w *World) FilesOf(name string) testkit.Files {
	w.T.Helper()
	return w.Deployed(w.Show(name).Stack)
}
