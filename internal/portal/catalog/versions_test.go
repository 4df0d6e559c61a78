package catalog

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/stackyard-dev/stackyard/internal/source"
	"github.com/stackyard-dev/stackyard/internal/source/sourcetest"
)

func TestTagsAreVersions(t *testing.T) {
	repo := sourcetest.NewRepo(t)
	commits := map[string]string{}
	for _, tag := range []string{"v1.2.0", "v1.10.0", "1.9.0", "v2.0.0", "v3.0.0-rc.1", "v1", "nightly"} {
		commits[tag] = repo.Commit(files{"site/Pulumi.yaml": siteManifest, "site/README.md": "# " + tag})
		repo.Tag(tag)
	}
	server := repo.ServeOverHTTP("hunter2")
	w := open(t, optionsFor(t, `templates:
  - name: site
    source: http://me:hunter2@`+server.Host+`/acme/infra.git//site
    deprecated: {2.0.0: It loses data., "<1.5": Too old.}
    parameters:
      size: {choices: [small, large]}
      replicas: {min: 1, max: 5}
      aws:region: {value: eu-west-1}    # fixed, and not on the form
`, nil))
	site := w.Current().Template("site")
	require.Equal(t, []any{"Web site", "A site.", "yaml", server.URL + "//site"}, []any{site.Title, site.Description, site.Runtime, site.Source})
	require.Equal(t, []Version{
		{Name: "v3.0.0-rc.1", Revision: commits["v3.0.0-rc.1"]},
		{Name: "v2.0.0", Revision: commits["v2.0.0"], Deprecated: true, Notice: "It loses data."},
		{Name: "v1.10.0", Revision: commits["v1.10.0"]},
		{Name: "1.9.0", Revision: commits["1.9.0"]},
		{Name: "v1.2.0", Revision: commits["v1.2.0"], Deprecated: true, Notice: "Too old."},
	}, site.Versions)

	release := latestRelease(t, w, "site")
	require.Equal(t, []string{"v1.10.0", "# v1.10.0", "site", site.Source}, []string{release.Version, release.Readme, release.Project, release.Ref})
	require.Equal(t, values{"size": {Text: "small"}, "replicas": {Text: "2"}, "aws:region": {Text: "eu-west-1"}},
		resolved(t, NewForm(release, site.Rules, nil), nil, nil))

	for typed, want := range map[string]string{"1.10.0": "v1.10.0", "v1.9.0": "1.9.0", commits["v1.2.0"][:7]: "v1.2.0", "v1": "", "": ""} {
		found, ok := site.Version(typed)
		require.Equal(t, []any{want, want != ""}, []any{found.Name, ok}, typed)
	}
	for than, want := range map[string]bool{"1.9.0": true, "v0.1.0": true, "0123456789ab": true, "v1.10.0": false, "v2.0.0": false, commits["v1.10.0"][:12]: false} {
		_, ok := site.Newer(than)
		require.Equal(t, want, ok, than)
	}

	repo.Tag("v1.11.0")
	refresh(t, w, "site")
	require.Equal(t, "v1.11.0", latestRelease(t, w, "site").Version)

	server.Close()
	refresh(t, w, "site")
	site = w.Current().Template("site")
	require.Contains(t, site.Problem, server.URL)
	require.NotContains(t, site.Problem, "hunter2")
	latest, _ := site.Latest()
	release, err := w.Release(t.Context(), site, latest)
	require.NoError(t, err)
	require.Equal(t, "v1.11.0", release.Version)
}

