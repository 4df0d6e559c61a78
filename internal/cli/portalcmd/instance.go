package portalcmd

import (
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/samber/lo"
	"github.com/spf13/cobra"

	"github.com/stackyard-dev/stackyard/internal/cli/term"
	"github.com/stackyard-dev/stackyard/internal/portal/model"
)

func instanceCommand() *cobra.Command {
	return term.CommandGroup("instance", "Create, change and destroy a portal's instances",
		instanceListCommand(), instanceShowCommand(), instanceResourceCommand(), instanceHistoryCommand(), instanceRevealCommand(),
		instanceCreateCommand(), instanceCopyCommand(), instanceSetCommand(), instanceUpgradeCommand(), instanceRollbackCommand(), instanceRetryCommand(),
		instanceRefreshCommand(), instanceDriftCommand(), instanceReplaceCommand(), instanceRepairCommand(), instanceUnlockCommand(),
		instanceExtendCommand(), instanceTransferCommand(), instanceShareCommand(), instanceUnshareCommand(), instanceProtectCommand(), instanceUnprotectCommand(),
		instanceDestroyCommand(), instanceForgetCommand(), instanceExportCommand(), instanceAdoptCommand())
}

func instanceListCommand() *cobra.Command {
	var query model.InstanceQuery
	var limit int
	command := portalCommand("list [WORD...]", "List your teams' instances, or those with each word in their names", func(c *portalCall) error {
		query.Search = strings.Join(c.args, " ")
		instances, err := allPages(limit, func(paging model.Paging) (model.Page[model.Instance], error) {
			query.Paging = paging
			return c.Instances(c.ctx, query)
		})
		if err != nil {
			return err
		}
		return printList(c, instances, "No instance was found.", "NAME STATUS TEMPLATE VERSION TEAM TARGET UPDATED NOTES", func(i model.Instance) []string {
			return []string{i.Name, i.DisplayStatus(), i.Template, i.Version, i.Team, i.Target, ago(i.UpdatedAt), notesOn(i)}
		})
	})
	flags := command.Flags()
	flags.StringVar(&query.Team, "team", "", "only this team's")
	flags.StringVar(&query.Template, "template", "", "only those of this template")
	flags.StringVar(&query.Target, "target", "", "only those on this target")
	flags.StringVar(&query.Version, "version", "", "only those at this version")
	flags.StringVar((*string)(&query.Status), "status", "", "only those with this status, such as ready or failed")
	flags.BoolVar(&query.Drifted, "drifted", false, "only those that have drifted")
	flags.StringVar((*string)(&query.Needs), "needs", "", "only those that need a repair, whose drift check fails, or whose settings or linked outputs have changed: `repair|check|settings|links`")
	flags.BoolVar(&query.Destroyed, "destroyed", false, "include destroyed instances")
	flags.IntVar(&limit, "limit", 0, "the most to list (default: all)")
	return command
}

func notesOn(i model.Instance) string {
	return joined("; ", when(i.NewerVersion != "", i.NewerVersion+" is out"), when(i.Deprecated, "its version is deprecated"),
		when(i.Stranded != "", "its target has left the catalog"),
		when(i.FailedRun != 0, fmt.Sprintf("run %d failed", i.FailedRun)), when(i.DriftRun != 0, fmt.Sprintf("run %d found drift", i.DriftRun)),
		when(i.NeedsRepair, "needs a repair"), when(i.FailedCheck != 0, fmt.Sprintf("drift check %d failed", i.FailedCheck)),
		when(len(i.ChangedSettings) > 0, "the catalog has since changed "+joined(", ", i.ChangedSettings...)),
		when(len(i.Outdated) > 0, "out of date in "+joined(", ", i.Outdated...)), when(i.Protected, "protected"),
		when(!i.ExpiresAt.IsZero(), lo.Ternary(i.ExpiresAt.Before(time.Now()), "expired ", "expires ")+ago(i.ExpiresAt)))
}

