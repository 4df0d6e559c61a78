package promises_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// node is a part of a JSON document.
type node map[string]any

func (n node) at(path ...string) node {
	for _, key := range path {
		n, _ = n[key].(map[string]any)
	}
	return n
}

func (n node) nodes(key string) (nodes []node) {
	items, _ := n[key].([]any)
	for _, item := range items {
		nodes = append(nodes, item.(map[string]any))
	}
	return nodes
}

// words gives a list in order, and a single value as a list of one.
func (n node) words(key string) (words []string) {
	items, isList := n[key].([]any)
	if !isList && n[key] != nil {
		items = []any{n[key]}
	}
	for _, item := range items {
		words = append(words, fmt.Sprint(item))
	}
	return slices.Sorted(slices.Values(words))
}

var limitKeywords = strings.Fields(`minimum maximum exclusiveMinimum exclusiveMaximum minLength maxLength
	minItems maxItems minProperties maxProperties pattern format uniqueItems`)

// schemas puts JSON Schemas on a surface, a shape for each field. The CRDs, the API, the catalog and the provider all have them.
type schemas struct {
	surface surface
	// document is where a $ref starts.
	document node
	// entered holds the references that lead here, since a schema can hold itself.
	entered []string
}

// direction says who writes a value, which decides what can change.
type direction bool

const input, output direction = true, false

func (s schemas) add(subject string, schema node, way direction) {
	schema, s.entered = s.resolve(schema)
	if s.addAlternatives(subject, schema, way) {
		return
	}
	if way == output {
		s.surface[subject] = shape{Gives: schema.words("type"), Has: schema.words("required")}
	} else {
		s.surface[subject] = shape{
			Takes: schema.words("type"), Choices: schema.words("enum"), Needs: schema.words("required"), Limits: limitsOf(schema),
		}
	}
	for name := range schema.at("properties") {
		s.add(subject+"."+name, schema.at("properties", name), way)
	}
	for keyword, suffix := range map[string]string{"items": "[]", "additionalProperties": ".*", "propertyNames": ".<key>"} {
		if inner := schema.at(keyword); inner != nil {
			s.add(subject+suffix, inner, way)
		}
	}
}

func limitsOf(schema node) map[string]any {
	limits := map[string]any{}
	for _, keyword := range limitKeywords {
		if schema[keyword] != nil {
			limits[keyword] = schema[keyword]
		}
	}
	for _, rule := range schema.nodes("x-kubernetes-validations") {
		limits[fmt.Sprint("rule ", rule["rule"])] = true
	}
	for _, keyword := range []string{"anyOf", "oneOf", "not"} {
		if schema[keyword] != nil {
			text, _ := json.Marshal(schema[keyword])
			limits[keyword] = string(text)
		}
	}
	return limits
}

// addAlternatives tells the forms of a field apart by their types, and then by their order.
func (s schemas) addAlternatives(subject string, schema node, way direction) bool {
	alternatives := append(schema.nodes("anyOf"), schema.nodes("oneOf")...)
	if schema["type"] != nil || len(alternatives) == 0 {
		return false
	}
	seen := map[string]int{}
	for _, alternative := range alternatives {
		resolved, _ := s.resolve(alternative)
		label := "value"
		if kind := resolved["type"]; kind == "object" || kind == "array" {
			label = kind.(string)
		}
		s.add(subject+"("+label+strings.Repeat("'", seen[label])+")", alternative, way)
		seen[label]++
	}
	return true
}

// resolve follows $ref and allOf, and gives the references that it has then entered.
func (s schemas) resolve(schema node) (node, []string) {
	whole := node{}
	parts := schema.nodes("allOf")
	if ref, _ := schema["$ref"].(string); strings.HasPrefix(ref, "#/") && !slices.Contains(s.entered, ref) {
		s.entered = append(slices.Clone(s.entered), ref)
		parts = append(parts, s.document.at(strings.Split(ref[2:], "/")...))
	}
	for _, part := range parts {
		part, s.entered = s.resolve(part)
		maps.Copy(whole, part)
	}
	maps.Copy(whole, schema)
	return whole, s.entered
}
