package state

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"

	logins "github.com/pulumi/pulumi/pkg/v3/cmd/pulumi/backend"
	"github.com/pulumi/pulumi/pkg/v3/resource/stack"
	"github.com/pulumi/pulumi/pkg/v3/secrets"
	kms "github.com/pulumi/pulumi/pkg/v3/secrets/cloud"
	"github.com/pulumi/pulumi/pkg/v3/secrets/passphrase"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource/config"
	"github.com/pulumi/pulumi/sdk/v3/go/common/workspace"
)

// The reasons why secrets under a passphrase cannot be decrypted.
var (
	ErrNoPassphrase = errors.New(
		"no passphrase: set PULUMI_CONFIG_PASSPHRASE, or PULUMI_CONFIG_PASSPHRASE_FILE to a file that holds it")
	ErrWrongPassphrase = errors.New(
		"incorrect passphrase: check PULUMI_CONFIG_PASSPHRASE or PULUMI_CONFIG_PASSPHRASE_FILE")
)

// keyHashBytes is how much of a salt's hash goes into the name of a key file.
const keyHashBytes = 6

// Keyring opens secrets managers, and derives each passphrase's key only once.
type Keyring struct {
	// dir holds generated passphrases, and cache holds the keys derived from them.
	dir, cache string
	others     secrets.Provider

	mu     sync.Mutex
	bySalt map[string]secrets.Manager
}

// Keyring returns a keyring that keeps generated passphrases in dir. With no dir, it generates none.
func (b *Backend) Keyring(dir, cache string) *Keyring {
	return &Keyring{dir: dir, cache: cache, others: logins.SecretsProvider(b.logins), bySalt: map[string]secrets.Manager{}}
}

// AskFunc asks a person for a passphrase. It is nil where there is no one to ask.
type AskFunc func() (string, error)

// Open returns the manager that a state records.
func (k *Keyring) Open(ctx context.Context, kind string, state json.RawMessage, ask AskFunc) (secrets.Manager, error) {
	if kind != passphrase.Type {
		return k.others.OfType(ctx, kind, state)
	}
	var settings workspace.ProjectStack
	if err := passphrase.EditProjectStack(&settings, state); err != nil {
		return nil, err
	}
	return k.unlock(settings.EncryptionSalt, ask)
}

// OpenStack is Open for the manager that a stack's own state records. Pulumi's CLI gives a stack a new salt
// when its stack file has none, so a key that was generated under an earlier salt is tried too.
func (k *Keyring) OpenStack(ctx context.Context, name Name, kind string, state json.RawMessage, ask AskFunc) (secrets.Manager, error) {
	manager, err := k.Open(ctx, kind, state, nil)
	if !errors.Is(err, ErrNoPassphrase) && !errors.Is(err, ErrWrongPassphrase) {
		return manager, err
	}
	if k.adoptEarlierKey(name, state) || errors.Is(err, ErrNoPassphrase) {
		return k.Open(ctx, kind, state, ask)
	}
	return nil, err
}

// adoptEarlierKey looks for an earlier generated passphrase of the stack that fits the state's salt, and saves it under
// that salt. It reports whether it did.
func (k *Keyring) adoptEarlierKey(name Name, state json.RawMessage) bool {
	var settings workspace.ProjectStack
	if k.dir == "" || passphrase.EditProjectStack(&settings, state) != nil {
		return false
	}
	matches, _ := fs.Glob(os.DirFS(k.dir), name.String()+"-"+strings.Repeat("?", 2*keyHashBytes)+".key")
	for _, match := range matches {
		phrase, err := ReadPassphraseFile(filepath.Join(k.dir, match))
		if err == nil {
			_, err = passphrase.GetPassphraseSecretsManager(phrase, settings.EncryptionSalt)
		}
		if err == nil {
			return NewKey{File: k.keyFile(name, settings.EncryptionSalt), generated: phrase}.Save() == nil
		}
	}
	return false
}

// OpenSettings returns the manager that a stack file names, or nil if it names none.
func (k *Keyring) OpenSettings(settings *workspace.ProjectStack, ask AskFunc) (secrets.Manager, error) {
	switch {
	case isKMS(settings.SecretsProvider):
		scratch := *settings
		return kms.NewCloudSecretsManager(&scratch, settings.SecretsProvider, false)
	case settings.EncryptionSalt != "":
		return k.unlock(settings.EncryptionSalt, ask)
	}
	return nil, nil
}

