package confine

import (
	"errors"
	"fmt"
	"os/exec"

	"github.com/landlock-lsm/go-landlock/landlock"
	landlocksys "github.com/landlock-lsm/go-landlock/landlock/syscall"
	"golang.org/x/sys/unix"
)

// Available says why Start cannot work here, or gives nil.
func Available() error {
	// Landlock's first version forbids every move between folders, which installers need.
	if version, _ := landlocksys.LandlockGetABIVersion(); version < 2 {
		return errors.New("that takes Linux 5.19 or later, with Landlock enabled and allowed by any seccomp profile")
	}
	return nil
}

// Start starts a command that has only the access of the rules. Neither it nor its children can read the memory, the environment
// or the open files of any other process. From Linux 6.12, they cannot signal one either.
func Start(cmd *exec.Cmd, rules []Rule) error {
	if err := Available(); err != nil {
		return fmt.Errorf("confining a process: %w", err)
	}
	config := landlock.V3
	config.Scoped = landlocksys.ScopeSignal
	return runRestricted(config, grantsOf(rules), func() error {
		if err := dropCapabilities(); err != nil {
			return fmt.Errorf("confining a process: %w", err)
		}
		return cmd.Start()
	})
}

// dropCapabilities leaves root only its powers over ordinary files and users. With the others it could read any process, or the disk.
func dropCapabilities() error {
	const kept = 1<<unix.CAP_CHOWN | 1<<unix.CAP_DAC_OVERRIDE | 1<<unix.CAP_FOWNER | 1<<unix.CAP_FSETID | 1<<unix.CAP_SETGID | 1<<unix.CAP_SETUID
	header := unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}
	var sets [2]unix.CapUserData
	if err := unix.Capget(&header, &sets[0]); err != nil {
		return err
	}
	sets = [2]unix.CapUserData{{Effective: sets[0].Effective & kept, Permitted: sets[0].Permitted & kept}}
	return unix.Capset(&header, &sets[0])
}
