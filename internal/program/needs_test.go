package program

import (
	"strings"
	"testing"

	"github.com/samber/lo"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// repository has the template "site", and other files that an export of it must leave out.
func repository(t *testing.T, more files) string {
	return lo.Assign(files{
		"renovate.json": "{}", "site/Pulumi.yaml": "name: site\nruntime: yaml",
		"payroll/Pulumi.yaml": "name: payroll\nruntime: yaml", "payroll/salaries.txt": "",
	}, more).write(t)
}

func TestNeeds(t *testing.T) {
	const yaml, node, python, golang = "name: x\nruntime: yaml\n", "name: x\nruntime: nodejs\n", "name: x\nruntime: python\n", "name: x\nruntime: go\n"
	calls := func(source string) string {
		return yaml + "resources:\n  sub: {type: 'stackyard:index:Program', properties: {source: '" + source + "'}}\n"
	}
	for name, test := range map[string]struct {
		files files
		// want is all but the template's own folder.
		want string
	}{
		"a mention is no need": {files{"site/README.md": `see "../payroll"`, "site/run.py": `os.chdir("..")`, "go.mod": "module m"}, ""},
		"sub-programs, and theirs": {files{
			"site/Pulumi.yaml": calls("../db"), "db/Pulumi.yaml": calls("./inner"), "db/inner/Main.yaml": "resources: {}\noutputs: {a: {fn::readFile: ../../motd}}", "motd": "",
		}, "db motd"},
		"a value picks among a folder's programs": {files{
			"site/Pulumi.yaml": calls("../queue/${kind}"), "queue/aws/Pulumi.yaml": yaml, "queue/none/Pulumi.yaml": yaml, "queue/notes/a": "",
		}, "queue/aws queue/none"},
		"but not among the repository's": {files{"site/Pulumi.yaml": calls("../${kind}") + "config: {kind: {default: payroll}}"}, ""},
		"nor does the project's name":    {files{"site/Pulumi.yaml": strings.Replace(calls("../${PROJECT}"), "name: x", "name: ${PROJECT}", 1)}, ""},
		"files of a YAML program": {files{
			"site/Pulumi.yaml": yaml + `variables:
  shared: ../shared
  a: {fn::readFile: "${shared}/a.txt"}
  b: {fn::fileArchive: "${pulumi.cwd}/../www"}
  c: {Fn::FileAsset: ../../outside}`,
			"shared/a.txt": "", "shared/b.txt": "", "www/index.html": "",
		}, "shared/a.txt www"},
		"main, packages and plugins": {files{
			"site/Pulumi.yaml": yaml + "main: ../body\npackages: {a: ../a, b: {source: terraform-module, parameters: [../b, b]}}\nplugins: {providers: [{name: c, path: ../c}]}",
			"body/Main.yaml":   "variables: {a: {fn::readFile: ../motd}}", "motd": "", "a/x": "", "b/x": "", "c/x": "",
		}, "a b body c motd"},
		"links": {files{"site/logo": linkTo + "../art/logo", "art": linkTo + "media", "media/logo": "", "media/other": ""}, "art media/logo"},
		"Node.js": {files{
			"site/Pulumi.yaml":   node,
			"site/package.json":  `{"dependencies": {"a": "file:../a", "b": "*"}}`,
			"site/tsconfig.json": "{ // shared\n\"extends\": \"../ts/base\", \"rootDir\": \"..\"}", "ts/base.json": `{"extends": ["./strict.json"]}`, "ts/strict.json": "",
			"site/src/index.ts": `new Program("db", { source: "../db" })`, "db/Pulumi.yaml": yaml,
			"package.json": `{"workspaces": ["site", "payroll", "libs/*"]}`, "package-lock.json": "", "payroll/package.json": `{"name": "payroll"}`,
			"a/index.js": "", "libs/b/package.json": `{"name": "b"}`, "libs/unused/package.json": `{"name": "unused"}`,
		}, "a db libs/b package-lock.json package.json ts/base.json ts/strict.json"},
		"a library at the top": {files{
			"site/Pulumi.yaml": node, "site/package.json": `{"dependencies": {"top": "file:.."}}`, "lib/index.js": "",
		}, "lib/index.js renovate.json"},
		"Python": {files{
			"site/Pulumi.yaml": python, "site/__main__.py": `Program("db", source='../db')`, "db/Pulumi.yaml": yaml,
			"site/requirements.txt": "-r ../common.txt\n-e ../a[extra] # not ../payroll\nb @ file:../b", "common.txt": "pulumi", "a/x": "",
			"b/pyproject.toml": "[tool.uv.sources]\nc = { path = \"../c\" }", "c/x": "",
		}, "a b c common.txt db"},
		"a uv workspace": {files{
			"site/Pulumi.yaml": python, "site/pyproject.toml": "[project]\ndependencies = [\"a>=1\"]", "uv.lock": "",
			"pyproject.toml":   "[tool.uv.workspace]\nmembers = [\"*\"]\n[tool.uv.sources]\na = { workspace = true }\npayroll = { workspace = true }",
			"a/pyproject.toml": `name = "a"`, "payroll/pyproject.toml": `name = "payroll"`,
		}, "a pyproject.toml uv.lock"},
		"Go": {files{
			"site/Pulumi.yaml": golang, "site/main.go": "package main\nimport \"example.com/all/lib\"\nvar source = `../db`", "db/Pulumi.yaml": yaml,
			"go.mod": "module example.com/all\nreplace example.com/fork => ./fork", "go.sum": "", "fork/go.mod": "module example.com/fork",
			"lib/lib.go": "package lib\n//go:embed words\nvar words string", "lib/words": "", "lib/unused/a.go": "", "payroll/main.go": "",
		}, "db fork go.mod go.sum lib/lib.go lib/words"},
	} {
		t.Run(name, func(t *testing.T) {
			root := repository(t, test.files)
			got, err := Needs(root, "site", nil)
			require.NoError(t, err)
			assert.ElementsMatch(t, strings.Fields("site "+test.want), got)
		})
	}
}

func TestIncludes(t *testing.T) {
	root := repository(t, files{"scripts/a.sh": "", "scripts/a.txt": "", "shared/deep/b": "", "out": linkTo + t.TempDir()})
	got, err := Needs(root, "site", []string{"../scripts/*.sh", "../shared", "Pulumi.yaml"})
	require.NoError(t, err)
	assert.Equal(t, []string{"scripts/a.sh", "shared", "site"}, got)
	for pattern, words := range map[string]string{
		"../scripts/*.py": "matches nothing", "[": "matches nothing", "../../*": "leaves the source", "/etc": "leaves the source", "../out": "leaves the source",
	} {
		_, err := Needs(root, "site", []string{pattern})
		assert.ErrorContains(t, err, words, pattern)
	}
}