// OfType makes the keyring a secrets.Provider for the engine. A missing passphrase fails only when a secret is used, so
// that a referenced stack with another passphrase still gives its plain outputs.
func (k *Keyring) OfType(ctx context.Context, kind string, state json.RawMessage) (secrets.Manager, error) {
	manager, err := k.Open(ctx, kind, state, nil)
	if errors.Is(err, ErrNoPassphrase) || errors.Is(err, ErrWrongPassphrase) {
		return lockedManager{state: state, cause: err}, nil
	}
	return manager, err
}

func (k *Keyring) unlock(salt string, ask AskFunc) (secrets.Manager, error) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if manager, ok := k.bySalt[salt]; ok {
		return manager, nil
	}
	phrase, err := k.findPassphrase(salt)
	if errors.Is(err, ErrNoPassphrase) && ask != nil {
		phrase, err = ask()
	}
	if err != nil {
		return nil, err
	}
	manager, err := k.passphraseManager(phrase, salt)
	if errors.Is(err, passphrase.ErrIncorrectPassphrase) {
		return nil, ErrWrongPassphrase
	} else if err != nil {
		return nil, fmt.Errorf("reading the encryption salt: %w", err)
	}
	k.bySalt[salt] = stack.NewBatchingCachingSecretsManager(manager)
	return k.bySalt[salt], nil
}

// findPassphrase prefers a generated passphrase to the environment's, which may be meant for other stacks.
func (k *Keyring) findPassphrase(salt string) (string, error) {
	if file := k.findKeyFile(salt); file != "" {
		return ReadPassphraseFile(file)
	}
	return PassphraseFromEnvironment()
}

// findKeyFile returns the path of a generated key for the salt, or "".
func (k *Keyring) findKeyFile(salt string) string {
	if matches, _ := fs.Glob(os.DirFS(k.dir), "*/*"+keySuffix(salt)); k.dir != "" && len(matches) > 0 {
		return filepath.Join(k.dir, matches[0])
	}
	return ""
}

func (k *Keyring) keyFile(name Name, salt string) string {
	return filepath.Join(k.dir, name.Project, name.Stack+keySuffix(salt))
}

// keySuffix ends a key file's name. It depends only on the salt, so the key of a renamed or referenced stack is found
// too.
func keySuffix(salt string) string {
	sum := sha256.Sum256([]byte(salt))
	return "-" + hex.EncodeToString(sum[:keyHashBytes]) + ".key"
}

// PassphraseFromEnvironment reads Pulumi's two variables, or returns ErrNoPassphrase.
func PassphraseFromEnvironment() (string, error) {
	if phrase, set := os.LookupEnv("PULUMI_CONFIG_PASSPHRASE"); set {
		return phrase, nil
	}
	if path := os.Getenv("PULUMI_CONFIG_PASSPHRASE_FILE"); path != "" {
		return ReadPassphraseFile(path)
	}
	return "", ErrNoPassphrase
}

// ReadPassphraseFile returns the file's text without surrounding space, as Pulumi does.
func ReadPassphraseFile(path string) (string, error) {
	content, err := os.ReadFile(path)
	if err != nil {
		return "", fmt.Errorf("reading the passphrase file: %w", err)
	}
	return strings.TrimSpace(string(content)), nil
}

func isKMS(provider string) bool {
	return provider != "" && provider != "default" && provider != passphrase.Type
}

// lockedManager is the secrets manager of a passphrase that we do not have. Every use of it fails with cause.
type lockedManager struct {
	state json.RawMessage
	cause error
}

func (m lockedManager) Type() string                { return passphrase.Type }
func (m lockedManager) State() json.RawMessage      { return m.state }
func (m lockedManager) Encrypter() config.Encrypter { return m }
func (m lockedManager) Decrypter() config.Decrypter { return m }

func (m lockedManager) EncryptValue(context.Context, string) (string, error)     { return "", m.cause }
func (m lockedManager) DecryptValue(context.Context, string) (string, error)     { return "", m.cause }
func (m lockedManager) BatchEncrypt(context.Context, []string) ([]string, error) { return nil, m.cause }
func (m lockedManager) BatchDecrypt(context.Context, []string) ([]string, error) { return nil, m.cause }
