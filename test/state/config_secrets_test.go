package state_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/stackyard-dev/stackyard/internal/testkit"
)

func TestDeclaredSecretIsEncryptedHoweverItIsGiven(t *testing.T) {
	t.Parallel()
	manifest := strings.ReplaceAll(echo("flag", "configFile", "stackFile", "fallback"), "default: default", "secret: true, default: "+password+"-0")
	m := machineWith(t, manifest+"resources:\n  note: {type: pulumi:index:Stash, properties: {input: '${flag} ${fallback}'}}\n")
	m.Write(".", testkit.Files{
		"extra.yaml":          settings(password+"-2", "configFile"),
		"app/Pulumi.dev.yaml": settings(password+"-3", "stackFile"),
	})
	printed := m.Run("up", "app", "-s", "dev", "--yes", "--diff", "-c", "flag="+password+"-1", "--config-file", "extra.yaml").String()
	printed += m.Run("refresh", "-s", "app/dev", "--yes", "--diff").String()
	assert.Equal(t, map[string]any{
		"fallback": password + "-0", "flag": password + "-1", "configFile": password + "-2", "stackFile": password + "-3",
	}, outputs(t, m, "app/dev"))
	printed += m.Run("destroy", "-s", "app/dev", "--yes", "--diff").String()
	assert.NotContains(t, printed, password)
	m.RequireNowhere(password, m.Env["HOME"])
}

func TestNewValueOfASecretStaysSecret(t *testing.T) {
	t.Parallel()
	m := machineWith(t, echo("token"))
	m.Up("app", "--secret", "token=first")
	assert.Equal(t, "[secret]", m.Up("app", "-c", "token="+password).Outputs["token"])
	m.RequireNowhere(password, m.Home)
	assert.Equal(t, "public", m.Up("app", "--unset", "token", "-c", "token=public").Outputs["token"])
}

// A refresh does not run the program, but it keeps what it is given.
func TestDeclaredSecretGivenToARefreshIsEncrypted(t *testing.T) {
	t.Parallel()
	m := machineWith(t, plain)
	m.Up("app")
	m.Write("app", testkit.Files{"Pulumi.yaml": app})
	m.Do("refresh", "app", "-s", "dev", "--skip-preview", "-c", "password="+password)
	m.RequireNowhere(password, m.Home)
	assert.Equal(t, appOutputs, m.Up("app", "--show-secrets").Outputs)
}

func TestConfigFileOfAnotherStackIsEncryptedAnew(t *testing.T) {
	t.Parallel()
	m := sharedMachine(t, app)
	m.Pulumi("app", "stack", "init", "prod")
	m.Pulumi("app", "config", "set", "--secret", "password", password)
	m.Up("app", "--config-file", "app/Pulumi.prod.yaml")
	assert.Equal(t, appOutputs, m.Up("app", "--show-secrets").Outputs)
}

func TestACredentialInTheEnvironmentIsSecretInAnOutput(t *testing.T) {
	t.Parallel()
	m := machineWith(t, "name: app\nruntime: yaml\noutputs: {url: {fn::readFile: url}, region: {fn::readFile: region}}")
	m.Write("app", testkit.Files{"url": "postgres://admin:" + password + "@db", "region": "eu-west-1"})
	m.Env["PGPASSWORD"], m.Env["AWS_REGION"] = password, "eu-west-1"
	assert.Equal(t, map[string]any{"url": "[secret]", "region": "eu-west-1"}, m.Up("app").Outputs)
	m.RequireNowhere(password, m.Home)
}
