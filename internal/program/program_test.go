package program

import (
	"encoding/binary"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestLoadGivesOneResultHoweverTheManifestIsSaved(t *testing.T) {
	const clean = "name: app\ndescription: Zoë 🙂\nruntime: go\nconfig:\n  note:\n    default: |\n      a/b\n      c\n"
	const asJSON = "{\n\t\"name\": \"app\", \"description\": \"Zo\\u00eb \\ud83d\\ude42\", \"runtime\": \"go\",\n" +
		"\t\"config\": {\"note\": {\"default\": \"a\\/b\\nc\\n\"}}\n}"
	crlf := strings.ReplaceAll(clean, "\n", "\r\n")
	want := loadManifest(t, clean)
	require.Equal(t, clean, string(want.Manifest))

	for name, source := range map[string]files{
		"yml":      {"Pulumi.yml": clean},
		"BOM":      {"Pulumi.yaml": byteOrderMark + clean},
		"CRLF":     {"Pulumi.yaml": crlf},
		"CR":       {"Pulumi.yaml": strings.ReplaceAll(clean, "\n", "\r")},
		"UTF-16LE": {"Pulumi.yaml": asUTF16(byteOrderMark+crlf, binary.LittleEndian)},
		"UTF-16BE": {"Pulumi.yaml": asUTF16(byteOrderMark+clean, binary.BigEndian)},
		"JSON":     {"Pulumi.json": byteOrderMark + asJSON},
	} {
		t.Run(name, func(t *testing.T) {
			got := load(t, source, Options{})
			assert.Equal(t, want.Parameters, got.Parameters)
			assert.Equal(t, want.Project.Description, got.Project.Description)
			assert.Equal(t, want.Project.Config, got.Project.Config)
			if name != "JSON" {
				assert.Equal(t, clean, string(got.Manifest))
			}
		})
	}
}

func TestLoadRefusals(t *testing.T) {
	aliases := "a0: &a0 [x, x, x, x, x, x, x, x]\n"
	for i := 1; i < 10; i++ {
		aliases += fmt.Sprintf("a%d: &a%[1]d [%s]\n", i, strings.Repeat(fmt.Sprintf("*a%d,", i-1), 8))
	}
	tests := []struct{ name, manifest, want string }{
		{"broken YAML", plainManifest + "main: a: b\n", "Pulumi.yaml:3: invalid YAML: mapping values are not allowed"},
		{"open list", plainManifest + "main: {a: [b, c}\nx: 1\n", "Pulumi.yaml:3: invalid YAML: did not find expected ',' or ']'; close the ["},
		{"open map", plainManifest + "main: {a: [b]+}\n", "Pulumi.yaml:3: invalid YAML: did not find expected ',' or '}'; close the {"},
		{"backslash", plainManifest + `main: "\d"`, "Pulumi.yaml:3: invalid YAML: found unknown escape character; put text with a backslash in single quotes"},
		{"broken first line", "name: a: b\n", "Pulumi.yaml:1: invalid YAML"},
		{"control character", plainManifest + "main: \x1a\n", "Pulumi.yaml:3: invalid YAML: control characters"},
		{"indentation", plainManifest + "config:\n  a:\n    b: 1\n   c: 2\n  d: 3\n", "Pulumi.yaml:6: invalid YAML: did not find expected key; check"},
		{"tab", plainManifest + "config:\n\ta: 1\n", "indent line 4 with spaces"},
		{"no-break space", "name:\u00a0app\nruntime: go\n", "no-break space on line 1"},
		{"fence", "```yaml\n" + plainManifest + "```\n", "Markdown fence on line 1"},
		{"runtime spelling", "runtime: NodeJS\n", `Pulumi.yaml:1: "NodeJS" is not a runtime`},
		{"runtime's extension", "runtime: yml\n", `Pulumi.yaml:1: "yml" is not a runtime; write yaml`},
		{"runtime's language", "runtime: {name: TypeScript}\n", `"TypeScript" is not a runtime; write nodejs`},
		{"not UTF-8", plainManifest + "author: Zo\xeb\n", "Pulumi.yaml:3: this is not UTF-8"},
		{"repeated key", plainManifest + "name: b\n", `Pulumi.yaml:3: "name" is already set on line 1`},
		{"a list", "- a\n", "Pulumi.yaml:1: expected `key: value`"},
		{"alias bomb", aliases, "aliases expand to more than"},
		{"alias cycle", "a: &a [*a]\n", "contains itself"},
		{"bad name", "name: my app\nruntime: go\n", `Pulumi.yaml:1: invalid project name "my app"`},
		{"runtime list", "runtime: [go]\n", "Pulumi.yaml:1: `runtime` must be a name"},
		{"schema", plainManifest + "backend: {uri: x}\n", "'uri' not allowed"},
		{"template text", plainManifest + "template: yes\n", "Pulumi.yaml:3: `template` must be a mapping"},
		{"bad key", plainManifest + "config:\n  a:b:c: 1\n", `Pulumi.yaml:4: "a:b:c" is not a config key`},
		{"bad type", plainManifest + "config:\n  a: {type: text}\n", `Pulumi.yaml:4: parameter "a": unknown type "text"`},
		{"bad secret", plainManifest + "config:\n  a: {secret: maybe}\n", "`secret` must be true or false"},
		{"bad default", plainManifest + "config:\n  a: {type: integer, default: x}\n", `parameter "a" must be an integer`},
		{"default and value", plainManifest + "config:\n  a: {default: 1, value: 2}\n", "both `default` and `value`"},
		{"foreign default", plainManifest + "config:\n  aws:region: {default: x}\n", "should not define a default"},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			_, err := Load(files{"Pulumi.yaml": tt.manifest}.write(t), Options{})
			require.ErrorContains(t, err, tt.want)
			assert.NotContains(t, err.Error(), "\n")
		})
	}
}

