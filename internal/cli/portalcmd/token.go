package portalcmd

import (
	"fmt"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/stackyard-dev/stackyard/internal/cli/term"
	"github.com/stackyard-dev/stackyard/internal/portal/auth"
	"github.com/stackyard-dev/stackyard/internal/portal/model"
)

func tokenCommand() *cobra.Command {
	return term.CommandGroup("token", "Make and revoke a portal's API tokens", tokenCreateCommand(), tokenListCommand(), tokenRevokeCommand())
}

func tokenCreateCommand() *cobra.Command {
	var request model.TokenRequest
	command := portalCommand("create NAME", "Make a token, and print it this once", func(c *portalCall) error {
		request.Name = c.args[0]
		token, err := c.CreateToken(c.ctx, request)
		if err != nil {
			return err
		} else if c.json {
			return c.printJSON(token)
		}
		fmt.Fprintf(os.Stderr, "Token %s expires at %s. It is not shown again.\n", printable(token.ID), token.ExpiresAt.Format(time.RFC3339))
		_, err = fmt.Fprintln(c.stdout, printable(token.Secret))
		return err
	})
	command.Flags().StringVar(&request.Lifetime, "lifetime", "", "such as 12h or 90d (default: 30d)")
	command.Flags().StringArrayVar(&request.Groups, "group", nil, "make it a service's, with the rights of this sign-on `GROUP` (administrators)")
	return command
}

func tokenListCommand() *cobra.Command {
	return portalCommand("list", "List your tokens, or as an administrator everyone's", func(c *portalCall) error {
		tokens, err := c.Tokens(c.ctx)
		if err != nil {
			return err
		}
		return printList(c, tokens, "There are no tokens yet.", "ID NAME HOLDER GROUPS STATUS CREATED EXPIRES", func(t model.Token) []string {
			return []string{t.ID, t.Name, t.Holder, joined(", ", t.Groups...), joined(" ", t.Status, when(t.Orphaned, "(its admin token has changed)")), ago(t.CreatedAt), ago(t.ExpiresAt)}
		})
	})
}

func tokenRevokeCommand() *cobra.Command {
	return portalCommand("revoke ID", "End a token, and those that were made with it", func(c *portalCall) error {
		// Refuse what looks like the token itself, since the argument goes into a URL and a message.
		if len(c.args[0]) >= auth.UnguessableLength {
			return term.Usagef("give the token's ID, as `stackyard token list` shows it, and not the token")
		}
		if err := c.RevokeToken(c.ctx, c.args[0]); err != nil {
			return err
		}
		c.say("Token %s is revoked.", c.args[0])
		return c.printJSON(map[string]string{"id": c.args[0], "status": "revoked"})
	})
}
