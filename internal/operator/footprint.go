package operator

import (
	v1 "github.com/stackyard-dev/stackyard/api/v1"
	"github.com/stackyard-dev/stackyard/internal/executor/job"
	"github.com/stackyard-dev/stackyard/internal/run"
)

// recordFootprint keeps what a later destroy will need, even of a run that failed half way. deploys is for an up that reached its resources.
func (p *pass) recordFootprint(current v1.CurrentUpdate, ended job.Status, deploys bool) {
	status, result := &p.stack.Status, ended.Result
	succeeded := result.Failure == nil
	// A preview of another project must not turn a destroy away from the deployed one.
	if result.Project != "" && (deploys || (status.ProjectInfo == nil || status.Footprint == v1.FootprintNone) && (succeeded || result.Undecided.Count() > 0)) {
		status.ProjectInfo = &v1.ProjectInfo{Name: result.Project, Runtime: result.Runtime}
	}
	found := p.locationFound(current, result)
	if found != nil && found.Address != "" {
		status.NamedStack = found
	}
	if current.Type == string(run.Destroy) && p.templates.update.Spec.Remove && current.Purpose == "" && !p.isDeleted() {
		// It may have removed the stack, which a later up is then to create.
		status.DeployedStack = nil
	}
	if !deploys {
		return
	}
	if succeeded || status.RetainedSource == nil || status.LastUpdate == nil || status.LastUpdate.LastSuccessfulCommit == "" {
		status.RetainedSource = &v1.RetainedSource{Revision: current.Commit, Snapshot: current.Snapshot}
	}
	if !ended.Reported {
		if status.Footprint == v1.FootprintNone {
			status.Footprint = v1.FootprintPossible
		}
		return
	}
	if status.Footprint = v1.FootprintDeployed; found == nil {
		return
	}
	if before := status.DeployedStack; before != nil && !isSameSpec(*before, *found) {
		p.warnf(eventStackMoved, "spec.stack or spec.backend has changed: unless the state was moved too, "+
			"this Stack no longer manages the resources that it deployed as %s", before.Stack)
	}
	status.DeployedStack = found.DeepCopy()
}

// locationFound is nil for a run that another operator began, if the spec has changed since.
func (p *pass) locationFound(current v1.CurrentUpdate, result run.Result) *v1.StackLocation {
	found := current.Stack.DeepCopy()
	if found == nil && current.Generation == p.stack.Generation {
		found = new(locationOf(p.stack.Spec))
	}
	if found != nil {
		found.Address, found.Lineage = result.Address, result.Lineage
	}
	return found
}
