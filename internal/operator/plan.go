package operator

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/stackyard-dev/stackyard/api/v1"
	"github.com/stackyard-dev/stackyard/internal/executor/job"
	"github.com/stackyard-dev/stackyard/internal/run"
)

const (
	planSuffix, planKey = "-plan", "plan.json.gz"
	// maxStatusSteps bounds each list of resources in status, and maxStatusText each of their names.
	maxStatusSteps, maxStatusText = 50, 500
	outputsCountKey               = "output"
)

// ErrPlanLost means that the objects which held a plan have been deleted or changed.
var ErrPlanLost = errors.New("the plan's ConfigMap is gone or was changed, so the operator is making a new plan")

// PlanDetail is the part of a plan that an approver reads. It holds no secret, so it is stored in a ConfigMap. Its
// digest is the plan's ID.
type PlanDetail struct {
	Steps         []run.Step    `json:"steps"`
	OutputChanges []run.Diff    `json:"outputChanges,omitempty"`
	Warnings      []run.Warning `json:"warnings,omitempty"`
	// SecretDigest ties the detail to the Secret with the plan's private part. It covers that Secret's UID, so no two
	// plans have the same ID and an old approval never matches a new plan.
	SecretDigest string `json:"seal"`
}

// privatePlan is the part of a plan that limits the update. It may hold secrets, so it is stored in a Secret.
type privatePlan struct {
	// MatchKey is equal for two previews of the same program and config that would take the same steps.
	MatchKey string            `json:"basis"`
	Bounds   run.Bounds        `json:"bounds"`
	Programs map[string]string `json:"programs,omitempty"`
}

// planID returns the ID of a packed PlanDetail. It starts with a letter, so that YAML never reads it as a number.
func planID(packed []byte) string { return fmt.Sprintf("p%.8x", sha256.Sum256(packed)) }

func planSecretDigest(secret *corev1.Secret) string { return hashOf(secret.UID, secret.Data[planKey]) }

// ReadPlan reads the detail of the plan in a Stack's status from its ConfigMap.
func ReadPlan(ctx context.Context, cluster client.Reader, stack *v1.Stack) (detail PlanDetail, err error) {
	var configMap corev1.ConfigMap
	if err := cluster.Get(ctx, client.ObjectKey{Namespace: stack.Namespace, Name: stack.Status.Plan.Name}, &configMap); client.IgnoreNotFound(err) != nil {
		return detail, err
	}
	if packed := configMap.BinaryData[planKey]; planID(packed) != stack.Status.Plan.ID || run.Unpack(packed, &detail) != nil {
		return detail, ErrPlanLost
	}
	return detail, nil
}

// loadPlan reads both parts of the Stack's plan. private is nil if there is no plan, or if either part is missing or was changed.
func (r *reconciliation) loadPlan(ctx context.Context) (detail PlanDetail, private *privatePlan, err error) {
	if r.stack.Status.Plan == nil {
		return detail, nil, nil
	}
	var secret corev1.Secret
	if detail, err = ReadPlan(ctx, r.live, r.stack); err == nil {
		err = r.live.Get(ctx, r.objectKey(r.stack.Status.Plan.Name), &secret)
	}
	if err != nil && !errors.Is(err, ErrPlanLost) && !apierrors.IsNotFound(err) {
		return detail, nil, err
	}
	if err != nil || planSecretDigest(&secret) != detail.SecretDigest || run.Unpack(secret.Data[planKey], &private) != nil {
		return detail, nil, nil
	}
	return detail, private, nil
}

