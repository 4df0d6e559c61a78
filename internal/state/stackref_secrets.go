package state

import (
	"context"
	"encoding/json"
	"reflect"
	"slices"
	"strconv"

	"github.com/pulumi/pulumi/pkg/v3/secrets"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource/config"

	"github.com/stackyard-dev/stackyard/internal/secrecy"
)

// ForUpdate returns the secrets provider for an update's engine. A referenced stack's secret that cannot be decrypted
// becomes secrecy.Unreadable, which is refused wherever a program uses it. The engine alone would give an empty map.
func (k *Keyring) ForUpdate(own secrets.Manager) secrets.Provider {
	return updateSecretsProvider{k, own}
}

type updateSecretsProvider struct {
	keyring *Keyring
	own     secrets.Manager
}

func (u updateSecretsProvider) OfType(ctx context.Context, kind string, state json.RawMessage) (secrets.Manager, error) {
	manager, err := u.keyring.OfType(ctx, kind, state)
	var mine, theirs any
	if err != nil || json.Unmarshal(u.own.State(), &mine) != nil || json.Unmarshal(state, &theirs) != nil || reflect.DeepEqual(mine, theirs) {
		return manager, err
	}
	return referencedManager{manager}, nil
}

// referencedManager is the secrets manager of a referenced stack.
type referencedManager struct{ secrets.Manager }

func (m referencedManager) Decrypter() config.Decrypter { return m }

func (m referencedManager) DecryptValue(ctx context.Context, ciphertext string) (string, error) {
	texts, err := m.BatchDecrypt(ctx, []string{ciphertext})
	return texts[0], err
}

func (m referencedManager) BatchDecrypt(ctx context.Context, ciphertexts []string) ([]string, error) {
	if texts, err := m.Manager.Decrypter().BatchDecrypt(ctx, ciphertexts); err == nil {
		return texts, nil
	}
	// A state's secrets are JSON.
	return slices.Repeat([]string{strconv.Quote(secrecy.Unreadable)}, len(ciphertexts)), nil
}
