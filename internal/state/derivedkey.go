package state

import (
	"context"
	"crypto/hkdf"
	"crypto/pbkdf2"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/pulumi/pulumi/pkg/v3/secrets"
	"github.com/pulumi/pulumi/pkg/v3/secrets/passphrase"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource/config"
)

// Pulumi's passphrase format: the salt is "v1:", random bytes in base64, ":", and checkText encrypted with the derived key.
const (
	saltBytes  = 8
	iterations = 1_000_000
	checkText  = "pulumi"
)

// generatedPhrase matches the passphrases that we and the portal make, which have 256 random bits.
var generatedPhrase = regexp.MustCompile(`^[A-Z2-7]{52}$`)

// derivedKey is the key of a generated passphrase. Deriving it is slow by design, to hinder guesses, and takes half of a small update.
// Such a passphrase cannot be guessed, so its key is cached, encrypted with a quick hash of it.
type derivedKey struct {
	config.Crypter
	phrase, salt string
	key          []byte
}

func (k derivedKey) Type() string                { return passphrase.Type }
func (k derivedKey) Encrypter() config.Encrypter { return k.Crypter }
func (k derivedKey) Decrypter() config.Decrypter { return k.Crypter }

func (k derivedKey) State() json.RawMessage {
	// Text can always be encoded.
	state, _ := json.Marshal(map[string]string{"salt": k.salt})
	return state
}

func (k derivedKey) with(key []byte) derivedKey {
	crypter := config.NewSymmetricCrypter(key)
	k.key, k.Crypter = key, config.NewCiphertextToPlaintextCachedCrypter(crypter, crypter)
	return k
}

func (k derivedKey) derive(random []byte) (derivedKey, error) {
	key, err := pbkdf2.Key(sha256.New, k.phrase, random, iterations, config.SymmetricCrypterKeyBytes)
	if err != nil {
		return k, err
	}
	return k.with(key), nil
}

// entry is the key's file in the cache, and what that is encrypted with.
func (k derivedKey) entry(cache string) (path string, crypter config.Crypter) {
	// This fails only for a length that the hash cannot give.
	key, _ := hkdf.Key(sha256.New, []byte(k.phrase), []byte(k.salt), "stackyard derived key", config.SymmetricCrypterKeyBytes)
	return filepath.Join(cache, fmt.Sprintf("%.16x", sha256.Sum256([]byte(k.salt)))), config.NewSymmetricCrypter(key)
}

// remember may fail, since the key can be derived again.
func (k derivedKey) remember(cache string) {
	path, crypter := k.entry(cache)
	if sealed, err := crypter.EncryptValue(context.Background(), string(k.key)); err == nil && os.MkdirAll(cache, 0o700) == nil {
		_ = os.WriteFile(path, []byte(sealed), 0o600)
	}
}

// newPassphraseManager gives a manager with a new salt, and a function to call once that salt is stored.
func (k *Keyring) newPassphraseManager(phrase string) (salt string, manager secrets.Manager, stored func(), err error) {
	if !generatedPhrase.MatchString(phrase) {
		salt, manager, err = passphrase.NewPassphraseSecretsManager(phrase)
		return salt, manager, nil, err
	}
	random := make([]byte, saltBytes)
	_, _ = rand.Read(random)
	key, err := derivedKey{phrase: phrase}.derive(random)
	if err != nil {
		return "", nil, nil, err
	}
	check, err := key.EncryptValue(context.Background(), checkText)
	key.salt = "v1:" + base64.StdEncoding.EncodeToString(random) + ":" + check
	return key.salt, key, func() { key.remember(k.cache) }, err
}

func (k *Keyring) passphraseManager(phrase, salt string) (secrets.Manager, error) {
	parts := strings.SplitN(salt, ":", 3)
	if !generatedPhrase.MatchString(phrase) || len(parts) < 3 || parts[0] != "v1" {
		return passphrase.GetPassphraseSecretsManager(phrase, salt)
	}
	key := derivedKey{phrase: phrase, salt: salt}
	path, crypter := key.entry(k.cache)
	sealed, _ := os.ReadFile(path)
	if cached, err := crypter.DecryptValue(context.Background(), string(sealed)); err == nil {
		return key.with([]byte(cached)), nil
	}
	random, err := base64.StdEncoding.DecodeString(parts[1])
	if err == nil {
		key, err = key.derive(random)
	}
	if err != nil {
		return nil, err
	}
	if check, _ := key.DecryptValue(context.Background(), parts[2]); check != checkText {
		return nil, passphrase.ErrIncorrectPassphrase
	}
	key.remember(k.cache)
	return key, nil
}
