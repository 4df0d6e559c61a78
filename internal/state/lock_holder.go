package state

import (
	"errors"
	"fmt"
	"os"
	"os/user"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/prometheus/procfs"
)

// holder is the content of a lock file, in Pulumi's format.
type holder struct {
	PID       int       `json:"pid"`
	Username  string    `json:"username"`
	Hostname  string    `json:"hostname"`
	Timestamp time.Time `json:"timestamp"`
	// Details is nil in a lock of Pulumi's CLI, which ignores the field.
	Details *holderDetails `json:"stackyard,omitempty"`
}

type holderDetails struct {
	// User is the plain name, as Username holds advice too.
	User string `json:"user"`
	// Namespace is equal for two processes only if a PID and a start time mean the same to both. It may be empty.
	Namespace string `json:"place,omitempty"`
	// Started is in clock ticks since the boot. It tells the holder from a later process with its PID.
	Started uint64 `json:"started,omitempty"`
}

func thisProcess(name Name) holder {
	me := holder{PID: os.Getpid(), Timestamp: time.Now(), Details: &holderDetails{User: strconv.Itoa(os.Getuid())}}
	// A container's user often has no name.
	if account, err := user.Current(); err == nil {
		me.Details.User = account.Username
	}
	// Pulumi's CLI prints Username after it recommends `pulumi cancel`, so this is the one place to warn against that.
	me.Username = fmt.Sprintf("Stackyard (if it is gone, do NOT cancel: run `stackyard unlock -s %s` first, "+
		"which recovers steps that pulumi cannot see) as %s", name, me.Details.User)
	me.Hostname, _ = os.Hostname()
	if stat, err := processStat(me.PID); err == nil {
		me.Details.Namespace, me.Details.Started = currentNamespace(), stat.Starttime
	}
	return me
}

func (h holder) String() string {
	name := h.Username
	if h.Details != nil {
		name = h.Details.User
	}
	return fmt.Sprintf("%s@%s (pid %d) since %s", name, h.Hostname, h.PID, h.Timestamp.Format(time.RFC3339))
}

// currentNamespace identifies this boot of the kernel, and our PID and time namespaces. Without Linux's /proc it is
// empty.
func currentNamespace() string {
	boot, bootErr := os.ReadFile("/proc/sys/kernel/random/boot_id")
	pids, pidsErr := os.Readlink("/proc/self/ns/pid")
	// A /proc that was mounted for another namespace has other processes under our PIDs.
	self, _ := os.Readlink("/proc/self")
	if bootErr != nil || pidsErr != nil || len(boot) == 0 || self != strconv.Itoa(os.Getpid()) {
		return ""
	}
	// A time namespace shifts start times. Older kernels have none.
	clocks, _ := os.Readlink("/proc/self/ns/time")
	return digest([]byte(strings.Join([]string{string(boot), pids, clocks}, " ")))
}

func processStat(pid int) (procfs.ProcStat, error) {
	process, err := procfs.NewProc(pid)
	if err != nil {
		return procfs.ProcStat{}, err
	}
	return process.Stat()
}

// liveness is what can be proved of a lock's holder.
type liveness int

const (
	unknown liveness = iota
	running
	dead
)

// liveness is unknown for a holder in another namespace, even with our hostname. That may be this machine before a
// reboot, but it may also be a clone of it that is still running.
func (h holder) liveness() liveness {
	hostname, _ := os.Hostname()
	if h.Details == nil || h.Details.Namespace == "" || h.Details.Namespace != currentNamespace() || h.Hostname != hostname || h.PID <= 0 {
		return unknown
	}
	// /proc may hide the processes of other users, so only a signal proves that there is none.
	if errors.Is(syscall.Kill(h.PID, 0), syscall.ESRCH) {
		return dead
	}
	stat, err := processStat(h.PID)
	switch {
	case err != nil:
		return unknown
	case stat.Starttime != h.Details.Started, stat.State == "Z" && stat.NumThreads <= 1:
		return dead
	}
	return running
}
