package program

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"

	"gopkg.in/yaml.v3"
)

// parseJSON reads JSON into YAML nodes. The YAML parser would do for most
// files, but refuses some JSON escapes. Errors start with a line number.
func parseJSON(text []byte) (*yaml.Node, error) {
	var syntaxErr *json.SyntaxError
	if err := json.Unmarshal(text, new(json.RawMessage)); errors.As(err, &syntaxErr) {
		return nil, fmt.Errorf("%d: invalid JSON: %w", lineAt(text, int(syntaxErr.Offset)-1), err)
	}
	reader := jsonReader{text: text, decoder: json.NewDecoder(bytes.NewReader(text)), line: 1, column: 1}
	reader.decoder.UseNumber()
	node, err := reader.read()
	if err != nil {
		return nil, fmt.Errorf("%d: invalid JSON: %w", reader.line, err)
	}
	return node, nil
}

type jsonReader struct {
	text                 []byte
	decoder              *json.Decoder
	offset, line, column int
}

// advance moves the position to the start of the next token.
func (r *jsonReader) advance() {
	start := len(r.text) - len(bytes.TrimLeft(r.text[r.decoder.InputOffset():], " \t\r\n,:"))
	for _, b := range r.text[r.offset:start] {
		if b == '\n' {
			r.line, r.column = r.line+1, 1
		} else if utf8.RuneStart(b) {
			r.column++
		}
	}
	r.offset = start
}

func (r *jsonReader) read() (*yaml.Node, error) {
	r.advance()
	node := &yaml.Node{Kind: yaml.ScalarNode, Line: r.line, Column: r.column}
	token, err := r.decoder.Token()
	if err != nil {
		return nil, err
	}
	switch token := token.(type) {
	case nil:
		node.Tag, node.Value = tagNull, "null"
	case bool:
		node.Tag, node.Value = tagBool, strconv.FormatBool(token)
	case string:
		node.Tag, node.Value, node.Style = tagString, token, yaml.DoubleQuotedStyle
	case json.Number:
		node.Tag, node.Value = tagInt, token.String()
		if _, err := token.Int64(); err != nil {
			// In JSON a number is never text that someone forgot to quote.
			node.Tag, node.Style = tagFloat, yaml.TaggedStyle
		}
	case json.Delim:
		node.Kind, node.Tag, node.Style = yaml.SequenceNode, "!!seq", yaml.FlowStyle
		if token == '{' {
			node.Kind, node.Tag = yaml.MappingNode, "!!map"
		}
		for r.decoder.More() {
			child, err := r.read()
			if err != nil {
				return nil, err
			}
			node.Content = append(node.Content, child)
		}
		_, err = r.decoder.Token()
	}
	return node, err
}

// plainValue converts a node to what encoding/json writes. A scalar that would
// be respelled as a number or a date (007, 1.10, 0x1F) stays text, unless it is
// explicitly a number.
func plainValue(node *yaml.Node) any {
	switch {
	case node.Kind == yaml.MappingNode:
		object := map[string]any{}
		for key, value := range entries(node) {
			object[key.Value] = plainValue(value)
		}
		return object
	case node.Kind == yaml.SequenceNode:
		list := make([]any, len(node.Content))
		for i, item := range node.Content {
			list[i] = plainValue(item)
		}
		return list
	case node.Tag == tagNull:
		return nil
	case node.Tag == tagBool:
		return strings.EqualFold(node.Value, "true")
	case node.Tag == tagInt || node.Tag == tagFloat:
		explicit := node.Style&yaml.TaggedStyle != 0
		if n, err := strconv.Atoi(node.Value); err == nil && (explicit || strconv.Itoa(n) == node.Value) {
			return n
		}
		if n, ok := parseNumber(node.Value); ok && (explicit || formatNumber(n) == node.Value) {
			return n
		}
	}
	return node.Value
}

// NodeJSON encodes a node from ParseMapping as JSON, respelling no scalar.
func NodeJSON(node *yaml.Node) string { return JSONText(plainValue(node)) }

// JSONText encodes maps, lists and scalars compactly, with no escapes for HTML.
func JSONText(value any) string {
	var out strings.Builder
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value)
	return strings.TrimSuffix(out.String(), "\n")
}
