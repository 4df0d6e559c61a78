package cli_test

import (
	"encoding/base64"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/stackyard-dev/stackyard/internal/source/sourcetest"
	"github.com/stackyard-dev/stackyard/internal/testkit"
)

func TestNumbersReachTextAsTheyWereTyped(t *testing.T) {
	m := machine(t, yamlProgram(`
config:
	limit: {type: integer}
	account: {type: integer, default: 9007199254740993}
	hidden: {type: integer, secret: true, default: 30000000}
	sizes: {type: array, items: {type: integer}, default: [40000000]}
variables:
	literal: 12345678901234567890
	map: {large: 25000000.5, mixed: [25000000, null], word: "null", quoted: '"a"', flag: true, list: [a, b], empty: ""}
resources:
	thing: {type: probe:index:Thing, properties: {value: "${limit}"}}
outputs:
	config: "${limit} ${account} ${hidden} ${sizes[0]}"
	variables: "${literal} ${map.large} ${map.mixed} ${map.word} ${map.quoted} ${map.flag} ${map.list} <${map.empty}>"
	resource: {fn::toBase64: "${thing.late}."}`))
	require.Equal(t, map[string]any{
		"config":    "25000000 9007199254740993 30000000 40000000",
		"variables": `12345678901234567890 25000000.5 [25000000,null] null "a" true [a b] <>`,
		"resource":  base64.StdEncoding.EncodeToString([]byte("25000000.")),
	}, m.Do("up", "app", "-s", "dev", "-c", "limit=25000000", "--show-secrets").Outputs)
	require.Contains(t, m.Run("outputs", "-s", stack).Stdout, "[secret]")
}

func TestAMapInTheFormOfCiphertextIsRefusedByName(t *testing.T) {
	m := machine(t, yamlProgram(`
config: {cookie: {type: object}}
outputs: {cookie: "${cookie}"}`))
	for _, value := range []string{`{"secure":"x"}`, `{"flags":[{"secure":"aGk="}]}`} {
		require.Contains(t, m.Fail("up", "app", "-s", "dev", "--yes", "-c", "cookie="+value), `app:cookie holds a map whose only key is "secure"`)
	}
	want := map[string]any{"secure": "x", "path": "/"}
	require.Equal(t, want, m.Up("app", "-c", `cookie={"secure":"x","path":"/"}`).Outputs["cookie"])
	require.Equal(t, map[string]any{"secure": "x"}, m.Up("app", "--secret", `cookie={"secure":"x"}`, "--show-secrets").Outputs["cookie"])
}

func TestANullNeverReachesText(t *testing.T) {
	using := func(reference string) files {
		return yamlProgram(`
variables: {map: {a: b}}
resources:
	thing: {type: probe:index:Thing, properties: {value: {a: b}}}
	file: {type: stackyard:index:File, properties: {path: a.txt, content: "is ` + reference + `"}}`)
	}
	m := machine(t, using("${map.c}"))
	printed := m.Fail("preview", "app", "-s", "dev")
	require.Contains(t, printed, "${map.c} has no value, so it cannot be part of a text")
	require.Contains(t, printed, "Pulumi.yaml line 7")

	// A provider may leave out of a preview what the update will have.
	m.Write("app", using("${thing.value.c}"))
	m.Do("preview", "app", "-s", "dev")
	require.Contains(t, m.FailUp("app"), "${thing.value.c} has no value")
	require.Empty(t, m.Deployed(stack))
}

func TestMistypedKeysAreRefused(t *testing.T) {
	m := machine(t, yamlProgram("config: {region: {type: string, default: north}}\noutput: {said: hello}"))
	require.Contains(t, m.FailUp("app"), `the key "output" means nothing`)
	m.Write("app", yamlProgram("config: {region: {type: string, default: north}}"))
	require.Contains(t, m.FailUp("app", "-c", "regoin=a"), "declares no parameter app:regoin, but it does declare app:region")
	m.Write(".", files{"typo.yaml": "config:\n  other: a\n  Region: b", "flat.yaml": "config:\nregion: b"})
	require.Contains(t, m.FailUp("app", "--config-file", "typo.yaml"), "typo.yaml:3: ")
	require.Contains(t, m.FailUp("app", "--config-file", "flat.yaml"), "flat.yaml:2: ")
	m.Write(".", files{"twice.yaml": "config:\n  config:\n    region: b"})
	require.Contains(t, m.FailUp("app", "--config-file", "twice.yaml"), "twice.yaml:2: ")
	require.Contains(t, m.FailUp("app", "-c", "ap:region=a"), "but it does declare app:region")
	requireNoStack(t, m)

	log := m.Up("app", "--name", "store", "-c", "zone=a", "-c", "probe:region=c", "-c", "app:region=d").Log
	require.Contains(t, log, "declares no parameter zone")
	require.NotContains(t, log, ":region")
}

func TestAProviderWithNoVersionStaysAtItsFirst(t *testing.T) {
	m := machine(t, yamlProgram("resources: {db: {type: probe:index:Thing}}"))
	m.Env["PULUMI_IGNORE_AMBIENT_PLUGINS"] = "true"
	plugins, started := filepath.Join(m.Env["PULUMI_HOME"], "plugins"), m.Path("started")
	install := func(version string) {
		path := filepath.Join("resource-probe-v"+version, "pulumi-resource-probe")
		sourcetest.WriteFiles(t, plugins, files{path: fmt.Sprintf("#!/bin/sh\necho %s >%s\nexec %s \"$@\"",
			version, started, testkit.Tool(t, "plugins", "pulumi-resource-probe"))})
		require.NoError(t, os.Chmod(filepath.Join(plugins, path), 0o700))
	}
	install("1.0.0")
	m.Do("preview", "app", "-s", "dev")
	install("2.0.0")
	m.Up("app")
	require.Equal(t, "1.0.0\n", testkit.Read(t, started))
	m.Do("preview", "app", "-s", "other")
	require.Equal(t, "2.0.0\n", testkit.Read(t, started))

	require.NoError(t, os.RemoveAll(filepath.Join(plugins, "resource-probe-v1.0.0")))
	file := regexp.MustCompile(`pinned in (\S+): remove that file`).FindStringSubmatch(m.Fail("refresh", "-s", stack, "--yes"))
	require.NotNil(t, file)
	require.NoError(t, os.Remove(file[1]))
	m.Up("app")
}
