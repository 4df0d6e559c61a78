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

// `kubectl delete -f` takes a Stack's Secrets and source away with it, so what its destroy will need is copied beforehand.
const (
	// backendInput is the key of RetainedInputs, and of its Secret, for a backend that the program's manifest named.
	backendInput  = "backend"
	backendSuffix = "-stack-backend"
)

// copyInputs copies each object that was read, and gives the copies' names. A copy is named for its content, so runs share it.
func (r *valueReader) copyInputs(ctx context.Context) (map[string]string, error) {
	copies := map[string]string{}
	for id, set := range r.read {
		retained := r.stack.Status.RetainedInputs[id]
		if copies[id] = retained; set.object.GetName() == retained {
			continue
		}
		copies[id] = r.key.Name + "-copy-" + hashOf(set.object.GetUID(), set.data)
		meta := job.Meta(r.named(copies[id]), r.labels(), nil)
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

// retainInputs follows an up that reached its resources.
func (p *pass) retainInputs(ctx context.Context, current v1.CurrentUpdate, ended job.Status) error {
	status, retained := &p.stack.Status, lo.Assign(current.Inputs)
	if !ended.Reported {
		maps.Copy(retained, lo.PickByKeys(status.RetainedInputs, []string{backendInput}))
	} else if url := ended.Result.ProjectBackend; url != "" {
		name := p.key.Name + backendSuffix
		err := p.putSecret(ctx, &corev1.Secret{
			ObjectMeta: job.Meta(p.named(name), p.labels(), nil), Immutable: new(false), Data: map[string][]byte{backendInput: []byte(url)},
		})
		switch {
		case err == nil:
			retained[backendInput] = name
		case !isRefusal(err) && !errors.Is(err, errNotOurs):
			return err
		default:
			p.warnf(eventNotRetained, "The project's backend cannot be kept in Secret %s, so a destroy will need the source: %v", name, err)
		}
	}
	status.RetainedInputs = retained
	return nil
}

// retainFirstInputs serves a settled Stack whose last up was that of an operator which made no copies.
func (p *pass) retainFirstInputs(ctx context.Context) error {
	status := &p.stack.Status
	if !p.stack.Spec.DestroyOnFinalize || len(status.RetainedInputs) > 0 || !names(p.stack, status.DeployedStack) {
		return nil
	}
	next := p.newRun(run.Up, "")
	err := p.readInputs(ctx, next)
	if err == nil {
		status.RetainedInputs, err = next.values.copyInputs(ctx)
	}
	return lo.Ternary(isStall(err) || isRefusal(err), nil, err)
}

// retainedBackend is the one that the deployed program named, or "".
func (p *pass) retainedBackend(ctx context.Context) (string, error) {
	name := p.stack.Status.RetainedInputs[backendInput]
	if name == "" {
		return "", nil
	}
	var secret corev1.Secret
	err := p.live.Get(ctx, p.named(name), &secret)
	return string(secret.Data[backendInput]), client.IgnoreNotFound(err)
}

// isRetained reports whether the status has a use for a Secret or a ConfigMap that was made for the Stack.
func (p *pass) isRetained(name string) bool {
	status := p.stack.Status
	kept := lo.Values(status.RetainedInputs)
	if current := status.CurrentUpdate; current != nil {
		kept = slices.Concat(kept, lo.Values(current.Inputs), []string{current.Snapshot, current.Name + planSuffix})
		for i := range p.PullSecrets {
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
