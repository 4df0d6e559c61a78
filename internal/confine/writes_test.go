package confine

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/samber/lo"
	"github.com/stretchr/testify/require"
)

func TestAChildWritesOnlyInItsFolders(t *testing.T) {
	own, other := lo.Must(filepath.EvalSymlinks(t.TempDir())), t.TempDir()
	kept := filepath.Join(other, "kept")
	require.NoError(t, os.WriteFile(kept, []byte("the user's\n"), 0o600))
	require.NoError(t, os.Symlink(kept, filepath.Join(own, "link")))
	for script, allowed := range map[string]bool{
		`read -r line <link && echo "$line" >copy 2>/dev/null`: true,
		`echo lost >link`:     false,
		`echo lost >"$0/new"`: false,
	} {
		cmd := exec.Command("/bin/sh", "-c", script, other)
		cmd.Dir = own
		require.Equal(t, allowed, Writes(cmd, []string{own, filepath.Join(own, "missing")}, cmd.Run) == nil, script)
	}
	require.Equal(t, "the user's\n", string(lo.Must(os.ReadFile(kept))))
	require.NoError(t, os.WriteFile(kept, nil, 0o600), "this process is not confined")
}
