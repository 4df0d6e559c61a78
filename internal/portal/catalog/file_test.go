package catalog

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
	"unicode/utf16"

	"github.com/stretchr/testify/require"
)

func TestEveryKeyIsRead(t *testing.T) {
	text, _ := readText("testdata/every-key.yaml")
	f, findings := parseFile("/etc/portal/catalog.yaml", text)
	require.Empty(t, findings)

	require.Equal(t, Catalog{
		Admins: []string{"platform", "email:ann@example.com"},
		Teams: []*Team{{
			Name:    "shop",
			Members: map[string][]Right{"shop-developers": {Create, Edit}, "auditors": {}, "email:bob@example.com": {Approve}},
			Quota:   Quota{Instances: new(10), Targets: map[string]int{"prod": 0}, Templates: map[string]int{"site": 3}},
		}},
		Targets: []*Target{{
			Name: "dev", Backend: &Setting{Text: "file:///etc/portal/state"}, Approval: Never,
			Env: map[string]Setting{}, Parameters: map[string]Setting{},
			Lifetime: &Lifetime{Default: 7 * day, Max: 7 * day, Warning: day},
		}, {
			Name: "prod", Description: "For customers.", Teams: []string{"shop"},
			Backend: &Setting{FromFile: "/etc/portal/secrets/backend"}, SecretsProvider: "awskms://alias/state",
			Env:        map[string]Setting{"AWS_PROFILE": {Text: "prod"}, "AWS_SECRET_ACCESS_KEY": {FromEnv: "PROD_KEY"}},
			Parameters: map[string]Setting{"code": {Text: "007"}, "aws:defaultTags": {Text: `{"tags":{"env":"prod"}}`, Object: true}},
			PolicyPacks: []PolicyPack{
				{Path: "/etc/portal/policies/base"}, {Path: "/etc/portal/policies/prod", Config: "/etc/portal/policies/prod.json"},
			},
			Approval: Always, Approvers: []string{"release-managers"}, DriftCheck: 6 * time.Hour, Protect: true,
			Lifetime: &Lifetime{Default: 30 * day, Max: 90 * day, Warning: 36 * time.Hour},
			Pod:      Pod{Image: "runner:1", ServiceAccountName: "prod", Template: json.RawMessage(`{"spec":{"priority":5}}`)},
		}},
		Webhooks: []*Webhook{{
			Name: "chat", URL: Setting{Text: "https://chat.example.com/hook"}, Secret: Setting{FromEnv: "CHAT_SECRET"}, Events: []string{EventRunFailed},
		}, {Name: "slack", URL: Setting{FromEnv: "SLACK_URL"}, Format: FormatSlack}},
		Mirror: &Mirror{Repository: Setting{Text: "git@git.example.com:platform/deployed.git"}, Branch: "deployed", Folder: "instances"},
	}, f.Catalog)

	site := f.entries[0].publish(nil)[0]
	require.Equal(t, map[string]Rule{
		"size":       {Choices: []string{"small", "large"}, Default: new("small"), Label: "Size", Description: "How big.", Order: 1},
		"replicas":   {Type: "integer", Min: new(1.0), Max: new(5.0), Required: new(true)},
		"notes":      {Multiline: true, Pattern: "[^<]*", PatternMessage: "Use no markup."},
		"password":   {Secret: true, Value: &Setting{FromEnv: "SITE_PASSWORD"}},
		"zone":       {Immutable: true, When: Condition{"size": {"large"}, "replicas": {"3"}}},
		"upstream":   {Link: &Link{Template: "site", Output: "url"}},
		"aws:region": {Value: &Setting{Text: "eu-west-1"}},
	}, site.Rules)
	require.Equal(t, []any{"Web site", "A site.", "/etc/portal/templates//site", []string{"web"}, []string{"acme/base"}},
		[]any{site.Title, site.Description, site.Source, site.Tags, site.Environments})
	require.Equal(t, []string{"../shared", "../scripts/*.sh"}, site.Include)
	require.Equal(t, []bool{true, false, true, false, true, false, true, false}, []bool{
		site.OfferedTo("shop"), site.OfferedTo("other"), site.RunsOn("dev"), site.RunsOn("other"),
		f.Target("dev").OfferedTo("other"), f.Target("prod").OfferedTo("other"),
		f.Webhooks[0].Wants(EventRunFailed), f.Webhooks[0].Wants(EventExpired),
	})
}

