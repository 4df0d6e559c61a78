package catalog

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/stackyard-dev/stackyard/internal/run"
)

type values = map[string]run.Value

// formOf makes the form of a manifest, from a release and rules that have been through JSON, as an instance's have.
func formOf(t *testing.T, manifest, rules, fixed string) *Form {
	t.Helper()
	catalog := "templates: [{name: app, source: app, parameters: {" + rules + "}}]\ntargets: [{name: dev, parameters: {" + fixed + "}}]"
	w := open(t, optionsFor(t, catalog, files{"app/Pulumi.yaml": manifest}))
	type stored struct {
		Release *Release
		Rules   map[string]Rule
	}
	encoded, err := json.Marshal(stored{latestRelease(t, w, "app"), w.Current().Template("app").Rules})
	require.NoError(t, err)
	var read stored
	require.NoError(t, json.Unmarshal(encoded, &read))
	return NewForm(read.Release, read.Rules, w.Current().Target("dev").Parameters)
}

func resolved(t *testing.T, f *Form, kept, given values, unset ...string) values {
	t.Helper()
	config, problems, err := f.Resolve(kept, given, unset)
	require.NoError(t, err)
	require.Empty(t, problems)
	return config
}

func problemsOf(t *testing.T, f *Form, kept, given values, unset ...string) Problems {
	t.Helper()
	config, problems, err := f.Resolve(kept, given, unset)
	require.NoError(t, err)
	require.Nil(t, config)
	return problems
}

func TestFieldsFitTheManifest(t *testing.T) {
	f := formOf(t, `name: ${PROJECT}
runtime: nodejs
template:
  config:
    aws:region: {default: us-east-1}
    ${PROJECT}:nodeCount: {default: 3, description: "Nodes of ${PROJECT}"}
    bucket: {default: "${PROJECT}-data"}
    code: {default: 007}
    dbPassword: {secret: true, default: hunter2}
    engine: {default: "14"}
    owner: {}
    public: {default: false}
config:
  version: 1.27
  zones: {type: array, items: {type: string}, default: [a]}
  pulumi:tags: {value: {team: a}}
`, "owner: {order: 1, label: Who owns it}", "")
	require.Equal(t, []Field{
		{Key: "owner", Label: "Who owns it", Type: "string", Required: true, Guessed: true},
		{Key: "nodeCount", Label: "Node count", Description: "Nodes of app", Type: "integer", Default: "3", Guessed: true},
		{Key: "bucket", Label: "Bucket", Type: "string", Guessed: true},
		{Key: "code", Label: "Code", Type: "string", Default: "007", Guessed: true},
		{Key: "dbPassword", Label: "DB password", Type: "string", Secret: true, Guessed: true},
		{Key: "engine", Label: "Engine", Type: "string", Default: "14", Guessed: true},
		{Key: "public", Label: "Public", Type: "boolean", Default: "false", Guessed: true},
		{Key: "version", Label: "Version", Type: "string", Default: "1.27", Guessed: true},
		{Key: "zones", Label: "Zones", Type: "array", ItemType: "string", Default: `["a"]`},
		{Key: "aws:region", Label: "AWS region", Type: "string", Default: "us-east-1", Guessed: true},
	}, f.Fields)
	require.Empty(t, f.Project)
	require.Equal(t, values{
		"owner": {Text: " me "}, "nodeCount": {Text: "010"}, "code": {Text: "007"}, "engine": {Text: "14"}, "public": {Text: "true"},
		"version": {Text: "1.27"}, "zones": {Text: `["a"]`, Object: true}, "aws:region": {Text: "us-east-1"},
	}, resolved(t, f, nil, values{"owner": {Text: " me "}, "nodeCount": {Text: "010"}, "public": {Text: "True"}}))
}

func TestValuesAreChecked(t *testing.T) {
	f := formOf(t, `name: app
runtime: yaml
template:
  config: {size: {default: small}, replicas: {default: 2}, ratio: {default: 0.5}, label: {default: a}, note: {default: a}}
config:
  open: {type: boolean, default: true}
  ports: {type: array, items: {type: integer}, default: []}
  tags: {type: object, default: {}}
`, "size: {choices: [small, large]}, replicas: {min: 1, max: 5}, ratio: {min: 0, max: 1}, label: {pattern: 'a|ab'}", "")
	for _, test := range [][3]string{
		{"size", "Small", "Choose one of small, large."},
		{"replicas", "6", "Enter a whole number from 1 to 5."},
		{"replicas", "0", "from 1 to 5"},
		{"replicas", "2.5", "a whole number"},
		{"ratio", "NaN", "Enter a number from 0 to 1."},
		{"label", "abc", "matches the pattern"},
		{"label", "a\n", "matches the pattern"},
		{"open", "yes", "Enter true or false."},
		{"ports", `[80, "http"]`, "a list of whole numbers"},
		{"ports", `{}`, "a list of whole numbers"},
		{"tags", `{"a":`, "an object in JSON"},
		{"note", "a\x00", "NUL"},
		{"note", "\xff", "UTF-8"},
		{"note", strings.Repeat("a", MaxValueBytes+1), "64 KiB"},
	} {
		bad := values{test[0]: {Text: test[1]}}
		for _, problems := range []Problems{problemsOf(t, f, nil, bad), problemsOf(t, f, bad, nil)} {
			require.Len(t, problems, 1)
			require.Contains(t, problems[test[0]], test[2])
		}
	}
	resolved(t, f, nil, values{"replicas": {Text: "5"}, "ratio": {Text: "0"}, "label": {Text: "ab"}, "ports": {Text: `[80, "443"]`}})
}

