package cli_test

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/samber/lo"
	"github.com/stretchr/testify/require"

	"github.com/stackyard-dev/stackyard/internal/home"
	"github.com/stackyard-dev/stackyard/internal/testkit"
)

// sayVersion also gives the path of a file that the SDK was compiled to.
const sayVersion = `
exports.said = new (require("@pulumi/child").Program)("child", {}).outputs.said.apply((it) => it + " " + require("word").version);
exports.code = require.resolve("@pulumi/child/bin/program.js");`

func TestInstallsWithGeneratedSDKsAreShared(t *testing.T) {
	t.Parallel()
	node := func(manager, dependencies string) files {
		return testkit.Merge(withChild("{name: nodejs, options: {typescript: false, packagemanager: "+manager+"}}"), files{
			"package.json": `{"dependencies": {"word": "^1.0.0"` + dependencies + `}}`, "index.js": sayVersion,
		})
	}
	python := func(tool, requirements string) files {
		return testkit.Merge(withChild("{name: python, options: {toolchain: "+tool+"}}"), files{
			"requirements.txt": requirements, "uv.toml": "no-index = true",
			"__main__.py": sayWord + "\npulumi.export('code', pulumi_child.program.__file__)",
		})
	}
	for name, program := range map[string]files{
		"npm": node("npm", ""), "npm, with the SDK listed": node("npm", `, "@pulumi/child": "file:sdks/child"`), "yarn": node("yarn", ""),
		"pip, with the SDK listed": python("pip", "word\n./sdks/child\n"), "uv": python("uv", "word"),
	} {
		t.Run(name, func(t *testing.T) {
			_, m := managersMachine(t)
			repo := committed(t, program)
			up := func(stack string, installs bool) (code string) {
				t.Helper()
				report := m.Do("up", repo.FileURL(), "-s", stack, "--skip-preview")
				require.Equal(t, "linked 1.0.0", report.Outputs["said"])
				require.Equal(t, installs, installing.MatchString(report.Log), report.Log)
				return report.Outputs["code"].(string)
			}
			first, second := up("one", true), up("two", false)
			require.True(t, os.SameFile(lo.Must(os.Stat(first)), lo.Must(os.Stat(second))), "%s and %s", first, second)
			if name != "npm" {
				return
			}

			// A new SDK gets an install of its own, and the other stack keeps the one that it has.
			before := testkit.Read(t, second)
			repo.Commit(files{"child/Pulumi.yaml": program["child/Pulumi.yaml"] + "\nconfig: {added: {type: string, default: a}}"})
			require.Contains(t, testkit.Read(t, up("one", true)), "added")
			// So does an install that can no longer be shared, which compiles its SDK in place.
			repo.Commit(files{"package.json": `{"dependencies": {"word": "^1.0.0"}, "scripts": {"postinstall": "true"}}`})
			require.False(t, os.SameFile(lo.Must(os.Stat(up("three", true))), lo.Must(os.Stat(first))))
			shared := up("one", true)
			require.False(t, os.SameFile(lo.Must(os.Stat(shared)), lo.Must(os.Stat(second))))
			require.Equal(t, before, testkit.Read(t, second))
		})
	}
}

func TestJobsWithACacheVolumeInstallOnce(t *testing.T) {
	_, m := managersMachine(t)
	m.Env[home.SharedBuildsVariable] = filepath.Join(t.TempDir(), "builds")
	program := testkit.Merge(withChild("nodejs"), files{"package.json": `{"dependencies": {"word": "^1.0.0"}}`, "index.js": sayVersion})
	var pins map[string]string
	for _, installs := range []bool{true, false} {
		// Each pod has an empty disk, and its workspace at the same path.
		require.NoError(t, os.RemoveAll(m.Home))
		require.NoError(t, os.RemoveAll(m.Path("app")))
		m.Write("app", program)
		result, log := serveUp(t, m, "./app", pins)
		require.Equal(t, "linked 1.0.0", result.Outputs["said"])
		require.Equal(t, installs, installing.MatchString(log), log)
		pins = result.Dependencies
	}
}