func TestOtherVersionsOfARepository(t *testing.T) {
	repo := sourcetest.NewRepo(t)
	first := repo.Commit(files{"site/Pulumi.yaml": siteManifest, "db/Pulumi.yaml": siteManifest})
	repo.Tag("db/v0.1.0-beta")
	repo.Tag("rel-1.0.0")
	second := repo.Commit(files{"site/a": ""})
	url := repo.FileURL()
	c := open(t, optionsFor(t, `templates:
  - {name: untagged, source: "`+url+`//site"}
  - {name: branch, source: "`+url+`//db?ref=main"}
  - {name: byFolder, source: "`+url+`//db"}
  - {name: prefixed, source: "`+url+`//site", tagPrefix: rel-}
  - {name: tag, source: "`+url+`//site?ref=rel-1.0.0"}
  - {name: commit, source: "`+url+`//site?ref=`+first[:8]+`"}
  - {name: unreleased, source: "`+url+`//site", tagPrefix: site/}
  - {name: whole, source: "`+url+`"}
`, nil)).Current()
	for name, want := range map[string][]string{
		"untagged": {second[:12], first[:12]}, "branch": {second[:12], first[:12]}, "byFolder": {"v0.1.0-beta"},
		"prefixed": {"1.0.0"}, "tag": {"rel-1.0.0"}, "commit": {first[:12]},
	} {
		require.Empty(t, c.Template(name).Problem)
		require.Equal(t, want, versionNames(c.Template(name)), name)
		latest, _ := c.Template(name).Latest()
		require.Equal(t, want[0], latest.Name)
	}
	require.Contains(t, c.Template("unreleased").Problem, "no tag such as site/v1.0.0")
	require.Contains(t, c.Template("whole").Problem, "a repository of templates (db, site)")

	_, found := c.Template("byFolder").Version("db/v0.1.0-beta")
	require.True(t, found)
	_, newer := c.Template("untagged").Newer(first[:12])
	require.True(t, newer)
	_, newer = c.Template("untagged").Newer(second[:12])
	require.False(t, newer)
}

func TestARepositoryOfTemplates(t *testing.T) {
	tree := files{"site/Pulumi.yaml": siteManifest, "my db/Pulumi.yaml": siteManifest, "test-a/Pulumi.yaml": siteManifest, "docs/a.md": ""}
	repo := sourcetest.NewRepo(t)
	repo.Commit(tree)
	repo.Tag("v1.0.0")
	archive := filepath.Join(t.TempDir(), "all.zip")
	sourcetest.WriteArchive(t, archive, tree)
	artifact, _ := sourcetest.ServeRegistry(t, "").Push("all:1", tree)

	for _, from := range []string{repo.FileURL(), archive, artifact, repo.Dir} {
		options := optionsFor(t, "templates:\n- {source: '"+from+"', exclude: [test-*]}\n- {name: site, title: Own, source: '"+from+"//site'}", nil)
		w := open(t, options)
		require.Equal(t, []string{"my-db", "site"}, templateNames(w.Current()), from)
		require.Equal(t, "Own", w.Current().Template("site").Title)

		require.NoError(t, os.RemoveAll(options.Sources.Dir))
		release := latestRelease(t, w, "my-db")
		_, err := options.Sources.Snapshot(t.Context(), release.Tree)
		require.NoError(t, err)
		ref, err := source.Parse(release.Ref, "")
		require.NoError(t, err)
		fetched, err := options.Sources.Fetch(t.Context(), ref, release.Revision)
		require.NoError(t, err)
		require.Equal(t, "my db", fetched.Dir)
		require.FileExists(t, filepath.Join(fetched.Path(), "../site/Pulumi.yaml"))
	}

	w := open(t, optionsFor(t, "templates:\n- source: "+repo.FileURL(), nil))
	repo.Commit(files{"queue/Pulumi.yaml": siteManifest})
	repo.Tag("v1.1.0")
	refresh(t, w, "queue")
	require.Equal(t, "v1.1.0", latestRelease(t, w, "queue").Version)
}

func TestAFolderIsVersionedByItsContent(t *testing.T) {
	options := optionsFor(t, "templates: [{source: site}]", files{"site/Pulumi.yaml": siteManifest})
	w := open(t, options)
	before := w.Current().Template("site")
	sourcetest.WriteFiles(t, filepath.Dir(options.File), files{"site/README.md": "New"})
	refresh(t, w, "site")

	newer, ok := w.Current().Template("site").Newer(before.Versions[0].Name)
	require.True(t, ok)
	require.Equal(t, []string{newer.Name, "New"}, []string{latestRelease(t, w, "site").Version, latestRelease(t, w, "site").Readme})
	old, err := w.Release(t.Context(), before, before.Versions[0])
	require.NoError(t, err)
	require.Empty(t, old.Readme)
}
