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

// generatedPhrase matches the passphrases that the CLI and the portal generate, which have 256 random bits.
var generatedPhrase = regexp.MustCompile(`^[A-Z2-7]{52}$`)

// derivedKey is the secrets manager of a generated passphrase. Deriving a key is slow by design, to hinder guessing,
// and takes half the time of a small update. A generated passphrase cannot be guessed, so its key is cached on disk,
// encrypted with a fast hash of the passphrase.
type derivedKey struct {
	config.Crypter
	phrase, salt string
	key          []byte
}

func (k derivedKey) Type() string                { return passphrase.Type }
func (k derivedKey) Encrypter() config.Encrypter { return k.Crypter }
func (k derivedKey) Decrypter() config.Decrypter { return k.Crypter }

func (k derivedKey) State() json.RawMessage {
	// Encoding strings cannot fail.
	state, _ := json.Marshal(map[string]string{"salt": k.salt})
	return state
}

func (k derivedKey) withKey(key []byte) derivedKey {
	crypter := config.NewSymmetricCrypter(key)
	k.key, k.Crypter = key, config.NewCiphertextToPlaintextCachedCrypter(crypter, crypter)
	return k
}

func (k derivedKey) derive(random []byte) (derivedKey, error) {
	key, err := pbkdf2.Key(sha256.New, k.phrase, random, iterations, config.SymmetricCrypterKeyBytes)
	if err != nil {
		return k, err
	}
	return k.withKey(key), nil
}

// cacheEntry returns the path of the key's file in the cache, and the crypter of that file.
func (k derivedKey) cacheEntry(cache string) (path string, crypter config.Crypter) {
	// This fails only for a length that the hash cannot give.
	key, _ := hkdf.Key(sha256.New, []byte(k.phrase), []byte(k.salt), "stackyard derived key", config.SymmetricCrypterKeyBytes)
	return filepath.Join(cache, fmt.Sprintf("%.16x", sha256.Sum256([]byte(k.salt)))), config.NewSymmetricCrypter(key)
}

// saveToCache ignores failures, since the key can be derived again.
func (k derivedKey) saveToCache(cache string) {
	path, crypter := k.cacheEntry(cache)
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
	return key.salt, key, func() { key.saveToCache(k.cache) }, err
}

func (k *Keyring) passphraseManager(phrase, salt string) (secrets.Manager, error) {
	parts := strings.SplitN(salt, ":", 3)
	if !generatedPhrase.MatchString(phrase) || len(parts) < 3 || parts[0] != "v1" {
		return passphrase.GetPassphraseSecretsManager(phrase, salt)
	}
	key := derivedKey{phrase: phrase, salt: salt}
	path, crypter := key.cacheEntry(k.cache)
	sealed, _ := os.ReadFile(path)
	if cached, err := crypter.DecryptValue(context.Background(), string(sealed)); err == nil {
		return key.withKey([]byte(cached)), nil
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
	key.saveToCache(k.cache)
	return key, nil
}
