package engine

import (
	"context"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource/config"
	"github.com/samber/lo"

	"github.com/stackyard-dev/stackyard/internal/program"
	"github.com/stackyard-dev/stackyard/internal/secrecy"
)

// values is config in memory. Its secrets are only base64-encoded, so that values from under different keys can be
// merged, and checked before a new stack has a key. A secret nested in an object stays nested.
type values config.Map

var inMemory = config.Base64Crypter

// addStored decrypts a stored value and adds it.
func (v values) addStored(key config.Key, stored config.Value, decrypter config.Decrypter) error {
	if stored.Secure() {
		var err error
		if stored, err = stored.Copy(decrypter, inMemory); err != nil {
			return err
		}
	}
	v[key] = stored
	return nil
}

// set adds a plain value.
func (v values) set(key config.Key, value program.Value) {
	switch {
	case value.Secret:
		// Encoding cannot fail.
		encoded, _ := inMemory.EncryptValue(context.Background(), value.Text)
		v[key] = config.NewSecureValue(encoded)
	case value.Object:
		v[key] = config.NewObjectValue(value.Text)
	default:
		v[key] = config.NewTypedValue(value.Text, config.TypeString)
	}
}

func (v values) plain() (program.Config, error) {
	plain := program.Config{}
	for key, value := range v {
		text, err := value.Value(inMemory)
		if err != nil {
			return nil, err
		}
		plain[key] = program.Value{Text: text, Secret: value.Secure(), Object: value.Object()}
	}
	return plain, nil
}

// hide masks the secrets in all output. Pulumi masks only whole values, and only once it runs. It also misses the last
// update's secrets, which may remain in an ID or in a property that its provider did not mark.
func (v values) hide() { v.secrets().Hide() }

func (v values) secrets() (set secrecy.Set) {
	for _, value := range v {
		if secrets, err := value.SecureValues(inMemory); err == nil {
			set = append(set, secrecy.OfConfig(lo.Without(secrets, program.Unknown)...)...)
		}
	}
	return set
}

// encrypt encrypts the secrets.
func (v values) encrypt(encrypter config.Encrypter) (config.Map, error) {
	encrypted := config.Map{}
	for key, value := range v {
		if value.Secure() {
			var err error
			if value, err = value.Copy(inMemory, encrypter); err != nil {
				return nil, err
			}
		}
		encrypted[key] = value
	}
	return encrypted, nil
}
