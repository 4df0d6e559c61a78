package portalcmd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/stackyard-dev/stackyard/internal/cli/term"
	"github.com/stackyard-dev/stackyard/internal/portal/client"
	"github.com/stackyard-dev/stackyard/internal/portal/model"
)

func rolloutCommand() *cobra.Command {
	return term.CommandGroup("rollout", "Take a template's instances to one version, in waves (administrators)",
		rolloutPreviewCommand(), rolloutListCommand(), rolloutShowCommand(), rolloutInputsCommand(), rolloutStartCommand(), rolloutResumeCommand(),
		haltCommand("pause ROLLOUT", "Let the deployments in progress end, and begin no more", (*client.Client).PauseRollout),
		haltCommand("cancel ROLLOUT", "End a rollout; the instances that it has upgraded stay so", (*client.Client).CancelRollout))
}

func rolloutPreviewCommand() *cobra.Command {
	var request model.RolloutRequest
	var waiting waitFlags
	command := portalCommand("preview TEMPLATE", "Preview a version against every instance, and change nothing", func(c *portalCall) error {
		request.Template = c.args[0]
		rollout, err := c.PreviewRollout(c.ctx, request)
		if err != nil {
			return err
		}
		waiting.wait = waiting.wait || rollout.Trial
		return waiting.reportRollout(c, rollout)
	})
	command.Flags().StringVar(&request.Ref, "ref", "", "try this `BRANCH` or commit instead, wait, and fail if an instance would lose something or cannot take it")
	command.Flags().StringVar(&request.Version, "version", "", "the version to roll out (default: the latest)")
	command.Flags().StringVar(&request.Target, "target", "", "only the instances on this target")
	waiting.register(command)
	return command
}

func rolloutListCommand() *cobra.Command {
	return portalCommand("list", "List the latest rollouts", func(c *portalCall) error {
		rollouts, err := c.Rollouts(c.ctx)
		if err != nil {
			return err
		}
		return printList(c, rollouts, "There are no rollouts yet.", "ROLLOUT TEMPLATE VERSION TARGET STATUS INSTANCES ASKED BY", func(r model.Rollout) []string {
			return []string{number(r.ID), r.Template, r.Version, r.Target, string(r.Status), formatCounts(r.Statuses), ago(r.CreatedAt), r.AskedBy}
		})
	})
}

func rolloutShowCommand() *cobra.Command {
	var waiting waitFlags
	command := numberedCommand("show ROLLOUT", "Show what a rollout found and did for each instance", func(c *portalCall, id int64) error {
		rollout, err := c.Rollout(c.ctx, id)
		if err != nil {
			return err
		} else if waiting.wantsWait() {
			return waiting.reportRollout(c, rollout.Rollout)
		}
		return c.showRollout(rollout)
	})
	waiting.register(command)
	return command
}

func (c *portalCall) showRollout(r model.RolloutDetail) error {
	if c.json {
		return c.printJSON(r)
	}
	c.printPairs("", "Rollout", number(r.ID), "Template", r.Template, "Version", r.Version, "Target", r.Target, "Status", string(r.Status),
		"Message", strings.ReplaceAll(r.Message, "\n", " "), "Previews", formatCounts(r.Verdicts), "Instances", when(r.Status != model.RolloutTried, formatCounts(r.Statuses)))
	for _, removal := range r.Removals {
		c.say("It %s.", term.OneLine(removal.Describe(len(r.Members))))
	}
	c.say("")
	return printList(c, r.Members, "It has no instances.", "INSTANCE TARGET FROM PREVIEW WAVE STATUS RUN MESSAGE", func(m model.RolloutMember) []string {
		message, _, more := strings.Cut(m.Message, "\n")
		if r.Trial && m.Status == model.MemberWaiting {
			// A trial deploys nothing, so its instances wait for nothing.
			m.Status = "previewed"
		}
		return []string{m.Instance, m.Target, m.FromVersion, string(m.Verdict), number(m.Wave) + when(m.Canary, " (canary)"),
			string(m.Status), number(cmp.Or(m.DeployRun, m.PreviewRun)), message + when(more, " ...")}
	})
}

func rolloutInputsCommand() *cobra.Command {
	return numberedCommand("inputs ROLLOUT", "List the instances that need values before they can take the version", func(c *portalCall, id int64) error {
		rollout, err := c.Rollout(c.ctx, id)
		if err != nil {
			return err
		}
		needy := slices.DeleteFunc(rollout.Members, func(m model.RolloutMember) bool { return m.Verdict != model.VerdictNeedsInput })
		if c.json {
			return c.printJSON(needy)
		} else if len(needy) == 0 {
			c.say("No instance of rollout %d needs input%s.", id, when(rollout.Status == model.RolloutPreviewing, " so far"))
		}
		for _, member := range needy {
			c.say("%s\n  %s\n  Give them with: stackyard instance upgrade %[1]s --version %[3]s -c KEY=VALUE",
				member.Instance, strings.ReplaceAll(member.Message, "\n", "\n  "), shellQuote(rollout.Version))
		}
		return nil
	})
}

