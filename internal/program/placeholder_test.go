package program

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gopkg.in/yaml.v3"
)

func TestPlaceholdersStayTextInYAML(t *testing.T) {
	const source = `plain: ${PROJECT} # of ${PROJECT}
suffix: &s ${PROJECT}-db
alias: *s
flow: [${PROJECT}, {text: ${DESCRIPTION}}]
quoted: ['${DESCRIPTION}', "${DESCRIPTION}"]
${PROJECT}: key
folded: it is "all"
  about ${DESCRIPTION}.
block: |
  ${PROJECT}: ${DESCRIPTION}
---
second: ${DESCRIPTION}
`
	for _, v := range []placeholders{
		{"web", "A site"}, {"007", ""}, {"no", "a: b # c"}, {"true", "- [x], *y"}, {"1e3", "null"}, {"-", "Zoë 東京"},
	} {
		t.Run(v.project, func(t *testing.T) {
			decoder := yaml.NewDecoder(strings.NewReader(v.inFile("a.yml", source)))
			var first, second map[string]any
			require.NoError(t, decoder.Decode(&first))
			require.NoError(t, decoder.Decode(&second))
			assert.Equal(t, map[string]any{
				"plain": v.project, "suffix": v.project + "-db", "alias": v.project + "-db", v.project: "key",
				"flow":   []any{v.project, map[string]any{"text": v.description}},
				"quoted": []any{v.description, v.description},
				"folded": `it is "all" about ` + v.description + ".",
				"block":  v.project + ": " + v.description + "\n",
			}, first)
			assert.Equal(t, map[string]any{"second": v.description}, second)
		})
	}
}

func TestRenderingChangesNothingElse(t *testing.T) {
	tests := []struct{ file, text, want string }{
		{"a.yaml", byteOrderMark + "a:   ${PROJECT}\r\n\r\nb: ${x}\r\n", byteOrderMark + "a:   \"no\"\r\n\r\nb: ${x}\r\n"},
		{"helm.yaml", "{{- if .x }}\na: ${PROJECT}-db\n{{- end }}", "{{- if .x }}\na: no-db\n{{- end }}"},
		{"a.json", `{"a": "\"${PROJECT}", "b": ${PROJECT}}`, `{"a": "\"no", "b": "no"}`},
		{"go.mod", "module ${PROJECT} // ${DESCRIPTION}", "module no // A site"},
	}
	for _, tt := range tests {
		t.Run(tt.file, func(t *testing.T) {
			assert.Equal(t, tt.want, placeholders{"no", "A site"}.inFile(tt.file, tt.text))
		})
	}
}

func TestDescription(t *testing.T) {
	tests := []struct{ name, manifest, wantProject, wantCode string }{
		{"punctuation", templateManifest + "template: {description: 'Shop: C# (v2)'}", "Shop: C# (v2)", "Shop: C# (v2)"},
		{"joined emoji", templateManifest + "template: {description: 👩\u200d🔬}", "👩\u200d🔬", "👩\u200d🔬"},
		{"none", templateManifest, "", ""},
		{"the template's", templateManifest + "template: {description: A site}", "A site", "A site"},
		{"literal", "name: ${PROJECT}\nruntime: go\ndescription: Bob's ${PROJECT}", "Bob's web", "Bob’s web"},
		{
			"neutralized", templateManifest + `template: {description: "a\"; ${x}\n*$/ \\ <b> & c"}`,
			"a”; (x) * / (b) and c", "a”; (x) * / (b) and c",
		},
		{"not a template", plainManifest + "description: Bob's", "Bob's", "${DESCRIPTION}"},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			p := load(t, files{"Pulumi.yaml": tt.manifest, "a.js": "${DESCRIPTION}"}, Options{Name: "web"})
			assert.Equal(t, &tt.wantProject, p.Project.Description)
			assert.Equal(t, tt.wantCode, readFiles(t, render(t, p))["a.js"])
		})
	}
}
