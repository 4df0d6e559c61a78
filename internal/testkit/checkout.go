package testkit

import (
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// Checkout returns the regular files that a clone would have, if all of the work in this one were committed.
func Checkout(t testing.TB) Files {
	t.Helper()
	listing, err := exec.Command("git", "-C", Repo(), "ls-files", "-z", "--cached", "--others", "--exclude-standard").Output()
	require.NoError(t, err, "this test needs a git clone")
	files := Files{}
	for path := range strings.SplitSeq(string(listing), "\x00") {
		if info, err := os.Lstat(Repo(path)); err == nil && info.Mode().IsRegular() {
			files[path] = Read(t, Repo(path))
		}
	}
	return files
}
