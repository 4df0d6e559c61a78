package program

import (
	"cmp"
	"os"
	"path/filepath"
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource/config"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestChangeStackFile(t *testing.T) {
	key := func(name string) config.Key { return config.MustMakeKey("app", name) }
	size := StackFileChange{Set: config.Map{key("size"): config.NewValue("large")}}
	for name, test := range map[string]struct {
		file, before, after string
		change              StackFileChange
	}{
		"comments and spelling": {
			before: "# Production.\nconfig:\n  size: tiny # ask first\n  other: 007\n", change: size,
			after: "# Production.\nconfig:\n  size: large # ask first\n  other: 007\n",
		},
		"a mark and CRLF": {before: "\ufeffconfig:\r\n  a: b\r\n", change: size, after: "config:\r\n  a: b\r\n  app:size: large\r\n"},
		"only a comment":  {before: "# Later.\n", change: size, after: "# Later.\nconfig:\n  app:size: large\n"},
		"an empty block":  {before: "config:\n", change: size, after: "config:\n  app:size: large\n"},
		"an alias keeps its value": {
			before: "# Top.\nconfig:\n  size: &s tiny\n  other: *s # same\n", change: size, after: "# Top.\nconfig:\n  size: large\n  other: tiny # same\n",
		},
		"a large number": {
			change: StackFileChange{Set: config.Map{key("a"): config.NewObjectValue(`[12345678901234567890]`)}},
			after:  "config:\n  app:a:\n    - 12345678901234567890\n",
		},
		"JSON": {
			file: "Pulumi.dev.json", before: `{"config": {"a": 1}}`, change: size,
			after: "{\n  \"config\": {\n    \"a\": 1,\n    \"app:size\": \"large\"\n  }\n}\n",
		},
		"text stays text": {
			change: StackFileChange{Set: config.Map{key("a"): config.NewValue("007"), key("b"): config.NewValue("no"), key("c"): config.NewValue("x\n")}},
			after:  "config:\n  app:a: \"007\"\n  app:b: \"no\"\n  app:c: \"x\\n\"\n",
		},
		"a path": {
			before: "config:\n  db:\n    name: orders\n", change: StackFileChange{Set: config.Map{key("db.user"): config.NewValue("admin")}},
			after: "config:\n  db:\n    name: orders\n    user: admin\n",
		},
		"unset": {
			before: "config:\n  size: a\n  db:\n    user: b\n    name: c\n", change: StackFileChange{Unset: []config.Key{key("size"), key("db.user")}},
			after: "config:\n  db:\n    name: c\n",
		},
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			path := filepath.Join(dir, cmp.Or(test.file, "Pulumi.dev.yaml"))
			require.NoError(t, os.WriteFile(filepath.Join(dir, "Pulumi.yaml"), []byte("name: app\nruntime: go\nconfig: {db.user: {default: root}}"), 0o600))
			require.NoError(t, os.WriteFile(path, []byte(test.before), 0o640))
			p, err := Load(dir, Options{})
			require.NoError(t, err)
			_, err = p.ChangeStackFile("dev", test.change)
			require.NoError(t, err)
			after, err := os.ReadFile(path)
			require.NoError(t, err)
			assert.Equal(t, test.after, string(after))
		})
	}
}

func TestAStackFileHasNothingThatIsPassedOver(t *testing.T) {
	for text, refused := range map[string]string{
		"encryptionsalt: v1\nconfig:\napp:size: large":          `:3: "app:size" is not a stack setting`,
		"config: {}\n---\nconfig: {size: large}":                ":3: what comes after a ---",
		"shared: &shared {size: large}\nconfig: *shared\n---\n": "",
	} {
		path := filepath.Join(t.TempDir(), "Pulumi.dev.yaml")
		require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
		if _, err := ReadStackFile(path, "app"); refused == "" {
			assert.NoError(t, err)
		} else {
			assert.ErrorContains(t, err, refused)
		}
	}
}
