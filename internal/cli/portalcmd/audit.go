package portalcmd

import (
	"encoding/json"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/stackyard-dev/stackyard/internal/cli/term"
	"github.com/stackyard-dev/stackyard/internal/portal/catalog"
	"github.com/stackyard-dev/stackyard/internal/portal/model"
)

func auditCommand() *cobra.Command {
	return term.CommandGroup("audit", "Search and export a portal's record of who did what", auditSearchCommand(), auditExportCommand())
}

func auditQueryCommand(use, short string, do func(*portalCall, model.AuditQuery) error) *cobra.Command {
	var query model.AuditQuery
	var since, until string
	command := portalCommand(use, short, func(c *portalCall) (err error) {
		query.Search = strings.Join(c.args, " ")
		if query.Since, err = parseMoment("--since", since); err != nil {
			return err
		}
		if query.Until, err = parseMoment("--until", until); err != nil {
			return err
		}
		return do(c, query)
	})
	flags := command.Flags()
	flags.StringVar(&query.Actor, "actor", "", "only what this person or service did")
	flags.StringVar(&query.Action, "action", "", "only this action, such as asked, approved or revealed")
	flags.StringVar(&query.Instance, "instance", "", "only what was done to this instance")
	flags.StringVar(&query.Target, "target", "", "only what was done on this target")
	flags.Int64Var(&query.Run, "run", 0, "only what concerns the run of this `NUMBER`")
	flags.StringVar(&since, "since", "", "from this `TIME`: 2026-01-31 (UTC), 2026-01-31T09:00:00Z, or an age such as 7d")
	flags.StringVar(&until, "until", "", "up to this `TIME`")
	return command
}

func parseMoment(flag, text string) (time.Time, error) {
	if text == "" {
		return time.Time{}, nil
	}
	for _, layout := range []string{time.RFC3339, time.DateOnly} {
		if moment, err := time.Parse(layout, text); err == nil {
			return moment, nil
		}
	}
	age, err := catalog.ParseDuration(text)
	if err != nil {
		return time.Time{}, term.Usagef("%s takes a date such as 2026-01-31, a time such as 2026-01-31T09:00:00Z, or an age such as 7d", flag)
	}
	return time.Now().Add(-age), nil
}

func auditSearchCommand() *cobra.Command {
	var limit int
	command := auditQueryCommand("search [WORD...]", "List the entries that mention each word, newest first", func(c *portalCall, query model.AuditQuery) error {
		entries, err := allPages(limit, func(paging model.Paging) (model.Page[model.AuditEntry], error) {
			query.Paging = paging
			return c.Audit(c.ctx, query)
		})
		if err != nil {
			return err
		}
		return printList(c, entries, "No entry was found.", "TIME ACTOR ACTION TEAM TARGET INSTANCE RUN DETAIL", func(e model.AuditEntry) []string {
			return []string{e.At.UTC().Format(time.RFC3339), e.Actor, e.Action, e.Team, e.Target, e.Instance, number(e.Run), e.Detail}
		})
	})
	command.Flags().IntVar(&limit, "limit", 50, "the most to list, or 0 for all")
	return command
}

func auditExportCommand() *cobra.Command {
	return auditQueryCommand("export [WORD...]", "Print every such entry, as a line of JSON each", func(c *portalCall, query model.AuditQuery) error {
		entries := []model.AuditEntry{}
		err := c.ExportAudit(c.ctx, query, func(entry model.AuditEntry) error {
			if c.json {
				entries = append(entries, entry)
				return nil
			}
			line, err := json.Marshal(entry)
			if err != nil {
				return err
			}
			return writeJSON(c.stdout, string(line)+"\n")
		})
		if err != nil {
			return err
		}
		return c.printJSON(entries)
	})
}
