package source

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/stackyard-dev/stackyard/internal/source/sourcetest"
)

type files = sourcetest.Files

func TestMain(m *testing.M) { sourcetest.RunIsolated(m) }

func newStore(t *testing.T) *Store { return &Store{Dir: t.TempDir()} }

func mustParse(t *testing.T, text string) Ref {
	t.Helper()
	ref, err := Parse(text, t.TempDir())
	require.NoError(t, err)
	return ref
}

func mustFetch(t *testing.T, store *Store, text, revision string) Tree {
	t.Helper()
	tree, err := store.Fetch(t.Context(), mustParse(t, text), revision)
	require.NoError(t, err)
	return tree
}

// refusal gives the message of a fetch that must fail, and must leave no work in progress behind.
func refusal(t *testing.T, store *Store, text, revision string) string {
	t.Helper()
	_, err := store.Fetch(t.Context(), mustParse(t, text), revision)
	require.Error(t, err)
	require.NotContains(t, err.Error(), "\n")
	leftovers, globErr := filepath.Glob(filepath.Join(store.Dir, "tmp", "*"))
	require.NoError(t, globErr)
	require.Empty(t, leftovers)
	return err.Error()
}

// readFiles is the inverse of sourcetest.WriteFiles, and checks the executable bits on the way.
func readFiles(t *testing.T, dir string) files {
	t.Helper()
	found := files{}
	require.NoError(t, fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		if target, err := os.Readlink(filepath.Join(dir, name)); err == nil {
			found[name] = sourcetest.Symlink(target)
			return nil
		}
		content, err := os.ReadFile(filepath.Join(dir, name))
		require.NoError(t, err)
		info, err := entry.Info()
		require.NoError(t, err)
		found[name] = string(content)
		require.Equal(t, strings.HasPrefix(found[name], "#!"), info.Mode()&0o100 != 0, "executable bit of %s", name)
		return nil
	}))
	return found
}

// project has one of each thing that a source must carry intact.
var project = files{
	"bucket/Pulumi.yaml": "name: bucket",
	"bucket/run.sh":      "#!/bin/sh",
	"bucket/shared":      sourcetest.Symlink("../shared"),
	"shared/größe.txt":   "ü",
	"empty":              "",
}
