package term

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	xterm "golang.org/x/term"
)

// ErrInterrupted means that the user has ended a prompt or a wait.
var ErrInterrupted = errors.New("interrupted")

var stdin = bufio.NewReader(os.Stdin)

// IsTerminal reports whether file is a terminal.
func IsTerminal(file *os.File) bool { return xterm.IsTerminal(int(file.Fd())) }

// Ask reads a line from the terminal. It asks on standard error, so that standard output stays clean.
func Ask(ctx context.Context, question string, hidden bool) (string, error) {
	read := func() (string, error) {
		fmt.Fprint(os.Stderr, question)
		line, err := stdin.ReadString('\n')
		return trimLineEnd(line), err
	}
	if hidden {
		// The echo goes off before the question shows, so that not even a quick paste is seen.
		descriptor := int(os.Stdin.Fd())
		saved, err := xterm.MakeRaw(descriptor)
		if err != nil {
			return "", err
		}
		defer func() { _ = xterm.Restore(descriptor, saved) }()
		read = func() (string, error) {
			return xterm.NewTerminal(struct {
				io.Reader
				io.Writer
			}{stdin, os.Stderr}, "").ReadPassword(question)
		}
	}
	var answer string
	answered := make(chan error, 1)
	go func() {
		var err error
		answer, err = read()
		answered <- err
	}()
	select {
	case <-ctx.Done():
		fmt.Fprint(os.Stderr, "\r\n")
		return "", context.Cause(ctx)
	case err := <-answered:
		if errors.Is(err, io.EOF) {
			fmt.Fprint(os.Stderr, "\r\n")
			return "", ErrInterrupted
		}
		return answer, err
	}
}

func trimLineEnd(text string) string {
	return strings.TrimSuffix(strings.TrimSuffix(text, "\n"), "\r")
}
