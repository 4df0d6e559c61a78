package web

import (
	"fmt"
	"slices"
	"strings"

	"github.com/stackyard-dev/stackyard/internal/portal"
	"github.com/stackyard-dev/stackyard/internal/run"
)

var (
	pastTense = map[string]string{
		run.ActionCreate: "created", run.ActionUpdate: "updated", run.ActionReplace: "replaced", run.ActionDelete: "deleted", run.ActionImport: "imported",
	}
	// A refresh's steps are what was found to have happened.
	foundTense = map[string]string{run.ActionUpdate: "changed", run.ActionDelete: "gone"}

	underWay = map[string]string{
		portal.KindDeploy: "Applying the changes…", portal.KindDestroy: "Deleting the resources…", portal.KindExport: "Writing the project…",
		portal.KindRefresh: "Reading the real resources…", portal.KindDrift: "Comparing the real resources with the record…",
		portal.KindUnlock: "Removing the lock…",
	}
)

func isWaiting(r portal.Run) bool {
	return r.Status == portal.AwaitingConfirmation || r.Status == portal.AwaitingApproval
}

func changesResources(r portal.Run) bool {
	return r.Kind == portal.KindDeploy || r.Kind == portal.KindDestroy
}

func readsResources(r portal.Run) bool {
	return r.Kind == portal.KindRefresh || r.Kind == portal.KindDrift
}

// headline says in one sentence where a run stands.
func headline(r portal.RunDetail) string {
	switch {
	case r.Stopping:
		return "Stopping, once the steps in flight have finished…"
	case r.Status == portal.Queued:
		return "Waiting for its turn…"
	case r.Status == portal.Running && (r.Kind == portal.KindPreview || changesResources(r.Run) && r.Phase != portal.PhaseApply):
		return "Working out what would change…"
	case r.Status == portal.Running:
		return underWay[r.Kind]
	case isWaiting(r.Run):
		return sentence("This will %s.", "This changes no resources.", r.Changes, nil)
	case r.Status == portal.Succeeded:
		return outcome(r.Run)
	case !changesResources(r.Run):
		return statusWords(r.Status) + "."
	case r.Phase != portal.PhaseApply:
		return statusWords(r.Status) + ". Nothing was changed."
	}
	return sentence(statusWords(r.Status)+", after it had %s.", statusWords(r.Status)+".", r.Changes, pastTense)
}

func outcome(r portal.Run) string {
	total := 0
	for _, n := range r.Changes {
		total += n
	}
	switch {
	case r.Kind == portal.KindExport:
		return "The project is ready."
	case r.Kind == portal.KindUnlock:
		return "The stack is not locked now."
	case r.Kind == portal.KindPreview:
		return sentence("The rollout would %s.", "The rollout would change no resources.", r.Changes, nil)
	case readsResources(r) && total == 0:
		return "Everything is as it was deployed."
	case r.Kind == portal.KindDrift:
		return "Something outside the portal has changed " + count(total, "resource") + "."
	case r.Kind == portal.KindRefresh:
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
func verbOf(r portal.RunDetail) string {
	switch {
	case r.NeedsApproval:
		return "Ask for approval"
	case r.Kind == portal.KindDestroy:
		return "Destroy"
	}
	return "Deploy"
}

// stage is one stop on a run's way. Its State is "past", "now", "halted" or empty.
type stage struct{ Name, State string }

func stagesOf(r portal.RunDetail) []stage {
	if !changesResources(r.Run) || r.Status == portal.Cancelled || r.Status == portal.Superseded {
		return nil
	}
	names := []string{"Preview", "Review", "Approval", "Apply"}
	if !r.NeedsApproval {
		names = slices.Delete(names, 2, 3)
	}
	at := "Preview"
	switch {
	case r.Status == portal.AwaitingConfirmation:
		at = "Review"
	case r.Status == portal.AwaitingApproval, r.Status == portal.Rejected && r.NeedsApproval:
		at = "Approval"
	case r.Phase == portal.PhaseApply, r.Status == portal.Succeeded, r.Status == portal.Queued && r.Phase == portal.PhasePreview:
		at = "Apply"
	}
	stages := make([]stage, len(names))
	for i, name := range names {
		switch stages[i].Name = name; {
		case i < slices.Index(names, at), r.Status == portal.Succeeded:
			stages[i].State = "past"
		case name == at && r.EndedAt.IsZero():
			stages[i].State = "now"
		case name == at:
			stages[i].State = "halted"
		}
	}
	return stages
}
