package portalcmd

import (
	"cmp"
	"strings"

	"github.com/spf13/cobra"

	"github.com/stackyard-dev/stackyard/internal/cli/term"
	"github.com/stackyard-dev/stackyard/internal/portal/model"
)

func templateCommand() *cobra.Command {
	return term.CommandGroup("template", "See a portal's templates, or check a catalog file",
		templateListCommand(), templateShowCommand(), templateCheckCommand(), templateSchemaCommand())
}

func templateListCommand() *cobra.Command {
	return portalCommand("list [WORD...]", "List the templates offered to your teams, or those that mention each word", func(c *portalCall) error {
		templates, err := c.Templates(c.ctx, strings.Join(c.args, " "))
		if err != nil {
			return err
		}
		return printList(c, templates, "No template was found.", "NAME LATEST TITLE DESCRIPTION", func(t model.Template) []string {
			return []string{t.Name, t.Latest, t.Title, joined(" ", t.Description, when(t.Problem != "", "(its source cannot be read)"))}
		})
	})
}

func templateShowCommand() *cobra.Command {
	var query model.TemplateQuery
	var readme bool
	command := portalCommand("show TEMPLATE", "Show a template's versions and parameters", func(c *portalCall) error {
		t, err := c.Template(c.ctx, c.args[0], query)
		if err != nil {
			return err
		} else if c.json {
			return c.printJSON(t)
		} else if readme {
			c.say("%s", strings.TrimRight(t.Readme, "\n"))
			return nil
		}
		var versions, targets []string
		for _, version := range t.Versions {
			versions = append(versions, version.Name+when(version.Deprecated, " (deprecated)"))
		}
		for _, target := range t.Targets {
			targets = append(targets, target.Name)
		}
		c.printPairs("", "Name", t.Name, "Title", t.Title, "Description", t.Description, "Version", t.Version, "Versions", joined(", ", versions...),
			"Teams", joined(", ", t.Teams...), "Targets", joined(", ", targets...), "Source", t.Source, "Problem", t.Problem,
			"Quota", cmp.Or(t.Full, joined(", ", model.Map(t.Quotas, formatQuota)...)))
		c.say("")
		return c.printForm(t.Fields)
	})
	flags := command.Flags()
	flags.StringVar(&query.Version, "version", "", "the version to show (default: the latest)")
	flags.StringVar(&query.Team, "team", "", "show it as this team would order it")
	flags.StringVar(&query.Target, "target", "", "show it as it would be ordered for this target")
	flags.BoolVar(&readme, "readme", false, "print its README instead")
	return command
}
