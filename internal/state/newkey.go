package state

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pulumi/pulumi/pkg/v3/resource/stack"
	"github.com/pulumi/pulumi/pkg/v3/secrets"
	kms "github.com/pulumi/pulumi/pkg/v3/secrets/cloud"
	"github.com/pulumi/pulumi/pkg/v3/secrets/passphrase"
	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/workspace"
)

var kmsSchemes = []string{"awskms", "azurekeyvault", "gcpkms", "hashivault"}

// NewKey is a secrets manager for a stack that has none. Nothing of it is stored until Save.
type NewKey struct {
	// Manager is nil for Pulumi Cloud's own manager, which exists only once the stack does.
	Manager secrets.Manager
	// File is where Save puts a generated passphrase. It is empty when none was generated.
	File string
	// CopyOf is the file of another stack that has the same passphrase, if any.
	CopyOf string
	// FromEnvironment means that the passphrase is the one in Pulumi's variables.
	FromEnvironment bool

	generated string
	// onSave, if not nil, is called by Save.
	onSave func()
}

// NewKey makes a manager of the given provider: "", "default", "passphrase" or a KMS URL.
func (k *Keyring) NewKey(s *Stack, provider string) (NewKey, error) {
	if isKMS(provider) {
		if scheme, _, _ := strings.Cut(provider, "://"); !slices.Contains(kmsSchemes, scheme) {
			return NewKey{}, fmt.Errorf("unknown secrets provider %q: use default, passphrase, or a URL of %s",
				scheme, strings.Join(kmsSchemes, ", "))
		}
		manager, err := k.OpenSettings(&workspace.ProjectStack{SecretsProvider: provider}, nil)
		return NewKey{Manager: manager}, err
	}
	if provider != passphrase.Type && !s.backend.SelfManaged() {
		return NewKey{}, nil
	}
	var key NewKey
	phrase, err := PassphraseFromEnvironment()
	if errors.Is(err, ErrNoPassphrase) && k.dir != "" {
		key.generated = rand.Text() + rand.Text()
		phrase = key.generated
	} else if err != nil {
		return NewKey{}, err
	}
	salt, manager, stored, err := k.newPassphraseManager(phrase)
	if err != nil {
		return NewKey{}, err
	}
	if key.FromEnvironment = key.generated == ""; !key.FromEnvironment {
		key.File = k.keyFile(s.Name, salt)
	}
	key.Manager, key.onSave = stack.NewBatchingCachingSecretsManager(manager), stored
	k.mu.Lock()
	defer k.mu.Unlock()
	k.bySalt[salt] = key.Manager
	return key, nil
}

// SharedKey returns the key of a new stack whose stack file already names a manager, as in a copied project. A
// generated passphrase is copied to a file of the new stack, so that removing the other stack's file is harmless.
func (k *Keyring) SharedKey(name Name, manager secrets.Manager, salt string) (NewKey, error) {
	key, original := NewKey{Manager: manager}, k.findKeyFile(salt)
	if _, err := os.Stat(k.keyFile(name, salt)); original == "" || err == nil {
		return key, nil
	}
	var err error
	key.File, key.CopyOf = k.keyFile(name, salt), original
	key.generated, err = ReadPassphraseFile(original)
	return key, err
}

// Save writes a generated passphrase to disk. Call it before saving any state that the passphrase encrypts.
func (n NewKey) Save() error {
	if n.onSave != nil {
		n.onSave()
	}
	if n.File == "" {
		return nil
	}
	if err := (&folder{mode: 0o700}).makeFolder(filepath.Dir(n.File)); err != nil {
		return err
	}
	file, err := os.OpenFile(n.File, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = file.WriteString(n.generated + "\n")
	return errors.Join(err, file.Sync(), file.Close(), syncFolder(filepath.Dir(n.File)))
}

// ServiceManager returns Pulumi Cloud's own manager for a stack that exists there.
func (s *Stack) ServiceManager(ctx context.Context) (secrets.Manager, error) {
	manager, err := s.pulumi.DefaultSecretManager(ctx, &workspace.ProjectStack{})
	if err != nil {
		return nil, err
	}
	return stack.NewBatchingCachingSecretsManager(manager), nil
}

// Settings returns the stack file with which Pulumi's CLI opens the same manager.
func Settings(manager secrets.Manager) (*workspace.ProjectStack, error) {
	settings := &workspace.ProjectStack{}
	switch manager.Type() {
	case passphrase.Type:
		return settings, passphrase.EditProjectStack(settings, manager.State())
	case kms.Type:
		return settings, kms.EditProjectStack(settings, manager.State())
	}
	return settings, nil
}

// NamesOtherKey reports whether a stack file and a state each name a key, and not the same one.
func NamesOtherKey(file *workspace.ProjectStack, stored *apitype.SecretsProvidersV1) bool {
	if file == nil || stored == nil {
		return false
	}
	var recorded workspace.ProjectStack
	switch {
	case stored.Type == passphrase.Type && passphrase.EditProjectStack(&recorded, stored.State) == nil:
	case stored.Type == kms.Type && kms.EditProjectStack(&recorded, stored.State) == nil:
	default:
		return false
	}
	named := file.EncryptionSalt + file.EncryptedKey
	return named != "" && named != recorded.EncryptionSalt+recorded.EncryptedKey
}
