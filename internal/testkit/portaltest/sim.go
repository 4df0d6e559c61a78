package portaltest

import (
	"context"
	"log/slog"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/samber/lo"
	"github.com/stretchr/testify/require"

	"github.com/stackyard-dev/stackyard/internal/archive"
	"github.com/stackyard-dev/stackyard/internal/portal"
	"github.com/stackyard-dev/stackyard/internal/portal/auth"
	"github.com/stackyard-dev/stackyard/internal/portal/catalog"
	"github.com/stackyard-dev/stackyard/internal/portal/model"
	"github.com/stackyard-dev/stackyard/internal/portal/rollout"
	"github.com/stackyard-dev/stackyard/internal/portal/store"
	"github.com/stackyard-dev/stackyard/internal/portal/vault"
	"github.com/stackyard-dev/stackyard/internal/run"
	"github.com/stackyard-dev/stackyard/internal/source"
	"github.com/stackyard-dev/stackyard/internal/source/sourcetest"
	"github.com/stackyard-dev/stackyard/internal/testkit"
)

// Sim runs a portal's rules inside the test's own process, on a fake Cloud and a Clock.
// Nothing happens until the test calls RunNext or Settle. Its catalog has Program as the template shop.
type Sim struct {
	T        testing.TB
	Portal   *portal.Portal
	Rollouts *rollout.Service
	Cloud    *Cloud
	Clock    *Clock
	Admin    *auth.Caller
	// Database is a SQLite file, unless the test sets another before Start.
	Database string

	repo    *sourcetest.Repo
	dir     string
	keys    vault.Keys
	db      *store.Store
	watcher *catalog.Watcher
}

// NewSim returns a Sim that has published v1.0.0 of the template. Call Start next.
func NewSim(t testing.TB) *Sim {
	t.Helper()
	s := &Sim{T: t, Clock: &Clock{}, repo: sourcetest.NewRepo(t), dir: t.TempDir(), keys: vault.Keys{vault.NewKey()}}
	s.Database = filepath.Join(s.dir, "portal.db")
	s.Cloud = &Cloud{
		begin:    func(ctx context.Context, runID int64, token string) error { return s.Portal.Begin(ctx, runID, token) },
		versions: map[string]string{}, stacks: map[string]*Stack{}, runners: map[string]*fakeRunner{},
	}
	s.Publish("v1.0.0", "")
	return s
}

// Publish tags a version whose manifest is Program followed by moreConfig.
func (s *Sim) Publish(version, moreConfig string) {
	s.Cloud.versions[s.repo.Commit(sourcetest.Files{"Pulumi.yaml": Program + moreConfig})] = version
	if s.repo.Tag(version); s.watcher != nil {
		s.watcher.Refresh(s.T.Context(), "shop")
	}
}

// Branch commits a manifest as Publish does, on a branch and with no tag.
func (s *Sim) Branch(name, moreConfig string) {
	s.repo.Git("checkout", "-q", "-b", name)
	s.Cloud.versions[s.repo.Commit(sourcetest.Files{"Pulumi.yaml": Program + moreConfig})] = name
	s.repo.Git("checkout", "-q", "-")
}

// Entry returns a catalog entry for WriteCatalog: another template of Program, with rules for its parameters.
func (s *Sim) Entry(name, rules string) string {
	return "  - {name: " + name + ", source: " + s.repo.FileURL() + ", parameters: {" + rules + "}}\n"
}

// WriteCatalog writes a catalog that starts with the name and source of shop, and goes on with rest.
func (s *Sim) WriteCatalog(rest string) {
	s.T.Helper()
	sourcetest.WriteFiles(s.T, s.dir, sourcetest.Files{"catalog.yaml": "templates:\n  - name: shop\n    source: " + s.repo.FileURL() + "\n" + rest + "\n"})
	if s.watcher != nil {
		s.watcher.Refresh(s.T.Context(), "shop")
		require.Empty(s.T, s.watcher.Problem())
	}
}

// Start opens the database and starts the portal. rest is as in WriteCatalog.
func (s *Sim) Start(rest string) *Sim {
	s.T.Helper()
	s.WriteCatalog(rest)
	s.watcher = OK(catalog.Open(s.T.Context(), catalog.Options{File: filepath.Join(s.dir, "catalog.yaml"), Sources: s.sources()}))(s.T)
	s.db = OK(store.Open(s.T.Context(), s.Database))(s.T)
	s.db.Clock = s.Clock.Now
	s.T.Cleanup(func() {
		s.watcher.Close()
		_ = s.db.Close()
	})
	s.Restart()
	s.Admin = OK(s.Portal.Auth.CallerOfToken(s.T.Context(), testkit.AdminToken, ""))(s.T)
	return s
}

func (s *Sim) sources() *source.Store {
	return &source.Store{Dir: filepath.Join(s.dir, "sources"), Limits: OK(archive.LimitsFromEnv())(s.T)}
}

