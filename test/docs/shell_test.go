package docs_test

import (
	"fmt"
	"io"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/stackyard-dev/stackyard/internal/testkit"
)

// Job control gives each server a process group, as in a terminal. The go command works in the real clone,
// whose packages are compiled already, and all else in a folder that it may write to.
const prelude = `set -m -e -o pipefail
trap 'for job in $(jobs -p); do kill -KILL -- -$job; done' EXIT
go() { command go -C "$CLONE" "$@"; }
`

// shell is one terminal, which ends at the first command that fails.
type shell struct {
	t      *testing.T
	input  io.Writer
	screen *testkit.Screen
	// address is a free one, for portals.
	address string
}

func newShell(t *testing.T, m *testkit.Machine) *shell {
	s := &shell{t: t, screen: testkit.NewScreen(t), address: testkit.FreeAddress(t)}
	m.Env["CLONE"] = testkit.Repo()
	bash := m.Program("bash")
	input, err := bash.StdinPipe()
	require.NoError(t, err)
	s.input, bash.Stdout, bash.Stderr, bash.Cancel, bash.WaitDelay = input, s.screen, s.screen, input.Close, 10*time.Second
	require.NoError(t, bash.Start())
	ended := make(chan struct{})
	go func() { _ = bash.Wait(); s.screen.End(); close(ended) }()
	t.Cleanup(func() { <-ended })
	s.send(prelude)
	return s
}

func (s *shell) send(script string) {
	s.t.Helper()
	_, err := fmt.Fprintln(s.input, script)
	require.NoError(s.t, err, "%s", s.screen)
}

func (s *shell) run(commands string) {
	s.t.Helper()
	s.send("{\n" + commands + "\n} </dev/null; echo '(block ended)'")
	s.screen.Await("(block ended)")
}

// fail runs commands, of which the last must fail.
func (s *shell) fail(commands string) {
	s.t.Helper()
	s.run("if\n" + commands + "\nthen echo '(it should have failed)'; exit 1; fi")
}

// serve runs commands, and leaves the last in the background.
func (s *shell) serve(commands string) {
	s.t.Helper()
	s.send("{\n" + commands + " &\n} </dev/null")
	s.screen.Await("/signin?token=")
}