func TestATerraformProvidersSchemaAndSDKAreMadeOnce(t *testing.T) {
	program := yamlProgram(`
packages:
	random: {source: terraform-provider, version: 1.1.2, parameters: [hashicorp/random, 3.9.0]}
resources:
	pet: {type: random:Pet}`)
	m := machine(t, program)
	m.UseTerraformProviders()
	m.Write("other", program)
	m.Up("app")
	declaration := testkit.Read(t, m.Path("app", "sdks", "random", "random.yaml"))

	// The schema in the cache is marked, to show where later SDKs come from.
	schemas := lo.Must(filepath.Glob(filepath.Join(m.Home, "cache", "builds", "schema-*", "schema.json")))
	require.Len(t, schemas, 1)
	marked := strings.Replace(testkit.Read(t, schemas[0]), "{", `{"pluginDownloadURL": "http://127.0.0.1:1/marked",`, 1)
	require.NoError(t, os.WriteFile(schemas[0], []byte(marked), 0o600))
	m.Do("preview", "other", "-s", "other")
	require.Contains(t, testkit.Read(t, m.Path("other", "sdks", "random", "random.yaml")), "/marked")
	require.Equal(t, declaration, testkit.Read(t, m.Path("app", "sdks", "random", "random.yaml")))

	require.NoError(t, os.RemoveAll(m.Path("other", "sdks")))
	m.Do("preview", "other", "-s", "other")
	require.FileExists(t, m.Path("other", "sdks", "random", "random.yaml"), "a deleted SDK is generated again")

	// This is what a run leaves that is killed while it writes the SDK.
	m.Write("other/sdks/random", files{".stackyard-generated": "", "random.yaml": "half"})
	m.Do("preview", "other", "-s", "other")
}

func TestAStacksSDKsFollowItsPackages(t *testing.T) {
	t.Parallel()
	m := testkit.New(t)
	m.UseTerraformProviders()
	binary := m.Path("terraform-provider-thing")
	install := func(name string) {
		found := lo.Must(filepath.Glob(testkit.Tool(t, "terraform", "cache") + "/*/*/" + name + "/*/*/terraform-provider-*"))
		require.NoError(t, errors.Join(os.RemoveAll(binary), os.Symlink(found[0], binary)))
	}
	declaring := func(packages string) files {
		return files{"Pulumi.yaml": "name: app\nruntime: nodejs\npackages: {" + packages + "}", "index.js": ""}
	}
	repo := committed(t, declaring("thing: {source: terraform-provider, version: 1.1.2, parameters: ["+binary+"]}"))
	generated := func() files {
		// With no package.json nothing is installed, and the SDKs are only generated.
		m.Env["NODE_PATH"] = testkit.Tool(t, "node", "node_modules")
		m.Do("preview", repo.FileURL(), "-s", "dev")
		return testkit.ReadTree(t, filepath.Join(m.Home, "cache", "work", "app", "dev", "root", "sdks"))
	}
	install("local")
	require.Contains(t, generated(), "thing/file.ts")
	install("random")
	require.Contains(t, generated(), "thing/pet.ts", "the provider's binary was replaced")

	repo.Commit(declaring("random: {source: terraform-provider, version: 1.1.2, parameters: [hashicorp/random, 3.9.0]}"))
	sdks := generated()
	require.Contains(t, sdks, "random/pet.ts")
	require.NotContains(t, sdks, "thing/pet.ts")
	repo.Commit(declaring(""))
	require.Empty(t, generated())
}

func TestTypeScriptIsCompiledOnceInAnOperation(t *testing.T) {
	m := machine(t, files{"Pulumi.yaml": "name: app\nruntime: nodejs", "late.ts": "export const late: string = 'compiled late';", "index.ts": `
import * as pulumi from "@pulumi/pulumi";
interface Erased {
  lines: number;
}
export const place = new Error().stack!.match(/index\.ts:\d+/)![0];
export const loadedCompiler = Object.keys(require.cache).some((file) => file.endsWith("typescript.js"));
export const late = pulumi.runtime.isDryRun() ? "" : require("./late").late;`})
	require.Equal(t, map[string]any{"place": "index.ts:6", "loadedCompiler": false, "late": "compiled late"}, m.Do("up", "app", "-s", "dev").Outputs)

	m.Env["PULUMI_NODEJS_TRANSPILE_ONLY"] = "false"
	for _, size := range []string{"small", "large"} {
		m.Write("enum", files{
			"Pulumi.yaml": "name: enum\nruntime: nodejs", "sizes.ts": "export const enum Size { Usual = '" + size + "' }",
			"index.ts": "import { Size } from './sizes';\nexport const size = Size.Usual;",
		})
		require.Equal(t, size, m.Up("enum").Outputs["size"], "an unchanged file is compiled again in the next operation")
	}
	m.Write("app", files{"late.ts": "export const late: string = 1;"})
	require.Contains(t, m.Fail("up", "app", "-s", "dev", "--yes"), "TS2322", "a file that the preview did not load is still checked")
}
