package catalog

import (
	"encoding/json"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v5"
	"github.com/stretchr/testify/require"
	"gopkg.in/yaml.v3"

	"github.com/stackyard-dev/stackyard/internal/program"
	"github.com/stackyard-dev/stackyard/internal/suggest"
)

func validate(t *testing.T, schema *jsonschema.Schema, root *yaml.Node) error {
	var document any
	require.NoError(t, json.Unmarshal([]byte(program.NodeJSON(root)), &document))
	return schema.Validate(document)
}

func nodeOf(t *testing.T, text string) *yaml.Node {
	root, err := program.ParseMapping("c.yaml", []byte("value: "+text))
	require.NoError(t, err)
	return root.Content[1]
}

// eachValue visits every value of a document but the top.
func eachValue(node *yaml.Node, visit func(*yaml.Node)) {
	for i, child := range node.Content {
		if node.Kind == yaml.SequenceNode || i%2 == 1 {
			visit(child)
			eachValue(child, visit)
		}
	}
}

func everyKey(t *testing.T) *yaml.Node {
	text, err := os.ReadFile("testdata/every-key.yaml")
	require.NoError(t, err)
	root, err := program.ParseMapping("c.yaml", text)
	require.NoError(t, err)
	return root
}

func parseNodes(t *testing.T, root *yaml.Node) error {
	text, err := yaml.Marshal(root)
	require.NoError(t, err)
	_, findings := parseFile("c.yaml", text)
	return joinErrors(findings)
}

// Each value of a file with every key is swapped for each kind of value, and each key is taken out.
func TestSchemaAndParserAgree(t *testing.T) {
	schema, root := jsonschema.MustCompileString("catalog.schema.json", Schema), everyKey(t)
	starters, err := program.ParseMapping("c.yaml", starterCatalog)
	require.NoError(t, err)
	require.NoError(t, validate(t, schema, starters))
	require.NoError(t, validate(t, schema, root))

	// These errors are beyond a schema: they depend on the rest of the file, or on the syntax of git and of paths.
	beyondSchema := []string{"there is no ", "breaks its own rule", " above its ", "and no `pattern`", "git branch", "`tagPrefix` is for", "not a range", "has no `secret`"}
	refused := 0
	compare := func(line int, change string) {
		bySchema, byParser := validate(t, schema, root), parseNodes(t, root)
		if byParser != nil && bySchema == nil && slices.ContainsFunc(beyondSchema, func(s string) bool { return strings.Contains(byParser.Error(), s) }) {
			return
		}
		require.Equal(t, bySchema == nil, byParser == nil, "line %d, %s:\nschema: %v\nparser: %v", line, change, bySchema, byParser)
		if byParser != nil {
			refused++
		}
	}
	withoutEachKey := func(node *yaml.Node) {
		content := node.Content
		for i := 0; node.Kind == yaml.MappingNode && i < len(content); i += 2 {
			node.Content = slices.Delete(slices.Clone(content), i, i+2)
			compare(node.Line, "without "+content[i].Value)
		}
		node.Content = content
	}
	withoutEachKey(root)
	eachValue(root, func(node *yaml.Node) {
		withoutEachKey(node)
		original := *node
		for _, other := range []string{"null", `""`, "two words", "3", "1.5", "true", "[]", "[x]", "{}", "{zzzzzzzz: 1}", "{fromEnv: X}"} {
			*node = *nodeOf(t, other)
			compare(original.Line, other)
		}
		*node = original
	})
	require.Greater(t, refused, 500)
}

// The parser lists an object's keys when it meets one that is like none of them.
func TestSchemaParserAndDocsHaveTheSameKeys(t *testing.T) {
	type object struct{ Properties map[string]any }
	var schema struct {
		object
		Definitions map[string]object
	}
	require.NoError(t, json.Unmarshal([]byte(Schema), &schema))
	docs, err := os.ReadFile("../../../docs/reference/catalog.md")
	require.NoError(t, err)
	schema.Definitions["top"] = schema.object
	inSchema, inParser := map[string]bool{}, map[string]bool{}
	for name, definition := range schema.Definitions {
		keys := slices.Sorted(maps.Keys(definition.Properties))
		for _, key := range keys {
			require.Contains(t, string(docs), "`"+key+"`")
		}
		if len(keys) > 0 && name != "outside" { // which takes only one key, and so lists none
			inSchema[suggest.Some(keys, maxListed)] = true
		}
	}
	root := everyKey(t)
	addKey := func(node *yaml.Node) {
		if node.Kind != yaml.MappingNode {
			return
		}
		content := node.Content
		node.Content = slices.Concat(content, nodeOf(t, "{zzzzzzzz: 1}").Content)
		if err := parseNodes(t, root); err != nil {
			if _, keys, ok := strings.Cut(err.Error(), "unknown key `zzzzzzzz`; use one of "); ok {
				inParser[keys] = true
			}
		}
		node.Content = content
	}
	addKey(root)
	eachValue(root, addKey)
	require.Equal(t, inSchema, inParser)
}
