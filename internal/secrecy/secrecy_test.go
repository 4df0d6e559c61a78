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
		{"postgres://ann:p%40ss@db/state", "postgres://db/state", []string{"p%40ss", "p@ss"}},
		{"postgres://db/state?sslmode=require&sslpassword=one&Password=two", "postgres://db/state?sslmode=require", []string{"one", "two"}},
		{"azblob://state?sig=signed&storage_account=a", "azblob://state?storage_account=a", []string{"signed"}},
		{"postgres://ann:pass word@db/%", "invalid", []string{"pass word"}},
		{"postgres://ann:pa#ss/word@db/state?password=two", "invalid", []string{"pa#ss/word", "two"}},
		{"postgres://ann:p@ss@db/state?owner=a@b", "postgres://db/state?owner=a%40b", []string{"p@ss"}},
		{"https://host/blob?sig=a%2Bb%3D#part", "https://host/blob#part", []string{"a%2Bb%3D", "a+b="}},
		{"https://a-token-in-place-of-a-user@host/repo.git", "https://host/repo.git", []string{"a-token-in-place-of-a-user"}},
		{"https://annabel@host/repo.git", "https://host/repo.git", nil},
		{"https://host:8443/@scope/package", "https://host:8443/@scope/package", nil},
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
		"API_KEY_PROD": true, "DB_PASS": true, "MYSQL_PWD": true, "GOOGLE_CREDENTIALS": true, "AZURE_STORAGE_CONNECTION_STRING": true,
		"AWS_WEB_IDENTITY_TOKEN_FILE": false, "PWD": false, "OLDPWD": false, "PROXY_BYPASS": false, "PASSWORD_POLICY": false,
		"TOKEN_AUTH_ENABLED": false, "GOOGLE_APPLICATION_CREDENTIALS": false,
	} {
		assert.Equal(t, secret, IsVariable(name), name)
	}
}
