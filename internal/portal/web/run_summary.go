package web

import (
	"fmt"
	"slices"
	"strings"

	"github.com/stackyard-dev/stackyard/internal/portal/model"
	"github.com/stackyard-dev/stackyard/internal/run"
)

var (
	pastTense = map[string]string{
		run.ActionCreate: "created", run.ActionUpdate: "updated", run.ActionReplace: "replaced", run.ActionDelete: "deleted", run.ActionImport: "imported",
	}
	// foundTense words the steps of a refresh or a drift check, which describe what has already happened.
	foundTense = map[string]string{run.ActionUpdate: "changed", run.ActionDelete: "gone"}

	underWay = map[model.RunKind]string{
		model.KindDeploy: "Applying the changes…", model.KindDestroy: "Deleting the resources…", model.KindExport: "Writing the project…",
		model.KindRefresh: "Reading the real resources…", model.KindDrift: "Comparing the real resources with what was deployed…",
		model.KindUnlock: "Removing the lock…", model.KindRepair: "Working on the stack's state…",
	}
)

// headline says in one sentence where a run stands.
func headline(r model.RunDetail) string {
	switch {
	case r.Stopping:
		return "Stopping, once the steps in flight have finished…"
	case r.Status == model.RunPreviewingConsumers:
		return "Working out what would change in the instances that use it…"
	case r.Status == model.RunQueued:
		return "Waiting for its turn…"
	case r.Status == model.RunRunning && (r.Kind == model.KindPreview || r.Kind.ChangesResources() && r.Phase != model.PhaseApply):
		return "Working out what would change…"
	case r.Status == model.RunRunning:
		return underWay[r.Kind]
	case r.Status.Waiting():
		return sentence("This will %s.", byOutputChanges("This changes no resources.", "This changes no resources, but it changes %s.", r), r.Changes, nil)
	case r.Status == model.RunSucceeded:
		return outcome(r)
	case !r.Kind.ChangesResources():
		return statusWords(r.Status) + "."
	case !r.Altered:
		return statusWords(r.Status) + ". Nothing was changed."
	}
	return sentence(statusWords(r.Status)+", after it had %s.", statusWords(r.Status)+". It may have changed resources.", r.Changes, pastTense)
}

// byOutputChanges returns none if the run changes no outputs, and otherwise some, formatted with their number.
func byOutputChanges(none, some string, r model.RunDetail) string {
	if len(r.OutputChanges) == 0 {
		return none
	}
	return fmt.Sprintf(some, count(len(r.OutputChanges), "output"))
}

func outcome(r model.RunDetail) string {
	total := 0
	for _, n := range r.Changes {
		total += n
	}
	switch {
	case r.Kind == model.KindExport:
		return "The project is ready."
	case r.Kind == model.KindUnlock:
		return "The stack is not locked now."
	case r.Kind == model.KindRepair:
		return "The instance's page shows what its stack holds now. No real resource was changed."
	case r.Kind == model.KindPreview && r.Cause != 0:
		return sentence("Following would %s.", byOutputChanges("Following would change no resources.", "Following would change only %s.", r), r.Changes, nil)
	case r.Kind == model.KindPreview:
		return sentence("The rollout would %s.", byOutputChanges("The rollout would change no resources.", "The rollout would change only %s.", r), r.Changes, nil)
	case r.Kind.ReadsResources() && total == 0:
		return "Nothing has been changed outside the portal."
	case r.Kind == model.KindDrift:
		return "Something outside the portal has changed " + count(total, "resource") + "."
	case r.Kind == model.KindRefresh:
		return "The record has caught up with changes to " + count(total, "resource") + ". That drift is still there."
	}
	return capital(sentence("%s.", byOutputChanges("Nothing needed changing.", "Changed %s, and no resources.", r), r.Changes, pastTense))
}

// sentence fills format with text such as "delete 1 resource and create 2", or returns none if there are no changes.
// verbs is nil for the present tense.
func sentence(format, none string, changes map[string]int, verbs map[string]string) string {
	var clauses []string
	for i, counted := range tally(changes) {
		verb, amount := counted.Action, fmt.Sprint(counted.Count)
		if verbs != nil {
			verb = verbs[verb]
		}
		if i == 0 {
			amount = count(counted.Count, "resource")
		}
		clauses = append(clauses, verb+" "+amount)
	}
	if n := len(clauses); n > 1 {
		return fmt.Sprintf(format, strings.Join(clauses[:n-1], ", ")+" and "+clauses[n-1])
	} else if n == 1 {
		return fmt.Sprintf(format, clauses[0])
	}
	return none
}

// verbOf labels the button that confirms a preview.
func verbOf(r model.RunDetail) string {
	switch {
	case r.NeedsApproval:
		return "Ask for approval"
	case r.Kind == model.KindDestroy:
		return "Destroy"
	case r.Kind == model.KindRepair:
		return "Import it all the same"
	}
	return "Deploy"
}

// stage is one item of a run's progress bar. Its State is "past", "now", "halted" or empty.
type stage struct{ Name, State string }

func stagesOf(r model.RunDetail) []stage {
	if !r.Kind.ChangesResources() || r.Status == model.RunCancelled || r.Status == model.RunSuperseded {
		return nil
	}
	names := []string{"Preview", "Review", "Approval", "Apply"}
	if !r.NeedsApproval {
		names = slices.Delete(names, 2, 3)
	}
	at := "Preview"
	switch {
	case r.Status == model.RunAwaitingConfirmation:
		at = "Review"
	case r.Status == model.RunAwaitingApproval, r.Status == model.RunRejected && r.NeedsApproval:
		at = "Approval"
	case r.Phase == model.PhaseApply, r.Status == model.RunSucceeded, r.Status == model.RunQueued && r.Phase == model.PhasePreview:
		at = "Apply"
	}
	stages := make([]stage, len(names))
	for i, name := range names {
		switch stages[i].Name = name; {
		case i < slices.Index(names, at), r.Status == model.RunSucceeded:
			stages[i].State = "past"
		case name == at && r.EndedAt.IsZero():
			stages[i].State = "now"
		case name == at:
			stages[i].State = "halted"
		}
	}
	return stages
}
