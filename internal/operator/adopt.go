package operator

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	v1 "github.com/stackyard-dev/stackyard/api/v1"
	"github.com/stackyard-dev/stackyard/internal/executor"
	"github.com/stackyard-dev/stackyard/internal/executor/job"
	"github.com/stackyard-dev/stackyard/internal/run"
)

var updateListKind = schema.GroupVersionKind{Group: "auto.pulumi.com", Version: "v1alpha1", Kind: "UpdateList"}

// inheritedUpdate is what we read of an Update of Pulumi's operator.
type inheritedUpdate struct {
	Spec struct {
		Type string `json:"type"`
	} `json:"spec"`
	Status struct {
		Message    string             `json:"message"`
		Permalink  string             `json:"permalink"`
		Outputs    string             `json:"outputs"`
		Conditions []metav1.Condition `json:"conditions"`
	} `json:"status"`
}

// adopt takes over a Stack that this operator sees for the first time. If Pulumi's operator ran the Stack before, its
// lastUpdate is kept, so that the switch causes no run.
func (r *reconciliation) adopt(ctx context.Context) error {
	status := &r.stack.Status
	// Only a run of Pulumi's operator has no lock name.
	inFlight := status.CurrentUpdate != nil && status.CurrentUpdate.Lock == ""
	switch {
	case status.Footprint != "" && !inFlight:
		return nil
	case status.LastUpdate == nil && status.CurrentUpdate == nil:
		status.Footprint = v1.FootprintNone
		return nil
	}
	var updates unstructured.UnstructuredList
	updates.SetGroupVersionKind(updateListKind)
	err := r.live.List(ctx, &updates, client.InNamespace(r.key.Namespace), client.MatchingLabels{v1.StackNameLabel: r.key.Name})
	if err != nil && !meta.IsNoMatchError(err) && !apierrors.IsNotFound(err) {
		return err
	}
	// With Pulumi's operator gone, nothing else would remove these finalizers, and they would block the namespace's deletion.
	for i := range updates.Items {
		if err := r.patchFinalizers(ctx, &updates.Items[i], controllerutil.RemoveFinalizer); client.IgnoreNotFound(err) != nil {
			return err
		}
	}
	footprint := v1.FootprintPossible
	if last := status.LastUpdate; status.ProjectInfo != nil || len(status.Outputs) > 0 ||
		(last != nil && (last.State == v1.Succeeded || last.LastSuccessfulCommit != "")) {
		footprint = v1.FootprintDeployed
	}
	if last := status.LastUpdate; last != nil && last.State == v1.Succeeded && last.Type == string(run.Up) && last.Generation == r.stack.Generation {
		status.DeployedStack = new(locationOf(r.stack.Spec))
	}
	if status.Footprint = footprint; inFlight {
		return r.resolveInherited(ctx, updates.Items)
	}
	return nil
}

// resolveInherited records the result of the run that Pulumi's operator left in flight. An incomplete run counts as
// failed, since it cannot go on without that operator.
func (r *reconciliation) resolveInherited(ctx context.Context, updates []unstructured.Unstructured) error {
	current := r.stack.Status.CurrentUpdate
	var update inheritedUpdate
	if i := slices.IndexFunc(updates, func(found unstructured.Unstructured) bool { return found.GetName() == current.Name }); i >= 0 {
		if err := runtime.DefaultUnstructuredConverter.FromUnstructured(updates[i].Object, &update); err != nil {
			return err
		}
	}
	// Dead stays false: the name of that runner's lock is unknown, so the lock cannot be released.
	ended := job.Status{Phase: job.Ended, Outcome: executor.Outcome{Result: run.Result{Permalink: update.Status.Permalink}}}
	switch conditions := update.Status.Conditions; {
	case !meta.IsStatusConditionTrue(conditions, "Complete"):
		ended.Result.Failure = &run.Failure{Stage: run.Running, Message: "the Pulumi Kubernetes Operator stopped before this operation ended"}
	case meta.IsStatusConditionTrue(conditions, "Failed"):
		ended.Result.Failure = &run.Failure{Stage: run.Running, Message: update.Status.Message}
	default:
		ended.Reported = true
		if err := r.readInheritedOutputs(ctx, update.Status.Outputs, &ended.Result); err != nil {
			return err
		}
	}
	current.Type = cmp.Or(update.Spec.Type, string(r.templates.operation(r.stack.Spec)))
	return r.recordRun(ctx, ended)
}

func (r *reconciliation) readInheritedOutputs(ctx context.Context, name string, result *run.Result) error {
	var secret corev1.Secret
	if err := r.getReferenced(ctx, "outputs", kindSecret, name, &secret, v1.SpecInvalid); err != nil && !isStall(err) {
		return err
	}
	var secretKeys []string
	listed := json.Unmarshal([]byte(secret.Annotations[v1.SecretOutputsAnnotation]), &secretKeys) == nil
	result.Outputs, result.Secrets = map[string]any{}, map[string]any{}
	for key, value := range secret.Data {
		if !json.Valid(value) {
			continue
		}
		if result.Outputs[key] = json.RawMessage(value); !listed || slices.Contains(secretKeys, key) {
			result.Secrets[key] = json.RawMessage(value)
		}
	}
	return nil
}
