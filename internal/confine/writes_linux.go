package confine

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"runtime"

	"github.com/landlock-lsm/go-landlock/landlock"
	landlocksys "github.com/landlock-lsm/go-landlock/landlock/syscall"
	"golang.org/x/sys/unix"
)

// Writes calls run, which starts the command. That can write only below the folders, if the kernel has Landlock.
func Writes(_ *exec.Cmd, folders []string, run func() error) error {
	writable := landlock.RWDirs(folders...).IgnoreIfMissing()
	// Landlock's first version cannot allow moves between folders, and the library would then enforce nothing.
	if version, _ := landlocksys.LandlockGetABIVersion(); version > 1 {
		writable = writable.WithRefer()
	}
	rules, flags, err := landlock.V3.BestEffort().NewRulesetFD(landlock.RODirs("/"), landlock.RWFiles(os.DevNull), writable)
	if err != nil {
		return fmt.Errorf("confining a process: %w", err)
	} else if rules < 0 {
		return run()
	}
	defer func() { _ = unix.Close(rules) }()
	done := make(chan error)
	go func() {
		// A child inherits its thread's limits. They cannot be lifted, so the thread stays locked and ends with this goroutine.
		runtime.LockOSThread()
		if err := cmp.Or(unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), landlocksys.LandlockRestrictSelf(rules, flags)); err != nil {
			done <- fmt.Errorf("confining a process: %w", err)
			return
		}
		done <- run()
	}()
	return <-done
}
