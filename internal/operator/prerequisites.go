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

// checkPrerequisites holds the run until every prerequisite has succeeded. It checks them all, so that every one whose
// success is too old is asked to run at the same time.
func (r *reconciliation) checkPrerequisites(ctx context.Context, next *nextRun) error {
	var unmet []string
	for _, prerequisite := range r.stack.Spec.Prerequisites {
		problem, err := r.checkPrerequisite(ctx, prerequisite)
		if err != nil {
			return err
		}
		if problem != "" {
			unmet = append(unmet, fmt.Sprintf("Stack %s %s", prerequisite.Name, problem))
		}
	}
	if len(unmet) == 0 {
		return nil
	}
	ancestors, err := r.allPrerequisites(ctx)
	if ancestors[r.key.Name] {
		return stallf(v1.SpecInvalid, "prerequisites: they lead back to this Stack, so none can run first; remove one of the cycle")
	}
	r.requeueIn(r.Timing.Recheck)
	return cmp.Or(err, r.holdRun(next, v1.PrerequisiteNotSatisfied, "waiting for prerequisites: "+strings.Join(unmet, "; ")))
}

// checkPrerequisite returns a phrase such as "has failed" for an unmet prerequisite, and "" for one that is met.
func (r *reconciliation) checkPrerequisite(ctx context.Context, prerequisite v1.Prerequisite) (problem string, err error) {
	var within time.Duration
	if given := prerequisite.Requirement; given != nil && given.SucceededWithinDuration != "" {
		if within, err = time.ParseDuration(given.SucceededWithinDuration); err != nil {
			return "", invalidf("prerequisites: succeededWithinDuration is %q; write a duration such as 10m or 2h", given.SucceededWithinDuration)
		}
	}
	var other v1.Stack
	err = r.getReferenced(ctx, "prerequisites", kindStack, prerequisite.Name, &other, v1.PrerequisiteNotSatisfied)
	switch status := other.Status; {
	case isStall(err):
		return "does not exist", nil
	case err != nil:
		return "", err
	case other.DeletionTimestamp != nil:
		return "is being deleted", nil
	case status.CurrentUpdate != nil && !isMaintenance(status.CurrentUpdate.Purpose):
		return "is running", nil
	case IsAwaitingApproval(&other):
		return "awaits approval", nil
	case status.LastUpdate == nil:
		return describeNotRun(&other), nil
	}
	switch change, err := r.findChangeOf(ctx, other.DeepCopy()); {
	case isStall(err):
		return "is stalled", nil
	case err != nil:
		return "", err
	case change != "" || (other.Status.LastUpdate.State == v1.Succeeded && other.Status.Plan != nil && other.Status.Plan.Type != string(run.Preview)):
		r.queue.enqueue(client.ObjectKeyFromObject(&other))
		return describeNotRun(&other), nil
	case other.Status.LastUpdate.State != v1.Succeeded:
		return "has failed", nil
	case within <= 0 || time.Since(other.Status.LastUpdate.LastResyncTime.Time) <= within:
		return "", nil
	}
	// The last success is too old, so request a run. All dependents write the same value, and so cause only one.
	before := other.DeepCopy()
	metav1.SetMetaDataAnnotation(&other.ObjectMeta, v1.ReconcileRequestAnnotation, "after-"+other.Status.LastUpdate.Name)
	return describeNotRun(&other), r.live.Patch(ctx, &other, client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{}))
}

func describeNotRun(stack *v1.Stack) string {
	if stack.Spec.Suspend {
		return "has yet to run, and is suspended"
	}
	return "has yet to run"
}

// findChangeOf is findChange for a prerequisite. Its status is not enough: one edit can affect both Stacks, and the
// prerequisite may not have been reconciled yet.
func (r *reconciliation) findChangeOf(ctx context.Context, other *v1.Stack) (change string, err error) {
	theirs := &reconciliation{stackReconciler: r.stackReconciler, key: client.ObjectKeyFromObject(other), stack: other, freshAfter: r.polledAt}
	if theirs.templates, err = readTemplates(other.Spec); err != nil {
		return "", err
	}
	next := theirs.newRun(theirs.templates.operation(other.Spec), "")
	if err := cmp.Or(theirs.carryOverGeneration(ctx), theirs.findSource(ctx, next)); err != nil {
		return "", err
	}
	return theirs.findChange(ctx, next)
}

// allPrerequisites returns the names of the Stack's direct and indirect prerequisites.
func (r *reconciliation) allPrerequisites(ctx context.Context) (map[string]bool, error) {
	found := map[string]bool{}
	for queue := slices.Clone(r.stack.Spec.Prerequisites); len(queue) > 0; queue = queue[1:] {
		if name := queue[0].Name; !found[name] {
			found[name] = true
			var other v1.Stack
			if err := r.cached.Get(ctx, r.objectKey(name), &other); client.IgnoreNotFound(err) != nil {
				return found, err
			}
			queue = append(queue, other.Spec.Prerequisites...)
		}
	}
	return found, nil
}

// checkDependents holds a destroy back until the Stacks that build on this one have destroyed their own resources.
func (r *reconciliation) checkDependents(ctx context.Context, next *nextRun) error {
	var dependents v1.StackList
	err := r.cached.List(ctx, &dependents, client.InNamespace(r.key.Namespace), client.MatchingFields{referenceIndex: reference(kindStack, r.key.Name)})
	if err != nil {
		return err
	}
	// Skip a dependent that is also a prerequisite, or the two would wait for each other.
	ancestors, err := r.allPrerequisites(ctx)
	if err != nil {
		return err
	}
	var destroying, blocking []string
	for _, other := range dependents.Items {
		hasResources := other.Status.Footprint != v1.FootprintNone || other.Status.CurrentUpdate != nil
		switch {
		case ancestors[other.Name] || !hasResources || !other.Spec.DestroyOnFinalize || other.Spec.Preview:
		case !controllerutil.ContainsFinalizer(&other, v1.Finalizer):
		case other.DeletionTimestamp != nil && !isStalled(&other):
			destroying = append(destroying, other.Name)
		default:
			blocking = append(blocking, other.Name)
		}
	}
	slices.Sort(destroying)
	slices.Sort(blocking)
	if len(blocking) > 0 {
		return stallf(v1.DependentsRemain, "the destroy waits for Stacks that have this one as a prerequisite: %s. "+
			"Delete them and see their destroys through, or remove the prerequisite from them.", strings.Join(blocking, ", "))
	}
	if len(destroying) == 0 {
		return nil
	}
	r.requeueIn(r.Timing.Recheck)
	return r.holdRun(next, v1.StackProcessing, "waiting for dependents to be destroyed first: "+strings.Join(destroying, ", "))
}
