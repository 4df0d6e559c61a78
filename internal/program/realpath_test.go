package program

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestRealPath(t *testing.T) {
	root, err := filepath.EvalSymlinks(t.TempDir())
	require.NoError(t, err)
	t.Chdir(root)
	require.NoError(t, os.Mkdir("real", 0o700))
	for link, target := range map[string]string{"link": "real", "real/dangling": "nowhere", "real/loop": "loop"} {
		require.NoError(t, os.Symlink(target, link))
	}
	for path, want := range map[string]string{
		"link": "real", "link/not/yet": "real/not/yet", "link/dangling": "real/dangling", "link/loop/a": "real/loop/a",
	} {
		got, err := RealPath(path)
		assert.Equal(t, filepath.Join(root, want), got)
		assert.Equal(t, path == "link/loop/a", err != nil, "%s: %v", path, err)
	}
}
