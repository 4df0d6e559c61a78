package operator

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/stackyard-dev/stackyard/api/v1"
	"github.com/stackyard-dev/stackyard/internal/executor"
	"github.com/stackyard-dev/stackyard/internal/executor/job"
)

// workspaceLabels makes network policies that were written for Pulumi's operator apply to runners too, such as one that
// allows access to Flux's artifacts.
var workspaceLabels = map[string]string{"auto.pulumi.com/component": "workspace"}

func (r *reconciliation) newPod(ctx context.Context, next *nextRun, update v1.CurrentUpdate) (pod executor.Pod, err error) {
	workspace := r.templates.workspace
	pod = executor.Pod{
		Labels:      lo.Assign(workspaceLabels, workspace.Metadata.Labels, r.templates.update.Metadata.Labels, r.labels()),
		Annotations: lo.Assign(workspace.Metadata.Annotations, r.templates.update.Metadata.Annotations),
		Image:       workspace.Spec.Image, ImagePullPolicy: workspace.Spec.ImagePullPolicy,
		ServiceAccountName: cmp.Or(workspace.Spec.ServiceAccountName, r.stack.Spec.ServiceAccountName),
		Baseline:           workspace.Spec.SecurityProfile == "baseline",
		Resources:          workspace.Spec.Resources,
		Env:                slices.Concat(next.inputs.podEnv, workspace.Spec.Env),
		EnvFrom:            slices.Concat(next.inputs.envFrom, workspace.Spec.EnvFrom),
		FetchEnv:           r.FetchEnv,
		Template:           workspace.Spec.PodTemplate,
		// Use the copies, since the originals may be deleted before the pod starts.
		Substitutes: update.Inputs,
	}
	if !r.isDeleted() && len(r.PullSecrets) == 0 {
		return pod, nil
	}
	var account corev1.ServiceAccount
	err = r.live.Get(ctx, r.objectKey(cmp.Or(r.templates.pod.Spec.ServiceAccountName, pod.ServiceAccountName, "default")), &account)
	if apierrors.IsNotFound(err) && r.isDeleted() {
		// The service account was deleted with the Stack. Fall back on the default account only if it has no
		// annotations, since one could give the destroy another cloud identity.
		err = r.live.Get(ctx, r.objectKey("default"), &account)
		pod.Anonymous = err == nil && len(lo.OmitByKeys(account.Annotations, []string{corev1.LastAppliedConfigAnnotation})) == 0
	}
	if client.IgnoreNotFound(err) != nil || len(r.PullSecrets) == 0 {
		return pod, client.IgnoreNotFound(err)
	}
	if pod.PullSecrets, err = r.copyPullSecrets(ctx, update.Name); len(r.templates.pod.Spec.ImagePullSecrets) == 0 {
		// Kubernetes gives an account's pull secrets only to a pod that names none.
		for _, own := range account.ImagePullSecrets {
			pod.PullSecrets = append(pod.PullSecrets, own.Name)
		}
	}
	return pod, err
}

func pullSecretName(run string, index int) string { return fmt.Sprintf("%s-pull-%d", run, index) }

// copyPullSecrets copies the operator's pull secrets for one run, since a pod can use only those of its own namespace.
func (r *reconciliation) copyPullSecrets(ctx context.Context, run string) (copies []string, err error) {
	for i, key := range r.PullSecrets {
		var original corev1.Secret
		if err := r.live.Get(ctx, key, &original); apierrors.IsNotFound(err) {
			return nil, stallf(v1.WorkspaceFailed, "the operator's --image-pull-secret names %s, which does not exist: have its administrator create it", key)
		} else if err != nil {
			return nil, err
		}
		copies = append(copies, pullSecretName(run, i))
		lent := &corev1.Secret{ObjectMeta: job.Meta(r.objectKey(copies[i]), r.labels(), nil), Immutable: new(true), Type: original.Type, Data: original.Data}
		if err := r.live.Create(ctx, lent); err != nil {
			return nil, fmt.Errorf("the cluster refuses a copy of the pull secret: %w", err)
		}
	}
	return copies, nil
}
