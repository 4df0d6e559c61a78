package component

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/samber/lo"
	"github.com/stretchr/testify/require"
)

func TestOnlyWhatBothTwinsWriteAlikeReachesTheFolder(t *testing.T) {
	root := t.TempDir()
	write := func(path, content string) {
		require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o700))
		require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
	}
	read := func(name string) string { return string(lo.Must(os.ReadFile(filepath.Join(root, name)))) }
	for _, name := range []string{".env", "old/bundle.js", "kept/by-one", "untouched"} {
		write(filepath.Join(root, name), "the user's")
	}
	folders := &twinFolders{}
	defer folders.remove()
	require.NoError(t, folders.make(root, root))
	for twin, prefix := range folders.prefixes {
		write(prefix+root+"/.env", markers[twin])
		write(prefix+root+"/dist/app.conf", markers[twin])
		write(prefix+root+"/dist/fixed", "alike")
		require.NoError(t, os.RemoveAll(prefix+root+"/old"))
	}
	require.NoError(t, os.Remove(folders.prefixes[0]+root+"/kept/by-one"))
	write(folders.prefixes[0]+root+"/late", "alike")

	require.NoError(t, folders.copyBack())
	require.Equal(t, []string{"the user's", "the user's", "alike"}, []string{read(".env"), read("kept/by-one"), read("dist/fixed")})
	require.NoFileExists(t, root+"/dist/app.conf")
	require.NoDirExists(t, root+"/old")
	for _, path := range []string{".env", "dist", "./dist/app.conf", root + "/kept", ".", "late"} {
		require.True(t, folders.differs(path), path)
	}
	for _, path := range []string{"", "/", "..", "dis", "dist/fixed", "untouched"} {
		require.False(t, folders.differs(path), path)
	}

	// The second twin has caught up.
	write(folders.prefixes[1]+root+"/late", "alike")
	require.NoError(t, folders.copyBack())
	require.False(t, folders.differs("late"))
	require.Equal(t, "alike", read("late"))
}