// recordPlan stores a preview's plan and puts its summary in the status. If the plan that is already waiting has the
// same MatchKey, that plan stays, with its ID and its random names. Otherwise a commit that only adds the approval
// would replace the plan that it approves.
func (r *reconciliation) recordPlan(ctx context.Context, current v1.CurrentUpdate, result run.Result) error {
	detail := PlanDetail{Steps: result.Steps, OutputChanges: result.OutputChanges, Warnings: result.Warnings}
	// The engine lists steps as they finish. Sort them, with removals first.
	slices.SortFunc(detail.Steps, func(a, b run.Step) int {
		return cmp.Or(lo.Ternary(b.Removes(), 1, 0)-lo.Ternary(a.Removes(), 1, 0), cmp.Compare(a.URN, b.URN))
	})
	private := privatePlan{
		MatchKey: planMatchKey(current, result),
		Bounds:   run.Bounds{Removals: run.RemovalsOf(detail.Steps), Plan: result.Plan}, Programs: result.Programs,
	}
	waiting, waitingPrivate, err := r.loadPlan(ctx)
	if err != nil {
		return err
	}
	plan := r.stack.Status.Plan
	isSame := waitingPrivate != nil && waitingPrivate.MatchKey == private.MatchKey
	if isSame && (current.Purpose != v1.ForPlan || current.ReconcileRequest != plan.ReconcileRequest) {
		// For spec.preview or a reconciliation request, the user wants to see current values, so compare those too.
		isSame = hashOf(waiting.Steps, waiting.OutputChanges) == hashOf(detail.Steps, detail.OutputChanges)
	}
	if !isSame {
		plan = summarizePlan(detail)
		plan.Type, plan.Name, plan.Time = current.Type, current.Name+planSuffix, metav1.Now().Rfc3339Copy()
		if plan.ID, err = r.storePlan(ctx, plan.Name, detail, private); err != nil {
			return err
		}
		if current.Purpose == v1.ForPlan && needsApproval(r.stack.Spec.Approval, plan) {
			r.notef(v1.AwaitingApproval, "%s", r.describeAwaitingApproval(plan))
		}
	}
	plan.Generation, plan.ReconcileRequest, plan.Commit, plan.Fingerprint = current.Generation, current.ReconcileRequest, current.Commit, current.Fingerprint
	r.stack.Status.Plan = plan
	return nil
}

// planMatchKey hashes what must be equal for two previews to count as one plan. It leaves out property values, since
// each preview draws new random names, and the source revision, which changes when an approval is committed.
func planMatchKey(current v1.CurrentUpdate, result run.Result) string {
	path := func(diff run.Diff, _ int) string { return diff.Path }
	steps := lo.SliceToMap(result.Steps, func(step run.Step) (string, any) { return step.URN, []any{step.Action, lo.Map(step.Diffs, path)} })
	return hashOf(current.Type, current.SpecDigest, current.ConfigDigest, result.Address, result.Digest, result.Programs,
		steps, lo.Map(result.OutputChanges, path))
}

// storePlan creates the plan's Secret and ConfigMap. It is idempotent: a second call returns the same ID.
func (r *reconciliation) storePlan(ctx context.Context, name string, detail PlanDetail, private privatePlan) (id string, err error) {
	secret := &corev1.Secret{ObjectMeta: job.Meta(r.objectKey(name), r.labels(), nil), Immutable: new(true), Data: map[string][]byte{planKey: run.Pack(private)}}
	if err = r.live.Create(ctx, secret); apierrors.IsAlreadyExists(err) {
		err = r.live.Get(ctx, r.objectKey(name), secret)
	}
	if err != nil {
		return "", fmt.Errorf("storing the plan: %w", err)
	}
	detail.SecretDigest = planSecretDigest(secret)
	packed := run.Pack(detail)
	err = r.live.Create(ctx, &corev1.ConfigMap{
		ObjectMeta: job.Meta(r.objectKey(name), r.labels(), nil), Immutable: new(true), BinaryData: map[string][]byte{planKey: packed},
	})
	if client.IgnoreAlreadyExists(err) != nil {
		return "", fmt.Errorf("storing the plan: %w", err)
	}
	return planID(packed), nil
}

func summarizePlan(detail PlanDetail) *v1.Plan {
	plan := &v1.Plan{Counts: map[string]int32{}}
	for _, step := range detail.Steps {
		if plan.Counts[step.Action]++; len(plan.Steps) < maxStatusSteps {
			plan.Steps = append(plan.Steps, v1.PlanStep{Action: step.Action, Resource: resourceOf(step.Resource)})
		} else {
			plan.OmittedSteps++
		}
	}
	if outputs := len(detail.OutputChanges); outputs > 0 {
		plan.Counts[outputsCountKey] = int32(outputs)
	}
	return plan
}

func resourceOf(resource run.Resource) v1.Resource {
	return v1.Resource{Name: shorten(resource.Name, maxStatusText), Type: shorten(resource.Type, maxStatusText), URN: shorten(resource.URN, maxStatusText)}
}
