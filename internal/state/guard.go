package state

import (
	"github.com/pulumi/pulumi/pkg/v3/engine"
	"github.com/pulumi/pulumi/pkg/v3/resource/deploy"
)

// guardedSnapshots applies an update's BeforeStep and OutcomeUnknown. The engine takes no step that it could not record as begun.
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

// End leaves a step pending if no one knows how it ended.
func (g guardedMutation) End(step deploy.Step, successful bool) error {
	if !successful && g.update.OutcomeUnknown(step.URN()) {
		return nil
	}
	return g.SnapshotMutation.End(step, successful)
}

// givePlan passes on the plan that a run of the engine made, if it was asked for.
func (u Update) givePlan(plan *deploy.Plan) {
	if u.TakePlan != nil && plan != nil {
		u.TakePlan(plan)
	}
}
