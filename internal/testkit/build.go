package testkit

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/stackyard-dev/stackyard/internal/home"
)

// madeVariable is set by the Makefile, whose targets bring up to date what their tests need.
const madeVariable = "TEST_NEEDS_MADE"

// Make brings targets of the Makefile up to date. The processes of one `go test` take turns.
func Make(targets ...string) error {
	release, err := home.Lock(context.Background(), Repo("bin", "make"), nil)
	if err != nil {
		return err
	}
	defer release()
	output, err := exec.Command("make", append([]string{"--no-print-directory", "-C", Repo()}, targets...)...).CombinedOutput()
	if err != nil {
		return fmt.Errorf("make %s: %w\n%s", strings.Join(targets, " "), err, output)
	}
	return nil
}

// MakeNeeds builds the binary and the tools from the sources as they are now, so that no test runs a stale one.
var MakeNeeds = sync.OnceValue(func() error {
	if os.Getenv(madeVariable) != "" {
		return nil
	}
	return Make("test-needs")
})

// noteSources walks the source folders, so that `go test` sees them as inputs and does not reuse a cached result after
// they change.
var noteSources = sync.OnceValue(func() (err error) {
	for _, source := range []string{"Makefile", "go.mod", "go.sum", "api", "cmd", "internal", "make", "tools"} {
		err = errors.Join(err, filepath.WalkDir(Repo(source), func(_ string, _ fs.DirEntry, err error) error { return err }))
	}
	return err
})

// Tool returns the path of something that the Makefile puts in .tools.
func Tool(t testing.TB, path ...string) string {
	t.Helper()
	return built(t, append([]string{".tools"}, path...)...)
}

// Binary returns the path of stackyard.
func Binary(t testing.TB) string {
	t.Helper()
	return built(t, "bin", "stackyard")
}

func built(t testing.TB, path ...string) string {
	t.Helper()
	require.NoError(t, errors.Join(noteSources(), MakeNeeds()))
	_, err := os.Stat(Repo(path...))
	require.NoError(t, err, "`make test-needs` does not make it")
	return Repo(path...)
}
