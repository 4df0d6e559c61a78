package catalog

import (
	"context"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/stackyard-dev/stackyard/internal/source"
	"github.com/stackyard-dev/stackyard/internal/source/sourcetest"
)

func eventually(t *testing.T, holds func() bool) {
	t.Helper()
	require.Eventually(t, holds, 2*time.Minute, 10*time.Millisecond)
}

func TestOpenRefusesABrokenFile(t *testing.T) {
	options := optionsFor(t, "templates:\n- sorce: a", nil)
	_, err := Open(t.Context(), options)
	require.EqualError(t, err, options.File+":2: a template has the unknown key `sorce`; did you mean `source`?")
	options.File += ".gone"
	_, err = Open(t.Context(), options)
	require.ErrorContains(t, err, "there is no such file")
}

func TestRunFollowsAMountedConfigMap(t *testing.T) {
	dir := t.TempDir()
	mount := func(name, catalog string) {
		sourcetest.WriteFiles(t, dir, files{name + "/catalog.yaml": catalog, "..next": sourcetest.Symlink(name)})
		require.NoError(t, os.Rename(filepath.Join(dir, "..next"), filepath.Join(dir, "..data")))
	}
	entry := func(name string) string { return "templates:\n- {name: " + name + ", source: 'builtin:static-site'}" }
	mount("..1", entry("first"))
	sourcetest.WriteFiles(t, dir, files{"catalog.yaml": sourcetest.Symlink("..data/catalog.yaml")})
	w := open(t, Options{File: filepath.Join(dir, "catalog.yaml"), Sources: &source.Store{Dir: t.TempDir()}})
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() { w.Run(ctx) })
	defer running.Wait()
	defer cancel()

	mount("..2", entry("second"))
	eventually(t, func() bool { return w.Current().Template("second") != nil })

	mount("..3", entry("third")+"\nadmin: []")
	eventually(t, func() bool { return w.Problem() != "" })
	require.Contains(t, w.Problem(), "catalog.yaml:3: the catalog has the unknown key `admin`; did you mean `admins`?")
	require.Equal(t, []string{"second"}, templateNames(w.Current()))

	require.NoError(t, os.RemoveAll(filepath.Join(dir, "..3")))
	eventually(t, func() bool { return strings.Contains(w.Problem(), "no such file") })

	mount("..4", entry("second"))
	eventually(t, func() bool { return w.Problem() == "" })
	require.Equal(t, []string{"second"}, templateNames(w.Current()))
}

// slowGit serves a repository, and holds each listing of its refs while hold is locked.
type slowGit struct {
	repo     *sourcetest.Repo
	url      string
	hold     sync.RWMutex
	listings atomic.Int32
}

func serveSlowGit(t *testing.T) *slowGit {
	g := &slowGit{repo: sourcetest.NewRepo(t)}
	g.repo.Commit(files{"Pulumi.yaml": siteManifest})
	g.repo.Tag("v1.0.0")
	g.repo.OldProtocol = true // in which the first answer has the refs
	handler := g.repo.Handler()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !strings.HasSuffix(r.URL.Path, "/info/refs") {
			handler.ServeHTTP(w, r)
			return
		}
		answer := httptest.NewRecorder()
		handler.ServeHTTP(answer, r)
		g.listings.Add(1)
		g.hold.RLock()
		defer g.hold.RUnlock()
		w.Header().Set("Content-Type", answer.Header().Get("Content-Type"))
		_, _ = w.Write(answer.Body.Bytes())
	}))
	t.Cleanup(server.Close)
	g.url = server.URL + "/" + sourcetest.RepoPath + ".git"
	return g
}

func TestThoseWhoAskDuringAScanShareTheNext(t *testing.T) {
	g := serveSlowGit(t)
	w := open(t, optionsFor(t, "templates: [{name: site, source: '"+g.url+"'}]", nil))
	before := g.listings.Load()
	g.hold.Lock()
	w.startScans("site")
	eventually(t, func() bool { return g.listings.Load() == before+1 })

	g.repo.Tag("v1.1.0")
	var looks []*pendingScan
	for range 20 {
		looks = append(looks, w.startScans("site")...)
	}
	g.hold.Unlock()
	await(t.Context(), looks, time.Hour)
	require.Equal(t, []string{"v1.1.0", "v1.0.0"}, versionNames(w.Current().Template("site")))
	require.Equal(t, before+2, g.listings.Load())
}

func TestASilentSourceHoldsUpNothingElse(t *testing.T) {
	g := serveSlowGit(t)
	g.hold.Lock()
	options := optionsFor(t, "templates: [{name: site, source: '"+g.url+"'}, {source: 'builtin:static-site'}, {source: ./gone}]", nil)
	w, err := Open(t.Context(), options)
	require.NoError(t, err)
	defer w.Close()
	w.Refresh(t.Context(), "site")
	require.Contains(t, w.Current().Template("site").Problem, "still being read")
	eventually(t, func() bool { return strings.Contains(w.Current().Template("gone").Problem, "no such folder") })
	eventually(t, func() bool { return w.Current().Template("static-site").Problem == "" })

	g.hold.Unlock()
	eventually(t, func() bool { return w.Current().Template("site").Problem == "" })
}
