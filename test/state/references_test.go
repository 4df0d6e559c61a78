package state_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/stackyard-dev/stackyard/internal/state/statetest"
	"github.com/stackyard-dev/stackyard/internal/testkit"
)

// writeReader puts a program in the folder "reader" that passes on the outputs of another stack.
func writeReader(m *testkit.Machine, stack string, names ...string) {
	manifest := "name: reader\nruntime: yaml\nresources:\n" +
		"  other: {type: pulumi:pulumi:StackReference, properties: {name: " + stack + "}}\noutputs:\n"
	for _, name := range names {
		manifest += "  " + name + `: ${other.outputs["` + name + `"]}` + "\n"
	}
	m.Write("reader", testkit.Files{"Pulumi.yaml": manifest})
}

func TestReferenceOpensAnotherGeneratedKey(t *testing.T) {
	t.Parallel()
	m := machineWith(t, app)
	m.Up("app", givePassword...)
	writeReader(m, "organization/app/dev", "greeting", "password")
	assert.Equal(t, "[secret]", m.Up("reader").Outputs["password"])
	assert.Equal(t, appOutputs, outputs(t, m, "reader/dev"))
	assert.Len(t, keyFiles(t, m), 2)
	m.RequireNowhere(password, m.Home)
}

func TestReferenceWithoutThePassphraseGivesPlainOutputs(t *testing.T) {
	t.Parallel()
	m := sharedMachine(t, app)
	m.Up("app", givePassword...)
	writeReader(m, "organization/app/dev", "greeting")

	m.Env["PULUMI_CONFIG_PASSPHRASE"] = "the reader's own"
	report := m.Up("reader")
	assert.Equal(t, map[string]any{"greeting": "hello"}, report.Outputs)
}

func TestReferenceToAMissingStackIsNamed(t *testing.T) {
	t.Parallel()
	m := testkit.New(t)
	writeReader(m, "organization/app/dev", "greeting")
	assert.Contains(t, m.Fail("up", "reader", "-s", "dev", "--yes"), `unknown stack "organization/app/dev"`)
	assert.Empty(t, storedState(t, m))
}

func TestReferenceOnCloudOpensServiceSecrets(t *testing.T) {
	t.Parallel()
	m, cloud := cloudMachine(t, app)
	m.Up("app", givePassword...)
	writeReader(m, "tester/app/dev", "greeting", "password")
	assert.Equal(t, appOutputs, m.Up("reader", "--show-secrets").Outputs)
	assert.NotContains(t, cloud.Stored("tester/reader/dev"), password)
}

func TestASecretThatCannotBeDecryptedIsNotDeployed(t *testing.T) {
	t.Parallel()
	m := sharedMachine(t, app)
	m.Up("app", givePassword...)
	m.Env["PULUMI_CONFIG_PASSPHRASE"] = "the reader's own"
	reader := "name: reader\nruntime: yaml\nresources:\n  other: {type: pulumi:pulumi:StackReference, properties: {name: organization/app/dev}}\n"
	for _, use := range []string{
		`  db: {type: probe:index:Server, properties: {value: 'URL=${other.outputs["password"]}'}}`,
		`  db: {type: probe:index:Server, properties: {value: {fn::toBase64: 'u:${other.outputs["password"]}'}}}`,
		`outputs: {password: '${other.outputs["password"]}'}`,
	} {
		m.Write("reader", testkit.Files{"Pulumi.yaml": reader + use})
		assert.Contains(t, m.Fail("up", "reader", "-s", "dev", "--yes"), "uses a secret of a referenced stack, which cannot be decrypted")
	}
	assert.Empty(t, m.Servers())
}

func TestAPartOfASecretThatCannotBeDecryptedIsNotDeployed(t *testing.T) {
	t.Parallel()
	m := sharedMachine(t, "name: app\nruntime: nodejs")
	m.Write("app", testkit.Files{"index.js": `
const { secret } = require("@pulumi/pulumi");
exports.url = secret("postgres://app:hush@db.test/orders");
exports.login = secret({ user: { name: "app" } });
exports.db = { host: "db.test", password: secret("hush") };`})
	m.Up("app")
	m.Env["PULUMI_CONFIG_PASSPHRASE"] = "the reader's own"
	inNode := func(value string) testkit.Files {
		return testkit.Files{"Pulumi.yaml": "name: reader\nruntime: nodejs", "index.js": `
const pulumi = require("@pulumi/pulumi");
const other = new pulumi.StackReference("organization/app/dev");
const login = other.requireOutput("login");
exports.value = new pulumi.CustomResource("probe:index:Server", "db", { value: ` + value + ` }).value;`}
	}
	for _, reader := range []testkit.Files{
		inNode(`login`),
		inNode(`pulumi.concat("URL=", other.getOutput("url"))`),
		inNode(`pulumi.jsonStringify(other.getOutput("db"))`),
		inNode(`login.user.name`),
		inNode(`other.outputs.apply((all) => "USER=" + all.login.user.name.toUpperCase())`),
		inNode(`login.apply((it) => (it.admin ? "yes" : "no"))`),
		{"Pulumi.yaml": "name: reader\nruntime: python", "__main__.py": `import pulumi, urllib.parse
url = pulumi.StackReference("organization/app/dev").require_output("url")
pulumi.CustomResource("probe:index:Server", "db", {"value": url.apply(lambda it: urllib.parse.urlparse(it).hostname)})`},
	} {
		m.Write("reader", reader)
		assert.Contains(t, m.Fail("up", "reader", "-s", "dev", "--yes"), "uses a secret of a referenced stack, which cannot be decrypted")
	}
	assert.Empty(t, m.Servers())

	m.Write("reader", inNode(`pulumi.all([other.getOutput("db").host, other.outputs]).apply(([host, all]) => host + " " + all.db.host)`))
	assert.Equal(t, "db.test db.test", m.Up("reader", "--show-secrets").Outputs["value"])
}

func TestManyReferencesAtOnceOnPostgres(t *testing.T) {
	t.Parallel()
	m := quickMachine(t, plain)
	useBackend(m, statetest.Postgres(t))
	m.Up("app")
	reader := "name: app\nruntime: yaml\nresources:\n"
	for i := range 64 {
		reader += fmt.Sprintf("  r%d: {type: pulumi:pulumi:StackReference, properties: {name: organization/app/dev}}\n", i)
	}
	m.Write("app", testkit.Files{"Pulumi.yaml": reader + "outputs: {note: '${r63.outputs.note}'}"})
	// The driver's pool has two connections for each of these.
	m.Env["GOMAXPROCS"], m.Env["STACKYARD_MAX_RUN_TIME"] = "1", "3m"
	assert.Equal(t, "text", m.Do("preview", "app", "-s", "dev", "--parallel", "64", "--allow-empty").Outputs["note"])
}
