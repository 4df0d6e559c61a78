package program

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestParameterDeclarations(t *testing.T) {
	tests := []struct {
		name, blocks string
		want         Parameter
	}{
		{"prompted", "template: {config: {a: }}", Parameter{Type: "string", Required: true, prompted: true}},
		{
			"prompted number is text", "template: {config: {a: {default: 80, description: Port}}}",
			Parameter{Type: "string", Default: "80", DefaultText: "80", Description: "Port", prompted: true},
		},
		{
			"prompted list", "template: {config: {a: {default: [007, 1]}}}",
			Parameter{Type: "array", Default: []any{"007", 1}, DefaultText: `["007",1]`, prompted: true},
		},
		{
			"prompted map", "template: {config: {a: {default: {b: true}}}}",
			Parameter{Type: "object", Default: map[string]any{"b": true}, DefaultText: `{"b":true}`, prompted: true},
		},
		{
			"both blocks", "template: {config: {a: {default: '3', secret: true}}}\nconfig: {app:a: {type: integer, description: N}}",
			Parameter{Type: "integer", Default: 3, DefaultText: "3", Description: "N", Secret: true, prompted: true},
		},
		{
			"list as JSON text", "template: {config: {a: {default: '[1]'}}}\nconfig: {a: {type: array, items: {type: integer}}}",
			Parameter{Type: "array", ItemType: "integer", Default: []any{1}, DefaultText: "[1]", prompted: true},
		},
		{"typed", "config: {a: {type: boolean}}", Parameter{Type: "boolean", Required: true}},
		{"shorthand", "config: {a: false}", Parameter{Type: "boolean", Default: false, DefaultText: "false"}},
		{"fraction", "config: {a: 0.5}", Parameter{Type: "number", Default: 0.5, DefaultText: "0.5"}},
		{"hexadecimal", "config: {a: {type: integer, default: 0x1F}}", Parameter{Type: "integer", Default: 31, DefaultText: "31"}},
		{"leading zero", "config: {a: {type: integer, default: 010}}", Parameter{Type: "integer", Default: 10, DefaultText: "010"}},
		{"value", "config: {a: {value: x}}", Parameter{Type: "string", Default: "x", DefaultText: "x", ValueOnly: true}},
		{"merge key", "x: &x {type: integer}\nconfig: {a: {<<: *x}}", Parameter{Type: "integer", Required: true}},
		{"Number", "config: {a: {type: Number, default: 1.50}}", Parameter{Type: "number", Default: 1.5, DefaultText: "1.50"}},
		{"List", "configuration: {a: {Type: List<String>}}", Parameter{Type: "array", ItemType: "string", Required: true}},
		{"named", "configuration: {b: {name: a, type: Int}}", Parameter{Type: "integer", Required: true}},
		{"expression", "configuration: {a: {default: '${pulumi.stack}'}}", Parameter{Type: "string"}},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			p := loadManifest(t, "runtime: yaml\n"+tt.blocks)
			require.Len(t, p.Parameters, 1)
			got := p.Parameters[0]
			got.declared, tt.want.Key = nil, "a"
			assert.Equal(t, tt.want, got)
			assert.Empty(t, p.Warnings)
		})
	}
}

func TestParametersOfAYAMLBody(t *testing.T) {
	for name, source := range map[string]files{
		"Main.yaml": {"Main.yaml": "configuration:\n  size: {type: String}"},
		"Main.json": {"Pulumi.yaml": "runtime: yaml", "Main.json": `{"config": {"size": {"type": "string"}}}`},
		"Main.yml":  {"Pulumi.yaml": "runtime: yaml", "Main.yml": "configuration:\n  size: {type: String}"},
		"main":      {"Pulumi.yaml": "main: src", "src/Main.yaml": "config:\n  size: {type: String}"},
		"merge": {
			"Pulumi.yaml":   "main: src\nruntime: {name: yaml, options: {merge: true}}",
			"src/Main.yaml": "outputs: {a: b}", "src/inputs.yml": "config:\n  size: {type: String}",
		},
	} {
		t.Run(name, func(t *testing.T) {
			encoded, err := json.Marshal(load(t, source, Options{}).Parameters)
			require.NoError(t, err)
			assert.JSONEq(t,
				`[{"key":"size","type":"string","default":null,"secret":false,"required":true,"description":""}]`, string(encoded))
		})
	}
}

func TestDefaultInBothBlocks(t *testing.T) {
	const blocks = "\nruntime: go\nconfig: {a: project}\ntemplate: {config: {a: {default: template}}}"
	assert.Equal(t, "template", loadManifest(t, "name: ${PROJECT}"+blocks).Parameters[0].Default)
	assert.Equal(t, "project", loadManifest(t, "name: app"+blocks).Parameters[0].Default)
}

func TestUnknownFieldsWarn(t *testing.T) {
	p := loadManifest(t, plainManifest+"template:\n  title: x\n  config:\n    a: {secure: true}\n    b: {preset: 1}\n")
	assert.True(t, p.Parameters[0].Secret)
	assert.True(t, p.Parameters[1].Required)
	require.Len(t, p.Warnings, 3)
	assert.Contains(t, p.Warnings[0], "Pulumi.yaml:6: parameter \"a\" has `secure: true`")
	assert.Contains(t, p.Warnings[1], "unknown field `preset`")
	assert.Contains(t, p.Warnings[2], "`template.title`")
}

func TestDefaultsStayText(t *testing.T) {
	for typed, want := range awkwardScalars {
		t.Run(typed, func(t *testing.T) {
			p := loadManifest(t, plainManifest+
				"template:\n  config:\n    prompted:\n      default: "+typed+
				"\nconfig:\n  short: "+typed+"\n  aws:tag: "+typed+
				"\n  typed:\n    type: string\n    default: "+typed+"\n  list:\n  - "+typed)
			got, err := p.Complete(nil)
			require.NoError(t, err)
			assert.Equal(t, values{
				"app:prompted": {Text: want}, "app:short": {Text: want}, "app:typed": {Text: want}, "aws:tag": {Text: want},
				"app:list": {Text: JSONText([]any{want}), Object: true},
			}.config(), got)
			assert.Equal(t, want, p.Project.Config["short"].Default)
		})
	}
}
