package secrecy

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestURLs(t *testing.T) {
	for _, c := range []struct {
		address, stripped string
		secrets           []string
	}{
		{"s3://state?region=b&endpoint=a", "s3://state?region=b&endpoint=a", nil},
		{"postgres://ann:p%40ss@db/state", "postgres://db/state", []string{"p@ss"}},
		{"postgres://db/state?sslmode=require&sslpassword=one&Password=two", "postgres://db/state?sslmode=require", []string{"one", "two"}},
		{"azblob://state?sig=signed&storage_account=a", "azblob://state?storage_account=a", []string{"signed"}},
		{"postgres://ann:pass word@db/%", "invalid", nil},
	} {
		assert.Equal(t, c.stripped, Strip(c.address))
		assert.ElementsMatch(t, c.secrets, InURL(c.address), c.address)
	}
}

func TestVariables(t *testing.T) {
	for name, secret := range map[string]bool{
		"ARM_ACCESS_KEY": true, "AWS_SECRET_ACCESS_KEY": true, "PGPASSWORD": true, "ci_token": true,
		"API_TOKEN_PROD": true, "SECRET_KEY_BASE": true, "DB_PASSWORD_RO": true, "VAULT_SECRET_ID": true, "TOKEN2": true,
		"AWS_REGION": false, "SECRETS_NAMESPACE": false, "AWS_ACCESS_KEY_ID": false, "SECRET_NAME": false, "TOKENIZER": false,
		"AWS_WEB_IDENTITY_TOKEN_FILE": false,
	} {
		assert.Equal(t, secret, IsVariable(name), name)
	}
}