func TestWhatIsLeftOutHasADefault(t *testing.T) {
	t.Setenv("KUBECONFIG", "/etc/kubeconfig")
	f, _ := parseFile("c.yaml", []byte("templates: []"))
	require.NotNil(t, f.Team(Default))
	require.Equal(t, Never, f.Target(Default).Approval)
	require.Empty(t, f.Target(Default).Env)
	builtIn, _ := parseFile("", starterCatalog)
	require.Equal(t, map[string]Setting{"KUBECONFIG": {Text: "/etc/kubeconfig"}}, builtIn.Target(Default).Env)

	f, _ = parseFile("c.yaml", []byte("templates: []\ntargets: [{name: prod, approvers: [leads]}]"))
	require.Equal(t, Destructive, f.Target("prod").Approval)
	require.Nil(t, f.Target(Default))
}

func TestFaultsNameTheirLineAndTheWayOut(t *testing.T) {
	const rule = "templates:\n- source: ./a\n  parameters:\n    p: "
	const target = "templates: []\ntargets:\n- name: prod\n  "
	for text, want := range map[string]string{
		"":                                     "has no `templates`",
		"template: []":                         ":1: the catalog has the unknown key `template`; did you mean `templates`?",
		"templates:\n\t- source: a":            "indent line 2 with spaces",
		"templates: []\ntemplates: []":         ":2: \"templates\" is already set on line 1",
		"templates: []\n---\ntargets: []":      ":2: a catalog is one YAML document",
		"templates:\n- name: a":                ":2: a template has no `source`",
		"templates:\n- {name: a/b, source: a}": ":2: `name` must be up to 63 letters",
		"templates:\n- source: builtin:static-site\n- source: builtin:static-site":    ":3: there is already a template named static-site, on line 2",
		"templates:\n- {name: a, source: a}\n- {name: a, source: b}":                  ":3: there is already a template named a, on line 2",
		"templates:\n- source: builtin:static-sit":                                    "did you mean `static-site`?",
		"templates:\n- source: ftp://me:hunter2@host/a":                               "ftp:// sources are not supported",
		"templates:\n- {source: ./a, tagPrefix: a/}":                                  "`tagPrefix` is for a git source",
		"templates:\n- {source: a, name: a, exclude: [b]}":                            "keep one of them",
		"templates:\n- {source: a, include: [/etc]}":                                  "must be relative to the template's folder",
		"templates:\n- {source: a, include: ['a[']}":                                  "check its brackets",
		"templates:\n- {source: a, include: ['a/**']}":                                "name the folder",
		"templates:\n- {source: a, teams: []}":                                        "`teams` is empty",
		"templates:\n- {source: a, deprecated: ['<two']}":                             "not a range of versions",
		"templates:\n- {source: a, teams: [shp]}\nteams: [{name: shop}]":              ":2: there is no team named shp; did you mean `shop`?",
		"templates:\n- {source: a, targets: [production]}":                            "there is no target named production; use one of default",
		"templates: []\nteams: [{name: a, quota: {templates: {b: 1}}}]":               "there is no template named b",
		"templates: []\nteams: [{name: a, quota: {instances: -1}}]":                   "a whole number, 0 or more",
		"templates: []\nteams: [{name: a, members: [{group: g, rights: [destroi]}]}]": "did you mean `destroy`?",
		"templates: []\nmirror: {repository: a, folder: ../b}":                        "stays inside the repository",
		"templates: []\nwebhooks: [{name: a, url: 'https://h/'}]":                     "a webhook has no `secret`",

		rule + "{secure: true}":                      ":4: the parameter `p` has the unknown key `secure`; did you mean `secret`?",
		rule + "{secret: yes please}":                "`secret` must be true or false",
		rule + "hunter2":                             "{value: a} to fix it",
		rule + "{min: 5, max: 1}":                    "`min` above its `max`",
		rule + "{type: boolean, max: 1}":             "has a range",
		rule + "{choices: [a, b], default: c}":       "the default of the parameter `p` breaks its own rule: Choose one of a, b.",
		rule + "{max: 5, default: 6}":                "Enter a number of at most 5.",
		rule + "{type: integer, choices: [1, x]}":    "the choice `x`",
		rule + "{pattern: '[a-z]+', value: hunter2}": "the value of the parameter `p` breaks its own rule",
		rule + "{pattern: '(?=a)'}":                  "no lookahead",
		rule + "{value: a, default: b}":              "keep one of them",
		rule + "{secret: true, default: hunter2}":    "does not belong in this file",
		rule + "{value: {fromenv: A}}":               "did you mean `fromEnv`?",
		rule + "{default: {fromEnv: A}}":             "cannot come from outside",
		rule + "{}\n    a:b:c: {}":                   ":5: \"a:b:c\" is not a config key",

		target + "approval: destructve":                ":4: `approval` cannot be `destructve`; did you mean `destructive`?",
		target + "approvers: leads":                    "`approvers` must be a list",
		target + "lifetime: 7":                         "such as 30m, 12h or 7d",
		target + "lifetime: {default: 2d, max: 1d}":    "`default` above its `max`",
		target + "lifetime: {max: 1h, warning: 2h}":    "longer than an instance can live",
		target + "env: {A: {fromEnv: $B}}":             "with no $",
		target + "env: {A: {fromEnv: B, fromFile: c}}": "must be text, {fromEnv: NAME} or {fromFile: PATH}",
		target + "backend: hunter2":                    "must be a URL",
	} {
		f, findings := parseFile("c.yaml", []byte(text))
		require.Nil(t, f, text)
		require.Len(t, findings, 1, text)
		require.ErrorContains(t, joinErrors(findings), want, text)
		require.NotContains(t, findings[0].Message, "hunter2")
	}
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	const text = "---\r\n# Größe\r\ntemplates:\r\n  - &base {name: a, source: 'builtin:static-site', title: Größe}\r\n  - {<<: *base, name: b}\r\n---\r\n"
	wide := []byte{0xFF, 0xFE}
	for _, unit := range utf16.Encode([]rune(text)) {
		wide = append(wide, byte(unit), byte(unit>>8))
	}
	for _, saved := range []string{text, "\uFEFF" + text, string(wide)} {
		c := open(t, optionsFor(t, saved, nil)).Current()
		require.Equal(t, []string{"a", "b"}, templateNames(c))
		require.Equal(t, "Größe", c.Template("b").Title)
	}
}

