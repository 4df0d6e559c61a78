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

// A pod's disk is new on each run, so a Secret keeps the versions that a program with no lock file was given.
const (
	dependenciesSuffix = "-stack-dependencies"
	scopeKey, pinsKey  = "for", "pins.json"
	// maxPinsBytes leaves room for them in a run's own Secret.
	maxPinsBytes = 512 << 10
)

// pinScope is what pins last for. Another image may have a toolchain that they do not fit.
func (p *pass) pinScope(update v1.CurrentUpdate) string {
	return update.Commit + " " + cmp.Or(p.templates.workspace.Spec.Image, p.RunnerImage)
}

// readPins returns nil if no earlier run of the update's revision has left any.
func (p *pass) readPins(ctx context.Context, update v1.CurrentUpdate) (map[string]string, error) {
	var secret corev1.Secret
	err := p.live.Get(ctx, p.named(p.key.Name+dependenciesSuffix), &secret)
	if err != nil && !apierrors.IsNotFound(err) {
		return nil, fmt.Errorf("reading the pinned dependencies: %w", err)
	}
	var pins map[string]string
	if !p.isOurs(&secret) || string(secret.Data[scopeKey]) != p.pinScope(update) || json.Unmarshal(secret.Data[pinsKey], &pins) != nil {
		return nil, nil
	}
	return pins, nil
}

func (p *pass) keepPins(ctx context.Context, update v1.CurrentUpdate, result run.Result) error {
	if len(result.Dependencies) == 0 {
		return nil
	}
	before, err := p.readPins(ctx, update)
	if err != nil {
		return err
	}
	pins := maps.Clone(result.Dependencies)
	if result.Failure != nil {
		// It may not have reached every sub-program.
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
		ObjectMeta: job.Meta(p.named(p.key.Name+dependenciesSuffix), p.labels(), nil),
		Immutable:  new(false), Data: map[string][]byte{scopeKey: []byte(p.pinScope(update)), pinsKey: content},
	}
	if len(content) > maxPinsBytes {
		p.warnf(eventNotPinned, "The list of dependencies is over %d KiB, so the next run resolves them afresh: add a lock file", maxPinsBytes>>10)
		return nil
	}
	if err = p.putSecret(ctx, secret); isRefusal(err) || errors.Is(err, errNotOurs) {
		p.warnf(eventNotPinned, "The dependencies cannot be pinned in Secret %s, so the next run resolves them afresh: %v", secret.Name, err)
	} else if err != nil {
		return fmt.Errorf("writing Secret %s: %w", secret.Name, err)
	}
	return nil
}
