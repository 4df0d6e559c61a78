package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"golang.org/x/term"

	"github.com/stackyard-dev/stackyard/internal/program"
)

var stdin = bufio.NewReader(os.Stdin)

// terminal asks on standard error, so that standard output stays clean.
type terminal struct{}

func (terminal) Parameter(ctx context.Context, parameter program.Parameter) (string, error) {
	question := parameter.Key
	if parameter.Type != program.TypeString {
		question += " (" + parameter.Type + ")"
	}
	if parameter.Description != "" {
		fmt.Fprintln(os.Stderr, parameter.Description)
	}
	return ask(ctx, question+": ", parameter.Secret)
}

func (terminal) Passphrase(ctx context.Context, of string) (string, error) {
	return ask(ctx, "Passphrase of "+of+": ", true)
}

func (terminal) Choose(ctx context.Context, question string, options ...string) (string, error) {
	for {
		answer, err := ask(ctx, fmt.Sprintf("%s [%s] ", question, strings.Join(options, "/")), false)
		if err != nil {
			return "", err
		}
		for _, option := range options {
			if strings.HasPrefix(option, strings.ToLower(strings.TrimSpace(answer))) {
				return option, nil
			}
		}
	}
}

func ask(ctx context.Context, question string, hidden bool) (string, error) {
	read := func() (string, error) {
		fmt.Fprint(os.Stderr, question)
		line, err := stdin.ReadString('\n')
		return trimLineEnd(line), err
	}
	if hidden {
		// The echo goes off before the question shows, so that not even a quick paste is seen.
		descriptor := int(os.Stdin.Fd())
		saved, err := term.MakeRaw(descriptor)
		if err != nil {
			return "", err
		}
		defer func() { _ = term.Restore(descriptor, saved) }()
		read = func() (string, error) {
			return term.NewTerminal(struct {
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
			return "", errInterrupted
		}
		return answer, err
	}
}

func trimLineEnd(text string) string {
	return strings.TrimSuffix(strings.TrimSuffix(text, "\n"), "\r")
}
