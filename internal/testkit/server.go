package testkit

import (
	"bytes"
	"os/exec"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// StartServer runs a command of the test's context until the test ends, and returns once it is ready.
func StartServer(t testing.TB, cmd *exec.Cmd, ready func() bool) {
	t.Helper()
	var log bytes.Buffer
	cmd.Stdout, cmd.Stderr, cmd.WaitDelay = &log, &log, 30*time.Second
	require.NoError(t, cmd.Start())
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		_ = cmd.Wait()
	}()
	t.Cleanup(func() { <-ended })
	for deadline := time.After(3 * time.Minute); !ready(); {
		select {
		case <-ended:
			t.Fatalf("%s ended:\n%s", cmd.Path, &log)
		case <-deadline:
			_ = cmd.Cancel()
			<-ended
			t.Fatalf("%s never became ready:\n%s", cmd.Path, &log)
		case <-time.After(100 * time.Millisecond):
		}
	}
}

// Eventually polls until a condition holds. Use it only when there is no event to wait for.
func Eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline, tick := time.After(waitTimeout), time.Tick(100*time.Millisecond); !holds(); {
		select {
		case <-tick:
		case <-deadline:
			t.Fatalf("it never happened that %s", what)
		}
	}
}