func instanceShowCommand() *cobra.Command {
	return portalCommand("show NAME", "Show an instance's status, parameters, outputs and resources", func(c *portalCall) error {
		i, err := c.Instance(c.ctx, c.args[0])
		if err != nil {
			return err
		} else if c.json {
			return c.printJSON(i)
		}
		c.printPairs("", "Name", i.Name, "ID", i.ID, "Status", i.DisplayStatus(), "Template", i.Template, "Version", i.Version, "Team", i.Team,
			"Target", i.Target, "Stack", i.Stack, "Created", ago(i.CreatedAt)+" by "+i.CreatedBy, "Shared with", joined(", ", i.SharedWith...), "Notes", notesOn(i.Instance))
		if i.ExpiresSoon && i.Kept != "" {
			c.say("\nIt does not expire for now: %s", i.Kept)
		}
		if i.Stranded != "" {
			c.say("\n%s", i.Stranded)
		}
		if n := slices.IndexFunc(i.RecentRuns, func(r model.Run) bool { return r.ID == i.FailedRun }); n >= 0 {
			c.say("\nRun %d did not succeed:", i.FailedRun)
			for line := range strings.Lines(i.RecentRuns[n].Message) {
				c.say("  %s", term.OneLine(strings.TrimRight(line, "\n")))
			}
		}
		c.printUndecided(i)
		printSection(c, "Parameters", i.Parameters)
		if i.Deployed != nil && i.Deployed.Number != i.Requested.Number {
			c.say("\nRevision %d, at version %s, was asked for and is not deployed.", i.Requested.Number, i.Requested.Version)
			printSection(c, "Its parameters", i.Requested.Parameters)
		}
		printSection(c, "Outputs", i.Outputs)
		c.printLinks(i)
		if len(i.Resources) > 0 {
			c.say("\nResources:")
		}
		indents := map[string]string{}
		for _, resource := range i.Resources {
			indents[resource.URN] = indents[resource.Parent] + "  "
			c.say("%s%s (%s)", indents[resource.URN], term.OneLine(resource.Name), term.OneLine(resource.Type))
		}
		if len(i.OpenRuns) == 0 {
			return nil
		}
		c.say("")
		return c.printRuns(i.OpenRuns)
	})
}

func instanceResourceCommand() *cobra.Command {
	return portalCommand("resource NAME RESOURCE", "Show a resource's properties and provider, with secrets hidden", func(c *portalCall) error {
		r, err := c.Resource(c.ctx, c.args[0], c.args[1])
		if err != nil {
			return err
		} else if c.json {
			return c.printJSON(r)
		}
		c.printPairs("", "Name", r.Name, "Type", r.Type, "ID", r.ID, "Provider", joined(" ", r.Provider, r.ProviderVersion), "Protected", when(r.Protected, "yes"), "URN", r.URN)
		printSection(c, "Inputs", r.Inputs)
		printSection(c, "Outputs", r.Outputs)
		return nil
	})
}

func instanceHistoryCommand() *cobra.Command {
	return portalCommand("history NAME", "List an instance's revisions, newest first", func(c *portalCall) error {
		revisions, err := c.Revisions(c.ctx, c.args[0])
		if err != nil {
			return err
		}
		return printList(c, revisions, "It has no revisions.", "REVISION VERSION ASKED BY DEPLOYED PARAMETERS", func(r model.Revision) []string {
			var pairs []string
			for _, key := range slices.Sorted(maps.Keys(r.Parameters)) {
				pairs = append(pairs, key+"="+term.OneLine(r.Parameters[key]))
			}
			return []string{number(r.Number), r.Version, ago(r.CreatedAt), r.CreatedBy, ago(r.DeployedAt), strings.Join(pairs, " ")}
		})
	})
}

func instanceRevealCommand() *cobra.Command {
	return portalCommand("reveal NAME [OUTPUT]", "Print secret outputs; the audit log records it", func(c *portalCall) error {
		secrets, err := c.Reveal(c.ctx, c.args[0], c.arg(1))
		switch {
		case err != nil:
			return err
		case c.json:
			return c.printJSON(secrets)
		case c.arg(1) == "":
			return printList(c, slices.Sorted(maps.Keys(secrets)), "It has no secret outputs.", "OUTPUT VALUE", func(name string) []string {
				return []string{name, term.ValueText(secrets[name])}
			})
		}
		// Print the value exactly, for scripts. Only a terminal gets its control characters escaped.
		value := term.ValueText(secrets[c.arg(1)])
		if term.IsTerminal(os.Stdout) && strings.ContainsFunc(value, term.SteersTerminal) {
			value = term.OneLine(value)
		}
		_, err = fmt.Fprintln(c.stdout, value)
		return err
	})
}
