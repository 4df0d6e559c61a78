package portal_test

import (
	"cmp"
	"errors"
	"maps"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/stackyard-dev/stackyard/internal/portal"
	"github.com/stackyard-dev/stackyard/internal/portal/client"
	"github.com/stackyard-dev/stackyard/internal/portal/store"
	"github.com/stackyard-dev/stackyard/internal/source/sourcetest"
	"github.com/stackyard-dev/stackyard/internal/testkit"
)

type (
	files  = testkit.Files
	values = map[string]string
)

// site's page says its edition and its title. A change of path replaces it.
func site(edition, moreConfig, moreResources string) files {
	return files{"site/Pulumi.yaml": `name: site
runtime: yaml
config:
  title: {type: string, default: hello}
  path: {type: string, default: page.txt}
` + moreConfig + `
resources:
  page: {type: stackyard:index:File, properties: {path: "${path}", content: "` + edition + ` ${title}"}}
` + moreResources + `
outputs:
  title: ${title}
`}
}

// probed has a resource that can be made to wait or fail, and whose every step is logged.
var probed = site("one", `
  gate: {type: string, default: ""}
  fail: {type: boolean, default: false}`, `
  thing: {type: probe:index:Thing, properties: {value: "${title}", gate: "${gate}", fail: "${fail}"}}`)

const shopTeam = `
teams:
  - name: shop
    members:
      - {group: developers, rights: [create, edit, destroy]}
      - {group: leads, rights: [create, edit, approve, destroy, reveal]}
`

// world is a portal whose template, site, is in a git repository. It acts as the administrator.
type world struct {
	*testkit.Machine
	user
	repo   *sourcetest.Repo
	server *testkit.Portal
}

// user is a client whose helpers fail the test.
type user struct {
	*client.Client
	t testing.TB
}

// newWorld has v1.0.0 of a template. Its server is not yet started.
func newWorld(t testing.TB, database newDatabase, template files) *world {
	w := &world{Machine: testkit.New(t), user: user{t: t}, repo: sourcetest.NewRepo(t)}
	w.Env["STACKYARD_DATABASE_URL"] = database(t)
	w.publish("v1.0.0", template)
	return w
}

func (w *world) publish(tag string, template files) {
	w.repo.Commit(template)
	w.repo.Tag(tag)
}

// writeCatalog takes what follows the source of site's entry.
func (w *world) writeCatalog(rest string) {
	w.Write(".", files{"catalog.yaml": "templates:\n  - name: site\n    source: " + w.repo.FileURL() + "//site\n" + rest + "\n"})
}

func (w *world) serve(catalog string, flags ...string) *world {
	w.writeCatalog(catalog)
	w.server = w.Serve(append([]string{"--catalog", w.Path("catalog.yaml")}, flags...)...)
	w.Client = client.New(w.server.URL, testkit.AdminToken)
	return w
}

func (w *world) openDatabase() *store.Store {
	db := ok(store.Open(w.t.Context(), cmp.Or(w.Env["STACKYARD_DATABASE_URL"], filepath.Join(w.Home, "portal", "portal.db"))))(w.t)
	w.t.Cleanup(func() { _ = db.Close() })
	return db
}

// member is someone in one sign-on group.
func (w *world) member(name, group string) user {
	token := ok(w.CreateToken(w.t.Context(), portal.TokenRequest{Name: name, Groups: []string{group}}))(w.t)
	return user{client.New(w.server.URL, token.Secret), w.t}
}

// pages are an instance's files as they are on disk.
func (w *world) pages(name string) files { return w.Deployed(w.show(name).Stack) }

func ok[T any](value T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		require.NoError(t, err)
		return value
	}
}

func refused[T any](_ T, err error) func(testing.TB, int) portal.Error {
	return func(t testing.TB, status int) portal.Error {
		t.Helper()
		refusal, is := errors.AsType[*portal.Error](err)
		require.True(t, is, "%v", err)
		require.Equal(t, status, refusal.Status, "%v", err)
		return *refusal
	}
}

func eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline, tick := time.After(5*time.Minute), time.Tick(100*time.Millisecond); !holds(); {
		select {
		case <-tick:
		case <-deadline:
			t.Fatalf("it never happened that %s", what)
		}
	}
}

func creation(name string, parameters values) portal.CreateRequest {
	return portal.CreateRequest{Template: "site", Name: name, Values: portal.Values{Parameters: parameters}}
}

func edit(parameters values) portal.ChangeRequest {
	return portal.ChangeRequest{Values: portal.Values{Parameters: maps.Clone(parameters)}}
}

func (u user) create(name string, parameters values) portal.Run {
	u.t.Helper()
	return ok(u.Create(u.t.Context(), creation(name, parameters)))(u.t)
}

func (u user) change(name string, request portal.ChangeRequest) portal.Run {
	u.t.Helper()
	return ok(u.Change(u.t.Context(), name, request))(u.t)
}

func (u user) set(name string, parameters values) portal.Run {
	u.t.Helper()
	return u.change(name, edit(parameters))
}

func (u user) destroy(name string) portal.Run {
	u.t.Helper()
	return ok(u.Destroy(u.t.Context(), name, portal.DestroyRequest{Confirm: name}))(u.t)
}

func (u user) show(name string) portal.InstanceDetail {
	u.t.Helper()
	return ok(u.Instance(u.t.Context(), name))(u.t)
}

func (u user) log(r portal.Run) string {
	u.t.Helper()
	var text strings.Builder
	for _, event := range ok(u.Events(u.t.Context(), r.ID, 0))(u.t).Events {
		text.WriteString(event.Text + "\n")
	}
	return text.String()
}

// await requires that a run comes to rest with a status.
func (u user) await(r portal.Run, status string) portal.RunDetail {
	u.t.Helper()
	detail := ok(u.Wait(u.t.Context(), r.ID))(u.t)
	if detail.Status != status {
		u.t.Fatalf("run %d (%s) is %s, not %s: %s\n%s", r.ID, r.Summary, detail.Status, status, detail.Message, u.log(r))
	}
	return detail
}

func (u user) succeed(r portal.Run) portal.RunDetail {
	u.t.Helper()
	return u.await(r, portal.Succeeded)
}
