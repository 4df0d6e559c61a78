package language

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"os/exec"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/common/diag"
)

// killDelay is how long an interrupted process has to end by itself.
const killDelay = 5 * time.Second

// runProcess runs cmd in a process group of its own, out of reach of the terminal's Ctrl-C.
// When ctx ends, the group is interrupted and then killed.
func runProcess(ctx context.Context, cmd *exec.Cmd) error { return runInGroup(ctx, cmd, 0) }

// runWithWatchdog is runProcess with a shell that kills the group if this process dies. An orphaned installer would
// write into the next run's install, and an orphaned dynamic provider would never end.
func runWithWatchdog(ctx context.Context, cmd *exec.Cmd) error {
	watchdog := exec.Command("/bin/sh", "-c", "trap '' INT; read -r line || kill -KILL 0")
	watchdog.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	input, err := watchdog.StdinPipe()
	if err != nil {
		return err
	}
	if watchdog.Start() != nil {
		// An image may have no shell.
		return runProcess(ctx, cmd)
	}
	defer func() {
		_, _ = input.Write([]byte("\n"))
		_ = watchdog.Wait()
	}()
	return runInGroup(ctx, cmd, watchdog.Process.Pid)
}

// runInGroup runs cmd in the process group of leader, or in a new group if leader is 0.
func runInGroup(ctx context.Context, cmd *exec.Cmd, leader int) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pgid: leader}
	// A daemon that the process leaves behind may hold its output open.
	cmd.WaitDelay = time.Second
	if err := cmd.Start(); err != nil {
		return err
	}
	exited := make(chan struct{})
	defer close(exited)
	group := -cmp.Or(leader, cmd.Process.Pid)
	defer context.AfterFunc(ctx, func() {
		_ = syscall.Kill(group, syscall.SIGINT)
		select {
		case <-exited:
		case <-time.After(killDelay):
			_ = syscall.Kill(group, syscall.SIGKILL)
		}
	})()
	if err := cmd.Wait(); !errors.Is(err, exec.ErrWaitDelay) {
		return err
	}
	return nil
}

// nextStream numbers our output streams. They count from firstStream, far above the numbers of Pulumi's plugins' streams.
var nextStream atomic.Int32

const firstStream = 1 << 24

// lineWriter logs whole lines, so that the secret filter never sees half a secret.
type lineWriter struct {
	log     func(*diag.Diag, ...any)
	stream  int32
	partial []byte
}

func newLineWriter(log func(*diag.Diag, ...any)) *lineWriter {
	return &lineWriter{log: log, stream: firstStream + nextStream.Add(1)}
}

func (w *lineWriter) Write(data []byte) (int, error) {
	w.partial = append(w.partial, data...)
	if end := bytes.LastIndexByte(w.partial, '\n') + 1; end > 0 {
		w.emit(end)
	}
	return len(data), nil
}

func (w *lineWriter) flush() { w.emit(len(w.partial)) }

func (w *lineWriter) emit(length int) {
	if text := w.partial[:length]; len(bytes.TrimSpace(text)) > 0 {
		w.log(diag.StreamMessage("", string(text), w.stream))
	}
	w.partial = w.partial[length:]
}

// runLogged calls run with cmd's output going to sink, line by line.
func runLogged(ctx context.Context, cmd *exec.Cmd, sink diag.Sink, run func(context.Context, *exec.Cmd) error) error {
	stderr := newLineWriter(sink.Infoerrf)
	defer stderr.flush()
	cmd.Stderr = stderr
	if cmd.Stdout == nil {
		stdout := newLineWriter(sink.Infof)
		defer stdout.flush()
		cmd.Stdout = stdout
	}
	return run(ctx, cmd)
}
