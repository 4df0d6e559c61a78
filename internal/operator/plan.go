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
	// statusSteps bounds each list of resources in status, and statusText each of their names.
	statusSteps, statusText = 50, 500
	countOfOutputs          = "output"
)

// ErrPlanLost means that the objects which held a plan have been deleted or changed.
var ErrPlanLost = errors.New("the plan's ConfigMap is gone or was changed, so the operator is making a new plan")

// PlanDetail is the whole of a plan as people read it. It holds no secret, so it is kept in a ConfigMap. Its digest is the plan's ID.
type PlanDetail struct {
	Steps         []run.Step    `json:"steps"`
	OutputChanges []run.Diff    `json:"outputChanges,omitempty"`
	Warnings      []run.Warning `json:"warnings,omitempty"`
	// Seal ties it to the Secret that an update is bound by. That Secret's UID makes it new for each plan, so no ID ever comes back.
	Seal string `json:"seal"`
}

// sealedPlan is the part of a plan that may hold secrets.
type sealedPlan struct {
	// Basis is the same for two previews of one program and config that would take the same steps.
	Basis    string            `json:"basis"`
	Bounds   run.Bounds        `json:"bounds"`
	Programs map[string]string `json:"programs,omitempty"`
}

// planID starts with a letter, so that YAML never takes it for a number.
func planID(packed []byte) string { return fmt.Sprintf("p%.8x", sha256.Sum256(packed)) }

func sealOf(secret *corev1.Secret) string { return hashOf(secret.UID, secret.Data[planKey]) }

// ReadPlan gives the whole of the plan in a Stack's status.
func ReadPlan(ctx context.Context, cluster client.Reader, stack *v1.Stack) (detail PlanDetail, err error) {
	var held corev1.ConfigMap
	if err := cluster.Get(ctx, client.ObjectKey{Namespace: stack.Namespace, Name: stack.Status.Plan.Name}, &held); client.IgnoreNotFound(err) != nil {
		return detail, err
	}
	if packed := held.BinaryData[planKey]; planID(packed) != stack.Status.Plan.ID || run.Unpack(packed, &detail) != nil {
		return detail, ErrPlanLost
	}
	return detail, nil
}

// loadPlan gives no sealed part if the Stack has no plan, or has lost a part of it.
func (p *pass) loadPlan(ctx context.Context) (detail PlanDetail, sealed *sealedPlan, err error) {
	if p.stack.Status.Plan == nil {
		return detail, nil, nil
	}
	var secret corev1.Secret
	if detail, err = ReadPlan(ctx, p.live, p.stack); err == nil {
		err = p.live.Get(ctx, p.named(p.stack.Status.Plan.Name), &secret)
	}
	if err != nil && !errors.Is(err, ErrPlanLost) && !apierrors.IsNotFound(err) {
		return detail, nil, err
	}
	if err != nil || sealOf(&secret) != detail.Seal || run.Unpack(secret.Data[planKey], &sealed) != nil {
		return detail, nil, nil
	}
	return detail, sealed, nil
}

// keepPlan puts a preview's plan in the status. If it is the plan that was waiting, that one stays, with its ID and its random names:
// a commit that only approves a plan is new input too.
func (p *pass) keepPlan(ctx context.Context, current v1.CurrentUpdate, result run.Result) error {
	detail := PlanDetail{Steps: result.Steps, OutputChanges: result.OutputChanges, Warnings: result.Warnings}
	// The engine gives steps in the order in which they end.
	slices.SortFunc(detail.Steps, func(a, b run.Step) int {
		return cmp.Or(lo.Ternary(b.Removes(), 1, 0)-lo.Ternary(a.Removes(), 1, 0), cmp.Compare(a.URN, b.URN))
	})
	sealed := sealedPlan{
		Basis:  basisOf(current, result),
		Bounds: run.Bounds{Removals: run.RemovalsOf(detail.Steps), Plan: result.Plan}, Programs: result.Programs,
	}
	waiting, waitingSealed, err := p.loadPlan(ctx)
	if err != nil {
		return err
	}
	plan := p.stack.Status.Plan
	isSame := waitingSealed != nil && waitingSealed.Basis == sealed.Basis
	if isSame && (current.Purpose != v1.ForPlan || current.ReconcileRequest != plan.ReconcileRequest) {
		// Someone has asked for a fresh look, so the values count too.
		isSame = hashOf(waiting.Steps, waiting.OutputChanges) == hashOf(detail.Steps, detail.OutputChanges)
	}
	if !isSame {
		plan = summarize(detail)
		plan.Type, plan.Name, plan.Time = current.Type, current.Name+planSuffix, metav1.Now().Rfc3339Copy()
		if plan.ID, err = p.storePlan(ctx, plan.Name, detail, sealed); err != nil {
			return err
		}
		if current.Purpose == v1.ForPlan && needsApproval(p.stack.Spec.Approval, plan) {
			p.notef(v1.AwaitingApproval, "%s", p.describeHold(plan))
		}
	}
	plan.Generation, plan.ReconcileRequest, plan.Commit, plan.Fingerprint = current.Generation, current.ReconcileRequest, current.Commit, current.Fingerprint
	p.stack.Status.Plan = plan
	return nil
}

// basisOf leaves out the steps' values, since each preview draws other random names, and the revision, which an approval in git changes.
func basisOf(current v1.CurrentUpdate, result run.Result) string {
	path := func(diff run.Diff, _ int) string { return diff.Path }
	steps := lo.SliceToMap(result.Steps, func(step run.Step) (string, any) { return step.URN, []any{step.Action, lo.Map(step.Diffs, path)} })
	return hashOf(current.Type, current.SpecDigest, current.ConfigDigest, result.Address, result.Digest, result.Programs,
		steps, lo.Map(result.OutputChanges, path))
}

// storePlan can be repeated, and then gives the same ID.
func (p *pass) storePlan(ctx context.Context, name string, detail PlanDetail, sealed sealedPlan) (id string, err error) {
	secret := &corev1.Secret{ObjectMeta: job.Meta(p.named(name), p.labels(), nil), Immutable: new(true), Data: map[string][]byte{planKey: run.Pack(sealed)}}
	if err = p.live.Create(ctx, secret); apierrors.IsAlreadyExists(err) {
		err = p.live.Get(ctx, p.named(name), secret)
	}
	if err != nil {
		return "", fmt.Errorf("storing the plan: %w", err)
	}
	detail.Seal = sealOf(secret)
	packed := run.Pack(detail)
	err = p.live.Create(ctx, &corev1.ConfigMap{
		ObjectMeta: job.Meta(p.named(name), p.labels(), nil), Immutable: new(true), BinaryData: map[string][]byte{planKey: packed},
	})
	if client.IgnoreAlreadyExists(err) != nil {
		return "", fmt.Errorf("storing the plan: %w", err)
	}
	return planID(packed), nil
}

func summarize(detail PlanDetail) *v1.Plan {
	plan := &v1.Plan{Counts: map[string]int32{}}
	for _, step := range detail.Steps {
		if plan.Counts[step.Action]++; len(plan.Steps) < statusSteps {
			plan.Steps = append(plan.Steps, v1.PlanStep{Action: step.Action, Resource: resourceOf(step.Resource)})
		} else {
			plan.OmittedSteps++
		}
	}
	if outputs := len(detail.OutputChanges); outputs > 0 {
		plan.Counts[countOfOutputs] = int32(outputs)
	}
	return plan
}

func resourceOf(resource run.Resource) v1.Resource {
	return v1.Resource{Name: shorten(resource.Name, statusText), Type: shorten(resource.Type, statusText), URN: shorten(resource.URN, statusText)}
}
