package operator

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/samber/lo"

	v1 "github.com/stackyard-dev/stackyard/api/v1"
	"github.com/stackyard-dev/stackyard/internal/run"
)

// checkRepair starts the repair that the annotation asks for, if any, and holds the Stack's own operation.
func (r *reconciliation) checkRepair(ctx context.Context, next *nextRun) error {
	asked, err := r.requestedRepair()
	if last := r.stack.Status.LastRepair; err != nil || asked == nil || (last != nil && last.Request == r.repairRequest()) {
		// A bad annotation is reported by describeUndecided.
		return nil
	}
	next.purpose, next.reason = v1.ForRepair, "the annotation "+v1.RepairAnnotation+" asks for it"
	next.repairs = run.Repairs{Imports: asked.Import, Discards: asked.Discard}
	if err := r.start(ctx, next); err != nil {
		return err
	}
	return errRunHeld
}

func (r *reconciliation) repairRequest() string { return r.stack.Annotations[v1.RepairAnnotation] }

// requestedRepair parses the repair annotation. It returns nil if there is none or nothing needs a decision, and an
// error if the annotation is malformed or is for an earlier interruption.
func (r *reconciliation) requestedRepair() (*v1.Repair, error) {
	undecided := r.stack.Status.Undecided
	if undecided == nil || r.repairRequest() == "" {
		return nil, nil
	}
	var asked v1.Repair
	decoder := json.NewDecoder(strings.NewReader(r.repairRequest()))
	decoder.DisallowUnknownFields()
	switch err := decoder.Decode(&asked); {
	case err != nil:
		return nil, fmt.Errorf("cannot be read: %w", err)
	case asked.For != undecided.ID:
		return nil, fmt.Errorf("is for %q, and not for this interruption", asked.For)
	case len(asked.Import)+len(asked.Discard) == 0:
		return nil, errors.New("has neither import nor discard")
	}
	return &asked, nil
}

func (r *reconciliation) recordRepair(current v1.CurrentUpdate, result run.Result) {
	status := &r.stack.Status
	if status.LastRepair = newSideRun(current, result.Failure); result.Failure != nil {
		r.warnf(eventRepairFailure, "The repair %s failed: %s", current.Name, status.LastRepair.Error)
		return
	}
	r.notef(eventRepaired, "The repair %s succeeded: %s", current.Name, current.Request)
	r.recordUndecided(current, result.Undecided)
}

func (r *reconciliation) recordUndecided(current v1.CurrentUpdate, found run.Undecided) {
	status := &r.stack.Status
	if found.Count() == 0 {
		status.Undecided = nil
		return
	}
	if status.Undecided == nil {
		status.Undecided, status.LastRepair = &v1.Undecided{ID: current.Name}, nil
	}
	status.Undecided.Creates = lo.Map(lo.Slice(found.Creates, 0, maxStatusSteps), func(create run.PendingCreate, _ int) v1.Resource {
		return resourceOf(create.Resource)
	})
	status.Undecided.Journals = lo.Map(found.Journals, func(journal run.Journal, _ int) string { return journal.ID })
}

// describeUndecided lists what an interrupted run left undecided, with the commands that decide the first item.
func (r *reconciliation) describeUndecided(failure string) string {
	status := r.stack.Status
	undecided := status.Undecided
	annotate := func(decision v1.Repair) string {
		decision.For = undecided.ID
		text, _ := json.Marshal(decision)
		return fmt.Sprintf("kubectl annotate stack %s -n %s --overwrite %s='%s'", r.key.Name, r.key.Namespace, v1.RepairAnnotation,
			strings.ReplaceAll(string(text), "'", `\u0027`))
	}
	var lines []string
	if creates := undecided.Creates; len(creates) > 0 {
		name := creates[0].Name
		if lo.CountBy(creates, func(create v1.Resource) bool { return create.Name == name }) > 1 {
			name = creates[0].URN
		}
		lines = []string{
			"a run stopped while creating " + strings.Join(lo.Map(creates, func(create v1.Resource, _ int) string { return create.Name + " (" + create.Type + ")" }), ", ") +
				", which may exist outside the state. Look for it, and decide with `stackyard stack repair` or with one of these.",
			"If it exists: " + annotate(v1.Repair{Import: map[string]string{name: "ITS-ID"}}),
			"If it does not: " + annotate(v1.Repair{Discard: []string{name}}),
			"To create it again without looking, set spec.pendingCreates: Retry.",
		}
	} else {
		lines = []string{failure, "Once that is dealt with: " + annotate(v1.Repair{Discard: undecided.Journals})}
	}
	if _, err := r.requestedRepair(); err != nil {
		lines = append(lines, fmt.Sprintf("The annotation %s %v.", v1.RepairAnnotation, err))
	} else if last := status.LastRepair; last != nil && last.Error != "" {
		lines = append(lines, "The last repair failed: "+last.Error)
	}
	return strings.Join(lines, "\n")
}
