package operator

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"

	v1 "github.com/stackyard-dev/stackyard/api/v1"
	"github.com/stackyard-dev/stackyard/internal/run"
)

// hashOf is a short digest of plain values.
func hashOf(values ...any) string {
	content, _ := json.Marshal(values)
	return fmt.Sprintf("%.12x", sha256.Sum256(content))
}

// specDigest hashes the spec, without the fields that only decide when a run may start.
func (r *reconciliation) specDigest() string {
	spec := r.stack.Spec
	spec.Approval, spec.Suspend, spec.DriftCheck = "", false, ""
	return hashOf(spec, r.isDeleted())
}

// carryOverGeneration moves the last run, the current run and the plan to the Stack's new generation if the spec digest
// is unchanged. An edit of approval, suspend or driftCheck thus starts no run.
func (r *reconciliation) carryOverGeneration(context.Context) error {
	status, digest := &r.stack.Status, r.specDigest()
	if last := status.LastUpdate; last != nil && last.SpecDigest == digest {
		last.Generation = r.stack.Generation
	}
	if current := status.CurrentUpdate; current != nil && current.SpecDigest == digest {
		current.Generation = r.stack.Generation
	}
	if plan := status.Plan; plan != nil && plan.SpecDigest == digest {
		plan.Generation = r.stack.Generation
	}
	return nil
}

// configDigest hashes the values in envs, configRef and secretsRef. Environment variables from Secrets are left out:
// they are credentials, and rotating one should not deploy. Each value is salted with its object's UID, so that a
// reader of the status cannot test guesses against the digest.
func (r *valueReader) configDigest(ctx context.Context) (string, error) {
	spec := r.stack.Spec
	var salted []any
	add := func(kind, name string, value any) {
		salted = append(salted, r.objects[reference(kind, name)].object.GetUID(), value)
	}
	for _, name := range spec.Envs {
		data, err := r.readObject(ctx, "envs", kindConfigMap, name)
		if err != nil {
			return "", err
		}
		add(kindConfigMap, name, data)
	}
	for _, key := range sortedKeys(spec.ConfigRef) {
		ref := spec.ConfigRef[key]
		text, err := r.readKey(ctx, "configRef."+key, kindConfigMap, ref.Name, ref.Key)
		if err != nil {
			return "", err
		}
		add(kindConfigMap, ref.Name, []byte(text))
	}
	for _, key := range sortedKeys(spec.SecretsRef) {
		ref := spec.SecretsRef[key]
		text, err := r.resolve(ctx, "secretsRef."+key, ref)
		if err != nil {
			return "", err
		} else if ref.Type == v1.RefSecret {
			add(kindSecret, ref.Secret.Name, []byte(text))
		}
	}
	return hashOf(salted...), nil
}

// newCurrentUpdate returns the status record of a run, with the fields that changeReason compares.
func (r *reconciliation) newCurrentUpdate(next *nextRun) v1.CurrentUpdate {
	update := v1.CurrentUpdate{
		Generation: r.stack.Generation, ReconcileRequest: reconcileRequestOf(r.stack), Type: string(next.operation), Purpose: next.purpose,
		Commit:      next.source.revision,
		Fingerprint: v1.Fingerprint{ProgramDigest: next.source.digest, SpecDigest: r.specDigest(), ConfigDigest: next.configDigest},
	}
	if next.inputs != nil {
		update.InputVersions = next.values.versions()
	}
	return update
}

// findChange says how the next run's input differs from the last run's, or returns "" if it is the same.
func (r *reconciliation) findChange(ctx context.Context, next *nextRun) (_ string, err error) {
	last := r.stack.Status.LastUpdate
	// Read the inputs only after a failure, when a corrected Secret should cause a retry. An up-to-date Stack stays
	// Ready even if its credentials are gone.
	if last != nil && last.State != v1.Succeeded {
		if err := r.readInputs(ctx, next); err != nil {
			return "", err
		}
	}
	if !r.isDeleted() && r.runsProgram(next) {
		if next.configDigest, err = next.values.configDigest(ctx); err != nil {
			return "", err
		}
	}
	now := r.newCurrentUpdate(next)
	if last != nil && last.SpecDigest == "" && last.Generation == now.Generation {
		// The last run stored no digests, as under Pulumi's operator. Take the present ones as the baseline.
		last.SpecDigest, last.ConfigDigest = now.SpecDigest, now.ConfigDigest
	}
	if last != nil && last.Refusal == string(run.RefusedUndecided) && r.stack.Status.Undecided == nil {
		return "the state was repaired", nil
	}
	return changeReason(last, now), nil
}

const reasonChanged = "the Stack changed"

// changeReason says why next differs from last, or returns "". An empty digest in last, as Pulumi's operator leaves it,
// matches any.
func changeReason(last *v1.LastUpdate, next v1.CurrentUpdate) string {
	switch {
	case last == nil:
		return "the Stack is new"
	case last.Generation != next.Generation:
		return reasonChanged
	case last.ReconcileRequest != next.ReconcileRequest:
		return "a reconciliation was requested"
	case last.State == v1.Succeeded && last.LastSuccessfulCommit != next.Commit,
		last.State != v1.Succeeded && last.LastAttemptedCommit != next.Commit:
		return "the source is at revision " + next.Commit
	case last.ProgramDigest != "" && last.ProgramDigest != next.ProgramDigest:
		return "the Program was replaced"
	case last.ConfigDigest != "" && last.ConfigDigest != next.ConfigDigest:
		return "config that the Stack refers to changed"
	case last.State != v1.Succeeded && last.InputVersions != "" && last.InputVersions != next.InputVersions:
		return "a referenced Secret or ConfigMap changed"
	}
	return ""
}
