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

	"github.com/stackyard-dev/stackyard/internal/executor"
	"github.com/stackyard-dev/stackyard/internal/portal"
	"github.com/stackyard-dev/stackyard/internal/portal/client"
	"github.com/stackyard-dev/stackyard/internal/portal/store"
	"github.com/stackyard-dev/stackyard/internal/source/sourcetest"
	"github.com/stackyard-dev/stackyard/internal/testkit"
)

// killRunner ends the server's one runner, with the process that watches over it.
func (w *world) killRunner() {
	sessions := ok(filepath.Glob(filepath.Join(w.Home, "portal", "runs", "*", "session")))(w.t)
	require.Len(w.t, sessions, 1)
	require.NoError(w.t, syscall.Kill(-ok(strconv.Atoi(testkit.Read(w.t, sessions[0])))(w.t), syscall.SIGKILL))
}

func killedServer(t *testing.T, database newDatabase) {
	w := newWorld(t, database, probed).serve("", "--lease", "2s")
	gate := testkit.NewGate(t)
	first := w.create("blog", values{"gate": gate.URL})
	gate.Await()
	second := w.set("blog", values{"title": "acknowledged"})
	w.server.Kill()
	gate.Open()
	w.server.Restart()
	require.Contains(t, w.log(w.succeed(first).Run), "thing")
	w.succeed(second)
	require.Equal(t, []string{"create thing", "update thing"}, w.ProbeLog())

	// The whole machine goes down.
	gate = testkit.NewGate(t)
	third := w.set("blog", values{"title": "interrupted", "gate": gate.URL})
	gate.Await()
	w.server.Kill()
	w.killRunner()
	w.server.Restart()
	w.await(third, portal.Failed)
	require.True(t, w.show("blog").Incomplete)
	gate.Open()
	w.succeed(w.change("blog", portal.ChangeRequest{}))
	require.False(t, w.show("blog").Incomplete)
	require.Equal(t, files{"page.txt": "one interrupted"}, w.pages("blog"))
}

func spentRunners(t *testing.T, database newDatabase) {
	ctx, gate := t.Context(), testkit.NewGate(t)
	w := newWorld(t, database, probed).serve("", "--lease", "2s")
	created := w.create("blog", values{"gate": gate.URL})
	gate.Await()
	w.server.Kill()

	// This is what a server leaves if it dies between recording a runner's end and removing it.
	db, runs := w.openDatabase(), filepath.Join(w.Home, "portal", "runs")
	spent := store.Runner{ID: executor.Processes{Dir: runs}.Handle("spent"), RunID: created.ID}
	sourcetest.WriteFiles(t, filepath.Join(runs, "spent"), files{"output": "old"})
	require.NoError(t, db.Write(ctx, func(tx *store.Tx) error { return tx.Put(ctx, spent) }))
	ok(store.Get[store.Runner](ctx, db.Reader, ok(store.Get[store.Run](ctx, db.Reader, created.ID))(t).Handle))(t)

	w.server.Restart()
	noneSpent := func() bool { return len(ok(db.SpentRunners(ctx))(t)) == 0 }
	eventually(t, "the spent runner was removed", noneSpent)
	require.NoDirExists(t, filepath.Join(runs, "spent"))
	gate.Open()
	w.succeed(created)
	eventually(t, "the last runner was removed", noneSpent)
	require.Empty(t, testkit.ReadTree(t, runs))
}

func get(t *testing.T, url string) (status int, body string) {
	request := ok(http.NewRequestWithContext(t.Context(), http.MethodGet, url, nil))(t)
	response, err := http.DefaultClient.Do(request)
	require.NoError(t, err)
	defer func() { _ = response.Body.Close() }()
	return response.StatusCode, string(ok(io.ReadAll(response.Body))(t))
}

func gracefulShutdown(t *testing.T, database newDatabase) {
	w := newWorld(t, database, probed).serve("", "--metrics-listen", "127.0.0.1:0", "--log-format", "json", "--drain", "5m")
	w.succeed(w.create("blog", nil))
	gate := testkit.NewGate(t)
	running, queued := w.set("blog", values{"gate": gate.URL}), w.set("blog", values{"title": "later"})
	gate.Await()
	_, metrics := get(t, regexp.MustCompile(`"msg":"serving metrics","url":"([^"]+)"`).FindStringSubmatch(w.server.Log.String())[1])
	require.Contains(t, metrics, `stackyard_portal_instances{status="deploying",template="site",version="v1.0.0"} 1`)
	require.Contains(t, metrics, `stackyard_portal_open_runs{status="queued"} 1`)
	require.Contains(t, metrics, `stackyard_portal_runner_duration_seconds_count{kind="deploy",phase="apply",result="succeeded"} 1`)
	status, _ := get(t, w.server.URL+"/readyz")
	require.Equal(t, http.StatusOK, status)

	w.server.Signal(syscall.SIGTERM)
	w.server.Log.Await("stopping")
	status, _ = get(t, w.server.URL+"/readyz")
	require.Equal(t, http.StatusServiceUnavailable, status)
	gate.Open()
	w.server.Wait()
	require.Equal(t, []string{"create thing", "update thing"}, w.ProbeLog())

	w.server.Restart()
	w.succeed(running)
	w.succeed(queued)
	require.NotContains(t, w.server.Log.String(), "re-attaching")
}

func replicas(t *testing.T, database newDatabase) {
	flags := []string{"--lease", "2s"}
	w := newWorld(t, database, probed).serve("", flags...)
	gate := testkit.NewGate(t)
	killed := w.create("blog", values{"gate": gate.URL})
	gate.Await()

	first, second := w.server, w.Serve(append(flags, "--catalog", w.Path("catalog.yaml"), "--listen", "127.0.0.1:0")...)
	other := user{client.New(second.URL, testkit.AdminToken), t}
	eventually(t, "progress shows at a replica that does not carry the run", func() bool { return strings.Contains(other.log(killed), "thing") })
	first.Kill()
	second.Log.Await("re-attaching")
	gate.Open()
	other.succeed(killed)

	gate = testkit.NewGate(t)
	paused := other.set("blog", values{"title": "paused", "gate": gate.URL})
	gate.Await()
	behind := other.set("blog", values{"title": "behind"})
	first.Restart()
	second.Signal(syscall.SIGSTOP)
	first.Log.Await("re-attaching")
	gate.Open()
	w.succeed(paused)
	w.succeed(behind)
	second.Signal(syscall.SIGCONT)
	second.Log.Await("another replica has taken a run over")

	require.Equal(t, []string{"create thing", "update thing", "update thing"}, w.ProbeLog())
	require.Len(t, ok(other.Runs(t.Context(), portal.RunQuery{Status: portal.Succeeded}))(t).Items, 3)
	require.Equal(t, "behind", other.show("blog").Outputs["title"])
}
