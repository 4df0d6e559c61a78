package component

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource/config"
	pulumirpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"github.com/samber/lo"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/stackyard-dev/stackyard/internal/program"
)

// spelled has ? for each unknown value, and A and B for the twins' markers.
var spelled = strings.NewReplacer("?", program.Unknown, "<A>", markers[0], "<B>", markers[1])

func TestPlaceholdersHaveTheLastOrTheDeclaredShape(t *testing.T) {
	dir := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(dir, "Pulumi.yaml"), []byte(`name: p
runtime: nodejs
config:
  count: {type: integer}
  on: {type: boolean}
  ports: {type: array, items: {type: integer}}
  tags: {type: object}
  db.size: {type: integer}`), 0o600))
	declared := lo.Must(program.Load(dir, program.Options{}))
	for _, c := range []struct{ key, text, last, first, second string }{
		{"count", "?", "", "1", "1001"},
		{"count", "?", "5432", "5432", "1"},
		{"on", "?", "true", "true", "false"},
		{"ports", "?", "", "[1]", "[1001,1001]"},
		{"ports", `[80,"?"]`, "", "[80,1]", "[80,1001]"},
		{"db", `{"size":"?"}`, "", `{"size":1}`, `{"size":1001}`},
		{"tags", "?", `{"a":"x","b":[1]}`, `{"a":"x","b":[1]}`, `{"a":"<B>","b":[1001,1001]}`},
		{"tags", `{"a":"?","b":"kept"}`, `{"a":"007"}`, `{"a":"007","b":"kept"}`, `{"a":"<B>","b":"kept"}`},
		{"url", "?", "postgres://me@db/x", "postgres://me@db/x", "postgres://<B>:<B>@<B>.invalid:2/<B>"},
		{"url", "?", "", "https://<A>:<A>@<A>.example:1/<A>", "http://<B>:<B>@<B>.invalid:2/<B>"},
	} {
		key, last := config.MustMakeKey("p", c.key), program.Config{}
		if c.last != "" {
			last[key] = program.Value{Text: c.last}
		}
		values := program.Config{key: {Text: spelled.Replace(c.text), Object: c.text != "?"}}
		_, err := declared.Complete(values)
		require.NotContains(t, err.Error(), "must be", "an unknown value has any type")
		filled, err := fillPlaceholders(map[config.Key]string{key: values[key].Text}, last, declared)
		require.NoError(t, err)
		require.Equal(t, []string{spelled.Replace(c.first), spelled.Replace(c.second)}, []string{filled.config[0][key], filled.config[1][key]}, c)
	}
	_, err := fillPlaceholders(map[config.Key]string{config.MustMakeKey("p", "tags"): program.Unknown}, nil, declared)
	require.ErrorContains(t, err, "nothing tells the shape of tags")
}

func TestMergingKeepsOnlyWhatTheTwinsShare(t *testing.T) {
	request := func(inputs string) *pulumirpc.RegisterResourceRequest {
		fields := &structpb.Struct{}
		require.NoError(t, protojson.Unmarshal([]byte(spelled.Replace(inputs)), fields))
		fields.Fields["hidden"] = secret(fields.Fields["hidden"])
		return &pulumirpc.RegisterResourceRequest{Object: fields}
	}
	first := request(`{"same": [1, null, {}], "item": [1, 2], "length": [1], "keys": {"a": 1}, "inner": {"a": 1, "b": 2}, "mine": 1, "hidden": "x"}`)
	second := request(`{"same": [1, null, {}], "item": [1, 3], "length": [1, 1], "keys": {"b": 1}, "inner": {"a": 1, "b": 3}, "theirs": 1, "hidden": "y"}`)
	require.NoError(t, merge(first, second))
	want := request(`{"same": [1, null, {}], "item": [1, "?"], "length": "?", "keys": "?", "inner": {"a": 1, "b": "?"}, "mine": "?", "theirs": "?", "hidden": "?"}`)
	require.Equal(t, want.Object.AsMap(), first.Object.AsMap())

	second.Protect = new(true)
	require.ErrorContains(t, merge(first, second), "the option protect")
}
