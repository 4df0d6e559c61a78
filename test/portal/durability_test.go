package portal_test

import (
	"io"
	"net/http"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/stackyard-dev/stackyard/internal/executor/process"
	"github.com/stackyard-dev/stackyard/internal/portal/client"
	"github.com/stackyard-dev/stackyard/internal/portal/model"
	"github.com/stackyard-dev/stackyard/internal/portal/store"
	"github.com/stackyard-dev/stackyard/internal/source/sourcetest"
	"github.com/stackyard-dev/stackyard/internal/testkit"
	"github.com/stackyard-dev/stackyard/internal/testkit/portaltest"
)

// killRunner ends the server's one runner, with the process that watches over it.
func killRunner(w *portaltest.World) {
	sessions := portaltest.OK(filepath.Glob(filepath.Join(w.Home, "portal", "runs", "*", "session")))(w.T)
	require.Len(w.T, sessions, 1)
	require.NoError(w.T, syscall.Kill(-portaltest.OK(strconv.Atoi(testkit.Read(w.T, sessions[0])))(w.T), syscall.SIGKILL))
}

func killedServer(t *testing.T, database newDatabase) {
	w := serve(withSite(t, database, probed), "", "--lease", "2s")
	gate := testkit.NewGate(t)
	first := w.Order(creation("blog", values{"gate": gate.URL}))
	gate.Await()
	second := w.Set("blog", values{"title": "acknowledged"})
	w.Server.Kill()
	gate.Open()
	w.Server.Restart()
	require.Contains(t, w.LogOf(w.AwaitSuccess(first).Run), "thing")
	w.AwaitSuccess(second)
	require.Equal(t, []string{"create thing", "update thing"}, w.ProbeLog())

	// The whole machine goes down.
	gate = testkit.NewGate(t)
	third := w.Set("blog", values{"title": "interrupted", "gate": gate.URL})
	gate.Await()
	w.Server.Kill()
	killRunner(w)
	w.Server.Restart()
	w.Await(third, model.RunFailed)
	require.Equal(t, third.ID, w.Show("blog").UnfinishedRun)
	gate.Open()
	w.AwaitSuccess(w.Edit("blog", model.ChangeRequest{}))
	require.False(t, w.Show("blog").Incomplete)
	require.Equal(t, files{"page.txt": "one interrupted"}, w.FilesOf("blog"))
}

func spentRunners(t *testing.T, database newDatabase) {
	ctx, gate := t.Context(), testkit.NewGate(t)
	w := serve(withSite(t, database, probed), "", "--lease", "2s")
	created := w.Order(creation("blog", values{"gate": gate.URL}))
	gate.Await()
	w.Server.Kill()

	// This is what a server leaves if it dies between recording a runner's end and removing it.
	db, runs := w.OpenDatabase(), filepath.Join(w.Home, "portal", "runs")
	spent := store.Runner{ID: process.Runners{Dir: runs}.Handle("spent"), RunID: created.ID}
	sourcetest.WriteFiles(t, filepath.Join(runs, "spent"), files{"output": "old"})
	require.NoError(t, db.Write(ctx, func(tx *store.Tx) error { return tx.Put(ctx, spent) }))
	portaltest.OK(store.Get[store.Runner](ctx, db.Reader, portaltest.OK(store.Get[store.Run](ctx, db.Reader, created.ID))(t).Handle))(t)

	w.Server.Restart()
	noneSpent := func() bool { return len(portaltest.OK(db.FinishedRunners(ctx))(t)) == 0 }
	testkit.Eventually(t, "the spent runner was removed", noneSpent)
	require.NoDirExists(t, filepath.Join(runs, "spent"))
	gate.Open()
	w.AwaitSuccess(created)
	testkit.Eventually(t, "the last runner was removed", noneSpent)
	require.Empty(t, testkit.ReadTree(t, runs))
}

func get(t *testing.T, url string) (status int, body string) {
	request := portaltest.OK(http.NewRequestWithContext(t.Context(), http.MethodGet, url, nil))(t)
	response, err := http.DefaultClient.Do(request)
	require.NoError(t, err)
	defer func() { _ = response.Body.Close() }()
	return response.StatusCode, string(portaltest.OK(io.ReadAll(response.Body))(t))
}

func gracefulShutdown(t *testing.T, database newDatabase) {
	w := serve(withSite(t, database, probed), "", "--metrics-listen", "127.0.0.1:0", "--log-format", "json", "--drain", "5m")
	w.AwaitSuccess(w.Order(creation("blog", nil)))
	gate := testkit.NewGate(t)
	running, queued := w.Set("blog", values{"gate": gate.URL}), w.Set("blog", values{"title": "later"})
	gate.Await()
	_, metrics := get(t, regexp.MustCompile(`"msg":"serving metrics","url":"([^"]+)"`).FindStringSubmatch(w.Server.Log.String())[1])
	require.Contains(t, metrics, `stackyard_portal_instances{status="deploying",template="site",version="v1.0.0"} 1`)
	require.Contains(t, metrics, `stackyard_portal_open_runs{status="queued"} 1`)
	require.Contains(t, metrics, `stackyard_portal_runner_duration_seconds_count{kind="deploy",phase="apply",result="succeeded"} 1`)
	status, _ := get(t, w.URL+"/readyz")
	require.Equal(t, http.StatusOK, status)

	w.Server.Signal(syscall.SIGTERM)
	w.Server.Log.Await("stopping")
	status, _ = get(t, w.URL+"/readyz")
	require.Equal(t, http.StatusServiceUnavailable, status)
	gate.Open()
	w.Server.Wait()
	require.Equal(t, []string{"create thing", "update thing"}, w.ProbeLog())

	w.Server.Restart()
	w.AwaitSuccess(running)
	w.AwaitSuccess(queued)
	require.NotContains(t, w.Server.Log.String(), "re-attaching")
}

func replicas(t *testing.T, database newDatabase) {
	flags := []string{"--lease", "2s"}
	w := serve(withSite(t, database, probed), "", flags...)
	gate := testkit.NewGate(t)
	killed := w.Order(creation("blog", values{"gate": gate.URL}))
	gate.Await()

	first, second := w.Server, w.Machine.Serve(append(flags, "--catalog", w.Path("catalog.yaml"), "--listen", "127.0.0.1:0")...)
	other := portaltest.User{Client: client.New(second.URL, testkit.AdminToken), T: t}
	testkit.Eventually(t, "progress shows at a replica that does not carry the run", func() bool { return strings.Contains(other.LogOf(killed), "thing") })
	first.Kill()
	second.Log.Await("re-attaching")
	gate.Open()
	other.AwaitSuccess(killed)

	gate = testkit.NewGate(t)
	paused := other.Set("blog", values{"title": "paused", "gate": gate.URL})
	gate.Await()
	behind := other.Set("blog", values{"title": "behind"})
	first.Restart()
	second.Signal(syscall.SIGSTOP)
	first.Log.Await("re-attaching")
	gate.Open()
	w.AwaitSuccess(paused)
	w.AwaitSuccess(behind)
	second.Signal(syscall.SIGCONT)
	second.Log.Await("another replica has taken a run over")

	require.Equal(t, []string{"create thing", "update thing", "update thing"}, w.ProbeLog())
	require.Len(t, portaltest.OK(other.Runs(t.Context(), model.RunQuery{Status: model.RunSucceeded}))(t).Items, 3)
	require.Equal(t, "behind", other.Show("blog").Outputs["title"])
}
