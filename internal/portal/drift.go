package portal

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/samber/lo"

	"github.com/stackyard-dev/stackyard/internal/portal/auth"
	"github.com/stackyard-dev/stackyard/internal/portal/catalog"
	"github.com/stackyard-dev/stackyard/internal/portal/model"
	"github.com/stackyard-dev/stackyard/internal/portal/store"
	"github.com/stackyard-dev/stackyard/internal/run"
	"github.com/stackyard-dev/stackyard/internal/suggest"
)

// addDrift returns the total drift from what was deployed: the drift that earlier refreshes absorbed into the state,
// combined with the drift found since.
func addDrift(absorbed, found []run.Step) []run.Step {
	total := slices.Clone(absorbed)
	for _, later := range found {
		i := slices.IndexFunc(total, func(step run.Step) bool { return step.URN == later.URN })
		switch {
		case i < 0:
			total = append(total, later)
		case total[i].Action != run.ActionUpdate || later.Action != run.ActionUpdate:
			total[i] = later
		case len(total[i].Diffs) > 0:
			if total[i].Diffs = addDiffs(total[i].Diffs, later.Diffs); len(total[i].Diffs) == 0 {
				total = slices.Delete(total, i, i+1)
			}
		}
	}
	return total
}

// addDiffs combines two series of property changes, and drops a property that is back at its first value.
// A secret is never dropped, since masked values all look the same.
func addDiffs(earlier, later []run.Diff) []run.Diff {
	total := slices.Clone(earlier)
	for _, diff := range later {
		i := slices.IndexFunc(total, func(other run.Diff) bool { return other.Path == diff.Path })
		switch {
		case i < 0:
			total = append(total, diff)
		case reflect.DeepEqual(total[i].Old, diff.New) && !strings.Contains(lo.FromPtr(diff.New), run.SecretText):
			total = slices.Delete(total, i, i+1)
		default:
			total[i].New = diff.New
		}
	}
	return total
}

// absorbDrift remembers the drift that a refresh has written into the state, since later checks compare against the state
// and would miss it.
func (t *InstanceTx) absorbDrift(r *store.Run, result run.Result, contents *store.StackContents) error {
	switch {
	case !r.HasApplied():
	case r.Kind == model.KindRefresh && (result.Failure == nil || result.Resources != nil):
		contents.Absorbed = result.Steps
	case r.Kind == model.KindDeploy && result.Failure == nil:
		contents.Absorbed = nil
	case (r.Kind == model.KindRefresh || r.Terms.RepairDrift) && result.Failure.Stage == run.Running && t.instance.DriftRun != 0:
		// The run failed without reporting what it refreshed, so assume that it absorbed all of the known drift.
		known, err := t.tx.ReportOf(t.ctx, t.instance.DriftRun)
		if err != nil {
			return err
		}
		contents.Absorbed = known.Steps
	}
	return nil
}

// recordDrift stores the result of a successful drift check or refresh, and sends a notice if the drift is new.
func (t *InstanceTx) recordDrift(r *store.Run, steps []run.Step) error {
	i := t.instance
	isNew := i.DriftRun == 0
	if i.DriftRun, i.FailedCheck, i.DriftCheckedAt = 0, 0, t.tx.Now(); len(steps) > 0 {
		i.DriftRun = r.ID
	}
	// Scheduled checks would otherwise swamp the instance's list of runs.
	if err := t.tx.DropOldChecks(t.ctx, i, r.ID); err != nil || i.DriftRun == 0 || !isNew {
		return err
	}
	message := fmt.Sprintf("%s differs from what was deployed in %s.", i.Name, suggest.Some(stepNames(steps), maxNamesInTitle))
	if err := t.audit(auth.System, "drifted", r.ID, message); err != nil {
		return err
	}
	return t.notify(catalog.EventDriftDetected, r, message)
}

// updateDriftAfterDeploy clears the drift after a deployment that repaired it.
// Any other deployment has not read the real resources, so known drift is checked again.
func (t *InstanceTx) updateDriftAfterDeploy(r *store.Run) error {
	i := t.instance
	switch {
	case r.Terms.RepairDrift:
		i.DriftRun, i.FailedCheck, i.DriftCheckedAt = 0, 0, t.tx.Now()
	case (i.DriftRun != 0 || i.FailedCheck != 0) && t.cat.Target(i.Target) != nil:
		return t.scheduleDriftCheck()
	default:
		i.DriftCheckedAt = cmp.Or(i.DriftCheckedAt, t.tx.Now())
	}
	return nil
}

func (t *InstanceTx) scheduleDriftCheck() error {
	t.instance.DriftCheckedAt = t.tx.Now()
	open, err := t.openRuns()
	if err != nil || slices.ContainsFunc(open, func(r store.Run) bool { return r.Kind == model.KindDrift }) {
		return err
	}
	_, err = t.enqueue(auth.System, model.KindDrift, revisionOnStack(t.instance), "Check for drift", store.Run{Background: true})
	return err
}
