package portalcmd

import (
	"os"
	"strings"

	"github.com/samber/lo"
	"github.com/spf13/cobra"

	"github.com/stackyard-dev/stackyard/internal/cli/term"
	"github.com/stackyard-dev/stackyard/internal/portal/model"
)

func instanceCopyCommand() *cobra.Command {
	var create createFlags
	var change runFlags
	command := portalCommand("copy NAME NEW", "Create an instance with another's version and values; secrets and links are asked for again", func(c *portalCall) error {
		request, err := create.read(c)
		if err != nil {
			return err
		}
		filled, err := c.Copy(c.ctx, c.args[0], model.TemplateQuery{Version: request.Version, Team: request.Team, Target: request.Target})
		if err != nil {
			return err
		}
		request.Template, request.Version, request.Team, request.Target = filled.Template, filled.Version, filled.Team, filled.Target
		if err := c.completeCopy(&request.Values, filled); err != nil {
			return err
		}
		// On a terminal, stop at the copy's preview and ask.
		request.CopyOf, request.RequestOptions = c.args[0], change.RequestOptions
		request.Preview = request.Preview || isInteractive()
		queued, err := c.Create(c.ctx, request)
		if err != nil {
			return err
		}
		return change.report(c, queued)
	})
	create.register(command)
	change.register(command)
	for name, usage := range map[string]string{"version": "the template's version", "team": "the team that will own it", "target": "where it is deployed"} {
		command.Flags().Lookup(name).Usage = usage + " (default: the original's)"
	}
	return command
}

// completeCopy adds a copy's parameters to the given values, and asks for the secrets and links that were not given.
func (c *portalCall) completeCopy(values *model.Values, filled model.Copy) (err error) {
	given := lo.Keys(lo.Assign(values.Parameters, values.Secrets, values.Links))
	secrets, links := lo.Without(filled.Secrets, given...), lo.Without(filled.Links, given...)
	if len(secrets)+len(links) > 0 && !term.IsTerminal(os.Stdin) {
		flags := append(model.Map(secrets, func(key string) string { return "--secret " + key }), model.Map(links, func(key string) string { return "--link " + key + "=INSTANCE" })...)
		return term.Usagef("secrets and links are not copied, so give %s; -c KEY= leaves one out", strings.Join(flags, " "))
	}
	values.Parameters = lo.Assign(lo.OmitByKeys(filled.Parameters, given), values.Parameters)
	for i := 0; i < len(secrets) && err == nil; i++ {
		values.Secrets[secrets[i]], err = term.Ask(c.ctx, printable(secrets[i])+": ", true)
	}
	if err != nil || len(links) == 0 {
		return err
	}
	form, err := c.Template(c.ctx, filled.Template, model.TemplateQuery{Version: filled.Version, Team: filled.Team, Target: filled.Target})
	for i := 0; i < len(links) && err == nil; i++ {
		choices := lo.CoalesceOrEmpty(strings.Join(form.Linkable[links[i]], ", "), "there is none on "+filled.Target)
		values.Links[links[i]], err = term.Ask(c.ctx, printable("The instance for "+links[i]+" ("+choices+"): "), false)
	}
	return err
}
