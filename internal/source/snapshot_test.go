package source

import (
	"bytes"
	"errors"
	"io"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/stackyard-dev/stackyard/internal/archive"
	"github.com/stackyard-dev/stackyard/internal/home"
	"github.com/stackyard-dev/stackyard/internal/source/sourcetest"
)

func opener(snapshot []byte) func() (io.ReadCloser, error) {
	return func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(snapshot)), nil }
}

func mustKeep(t *testing.T, store *Store, text string) (Saved, []byte) {
	t.Helper()
	ref, err := ParseRooted(text, t.TempDir())
	require.NoError(t, err)
	kept, err := store.Save(t.Context(), ref, "")
	require.NoError(t, err)
	snapshot, err := store.Snapshot(t.Context(), kept.Key)
	require.NoError(t, err)
	return kept, snapshot
}

func TestSnapshotOutlivesItsOrigin(t *testing.T) {
	origins := map[string]func(t *testing.T) (text string, remove func()){
		"folder": func(t *testing.T) (string, func()) {
			dir := sourcetest.WriteFiles(t, filepath.Join(t.TempDir(), "my templates"), project)
			return dir + "//bucket", func() { require.NoError(t, os.RemoveAll(dir)) }
		},
		"local archive": func(t *testing.T) (string, func()) {
			file := filepath.Join(t.TempDir(), "infra.tar.gz")
			sourcetest.WriteArchive(t, file, project)
			return file + "//bucket", func() { require.NoError(t, os.Remove(file)) }
		},
		"local git": func(t *testing.T) (string, func()) {
			repo := sourcetest.NewRepo(t)
			repo.Commit(project)
			repo.Tag("v1")
			return repo.FileURL() + "//bucket?ref=v1", func() { require.NoError(t, os.RemoveAll(repo.Dir)) }
		},
		"git with a password and /tree/": func(t *testing.T) (string, func()) {
			repo := sourcetest.NewRepo(t)
			repo.Commit(project)
			repo.Git("branch", "release/one")
			server := repo.ServeOverHTTP("hunter2")
			return "http://me:hunter2@" + server.Host + "/acme/infra/tree/release/one/bucket", server.Close
		},
		"OCI": func(t *testing.T) (string, func()) {
			registry := sourcetest.ServeRegistry(t, "")
			address, _ := registry.Push("infra:1", project)
			return address + "//bucket", registry.Close
		},
		"ConfigMap": func(t *testing.T) (string, func()) {
			cluster := sourcetest.ServeCluster(t)
			sourcetest.Setenv(t, cluster.Env)
			return cluster.Put("team/infra", nil, map[string][]byte{PackedKey: sourcetest.TarGz(t, project)}) + "//bucket", cluster.Close
		},
	}
	for name, origin := range origins {
		t.Run(name, func(t *testing.T) {
			text, remove := origin(t)
			kept, snapshot := mustKeep(t, newStore(t), text)
			require.NotContains(t, kept.Ref, "hunter2")
			own := mustParse(t, text)
			remove()

			elsewhere := newStore(t)
			require.NoError(t, elsewhere.Restore(t.Context(), kept.Key, opener(snapshot)))
			references := []string{kept.Ref}
			if own.Kind != Folder {
				references = append(references, own.String())
			}
			for _, reference := range references {
				tree := mustFetch(t, elsewhere, reference, kept.Revision)
				require.Equal(t, project, readFiles(t, tree.Root))
				require.Equal(t, "bucket", tree.Dir)
			}
			again, err := elsewhere.Snapshot(t.Context(), kept.Key)
			require.NoError(t, err)
			require.Equal(t, snapshot, again)
			require.NoError(t, elsewhere.Restore(t.Context(), kept.Key, func() (io.ReadCloser, error) {
				return nil, errors.New("opened though the store has it")
			}))
		})
	}
}

func TestRestoreAddsTheNoteThatAnEarlierSnapshotLacks(t *testing.T) {
	repo := sourcetest.NewRepo(t)
	repo.Commit(project)
	server, store := repo.ServeOverHTTP(""), newStore(t)
	plain, first := mustKeep(t, store, server.URL)
	noted, second := mustKeep(t, store, server.URL+"/tree/main/bucket")
	server.Close()

	elsewhere := newStore(t)
	require.NoError(t, elsewhere.Restore(t.Context(), plain.Key, opener(first)))
	require.ErrorContains(t, elsewhere.Restore(t.Context(), noted.Key, opener(first)), "another key")
	require.NoError(t, elsewhere.Restore(t.Context(), noted.Key, opener(second)))
	require.Equal(t, "bucket", mustFetch(t, elsewhere, noted.Ref, noted.Revision).Dir)
}

