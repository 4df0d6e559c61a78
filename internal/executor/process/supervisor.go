package process

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"strconv"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/stackyard-dev/stackyard/internal/run"
	"github.com/stackyard-dev/stackyard/internal/secrecy"
)

// aliveDescriptor is the file descriptor of the inherited lock: the first of a command's ExtraFiles.
const aliveDescriptor = 3

// Supervise runs the runner as a child, in the session that Runners.Start created. It does what a crashing runner
// cannot: it masks secrets in the crash output, and kills the programs and providers that are left behind.
func (f Folder) Supervise(order run.Order) error {
	if id, err := unix.Getsid(0); err != nil || id != os.Getpid() || os.Getenv(markerVariable) != string(f) {
		return errors.New("only a server starts a supervisor")
	}
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	go func() {
		for range signals {
			_ = f.cancel()
		}
	}()
	stream, err := run.NewWriter(os.Stdout, order.Key)
	if err != nil {
		return err
	}
	cmd, err := f.runnerCommand(order)
	if err != nil {
		return err
	}
	// Keep the file referenced, or the garbage collector could close it and release the lock before endedFile is written.
	defer func() { _ = cmd.ExtraFiles[0].Close() }()
	stderr, stderrInput, err := os.Pipe()
	if err != nil {
		return err
	}
	cmd.Stderr = stderrInput
	if err := os.WriteFile(f.path(sessionFile), []byte(strconv.Itoa(os.Getpid())), 0o600); err != nil {
		return err
	}
	cleanUp, err := f.startRunner(cmd)
	if err != nil {
		return err
	}
	_ = stderrInput.Close()
	copied := make(chan struct{})
	go func() {
		defer close(copied)
		copyMasked(stream, stderr, order)
	}()
	waitErr := cmd.Wait()
	allEnded := endSession(context.Background(), os.Getpid())
	cleanUp()
	// A daemon that left the session may hold the pipe open.
	_ = stderr.SetReadDeadline(time.Now().Add(5 * time.Second))
	<-copied
	if !allEnded || cmd.ProcessState == nil {
		return errors.Join(errors.New("some of the runner's processes may not have ended"), waitErr)
	}
	return os.WriteFile(f.path(endedFile), []byte(describeExit(cmd.ProcessState)), 0o600)
}

func (f Folder) runnerCommand(order run.Order) (*exec.Cmd, error) {
	binary, err := os.Executable()
	if err != nil {
		return nil, err
	}
	content, err := json.Marshal(order)
	cmd := exec.Command(binary, "runner", "--folder", string(f), "-")
	// The runner inherits the lock and the output file, so it can go on if the supervisor is killed.
	cmd.Stdin, cmd.Stdout, cmd.ExtraFiles = bytes.NewReader(content), os.Stdout, []*os.File{os.NewFile(aliveDescriptor, aliveFile)}
	return cmd, err
}

func copyMasked(stream *run.Writer, from io.Reader, order run.Order) {
	mask := secrecy.OfOrder(order).Masker()
	for lines := bufio.NewReader(from); ; {
		line, err := lines.ReadString('\n')
		if line = strings.TrimRight(mask(line), " \r\n"); line != "" {
			stream.Event(run.Event{Kind: run.Text, Text: line})
		}
		if err != nil {
			return
		}
	}
}

func describeExit(state *os.ProcessState) string {
	if status, ok := state.Sys().(syscall.WaitStatus); ok && status.Signaled() {
		return fmt.Sprintf("was killed (signal %d)", status.Signal())
	}
	return fmt.Sprintf("exited with status %d", state.ExitCode())
}
