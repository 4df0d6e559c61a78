// Package vault encrypts the secrets in the portal's database.
//
// Each instance has a key of its own, and the portal's key seals only those. Changing the portal's key
// therefore rewrites one small value for each instance.
package vault

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"
)

const keySize = 32

// Key is an AES-256 key.
type Key [keySize]byte

// NewKey returns a random key.
func NewKey() (key Key) {
	_, _ = rand.Read(key[:])
	return key
}

// Text encodes a key as Parse reads it.
func (k Key) Text() string { return base64.StdEncoding.EncodeToString(k[:]) }

// ID names a key without giving it away.
func (k Key) ID() string { return fmt.Sprintf("%.6x", sha256.Sum256(k[:])) }

func (k Key) cipher() cipher.AEAD {
	// Neither call can fail for a key of this size.
	block, _ := aes.NewCipher(k[:])
	aead, _ := cipher.NewGCMWithRandomNonce(block)
	return aead
}

// Seal encrypts a value as JSON. The purpose is authenticated with it, so the result cannot be opened as any other kind
// of value.
func (k Key) Seal(purpose string, value any) ([]byte, error) {
	content, err := json.Marshal(value)
	if err != nil {
		return nil, err
	}
	return k.cipher().Seal(nil, nil, content, []byte(purpose)), nil
}

// Open reverses Seal. If nothing was sealed, it leaves into as it is.
func (k Key) Open(purpose string, sealed []byte, into any) error {
	if len(sealed) == 0 {
		return nil
	}
	content, err := k.cipher().Open(nil, nil, sealed, []byte(purpose))
	if err != nil {
		return fmt.Errorf("the stored %s cannot be decrypted: %w", purpose, err)
	}
	return json.Unmarshal(content, into)
}

// Keys are the portal's keys. The first one seals, and any of them may open.
type Keys []Key

// Parse reads keys in base64, with commas or white space between them.
func Parse(text string) (Keys, error) {
	var keys Keys
	for i, word := range strings.FieldsFunc(text, func(r rune) bool { return r == ',' || unicode.IsSpace(r) }) {
		key, err := base64.StdEncoding.DecodeString(word)
		if err != nil || len(key) != keySize {
			return nil, fmt.Errorf("key %d is not %d bytes in base64: `openssl rand -base64 %[2]d` makes one", i+1, keySize)
		}
		keys = append(keys, Key(key))
	}
	if len(keys) == 0 {
		return nil, errors.New("it holds no key")
	}
	return keys, nil
}

// Has reports whether one of the keys has that ID.
func (ks Keys) Has(id string) bool { return ks.index(id) >= 0 }

func (ks Keys) index(id string) int {
	return slices.IndexFunc(ks, func(key Key) bool { return key.ID() == id })
}

// Wrap seals an owner's key with the first of the keys, and returns that one's ID.
func (ks Keys) Wrap(owner string, key Key) (id string, sealed []byte, err error) {
	sealed, err = ks[0].Seal("key of "+owner, key[:])
	return ks[0].ID(), sealed, err
}

// Unwrap reverses Wrap.
func (ks Keys) Unwrap(owner, id string, sealed []byte) (Key, error) {
	i := ks.index(id)
	if i < 0 {
		return Key{}, fmt.Errorf("the key %s is not among the portal's: add it to STACKYARD_KEY or the key file, and restart", id)
	}
	var key []byte
	if err := ks[i].Open("key of "+owner, sealed, &key); err != nil {
		return Key{}, err
	}
	if len(key) != keySize {
		return Key{}, fmt.Errorf("the stored key of %s is damaged", owner)
	}
	return Key(key), nil
}
