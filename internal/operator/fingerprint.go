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

// specDigest leaves out the fields that say only when a run may start.
func (p *pass) specDigest() string {
	spec := p.stack.Spec
	spec.Approval, spec.Suspend, spec.DriftCheck = "", false, ""
	return hashOf(spec, p.isDeleted())
}

// carryOver lets runs and plans stand for a later generation that asks for the same.
func (p *pass) carryOver(context.Context) error {
	status, digest := &p.stack.Status, p.specDigest()
	if last := status.LastUpdate; last != nil && last.SpecDigest == digest {
		last.Generation = p.stack.Generation
	}
	if current := status.CurrentUpdate; current != nil && current.SpecDigest == digest {
		current.Generation = p.stack.Generation
	}
	if plan := status.Plan; plan != nil && plan.SpecDigest == digest {
		plan.Generation = p.stack.Generation
	}
	return nil
}

// configDigest covers the values that a Stack refers to, apart from variables in Secrets: those are credentials, whose rotation deploys nothing.
// Each value is salted with its object's UID, so that a reader of the status cannot try guesses.
func (r *valueReader) configDigest(ctx context.Context) (string, error) {
	spec := r.stack.Spec
	var salted []any
	add := func(kind, name string, value any) {
		salted = append(salted, r.read[reference(kind, name)].object.GetUID(), value)
	}
	for _, name := range spec.Envs {
		data, err := r.all(ctx, "envs", kindConfigMap, name)
		if err != nil {
			return "", err
		}
		add(kindConfigMap, name, data)
	}
	for _, key := range sortedKeys(spec.ConfigRef) {
		ref := spec.ConfigRef[key]
		text, err := r.one(ctx, "configRef."+key, kindConfigMap, ref.Name, ref.Key)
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

// describe gives all that tells one operation from another.
func (p *pass) describe(next *nextRun) v1.CurrentUpdate {
	update := v1.CurrentUpdate{
		Generation: p.stack.Generation, ReconcileRequest: requestOf(p.stack), Type: string(next.operation), Purpose: next.purpose,
		Commit:      next.program.revision,
		Fingerprint: v1.Fingerprint{ProgramDigest: next.program.digest, SpecDigest: p.specDigest(), ConfigDigest: next.configDigest},
	}
	if next.inputs != nil {
		update.InputVersions = next.values.versions()
	}
	return update
}

// findNews says how an operation differs from the Stack's last one, or gives "" if it would be a repeat.
func (p *pass) findNews(ctx context.Context, next *nextRun) (_ string, err error) {
	last := p.stack.Status.LastUpdate
	// A failed Stack is woken by a corrected Secret. A settled one needs none of its credentials.
	if last != nil && last.State != v1.Succeeded {
		if err := p.readInputs(ctx, next); err != nil {
			return "", err
		}
	}
	if !p.isDeleted() && p.runsProgram(next) {
		if next.configDigest, err = next.values.configDigest(ctx); err != nil {
			return "", err
		}
	}
	now := p.describe(next)
	if last != nil && last.SpecDigest == "" && last.Generation == now.Generation {
		// The operator that ran it kept no digests, so changes count from now on.
		last.SpecDigest, last.ConfigDigest = now.SpecDigest, now.ConfigDigest
	}
	if last != nil && last.Refusal == string(run.RefusedUndecided) && p.stack.Status.Undecided == nil {
		return "the state was repaired", nil
	}
	return news(last, now), nil
}

const reasonChanged = "the Stack changed"

// news compares two operations. An empty fingerprint is one that Pulumi's operator left, and differs from nothing.
func news(last *v1.LastUpdate, next v1.CurrentUpdate) string {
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
