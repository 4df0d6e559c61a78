package operator

import (
	v1 "github.com/stackyard-dev/stackyard/api/v1"
	"github.com/stackyard-dev/stackyard/internal/executor/job"
	"github.com/stackyard-dev/stackyard/internal/run"
)

// recordFootprint stores what a later destroy will need, even if the run failed halfway. deploys is true for an update
// that got as far as changing resources.
func (r *reconciliation) recordFootprint(current v1.CurrentUpdate, ended job.Status, deploys bool) {
	status, result := &r.stack.Status, ended.Result
	succeeded := result.Failure == nil
	// Only an update may replace the deployed project's name. Otherwise previewing another project would misdirect a destroy.
	if result.Project != "" && (deploys || (status.ProjectInfo == nil || status.Footprint == v1.FootprintNone) && (succeeded || result.Undecided.Count() > 0)) {
		status.ProjectInfo = &v1.ProjectInfo{Name: result.Project, Runtime: result.Runtime}
	}
	found := r.locationFound(current, result)
	if found != nil && found.Address != "" {
		status.NamedStack = found
	}
	if current.Type == string(run.Destroy) && r.templates.update.Spec.Remove && current.Purpose == "" && !r.isDeleted() {
		// The destroy may have removed the stack, which a later update must be free to create again.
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
	if before := status.DeployedStack; before != nil && !isSameStackAndBackend(*before, *found) {
		r.warnf(eventStackMoved, "spec.stack or spec.backend has changed: unless the state was moved too, "+
			"this Stack no longer manages the resources that it deployed as %s", before.Stack)
	}
	status.DeployedStack = found.DeepCopy()
}

// locationFound returns the stack that a run worked on. It is nil if Pulumi's operator started the run and the spec has
// changed since.
func (r *reconciliation) locationFound(current v1.CurrentUpdate, result run.Result) *v1.StackLocation {
	found := current.Stack.DeepCopy()
	if found == nil && current.Generation == r.stack.Generation {
		found = new(locationOf(r.stack.Spec))
	}
	if found != nil {
		found.Address, found.Lineage = result.Address, result.Lineage
	}
	return found
}
