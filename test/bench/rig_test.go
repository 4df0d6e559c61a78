package bench_test

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/samber/lo"
	"github.com/stretchr/testify/require"

	"github.com/stackyard-dev/stackyard/internal/testkit"
)

// rig is a machine on which both CLIs have the same backend, passphrase and parallelism.
type rig struct {
	*testkit.Machine
	b      *testing.B
	stacks int
	// watchMemory costs a little time, so only a row that needs it sets it.
	watchMemory bool
}

func newRig(b *testing.B) *rig {
	r := &rig{Machine: testkit.New(b), b: b}
	r.AddOfficialHosts()
	r.Env["PULUMI_CONFIG_PASSPHRASE"] = "benchmark"
	r.Env["PULUMI_BACKEND_URL"] = "file://" + b.TempDir()
	// A program in place must have modules of its own.
	require.NoError(b, os.Remove(r.Path("node_modules")))
	return r
}

func sharedFlags() []string { return append([]string{"--parallel=8"}, strings.Fields(*upFlags)...) }

// upCommand returns `up` of a stack of the program in a folder.
type upCommand func(folder, stack string) *exec.Cmd

func (r *rig) ours(source, stack string) *exec.Cmd {
	return r.Command(append([]string{"up", source, "--non-interactive", "--yes", "--stack", stack}, sharedFlags()...)...)
}

func (r *rig) stock(folder, stack string) *exec.Cmd {
	return r.PulumiCommand(folder, append([]string{"up", "--yes", "--stack", stack}, sharedFlags()...)...)
}

// newStack has Pulumi's CLI make an empty stack, so that both sides start from the same.
func (r *rig) newStack(folder string) string {
	r.stacks++
	stack := fmt.Sprintf("s%d", r.stacks)
	r.Pulumi(folder, "stack", "init", stack, "--secrets-provider=passphrase")
	return stack
}

// creating returns a side that deploys a new stack each time, which must get that many resources.
func (r *rig) creating(up upCommand, folder string, count int) func() sample {
	return func() sample { return r.time(up(folder, r.newStack(folder)), fmt.Sprintf("+ %d created", count)) }
}

// repeating deploys a stack. The side that it returns runs it again, and must change, install and build nothing.
func (r *rig) repeating(up upCommand, source, stack string, count int) func() sample {
	r.time(up(source, stack), fmt.Sprintf("+ %d created", count))
	return func() sample {
		taken := r.time(up(source, stack), fmt.Sprintf("%d unchanged", count))
		require.NotRegexp(r.b, `Installing|Building`, taken.output)
		return taken
	}
}

// time runs a command, which must succeed and have summary as a line of its output.
func (r *rig) time(cmd *exec.Cmd, summary string) sample {
	started := time.Now()
	wait := r.Start(cmd)
	peakBytes := func() int64 { return 0 }
	if r.watchMemory {
		require.FileExists(r.b, "/proc/thread-self/children", "this row needs Linux to list a process's children")
		peakBytes = watchMemory(cmd.Process.Pid)
	}
	output := wait()
	taken := sample{wall: time.Since(started), cpu: cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime(), output: output.String()}
	taken.peakBytes = peakBytes()
	require.Zero(r.b, output.Status, "%s", output)
	require.Regexp(r.b, `(?m)^\s*`+regexp.QuoteMeta(summary)+`$`, taken.output)
	return taken
}

var residentMemory = regexp.MustCompile(`RssAnon:\s*(\d+) kB\s*RssFile:\s*(\d+) kB`)

// memoryOf gives the memory of a process and all below it. Of the pages of files, which processes of one binary share,
// it counts those of the process that has most.
func memoryOf(pid string) (anonymous, files int64) {
	status, _ := os.ReadFile("/proc/" + pid + "/status")
	if match := residentMemory.FindSubmatch(status); match != nil {
		anonymous, files = lo.Must(strconv.ParseInt(string(match[1]), 10, 64))<<10, lo.Must(strconv.ParseInt(string(match[2]), 10, 64))<<10
	}
	lists, _ := filepath.Glob("/proc/" + pid + "/task/*/children")
	for _, list := range lists {
		children, _ := os.ReadFile(list)
		for child := range strings.FieldsSeq(string(children)) {
			childAnonymous, childFiles := memoryOf(child)
			anonymous, files = anonymous+childAnonymous, max(files, childFiles)
		}
	}
	return anonymous, files
}

// watchMemory finds the most memory that a process and those below it have at once, until stop.
func watchMemory(pid int) (stop func() (bytes int64)) {
	const interval = 50 * time.Millisecond
	ctx, cancel := context.WithCancel(context.Background())
	found := make(chan int64)
	go func() {
		var peak int64
		for ticks := time.Tick(interval); ctx.Err() == nil; <-ticks {
			anonymous, files := memoryOf(strconv.Itoa(pid))
			peak = max(peak, anonymous+files)
		}
		found <- peak
	}()
	return func() int64 {
		cancel()
		return <-found
	}
}
