package program

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// syncTo renders a plain project made of source into dst.
func syncTo(t *testing.T, dst string, source files) {
	t.Helper()
	source["Pulumi.yaml"] = plainManifest
	p := load(t, source, Options{})
	require.NoError(t, p.Render(p.Dir, dst))
}

func TestSyncTouchesOnlyWhatChanged(t *testing.T) {
	dst := filepath.Join(t.TempDir(), "work")
	syncTo(t, dst, files{"same": "1", "changed": "1", "gone/deep/a": "1", "lib/a.py": "1"})
	files{"node_modules/x": "installed", "lib/__pycache__/a.pyc": "built"}.writeIn(t, dst)
	past := time.Unix(1e9, 0)
	for _, name := range []string{"same", "Pulumi.yaml"} {
		require.NoError(t, os.Chtimes(filepath.Join(dst, name), past, past))
	}

	syncTo(t, dst, files{"same": "1", "changed": "2"})
	assert.Equal(t, files{
		"Pulumi.yaml": plainManifest, "same": "1", "changed": "2",
		"node_modules/x": "installed", "lib/__pycache__/a.pyc": "built",
	}, readFiles(t, dst))
	assert.NoDirExists(t, filepath.Join(dst, "gone"))
	for _, name := range []string{"same", "Pulumi.yaml"} {
		info, err := os.Stat(filepath.Join(dst, name))
		require.NoError(t, err)
		assert.True(t, info.ModTime().Equal(past), name)
	}
}

func TestSyncChangesKinds(t *testing.T) {
	kinds := map[string]files{
		"file":           {"x": "file"},
		"folder":         {"x/a": "in a folder"},
		"link to file":   {"x": linkTo + "other/a"},
		"link to folder": {"x": linkTo + "other"},
		"nothing":        {},
	}
	for from, before := range kinds {
		for to, after := range kinds {
			t.Run(from+" to "+to, func(t *testing.T) {
				before["other/a"], after["other/a"] = "untouched", "untouched"
				dst := filepath.Join(t.TempDir(), "work")
				syncTo(t, dst, before)
				syncTo(t, dst, after)
				assert.Equal(t, after, readFiles(t, dst))
			})
		}
	}
}

func TestSyncNeverGoesThroughALink(t *testing.T) {
	outside := files{"a": "outside"}.write(t)
	dst := filepath.Join(t.TempDir(), "work")
	syncTo(t, dst, files{"kept/a": "1", "gone/a": "1"})
	for _, name := range []string{"kept", "gone"} {
		require.NoError(t, os.RemoveAll(filepath.Join(dst, name)))
		files{name: linkTo + outside}.writeIn(t, dst)
	}

	source := files{"kept/a": "2"}
	syncTo(t, dst, source)
	assert.Equal(t, source, readFiles(t, dst))
	assert.Equal(t, files{"a": "outside"}, readFiles(t, outside))
}

func TestSyncRepairsAnInterruptedOne(t *testing.T) {
	dst := filepath.Join(t.TempDir(), "work")
	syncTo(t, dst, files{"old": "1"})
	require.Error(t, syncFolder(dst, dst+recordSuffix, []item{
		{path: "half", mode: 0o644, content: []byte("ha")},
		{path: "abandoned", mode: 0o644, content: []byte("1")},
		{path: "unreadable", mode: 0o644, source: filepath.Join(dst, "missing")},
	}))
	require.FileExists(t, filepath.Join(dst, "abandoned"))

	source := files{"half": "half and half"}
	syncTo(t, dst, source)
	assert.Equal(t, source, readFiles(t, dst))
}
