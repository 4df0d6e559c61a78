// Package process runs runners as child processes of their server.
package process

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/samber/lo"

	"github.com/stackyard-dev/stackyard/internal/executor"
	"github.com/stackyard-dev/stackyard/internal/run"
)

const pollInterval = 40 * time.Millisecond

// Runners runs each runner as a child process in a session of its own. Any server on the same host can follow it.
type Runners struct {
	// Binary is stackyard.
	Binary string
	// Dir gets a folder for each runner. It must be on a file system with working locks.
	Dir string
	// Home is the runners' STACKYARD_HOME.
	Home string
	// Pass names more variables for runners to inherit.
	Pass []string
	// Confinement is nil for runners that can do all that their server can.
	Confinement *Confinement
}

var _ executor.Runners = Runners{}

// thisHost identifies this machine. It includes the machine ID, since host names need not be unique.
var thisHost = sync.OnceValue(func() string {
	name, _ := os.Hostname()
	machine, _ := os.ReadFile("/etc/machine-id")
	return fmt.Sprintf("%s.%.4x", strings.ReplaceAll(name, ":", "-"), sha256.Sum256(machine))
})

const processScheme = "process:"

// Handle is "process:HOST:FOLDER".
func (r Runners) Handle(name string) string {
	// This fails only with no working directory, and Start then refuses the handle.
	dir, _ := filepath.Abs(filepath.Join(r.Dir, name))
	return processScheme + thisHost() + ":" + dir
}

// folderOf fails for a runner that is not a process of this host.
func folderOf(handle string) (Folder, error) {
	place, isProcess := strings.CutPrefix(handle, processScheme)
	host, dir, _ := strings.Cut(place, ":")
	switch {
	case !isProcess || !filepath.IsAbs(dir):
		return "", fmt.Errorf("the runner %q is not a child process, which is all that this server can reach", handle)
	case host != thisHost():
		return "", fmt.Errorf("the runner is on the host %s, which this server on %s cannot reach", host, thisHost())
	}
	return Folder(dir), nil
}

// Start implements executor.Runners.
func (r Runners) Start(ctx context.Context, handle string, launch executor.Launch) error {
	folder, err := folderOf(handle)
	if err != nil {
		return err
	}
	given := launch.Env
	// Add the inherited variables before making the order, so that the secrets among them are masked too.
	if launch.Env, err = r.environment(given); err != nil {
		return err
	}
	order, err := json.Marshal(launch.Order())
	if err != nil {
		return err
	}
	cmd, err := r.command(folder, launch.Env)
	if err != nil {
		return err
	}
	alive, output, err := folder.create()
	if err != nil {
		return fmt.Errorf("making the runner's folder: %w", err)
	}
	defer func() { _, _ = alive.Close(), output.Close() }()
	if err := r.confine(folder, launch, given, cmd.Path); err != nil {
		return err
	}
	cmd.Stdout, cmd.Stderr, cmd.ExtraFiles = output, output, []*os.File{alive}
	input, err := cmd.StdinPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		return fmt.Errorf("starting the runner: %w", err)
	}
	go func() { _ = cmd.Wait() }()
	// Closing the pipe early is safe: a runner with an incomplete order exits without doing anything.
	defer context.AfterFunc(ctx, func() { _ = input.Close() })()
	_, err = input.Write(order)
	_ = input.Close()
	if err != nil {
		return fmt.Errorf("giving the runner its order: %w", errors.Join(err, ctx.Err()))
	}
	return nil
}

// environment returns all of a runner's variables: the inherited ones, overridden by given.
func (r Runners) environment(given map[string]string) (_ map[string]string, err error) {
	env := inherited(os.Environ(), r.Pass)
	if r.Home != "" {
		if env["STACKYARD_HOME"], err = filepath.Abs(r.Home); err != nil {
			return nil, err
		}
	}
	return lo.Assign(env, given), nil
}

