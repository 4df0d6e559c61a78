package state_test

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stackyard-dev/stackyard/internal/testkit"
)

func TestCloudStackFromCreateToDestroy(t *testing.T) {
	t.Parallel()
	m, cloud := cloudMachine(t, app)
	created := m.Do(append([]string{"up", "app", "-s", "dev"}, givePassword...)...)
	assert.Equal(t, map[string]int{"create": 2}, created.Changes)
	assert.Equal(t, map[string]any{"greeting": "hello", "password": "[secret]"}, created.Outputs)
	assert.NotContains(t, created.Log+cloud.Stored("tester/app/dev"), password)
	assert.Contains(t, cloud.Stored("tester/app/dev"), `"type":"service"`)
	assert.NoDirExists(t, filepath.Join(m.Home, "keys"))

	m.Pulumi("app", "config", "refresh", "-s", "dev", "--force")
	m.Pulumi("app", "preview", "-s", "dev", "--expect-no-changes")
	assert.Equal(t, appOutputs, stockOutputs(t, m, "dev"))

	require.NoError(t, os.Remove(m.Path("app", "Pulumi.dev.yaml")))
	assert.Equal(t, map[string]int{"same": 2}, m.Up("app").Changes)
	assert.Equal(t, map[string]int{"same": 1, "update": 1}, m.Do("preview", "app", "-s", "dev", "-c", "greeting=hi").Changes)
	assert.Equal(t, []listedStack{{"app", "dev", m.Path("app"), 3}}, listStacks(t, m))

	require.NoError(t, os.RemoveAll(m.Path("app")))
	assert.Equal(t, map[string]int{"same": 2}, m.Do("refresh", "-s", "app/dev").Changes)
	assert.Equal(t, map[string]int{"same": 2}, m.Do("refresh", "-s", "app/dev", "--preview-only").Changes)
	assert.Equal(t, map[string]int{"delete": 2}, m.Do("destroy", "-s", "app/dev", "--preview-only").Changes)
	assert.Equal(t, appOutputs, outputs(t, m, "tester/app/dev"))
	assert.Equal(t, map[string]int{"delete": 2}, m.Do("destroy", "-s", "app/dev").Changes)
	assert.Empty(t, outputs(t, m, "app/dev"))
}

func TestWeOpenAStockCloudStackOfAnOrganization(t *testing.T) {
	t.Parallel()
	m, cloud := cloudMachine(t, app)
	stockDeploy(m, "acme/dev")
	report := m.Do("up", "app", "-s", "acme/dev", "--expect-no-changes", "--show-secrets")
	assert.Equal(t, appOutputs, report.Outputs)
	assert.Equal(t, []string{"acme/app/dev"}, cloud.Stacks())

	require.NoError(t, os.RemoveAll(m.Path("app")))
	assert.Equal(t, map[string]int{"delete": 2}, m.Do("destroy", "./app", "-s", "acme/app/dev").Changes)
}

func TestCloudStackMayUseAPassphrase(t *testing.T) {
	t.Parallel()
	m, cloud := cloudMachine(t, app)
	m.Env["PULUMI_CONFIG_PASSPHRASE"] = passphrase
	m.Up("app", append([]string{"--secrets-provider", "passphrase"}, givePassword...)...)
	assert.Contains(t, cloud.Stored("tester/app/dev"), `"type":"passphrase"`)
	assert.Equal(t, appOutputs, stockOutputs(t, m, "dev"))
}

func TestCloudConflictAndUnlock(t *testing.T) {
	t.Parallel()
	gate := testkit.NewGate(t)
	m, _ := cloudMachine(t, gated(gate))
	m.Pulumi("app", "stack", "init", "dev")
	assert.Contains(t, m.Run("unlock", "-s", "app/dev").Stdout, "was not locked")

	killAtGate(t, m, gate, m.Command("up", "app", "-s", "dev", "--skip-preview"))
	requireOneError(t, m.FailUp("app"), "is locked", "stackyard unlock -s tester/app/dev")
	assert.Contains(t, m.Run("unlock", "-s", "tester/app/dev").Stdout, "Unlocked")
	assert.Contains(t, m.Run("unlock", "-s", "app/dev").Stdout, "was not locked")
	discardSlow(m)
	assert.Equal(t, 1, m.Up("app").Changes["create"])
}

func TestCloudNeedsALogin(t *testing.T) {
	t.Parallel()
	m, cloud := cloudMachine(t, plain)
	delete(m.Env, "PULUMI_ACCESS_TOKEN")
	requireOneError(t, m.FailUp("app"), "not logged in to "+cloud.URL, "PULUMI_ACCESS_TOKEN")

	m.Env["PULUMI_ACCESS_TOKEN"] = "pul-expired"
	printed := m.FailUp("app")
	requireOneError(t, printed, "access token")
	assert.NotContains(t, printed, "pul-expired")
	assert.Empty(t, cloud.Stacks())
}

func TestCloudFollowsTheStockLogin(t *testing.T) {
	t.Parallel()
	m, cloud := cloudMachine(t, plain)
	m.Pulumi("app", "login", cloud.URL)
	delete(m.Env, "PULUMI_ACCESS_TOKEN")
	delete(m.Env, "PULUMI_BACKEND_URL")
	m.Up("app")
	assert.Equal(t, []string{"tester/app/dev"}, cloud.Stacks())
}

func TestMissingParameterLeavesNoCloudStack(t *testing.T) {
	t.Parallel()
	m, cloud := cloudMachine(t, app)
	requireOneError(t, m.FailUp("app"), "password (secret)")
	assert.Empty(t, cloud.Stacks())
}

func TestCloudTokenIsNotStored(t *testing.T) {
	t.Parallel()
	m, _ := cloudMachine(t, plain)
	m.Env["TMPDIR"] = t.TempDir()
	m.Up("app")
	for _, folder := range []string{m.Env["HOME"], m.Env["TMPDIR"]} {
		for path, content := range testkit.ReadTree(t, folder) {
			assert.NotContains(t, content, m.Env["PULUMI_ACCESS_TOKEN"], path)
		}
	}
	delete(m.Env, "PULUMI_ACCESS_TOKEN")
	requireOneError(t, m.FailUp("app"), "not logged in")
}

func TestPluginsGetTheCloudLogin(t *testing.T) {
	t.Parallel()
	m, cloud := cloudMachine(t, oneServer)
	m.Pulumi("app", "login", cloud.URL)
	token := m.Env["PULUMI_ACCESS_TOKEN"]
	delete(m.Env, "PULUMI_ACCESS_TOKEN")
	seen := m.Path("seen")
	m.Write("tools", testkit.Files{"pulumi-resource-probe": fmt.Sprintf("#!/bin/sh\necho $PULUMI_API $PULUMI_ACCESS_TOKEN >%s\nexec %s \"$@\"",
		seen, testkit.Tool(t, "plugins", "pulumi-resource-probe"))})
	require.NoError(t, os.Chmod(m.Path("tools", "pulumi-resource-probe"), 0o700))
	m.Env["PATH"] = m.Path("tools") + ":" + m.Env["PATH"]
	m.Up("app")
	assert.Equal(t, cloud.URL+" "+token+"\n", testkit.Read(t, seen))
}
