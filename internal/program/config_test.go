package program

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestCompleteChecksTypes(t *testing.T) {
	tests := []struct {
		declaration string
		given, want Value
		wantErr     string
	}{
		{declaration: "{type: string}", given: Value{Text: "[1]"}, want: Value{Text: "[1]"}},
		{declaration: "{type: string}", given: Value{Text: "[1]", Object: true}, wantErr: "a must be a string"},
		{declaration: "{type: integer}", given: Value{Text: "007"}, want: Value{Text: "007"}},
		{declaration: "{type: integer}", given: Value{Text: "1e3"}, wantErr: `a must be an integer, not "1e3"`},
		{declaration: "{type: Number}", given: Value{Text: "1.10"}, want: Value{Text: "1.10"}},
		{declaration: "{type: Number}", given: Value{Text: "NaN"}, wantErr: "a must be a number"},
		{declaration: "{type: boolean}", given: Value{Text: "True"}, want: Value{Text: "true"}},
		{declaration: "{type: boolean}", given: Value{Text: "no"}, wantErr: "true or false"},
		{declaration: "{type: object}", given: Value{Text: `{"b": 1}`}, want: Value{Text: `{"b": 1}`, Object: true}},
		{declaration: "{type: object}", given: Value{Text: "[]"}, wantErr: "a must be an object"},
		{declaration: "{type: List<Number>}", given: Value{Text: `["1.50", 2]`}, want: Value{Text: "[1.5,2]", Object: true}},
		{declaration: "{type: List<String>}", given: Value{Text: "x,y"}, wantErr: "an array of string (as text, in JSON)"},
		{declaration: "{type: List<Int>}", given: Value{Text: `[1, "x"]`}, wantErr: "an array of integer"},
		{declaration: "1", given: Value{Text: "latest"}, want: Value{Text: "latest"}},
		{declaration: "[x]", given: Value{Text: `["y"]`}, want: Value{Text: `["y"]`, Object: true}},
		{declaration: "{secret: true}", given: Value{Text: "x"}, want: Value{Text: "x", Secret: true}},
		{declaration: "{}", given: Value{Text: "x", Secret: true}, want: Value{Text: "x", Secret: true}},
		{declaration: "{default: x}", given: Value{}, want: Value{}},
	}
	for _, tt := range tests {
		t.Run(tt.declaration+tt.given.Text, func(t *testing.T) {
			given := values{"app:a": tt.given}.config()
			got, err := loadManifest(t, "runtime: yaml\nconfig:\n  a: "+tt.declaration).Complete(given)
			assert.Equal(t, values{"app:a": tt.given}.config(), given, "the caller's config is not changed")
			if tt.wantErr != "" {
				assert.ErrorContains(t, err, tt.wantErr)
				return
			}
			require.NoError(t, err)
			assert.Equal(t, values{"app:a": tt.want}.config(), got)
		})
	}
}

func TestCompleteAppliesDefaults(t *testing.T) {
	got, err := loadManifest(t, plainManifest+`
config:
  pulumi:tags: {value: {team: web}}
  token: {default: changeme, secret: true}
`).Complete(values{"other:key": {Text: "kept"}}.config())
	require.NoError(t, err)
	assert.Equal(t, values{
		"pulumi:tags": {Text: `{"team":"web"}`, Object: true},
		"app:token":   {Text: "changeme", Secret: true},
		"other:key":   {Text: "kept"},
	}.config(), got)
}

func TestCompleteListsEveryProblem(t *testing.T) {
	p := loadManifest(t, plainManifest+`
config:
  count: {type: integer}
  pin: {type: integer, secret: true}
  zone: {type: string}
template:
  config:
    token: {description: "The API\ntoken", secret: true}
`)
	given := values{"app:count": {Text: "many"}, "app:pin": {Text: "hunter2"}}.config()
	_, err := p.Complete(given)
	require.EqualError(t, err, `missing a value for:
  token (secret): The API token
  zone
count must be an integer, not "many"
pin must be an integer`)
	var missing *MissingError
	require.ErrorAs(t, err, &missing)
	assert.Equal(t, p.Missing(given), missing.Parameters)
}

func TestAProviderGetsOnlyTheObjectOfAPath(t *testing.T) {
	p := loadManifest(t, plainManifest+"config:\n  aws:defaultTags.team: {value: red}\n")
	got, err := p.Complete(values{"aws:defaultTags.team": {Text: "blue"}}.config())
	require.NoError(t, err)
	assert.Equal(t, values{"aws:defaultTags": {Text: `{"team":"blue"}`, Object: true}}.config(), got)
}

func TestProjectKeysArePaths(t *testing.T) {
	p := loadManifest(t, plainManifest+"config:\n  db.size: 10\n  db.user: {type: string}\n")
	require.Len(t, p.Missing(nil), 1)
	for name, given := range map[string]values{
		"inside the object": {"app:db": {Text: `{"user":"ann"}`, Object: true, Secret: true}},
		"by its path":       {"app:db.user": {Text: "ann", Secret: true}},
	} {
		t.Run(name, func(t *testing.T) {
			got, err := p.Complete(given.config())
			require.NoError(t, err)
			given["app:db"] = Value{Text: `{"size":10,"user":"ann"}`, Object: true, Secret: true}
			assert.Equal(t, given.config(), got)
		})
	}
}
