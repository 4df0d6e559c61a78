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
	// A refresh's steps are what was found to have happened.
	foundTense = map[string]string{run.ActionUpdate: "changed", run.ActionDelete: "gone"}

	underWay = map[string]string{
		model.KindDeploy: "Applying the changes…", model.KindDestroy: "Deleting the resources…", model.KindExport: "Writing the project…",
		model.KindRefresh: "Reading the real resources…", model.KindDrift: "Comparing the real resources with the record…",
		model.KindUnlock: "Removing the lock…",
	}
)

func isWaiting(r model.Run) bool {
	return r.Status == model.AwaitingConfirmation || r.Status == model.AwaitingApproval
}

func changesResources(r model.Run) bool {
	return r.Kind == model.KindDeploy || r.Kind == model.KindDestroy
}

func readsResources(r model.Run) bool {
	return r.Kind == model.KindRefresh || r.Kind == model.KindDrift
}

// headline says in one sentence where a run stands.
func headline(r model.RunDetail) string {
	switch {
	case r.Stopping:
		return "Stopping, once the steps in flight have finished…"
	case r.Status == model.Queued:
		return "Waiting for its turn…"
	case r.Status == model.Running && (r.Kind == model.KindPreview || changesResources(r.Run) && r.Phase != model.PhaseApply):
		return "Working out what would change…"
	case r.Status == model.Running:
		return underWay[r.Kind]
	case isWaiting(r.Run):
		return sentence("This will %s.", "This changes no resources.", r.Changes, nil)
	case r.Status == model.Succeeded:
		return outcome(r.Run)
	case !changesResources(r.Run):
		return statusWords(r.Status) + "."
	case r.Phase != model.PhaseApply:
		return statusWords(r.Status) + ". Nothing was changed."
	}
	return sentence(statusWords(r.Status)+", after it had %s.", statusWords(r.Status)+".", r.Changes, pastTense)
}

func outcome(r model.Run) string {
	total := 0
	for _, n := range r.Changes {
		total += n
	}
	switch {
	case r.Kind == model.KindExport:
		return "The project is ready."
	case r.Kind == model.KindUnlock:
		return "The stack is not locked now."
	case r.Kind == model.KindPreview:
		return sentence("The rollout would %s.", "The rollout would change no resources.", r.Changes, nil)
	case readsResources(r) && total == 0:
		return "Everything is as it was deployed."
	case r.Kind == model.KindDrift:
		return "Something outside the portal has changed " + count(total, "resource") + "."
	case r.Kind == model.KindRefresh:
		return "The record has caught up with changes to " + count(total, "resource") + "."
	}
	return capital(sentence("%s.", "Nothing needed changing.", r.Changes, pastTense))
}

// sentence fills format with such as "delete 1 resource and create 2". Verbs is nil for the present tense.
func sentence(format, none string, changes map[string]int, verbs map[string]string) string {
	var clauses []string
	for i, share := range tally(changes) {
		verb, amount := share.Action, fmt.Sprint(share.Count)
		if verbs != nil {
			verb = verbs[verb]
		}
		if i == 0 {
			amount = count(share.Count, "resource")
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
	}
	return "Deploy"
}

// stage is one stop on a run's way. Its State is "past", "now", "halted" or empty.
type stage struct{ Name, State string }

func stagesOf(r model.RunDetail) []stage {
	if !changesResources(r.Run) || r.Status == model.Cancelled || r.Status == model.Superseded {
		return nil
	}
	names := []string{"Preview", "Review", "Approval", "Apply"}
	if !r.NeedsApproval {
		names = slices.Delete(names, 2, 3)
	}
	at := "Preview"
	switch {
	case r.Status == model.AwaitingConfirmation:
		at = "Review"
	case r.Status == model.AwaitingApproval, r.Status == model.Rejected && r.NeedsApproval:
		at = "Approval"
	case r.Phase == model.PhaseApply, r.Status == model.Succeeded, r.Status == model.Queued && r.Phase == model.PhasePreview:
		at = "Apply"
	}
	stages := make([]stage, len(names))
	for i, name := range names {
		switch stages[i].Name = name; {
		case i < slices.Index(names, at), r.Status == model.Succeeded:
			stages[i].State = "past"
		case name == at && r.EndedAt.IsZero():
			stages[i].State = "now"
		case name == at:
			stages[i].State = "halted"
		}
	}
	return stages
}