func TestLoadNamesTheLineOfBrokenJSON(t *testing.T) {
	_, err := Load(files{"Pulumi.json": "{\n\"name\": \"a\",\n}"}.write(t), Options{})
	assert.ErrorContains(t, err, "Pulumi.json:3: invalid JSON")
}

func TestManifestInTheWrongCase(t *testing.T) {
	err := checkManifestCase(files{"pulumi.YAML": plainManifest}.write(t))
	assert.ErrorContains(t, err, "pulumi.YAML is in the wrong letter case; rename it to Pulumi.yaml")
}

func TestLoadNeedsAFolder(t *testing.T) {
	dir := files{"Pulumi.yaml": plainManifest}.write(t)
	_, err := Load(filepath.Join(dir, "nope"), Options{})
	require.ErrorContains(t, err, "does not exist")
	_, err = Load(filepath.Join(dir, "Pulumi.yaml"), Options{})
	assert.ErrorContains(t, err, "name the folder")
}

func TestManifestSizeLimit(t *testing.T) {
	dir := files{"Pulumi.yaml": plainManifest + "#" + strings.Repeat("x", maxManifestBytesDefault)}.write(t)
	_, err := Load(dir, Options{})
	require.ErrorContains(t, err, "8388608 bytes; set STACKYARD_MAX_MANIFEST_BYTES")

	t.Setenv(maxManifestBytesEnv, "lots")
	_, err = Load(dir, Options{})
	require.ErrorContains(t, err, "must be a positive number")

	t.Setenv(maxManifestBytesEnv, "9000000")
	_, err = Load(dir, Options{})
	assert.NoError(t, err)
}

func TestManifestKeepsItsLines(t *testing.T) {
	tests := []struct{ name, file, text, want string }{
		{
			"name and runtime are added", "Pulumi.yaml",
			"# note\n\noutputs:\n  a: 1",
			"# note\n\noutputs:\n  a: 1\nname: \"web\"\nruntime: \"yaml\"\n",
		},
		{
			"an empty runtime is filled in", "Pulumi.yaml",
			"name: web\nruntime:\n\noutputs: {}\n",
			"name: web\nruntime: \"yaml\"\n\noutputs: {}\n",
		},
		{
			"a rename reaches keys and references", "Pulumi.yaml",
			"name: old # note\n\nruntime: yaml\nconfig:\n  old:size: 1\noutputs:\n  a: ${old:size}\n",
			"name: \"web\" # note\n\nruntime: yaml\nconfig:\n  \"web:size\": 1\noutputs:\n  a: \"${web:size}\"\n",
		},
		{
			"JSON", "Pulumi.json",
			"{\n  \"outputs\": {\"é\": 1}, \"name\": \"old\"\n}",
			"{\"runtime\": \"yaml\", \n  \"outputs\": {\"é\": 1}, \"name\": \"web\"\n}",
		},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			assert.Equal(t, tt.want, string(load(t, files{tt.file: tt.text}, Options{Name: "web"}).Manifest))
		})
	}
}

