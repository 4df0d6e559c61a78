package portalcmd

import (
	"cmp"
	"context"
	"errors"

	"github.com/samber/lo"
	"github.com/spf13/cobra"

	"github.com/stackyard-dev/stackyard/internal/cli/term"
	"github.com/stackyard-dev/stackyard/internal/portal/client"
	"github.com/stackyard-dev/stackyard/internal/portal/model"
	"github.com/stackyard-dev/stackyard/internal/run"
)

func runCommand() *cobra.Command {
	return term.CommandGroup("run", "Follow, confirm, approve and cancel a portal's runs",
		runListCommand(), runShowCommand(), runLogsCommand(), runConfirmCommand(), runApproveCommand(), runRejectCommand(), runCancelCommand())
}

func runListCommand() *cobra.Command {
	var query model.RunQuery
	var limit int
	command := portalCommand("list [INSTANCE]", "List runs, newest first", func(c *portalCall) error {
		query.Instance = cmp.Or(c.arg(0), query.Instance)
		runs, err := allPages(limit, func(paging model.Paging) (model.Page[model.Run], error) {
			query.Paging = paging
			return c.Runs(c.ctx, query)
		})
		if err != nil {
			return err
		}
		return c.printRuns(runs)
	})
	command.Flags().StringVar(&query.Instance, "instance", "", "the same as INSTANCE")
	command.Flags().StringVar((*string)(&query.Status), "status", "", "only those with this status, such as awaiting-approval or failed")
	command.Flags().IntVar(&limit, "limit", 50, "the most to list, or 0 for all")
	return command
}

func (c *portalCall) printRuns(runs []model.Run) error {
	return printList(c, runs, "No run was found.", "RUN INSTANCE STATUS SUMMARY CHANGES ASKED BY", func(r model.Run) []string {
		return []string{number(r.ID), r.Instance, string(r.Status), r.Summary, tally(r), ago(r.CreatedAt), r.AskedBy}
	})
}

func runShowCommand() *cobra.Command {
	var waiting waitFlags
	command := numberedCommand("show RUN", "Show what a run would do, or did", func(c *portalCall, id int64) error {
		r, err := c.Run(c.ctx, id)
		if err != nil {
			return err
		} else if waiting.wantsWait() {
			return waiting.report(c, r.Run)
		} else if c.json {
			return c.printJSON(r)
		}
		c.printPairs("", "Run", number(r.ID), "Summary", r.Summary, "Status", statusOf(r.Run), "Instance", r.Instance, "Team", r.Team,
			"Target", r.Target, "Template", r.Template, "Version", r.Version, "Revision", number(r.Revision), "Rollout", number(r.Rollout),
			"Asked", ago(r.CreatedAt)+" by "+r.AskedBy, "Written by", joined(", ", r.Authors...),
			"Decided by", r.DecidedBy, "Comment", r.Comment, "Ended", ago(r.EndedAt))
		if r.Message != r.Comment && r.Message != "" {
			c.say("\n%s", r.Message)
		}
		if r.Before != nil {
			printSection(c, "Parameters before, at version "+r.Before.Version, r.Before.Parameters)
		}
		printSection(c, "Parameters", r.Asked.Parameters)
		if len(r.Steps)+len(r.OutputChanges) > 0 || r.Status.Waiting() {
			c.say("\n%s:", stepsHeading(r.Run))
			c.printSteps(r)
		}
		c.printConcerns(r)
		return nil
	})
	waiting.register(command)
	return command
}

func stepsHeading(r model.Run) string {
	switch {
	case r.Kind.ReadsResources():
		return "Drift"
	case r.Tally() == nil && !r.EndedAt.IsZero() && !r.Applied:
		return "Steps that were previewed, and not taken"
	}
	return "Steps"
}

