package secrecy

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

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

func TestConfigKeys(t *testing.T) {
	for words, secret := range map[string]bool{
		"db password": true, "api key": true, "admin pass": true, "connection string": true,
		"password length": false, "bypass": false, "sort key": false,
	} {
		assert.Equal(t, secret, IsConfigKey(strings.Fields(words)), words)
	}
}
