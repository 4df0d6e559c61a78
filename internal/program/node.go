package program

import (
	"bytes"
	"iter"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"
)

const (
	tagString = "!!str"
	tagInt    = "!!int"
	tagFloat  = "!!float"
	tagBool   = "!!bool"
	tagNull   = "!!null"
)

func newMapping() *yaml.Node { return &yaml.Node{Kind: yaml.MappingNode, Tag: "!!map"} }

func newText(text string) *yaml.Node {
	return &yaml.Node{Kind: yaml.ScalarNode, Tag: tagString, Value: text}
}

func isNull(node *yaml.Node) bool { return node == nil || node.Tag == tagNull }

func isMapping(node *yaml.Node) bool { return node != nil && node.Kind == yaml.MappingNode }

func isScalar(node *yaml.Node) bool { return !isNull(node) && node.Kind == yaml.ScalarNode }

// textOf returns a scalar as it was typed, and "" for anything else.
func textOf(node *yaml.Node) string {
	if !isScalar(node) {
		return ""
	}
	return node.Value
}

// entries yields the keys and values of a mapping, and nothing for other nodes.
func entries(mapping *yaml.Node) iter.Seq2[*yaml.Node, *yaml.Node] {
	return func(yield func(key, value *yaml.Node) bool) {
		for i := 0; isMapping(mapping) && i+1 < len(mapping.Content); i += 2 {
			if !yield(mapping.Content[i], mapping.Content[i+1]) {
				return
			}
		}
	}
}

// field returns the value under name, or nil.
func field(mapping *yaml.Node, name string) *yaml.Node {
	for key, value := range entries(mapping) {
		if key.Value == name {
			return value
		}
	}
	return nil
}

func addField(mapping *yaml.Node, name string, value *yaml.Node) {
	mapping.Content = append(mapping.Content, newText(name), value)
}

// without returns a shallow copy of mapping that lacks the named keys.
func without(mapping *yaml.Node, names ...string) *yaml.Node {
	out := newMapping()
	for key, value := range entries(mapping) {
		if !slices.Contains(names, key.Value) {
			out.Content = append(out.Content, key, value)
		}
	}
	return out
}

// visit calls do for node and all below it, in the order of the text.
func visit(node *yaml.Node, do func(*yaml.Node)) {
	do(node)
	for _, child := range node.Content {
		visit(child, do)
	}
}

func clone(node *yaml.Node) *yaml.Node {
	out := *node
	out.Content = make([]*yaml.Node, len(node.Content))
	for i, child := range node.Content {
		out.Content[i] = clone(child)
	}
	return &out
}

func sameTree(a, b *yaml.Node) bool {
	return a.Kind == b.Kind && a.Tag == b.Tag && a.Value == b.Value && slices.EqualFunc(a.Content, b.Content, sameTree)
}

func encodeYAML(root *yaml.Node) ([]byte, error) {
	root = clone(root)
	visit(root, func(node *yaml.Node) {
		node.Style &^= yaml.FlowStyle
		// The encoder does not keep the white space of every block scalar.
		if node.Style&(yaml.LiteralStyle|yaml.FoldedStyle) != 0 || strings.Contains(node.Value, "\n") {
			node.Style = yaml.DoubleQuotedStyle
		}
	})
	var out bytes.Buffer
	encoder := yaml.NewEncoder(&out)
	encoder.SetIndent(2)
	if err := encoder.Encode(root); err != nil {
		return nil, err
	}
	err := encoder.Close()
	return out.Bytes(), err
}
