package program

import (
	"fmt"
	"math"
	"strconv"
	"strings"

	"gopkg.in/yaml.v3"
)

// The values of Parameter.Type.
const (
	TypeString  = "string"
	TypeInteger = "integer"
	TypeNumber  = "number"
	TypeBoolean = "boolean"
	TypeArray   = "array"
	TypeObject  = "object"
)

// valueType is a declared type. A nil one accepts every value.
type valueType struct {
	name  string
	items *valueType
}

// typeNames holds Pulumi's spellings and Pulumi YAML's, in lower case.
var typeNames = map[string]string{
	"string": TypeString, "integer": TypeInteger, "int": TypeInteger, "number": TypeNumber,
	"boolean": TypeBoolean, "bool": TypeBoolean, "array": TypeArray, "object": TypeObject,
}

// readType reads the `type` and `items` of a declaration.
func readType(declaration *yaml.Node) (*valueType, error) {
	node := field(declaration, "type")
	if isNull(node) {
		return nil, nil
	}
	typ := parseType(textOf(node))
	if typ == nil {
		return nil, fmt.Errorf("unknown type %q; use string, integer, boolean, array or object", textOf(node))
	}
	var err error
	if typ.name == TypeArray && typ.items == nil {
		typ.items, err = readType(field(declaration, "items"))
	}
	return typ, err
}

func parseType(text string) *valueType {
	text = strings.ToLower(strings.TrimSpace(text))
	if inner, isList := strings.CutPrefix(text, "list<"); isList && strings.HasSuffix(inner, ">") {
		if items := parseType(strings.TrimSuffix(inner, ">")); items != nil {
			return &valueType{name: TypeArray, items: items}
		}
	}
	if name, known := typeNames[text]; known {
		return &valueType{name: name}
	}
	return nil
}

// typeOf names the type of a result of plainValue.
func typeOf(value any) string {
	switch value.(type) {
	case int:
		return TypeInteger
	case float64:
		return TypeNumber
	case bool:
		return TypeBoolean
	case []any:
		return TypeArray
	case map[string]any:
		return TypeObject
	}
	return TypeString
}

func (t *valueType) String() string {
	if t.items != nil {
		return t.name + " of " + t.items.String()
	}
	return t.name
}

// expectation says what a value of the type looks like, to follow "must be".
func (t *valueType) expectation() string {
	switch t.name {
	case TypeInteger:
		return "an integer"
	case TypeBoolean:
		return "a boolean (true or false)"
	case TypeArray, TypeObject:
		return "an " + t.String() + " (as text, in JSON)"
	}
	return "a " + t.name
}

// accepts reports whether node is of the type. As in Pulumi, text that spells a
// number or a boolean counts as one.
func (t *valueType) accepts(node *yaml.Node) bool {
	if t == nil || node.Value == Unknown {
		return true
	}
	switch t.name {
	case TypeString:
		return node.Tag == tagString
	case TypeInteger:
		_, err := strconv.Atoi(textOf(node))
		return err == nil
	case TypeNumber:
		_, ok := parseNumber(textOf(node))
		return ok
	case TypeBoolean:
		return strings.EqualFold(textOf(node), "true") || strings.EqualFold(textOf(node), "false")
	case TypeObject:
		return isMapping(node)
	}
	for _, item := range node.Content {
		if !t.items.accepts(item) {
			return false
		}
	}
	return node.Kind == yaml.SequenceNode
}

// coerce retags node's scalars by the declared type, in place of YAML's guess: 007 is text for a string, and seven for
// an integer.
func (t *valueType) coerce(node *yaml.Node) {
	if t == nil || node.Value == Unknown {
		return
	}
	if node.Kind == yaml.SequenceNode {
		for _, item := range node.Content {
			t.items.coerce(item)
		}
	}
	if !isScalar(node) {
		return
	}
	if t.name == TypeString {
		node.Tag = tagString
		return
	}
	// YAML has more ways to write a number (0x1F, 1_000) than programs can parse.
	var number float64
	if !t.accepts(node) && (node.Tag == tagInt || node.Tag == tagFloat) && node.Decode(&number) == nil {
		node.Value = formatNumber(number)
	}
	switch {
	case !t.accepts(node):
	case t.name == TypeBoolean:
		node.Tag, node.Style, node.Value = tagBool, 0, strings.ToLower(node.Value)
	case t.name == TypeInteger:
		node.Tag, node.Style = tagInt, yaml.TaggedStyle
	default:
		node.Tag, node.Style = tagFloat, yaml.TaggedStyle
	}
}

// addTo declares the type in Pulumi's spelling, if Pulumi has one for it.
func (t *valueType) addTo(declaration *yaml.Node) bool {
	if t == nil || t.name == TypeNumber {
		return false
	}
	items := newMapping()
	if t.name == TypeArray && !t.items.addTo(items) {
		return false
	}
	addField(declaration, "type", newText(t.name))
	if t.name == TypeArray {
		addField(declaration, "items", items)
	}
	return true
}

func parseNumber(text string) (float64, bool) {
	n, err := strconv.ParseFloat(text, 64)
	return n, err == nil && !math.IsInf(n, 0) && !math.IsNaN(n) && !strings.ContainsAny(text, "xX_")
}

func formatNumber(n float64) string { return strconv.FormatFloat(n, 'f', -1, 64) }
