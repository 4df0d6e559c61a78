package operator

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/stackyard-dev/stackyard/api/v1"
	"github.com/stackyard-dev/stackyard/internal/executor"
	"github.com/stackyard-dev/stackyard/internal/run"
)

// deadLocksKept bounds the list. A runner releases the dead locks before it takes its own, so only the newest can be left.
const deadLocksKept = 10

// record moves the run in flight to LastUpdate. Until the status is saved, it can be repeated.
func (p *pass) record(ctx context.Context, ended executor.Status) error {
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
	status.LastUpdate, status.CurrentUpdate = last, nil
	return nil
}

func (p *pass) recordLocks(current v1.CurrentUpdate, ended executor.Status) {
	status, failure := &p.stack.Status, ended.Result.Failure
	switch {
	case current.Type == string(run.Preview):
		// A preview neither takes a lock nor releases one.
	case failure == nil:
		status.DeadLocks = nil
	case ended.Dead && (!ended.Reported || failure.Stage == run.Running) && failure.Stage != run.Setup:
		// A runner that reported may still have failed to reach the backend to unlock.
		status.DeadLocks = append(status.DeadLocks[max(0, len(status.DeadLocks)-deadLocksKept+1):], current.Lock)
	}
}

// recordFootprint keeps what a later destroy will need, even of a run that failed half way.
func (p *pass) recordFootprint(current v1.CurrentUpdate, ended executor.Status) {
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

func (p *pass) namedStack() v1.DeployedStack {
	return v1.DeployedStack{Stack: p.stack.Spec.Stack, Backend: p.stack.Spec.Backend}
}

// recordDeployedStack notes where later runs must find a state.
func (p *pass) recordDeployedStack(current v1.CurrentUpdate, result run.Result) {
	status := &p.stack.Status
	switch {
	case current.Type == string(run.Destroy):
		// It may have removed the stack.
		status.DeployedStack = nil
	case current.Type == string(run.Up) && result.Failure == nil && current.Generation == p.stack.Generation:
		named := p.namedStack()
		if before := status.DeployedStack; before != nil && *before != named {
			p.warnf(eventStackMoved, "spec.stack or spec.backend has changed: unless the state was moved too, "+
				"this Stack no longer manages the resources that it deployed as %s", before.Stack)
		}
		status.DeployedStack = &named
	}
}

func (p *pass) announce(last *v1.LastUpdate, result run.Result) {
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

var missingFile = regexp.MustCompile(`(?i)no such file|cannot find module|ModuleNotFoundError|is not in std|no required module provides`)

// advise puts the way out of a common failure in the Stack's own terms.
func (p *pass) advise(message string) string {
	from := p.stack.Spec.ConfigMapSource
	switch {
	case strings.Contains(message, "no backend:"):
		return "\nSet spec.backend, or give PULUMI_ACCESS_TOKEN in spec.envRefs."
	case strings.Contains(message, "PULUMI_CONFIG_PASSPHRASE"):
		return "\nGive PULUMI_CONFIG_PASSPHRASE in spec.envRefs or, for a new stack, set spec.secretsProvider."
	case strings.Contains(message, "set PULUMI_ACCESS_TOKEN"):
		return "\nGive PULUMI_ACCESS_TOKEN in spec.envRefs."
	case strings.Contains(message, "-c KEY=VALUE"):
		return "\nIn a Stack, that is spec.config, or spec.secretsRef for a secret."
	case strings.Contains(message, "its dependencies were pinned"):
		return "\nTo resolve them afresh, delete the Secret " + p.key.Name + dependenciesSuffix + "."
	case strings.Contains(message, "its state is gone"):
		return "\nTo start from an empty state, delete the Stack with spec.destroyOnFinalize false, and apply it again."
	case from != nil && missingFile.MatchString(message) && !strings.Contains(message, "opening the backend"):
		return fmt.Sprintf("\nIf ConfigMap %s lacks a file: `kubectl create configmap --from-file` skips subfolders and links, "+
			"and `stackyard pack` keeps them.", from.Name)
	case p.stack.Status.ProjectInfo == nil && from == nil && p.stack.Spec.ProgramRef == nil && p.stack.Spec.FluxSource == nil &&
		!usesGit(p.stack.Spec) && strings.Contains(message, "Pulumi.yaml"):
		return "\nThe Stack names no source: set configMapSource, projectRepo, fluxSource, programRef or workspaceTemplate.spec.local.dir."
	}
	return ""
}
