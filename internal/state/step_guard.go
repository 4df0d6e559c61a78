package state

import (
	"github.com/pulumi/pulumi/pkg/v3/engine"
	"github.com/pulumi/pulumi/pkg/v3/resource/deploy"
)

// guardedSnapshots applies an update's BeforeStep and OutcomeUnknown. An error from BeginMutation stops the step, since
// the engine takes no step that it could not record as begun.
type guardedSnapshots struct {
	engine.SnapshotManager
	update Update
}

func (g guardedSnapshots) BeginMutation(step deploy.Step) (engine.SnapshotMutation, error) {
	if before := g.update.BeforeStep; before != nil {
		if err := before(step); err != nil {
			return nil, err
		}
	}
	mutation, err := g.SnapshotManager.BeginMutation(step)
	return guardedMutation{mutation, g.update}, err
}

type guardedMutation struct {
	engine.SnapshotMutation
	update Update
}

// End leaves a failed step pending if its outcome is unknown.
func (g guardedMutation) End(step deploy.Step, successful bool) error {
	if !successful && g.update.OutcomeUnknown(step.URN()) {
		return nil
	}
	return g.SnapshotMutation.End(step, successful)
}

// reportPlan passes the engine's plan to OnPlan, if there are both.
func (u Update) reportPlan(plan *deploy.Plan) {
	if u.OnPlan != nil && plan != nil {
		u.OnPlan(plan)
	}
}
