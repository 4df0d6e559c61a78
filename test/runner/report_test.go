package runner_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/samber/lo"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stackyard-dev/stackyard/internal/run"
	"github.com/stackyard-dev/stackyard/internal/testkit"
)

func (e ended) detail(t *testing.T, name string) run.ResourceDetail {
	t.Helper()
	res, has := lo.Find(e.Resources, func(res run.Resource) bool { return res.Name == name })
	require.True(t, has, name)
	return e.Details[res.URN]
}

func TestDetailsAreSmallAndHoldNoSecret(t *testing.T) {
	t.Parallel()
	s := newServer(t, testkit.Merge(site, testkit.Files{"key.txt": "is hunter-one"}, program(`config:
	password: {type: string, secret: true}
resources:
	db:
		type: probe:index:Thing
		properties: {path: key.txt, value: {login: "${password}", __note: ours, port: 5432}}
		options: {protect: true, version: 9.0.0}
	long: {type: probe:index:Thing, properties: {value: `+strings.Repeat("x", 100_000)+`}}
	shop: {type: stackyard:index:Program, properties: {source: ./site, config: {text: hello}}}`)))
	created := s.do(s.spec(run.Up, "password:=hunter-one"))
	// The repair is not given the secret, and learns it from the stack.
	for _, got := range []ended{created, s.do(s.spec(run.Repair))} {
		assert.Len(t, got.Details, len(got.Resources))
		db := got.detail(t, "db")
		assert.Equal(t, map[string]any{"path": "key.txt", "value": map[string]any{"login": run.SecretText, "port": 5432.0}}, db.Inputs)
		assert.Equal(t, "is [secret]", db.Outputs["pathText"])
		assert.Equal(t, []any{"probe", "9.0.0", true}, []any{db.Provider, db.ProviderVersion, db.Protected})
		assert.Empty(t, got.detail(t, "shop").Provider)
		assert.Equal(t, "hello", got.detail(t, "page").Inputs["content"])
		assert.Less(t, len(lo.Must(json.Marshal(got.Details))), 10_000)
	}
}

func TestWarningsAreGivenOnceEach(t *testing.T) {
	t.Parallel()
	s := newServer(t, jsProgram(`
const db = new pulumi.CustomResource("probe:index:Thing", "db", {});
for (const _ of [1, 2]) pulumi.log.warn("weak: " + config.require("password"), db);
db.urn.apply(() => { for (let i = 0; i < config.getNumber("more"); i++) pulumi.log.warn("number " + i); });`))
	s.Write("pack", testkit.Files{"PulumiPolicy.yaml": "runtime: nodejs", "package.json": `{"name": "pack", "version": "1.0.0"}`, "index.js": `
new (require("@pulumi/policy").PolicyPack)("pack", { policies: [{
  name: "tagged", description: "", enforcementLevel: "advisory",
  validateResource: (args, report) => { if (args.name === "db") report("it has no owner"); },
}] });`})
	spec := s.within(s.plan("password:=hunter-one").bounds(), run.Up, "password:=hunter-one")
	spec.Options.PolicyPacks, spec.Unset = []run.PolicyPack{{Path: s.Path("pack")}}, []string{"absent"}
	got := s.do(spec)
	db := got.Resources[0].URN
	require.Len(t, got.Warnings, 3)
	assert.Contains(t, got.Warnings[0].Text, "no kept value of absent")
	assert.ElementsMatch(t, []run.Warning{{Text: "weak: [secret]", URN: db}, {Text: "it has no owner", URN: db, Policy: "tagged"}}, got.Warnings[1:])
	assert.Equal(t, 3, lo.CountBy(got.events, func(event run.Event) bool { return event.Severity == "warning" }))

	assert.Len(t, s.do(s.spec(run.Preview, "password:=hunter-one", "more=150")).Warnings, 101)
}

func TestChangesShowWhereValuesDiffer(t *testing.T) {
	t.Parallel()
	onEachBackend(t, program(`config:
	text: {type: string}
	password: {type: string, secret: true}
resources:
	thing: {type: probe:index:Thing, properties: {value: "${text}"}}
outputs:
	url: postgres://app:${password}@db
	steady: {fn::secret: same}
	where: ${thing.where}`), func(t *testing.T, s *server) {
		filler := strings.Repeat("é", 1000)
		s.do(s.spec(run.Up, "text="+filler+"one"+filler, "password:=hunter-one"))
		config := []string{"text=" + filler + "two" + filler, "password:=hunter-two"}
		for _, got := range []ended{s.plan(config...), s.do(s.spec(run.Up, config...))} {
			diff := got.step(t, "thing").Diffs[0]
			assert.Regexp(t, "^…é{100}oneé{397}…$", *diff.Old)
			assert.Regexp(t, "^…é{100}twoé{397}…$", *diff.New)
			assert.Equal(t, []run.Diff{{Path: "url", Old: new(run.SecretText), New: new(run.SecretText)}}, got.OutputChanges)
		}
	})
}

func TestTheDefaultsOfAProviderWithUnknownSettingsAreUnknown(t *testing.T) {
	t.Parallel()
	s := newServer(t, program(`config:
	region: {type: string}
resources:
	server: {type: probe:index:Thing, properties: {value: "${region}"}}
	inside: {type: pulumi:providers:probe, properties: {region: "${server.late}"}}
	table: {type: probe:index:Thing, properties: {autoName: true}, options: {provider: "${inside}"}}`))
	name := s.do(s.spec(run.Up, "region=north")).detail(t, "table").Inputs["name"].(string)
	assert.Equal(t, []run.Diff{{Path: "name", Old: &name, New: new(run.UnknownText)}}, s.plan("region=south").step(t, "table").Diffs)
}
