package operator

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	v1 "github.com/stackyard-dev/stackyard/api/v1"
	"github.com/stackyard-dev/stackyard/internal/executor/job"
	"github.com/stackyard-dev/stackyard/internal/run"
)

// Each run starts with an empty disk. So that a program with no lock file gets the same dependency versions every time,
// its pins are stored in a Secret.
const (
	dependenciesSuffix = "-stack-dependencies"
	scopeKey, pinsKey  = "for", "pins.json"
	// maxPinsBytes is half of a Secret's limit, since the pins must also fit in each run's order.
	maxPinsBytes = 512 << 10
)

// pinScope identifies what pins are valid for: one source revision and one image. Another image may have a toolchain
// that the pins do not suit.
func (r *reconciliation) pinScope(update v1.CurrentUpdate) string {
	return update.Commit + " " + cmp.Or(r.templates.workspace.Spec.Image, r.RunnerImage)
}

// readPins returns the pins that an earlier run stored for the same scope, or nil.
func (r *reconciliation) readPins(ctx context.Context, update v1.CurrentUpdate) (map[string]string, error) {
	var secret corev1.Secret
	err := r.live.Get(ctx, r.objectKey(r.key.Name+dependenciesSuffix), &secret)
	if err != nil && !apierrors.IsNotFound(err) {
		return nil, fmt.Errorf("reading the pinned dependencies: %w", err)
	}
	var pins map[string]string
	if !r.isOurs(&secret) || string(secret.Data[scopeKey]) != r.pinScope(update) || json.Unmarshal(secret.Data[pinsKey], &pins) != nil {
		return nil, nil
	}
	return pins, nil
}

func (r *reconciliation) savePins(ctx context.Context, update v1.CurrentUpdate, result run.Result) error {
	if len(result.Dependencies) == 0 {
		return nil
	}
	before, err := r.readPins(ctx, update)
	if err != nil {
		return err
	}
	pins := maps.Clone(result.Dependencies)
	if result.Failure != nil {
		// A failed run may not have reached every sub-program, so keep the earlier pins.
		maps.Copy(pins, before)
	}
	if maps.Equal(pins, before) {
		return nil
	}
	content, err := json.Marshal(pins)
	if err != nil {
		return err
	}
	secret := &corev1.Secret{
		ObjectMeta: job.Meta(r.objectKey(r.key.Name+dependenciesSuffix), r.labels(), nil),
		Immutable:  new(false), Data: map[string][]byte{scopeKey: []byte(r.pinScope(update)), pinsKey: content},
	}
	if len(content) > maxPinsBytes {
		r.warnf(eventNotPinned, "The list of dependencies is over %d KiB, so the next run resolves them afresh: add a lock file", maxPinsBytes>>10)
		return nil
	}
	if err = r.putSecret(ctx, secret); isRefusal(err) || errors.Is(err, errNotOurs) {
		r.warnf(eventNotPinned, "The dependencies cannot be pinned in Secret %s, so the next run resolves them afresh: %v", secret.Name, err)
	} else if err != nil {
		return fmt.Errorf("writing Secret %s: %w", secret.Name, err)
	}
	return nil
}
