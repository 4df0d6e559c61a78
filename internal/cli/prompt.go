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
		question = parameter.Description + "\n" + question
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
	descriptor := int(os.Stdin.Fd())
	// An interrupt would otherwise leave the terminal without its echo.
	if saved, err := term.GetState(descriptor); err == nil {
		defer func() { _ = term.Restore(descriptor, saved) }()
	}
	type reply struct {
		text string
		err  error
	}
	replies := make(chan reply, 1)
	fmt.Fprint(os.Stderr, question)
	go func() {
		if hidden {
			text, err := term.ReadPassword(descriptor)
			fmt.Fprintln(os.Stderr)
			replies <- reply{string(text), err}
			return
		}
		text, err := stdin.ReadString('\n')
		replies <- reply{trimLineEnd(text), err}
	}()
	select {
	case <-ctx.Done():
		fmt.Fprintln(os.Stderr)
		return "", context.Cause(ctx)
	case answer := <-replies:
		if errors.Is(answer.err, io.EOF) {
			return "", errors.New("the input ended before an answer")
		}
		return answer.text, answer.err
	}
}

func trimLineEnd(text string) string {
	return strings.TrimSuffix(strings.TrimSuffix(text, "\n"), "\r")
}
