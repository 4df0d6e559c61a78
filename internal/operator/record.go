package operator

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/stackyard-dev/stackyard/api/v1"
	"github.com/stackyard-dev/stackyard/internal/executor/job"
	"github.com/stackyard-dev/stackyard/internal/run"
	"github.com/stackyard-dev/stackyard/internal/secrecy"
)

// deadLocksKept bounds the list. A runner releases the dead locks before it takes its own, so only the newest can be left.
const deadLocksKept = 10

// record moves the run in flight to LastUpdate. Until the status is saved, it can be repeated.
func (p *pass) record(ctx context.Context, ended job.Status) error {
	status, current, result := &p.stack.Status, *p.stack.Status.CurrentUpdate, ended.Result
	if result.Failure == nil && current.Type == string(run.Up) {
		if err := p.publishOutputs(ctx, current.Name, result); err != nil {
			return err
		}
	}
	if err := p.keepPins(ctx, current, result); err != nil {
		return err
	}
	last := &v1.LastUpdate{
		Generation: current.Generation, ReconcileRequest: current.ReconcileRequest, Name: current.Name, Type: current.Type,
		State: v1.Succeeded, LastAttemptedCommit: current.Commit, LastSuccessfulCommit: current.Commit,
		Permalink: result.Permalink, LastResyncTime: metav1.Now().Rfc3339Copy(), Fingerprint: current.Fingerprint,
	}
	if failure := result.Failure; failure != nil {
		before := cmp.Or(status.LastUpdate, &v1.LastUpdate{})
		last.State, last.Stage, last.LastSuccessfulCommit = v1.Failed, string(failure.Stage), before.LastSuccessfulCommit
		last.Message = shorten(failure.Message+p.advise(failure.Message), messageBytes)
		if before.State == v1.Failed && news(before, current) == "" {
			last.Failures = before.Failures + 1
		}
	}
	p.announce(last, result)
	p.recordLocks(current, ended)
	p.recordFootprint(current, ended)
	p.recordDeployedStack(current, result)
	if current.Type == string(run.Up) && result.Failure == nil {
		p.warnOfSharing(ctx, result.Project)
	}
	status.LastUpdate, status.CurrentUpdate = last, nil
	return nil
}

func (p *pass) recordLocks(current v1.CurrentUpdate, ended job.Status) {
	status, failure := &p.stack.Status, ended.Result.Failure
	switch {
	case current.Type == string(run.Preview):
		// A preview neither takes a lock nor releases one.
	case failure == nil:
		status.DeadLocks = nil
	case ended.Dead && (!ended.Reported || failure.Stage != run.Locking) && failure.Stage != run.Setup:
		// A runner that reported may still have failed to reach the backend to unlock.
		status.DeadLocks = append(status.DeadLocks[max(0, len(status.DeadLocks)-deadLocksKept+1):], current.Lock)
	}
}

// recordFootprint keeps what a later destroy will need, even of a run that failed half way.
func (p *pass) recordFootprint(current v1.CurrentUpdate, ended job.Status) {
	status, result := &p.stack.Status, ended.Result
	succeeded := result.Failure == nil
	if !succeeded && result.Failure.Stage != run.Running {
		return
	}
	deploys := current.Type == string(run.Up)
	// A preview of a renamed project must not turn a destroy away from the deployed one.
	if result.Project != "" && (status.ProjectInfo == nil || (deploys && succeeded) || status.Footprint == v1.FootprintNone) {
		if before := status.ProjectInfo; before != nil && before.Name != result.Project && status.Footprint != v1.FootprintNone {
			p.warnf(eventProjectRenamed, "The project was %s and is now %s, which has a state of its own: "+
				"this Stack no longer manages the resources of %[1]s", before.Name, result.Project)
		}
		status.ProjectInfo = &v1.ProjectInfo{Name: result.Project, Runtime: result.Runtime}
	}
	if !deploys {
		return
	}
	if succeeded || status.RetainedSource == nil || status.LastUpdate == nil || status.LastUpdate.LastSuccessfulCommit == "" {
		status.RetainedSource = &v1.RetainedSource{Revision: current.Commit, Snapshot: current.Snapshot}
	}
	if ended.Reported {
		status.Footprint = v1.FootprintDeployed
	} else if status.Footprint == v1.FootprintNone {
		status.Footprint = v1.FootprintPossible
	}
}

// names reports whether the spec names a stack that was deployed. A new password is no other backend.
func (p *pass) names(deployed *v1.DeployedStack) bool {
	return deployed != nil && deployed.Stack == p.stack.Spec.Stack && secrecy.Redact(deployed.Backend) == secrecy.Redact(p.stack.Spec.Backend)
}

// recordDeployedStack notes where later runs must find a state.
func (p *pass) recordDeployedStack(current v1.CurrentUpdate, result run.Result) {
	status := &p.stack.Status
	switch {
	case current.Type == string(run.Destroy):
		// It may have removed the stack.
		status.DeployedStack = nil
	case current.Type == string(run.Up) && result.Failure == nil && current.Generation == p.stack.Generation:
		if before := status.DeployedStack; before != nil && !p.names(before) {
			p.warnf(eventStackMoved, "spec.stack or spec.backend has changed: unless the state was moved too, "+
				"this Stack no longer manages the resources that it deployed as %s", before.Stack)
		}
		status.DeployedStack = &v1.DeployedStack{Stack: p.stack.Spec.Stack, Backend: secrecy.Redact(p.stack.Spec.Backend)}
	}
}

// warnOfSharing catches a manifest that was copied with only its name changed. It names nothing of another namespace.
func (p *pass) warnOfSharing(ctx context.Context, project string) {
	var neighbours v1.StackList
	if p.stack.Spec.Backend == "" || p.cached.List(ctx, &neighbours, client.InNamespace(p.key.Namespace)) != nil {
		return
	}
	for _, other := range neighbours.Items {
		deployed, info := other.Status.DeployedStack, other.Status.ProjectInfo
		if other.Name != p.key.Name && p.names(deployed) && info != nil && info.Name == project {
			p.warnf(eventStackShared, "Stack %s has the same backend, project and spec.stack, so each undoes the other's work, "+
				"and a destroy of either deletes the resources of both: give one another spec.stack", other.Name)
			return
		}
	}
}

func (p *pass) announce(last *v1.LastUpdate, result run.Result) {
	if len(result.Undeclared) > 0 {
		p.warnf(eventUndeclared, "The program does not declare this config, so check its spelling: %s", strings.Join(result.Undeclared, ", "))
	}
	if last.State == v1.Failed {
		if last.Stage == string(run.Locking) {
			p.warnf(eventLocked, "%s", last.Message)
		}
		p.warnf(eventUpdateFailure, "The %s %s failed: %s", last.Type, last.Name, last.Message)
		return
	}
	var changes []string
	for _, step := range sortedKeys(result.Changes) {
		changes = append(changes, fmt.Sprintf("%s %d", step, result.Changes[step]))
	}
	p.notef(eventSucceeded, "The %s %s succeeded: %s", last.Type, last.Name, cmp.Or(strings.Join(changes, ", "), "no changes"))
	if last.Type == string(run.Destroy) {
		p.notef(eventDestroyed, "The resources of stack %s are destroyed", p.stack.Spec.Stack)
	}
	if p.stack.Spec.WorkspaceReclaimPolicy == v1.ReclaimDelete {
		p.notef(eventWorkspaceDeleted, "Deleting Job %s, as workspaceReclaimPolicy asks", last.Name)
	}
}
