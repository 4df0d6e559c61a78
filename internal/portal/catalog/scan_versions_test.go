package catalog

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/stackyard-dev/stackyard/internal/source/sourcetest"
)

const brokenManifest = "name: site\nruntime: [yaml"

// release commits the folder site with that manifest, and tags it.
func release(repo *sourcetest.Repo, tag, manifest string) {
	repo.Commit(files{"site/Pulumi.yaml": manifest, "site/README.md": tag})
	repo.Tag(tag)
}

func unreadableNames(template *Template) (names []string) {
	for _, v := range template.Unreadable {
		names = append(names, v.Name)
	}
	return names
}

// countingServer serves a repository, and counts the fetches of commits. While failing, it refuses those, but still lists its tags.
type countingServer struct {
	url     string
	fetches atomic.Int32
	failing atomic.Bool
}

func serveCounting(t *testing.T, repo *sourcetest.Repo) *countingServer {
	m, git := &countingServer{}, repo.Handler()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		if r.Body = io.NopCloser(bytes.NewReader(body)); bytes.Contains(body, []byte("want ")) {
			if m.failing.Load() {
				http.Error(w, "not now", http.StatusForbidden)
				return
			}
			m.fetches.Add(1)
		}
		git.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	m.url = server.URL + "/" + sourcetest.RepoPath + ".git"
	return m
}

func TestABrokenVersionIsNotOffered(t *testing.T) {
	repo := sourcetest.NewRepo(t)
	repo.Commit(files{"README.md": "The template is not here yet."})
	repo.Tag("v0.1.0")
	release(repo, "v1.0.0", siteManifest)
	release(repo, "v1.1.0", brokenManifest)
	release(repo, "v1.2.0", siteManifest)
	release(repo, "v1.3.0", brokenManifest)
	site := repo.FileURL() + "//site"
	options := optionsFor(t, fmt.Sprintf(`templates:
  - {name: named, source: %[1]q}
  - {source: %[1]q}
  - {name: excused, source: %[1]q, deprecated: [v1.1.0, v1.3.0]}
  - {name: branch, source: "%[1]s?ref=main"}
  - {name: pinned, source: "%[1]s?ref=v1.3.0"}
`, site), nil)
	w := open(t, options)
	c := w.Current()
	for _, name := range []string{"named", "site"} {
		template := c.Template(name)
		require.Equal(t, []string{"v1.2.0", "v1.0.0"}, versionNames(template))
		require.Equal(t, []string{"v1.3.0", "v1.1.0"}, unreadableNames(template))
		require.Regexp(t, `^Pulumi.yaml:\d: invalid YAML`, template.Unreadable[0].Problem)
		require.Equal(t, []string{"Web site", "v1.2.0"}, []string{template.Title, latestRelease(t, w, name).Version})
		_, newer := template.Newer("v1.2.0")
		require.False(t, newer)
	}
	require.Empty(t, c.Template("excused").Unreadable)
	require.Empty(t, c.Template("pinned").Versions)
	require.Regexp(t, `^version v1.3.0: Pulumi.yaml:\d: invalid YAML`, c.Template("pinned").Problem)

	branch := c.Template("branch")
	require.Equal(t, []int{2, 1}, []int{len(branch.Versions), len(branch.Unreadable)})
	tip := branch.Unreadable[0].Name
	_, newer := branch.Newer(tip)
	require.False(t, newer)
	require.True(t, branch.IsOlder(branch.Versions[0].Name, tip))

	var found []string
	for _, finding := range Check(t.Context(), options) {
		if finding.Template == "named" || finding.Template == "excused" {
			found = append(found, fmt.Sprintf("%s %.29s", finding.Severity, finding.Message))
		}
	}
	require.Equal(t, []string{"error version v1.3.0 cannot be read", "warning version v1.1.0 cannot be read"}, found)
}

func TestVersionsCostFewFetchesAndOutlastTheNetwork(t *testing.T) {
	repo := sourcetest.NewRepo(t)
	release(repo, "v0.1.0", brokenManifest)
	for minor := range recentVersions {
		release(repo, fmt.Sprintf("v1.%d.0", minor), siteManifest)
	}
	m := serveCounting(t, repo)
	options := optionsFor(t, "templates: [{name: site, source: '"+m.url+"//site'}]", nil)
	w := open(t, options)
	site := func() *Template { return w.Current().Template("site") }
	fetches := []int32{m.fetches.Swap(0)}
	for range 3 {
		refresh(t, w, "site")
		fetches = append(fetches, m.fetches.Swap(0))
	}
	require.Equal(t, []int32{5, 4, 1, 0}, fetches)

	oldest, _ := site().Version("v0.1.0")
	_, err := w.Release(t.Context(), site(), oldest)
	require.ErrorContains(t, err, "invalid YAML")
	w.scans.Wait()
	require.Equal(t, []string{"v0.1.0"}, unreadableNames(site()))

	release(repo, "v2.0.0", siteManifest)
	m.failing.Store(true)
	require.NoError(t, os.RemoveAll(options.Sources.Dir))
	refresh(t, w, "site")
	latest, _ := site().Latest()
	require.Equal(t, []any{"v1.9.0", "", []string{"v2.0.0", "v0.1.0"}}, []any{latest.Name, site().Problem, unreadableNames(site())})

	m.failing.Store(false)
	refresh(t, w, "site")
	require.Equal(t, "v2.0.0", latestRelease(t, w, "site").Version)
}