func TestRuntimeDetection(t *testing.T) {
	tests := []struct {
		want   string
		source files
	}{
		{"nodejs", files{"package.json": "{}"}},
		{"python", files{"__main__.py": "", "requirements.txt": ""}},
		{"python", files{"pyproject.toml": "", "Pulumi.yaml": ""}},
		{"python", files{"__main__.py": "", "Pulumi.yaml": "runtime:\n  options:\n    virtualenv: venv\n"}},
		{"go", files{"Pulumi.yaml": "main: infra/\n", "infra/go.mod": ""}},
		{"go", files{"Pulumi.yaml": "main: infra/main.go\n", "infra/go.mod": "", "infra/main.go": ""}},
		{"java", files{"pom.xml": ""}},
		{"java", files{"build.gradle.kts": ""}},
		{"dotnet", files{"App.fsproj": ""}},
		{"yaml", files{"Main.yaml": "outputs: {}"}},
		{"yaml", files{"Pulumi.yaml": "resources: {}"}},
		{"bun", files{"Pulumi.yaml": "runtime: bun", "package.json": "{}", "go.mod": ""}},
	}
	for _, tt := range tests {
		t.Run(tt.want, func(t *testing.T) {
			p := load(t, tt.source, Options{})
			assert.Equal(t, tt.want, p.Runtime())
			_, hasManifest := tt.source["Pulumi.yaml"]
			assert.Equal(t, hasManifest, p.Manifest != nil)
			assert.Equal(t, hasManifest, p.ManifestPath != "")
		})
	}
}

func TestRuntimeDetectionRefusals(t *testing.T) {
	for want, source := range map[string]files{
		"go (go.mod) or nodejs (package.json); choose one": {"go.mod": "", "package.json": ""},
		"no Pulumi program in":                             {"README.md": ""},
		"has no `runtime`":                                 {"Pulumi.yaml": "name: a"},
		"name one of them: a, b":                           {"a/Pulumi.yml": "", "b/go.mod": "", "docs/x.md": ""},
	} {
		_, err := Load(source.write(t), Options{})
		assert.ErrorContains(t, err, want)
	}
}

func TestIsTemplate(t *testing.T) {
	const block = plainManifest + "template: {}\n"
	tests := []struct {
		name   string
		source files
		want   bool
	}{
		{"name", files{"Pulumi.yaml": "name: ${PROJECT}\nruntime: go"}, true},
		{"description", files{"Pulumi.yaml": plainManifest + "description: ${DESCRIPTION}"}, true},
		{"block and file", files{"Pulumi.yaml": block, "src/a.js": "${PROJECT}"}, true},
		{"block and file name", files{"Pulumi.yaml": block, "${PROJECT}/a": ""}, true},
		{"block alone", files{"Pulumi.yaml": block, "a.js": ""}, false},
		{"JavaScript", files{"Pulumi.yaml": plainManifest, "a.js": "`${PROJECT}`"}, false},
		{"YAML variable", files{"Pulumi.yaml": "variables:\n  PROJECT: a\noutputs:\n  b: ${PROJECT}"}, false},
		{"binary", files{"Pulumi.yaml": block, "a.bin": "\x00${PROJECT}"}, false},
		{"package", files{"Pulumi.yaml": block, "fn/node_modules/a.js": "${PROJECT}"}, false},
		{"sub-program", files{"Pulumi.yaml": block, "db/Pulumi.yaml": templateManifest}, false},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			p := load(t, tt.source, Options{})
			assert.Equal(t, tt.want, p.IsTemplate)
			assert.Equal(t, tt.name == "YAML variable", hasPlaceholder(string(p.Manifest)))
		})
	}
}

func TestAppendix(t *testing.T) {
	const manifest = "name: ${PROJECT}\nruntime: yaml\n"
	p := load(t, files{"Pulumi.yaml": manifest, appendixName: "config:\n  db: ${PROJECT}-db\n"}, Options{Name: "web"})
	assert.Equal(t, "web-db", p.Parameters[0].Default)
	assert.Equal(t, files{"Pulumi.yaml": "name: web\nruntime: yaml\n\nconfig:\n  db: web-db\n"}, readFiles(t, render(t, p)))

	p = load(t, files{"Pulumi.yaml": manifest + "config: {a: 1}\n", appendixName: "config: {a: 2}\n"}, Options{})
	assert.Equal(t, 1, p.Parameters[0].Default)
	require.Len(t, p.Warnings, 1)
	assert.Contains(t, p.Warnings[0], "already has `config`")
}
