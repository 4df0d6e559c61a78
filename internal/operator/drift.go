package operator

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/stackyard-dev/stackyard/api/v1"
	"github.com/stackyard-dev/stackyard/internal/run"
	"github.com/stackyard-dev/stackyard/internal/suggest"
)

// driftPeriod parses spec.driftCheck, and returns zero for no checks. Checks are refused on a Stack that only refreshes
// or destroys: a refresh takes all drift into the state, so nothing is left to find.
func driftPeriod(spec v1.StackSpec, operation run.Operation) (time.Duration, error) {
	period, err := time.ParseDuration(cmp.Or(spec.DriftCheck, "0"))
	switch {
	case err != nil || period < 0:
		return 0, invalidf("driftCheck is %q: write a duration such as 30m or 24h", spec.DriftCheck)
	case period > 0 && operation != run.Up && operation != run.Preview:
		return 0, invalidf("driftCheck has nothing to compare with while updateTemplate.spec.type is %s: remove one of the two", operation)
	}
	return period, nil
}

// checkDrift starts a drift check if one is due. A Stack's first check is due at once.
func (r *reconciliation) checkDrift(ctx context.Context) error {
	status, period := &r.stack.Status, r.templates.driftPeriod
	if period == 0 {
		status.LastDriftCheck = nil
		meta.RemoveStatusCondition(&status.Conditions, v1.Drifted)
		return nil
	}
	var at time.Time
	if last := status.LastDriftCheck; last != nil {
		if last.Error != "" {
			period = min(period, r.maintenanceRetryDelay())
		}
		at = last.Time.Add(max(period, r.Timing.MinResync))
	}
	return r.startMaintenance(ctx, r.newRun(run.Refresh, v1.ForDrift), at, func(failed *v1.SideRun) { r.recordDrift(failed, nil) })
}

func (r *reconciliation) recordDrift(check *v1.SideRun, steps []run.Step) {
	r.stack.Status.LastDriftCheck = check
	found := lo.Map(steps, func(step run.Step, _ int) string {
		return fmt.Sprintf("%s (%s) %s", step.Name, step.Type, lo.Ternary(step.Action == run.ActionDelete, "is gone", "has changed"))
	})
	slices.Sort(found)
	state, reason, message := metav1.ConditionFalse, v1.NoDrift, "the resources are as they were deployed"
	if check.Error != "" {
		state, reason, message = metav1.ConditionUnknown, v1.DriftCheckFailed, "the check failed: "+check.Error
	} else if len(found) > 0 {
		state, reason = metav1.ConditionTrue, v1.DriftDetected
		message = suggest.Some(found, 20) + ". To undo that, set spec.refresh, and the next update starts from the real resources."
	}
	before := cmp.Or(meta.FindStatusCondition(r.stack.Status.Conditions, v1.Drifted), &metav1.Condition{}).Message
	if r.setCondition(v1.Drifted, state, reason, message); state != metav1.ConditionFalse && before != shorten(message, maxMessageBytes) {
		r.warnf(reason, "%s", message)
	}
}

// invalidateDriftCheck schedules a new drift check after an update, which may have undone the drift that the last check found.
func (r *reconciliation) invalidateDriftCheck() {
	if status := &r.stack.Status; status.LastDriftCheck != nil && !meta.IsStatusConditionFalse(status.Conditions, v1.Drifted) {
		status.LastDriftCheck = nil
		r.setCondition(v1.Drifted, metav1.ConditionUnknown, v1.DriftCheckDue, "an update has run since the last check, and another check follows")
	}
}
