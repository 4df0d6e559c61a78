package portalcmd

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/url"
	"os"
	"os/signal"
	"strconv"
	"strings"
	"syscall"
	"unicode"

	"github.com/spf13/cobra"

	"github.com/stackyard-dev/stackyard/internal/cli/term"
	"github.com/stackyard-dev/stackyard/internal/portal/client"
	"github.com/stackyard-dev/stackyard/internal/portal/model"
)

// portalCall is one invocation of a command that calls a portal's API.
type portalCall struct {
	*client.Client
	ctx  context.Context
	args []string
	json bool
	// stdout is for the one JSON document. text is for people, and is standard error under --json.
	stdout, text io.Writer
}

// portalCommand makes a command that calls a portal's API. It takes the arguments that use names, of which those in
// brackets are optional.
func portalCommand(use, short string, do func(*portalCall) error) *cobra.Command {
	call := &portalCall{}
	command := &cobra.Command{Use: use, Short: short, Args: argumentsOf(use)}
	command.Flags().BoolVarP(&call.json, "json", "j", false, "print one JSON document, and all else on standard error")
	command.RunE = func(_ *cobra.Command, args []string) (err error) {
		if call.Client, err = connect(); err != nil {
			return err
		}
		ctx, stop := signal.NotifyContext(command.Context(), os.Interrupt, syscall.SIGTERM)
		defer stop()
		context.AfterFunc(ctx, stop)
		call.ctx, call.args, call.stdout, call.text = ctx, args, command.OutOrStdout(), command.OutOrStdout()
		if call.json {
			call.text = command.ErrOrStderr()
		}
		call.OnDisconnect = func(err error) { fmt.Fprintf(os.Stderr, "warning: %s; trying again\n", printable(err.Error())) }
		if err = do(call); err != nil {
			return printableError{err}
		}
		return nil
	}
	return command
}

func argumentsOf(use string) cobra.PositionalArgs {
	names := strings.Fields(use)[1:]
	return func(command *cobra.Command, args []string) error {
		// Cobra's own message would repeat an argument, which may be half of a mistyped secret.
		if len(args) > len(names) && !strings.Contains(use, "...") {
			return fmt.Errorf("too many arguments: the form is `%s %s`, and a parameter is one word, as in -c KEY=VALUE", command.Parent().CommandPath(), use)
		}
		for i, name := range names {
			if i < len(args) && args[i] == "" {
				return fmt.Errorf("%s is empty", strings.Trim(name, "[.]"))
			} else if i >= len(args) && !strings.HasPrefix(name, "[") {
				return fmt.Errorf("%s is missing: the form is `%s %s`", name, command.Parent().CommandPath(), use)
			}
		}
		return nil
	}
}

func connect() (*client.Client, error) {
	address, token := strings.TrimSpace(os.Getenv("STACKYARD_URL")), strings.TrimSpace(os.Getenv("STACKYARD_TOKEN"))
	parsed, err := url.Parse(address)
	if err != nil || (parsed.Scheme != "http" && parsed.Scheme != "https") || parsed.Host == "" || parsed.User != nil || strings.ContainsAny(address, "?#") {
		return nil, term.Usagef("set STACKYARD_URL to the portal's address with its http:// or https://, such as https://portal.example.com")
	}
	if token == "" || strings.ContainsFunc(token, unicode.IsControl) {
		return nil, term.Usagef("set STACKYARD_TOKEN to an API token: make one at %s/tokens, or use the server's STACKYARD_ADMIN_TOKEN", strings.TrimRight(address, "/"))
	}
	return client.New(address, token), nil
}

// arg returns "" for an optional argument that was left out.
func (c *portalCall) arg(i int) string {
	if i >= len(c.args) {
		return ""
	}
	return c.args[i]
}

// numberedCommand is a portalCommand whose first argument is the ID of a run or a rollout.
func numberedCommand(use, short string, do func(*portalCall, int64) error) *cobra.Command {
	return portalCommand(use, short, func(c *portalCall) error {
		id, err := strconv.ParseInt(c.args[0], 10, 64)
		if err != nil || id < 1 {
			kind := strings.Fields(use)[1]
			return term.Usagef("%s must be a number, as `stackyard %s list` shows", kind, strings.ToLower(kind))
		}
		return do(c, id)
	})
}

// confirmByName asks the user to type a name, unless --yes was given.
func (c *portalCall) confirmByName(yes bool, name, warning string) error {
	if yes {
		return nil
	}
	if !isInteractive() {
		return term.Usagef("there is no terminal to confirm this at: pass --yes")
	}
	typed, err := term.Ask(c.ctx, printable(fmt.Sprintf("%s\nType %s to confirm: ", warning, name)), false)
	if err == nil && strings.TrimSpace(typed) != name {
		return errors.New("that is not its name, so nothing was done")
	}
	return err
}

// allPages reads up to limit items of a list, or all of them if limit is 0.
func allPages[Item any](limit int, read func(model.Paging) (model.Page[Item], error)) ([]Item, error) {
	if limit < 0 {
		return nil, term.Usagef("--limit must not be negative")
	}
	for items, paging := []Item{}, (model.Paging{Limit: model.MaxPageSize}); ; {
		if limit > 0 {
			paging.Limit = min(model.MaxPageSize, limit-len(items))
		}
		page, err := read(paging)
		items, paging.Cursor = append(items, page.Items...), page.Next
		if err != nil || page.Next == "" || len(items) == limit {
			return items, err
		}
	}
}
