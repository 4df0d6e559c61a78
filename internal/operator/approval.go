package operator

import (
	"context"
	"fmt"
	"strings"

	v1 "github.com/stackyard-dev/stackyard/api/v1"
	"github.com/stackyard-dev/stackyard/internal/run"
)

// checkApproval applies spec.approval. With no current plan, it turns the run into a preview that makes one. With a
// plan that awaits approval, it holds the run. Otherwise it limits the run to the plan.
func (r *reconciliation) checkApproval(ctx context.Context, next *nextRun) error {
	status, approval := &r.stack.Status, r.stack.Spec.Approval
	switch {
	case next.operation == run.Preview:
		return nil
	case approval == "" || approval == v1.ApprovalNever || next.operation == run.Refresh:
		status.Plan = nil
		return nil
	}
	private, err := r.currentPlan(ctx, next)
	if err != nil || private == nil {
		next.purpose = v1.ForPlan
		return err
	}
	plan, approved := status.Plan, r.stack.Annotations[v1.ApprovedPlanAnnotation]
	held := needsApproval(approval, plan)
	if held && strings.TrimSpace(approved) != plan.ID {
		return r.holdRun(next, v1.AwaitingApproval, r.describeAwaitingApproval(plan))
	}
	if next.plan = private; held {
		next.reason = "plan " + plan.ID + " was approved"
	} else if approval == v1.ApprovalDestructive {
		// No one approved this plan, so limit only its removals. The engine's full plan would also refuse harmless
		// changes that no preview can foresee.
		private.Bounds.Plan = nil
	}
	return nil
}

// currentPlan returns the private part of the Stack's plan, or nil if the plan is missing, damaged or made from other input.
func (r *reconciliation) currentPlan(ctx context.Context, next *nextRun) (*privatePlan, error) {
	plan := r.stack.Status.Plan
	if plan == nil {
		return nil, nil
	}
	previewed := &v1.LastUpdate{
		Generation: plan.Generation, ReconcileRequest: plan.ReconcileRequest, State: v1.Succeeded,
		LastSuccessfulCommit: plan.Commit, Fingerprint: plan.Fingerprint,
	}
	if changeReason(previewed, r.newCurrentUpdate(next)) != "" {
		return nil, nil
	}
	_, private, err := r.loadPlan(ctx)
	return private, err
}

// needsApproval reports whether a plan must wait for a person. A plan that changes nothing never does, so that resyncs
// go through.
func needsApproval(approval string, plan *v1.Plan) bool {
	if approval == v1.ApprovalAlways {
		return len(plan.Counts) > 0
	}
	// recordPlan sorts removals first, so the first step shows whether there are any.
	return approval == v1.ApprovalDestructive && len(plan.Steps) > 0 && run.Step{Action: plan.Steps[0].Action}.Removes()
}

func (r *reconciliation) describeAwaitingApproval(plan *v1.Plan) string {
	message := fmt.Sprintf("plan %s waits for approval: it would %s. Read it with `stackyard stack plan %s -n %s`, "+
		"and apply it with `stackyard stack approve` or the annotation %s: %[1]q.",
		plan.ID, describePlan(plan), r.key.Name, r.key.Namespace, v1.ApprovedPlanAnnotation)
	if r.isDeleted() {
		message += " " + adviceAbandon
	}
	return message
}

// describePlan gives a phrase such as "delete db (aws:rds:Instance), change 1 output".
func describePlan(plan *v1.Plan) string {
	const maxNamed = 5
	var phrases []string
	for _, step := range plan.Steps[:min(len(plan.Steps), maxNamed)] {
		phrases = append(phrases, fmt.Sprintf("%s %s (%s)", step.Action, step.Name, step.Type))
	}
	if more := len(plan.Steps) + int(plan.OmittedSteps) - len(phrases); more > 0 {
		phrases = append(phrases, fmt.Sprintf("change %d more", more))
	}
	if outputs := plan.Counts[outputsCountKey]; outputs > 0 {
		phrases = append(phrases, fmt.Sprintf("change %d of its outputs", outputs))
	}
	return strings.Join(phrases, ", ")
}

// dropPlanAfterRun clears status.plan. The exception is a run that failed to apply the plan and changed nothing: its
// retry can use the same plan and approval.
func (r *reconciliation) dropPlanAfterRun(current v1.CurrentUpdate, result run.Result, reported bool) {
	failure := result.Failure
	untouched := failure != nil && (failure.Stage != run.Running || (reported && !changedResources(result)))
	if !untouched || failure.BeyondBounds || current.Purpose == v1.ForPlan || current.Type == string(run.Preview) {
		r.stack.Status.Plan = nil
	}
}

func changedResources(result run.Result) bool {
	for step := range result.Changes {
		if step != "same" && step != "read" {
			return true
		}
	}
	return false
}