// Restart puts a new portal on the same database, once the old one's leases have run out.
func (s *Sim) Restart() {
	s.T.Helper()
	const lease = time.Second
	s.Clock.Advance(2 * lease)
	s.Portal = OK(portal.New(s.T.Context(), portal.Options{
		Store: s.db, Keys: s.keys, Catalog: s.watcher, Sources: s.sources(), Runners: s.Cloud, Log: slog.New(slog.DiscardHandler),
		Observe: func(string, string, string, time.Duration) {}, Backend: "file:///state", AdminToken: testkit.AdminToken, Workers: 4, Lease: lease,
	}))(s.T)
	s.Rollouts = rollout.New(s.Portal, s.db)
}

// Member returns the caller of a new service in one sign-on group.
func (s *Sim) Member(name, group string) *auth.Caller {
	s.T.Helper()
	token := OK(s.Portal.Auth.CreateToken(s.T.Context(), s.Admin, model.TokenRequest{Name: name, Groups: []string{group}}))(s.T)
	return OK(s.Portal.Auth.CallerOfToken(s.T.Context(), token.Secret, ""))(s.T)
}

// RunNext carries out one phase of the next queued run, and reports whether there was one.
func (s *Sim) RunNext() bool {
	s.T.Helper()
	return OK(s.Portal.RunNext(s.T.Context()))(s.T)
}

// Settle runs the portal's tasks and carries out its runs, until all that is left waits for a person or for the clock.
func (s *Sim) Settle() {
	s.T.Helper()
	for busy := true; busy; {
		for _, job := range append(s.Portal.Tasks(), s.Rollouts.Task()) {
			require.NoError(s.T, job.Do(s.T.Context()), job.Name)
		}
		for busy = false; s.RunNext(); {
			busy = true
		}
		for _, r := range OK(s.Rollouts.Rollouts(s.T.Context(), s.Admin))(s.T) {
			busy = busy || (r.Active() && r.Statuses[model.MemberDeploying] == 0)
		}
	}
}

// Await settles, and requires that a run then has a status.
func (s *Sim) Await(r model.Run, status model.RunStatus) model.RunDetail {
	s.T.Helper()
	s.Settle()
	detail := OK(s.Portal.Run(s.T.Context(), s.Admin, r.ID))(s.T)
	require.Equal(s.T, status, detail.Status, "run %d (%s): %s", r.ID, detail.Summary, detail.Message)
	return detail
}

// Deploy creates an instance as the administrator, and requires that it succeeds. An empty target means the first.
func (s *Sim) Deploy(name, target, version string, parameters map[string]string) {
	s.T.Helper()
	request := model.CreateRequest{Template: "shop", Name: name, Target: target, Version: version, Values: model.Values{Parameters: parameters}}
	s.Await(OK(s.Portal.Create(s.T.Context(), s.Admin, request))(s.T), model.RunSucceeded)
}

// Edit asks for a change.
func (s *Sim) Edit(caller *auth.Caller, name string, request model.ChangeRequest) model.Run {
	s.T.Helper()
	return OK(s.Portal.Change(s.T.Context(), caller, name, request))(s.T)
}

// Set asks for other parameters, given as keys and values in turn.
func (s *Sim) Set(caller *auth.Caller, name string, pairs ...string) model.Run {
	s.T.Helper()
	return s.Edit(caller, name, Setting(pairs...))
}

// Setting is a request for other parameters, given as keys and values in turn.
func Setting(pairs ...string) (request model.ChangeRequest) {
	request.Parameters = map[string]string{}
	for pair := range slices.Chunk(pairs, 2) {
		request.Parameters[pair[0]] = pair[1]
	}
	return request
}

// Confirm lets a run go ahead, in place of the runs that are named.
func (s *Sim) Confirm(caller *auth.Caller, id int64, displace ...int64) model.Run {
	s.T.Helper()
	return OK(s.Portal.Confirm(s.T.Context(), caller, id, model.ConfirmRequest{Displace: displace}))(s.T)
}

// Show gives an instance.
func (s *Sim) Show(name string) model.InstanceDetail {
	s.T.Helper()
	return OK(s.Portal.Instance(s.T.Context(), s.Admin, name))(s.T)
}

// StackOf returns an instance's stack in the Cloud.
func (s *Sim) StackOf(name string) *Stack { return s.Cloud.Stack(s.Show(name).Stack) }

// FailApplies gives a fault to every apply of the instances that are named, and to no other runner.
func (s *Sim) FailApplies(fault Fault, names ...string) {
	s.Cloud.Fault = func(spec run.Spec) Fault {
		isNamed := slices.ContainsFunc(names, func(name string) bool { return strings.HasPrefix(spec.Stack, name+"-0") })
		return lo.Ternary(isNamed && spec.Bounds != nil, fault, NoFault)
	}
}
