package operator

import (
	"fmt"

	"k8s.io/apimachinery/pkg/api/meta"

	v1 "github.com/stackyard-dev/stackyard/api/v1"
	"github.com/stackyard-dev/stackyard/internal/run"
)

// describeSuccess returns the message of the Ready condition. It says "up to date" only after an update, and only if no
// drift is known.
func (r *reconciliation) describeSuccess(operation run.Operation) string {
	switch plan := r.stack.Status.Plan; {
	case operation == run.Preview && plan != nil && len(plan.Counts) > 0:
		return fmt.Sprintf("changes are pending: an update would %s. `stackyard stack plan %s -n %s` shows them.", describePlan(plan), r.key.Name, r.key.Namespace)
	case operation == run.Preview && plan != nil:
		return "the preview shows no pending changes"
	case operation != run.Up:
		return fmt.Sprintf("the %s succeeded", operation)
	case meta.IsStatusConditionTrue(r.stack.Status.Conditions, v1.Drifted):
		return "the last update succeeded, but resources have drifted"
	case len(r.stack.Spec.Targets)+len(r.templates.update.Spec.Target) > 0:
		return "the targeted resources are up to date"
	}
	return "the stack is up to date"
}

// markFailed sets the conditions after a failed run, with a message that says whether and when it is retried.
func (r *reconciliation) markFailed(last *v1.LastUpdate) {
	spec, abandon := r.stack.Spec, ""
	exhausted := isOutOfRetries(spec, last)
	if exhausted && r.isDeleted() {
		abandon = " " + adviceAbandon
	}
	message := fmt.Sprintf("%s\nAttempt %d failed; ", last.Message, last.Failures+1)
	switch {
	case !exhausted:
		message += fmt.Sprintf("the next comes %s after it.", r.Timing.backoff(spec, last.Failures))
	case spec.ContinueResyncOnCommitMatch:
		message += fmt.Sprintf("the next comes with the resync, %s after it.%s", r.Timing.resyncPeriod(spec), abandon)
	default:
		message += "there will be no other until the Stack, its source or a Secret that it names changes, or the annotation " +
			v1.ReconcileRequestAnnotation + " does." + abandon
	}
	switch refusal := run.Refusal(last.Refusal); {
	case refusal == run.RefusedUndecided:
		r.markStalled(v1.InterruptedCreate, r.describeUndecided(last.Message)+abandon)
	case refusal == run.RefusedEmpty:
		r.markStalled(v1.ProgramEmptied, last.Message)
	case refusal == run.RefusedRename:
		r.markStalled(v1.ProjectRenamed, last.Message)
	case last.Stage == string(run.Setup):
		r.markStalled(v1.WorkspaceFailed, message)
	case exhausted:
		r.markStalled(v1.UpdateFailed, message)
	case last.Type == string(run.Preview):
		r.markReconciling(v1.PreviewFailed, message)
	default:
		r.markReconciling(v1.RetryingAfterFailure, message)
	}
}