func TestRestoreRefusesAndLeavesNothing(t *testing.T) {
	kept, snapshot := mustKeep(t, newStore(t), sourcetest.WriteFiles(t, t.TempDir(), project))
	for want, test := range map[string]struct {
		snapshot []byte
		limits   archive.Limits
	}{
		"not an intact":                {snapshot: snapshot[:len(snapshot)-4]},
		"STACKYARD_MAX_SOURCE_ENTRIES": {snapshot: snapshot, limits: archive.Limits{MaxEntries: 3}},
		"STACKYARD_MAX_SOURCE_BYTES":   {snapshot: snapshot, limits: archive.Limits{MaxBytes: 10}},
		"no part of a snapshot":        {snapshot: sourcetest.TarGz(t, project)},
		"holds no files":               {snapshot: sourcetest.TarGz(t, files{})},
		"leaves the source":            {snapshot: sourcetest.TarGz(t, files{"files/up": sourcetest.Symlink("../..")})},
	} {
		store := &Store{Dir: t.TempDir(), Limits: test.limits}
		require.ErrorContains(t, store.Restore(t.Context(), kept.Key, opener(test.snapshot)), want)
		_, err := store.Snapshot(t.Context(), kept.Key)
		require.ErrorIs(t, err, ErrNotSaved)
		require.Empty(t, readFiles(t, store.Dir))
	}
	require.ErrorContains(t, newStore(t).Restore(t.Context(), "git-../../x", opener(snapshot)), "not the key")
}

func TestFrozenFolder(t *testing.T) {
	source := files{"Pulumi.yaml": "name: a", "package.json": "{}", "handler/package.json": "{}", "handler/node_modules/a.js": "a"}
	dir := sourcetest.WriteFiles(t, t.TempDir(), source)
	store := &Store{Dir: filepath.Join(dir, "home", "cache")}
	first, _ := mustKeep(t, store, dir)

	sourcetest.WriteFiles(t, dir, files{
		"node_modules/b.js": "b", "Pulumi.dev.yaml": "config:", ".git/HEAD": "x", "env/pyvenv.cfg": "", "home/key": "secret",
	})
	same, _ := mustKeep(t, store, dir)
	require.Equal(t, first, same)

	sourcetest.WriteFiles(t, dir, files{"Pulumi.yaml": "name: b"})
	edited, _ := mustKeep(t, store, dir)
	require.NotEqual(t, first.Revision, edited.Revision)
	require.Equal(t, first.Ref, edited.Ref)
	require.Equal(t, source, readFiles(t, mustFetch(t, store, first.Ref, first.Revision).Root))

	_, err := newStore(t).Save(t.Context(), mustParse(t, dir), first.Revision)
	require.ErrorContains(t, err, "has been edited")
	require.Contains(t, refusal(t, newStore(t), first.Ref, first.Revision), "does not have it")
}

func TestFrozenHomeFolderHasNothingOfTheServers(t *testing.T) {
	source := files{"bucket/Pulumi.yaml": "name: a"}
	dir := sourcetest.WriteFiles(t, sourcetest.WriteFiles(t, t.TempDir(), source), files{"portal/portal.key": "a", "keys/a": "a", "state/a": "a"})
	store := &Store{Dir: home.Dir(dir).Sources()}
	kept, _ := mustKeep(t, store, dir)
	require.Equal(t, source, readFiles(t, kept.Tree.Root))
}

func TestListAndCommits(t *testing.T) {
	repo := sourcetest.NewRepo(t)
	first := repo.Commit(project)
	repo.Tag("site/v1.0.0")
	second := repo.Commit(files{"a": "2"})
	repo.Git("tag", "light")
	third := repo.Commit(files{"a": "3"})
	server := repo.ServeOverHTTP("hunter2")
	sourcetest.Setenv(t, server.Env)

	for _, address := range []string{repo.FileURL(), server.URL} {
		store := newStore(t)
		listing, err := store.List(t.Context(), mustParse(t, address+"//bucket"))
		require.NoError(t, err)
		require.Equal(t, map[string]string{"site/v1.0.0": first, "light": second}, listing.Tags)
		require.Equal(t, third, listing.Tip)
		require.True(t, listing.IsBranch)

		commits, err := store.Commits(t.Context(), listing.Program, third, 2)
		require.NoError(t, err)
		require.Equal(t, []string{third, second}, commits)

		_, err = store.List(t.Context(), mustParse(t, address+"?ref=mian"))
		require.ErrorContains(t, err, "the repository has main")
	}

	listing, err := newStore(t).List(t.Context(), mustParse(t, server.URL+"/tree/site/v1.0.0/bucket"))
	require.NoError(t, err)
	require.Equal(t, server.URL+"//bucket", listing.Program.String())
	require.Equal(t, []any{"site/v1.0.0", first, false}, []any{listing.Named, listing.Tip, listing.IsBranch})
}
