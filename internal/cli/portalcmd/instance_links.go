package portalcmd

import (
	"context"
	"fmt"
	"strings"

	"github.com/samber/lo"
	"github.com/spf13/cobra"

	"github.com/stackyard-dev/stackyard/internal/cli/term"
	"github.com/stackyard-dev/stackyard/internal/portal/model"
)

func instanceShareCommand() *cobra.Command {
	return portalCommand("share NAME TEAM", "Let another team link to an instance, and so get its outputs, secret ones too", func(c *portalCall) error {
		return c.reportInstanceChange(c.Share(c.ctx, c.args[0], c.args[1]), "Team %[2]s can now link to %[1]s.")
	})
}

func instanceUnshareCommand() *cobra.Command {
	return portalCommand("unshare NAME TEAM", "Stop sharing an instance with a team that does not use it", func(c *portalCall) error {
		return c.reportInstanceChange(c.Unshare(c.ctx, c.args[0], c.args[1]), "Team %[2]s can no longer link to %[1]s.")
	})
}

// printLinks prints what an instance uses, and what uses it.
func (c *portalCall) printLinks(i model.InstanceDetail) {
	note := func(n model.Neighbour) string {
		return when(n.Team != i.Team, ", of team "+n.Team) + when(n.Outdated, " (out of date)")
	}
	if len(i.Uses)+len(i.UsedBy) > 0 {
		c.say("\nLinks:")
	}
	for _, n := range i.Uses {
		c.say("  uses %s%s: its %s, as %s", n.Instance, note(n), term.OneLine(n.Output), term.OneLine(n.Parameter))
	}
	for _, n := range i.UsedBy {
		c.say("  used by %s%s: %s, as its %s", n.Instance, note(n), term.OneLine(n.Output), term.OneLine(n.Parameter))
	}
	if i.WaitsFor != "" {
		c.say("  %s", i.WaitsFor)
	} else if len(i.Outdated) > 0 && len(i.OpenRuns) == 0 {
		c.say("  `stackyard instance retry %s` deploys it with the new outputs%s.", i.Name, when(i.FailedRun != 0, ", and with all that run "+number(i.FailedRun)+" asked for"))
	}
}

// printConsumers prints what a run means for the instances downstream.
func (c *portalCall) printConsumers(r model.RunDetail) {
	if len(r.Consumers) > 0 {
		c.say("%sInstances that use it:", when(r.Status == model.RunAwaitingConfirmation && lo.SomeBy(r.Consumers, isOwn), "Confirming also updates this team's consumers. "))
	}
	for _, consumer := range r.Consumers {
		c.say("  %s%s: %s", consumer.Instance, when(!consumer.Own, " (left to team "+consumer.Team+")"), joined("; ",
			string(consumer.Status)+when(consumer.DeployRun != 0, " in run "+number(consumer.DeployRun)),
			when(len(consumer.Inputs) > 0, "new "+strings.Join(consumer.Inputs, ", ")), formatCounts(consumer.Changes)))
		for line := range strings.Lines(consumer.Message) {
			c.say("    %s", term.OneLine(strings.TrimSpace(line)))
		}
		if len(consumer.Steps) > 0 && (consumer.Status == model.ConsumerPreviewed || consumer.Status == model.ConsumerStatus(model.RunAwaitingConfirmation)) {
			for _, line := range term.StepLines(consumer.Steps, nil, false) {
				c.say("  %s", line)
			}
		}
	}
}

func isOwn(consumer model.Consumer) bool { return consumer.Own }

// awaitConsumers waits, after a run has succeeded, until none of its consumers is still following it.
func (c *portalCall) awaitConsumers(ctx context.Context, r model.RunDetail) (model.RunDetail, error) {
	isActive := func(consumer model.Consumer) bool { return consumer.Active }
	if r.Status != model.RunSucceeded || !lo.SomeBy(r.Consumers, isActive) {
		return r, nil
	}
	c.say("The instances that use %s are following.", r.Instance)
	return c.Until(ctx, r.ID, func(now model.RunDetail) bool { return !lo.SomeBy(now.Consumers, isActive) })
}

// checkConsumersFollowed fails unless each of the team's own consumers has the new outputs.
func checkConsumersFollowed(r model.RunDetail) error {
	behind := lo.CountBy(r.Consumers, func(consumer model.Consumer) bool {
		return consumer.Own && consumer.Status != model.ConsumerUnchanged && consumer.Status != model.ConsumerStatus(model.RunSucceeded)
	})
	if behind == 0 {
		return nil
	}
	return fmt.Errorf("run %d succeeded, but %d of the instances that use %s did not follow: `stackyard run show %[1]d` says where each stands", r.ID, behind, r.Instance)
}