func rolloutStartCommand() *cobra.Command {
	var plan model.WavePlan
	var waiting waitFlags
	command := numberedCommand("start ROLLOUT", "Deploy a previewed rollout, target by target: a canary, and then waves", func(c *portalCall, id int64) error {
		if plan.Canary < 1 || plan.WaveSize < 1 {
			return term.Usagef("--canary and --wave-size must be at least 1")
		}
		rollout, err := c.StartRollout(c.ctx, id, plan)
		if err != nil {
			return err
		}
		return waiting.reportRollout(c, rollout)
	})
	command.Flags().IntVar(&plan.Canary, "canary", 1, "the size of each target's first wave")
	command.Flags().IntVar(&plan.WaveSize, "wave-size", 10, "the size of each later wave")
	command.Flags().BoolVar(&plan.AllowRemovals, "allow-removals", false, "include the instances whose previews replace or delete something")
	command.Flags().BoolVar(&plan.AllowDowngrades, "allow-downgrades", false, "include the instances that are on a newer version")
	waiting.register(command)
	return command
}

func rolloutResumeCommand() *cobra.Command {
	var skipFailed bool
	var waiting waitFlags
	command := numberedCommand("resume ROLLOUT", "Go on with a paused or stopped rollout", func(c *portalCall, id int64) error {
		rollout, err := c.ResumeRollout(c.ctx, id, skipFailed)
		if err != nil {
			return err
		}
		return waiting.reportRollout(c, rollout)
	})
	command.Flags().BoolVar(&skipFailed, "skip-failed", false, "skip the instances that failed, instead of trying them again")
	waiting.register(command)
	return command
}

func haltCommand(use, short string, halt func(*client.Client, context.Context, int64) (model.Rollout, error)) *cobra.Command {
	return numberedCommand(use, short, func(c *portalCall, id int64) error {
		rollout, err := halt(c.Client, c.ctx, id)
		if err != nil {
			return err
		}
		return new(waitFlags).reportRollout(c, rollout)
	})
}

// reportRollout prints a rollout's new status, and follows the rollout under --wait.
func (w *waitFlags) reportRollout(c *portalCall, r model.Rollout) error {
	c.say("Rollout %d, of %s %s, is %s.", r.ID, r.Template, r.Version, r.Status)
	if !w.wantsWait() {
		if r.Active() {
			c.say("Follow it with `stackyard rollout show %d --wait`.", r.ID)
		}
		return c.printJSON(r)
	}
	var detail model.RolloutDetail
	err := w.withTimeout(c, "rollout", r.ID, func(ctx context.Context) (err error) {
		detail, err = c.WaitRollout(ctx, r.ID, c.rolloutProgress(ctx))
		return err
	})
	if err != nil {
		return err
	}
	c.say("")
	err = c.showRollout(detail)
	switch detail.Status {
	case model.RolloutFinished:
		return err
	case model.RolloutTried:
		losing, stuck := detail.Verdicts[model.VerdictRemoves], len(detail.Members)-detail.Statuses[model.MemberWaiting]
		if losing+stuck > 0 {
			return errors.Join(err, fmt.Errorf("of %d instances, %d would lose something at %s, and %d cannot take it", len(detail.Members), losing, detail.Version, stuck))
		}
		return err
	case model.RolloutPreviewed:
		c.say("\nNothing has changed. `stackyard rollout start %d` goes ahead.", r.ID)
		if detail.Verdicts[model.VerdictRemoves] > 0 {
			c.say("It skips the instances whose previews replace or delete something, unless you add --allow-removals.")
		}
		if detail.Verdicts[model.VerdictDowngrade] > 0 {
			c.say("It skips the instances that are on a newer version, unless you add --allow-downgrades.")
		}
		return err
	case model.RolloutCancelled:
		return errors.Join(err, fmt.Errorf("rollout %d was cancelled", r.ID))
	}
	return errors.Join(err, fmt.Errorf("rollout %d is %s\n`stackyard rollout resume %[1]d` goes on with it", r.ID, joined(": ", string(detail.Status), detail.Message)))
}

// rolloutProgress returns a function that prints each change in a rollout's counts, and each of its runs that waits for
// approval.
func (c *portalCall) rolloutProgress(ctx context.Context) func(model.RolloutDetail) {
	last, told := "", map[int64]bool{}
	return func(r model.RolloutDetail) {
		if now := formatCounts(r.Statuses); now != last {
			c.say("  %s", now)
			last = now
		}
		if r.Statuses[model.MemberDeploying] == 0 {
			return
		}
		// Ignore an error here: the next poll reports a portal that does not answer.
		held, _ := c.Runs(ctx, model.RunQuery{Status: model.RunAwaitingApproval, Paging: model.Paging{Limit: 500}})
		for _, run := range held.Items {
			if run.Rollout == r.ID && !told[run.ID] {
				told[run.ID] = true
				c.say("  Run %d of %s is waiting for approval: `stackyard run approve %[1]d`", run.ID, run.Instance)
			}
		}
	}
}
