package confine

import (
	"cmp"
	"fmt"
	"runtime"

	"github.com/landlock-lsm/go-landlock/landlock"
	landlocksys "github.com/landlock-lsm/go-landlock/landlock/syscall"
	"golang.org/x/sys/unix"
)

// runRestricted calls run on a thread with the Landlock limits applied, as far as the kernel supports them. A child
// process inherits its thread's limits.
func runRestricted(config landlock.Config, grants []landlock.Rule, run func() error) error {
	rules, flags, err := config.BestEffort().NewRulesetFD(grants...)
	if err != nil {
		return fmt.Errorf("confining a process: %w", err)
	} else if rules < 0 {
		return run()
	}
	defer func() { _ = unix.Close(rules) }()
	return onDisposableThread(func() error {
		if err := cmp.Or(unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), landlocksys.LandlockRestrictSelf(rules, flags)); err != nil {
			return fmt.Errorf("confining a process: %w", err)
		}
		return run()
	})
}

// onDisposableThread calls run on a thread that is discarded afterwards, since Landlock limits cannot be lifted.
func onDisposableThread(run func() error) error {
	done := make(chan error)
	go func() {
		runtime.LockOSThread()
		if unix.Gettid() != unix.Getpid() {
			done <- run()
			return
		}
		// This is the main thread, which Go never discards. If it shared the child's limits, the child could inspect
		// this process. Keep it locked, so that the next attempt gets another thread.
		defer runtime.UnlockOSThread()
		done <- onDisposableThread(run)
	}()
	return <-done
}
