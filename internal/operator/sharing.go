package operator

import (
	"context"
	"path"
	"slices"
	"strings"

	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/stackyard-dev/stackyard/api/v1"
	"github.com/stackyard-dev/stackyard/internal/secrecy"
)

// locationOf is what a spec says of its state. A new password is no other backend.
func locationOf(spec v1.StackSpec) v1.StackLocation {
	return v1.StackLocation{Stack: spec.Stack, Backend: secrecy.Redact(spec.Backend)}
}

// names reports whether a Stack's spec still has the fields by which a run found a state.
func names(stack *v1.Stack, found *v1.StackLocation) bool {
	return found != nil && isSameSpec(*found, locationOf(stack.Spec))
}

func isSameSpec(a, b v1.StackLocation) bool {
	return a.Stack == b.Stack && secrecy.Redact(a.Backend) == secrecy.Redact(b.Backend)
}

// isSameState is also true of one folder on two kinds of volume, and of a state and its copy.
func isSameState(a, b v1.StackLocation) bool {
	return a.Address == b.Address || (a.Lineage != "" && a.Lineage == b.Lineage)
}

// checkDeployed keeps a destroy from a stack that the spec was pointed at afterwards.
func (p *pass) checkDeployed(context.Context, *nextRun) error {
	if deployed := p.stack.Status.DeployedStack; deployed != nil && !names(p.stack, deployed) {
		return invalidf("spec.stack or spec.backend has changed since this Stack deployed %s, and it destroys no other stack: "+
			"put back what status.deployedStack shows.", deployed.Stack)
	}
	return nil
}

// claim is how far another Stack has a say in this one's stack.
type claim int

const (
	noClaim claim = iota
	// mayClaim is for a Stack that names the stack, or may, and has not deployed it.
	mayClaim
	hasDeployed
)

// checkSharing lets a deleted Stack go without a destroy if another has deployed its stack, as after a rename.
func (p *pass) checkSharing(ctx context.Context, _ *nextRun) error {
	switch other, strongest, err := p.findClaim(ctx); {
	case err != nil || strongest == noClaim:
		return err
	case strongest == hasDeployed:
		p.notef(eventResourcesKept, "The resources are not destroyed, since %s has deployed the same stack", other)
		if err := p.release(ctx); err != nil {
			return err
		}
		return errWaits
	default:
		return stallf(v1.StackShared, "the destroy waits, since %s names the same stack, or may. If that Stack deploys it, the resources stay. "+
			"If that Stack is deleted, or turns out to have another project, they are destroyed.", other)
	}
}

// warnOfSharing catches a manifest that was copied with only its name changed.
func (p *pass) warnOfSharing(ctx context.Context) {
	if other, strongest, _ := p.findClaim(ctx); strongest == hasDeployed {
		p.warnf(v1.StackShared, "This Stack and %s have deployed the same stack, so each undoes the other's work: "+
			"delete one, which keeps the resources, or give it another spec.stack", other)
	}
}

// findClaim describes the Stack with the strongest claim. It names none of another namespace.
func (p *pass) findClaim(ctx context.Context) (who string, strongest claim, err error) {
	var namesakes v1.StackList
	if err := p.cached.List(ctx, &namesakes, client.UnsafeDisableDeepCopy, client.MatchingFields{stackIndex: stackKey(p.stack, false)}); err != nil {
		return "", noClaim, err
	}
	for i := range namesakes.Items {
		other := &namesakes.Items[i]
		name := "Stack " + other.Name
		if other.Namespace != p.key.Namespace {
			name = "a Stack of another namespace"
		}
		if found := claimOf(other, p.stack); other.UID != p.stack.UID && (found > strongest || (found == strongest && name < who)) {
			who, strongest = name, found
		}
	}
	return who, strongest, nil
}

// defaultProject names a program that has no name of its own: after its Stack, and not its ConfigMap, which kustomize renames with each edit.
// A new Stack with the very spec of another is that one under a new name, so it takes that one's project.
func (p *pass) defaultProject(ctx context.Context) (string, error) {
	if info := p.stack.Status.ProjectInfo; info != nil {
		return info.Name, nil
	}
	for _, deleted := range []bool{true, false} {
		var namesakes v1.StackList
		err := p.cached.List(ctx, &namesakes, client.UnsafeDisableDeepCopy,
			client.InNamespace(p.key.Namespace), client.MatchingFields{stackIndex: stackKey(p.stack, deleted)})
		if err != nil {
			return "", err
		}
		for _, other := range namesakes.Items {
			if status := other.Status; status.DeployedStack != nil && status.ProjectInfo != nil && status.LastUpdate != nil && status.LastUpdate.SpecDigest == p.specDigest() {
				return status.ProjectInfo.Name, nil
			}
		}
	}
	return p.key.Name, nil
}

// stackKey is a key of stackIndex: the last part of a stack's name, and whether its Stack is being deleted.
func stackKey(stack *v1.Stack, deleted bool) string {
	if deleted {
		return "deleted/" + path.Base(stack.Spec.Stack)
	}
	return path.Base(stack.Spec.Stack)
}

func claimOf(other, own *v1.Stack) claim {
	deploys := names(other, other.Status.DeployedStack) && !other.Spec.Preview
	mine, theirs := own.Status.DeployedStack, other.Status.NamedStack
	if mine != nil && mine.Address != "" && names(other, theirs) {
		switch {
		case !isSameState(*theirs, *mine):
			return noClaim
		case deploys && isSameState(*other.Status.DeployedStack, *mine):
			return hasDeployed
		}
		return mayClaim
	}
	// With no address from a runner, the specs must tell.
	project, otherProject := own.Status.ProjectInfo, other.Status.ProjectInfo
	backend, otherBackend := locationOf(own.Spec).Backend, locationOf(other.Spec).Backend
	switch {
	case project != nil && otherProject != nil && project.Name != otherProject.Name,
		backend != otherBackend && backend != "" && otherBackend != "",
		other.Namespace != own.Namespace && !isGlobal(other, own):
		return noClaim
	case deploys && project != nil && otherProject != nil && backend == otherBackend:
		return hasDeployed
	case otherProject == nil && other.Namespace == own.Namespace &&
		slices.ContainsFunc(other.Spec.Prerequisites, func(needed v1.Prerequisite) bool { return needed.Name == own.Name }):
		// It waits for this Stack, so it is no new name for it.
		return noClaim
	}
	return mayClaim
}

// isGlobal reports whether two specs locate one state from any namespace. A Stack that cannot run must not hold up another tenant.
func isGlobal(other, own *v1.Stack) bool {
	at := locationOf(own.Spec)
	return at == locationOf(other.Spec) && !strings.HasPrefix(at.Backend, "file:") && (at.Backend != "" || strings.Contains(at.Stack, "/")) &&
		(other.Status.ProjectInfo != nil || !isStalled(other))
}
