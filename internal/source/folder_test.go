//go:build unix

package source

import (
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stackyard-dev/stackyard/internal/archive"
	"github.com/stackyard-dev/stackyard/internal/source/sourcetest"
)

func TestFolderIsUsedInPlace(t *testing.T) {
	dir := sourcetest.WriteFiles(t, filepath.Join(realPath(t.TempDir()), "my.site"), project)
	tree := mustFetch(t, &Store{}, dir, "")
	assert.Equal(t, Tree{Root: dir, Dir: ".", Revision: tree.Revision, Name: "my.site", Identity: dir}, tree)
	assert.Regexp(t, digestPattern, tree.Revision)
	assert.Equal(t, tree.Revision, mustFetch(t, &Store{}, dir, someDigest).Revision)

	assert.Contains(t, refusal(t, newStore(t), dir+"/missing", ""), "no such folder")
	assert.Contains(t, refusal(t, newStore(t), dir+"/bucket/Pulumi.yaml", ""), "name the program's folder")
}

func TestFolderRemembersItsIdentityOutsideGit(t *testing.T) {
	dir, alias := sourcetest.WriteFiles(t, t.TempDir(), project), filepath.Join(t.TempDir(), "alias")
	require.NoError(t, os.Symlink(dir, alias))
	before := mustFetch(t, &Store{}, dir, "")
	sourcetest.WriteFiles(t, dir, files{
		".git/HEAD": "", ".git/objects/x": "", ".git/config": "[remote \"origin\"]\nurl = https://host.test/acme/infra\n",
	})
	after := mustFetch(t, &Store{}, alias, "")
	assert.Equal(t, "host.test/acme/infra", after.Identity)
	assert.Equal(t, before.Identity, after.IdentityOutsideGit())
}

func TestFolderRevision(t *testing.T) {
	original := mustFetch(t, &Store{}, sourcetest.WriteFiles(t, t.TempDir(), project), "").Revision
	for name, tc := range map[string]struct {
		added   files
		changes bool
	}{
		"another copy":        {},
		"byproducts":          {added: files{".git/x": "", "a/node_modules/x": "", "a/__pycache__/x": "", "Pulumi.dev.yaml": "x"}},
		"virtual environment": {added: files{"env/pyvenv.cfg": "", "env/lib/x.py": ""}},
		"edited file":         {added: files{"bucket/Pulumi.yaml": "name: packet"}, changes: true},
		"new file":            {added: files{"Pulumi.yaml": ""}, changes: true},
		"dangling link":       {added: files{"bucket/shared": sourcetest.Symlink("nowhere")}, changes: true},
	} {
		t.Run(name, func(t *testing.T) {
			dir := sourcetest.WriteFiles(t, sourcetest.WriteFiles(t, t.TempDir(), project), tc.added)
			assert.Equal(t, tc.changes, mustFetch(t, &Store{}, dir, "").Revision != original)
		})
	}
}

func TestFolderToleratesHugeAndOddFiles(t *testing.T) {
	dir := sourcetest.WriteFiles(t, t.TempDir(), files{"huge": "", "private": "x", "closed/x": ""})
	require.NoError(t, syscall.Mkfifo(filepath.Join(dir, "pipe"), 0o600))
	require.NoError(t, os.Chmod(filepath.Join(dir, "private"), 0))
	require.NoError(t, os.Chmod(filepath.Join(dir, "closed"), 0))
	t.Cleanup(func() { _ = os.Chmod(filepath.Join(dir, "closed"), 0o700) })
	store := &Store{Limits: archive.Limits{MaxBytes: 1, MaxEntries: 1}}

	require.NoError(t, os.Truncate(filepath.Join(dir, "huge"), 100<<30))
	before := mustFetch(t, store, dir, "").Revision
	require.NoError(t, os.Truncate(filepath.Join(dir, "huge"), 101<<30))
	assert.NotEqual(t, before, mustFetch(t, store, dir, "").Revision)
}
