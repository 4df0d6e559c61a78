package testkit

import (
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
)

const nobody = 65534

// NewStranger returns the machine of someone who has been handed a binary, and has no other program, no
// checkout and no root. When the tests run as root, its commands run as nobody.
func NewStranger(t testing.TB, binary []byte) *Machine {
	t.Helper()
	// A test's own temporary folder is closed to other users.
	root, err := os.MkdirTemp("/tmp", "stackyard-stranger")
	require.NoError(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(root) })
	root, err = filepath.EvalSymlinks(root)
	require.NoError(t, err)
	user, bin := filepath.Join(root, "user"), filepath.Join(root, "bin")
	m := &Machine{
		t: t, Dir: filepath.Join(root, "work"), Home: filepath.Join(user, ".stackyard"), installed: filepath.Join(bin, "stackyard"),
		Env: map[string]string{"HOME": user, "USER": "stranger", "PATH": bin, "PULUMI_HOME": filepath.Join(user, ".pulumi")},
	}
	maps.Copy(m.Env, offline)
	if os.Geteuid() == 0 {
		m.user = &syscall.Credential{Uid: nobody, Gid: nobody}
		// PULUMI_HOME only keeps a developer's own login out of the test. The user nobody has no login, so test without it.
		delete(m.Env, "PULUMI_HOME")
	}
	for _, folder := range []string{root, user, bin, m.Dir} {
		require.NoError(t, os.MkdirAll(folder, 0o700))
		if m.user != nil {
			require.NoError(t, os.Chown(folder, nobody, nobody))
		}
	}
	// A child that is forked meanwhile would hold the file open for writing, and it could not be run.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	require.NoError(t, os.WriteFile(m.installed, binary, 0o755))
	require.NoError(t, os.Chmod(m.installed, 0o755))
	return m
}

// Own makes the user who runs the machine's commands the owner of what a test has written.
func (m *Machine) Own(folder string) {
	m.t.Helper()
	if m.user != nil {
		require.NoError(m.t, filepath.WalkDir(m.Path(folder), func(path string, _ fs.DirEntry, err error) error {
			return errors.Join(err, os.Chown(path, nobody, nobody))
		}))
	}
}
