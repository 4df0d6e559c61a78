package runner_test

import (
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stackyard-dev/stackyard/internal/executor"
	"github.com/stackyard-dev/stackyard/internal/run"
	"github.com/stackyard-dev/stackyard/internal/source"
	"github.com/stackyard-dev/stackyard/internal/source/sourcetest"
	"github.com/stackyard-dev/stackyard/internal/testkit"
)

var oneFile = program(`resources:
	note: {type: stackyard:index:File, properties: {path: note.txt, content: hello}}`)

func TestARunnerWaitsForItsGateAndGetsItsFilesThere(t *testing.T) {
	t.Parallel()
	s := newServer(t, nil)
	repo := sourcetest.NewRepo(t)
	commit := repo.Commit(oneFile)
	ref, err := source.Parse(repo.FileURL(), s.Dir)
	require.NoError(t, err)
	store := source.Store{Dir: t.TempDir()}
	kept, err := store.Save(t.Context(), ref, commit)
	require.NoError(t, err)
	snapshot, err := store.Snapshot(t.Context(), kept.Key)
	require.NoError(t, err)

	var begins, downloads atomic.Int32
	routes := http.NewServeMux()
	routes.HandleFunc("POST /run/begin", func(w http.ResponseWriter, r *http.Request) {
		assert.Equal(t, "Bearer the-run's-token", r.Header.Get("Authorization"))
		switch begins.Add(1) {
		case 1:
			panic(http.ErrAbortHandler)
		case 2:
			w.WriteHeader(http.StatusServiceUnavailable)
		default:
			w.WriteHeader(http.StatusNoContent)
		}
	})
	routes.HandleFunc("GET /run/trees/"+kept.Key, func(w http.ResponseWriter, _ *http.Request) {
		if downloads.Add(1) == 1 {
			_, _ = w.Write(snapshot[:len(snapshot)/2])
			w.(http.Flusher).Flush()
			panic(http.ErrAbortHandler)
		}
		_, _ = w.Write(snapshot)
	})
	gate := httptest.NewServer(routes)
	defer gate.Close()

	spec := s.spec(run.Up)
	// There is no such repository, so the files can come only from the gate.
	spec.Source = &run.Source{Ref: "file://" + s.Path("gone.git"), Revision: commit}
	got := s.follow(s.launch(executor.Launch{Spec: spec, Gate: &run.Gate{URL: gate.URL + "/run", Token: "the-run's-token", Trees: []string{kept.Key}}}))
	require.Nil(t, got.Failure, got.log())
	assert.Equal(t, testkit.Files{"note.txt": "hello"}, s.Deployed("app/dev"))
	assert.EqualValues(t, 3, begins.Load())
	assert.EqualValues(t, 2, downloads.Load())
}

func TestARefusedRunnerDoesNothing(t *testing.T) {
	t.Parallel()
	s := newServer(t, oneFile)
	gate := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusForbidden) }))
	defer gate.Close()
	got := s.follow(s.launch(executor.Launch{Spec: s.spec(run.Up), Gate: &run.Gate{URL: gate.URL, Token: "stale-token"}}))
	got.requireFailure(t, run.Setup, "no longer wants this run")
	assert.True(t, got.outcome.Reported)
	assert.NoDirExists(t, filepath.Join(s.Home, "state"))
}
