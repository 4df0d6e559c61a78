package portalcmd

import (
	"cmp"

	"github.com/samber/lo"

	"github.com/stackyard-dev/stackyard/internal/cli/term"
	"github.com/stackyard-dev/stackyard/internal/portal/model"
)

// printSteps prints what a run would do, or did.
func (c *portalCall) printSteps(r model.RunDetail) {
	for _, line := range term.StepLines(r.Steps, r.OutputChanges, r.Kind.ReadsResources()) {
		c.say("%s", line)
	}
}

// tally counts a run's steps, in words that say whether they were found, planned or taken.
func tally(r model.Run) string {
	return formatCounts(lo.MapKeys(r.Tally(), func(_ int, action string) string {
		if r.Kind.ReadsResources() {
			return cmp.Or(term.FoundWords[action], action)
		}
		return when(!r.Applied, "to ") + action
	}))
}

// printConcerns prints what someone should know of a run before they let it go on.
func (c *portalCall) printConcerns(r model.RunDetail) {
	for _, warning := range r.Warnings {
		c.say("  warning: %s", model.WarningText(warning))
	}
	c.printConsumers(r)
	for _, other := range r.Displaces {
		c.say("It takes the place of run %d, by %s, which is %s: %s", other.ID, other.AskedBy, other.Status, other.Summary)
	}
	if r.Status.Waiting() && r.NeedsApproval {
		c.say("It can be approved by %s, but by no one who had a part in it.%s", joined(", or by ", joined(", ", r.Approvers...), "an administrator"),
			when(r.NoApprover, " No one who has signed in so far can."))
	}
}

// printDrift tells what a check or a refresh found.
func (c *portalCall) printDrift(r model.RunDetail) {
	if len(r.Steps) == 0 {
		c.say("Run %d found no drift.", r.ID)
		return
	}
	c.printSteps(r)
	c.say("Run %d found drift: %s. `stackyard instance drift %s --repair` undoes it.", r.ID, tally(r.Run), r.Instance)
}
