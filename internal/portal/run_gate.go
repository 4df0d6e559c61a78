package portal

import (
	"context"
	"crypto/subtle"
	"errors"
	"slices"

	"github.com/stackyard-dev/stackyard/internal/portal/auth"
	"github.com/stackyard-dev/stackyard/internal/portal/model"
	"github.com/stackyard-dev/stackyard/internal/portal/store"
)

// GatePath comes before a run's ID in the URL of its run.Gate.
const GatePath = "/runner/"

var errNotThisRunner = model.Forbidden("This runner is not the one that the run is waiting for.")

func authenticateRunner(ctx context.Context, reader store.Reader, runID int64, token string) (*store.Run, *store.Instance, error) {
	r, instance, err := runAndInstance(ctx, reader, runID)
	if errors.Is(err, store.ErrNotFound) ||
		(err == nil && (r.Status != model.RunRunning || subtle.ConstantTimeCompare([]byte(r.TokenHash), []byte(auth.Hash(token))) != 1)) {
		return nil, nil, errNotThisRunner
	}
	return r, instance, err
}

// Begin lets a runner start its work, if it has the run's latest token. From then on no other runner is started for that
// phase, so a run is never carried out twice, whatever a stalled replica does later.
func (p *Portal) Begin(ctx context.Context, runID int64, token string) error {
	// Check before the transaction too, so that a request with a bad token cannot hold the write lock.
	if _, _, err := authenticateRunner(ctx, p.store.Reader, runID, token); err != nil {
		return err
	}
	return p.store.Write(ctx, func(tx *store.Tx) error {
		r, instance, err := authenticateRunner(ctx, tx.Reader, runID, token)
		if err != nil || r.Begun {
			return err
		} else if r.Ending != "" {
			return errNotThisRunner
		}
		return p.update(ctx, tx, instance, func(t *InstanceTx) error {
			if r.Begun = true; r.Kind == model.KindDeploy && r.Phase == model.PhaseApply {
				if instance.Attempted == 0 && instance.Lifetime > 0 {
					instance.ExpiresAt = p.store.Now().Add(instance.Lifetime)
				}
				instance.Attempted = r.Revision
			}
			return t.put(r)
		})
	})
}

// Tree returns a snapshot of source files to a runner, if its run's revision uses them.
func (p *Portal) Tree(ctx context.Context, runID int64, token, key string) ([]byte, error) {
	r, _, err := authenticateRunner(ctx, p.store.Reader, runID, token)
	if err != nil {
		return nil, err
	}
	revision, err := p.store.Revision(ctx, r.InstanceID, r.Revision)
	if err != nil {
		return nil, err
	}
	if !slices.Contains(revision.Trees, key) {
		return nil, model.NotFound("The run has no such files.")
	}
	tree, err := store.Get[store.Tree](ctx, p.store.Reader, key)
	if err != nil {
		return nil, err
	}
	return tree.Content, nil
}
