package operator

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/stackyard-dev/stackyard/api/v1"
	"github.com/stackyard-dev/stackyard/internal/executor/job"
	"github.com/stackyard-dev/stackyard/internal/run"
)

// `kubectl delete -f` deletes a Stack's Secrets and source along with it, so all that its destroy needs is copied beforehand.
const (
	// backendInput is the key, in RetainedInputs and in the Secret, of a backend URL that came from the program's manifest.
	backendInput  = "backend"
	backendSuffix = "-stack-backend"
)

// copyInputs copies each Secret and ConfigMap that was read, and returns the copies' names. A copy is named by a hash
// of its content, so runs share it.
func (r *valueReader) copyInputs(ctx context.Context) (map[string]string, error) {
	copies := map[string]string{}
	for id, set := range r.objects {
		retained := r.stack.Status.RetainedInputs[id]
		if copies[id] = retained; set.object.GetName() == retained {
			continue
		}
		copies[id] = r.key.Name + "-copy-" + hashOf(set.object.GetUID(), set.data)
		meta := job.Meta(r.objectKey(copies[id]), r.labels(), nil)
		var duplicate client.Object = &corev1.Secret{ObjectMeta: meta, Immutable: new(true), Data: set.data}
		if original, is := set.object.(*corev1.ConfigMap); is {
			duplicate = &corev1.ConfigMap{ObjectMeta: meta, Immutable: new(true), Data: original.Data, BinaryData: original.BinaryData}
		}
		if err := r.live.Create(ctx, duplicate); client.IgnoreAlreadyExists(err) != nil {
			return nil, fmt.Errorf("the cluster refuses a copy of %s, which a destroy may need: %w", id, err)
		}
	}
	return copies, nil
}

// retainInputs records the copies of an update's inputs in the status, once that update has got as far as changing resources.
func (r *reconciliation) retainInputs(ctx context.Context, current v1.CurrentUpdate, ended job.Status) error {
	status, retained := &r.stack.Status, lo.Assign(current.Inputs)
	if !ended.Reported {
		maps.Copy(retained, lo.PickByKeys(status.RetainedInputs, []string{backendInput}))
	} else if url := ended.Result.ProjectBackend; url != "" {
		name := r.key.Name + backendSuffix
		err := r.putSecret(ctx, &corev1.Secret{
			ObjectMeta: job.Meta(r.objectKey(name), r.labels(), nil), Immutable: new(false), Data: map[string][]byte{backendInput: []byte(url)},
		})
		switch {
		case err == nil:
			retained[backendInput] = name
		case !isRefusal(err) && !errors.Is(err, errNotOurs):
			return err
		default:
			r.warnf(eventNotRetained, "The project's backend cannot be kept in Secret %s, so a destroy will need the source: %v", name, err)
		}
	}
	status.RetainedInputs = retained
	return nil
}

// retainAdoptedInputs copies the inputs of a Stack that was last updated by Pulumi's operator, which makes no copies.
func (r *reconciliation) retainAdoptedInputs(ctx context.Context) error {
	status := &r.stack.Status
	if !r.stack.Spec.DestroyOnFinalize || len(status.RetainedInputs) > 0 || !specPointsAt(r.stack, status.DeployedStack) {
		return nil
	}
	next := r.newRun(run.Up, "")
	err := r.readInputs(ctx, next)
	if err == nil {
		status.RetainedInputs, err = next.values.copyInputs(ctx)
	}
	return lo.Ternary(isStall(err) || isRefusal(err), nil, err)
}

// retainedBackend returns the backend URL from the deployed program's manifest, or "".
func (r *reconciliation) retainedBackend(ctx context.Context) (string, error) {
	name := r.stack.Status.RetainedInputs[backendInput]
	if name == "" {
		return "", nil
	}
	var secret corev1.Secret
	err := r.live.Get(ctx, r.objectKey(name), &secret)
	return string(secret.Data[backendInput]), client.IgnoreNotFound(err)
}

// isRetained reports whether the status still refers to a Secret or a ConfigMap that was made for the Stack.
func (r *reconciliation) isRetained(name string) bool {
	status := r.stack.Status
	kept := lo.Values(status.RetainedInputs)
	if current := status.CurrentUpdate; current != nil {
		kept = slices.Concat(kept, lo.Values(current.Inputs), []string{current.Snapshot, current.Name + planSuffix})
		for i := range r.PullSecrets {
			kept = append(kept, pullSecretName(current.Name, i))
		}
	}
	if status.RetainedSource != nil {
		kept = append(kept, status.RetainedSource.Snapshot)
	}
	if status.Plan != nil {
		kept = append(kept, status.Plan.Name)
	}
	return slices.Contains(kept, name)
}
