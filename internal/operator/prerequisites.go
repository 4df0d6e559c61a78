package operator

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	v1 "github.com/stackyard-dev/stackyard/api/v1"
	"github.com/stackyard-dev/stackyard/internal/run"
)

// checkPrerequisites goes through all of them, so that each one that is too old is asked to run at once.
func (p *pass) checkPrerequisites(ctx context.Context, next *nextRun) error {
	var unmet []string
	for _, prerequisite := range p.stack.Spec.Prerequisites {
		lack, err := p.checkPrerequisite(ctx, prerequisite)
		if err != nil {
			return err
		}
		if lack != "" {
			unmet = append(unmet, fmt.Sprintf("Stack %s %s", prerequisite.Name, lack))
		}
	}
	if len(unmet) == 0 {
		return nil
	}
	ancestors, err := p.ancestors(ctx)
	if ancestors[p.key.Name] {
		return stallf(v1.SpecInvalid, "prerequisites: they lead back to this Stack, so none can run first; remove one of the cycle")
	}
	p.wakeIn(p.Timing.Recheck)
	return cmp.Or(err, p.wait(next, v1.PrerequisiteNotSatisfied, "waiting for prerequisites: "+strings.Join(unmet, "; ")))
}

// checkPrerequisite says what it lacks, if anything.
func (p *pass) checkPrerequisite(ctx context.Context, prerequisite v1.Prerequisite) (lack string, err error) {
	var within time.Duration
	if given := prerequisite.Requirement; given != nil && given.SucceededWithinDuration != "" {
		if within, err = time.ParseDuration(given.SucceededWithinDuration); err != nil {
			return "", invalidf("prerequisites: succeededWithinDuration is %q; write a duration such as 10m or 2h", given.SucceededWithinDuration)
		}
	}
	var other v1.Stack
	err = p.get(ctx, "prerequisites", kindStack, prerequisite.Name, &other, v1.PrerequisiteNotSatisfied)
	switch status := other.Status; {
	case isStall(err):
		return "does not exist", nil
	case err != nil:
		return "", err
	case other.DeletionTimestamp != nil:
		return "is being deleted", nil
	case status.CurrentUpdate != nil && !isUpkeep(status.CurrentUpdate.Purpose):
		return "is running", nil
	case IsAwaitingApproval(&other):
		return "awaits approval", nil
	case status.LastUpdate == nil:
		return yetToRun(&other), nil
	}
	switch news, err := p.findNewsOf(ctx, other.DeepCopy()); {
	case isStall(err):
		return "is stalled", nil
	case err != nil:
		return "", err
	case news != "" || (other.Status.LastUpdate.State == v1.Succeeded && other.Status.Plan != nil && other.Status.Plan.Type != string(run.Preview)):
		p.queue.wake(client.ObjectKeyFromObject(&other))
		return yetToRun(&other), nil
	case other.Status.LastUpdate.State != v1.Succeeded:
		return "has failed", nil
	case within <= 0 || time.Since(other.Status.LastUpdate.LastResyncTime.Time) <= within:
		return "", nil
	}
	// Every dependent asks with the same value, so together they cause one run.
	before := other.DeepCopy()
	metav1.SetMetaDataAnnotation(&other.ObjectMeta, v1.ReconcileRequestAnnotation, "after-"+other.Status.LastUpdate.Name)
	return yetToRun(&other), p.live.Patch(ctx, &other, client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{}))
}

func yetToRun(stack *v1.Stack) string {
	if stack.Spec.Suspend {
		return "has yet to run, and is suspended"
	}
	return "has yet to run"
}

// findNewsOf looks at another Stack's input itself. One edit can reach both Stacks, and the other's status may not show it yet.
func (p *pass) findNewsOf(ctx context.Context, other *v1.Stack) (news string, err error) {
	theirs := &pass{stackReconciler: p.stackReconciler, key: client.ObjectKeyFromObject(other), stack: other, freshAfter: p.polledAt}
	if theirs.templates, err = readTemplates(other.Spec); err != nil {
		return "", err
	}
	next := theirs.newRun(theirs.templates.operation(other.Spec), "")
	if err := cmp.Or(theirs.carryOver(ctx), theirs.findSource(ctx, next)); err != nil {
		return "", err
	}
	return theirs.findNews(ctx, next)
}

// ancestors names the Stack's prerequisites, theirs, and so on.
func (p *pass) ancestors(ctx context.Context) (map[string]bool, error) {
	found := map[string]bool{}
	for queue := slices.Clone(p.stack.Spec.Prerequisites); len(queue) > 0; queue = queue[1:] {
		if name := queue[0].Name; !found[name] {
			found[name] = true
			var other v1.Stack
			if err := p.cached.Get(ctx, p.named(name), &other); client.IgnoreNotFound(err) != nil {
				return found, err
			}
			queue = append(queue, other.Spec.Prerequisites...)
		}
	}
	return found, nil
}

// checkDependents holds a destroy back until the Stacks that build on this one have destroyed their own resources.
func (p *pass) checkDependents(ctx context.Context, next *nextRun) error {
	var dependents v1.StackList
	err := p.cached.List(ctx, &dependents, client.InNamespace(p.key.Namespace), client.MatchingFields{referenceIndex: reference(kindStack, p.key.Name)})
	if err != nil {
		return err
	}
	// In a cycle, each would wait for the other.
	ancestors, err := p.ancestors(ctx)
	if err != nil {
		return err
	}
	var leaving, holding []string
	for _, other := range dependents.Items {
		hasResources := other.Status.Footprint != v1.FootprintNone || other.Status.CurrentUpdate != nil
		switch {
		case ancestors[other.Name] || !hasResources || !other.Spec.DestroyOnFinalize || other.Spec.Preview:
		case !controllerutil.ContainsFinalizer(&other, v1.Finalizer):
		case other.DeletionTimestamp != nil && !isStalled(&other):
			leaving = append(leaving, other.Name)
		default:
			holding = append(holding, other.Name)
		}
	}
	slices.Sort(leaving)
	slices.Sort(holding)
	if len(holding) > 0 {
		return stallf(v1.DependentsRemain, "the destroy waits for Stacks that have this one as a prerequisite: %s. "+
			"Delete them and see their destroys through, or remove the prerequisite from them.", strings.Join(holding, ", "))
	}
	if len(leaving) == 0 {
		return nil
	}
	p.wakeIn(p.Timing.Recheck)
	return p.wait(next, v1.StackProcessing, "waiting for dependents to be destroyed first: "+strings.Join(leaving, ", "))
}