func TestKeysAreChecked(t *testing.T) {
	f := formOf(t, siteManifest, "aws:region: {value: eu-west-1}", "")
	require.Equal(t, Problems{
		"sise":       "This version of the template has no such parameter. Did you mean size?",
		"other:size": "This version of the template has no such parameter. Did you mean size?",
		"gcp:zone":   "This version of the template has no such parameter. It takes replicas, size.",
		"a:b:c":      "This version of the template has no such parameter. It takes replicas, size.",
		"aws:region": "This is fixed by the catalog, and cannot be changed.",
		"replicas":   "This is given twice, in different ways. Keep one.",
	}, problemsOf(t, f, nil, values{
		"other:size": {Text: "a"}, "gcp:zone": {}, "a:b:c": {Text: "a"}, "aws:config:region": {Text: "a"},
		"replicas": {Text: "1"}, "site:replicas": {Text: "2"},
	}, "sise"))

	kept := values{"size": {Text: "large"}, "replicas": {Text: "4"}, "gone": {Text: "a"}, "aws:region": {Text: "old"}}
	want := values{"size": {Text: "large"}, "replicas": {Text: "2"}, "aws:region": {Text: "eu-west-1"}}
	require.Equal(t, want, resolved(t, f, kept, nil, "site:replicas", "gone"))
	require.Equal(t, want, resolved(t, f, kept, values{"replicas": {}}))
}

func TestSecretsStaySecret(t *testing.T) {
	f := formOf(t, "name: app\nruntime: yaml\ntemplate:\n  config: {a: {secret: true}, b: {default: shown}, c: {default: x}, d: {default: x}}",
		"b: {secret: true, pattern: '[a-z]+'}", "")
	require.Empty(t, f.Fields[1].Default)
	secret := run.Value{Text: "new", Secret: true}
	require.Equal(t, values{"a": secret, "b": secret, "c": secret, "d": secret},
		resolved(t, f, values{"d": {Text: "old", Secret: true}}, values{"a": {Text: "new"}, "b": {Text: "new"}, "c": secret, "d": {Text: "new"}}))
	require.Equal(t, values{"a": secret, "c": {Text: "x"}, "d": {Text: "x"}}, resolved(t, f, values{"a": secret, "d": secret}, nil, "d"))

	problems := problemsOf(t, f, nil, values{"b": {Text: "hunter2"}})
	require.Equal(t, "This is required.", problems["a"])
	require.Equal(t, "Enter a value that matches the pattern [a-z]+", problems["b"])
}

func TestFixedValues(t *testing.T) {
	f := formOf(t, siteManifest, "site:size: {value: medium}, replicas: {value: 1}, gone: {value: a}, gcp:zone: {value: z}, gcp:project: {label: P}",
		"replicas: {value: 3}, other: a, aws:region: {fromEnv: REGION}, aws:defaultTags: {tags: {a: b}}")
	require.Empty(t, f.Fields)
	_, _, err := f.Resolve(nil, nil, nil)
	require.ErrorContains(t, err, "the fixed parameter aws:region: the catalog needs the environment variable REGION")

	t.Setenv("REGION", "eu-north-1")
	require.Equal(t, values{
		"size": {Text: "medium"}, "replicas": {Text: "3"}, "gcp:zone": {Text: "z"},
		"aws:region": {Text: "eu-north-1", Secret: true}, "aws:defaultTags": {Text: `{"tags":{"a":"b"}}`, Object: true},
	}, resolved(t, f, nil, nil))
}

func TestRulesChangeWhatIsRequired(t *testing.T) {
	f := formOf(t, `name: app
runtime: yaml
template:
  config: {optional: {}, defaulted: {}, outlawed: {default: medium}, insisted: {default: ""}}
config:
  typed: {type: integer}
`, "optional: {required: false}, defaulted: {default: a}, outlawed: {choices: [small]}, insisted: {required: true}, typed: {required: false}", "")
	required := "This is required."
	require.Equal(t, Problems{"outlawed": required, "insisted": required, "typed": required}, problemsOf(t, f, nil, nil))
	config := resolved(t, f, nil, values{"outlawed": {Text: "small"}, "insisted": {Text: "a"}, "typed": {Text: "1"}})
	require.Equal(t, "a", config["defaulted"].Text)
	require.Contains(t, config, "optional", "the program fails without a value")
	require.Equal(t, config, resolved(t, f, config, nil))
}

func TestSpacesDoNotFillARequiredField(t *testing.T) {
	f := formOf(t, "name: app\nruntime: yaml\ntemplate: {config: {owner: {}, separator: {default: ','}}}", "", "")
	require.Equal(t, Problems{"owner": "This is required."}, problemsOf(t, f, nil, values{"owner": {Text: " \t\u00a0\n"}}))
	spaced := values{"owner": {Text: " ann "}, "separator": {Text: " "}}
	require.Equal(t, spaced, resolved(t, f, nil, spaced))
	require.Equal(t, " ", resolved(t, f, values{"owner": {Text: " "}}, nil)["owner"].Text)
}
