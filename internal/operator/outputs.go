package operator

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/stackyard-dev/stackyard/api/v1"
	"github.com/stackyard-dev/stackyard/internal/executor/job"
	"github.com/stackyard-dev/stackyard/internal/run"
)

const (
	outputsSuffix = "-stack-outputs"
	// maxStatusOutputBytes keeps a Stack well below the API server's size limit, past which its status could never be saved.
	maxStatusOutputBytes = 256 << 10
	tooLargeText         = "[too large]"
)

var (
	illegalInKey = regexp.MustCompile(`[^-._a-zA-Z0-9]`)
	errNotOurs   = errors.New("a Secret of that name belongs to something else; delete or rename it")
)

// outputs holds a stack's outputs as unmasked JSON, under keys that are valid in a Secret.
type outputs struct {
	values     map[string][]byte
	secretKeys []string
}

func newOutputs(result run.Result) (outputs, error) {
	all := outputs{values: map[string][]byte{}, secretKeys: []string{}}
	for _, name := range sortedKeys(result.Outputs) {
		key := illegalInKey.ReplaceAllString(name, "_")
		value, isSecret := result.Secrets[name]
		if !isSecret {
			value = result.Outputs[name]
		} else if !slices.Contains(all.secretKeys, key) {
			all.secretKeys = append(all.secretKeys, key)
		}
		var encoded bytes.Buffer
		encoder := json.NewEncoder(&encoded)
		encoder.SetEscapeHTML(false)
		if err := encoder.Encode(value); err != nil {
			return all, err
		}
		all.values[key] = bytes.TrimSpace(encoded.Bytes())
	}
	return all, nil
}

// masked returns the outputs for status.outputs. An output with a secret anywhere in it is masked whole, and the
// largest outputs are replaced or dropped to fit the size limit.
func (o outputs) masked() map[string]apiextensionsv1.JSON {
	shown, room := map[string]apiextensionsv1.JSON{}, maxStatusOutputBytes
	smallestFirst := func(a, b string) int { return len(o.values[a]) - len(o.values[b]) }
	for _, key := range slices.SortedStableFunc(slices.Values(sortedKeys(o.values)), smallestFirst) {
		value := o.values[key]
		if slices.Contains(o.secretKeys, key) {
			value = []byte(strconv.Quote(run.SecretText))
		} else if len(key)+len(value) > room {
			value = []byte(strconv.Quote(tooLargeText))
		}
		if room -= len(key) + len(value); room > -maxStatusOutputBytes {
			shown[key] = apiextensionsv1.JSON{Raw: value}
		}
	}
	return shown
}

// publishOutputs writes the outputs to three places: this update's Secret, the Stack's Secret of latest outputs, and the status.
func (r *reconciliation) publishOutputs(ctx context.Context, update string, result run.Result) error {
	all, err := newOutputs(result)
	if err != nil {
		return err
	}
	for _, owner := range []string{update, r.key.Name} {
		// Ignore a refusal: the update has happened, and must be recorded even if its outputs cannot be stored.
		if _, err := r.writeOutputs(ctx, owner, all); err != nil {
			return err
		}
	}
	r.stack.Status.Outputs = all.masked()
	return nil
}

// writeOutputs writes the output Secret of an update or of the Stack. A refusal by the cluster is sent as a warning and
// returned as a Failure. The error is for faults that are worth a retry.
func (r *reconciliation) writeOutputs(ctx context.Context, owner string, all outputs) (*run.Failure, error) {
	secretKeys, err := json.Marshal(all.secretKeys)
	if err != nil {
		return nil, err
	}
	secret := &corev1.Secret{
		ObjectMeta: job.Meta(r.objectKey(owner+outputsSuffix), r.labels(), map[string]string{v1.SecretOutputsAnnotation: string(secretKeys)}),
		Immutable:  new(owner != r.key.Name), Data: all.values,
	}
	if err = r.putSecret(ctx, secret); isRefusal(err) || errors.Is(err, errNotOurs) {
		r.warnf(eventOutputsFailure, "The outputs cannot be written to Secret %s: %v", secret.Name, err)
		return &run.Failure{Message: err.Error()}, nil
	} else if err != nil {
		return nil, fmt.Errorf("writing Secret %s: %w", secret.Name, err)
	}
	r.stack.Status.OutputsPublished = r.stack.Status.OutputsPublished || owner == r.key.Name
	return nil, nil
}

// restoreOutputs starts a run to recreate the Stack's output Secret if it was deleted. Only the state has the secret values.
func (r *reconciliation) restoreOutputs(ctx context.Context) error {
	status, name := &r.stack.Status, r.key.Name+outputsSuffix
	secrets, err := r.listOwned(ctx, secretKind)
	if slices.ContainsFunc(secrets, func(secret metav1.PartialObjectMetadata) bool { return secret.Name == name }) {
		status.OutputsPublished = true
		return nil
	} else if err != nil || !status.OutputsPublished {
		return err
	}
	if err := r.live.Get(ctx, r.objectKey(name), &corev1.Secret{}); !apierrors.IsNotFound(err) {
		return err
	}
	var at time.Time
	if last := status.LastOutputsRead; last != nil && last.Error != "" {
		at = last.Time.Add(r.maintenanceRetryDelay())
	}
	return r.startMaintenance(ctx, r.newRun(run.Outputs, v1.ForOutputs), at, r.recordRestoreFailure)
}

func (r *reconciliation) recordRestoreFailure(failed *v1.SideRun) {
	r.stack.Status.LastOutputsRead = failed
	r.warnf(eventOutputsFailure, "The outputs cannot be read to bring Secret %s back: %s", r.key.Name+outputsSuffix, failed.Error)
}

func (r *reconciliation) recordOutputs(ctx context.Context, current v1.CurrentUpdate, result run.Result) error {
	if result.Failure != nil {
		r.recordRestoreFailure(newSideRun(current, result.Failure))
		return nil
	}
	all, err := newOutputs(result)
	if err != nil {
		return err
	}
	refusal, err := r.writeOutputs(ctx, r.key.Name, all)
	if err == nil {
		r.stack.Status.LastOutputsRead = newSideRun(current, refusal)
	}
	return err
}

func (r *reconciliation) isOurs(secret *corev1.Secret) bool {
	return job.IsOriginal(secret) && secret.Labels[v1.StackNameLabel] == r.key.Name
}

// putSecret creates a Secret, or updates it if it exists, is mutable and belongs to this Stack.
func (r *reconciliation) putSecret(ctx context.Context, wanted *corev1.Secret) error {
	if err := r.live.Create(ctx, wanted); !apierrors.IsAlreadyExists(err) {
		return err
	}
	if *wanted.Immutable {
		return nil
	}
	var secret corev1.Secret
	if err := r.live.Get(ctx, client.ObjectKeyFromObject(wanted), &secret); err != nil {
		return err
	}
	if !r.isOurs(&secret) {
		return errNotOurs
	}
	secret.Data = wanted.Data
	maps.Copy(secret.Annotations, wanted.Annotations)
	return r.live.Update(ctx, &secret)
}
