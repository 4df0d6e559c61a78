package state

import (
	"github.com/pulumi/pulumi/pkg/v3/engine"
	"github.com/pulumi/pulumi/pkg/v3/resource/deploy"
)

// guardedSnapshots asks before each step. The engine takes none that it could not record as begun.
type guardedSnapshots struct {
	engine.SnapshotManager
	before func(deploy.Step) error
}

func (g guardedSnapshots) BeginMutation(step deploy.Step) (engine.SnapshotMutation, error) {
	if err := g.before(step); err != nil {
		return nil, err
	}
	return g.SnapshotManager.BeginMutation(step)
}

// guard puts the update's BeforeStep in front of a snapshot manager.
func (u Update) guard(snapshots engine.SnapshotManager) engine.SnapshotManager {
	if u.BeforeStep == nil {
		return snapshots
	}
	return guardedSnapshots{snapshots, u.BeforeStep}
}

// givePlan passes on the plan that a run of the engine made, if it was asked for.
func (u Update) givePlan(plan *deploy.Plan) {
	if u.TakePlan != nil && plan != nil {
		u.TakePlan(plan)
	}
}
