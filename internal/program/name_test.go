package program

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestProjectName(t *testing.T) {
	tests := []struct {
		manifest string
		opts     Options
		want     string
	}{
		{"name: app", Options{FallbackName: "other"}, "app"},
		{"name: app", Options{Name: "web"}, "web"},
		{"name: 007", Options{}, "007"},
		{"name: pulumi", Options{}, "pulumi"},
		{"name: >-\n  app", Options{Name: "web"}, "web"},
		{"name: ${PROJECT}-infra", Options{Name: "web"}, "web"},
		{"name: ${PROJECT}", Options{FallbackName: "My Site (2)"}, "My-Site-2"},
		{"", Options{FallbackName: "pulumi"}, "pulumi-project"},
		{"", Options{FallbackName: "Pulumi.Aws"}, "Pulumi-Aws"},
		{"", Options{FallbackName: ".."}, "project"},
		{"", Options{FallbackName: strings.Repeat("a", 101)}, strings.Repeat("a", 100)},
	}
	for _, tt := range tests {
		t.Run(tt.want, func(t *testing.T) {
			assert.Equal(t, tt.want, load(t, files{"Pulumi.yaml": tt.manifest, "go.mod": ""}, tt.opts).Name())
		})
	}
}

func TestValidateName(t *testing.T) {
	for _, name := range []string{"a", "007", "a.b_c-d", "pulumi-x"} {
		assert.NoError(t, ValidateName(name))
	}
	dir := files{"go.mod": ""}.write(t)
	for _, name := range []string{".", "..", "a b", "a/b", "PULUMI", "Pulumi.x", strings.Repeat("a", 101)} {
		assert.ErrorContains(t, ValidateName(name), name)
		_, err := Load(dir, Options{Name: name})
		assert.ErrorContains(t, err, name)
	}
}

func TestParseKey(t *testing.T) {
	for text, want := range map[string]string{
		"size": "app:size", "aws:region": "aws:region", "aws:config:region": "aws:region", "${PROJECT}:size": "app:size",
	} {
		key, err := ParseKey("app", text)
		require.NoError(t, err)
		assert.Equal(t, want, key.String())
	}
	for _, text := range []string{"", ":", "a:", ":a", "a:b:c", "a:config:b:c"} {
		_, err := ParseKey("app", text)
		assert.ErrorContains(t, err, "is not a config key", text)
	}
}

func TestKeysFollowTheProjectName(t *testing.T) {
	p := load(t, files{"Pulumi.yaml": `
name: old
runtime: go
config:
  old:count: {type: integer}
  aws:region: eu-west-1
template:
  config:
    ${PROJECT}:size: {default: small}
    old:token: {secret: true}
`}, Options{Name: "web"})

	keys := map[string]string{}
	for _, param := range p.Parameters {
		keys[param.Key] = p.Key(param).String()
	}
	assert.Equal(t, map[string]string{
		"${PROJECT}:size": "web:size", "aws:region": "aws:region", "old:count": "web:count", "old:token": "web:token",
	}, keys)

	got, err := p.Complete(values{
		"old:token": {Text: "t"}, "old:count": {Text: "1"}, "web:count": {Text: "2"}, "old:extra": {Text: "x"},
	}.config())
	require.NoError(t, err)
	assert.Equal(t, values{
		"web:token": {Text: "t", Secret: true}, "web:count": {Text: "2"}, "web:size": {Text: "small"},
		"aws:region": {Text: "eu-west-1"}, "old:extra": {Text: "x"}, "web:extra": {Text: "x"},
	}.config(), got)
}
