package catalog

import (
	"testing"

	"github.com/samber/lo"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const tieredManifest = `name: app
runtime: yaml
config:
  tier: {type: string, default: small}
  ha: {type: boolean, default: false}
  window: {type: string}
  zones: {type: integer, default: 1}
`

func TestAFieldIsRequiredAndAllowedOnlyWhenItsConditionHolds(t *testing.T) {
	const rules = "window: {when: {tier: [large, huge]}}, ha: {when: {tier: huge}}, zones: {when: {ha: true}}"
	f := formOf(t, tieredManifest, rules, "")
	small := values{"tier": {Text: "small"}, "ha": {Text: "false"}, "window": {}, "zones": {Text: "1"}}
	assert.Equal(t, small, resolved(t, f, nil, nil))
	assert.Equal(t, Problems{"window": "This is required."}, problemsOf(t, f, small, values{"tier": {Text: "large"}}))
	assert.Equal(t, Problems{"window": "This applies only when tier is large or huge. Leave it out."}, problemsOf(t, f, nil, values{"window": {Text: "night"}}))

	huge := resolved(t, f, small, values{"tier": {Text: "huge"}, "window": {Text: "night"}, "ha": {Text: "TRUE"}, "zones": {Text: "3"}})
	assert.Equal(t, "3", huge["zones"].Text)
	assert.Equal(t, small, resolved(t, f, huge, values{"tier": {Text: "small"}}), "each goes back to its default, through any chain")

	keys := func(f *Form) []string { return lo.Map(f.Fields, func(field Field, _ int) string { return field.Key }) }
	assert.NotContains(t, keys(formOf(t, tieredManifest, rules, "tier: small")), "window")
	assert.Equal(t, Problems{"window": "This is required."}, problemsOf(t, formOf(t, tieredManifest, rules, "tier: large"), nil, nil))
}

func TestAnImmutableFieldCanBeSetOnceWhenItFirstApplies(t *testing.T) {
	f := formOf(t, tieredManifest, "window: {when: {tier: large}, immutable: true}", "")
	small := resolved(t, f, nil, nil)
	f.Lock(f, small)
	large := resolved(t, f, small, values{"tier": {Text: "large"}, "window": {Text: "night"}})

	f.Lock(f, large)

	for _, given := range []values{{"window": {Text: "day"}}, {"tier": {Text: "small"}}} {
		assert.Equal(t, Problems{"window": ImmutableMessage}, problemsOf(t, f, large, given))
	}
}

func TestCheckFindsLinksAndConditionsThatCannotWork(t *testing.T) {
	findings := Check(t.Context(), optionsFor(t, `templates:
  - {name: db, source: ./db, targets: [dev], parameters: {owner: {link: {template: app, output: any}}}}
  - name: app
    source: ./app
    parameters:
      url: {link: {template: db, output: uri}}
      size: {when: {teir: large}}
      port: {when: {tier: lage}}
      tier: {choices: [small, large]}
  - source: builtin:demo-service
targets: [{name: dev}, {name: prod}]
`, files{
		"db/Pulumi.yaml":  "name: db\nruntime: yaml\nconfig: {owner: {type: string}}\noutputs: {url: x}",
		"app/Pulumi.yaml": "name: app\nruntime: nodejs\nconfig: {url: {type: string}, size: {type: string}, port: {type: integer}, tier: {type: string}}",
	}))

	want := []string{
		"`owner` is a required link in the circle db → app → db",
		"`url` links to the output `uri`, which db does not have; did you mean `url`?",
		"`url` links to db, which cannot be deployed on the target prod",
		"`url` is a required link in the circle app → db → app",
		"`size` depends on `teir`, which the template does not declare; did you mean `tier`?",
		"`port` has a `when`, but the program always needs a value of type integer",
		"`port` depends on `tier` being `lage`, which it cannot be",
		"links to demo-database, which the catalog lacks",
	}
	require.Len(t, findings, len(want), "%v", findings)
	for i, finding := range findings {
		assert.Contains(t, finding.String(), want[i])
		assert.Equal(t, Error, finding.Severity)
	}
}
