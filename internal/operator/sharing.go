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

// locationOf returns the stack and backend that a spec names. Credentials are redacted, so a new password does not look
// like a new backend.
func locationOf(spec v1.StackSpec) v1.StackLocation {
	return v1.StackLocation{Stack: spec.Stack, Backend: secrecy.Redact(spec.Backend)}
}

// specPointsAt reports whether the Stack's spec still names the stack and backend that a run recorded.
func specPointsAt(stack *v1.Stack, found *v1.StackLocation) bool {
	return found != nil && isSameStackAndBackend(*found, locationOf(stack.Spec))
}

func isSameStackAndBackend(a, b v1.StackLocation) bool {
	return a.Stack == b.Stack && secrecy.Redact(a.Backend) == secrecy.Redact(b.Backend)
}

// isSameState reports whether two locations hold the same resources. The lineage also matches a copy of a state, and a
// folder that is mounted through another kind of volume.
func isSameState(a, b v1.StackLocation) bool {
	return a.Address == b.Address || (a.Lineage != "" && a.Lineage == b.Lineage)
}

// checkDeployed refuses a destroy if the spec now names another stack than the one that was deployed.
func (r *reconciliation) checkDeployed(context.Context, *nextRun) error {
	if deployed := r.stack.Status.DeployedStack; deployed != nil && !specPointsAt(r.stack, deployed) {
		return invalidf("spec.stack or spec.backend has changed since this Stack deployed %s, and it destroys no other stack: "+
			"put back what status.deployedStack shows.", deployed.Stack)
	}
	return nil
}

// claim says how strongly another Stack is tied to this Stack's stack.
type claim int

const (
	noClaim claim = iota
	// mayClaim is for a Stack that names the same stack, or might, but has not deployed it.
	mayClaim
	hasDeployed
)

// checkSharing skips the destroy if another Stack has deployed the same stack, as after a rename. It stalls the destroy
// while another Stack might do so.
func (r *reconciliation) checkSharing(ctx context.Context, _ *nextRun) error {
	switch other, strongest, err := r.findClaim(ctx); {
	case err != nil || strongest == noClaim:
		return err
	case strongest == hasDeployed:
		r.notef(eventResourcesKept, "The resources are not destroyed, since %s has deployed the same stack", other)
		if err := r.removeFinalizer(ctx); err != nil {
			return err
		}
		return errRunHeld
	default:
		return stallf(v1.StackShared, "the destroy waits, since %s names the same stack, or may. If that Stack deploys it, the resources stay. "+
			"If that Stack is deleted, or turns out to have another project, they are destroyed.", other)
	}
}

// warnOfSharing warns if two Stacks deploy one stack, as when a manifest was copied with only its name changed.
func (r *reconciliation) warnOfSharing(ctx context.Context) {
	if other, strongest, _ := r.findClaim(ctx); strongest == hasDeployed {
		r.warnf(v1.StackShared, "This Stack and %s have deployed the same stack, so each undoes the other's work: "+
			"delete one, which keeps the resources, or give it another spec.stack", other)
	}
}

// findClaim returns the strongest claim by another Stack, and a phrase for that Stack. The phrase does not reveal names
// from other namespaces.
func (r *reconciliation) findClaim(ctx context.Context) (who string, strongest claim, err error) {
	var sameName v1.StackList
	if err := r.cached.List(ctx, &sameName, client.UnsafeDisableDeepCopy, client.MatchingFields{stackIndex: stackKey(r.stack, false)}); err != nil {
		return "", noClaim, err
	}
	for i := range sameName.Items {
		other := &sameName.Items[i]
		name := "Stack " + other.Name
		if other.Namespace != r.key.Namespace {
			name = "a Stack of another namespace"
		}
		if found := claimOf(other, r.stack); other.UID != r.stack.UID && (found > strongest || (found == strongest && name < who)) {
			who, strongest = name, found
		}
	}
	return who, strongest, nil
}

// defaultProject returns the project name for a program that has none. It is the Stack's name, since kustomize renames
// a ConfigMap with each edit. A new Stack with exactly the spec of another counts as a rename, and takes that Stack's
// project name.
func (r *reconciliation) defaultProject(ctx context.Context) (string, error) {
	if info := r.stack.Status.ProjectInfo; info != nil {
		return info.Name, nil
	}
	for _, deleted := range []bool{true, false} {
		var sameName v1.StackList
		err := r.cached.List(ctx, &sameName, client.UnsafeDisableDeepCopy,
			client.InNamespace(r.key.Namespace), client.MatchingFields{stackIndex: stackKey(r.stack, deleted)})
		if err != nil {
			return "", err
		}
		for _, other := range sameName.Items {
			if status := other.Status; status.DeployedStack != nil && status.ProjectInfo != nil &&
				status.LastUpdate != nil && status.LastUpdate.SpecDigest == r.specDigest() {
				return status.ProjectInfo.Name, nil
			}
		}
	}
	return r.key.Name, nil
}

// stackKey returns a key of stackIndex: the last part of the stack's name, with a prefix if deleted is set.
func stackKey(stack *v1.Stack, deleted bool) string {
	if deleted {
		return "deleted/" + path.Base(stack.Spec.Stack)
	}
	return path.Base(stack.Spec.Stack)
}

func claimOf(other, own *v1.Stack) claim {
	deploys := specPointsAt(other, other.Status.DeployedStack) && !other.Spec.Preview
	mine, theirs := own.Status.DeployedStack, other.Status.NamedStack
	if mine != nil && mine.Address != "" && specPointsAt(other, theirs) {
		switch {
		case !isSameState(*theirs, *mine):
			return noClaim
		case deploys && isSameState(*other.Status.DeployedStack, *mine):
			return hasDeployed
		}
		return mayClaim
	}
	// No runner has reported both addresses yet, so compare the specs.
	project, otherProject := own.Status.ProjectInfo, other.Status.ProjectInfo
	backend, otherBackend := locationOf(own.Spec).Backend, locationOf(other.Spec).Backend
	switch {
	case project != nil && otherProject != nil && project.Name != otherProject.Name,
		backend != otherBackend && backend != "" && otherBackend != "",
		other.Namespace != own.Namespace && !sharesStateAcrossNamespaces(other, own):
		return noClaim
	case deploys && project != nil && otherProject != nil && backend == otherBackend:
		return hasDeployed
	case otherProject == nil && other.Namespace == own.Namespace &&
		slices.ContainsFunc(other.Spec.Prerequisites, func(needed v1.Prerequisite) bool { return needed.Name == own.Name }):
		// The other Stack has this one as a prerequisite, so it is not this one renamed.
		return noClaim
	}
	return mayClaim
}

// sharesStateAcrossNamespaces reports whether two Stacks in different namespaces name the same state. A stalled Stack
// that has never run does not count, so that it cannot block another tenant's destroy.
func sharesStateAcrossNamespaces(other, own *v1.Stack) bool {
	at := locationOf(own.Spec)
	return at == locationOf(other.Spec) && !strings.HasPrefix(at.Backend, "file:") && (at.Backend != "" || strings.Contains(at.Stack, "/")) &&
		(other.Status.ProjectInfo != nil || !isStalled(other))
}