func runLogsCommand() *cobra.Command {
	var follow bool
	command := numberedCommand("logs RUN", "Print a run's log", func(c *portalCall, id int64) error {
		var all model.Progress
		var after int64
		show := func(progress model.Progress) error {
			for _, event := range progress.Events {
				if after = event.Number; c.json {
					all.Events = append(all.Events, event)
				} else if event.Kind == run.Text {
					c.say("%s", event.Text)
				}
			}
			all.Run = progress.Run
			return nil
		}
		for more := true; more; {
			progress, err := c.Events(c.ctx, id, after)
			if err != nil {
				return err
			}
			more, _ = progress.More, show(progress)
		}
		if follow {
			if err := new(waitFlags).withTimeout(c, "run", id, func(ctx context.Context) error { return c.Watch(ctx, id, after, show) }); err != nil {
				return err
			}
		}
		if !c.json && !all.Run.Active() {
			c.say("Run %d: %s", id, joined(": ", string(all.Run.Status), all.Run.Message))
		}
		return c.printJSON(map[string]any{"run": all.Run, "events": append([]model.Event{}, all.Events...)})
	})
	command.Flags().BoolVarP(&follow, "follow", "f", false, "go on until it ends, or waits for a person")
	return command
}

// goAheadCommand makes a command that lets a waiting run go on.
func goAheadCommand(use, short string, action func(*client.Client, context.Context, int64) (model.Run, error)) *cobra.Command {
	var waiting waitFlags
	command := numberedCommand(use, short, func(c *portalCall, id int64) error {
		r, err := action(c.Client, c.ctx, id)
		if err != nil {
			return err
		}
		return waiting.report(c, r)
	})
	waiting.register(command)
	return command
}

func runConfirmCommand() *cobra.Command {
	var displace []int64
	command := goAheadCommand("confirm RUN", "Let a previewed run go ahead",
		func(c *client.Client, ctx context.Context, id int64) (model.Run, error) {
			return c.Confirm(ctx, id, displace...)
		})
	displaceFlag(command, &displace)
	return command
}

func runApproveCommand() *cobra.Command {
	var comment string
	command := goAheadCommand("approve RUN", "Let someone else's run do what its preview showed, and no more",
		func(c *client.Client, ctx context.Context, id int64) (model.Run, error) {
			return c.Approve(ctx, id, comment)
		})
	command.Flags().StringVarP(&comment, "message", "m", "", "a comment, for the asker and the audit log")
	return command
}

func runRejectCommand() *cobra.Command {
	var comment string
	command := numberedCommand("reject RUN", "End a run that waits for approval", func(c *portalCall, id int64) error {
		r, err := c.Reject(c.ctx, id, comment)
		if err != nil {
			return err
		}
		return new(waitFlags).report(c, r)
	})
	command.Flags().StringVarP(&comment, "message", "m", "", "a comment, for the asker and the audit log")
	return command
}

func runCancelCommand() *cobra.Command {
	var waiting waitFlags
	var force bool
	command := numberedCommand("cancel RUN", "End a run after the steps in flight or, the second time, at once", func(c *portalCall, id int64) error {
		before, err := c.Run(c.ctx, id)
		if err != nil {
			return err
		}
		r, err := lo.Ternary(force, c.End, c.Cancel)(c.ctx, id)
		if err != nil {
			return err
		} else if before.Stopping && r.Stopping && !waiting.wantsWait() {
			c.say("Run %d was already stopping, so its runner has been ended at once.", id)
			return c.printJSON(r)
		} else if !waiting.wantsWait() {
			return waiting.report(c, r)
		}
		ended, err := waiting.follow(c, r)
		if err != nil {
			return err
		} else if ended.Status != model.RunCancelled {
			return errors.Join(c.reportOutcome(ended), c.printJSON(ended))
		}
		c.say("Run %d is cancelled.", id)
		return c.printJSON(ended)
	})
	waiting.register(command)
	command.Flags().Lookup("wait").Usage = "wait until it has ended"
	command.Flags().BoolVar(&force, "force", false, "end it at once, even if its runner cannot be reached (administrators)")
	return command
}
