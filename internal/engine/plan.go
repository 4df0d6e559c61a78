package engine

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/pulumi/pulumi/pkg/v3/resource/deploy"
	"github.com/pulumi/pulumi/pkg/v3/resource/stack"
	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource/config"

	"github.com/stackyard-dev/stackyard/internal/run"
)

func (d *deployment) makesPlan() bool {
	return d.spec.Server != nil && d.spec.Server.MakePlan && d.previewOnly() && d.deploysProgram()
}

// encodePlan uses no key, since a stack that is yet to be created has none that lasts.
func encodePlan(plan *deploy.Plan) (json.RawMessage, error) {
	serialized, err := stack.SerializePlan(plan, config.NopEncrypter, true)
	if err != nil {
		return nil, fmt.Errorf("writing the plan: %w", err)
	}
	// The engine never reads this back.
	serialized.Config = nil
	return json.Marshal(serialized)
}

// givenPlan is nil if there is none. Each run of the engine needs a copy, which it uses up.
func (d *deployment) givenPlan() (*deploy.Plan, error) {
	if !d.hasPlan() {
		return nil, nil
	}
	var serialized apitype.DeploymentPlanV1
	if err := json.Unmarshal(d.spec.Bounds.Plan, &serialized); err != nil {
		return nil, fmt.Errorf("the plan is damaged, so preview again: %w", err)
	}
	plan, err := stack.DeserializePlan(serialized, config.NopDecrypter)
	if err != nil {
		return nil, fmt.Errorf("the plan is damaged, so preview again: %w", err)
	}
	return plan, nil
}

func (d *deployment) hasPlan() bool {
	bounds := d.spec.Bounds
	return bounds != nil && len(bounds.Plan) > 0 && string(bounds.Plan) != "null" && d.spec.Operation != run.Destroy
}

// spareReplacement lets an update do less than its plan. A preview that cannot know a value plans a replacement;
// if the value turns out the same, the engine would fail at its end for want of the replacement's other steps.
func spareReplacement(plan *deploy.Plan, step deploy.Step) {
	if plan == nil || (step.Op() != deploy.OpSame && step.Op() != deploy.OpUpdate) {
		return
	}
	if planned := plan.ResourcePlans[step.URN()]; planned != nil && len(planned.Ops) == 2 && planned.Ops[0] == deploy.OpReplace {
		planned.Ops = nil
	}
}

// isViolation goes by the engine's words, as these errors have no type.
func isViolation(cause string) bool {
	return slices.ContainsFunc([]string{
		"violates plan", "is not allowed by the plan", "no plan for resource", "expected resource operations for",
	}, func(words string) bool { return strings.Contains(cause, words) })
}