func (r Runners) command(folder Folder, env map[string]string) (*exec.Cmd, error) {
	binary, err := exec.LookPath(r.Binary)
	if err == nil {
		binary, err = filepath.Abs(binary)
	}
	if err != nil {
		return nil, fmt.Errorf("finding the runner's program: %w", err)
	}
	cmd := exec.Command(binary, "runner", "--supervise", "--folder", string(folder), "-")
	cmd.Dir, cmd.SysProcAttr = string(folder), &syscall.SysProcAttr{Setsid: true}
	// Keep the runner from using the server's own Pulumi Cloud login. A variable in env overrides this one.
	cmd.Env = []string{"PULUMI_CREDENTIALS_PATH=" + folder.path(credentialsFolder)}
	for name, value := range env {
		cmd.Env = append(cmd.Env, name+"="+value)
	}
	cmd.Env = append(cmd.Env, folder.marker())
	return cmd, nil
}

// Follow implements executor.Runners. If the runner has not started, Follow keeps it from ever starting.
func (r Runners) Follow(ctx context.Context, handle string, key []byte, onEvent func(run.Event)) (executor.Outcome, error) {
	folder, err := folderOf(handle)
	if err != nil {
		return executor.Lost(run.Running, false, err.Error()+", so it may still be at work"), nil
	}
	if err := folder.fence(); err != nil {
		return executor.Outcome{}, err
	}
	alive, output, err := folder.open()
	if errors.Is(err, fs.ErrNotExist) {
		if !folder.hasNoProcess() {
			return executor.Lost(run.Running, false, fmt.Sprintf("the runner's folder %s is gone, and the runner may still be at work", folder)), nil
		}
		return executor.Lost(run.Running, true, fmt.Sprintf("the runner never started, or it has ended and its folder %s is gone", folder)), nil
	} else if err != nil {
		return executor.Outcome{}, err
	}
	defer func() { _, _ = alive.Close(), output.Close() }()

	var last executor.Tail
	reader := &outputReader{ctx: ctx, file: output, alive: alive}
	result, readErr := run.Read(executor.WholeLines(reader), key, func(event run.Event) {
		last.Add(event)
		onEvent(event)
	})
	if readErr != nil && !errors.Is(readErr, run.ErrNoResult) {
		return executor.Outcome{}, readErr
	}
	// This waits for the end of a runner that has given its result.
	if _, err := io.Copy(io.Discard, reader); err != nil {
		return executor.Outcome{}, err
	}
	how, dead := folder.exitStatus(ctx)
	if err := ctx.Err(); err != nil {
		return executor.Outcome{}, err
	}
	if readErr == nil {
		return executor.Outcome{Result: result, Reported: true, Dead: dead}, nil
	}
	if _, began := folder.session(); !began && dead {
		return executor.Lost(run.Setup, true, "the runner never started"+last.Quote()), nil
	}
	return executor.Lost(run.Running, dead, "the runner "+how+" before it gave a result"+last.Quote()), nil
}

// Cancel implements executor.Runners.
func (r Runners) Cancel(_ context.Context, handle string) error {
	folder, err := folderOf(handle)
	if err != nil {
		return err
	}
	return folder.cancel()
}

// Kill implements executor.Runners.
func (r Runners) Kill(ctx context.Context, handle string) error {
	folder, err := folderOf(handle)
	if err != nil {
		return err
	}
	return folder.kill(ctx)
}

// Remove implements executor.Runners. It leaves a runner of another host alone.
func (r Runners) Remove(ctx context.Context, handle string) error {
	folder, err := folderOf(handle)
	if err != nil {
		return nil
	}
	if err := folder.kill(ctx); err != nil {
		return err
	}
	folder.removeTemp()
	return os.RemoveAll(string(folder))
}

// outputReader reads a runner's output file as it grows. It returns io.EOF only once the runner has ended.
type outputReader struct {
	ctx         context.Context
	file, alive *os.File
}

func (o *outputReader) Read(buffer []byte) (int, error) {
	for {
		// Check the lock before reading, so that output written just before the runner's exit is not missed.
		locked, err := isLocked(o.alive)
		if err != nil {
			return 0, err
		}
		if n, err := o.file.Read(buffer); !locked || !errors.Is(err, io.EOF) {
			return n, err
		}
		if err := executor.Pause(o.ctx, pollInterval); err != nil {
			return 0, err
		}
	}
}
