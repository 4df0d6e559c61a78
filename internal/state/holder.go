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
	// Ours is nil in a lock of Pulumi's CLI, which ignores it.
	Ours *ourHolder `json:"stackyard,omitempty"`
}

type ourHolder struct {
	// User is the plain name, as Username holds advice too.
	User string `json:"user"`
	// Place is empty, or the same for exactly those processes that mean the same by a PID and a start time.
	Place string `json:"place,omitempty"`
	// Started is in clock ticks since the boot. It tells the holder from a later process with its PID.
	Started uint64 `json:"started,omitempty"`
}

func thisProcess(name Name) holder {
	me := holder{PID: os.Getpid(), Timestamp: time.Now(), Ours: &ourHolder{User: strconv.Itoa(os.Getuid())}}
	// A container's user often has no name.
	if account, err := user.Current(); err == nil {
		me.Ours.User = account.Username
	}
	// Pulumi's CLI prints this field, after it has recommended `pulumi cancel`.
	me.Username = fmt.Sprintf("Stackyard (if it is gone, do NOT cancel: run `stackyard unlock -s %s` first, "+
		"which recovers steps that pulumi cannot see) as %s", name, me.Ours.User)
	me.Hostname, _ = os.Hostname()
	if stat, err := processStat(me.PID); err == nil {
		me.Ours.Place, me.Ours.Started = thisPlace(), stat.Starttime
	}
	return me
}

func (h holder) String() string {
	name := h.Username
	if h.Ours != nil {
		name = h.Ours.User
	}
	return fmt.Sprintf("%s@%s (pid %d) since %s", name, h.Hostname, h.PID, h.Timestamp.Format(time.RFC3339))
}

// thisPlace names this boot of this kernel, and our namespaces in it. Without Linux's /proc it is empty.
func thisPlace() string {
	boot, bootErr := os.ReadFile("/proc/sys/kernel/random/boot_id")
	pids, pidsErr := os.Readlink("/proc/self/ns/pid")
	// A /proc that was mounted for another namespace has other processes under our PIDs.
	self, _ := os.Readlink("/proc/self")
	if bootErr != nil || pidsErr != nil || len(boot) == 0 || self != strconv.Itoa(os.Getpid()) {
		return ""
	}
	// This one shifts start times. Older kernels have none.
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

// liveness is unknown for a holder in another place. That may be this machine before a reboot,
// but also a copy of it that has the same name and is still at work.
func (h holder) liveness() liveness {
	hostname, _ := os.Hostname()
	if h.Ours == nil || h.Ours.Place == "" || h.Ours.Place != thisPlace() || h.Hostname != hostname || h.PID <= 0 {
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
	case stat.Starttime != h.Ours.Started, stat.State == "Z" && stat.NumThreads <= 1:
		return dead
	}
	return running
}
