package operator

import (
	"context"
	"fmt"
	"strings"

	v1 "github.com/stackyard-dev/stackyard/api/v1"
	"github.com/stackyard-dev/stackyard/internal/run"
)

// checkApproval turns the run into the preview of a plan, holds it for that plan's approval, or binds it to the plan.
func (p *pass) checkApproval(ctx context.Context, next *nextRun) error {
	status, approval := &p.stack.Status, p.stack.Spec.Approval
	switch {
	case next.operation == run.Preview:
		return nil
	case approval == "" || approval == v1.ApprovalNever || next.operation == run.Refresh:
		status.Plan = nil
		return nil
	}
	sealed, err := p.currentPlan(ctx, next)
	if err != nil || sealed == nil {
		next.purpose = v1.ForPlan
		return err
	}
	plan, approved := status.Plan, p.stack.Annotations[v1.ApprovedPlanAnnotation]
	held := needsApproval(approval, plan)
	if held && strings.TrimSpace(approved) != plan.ID {
		return p.wait(next, v1.AwaitingApproval, p.describeHold(plan))
	}
	if next.plan = sealed; held {
		next.reason = "plan " + plan.ID + " was approved"
	} else if approval == v1.ApprovalDestructive {
		// A whole plan also forbids what no preview can foresee, which is too strict where no approval is at stake.
		sealed.Bounds.Plan = nil
	}
	return nil
}

// currentPlan gives nil unless the Stack has a whole plan that was made from the run's input.
func (p *pass) currentPlan(ctx context.Context, next *nextRun) (*sealedPlan, error) {
	plan := p.stack.Status.Plan
	if plan == nil {
		return nil, nil
	}
	previewed := &v1.LastUpdate{
		Generation: plan.Generation, ReconcileRequest: plan.ReconcileRequest, State: v1.Succeeded,
		LastSuccessfulCommit: plan.Commit, Fingerprint: plan.Fingerprint,
	}
	if news(previewed, p.describe(next)) != "" {
		return nil, nil
	}
	_, sealed, err := p.loadPlan(ctx)
	return sealed, err
}

// needsApproval is false for a plan that changes nothing, so that a resync passes.
func needsApproval(approval string, plan *v1.Plan) bool {
	if approval == v1.ApprovalAlways {
		return len(plan.Counts) > 0
	}
	// Removals are listed first.
	return approval == v1.ApprovalDestructive && len(plan.Steps) > 0 && run.Step{Action: plan.Steps[0].Action}.Removes()
}

func (p *pass) describeHold(plan *v1.Plan) string {
	message := fmt.Sprintf("plan %s waits for approval: it would %s. Read it with `stackyard stack plan %s -n %s`, "+
		"and apply it with `stackyard stack approve` or the annotation %s: %[1]q.",
		plan.ID, describePlan(plan), p.key.Name, p.key.Namespace, v1.ApprovedPlanAnnotation)
	if p.isDeleted() {
		message += " " + adviceAbandon
	}
	return message
}

// describePlan gives a phrase such as "delete db (aws:rds:Instance), change 1 output".
func describePlan(plan *v1.Plan) string {
	const mostNamed = 5
	var phrases []string
	for _, step := range plan.Steps[:min(len(plan.Steps), mostNamed)] {
		phrases = append(phrases, fmt.Sprintf("%s %s (%s)", step.Action, step.Name, step.Type))
	}
	if more := len(plan.Steps) + int(plan.OmittedSteps) - len(phrases); more > 0 {
		phrases = append(phrases, fmt.Sprintf("change %d more", more))
	}
	if outputs := plan.Counts[countOfOutputs]; outputs > 0 {
		phrases = append(phrases, fmt.Sprintf("change %d of its outputs", outputs))
	}
	return strings.Join(phrases, ", ")
}

// settlePlan drops the plan after a run, unless that was an attempt at it which changed nothing and may be repeated.
func (p *pass) settlePlan(current v1.CurrentUpdate, result run.Result, reported bool) {
	failure := result.Failure
	untouched := failure != nil && (failure.Stage != run.Running || (reported && !hasChanged(result)))
	if !untouched || failure.BeyondBounds || current.Purpose == v1.ForPlan || current.Type == string(run.Preview) {
		p.stack.Status.Plan = nil
	}
}

func hasChanged(result run.Result) bool {
	for step := range result.Changes {
		if step != "same" && step != "read" {
			return true
		}
	}
	return false
}
