package process

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	ps "github.com/mitchellh/go-ps"
	"golang.org/x/sys/unix"

	"github.com/stackyard-dev/stackyard/internal/executor"
)

// A runner's programs and providers each have a process group of their own, but all stay in its session.

// killTimeout is how long killed processes may take to go.
const killTimeout = 30 * time.Second

func hasProc() bool {
	_, err := os.Stat("/proc/self/environ")
	return err == nil
}

const markerVariable = "STACKYARD_RUNNER_FOLDER"

// marker returns the variable that identifies a runner and, by inheritance, the processes that it starts. Unlike a
// process or session ID, it is never reused.
func (f Folder) marker() string { return markerVariable + "=" + string(f) }

func (f Folder) hasMarker(pid int) bool {
	environ, _ := os.ReadFile(fmt.Sprintf("/proc/%d/environ", pid))
	return slices.Contains(strings.Split(string(environ), "\x00"), f.marker())
}

// hasNoProcess reports whether it can be shown that nothing of the runner is left.
func (f Folder) hasNoProcess() bool {
	marked, err := findProcesses(f.hasMarker)
	return hasProc() && err == nil && len(marked) == 0
}

// endOrphans kills what is left of the runner's session, unless the session ID has been reused. It reports whether the
// runner's processes are known to be gone.
func (f Folder) endOrphans(ctx context.Context) bool {
	id, known := f.session()
	if !known {
		return f.hasNoProcess()
	}
	members, err := membersOf(id)
	switch {
	case err != nil:
		return false
	case slices.ContainsFunc(members, f.hasMarker):
		return endSession(ctx, id)
	}
	// A live leader without the marker means that the ID was reused, which happens only after the old session's last
	// member has gone.
	return len(members) == 0 || slices.Contains(members, id)
}

// endSession kills a session's processes, except this one, and reports whether all are gone.
func endSession(ctx context.Context, id int) bool {
	ctx, cancel := context.WithTimeout(ctx, killTimeout)
	defer cancel()
	for {
		members, err := membersOf(id)
		if err != nil || len(members) == 0 {
			return err == nil
		}
		for _, pid := range members {
			_ = unix.Kill(pid, unix.SIGKILL)
		}
		if executor.Pause(ctx, pollInterval) != nil {
			return false
		}
	}
}

func membersOf(session int) ([]int, error) {
	return findProcesses(func(pid int) bool {
		id, err := unix.Getsid(pid)
		return err == nil && id == session && !isZombie(pid)
	})
}

func findProcesses(wanted func(pid int) bool) ([]int, error) {
	all, err := ps.Processes()
	var found []int
	for _, process := range all {
		if pid := process.Pid(); pid != os.Getpid() && wanted(pid) {
			found = append(found, pid)
		}
	}
	return found, err
}

// isZombie reports whether a process has exited and was not reaped. In a container, PID 1 may never reap it.
func isZombie(pid int) bool {
	stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	return bytes.HasPrefix(stat[bytes.LastIndexByte(stat, ')')+1:], []byte(" Z"))
}
