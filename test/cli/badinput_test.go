package cli_test

import (
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/stackyard-dev/stackyard/internal/source/sourcetest"
	"github.com/stackyard-dev/stackyard/internal/testkit"
)

func TestBadInputGetsOneMessageAndLeavesNoStack(t *testing.T) {
	t.Parallel()
	for name, bad := range map[string]struct {
		folder, archive files
		cause           string
	}{
		"broken YAML":         {folder: yamlProgram("outputs:\n\ta: [1,\nb: 2"), cause: `Pulumi.yaml:\d+: invalid YAML`},
		"not a program":       {folder: yamlProgram("resources: [a]"), cause: `Pulumi.yaml:3.*resources`},
		"mistyped resources":  {folder: yamlProgram("resource: {a: {type: probe:index:Thing}}"), cause: `"resource" means nothing`},
		"second document":     {folder: yamlProgram("outputs: {a: b}\n---\nresources: {a: {type: probe:index:Thing}}"), cause: `Pulumi.yaml: the resources at line 5 would not be deployed`},
		"beside Main.yaml":    {folder: testkit.Merge(yamlProgram("resources: {a: {type: probe:index:Thing}}"), files{"Main.yaml": "outputs: {a: b}"}), cause: `Pulumi.yaml:3: .* move them to Main.yaml`},
		"beside main":         {folder: testkit.Merge(yamlProgram("main: src\nresources: {a: {type: probe:index:Thing}}"), files{"src/Main.yaml": "outputs: {a: b}"}), cause: `Pulumi.yaml:4: .* move them to Main.yaml`},
		"merge is not true":   {folder: files{"Pulumi.yaml": "name: app\nruntime: {name: yaml, options: {merge: yes}}"}, cause: `Pulumi.yaml:2: .*true or false`},
		"no program":          {folder: files{"README.md": ""}, cause: "no Pulumi"},
		"ambiguous runtime":   {folder: files{"package.json": "{}", "go.mod": ""}, cause: `go.*nodejs|nodejs.*go`},
		"wrong type":          {folder: yamlProgram("config: {size: {type: integer}}"), cause: "size.*integer"},
		"engine too old":      {folder: yamlProgram("requiredPulumiVersion: '>=99.0.0'"), cause: ">=99.0.0"},
		"missing main":        {folder: files{"Pulumi.yaml": "name: app\nruntime: python\nmain: gone"}, cause: "'main'.*gone"},
		"failed npm install":  {folder: files{"package.json": `{"dependencies": {"x": "file:./gone.tgz"}}`}, cause: `(?s)npm install failed.*gone.tgz`},
		"broken package.json": {folder: files{"package.json": `{`}, cause: `package.json is not valid`},
		"failed pip install":  {folder: files{"requirements.txt": "no-such-package"}, cause: `(?s)pip install failed.*no-such-package`},
		"failed go build":     {folder: files{"go.mod": "module app", "main.go": "package main\nfunc main() { gone() }"}, cause: `(?s)go build failed.*undefined: gone`},
		"entry leaves root":   {archive: files{"../out": ""}, cause: `\.\./out`},
		"link leaves root":    {archive: testkit.Merge(saying("x"), files{"out": sourcetest.Symlink("../../etc")}), cause: `out`},
		"too large":           {archive: testkit.Merge(saying("x"), files{"big": strings.Repeat("x", 1<<20)}), cause: "STACKYARD_MAX_SOURCE_BYTES"},
	} {
		t.Run(name, func(t *testing.T) {
			m, source := machine(t, bad.folder), "app"
			if bad.archive != nil {
				source, m.Env["STACKYARD_MAX_SOURCE_BYTES"] = "app.tar.gz", "100000"
				require.NoError(t, os.WriteFile(m.Path(source), sourcetest.TarGz(t, bad.archive), 0o600))
			}
			log := m.Fail("up", source, "-s", "dev", "--yes", "-c", "size=large")
			require.Regexp(t, bad.cause, log)
			require.Equal(t, 1, strings.Count("\n"+log, "\nerror:"), log)
			requireNoStack(t, m)
		})
	}
}

func TestManifestsAsPeopleSaveThem(t *testing.T) {
	t.Parallel()
	const clean = "name: app\nruntime: yaml\nconfig:\n  code: {type: string, default: \"007\"}\noutputs:\n  said: |\n    ${code}\n    é\n"
	for name, program := range map[string]files{
		"BOM and CRLF": {"Pulumi.yaml": "\ufeff" + strings.ReplaceAll(clean, "\n", "\r\n")},
		"yml":          {"Pulumi.yml": clean},
		"json":         {"Pulumi.json": "\ufeff{\r\n\t" + `"name": "app", "runtime": "yaml", "config": {"code": {"type": "string", "default": "007"}}, "outputs": {"said": "${code}\né\n"}}`},
		"no runtime":   {"Pulumi.yaml": strings.Replace(clean, "runtime: yaml\n", "", 1)},
	} {
		t.Run(name, func(t *testing.T) {
			require.Equal(t, map[string]any{"said": "007\né\n"}, machine(t, program).Up("app").Outputs)
		})
	}
}

func TestWrongCallsExitWithTwo(t *testing.T) {
	m := machine(t, saying("x"))
	for call, cause := range map[string]string{
		"launch":                              "unknown command",
		"up app":                              "name the stack",
		"up app -s dev":                       "pass --yes",
		"destroy -s app/dev --skip-preview":   "pass --yes",
		"up app -s dev -y --speed 3":          "unknown flag",
		"up app -s dev -y -c size":            "KEY=VALUE",
		"up app -s dev -y --secret k hunter2": "at most one SOURCE",
		"up app -s dev -y --secret token":     "no value",
		"up app -s dev -y --color pink":       "--color",
		"up app -s ../dev -y":                 "not valid",
		"up app -s dev -y --name a/b":         "a/b",
		"sdk app":                             "--language",
	} {
		output := m.Start(m.Command(strings.Fields(call)...))()
		require.Equal(t, 2, output.Status, "%s\n%s", call, output)
		require.Contains(t, output.Stderr, cause)
		require.NotContains(t, output.Stderr, "hunter2")
		require.Empty(t, output.Stdout)
	}
	requireNoStack(t, m)
}

func TestMistypedSecretIsNotQuotedBack(t *testing.T) {
	m := machine(t, saying("x"))
	for _, flags := range [][]string{{"-s", "dev", "--secret", "key:hunter2"}, {"-s", "key=hunter2"}} {
		log := m.Start(m.Command(append([]string{"up", "app", "--yes"}, flags...)...))().Stderr
		require.Contains(t, log, "KEY=VALUE")
		require.NotContains(t, log, "hunter2")
	}
}
