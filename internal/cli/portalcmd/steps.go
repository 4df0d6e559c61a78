package portalcmd

import (
	"cmp"
	"strings"

	"github.com/samber/lo"

	"github.com/stackyard-dev/stackyard/internal/portal/model"
	"github.com/stackyard-dev/stackyard/internal/run"
)

// steps prints what a run would do, or did.
func (c *portalCall) steps(r model.RunDetail) {
	if len(r.Steps) == 0 {
		c.say("  No resource changes%s.", when(len(r.OutputChanges) > 0, ", but outputs change"))
	}
	signs := map[string]string{run.ActionCreate: "+", run.ActionUpdate: "~", run.ActionReplace: "!", run.ActionDelete: "!", run.ActionRisk: "!"}
	for _, step := range r.Steps {
		action := step.Action
		if r.Kind.ReadsResources() {
			action = cmp.Or(foundWords[action], action)
		} else if step.Removes() {
			action = strings.ToUpper(action)
		}
		c.say("  %s %s %s (%s)", cmp.Or(signs[step.Action], "="), action, oneLine(step.Name), oneLine(step.Type))
		if step.Unpreviewed {
			c.say("      This program could not be previewed, so what changes inside it is not known yet.")
		} else if step.Action == run.ActionRisk {
			c.say("      Its program could not be previewed. Going ahead allows it to be replaced or deleted.")
		}
		for _, diff := range step.Diffs {
			c.say("      %s: %s -> %s%s", oneLine(diff.Path), sideOf(diff.Old), sideOf(diff.New), when(diff.Replaces, " (forces the replacement)"))
		}
	}
	for _, change := range r.OutputChanges {
		c.say("  ~ output %s: %s -> %s", oneLine(change.Path), sideOf(change.Old), sideOf(change.New))
	}
}

func sideOf(value *string) string {
	if value == nil {
		return "(none)"
	}
	return oneLine(*value)
}

// foundWords name what a drift check or a refresh found to have happened.
var foundWords = map[string]string{run.ActionUpdate: "changed", run.ActionDelete: "gone"}

// tally counts a run's steps, in words that say whether they were found, planned or taken.
func tally(r model.Run) string {
	return counted(lo.MapKeys(r.Tally(), func(_ int, action string) string {
		if r.Kind.ReadsResources() {
			return cmp.Or(foundWords[action], action)
		}
		return when(!r.Applied, "to ") + action
	}))
}

// concerns prints what someone should know of a run before they let it go on.
func (c *portalCall) concerns(r model.RunDetail) {
	for _, warning := range r.Warnings {
		c.say("  warning: %s", model.WarningText(warning))
	}
	for _, other := range r.Displaces {
		c.say("It takes the place of run %d, by %s, which is %s: %s", other.ID, other.AskedBy, other.Status, other.Summary)
	}
	if r.Status.Waiting() && r.NeedsApproval {
		c.say("It can be approved by %s, but by no one who had a part in it.%s", joined(", or by ", joined(", ", r.Approvers...), "an administrator"),
			when(r.NoApprover, " No one who has signed in so far can."))
	}
}

// sayDrift tells what a check or a refresh found.
func (c *portalCall) sayDrift(r model.RunDetail) {
	if len(r.Steps) == 0 {
		c.say("Run %d found no drift.", r.ID)
		return
	}
	c.steps(r)
	c.say("Run %d found drift: %s. `stackyard instance drift %s --repair` undoes it.", r.ID, tally(r.Run), r.Instance)
}
