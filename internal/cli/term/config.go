package term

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

// ConfigFlags are the -c and --secret flags as they were typed.
type ConfigFlags struct{ plain, secret []string }

// Register adds the flags of a command that runs the engine.
func (c *ConfigFlags) Register(command *cobra.Command, spec *run.Spec) {
	flags := command.Flags()
	flags.StringArrayVarP(&c.plain, "config", "c", nil, "set `KEY=VALUE`, and keep it for later runs")
	flags.StringArrayVar(&c.secret, "secret", nil, "set a secret `KEY=VALUE`; KEY alone reads it from a prompt or standard input")
	flags.StringVar(&spec.ConfigFile, "config-file", "", "take config from a `FILE` in the form of Pulumi.<stack>.yaml")
	flags.StringArrayVar(&spec.Unset, "unset", nil, "forget the kept value of a `KEY`")
}

// Read gives the values, and asks for the secrets that were named without one.
func (c *ConfigFlags) Read(ctx context.Context) (map[string]run.Value, error) {
	values := map[string]run.Value{}
	for _, pair := range c.plain {
		key, text, ok := strings.Cut(pair, "=")
		if !ok || key == "" {
			return nil, Usagef("-c takes KEY=VALUE")
		}
		values[key] = run.Value{Text: text}
	}
	var unread []string
	for _, pair := range c.secret {
		key, text, ok := strings.Cut(pair, "=")
		if key == "" {
			return nil, Usagef("--secret takes KEY=VALUE, or KEY alone")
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
			return nil, Usagef("the value of %s is not UTF-8 text: encode it, as in base64", key)
		}
	}
	return values, nil
}

// readSecret prompts for a secret, or reads it from standard input: all of the input if it is the only secret, and
// otherwise one line.
func readSecret(ctx context.Context, key string, only bool) (string, error) {
	if IsTerminal(os.Stdin) {
		return Ask(ctx, key+": ", true)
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
	// The error does not quote the key, since in a mistyped KEY=VALUE it contains the secret.
	if text == "" {
		return "", Usagef("standard input has no value for a --secret that was given without one: write KEY=VALUE, or pipe the value in")
	}
	return trimLineEnd(text), nil
}

// RegisterParameters adds the flags of a command that asks a portal.
func (c *ConfigFlags) RegisterParameters(command *cobra.Command) {
	command.Flags().StringArrayVarP(&c.plain, "config", "c", nil, "set the parameter `KEY=VALUE`")
	command.Flags().StringArrayVar(&c.secret, "secret", nil, "set a secret `KEY=VALUE`; KEY alone reads it from a prompt or standard input")
}

// ParseImports reads the values of --import.
func ParseImports(texts []string) (map[string]string, error) {
	imports := map[string]string{}
	for _, text := range texts {
		name, id, _ := strings.Cut(text, "=")
		if name == "" || id == "" {
			return nil, Usagef("--import takes NAME=ID: the resource's name in the program, and the ID that its provider knows it by")
		}
		if _, repeated := imports[name]; repeated {
			return nil, Usagef("--import names %s twice", name)
		}
		imports[name] = id
	}
	return imports, nil
}