func TestParseDuration(t *testing.T) {
	for text, want := range map[string]time.Duration{"90m": 90 * time.Minute, "7d": 7 * day, "1.5d": 36 * time.Hour, "1d1s": day + time.Second, "0": 0} {
		got, err := ParseDuration(text)
		require.NoError(t, err)
		require.Equal(t, want, got)
	}
	for _, text := range []string{"", "7", "d", "-1h", "-1d", "1d-1h", "1w", "7 days", "999999d", strings.Repeat("9", 30) + "d"} {
		_, err := ParseDuration(text)
		require.Error(t, err, text)
	}
}

func TestSettingsAreReadAfresh(t *testing.T) {
	file := filepath.Join(t.TempDir(), "secret")
	for content, want := range map[string]string{"one \r\n": "one ", "BEGIN\nkey\nEND\n": "BEGIN\nkey\nEND\n"} {
		require.NoError(t, os.WriteFile(file, []byte(content), 0o600))
		got, err := Setting{FromFile: file}.Resolve()
		require.NoError(t, err)
		require.Equal(t, want, got)
	}
	_, err := Setting{FromFile: file + "-gone"}.Resolve()
	require.ErrorContains(t, err, file+"-gone")
	_, err = Setting{FromEnv: "UNSET_HERE"}.Resolve()
	require.ErrorContains(t, err, "UNSET_HERE")
}
