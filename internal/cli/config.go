package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"github.com/stackyard-dev/stackyard/internal/run"
)

// configFlags are the -c and --secret flags as they were typed.
type configFlags struct{ plain, secret []string }

func (c *configFlags) register(command *cobra.Command, spec *run.Spec) {
	flags := command.Flags()
	flags.StringArrayVarP(&c.plain, "config", "c", nil, "set `KEY=VALUE`, and keep it for later runs")
	flags.StringArrayVar(&c.secret, "secret", nil, "set a secret `KEY=VALUE`; KEY alone reads it from a prompt or standard input")
	flags.StringVar(&spec.ConfigFile, "config-file", "", "take config from a `FILE` in the form of Pulumi.<stack>.yaml")
	flags.StringArrayVar(&spec.Unset, "unset", nil, "forget the kept value of a `KEY`")
}

func (c *configFlags) read(ctx context.Context) (map[string]run.Value, error) {
	values := map[string]run.Value{}
	for _, pair := range c.plain {
		key, text, ok := strings.Cut(pair, "=")
		if !ok || key == "" {
			return nil, usagef("-c takes KEY=VALUE")
		}
		values[key] = run.Value{Text: text}
	}
	var unread []string
	for _, pair := range c.secret {
		key, text, ok := strings.Cut(pair, "=")
		if key == "" {
			return nil, usagef("--secret takes KEY=VALUE, or KEY alone")
		}
		if !ok {
			unread = append(unread, key)
		}
		values[key] = run.Value{Text: text, Secret: true}
	}
	for _, key := range unread {
		text, err := readSecret(ctx, key, len(unread) == 1)
		if err != nil {
			return nil, err
		}
		values[key] = run.Value{Text: text, Secret: true}
	}
	for key, value := range values {
		if !utf8.ValidString(value.Text) {
			return nil, usagef("the value of %s is not UTF-8 text: encode it, as in base64", key)
		}
	}
	return values, nil
}

// readSecret takes all of standard input if it is for one secret, and otherwise a line.
func readSecret(ctx context.Context, key string, only bool) (string, error) {
	if isTerminal(os.Stdin) {
		return ask(ctx, key+": ", true)
	}
	text, err := stdin.ReadString('\n')
	if only && err == nil {
		var rest []byte
		rest, err = io.ReadAll(stdin)
		text += string(rest)
	}
	if err != nil && !errors.Is(err, io.EOF) {
		return "", fmt.Errorf("reading a secret from standard input: %w", err)
	}
	// The key is not quoted back, as a mistyped pair holds the secret.
	if text == "" {
		return "", usagef("standard input has no value for a --secret that was given without one: write KEY=VALUE, or pipe the value in")
	}
	return trimLineEnd(text), nil
}
