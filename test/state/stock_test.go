package state_test

import (
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stackyard-dev/stackyard/internal/testkit"
)

func TestStockCLIOpensOurStackWithTheGeneratedKey(t *testing.T) {
	t.Parallel()
	m := machineWith(t, app)
	log := m.Up("app", "-c", "greeting=hi", "--secret", "password="+password, "-m", "the first").Log

	keys := keyFiles(t, m)
	require.Len(t, keys, 1)
	assert.Contains(t, log, keys[0])
	info, err := os.Stat(keys[0])
	require.NoError(t, err)
	assert.Equal(t, os.FileMode(0o600), info.Mode())

	m.AddOfficialHosts()
	m.Env["PULUMI_CONFIG_PASSPHRASE_FILE"] = keys[0]
	assert.Equal(t, map[string]any{"greeting": "hi", "password": password}, stockOutputs(t, m, "dev"))

	type entry struct {
		Kind, Message, Result string
		ResourceChanges       map[string]int
	}
	history := testkit.Decode[[]entry](t, m.Pulumi("app", "stack", "history", "-s", "dev", "--json"))
	assert.Equal(t, []entry{{"update", "the first", "succeeded", map[string]int{"create": 2}}}, history)

	m.Pulumi("app", "config", "refresh", "-s", "dev", "--force")
	assert.Contains(t, testkit.Read(t, m.Path("app", "Pulumi.dev.yaml")), "app:greeting: hi")
	m.Pulumi("app", "preview", "-s", "dev", "--expect-no-changes")
	assert.NotContains(t, m.Up("app", "--expect-no-changes").Log, "warning")
}

func TestWeOpenAStockStackWithNestedSecureConfig(t *testing.T) {
	t.Parallel()
	m := sharedMachine(t, `name: app
runtime: yaml
config:
  db: {type: object}
resources:
  note: {type: pulumi:index:Stash, properties: {input: "${db}"}}
outputs:
  db: ${db}
`)
	m.Pulumi("app", "stack", "init", "dev")
	m.Pulumi("app", "config", "set-all", "--path", "--plaintext", "db.user=admin", "--secret", "db.password="+password)
	stockUp(m, "dev")
	source := testkit.ReadTree(t, m.Path("app"))

	report := m.Up("app", "--expect-no-changes")
	assert.Equal(t, map[string]int{"same": 2}, report.Changes)
	assert.Equal(t, map[string]any{"db": map[string]any{"user": "admin", "password": password}}, outputs(t, m, "app/dev"))
	assert.Equal(t, source, testkit.ReadTree(t, m.Path("app")))
	m.RequireNowhere(password, m.Home)

	// Only the one field is secret in our history, as it was in the file.
	require.NoError(t, os.WriteFile(m.Path("app", "Pulumi.dev.yaml"), regexp.MustCompile(`(?m)^encryptionsalt.*\n`).Find([]byte(source["Pulumi.dev.yaml"])), 0o600))
	m.Pulumi("app", "config", "refresh", "--force")
	assert.Regexp(t, `password:\s+secure: \S+\s+user: admin`, testkit.Read(t, m.Path("app", "Pulumi.dev.yaml")))
}

// Where the stack file has no salt, Pulumi's CLI makes one and encrypts the state anew.
func TestGeneratedKeyAndKeptSecretsOutliveANewSalt(t *testing.T) {
	t.Parallel()
	m := machineWith(t, app)
	m.Up("app", givePassword...)
	m.Write("app", testkit.Files{"Pulumi.dev.yaml": "config:\n  greeting: hello\n"})
	before := m.State("app/dev").SecretsProviders

	m.AddOfficialHosts()
	m.Env["PULUMI_CONFIG_PASSPHRASE_FILE"] = keyFiles(t, m)[0]
	m.Pulumi("app", "config", "set", "-s", "dev", "--secret", "password", "another")
	stockUp(m, "dev")
	require.NotEqual(t, before, m.State("app/dev").SecretsProviders)

	delete(m.Env, "PULUMI_CONFIG_PASSPHRASE_FILE")
	require.NoError(t, os.Remove(m.Path("app", "Pulumi.dev.yaml")))
	assert.Equal(t, appOutputs, m.Up("app", "--show-secrets", "--take-over").Outputs)
}

func TestCompressedCheckpointsPassBothWays(t *testing.T) {
	t.Parallel()
	for variable, extension := range map[string]string{"PULUMI_DIY_BACKEND_GZIP": ".gz", "PULUMI_DIY_BACKEND_ZSTD": ".zst"} {
		t.Run(extension, func(t *testing.T) {
			t.Parallel()
			m := sharedMachine(t, app)
			m.Env[variable] = "true"
			checkpoint := filepath.Join(m.Home, "state", ".pulumi", "stacks", "app", "dev.json")
			m.Up("app", givePassword...)
			require.FileExists(t, checkpoint+extension)
			m.Pulumi("app", "config", "refresh", "-s", "dev", "--force")
			m.Pulumi("app", "up", "-s", "dev", "--yes", "--skip-preview", "--expect-no-changes")

			delete(m.Env, variable)
			assert.Equal(t, map[string]int{"same": 1, "update": 1}, m.Up("app", "-c", "greeting=hi").Changes)
			assert.NoFileExists(t, checkpoint+extension)
			assert.Equal(t, "hi", stockOutputs(t, m, "dev")["greeting"])
		})
	}
}

func TestACleanRunLeavesOnlyPulumisFilesAndABookmark(t *testing.T) {
	t.Parallel()
	layout := func(m *testkit.Machine) []string {
		var paths []string
		for path := range maps.Keys(storedState(t, m)) {
			paths = append(paths, nanoseconds.ReplaceAllString(strings.TrimSuffix(path, ".attrs"), "TIME"))
		}
		slices.Sort(paths)
		return slices.Compact(paths)
	}
	ours, stock := sharedMachine(t, plain), sharedMachine(t, plain)
	ours.Env["TMPDIR"] = t.TempDir()
	ours.Do("up", "app", "-s", "dev")
	stock.Pulumi("app", "stack", "init", "dev")
	stock.Pulumi("app", "stack", "tag", "set", "team", "a")
	stockUp(stock, "dev")

	assert.ElementsMatch(t, append(layout(stock), ".pulumi/history/app/dev/dev-bookmark"), layout(ours))
	assert.Empty(t, testkit.ReadTree(t, ours.Env["TMPDIR"]))
	assert.ElementsMatch(t, []string{"Pulumi.yaml", "Pulumi.dev.yaml"}, slices.Collect(maps.Keys(testkit.ReadTree(t, ours.Path("app")))))
}
