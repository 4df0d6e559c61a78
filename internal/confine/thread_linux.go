package confine

import (
	"cmp"
	"fmt"
	"runtime"

	"github.com/landlock-lsm/go-landlock/landlock"
	landlocksys "github.com/landlock-lsm/go-landlock/landlock/syscall"
	"golang.org/x/sys/unix"
)

// restricted calls run on a thread that has the limits, as far as the kernel knows them. A child inherits its thread's limits.
func restricted(config landlock.Config, grants []landlock.Rule, run func() error) error {
	rules, flags, err := config.BestEffort().NewRulesetFD(grants...)
	if err != nil {
		return fmt.Errorf("confining a process: %w", err)
	} else if rules < 0 {
		return run()
	}
	defer func() { _ = unix.Close(rules) }()
	return onSpareThread(func() error {
		if err := cmp.Or(unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), landlocksys.LandlockRestrictSelf(rules, flags)); err != nil {
			return fmt.Errorf("confining a process: %w", err)
		}
		return run()
	})
}

// onSpareThread calls run on a thread that ends with it, since limits cannot be lifted.
func onSpareThread(run func() error) error {
	done := make(chan error)
	go func() {
		runtime.LockOSThread()
		if unix.Gettid() != unix.Getpid() {
			done <- run()
			return
		}
		// Go never ends the main thread. With the same limits as the child, it would let the child into this process.
		defer runtime.UnlockOSThread()
		done <- onSpareThread(run)
	}()
	return <-done
}
