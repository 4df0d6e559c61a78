package state_test

import (
	"maps"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stackyard-dev/stackyard/internal/state/statetest"
	"github.com/stackyard-dev/stackyard/internal/testkit"
)

func TestPassphraseComesFromAVariableOrAFile(t *testing.T) {
	t.Parallel()
	m := sharedMachine(t, app)
	m.Up("app", givePassword...)
	assert.Empty(t, keyFiles(t, m))

	delete(m.Env, "PULUMI_CONFIG_PASSPHRASE")
	m.Write(".", testkit.Files{"phrase": passphrase + "\r\n"})
	m.Env["PULUMI_CONFIG_PASSPHRASE_FILE"] = m.Path("phrase")
	assert.Equal(t, appOutputs, outputs(t, m, "app/dev"))
}

func TestWrongOrMissingPassphraseChangesNothing(t *testing.T) {
	t.Parallel()
	m := sharedMachine(t, app)
	m.Up("app", givePassword...)
	before := storedState(t, m)

	m.Env["PULUMI_CONFIG_PASSPHRASE"] = "wrong"
	requireOneError(t, m.FailUp("app", "-c", "greeting=hi"), "app/dev", "incorrect passphrase")
	requireOneError(t, m.Fail("outputs", "-s", "app/dev", "--show-secrets"), "incorrect passphrase")

	delete(m.Env, "PULUMI_CONFIG_PASSPHRASE")
	requireOneError(t, m.Fail("destroy", "-s", "app/dev", "--yes"), "no passphrase", "PULUMI_CONFIG_PASSPHRASE")
	assert.JSONEq(t, `{"greeting": "hello", "password": "[secret]"}`, m.Run("outputs", "-s", "app/dev", "--json").Stdout)

	m.Env["PULUMI_CONFIG_PASSPHRASE_FILE"] = m.Path("absent")
	requireOneError(t, m.FailUp("app"), "passphrase file", m.Path("absent"))

	assert.Equal(t, before, storedState(t, m))
	assert.Empty(t, keyFiles(t, m))
}

func TestGeneratedKeyWinsOverAnotherStacksPassphrase(t *testing.T) {
	t.Parallel()
	m := machineWith(t, app)
	m.Up("app", givePassword...)
	m.Env["PULUMI_CONFIG_PASSPHRASE"] = passphrase
	assert.Equal(t, appOutputs, outputs(t, m, "app/dev"))
}

func TestKMSProviderIsRecoveredFromState(t *testing.T) {
	t.Parallel()
	for name, serve := range map[string]func(testing.TB) statetest.Service{"vault": statetest.Vault, "aws": statetest.AWSKMS} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			m, kms := machineWith(t, app), serve(t)
			m.AddOfficialHosts()
			maps.Copy(m.Env, kms.Env)
			m.Up("app", append([]string{"--secrets-provider", kms.URL}, givePassword...)...)
			m.Pulumi("app", "config", "refresh", "-s", "dev", "--force")
			m.Pulumi("app", "preview", "-s", "dev", "--expect-no-changes")

			require.NoError(t, os.Remove(m.Path("app", "Pulumi.dev.yaml")))
			assert.Equal(t, appOutputs, m.Up("app", "--expect-no-changes", "--show-secrets").Outputs)
			assert.Contains(t, string(m.State("app/dev").SecretsProviders.State), kms.URL)
			assert.Empty(t, keyFiles(t, m))
			m.RequireNowhere(password, m.Home)
		})
	}
}

func TestStockKMSStackOpensOnlyWithAccessToItsKey(t *testing.T) {
	t.Parallel()
	m, vault := machineWith(t, app), statetest.Vault(t)
	m.AddOfficialHosts()
	maps.Copy(m.Env, vault.Env)
	stockDeploy(m, "dev", "--secrets-provider", vault.URL)
	assert.Equal(t, map[string]int{"same": 2}, m.Do("refresh", "-s", "app/dev", "--skip-preview").Changes)
	assert.Equal(t, appOutputs, m.Up("app", "--expect-no-changes", "--show-secrets").Outputs)

	before := storedState(t, m)
	m.Env["VAULT_TOKEN"] = "revoked"
	requireOneError(t, m.FailUp("app"), "secrets of stack app/dev", "permission denied")
	assert.Equal(t, before, storedState(t, m))
}

func TestUnknownSecretsProviderLeavesNoStack(t *testing.T) {
	t.Parallel()
	m := machineWith(t, plain)
	requireOneError(t, m.FailUp("app", "--secrets-provider", "valut://key"), `unknown secrets provider "valut"`, "hashivault")
	assert.Empty(t, storedState(t, m))
}
