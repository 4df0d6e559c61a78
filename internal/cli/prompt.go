package cli

import (
	"context"
	"fmt"
	"os"
	"strings"

	"github.com/stackyard-dev/stackyard/internal/cli/term"
	"github.com/stackyard-dev/stackyard/internal/program"
)

// terminalPrompter implements engine.Prompter.
type terminalPrompter struct{}

func (terminalPrompter) Parameter(ctx context.Context, parameter program.Parameter) (string, error) {
	question := parameter.Key
	if parameter.Type != program.TypeString {
		question += " (" + parameter.Type + ")"
	}
	if parameter.Description != "" {
		fmt.Fprintln(os.Stderr, parameter.Description)
	}
	return term.Ask(ctx, question+": ", parameter.Secret)
}

func (terminalPrompter) Passphrase(ctx context.Context, of string) (string, error) {
	return term.Ask(ctx, "Passphrase of "+of+": ", true)
}

func (terminalPrompter) Choose(ctx context.Context, question string, options ...string) (string, error) {
	for {
		answer, err := term.Ask(ctx, fmt.Sprintf("%s [%s] ", question, strings.Join(options, "/")), false)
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
