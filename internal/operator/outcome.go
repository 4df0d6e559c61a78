package operator

import (
	"fmt"

	"k8s.io/apimachinery/pkg/api/meta"

	v1 "github.com/stackyard-dev/stackyard/api/v1"
	"github.com/stackyard-dev/stackyard/internal/run"
)

// describeSuccess says "up to date" only of resources that an update has brought up to date.
func (p *pass) describeSuccess(operation run.Operation) string {
	switch plan := p.stack.Status.Plan; {
	case operation == run.Preview && plan != nil && len(plan.Counts) > 0:
		return fmt.Sprintf("changes are pending: an update would %s. `stackyard stack plan %s -n %s` shows them.", describePlan(plan), p.key.Name, p.key.Namespace)
	case operation == run.Preview && plan != nil:
		return "the preview shows no pending changes"
	case operation != run.Up:
		return fmt.Sprintf("the %s succeeded", operation)
	case meta.IsStatusConditionTrue(p.stack.Status.Conditions, v1.Drifted):
		return "the last update succeeded, but resources have drifted"
	case len(p.stack.Spec.Targets)+len(p.templates.update.Spec.Target) > 0:
		return "the targeted resources are up to date"
	}
	return "the stack is up to date"
}

// markFailed says what follows a failure.
func (p *pass) markFailed(last *v1.LastUpdate) {
	spec, abandon := p.stack.Spec, ""
	exhausted := isExhausted(spec, last)
	if exhausted && p.isDeleted() {
		abandon = " " + adviceAbandon
	}
	message := fmt.Sprintf("%s\nAttempt %d failed; ", last.Message, last.Failures+1)
	switch {
	case !exhausted:
		message += fmt.Sprintf("the next comes %s after it.", p.Timing.backoff(spec, last.Failures))
	case spec.ContinueResyncOnCommitMatch:
		message += fmt.Sprintf("the next comes with the resync, %s after it.%s", p.Timing.resyncPeriod(spec), abandon)
	default:
		message += "there will be no other until the Stack, its source or a Secret that it names changes, or the annotation " +
			v1.ReconcileRequestAnnotation + " does." + abandon
	}
	switch refusal := run.Refusal(last.Refusal); {
	case refusal == run.RefusedUndecided:
		p.markStalled(v1.InterruptedCreate, p.describeUndecided(last.Message)+abandon)
	case refusal == run.RefusedEmpty:
		p.markStalled(v1.ProgramEmptied, last.Message)
	case refusal == run.RefusedRename:
		p.markStalled(v1.ProjectRenamed, last.Message)
	case last.Stage == string(run.Setup):
		p.markStalled(v1.WorkspaceFailed, message)
	case exhausted:
		p.markStalled(v1.UpdateFailed, message)
	case last.Type == string(run.Preview):
		p.markReconciling(v1.PreviewFailed, message)
	default:
		p.markReconciling(v1.RetryingAfterFailure, message)
	}
}
