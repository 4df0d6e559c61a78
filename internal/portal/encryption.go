package portal

import (
	"context"
	"errors"
	"fmt"

	"github.com/stackyard-dev/stackyard/internal/portal/auth"
	"github.com/stackyard-dev/stackyard/internal/portal/store"
	"github.com/stackyard-dev/stackyard/internal/portal/vault"
)

// The purposes for which an instance's key seals values.
// They are authenticated with the stored data, so their text must not change.
const (
	sealedPassphrase       = "passphrase"
	sealedParameters       = "secret parameters"
	sealedDependencies     = "dependencies"
	sealedOutputs          = "secret outputs"
	sealedLinked           = "linked outputs"
	sealedLastGood         = "last good outputs"
	sealedPreviewedOutputs = "foreseen outputs"
	sealedResultKey        = "key of a run"
	sealedSettings         = "settings"
	sealedPlan             = "plan"
	sealedFiles            = "exported project"
)

var errKeyNotGiven = errors.New("which was not given: put it back in STACKYARD_KEY or the key file")

func (p *Portal) keyOf(instance *store.Instance) (vault.Key, error) {
	return p.options.Keys.Unwrap(instance.ID, instance.KeyID, instance.SealedKey)
}

func (p *Portal) seal(instance *store.Instance, purpose string, value any) ([]byte, error) {
	key, err := p.keyOf(instance)
	if err != nil {
		return nil, err
	}
	return key.Seal(purpose, value)
}

func (p *Portal) open(instance *store.Instance, purpose string, sealed []byte, into any) error {
	key, err := p.keyOf(instance)
	if err != nil {
		return err
	}
	return key.Open(purpose, sealed, into)
}

func checkKeys(ctx context.Context, db *store.Store, keys vault.Keys) error {
	ids, err := db.KeyIDs(ctx)
	for _, id := range ids {
		if !keys.Has(id) {
			return fmt.Errorf("the database has secrets sealed with key %s, %w", id, errKeyNotGiven)
		}
	}
	return err
}

// Rekey wraps every instance's key with keys[0], so that the other keys can be retired.
// It returns how many instances it changed. Servers may be running, if each has keys[0].
func Rekey(ctx context.Context, db *store.Store, keys vault.Keys) (int, error) {
	if err := checkKeys(ctx, db, keys); err != nil {
		return 0, err
	}
	for total := 0; ; {
		var batch []store.Instance
		err := db.Write(ctx, func(tx *store.Tx) (err error) {
			if batch, err = tx.SealedWithOtherKey(ctx, keys[0].ID(), 100); err != nil {
				return err
			}
			for _, instance := range batch {
				key, err := keys.Unwrap(instance.ID, instance.KeyID, instance.SealedKey)
				if err != nil {
					return err
				}
				if instance.KeyID, instance.SealedKey, err = keys.Wrap(instance.ID, key); err != nil {
					return err
				}
				if err := tx.Put(ctx, instance); err != nil {
					return err
				}
			}
			if len(batch) == 0 {
				return tx.Audit(ctx, auth.System.Entry("rekeyed", fmt.Sprintf("%d instances, to key %s", total, keys[0].ID())))
			}
			return nil
		})
		if err != nil || len(batch) == 0 {
			return total, err
		}
		total += len(batch)
	}
}
