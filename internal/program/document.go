package program

import (
	"bytes"
	"cmp"
	"fmt"
	"path/filepath"
	"regexp"
	"sort"
	"strconv"
	"strings"
	"unicode"

	"gopkg.in/yaml.v3"
)

// document is a YAML or JSON file whose top level is a mapping. It is kept as
// nodes, because decoding into Go values loses how a scalar was typed.
type document struct {
	path string
	text []byte
	root *yaml.Node // holds no aliases or merge keys
	// spellings maps a rendered parameter key to the key with its placeholders.
	spellings map[string]string
}

func isJSON(path string) bool { return strings.EqualFold(filepath.Ext(path), ".json") }

// ParseMapping reads a result of ReadText as a YAML mapping with no aliases, merge keys or duplicate keys.
// Its errors start with "path:line: ".
func ParseMapping(path string, text []byte) (*yaml.Node, error) {
	doc, err := parseDocument(path, text)
	if err != nil {
		return nil, err
	}
	return doc.root, nil
}

func parseDocument(path string, text []byte) (*document, error) {
	return parseAs(path, text, isJSON(path))
}

func parseAs(path string, text []byte, asJSON bool) (*document, error) {
	doc := &document{path: path, text: text, root: newMapping()}
	if len(bytes.TrimSpace(text)) == 0 {
		return doc, nil
	}
	parse := parseYAML
	if asJSON {
		parse = parseJSON
	}
	root, err := parse(text)
	if err != nil {
		return nil, fmt.Errorf("%s:%w", path, err)
	}
	if isNull(root) {
		return doc, nil
	}
	if root.Kind != yaml.MappingNode {
		return nil, doc.errorf(root, "expected `key: value` entries at the top level")
	}
	expansion := expander{doc: doc, budget: len(text) + maxAliasNodes, open: map[*yaml.Node]bool{}}
	if doc.root, err = expansion.expand(root); err != nil {
		return nil, err
	}
	return doc, nil
}

// errorf makes an error that starts with the file and line of node.
func (d *document) errorf(node *yaml.Node, format string, args ...any) error {
	return fmt.Errorf("%s: %w", d.position(node), fmt.Errorf(format, args...))
}

func (d *document) position(node *yaml.Node) string {
	return fmt.Sprintf("%s:%d", d.path, node.Line)
}

var (
	yamlErrorPattern     = regexp.MustCompile(`(?s)^yaml: (?:line (\d+): )?(.*)$`)
	unknownAnchorPattern = regexp.MustCompile(`^unknown anchor '(.*)' referenced$`)
)

// usualCauses maps the parser's messages to hints that are appended to them.
var usualCauses = map[string]string{
	"did not find expected ',' or ']'":               "; close the [ that opens here, and put text with brackets or commas in single quotes",
	"did not find expected ',' or '}'":               "; close the { that opens here, and put text with brackets or commas in single quotes",
	"found unknown escape character":                 "; put text with a backslash in single quotes",
	"mapping values are not allowed in this context": "; check this line's indentation, and put text with a colon in quotes",
}

// parseYAML returns the first document in text. Errors start with a line number.
func parseYAML(text []byte) (*yaml.Node, error) {
	var file yaml.Node
	err := yaml.Unmarshal(text, &file)
	if err == nil {
		if len(file.Content) == 0 {
			return nil, nil
		}
		return file.Content[0], nil
	}
	line, problem := "", err.Error()
	if match := yamlErrorPattern.FindStringSubmatch(problem); match != nil {
		line, problem = match[1], match[2]
	}
	if problem == "did not find expected key" || problem == "did not find expected '-' indicator" {
		number := firstLineWith(text, problem)
		return nil, fmt.Errorf("%d: invalid YAML: %s%s", number, problem, cmp.Or(syntaxHint(text, number), "; check this line's indentation and quotes, and those of the line before"))
	}
	if number, err := strconv.Atoi(line); err == nil {
		if strings.HasPrefix(problem, "did not find expected ','") {
			// The parser counts these lines from 0.
			number = min(number+1, lineAt(text, len(bytes.TrimRight(text, "\n"))))
		}
		return nil, fmt.Errorf("%d: invalid YAML: %s%s", number, problem, cmp.Or(syntaxHint(text, number), usualCauses[problem]))
	}
	// The parser gives no number for the first line, nor for these two faults.
	offset := 0
	if match := unknownAnchorPattern.FindStringSubmatch(problem); match != nil {
		offset = bytes.Index(text, []byte("*"+match[1]))
		// The "anchor" may be a password, so it is not repeated.
		problem = "a value that starts with * must name an anchor; put it in quotes if it is text"
	} else if strings.Contains(problem, "control characters") {
		offset = bytes.IndexFunc(text, func(r rune) bool { return unicode.IsControl(r) && !unicode.IsSpace(r) })
	}
	number := lineAt(text, offset)
	return nil, fmt.Errorf("%d: invalid YAML: %s%s", number, problem, syntaxHint(text, number))
}

// firstLineWith finds the real line of a problem that the parser reports at the start of the enclosing block.
func firstLineWith(text []byte, problem string) int {
	lines := bytes.SplitAfter(text, []byte("\n"))
	return sort.Search(len(lines), func(count int) bool {
		err := yaml.Unmarshal(bytes.Join(lines[:count], nil), &yaml.Node{})
		return err != nil && strings.HasSuffix(err.Error(), problem)
	})
}

// syntaxHint looks for faults that come from pasting and are invisible in an editor. It checks the neighbouring lines
// too, since the parser may report a line early or late.
func syntaxHint(text []byte, line int) string {
	lines := strings.Split(string(text), "\n")
	for i := max(0, line-2); i < min(len(lines), line+1); i++ {
		switch {
		case strings.HasPrefix(strings.TrimLeft(lines[i], " "), "\t"):
			return fmt.Sprintf("; indent line %d with spaces, not tabs", i+1)
		case strings.Contains(lines[i], "\u00a0"):
			return fmt.Sprintf("; replace the no-break space on line %d with a plain one", i+1)
		case strings.HasPrefix(lines[i], "```"):
			return fmt.Sprintf("; remove the Markdown fence on line %d", i+1)
		}
	}
	return ""
}

// maxAliasNodes bounds what aliases may add, since they multiply when nested.
const maxAliasNodes = 200_000

// expander copies a tree, resolving aliases and merge keys and refusing
// duplicate keys.
type expander struct {
	doc    *document
	budget int
	open   map[*yaml.Node]bool // the aliases being resolved
}

func (e *expander) expand(node *yaml.Node) (*yaml.Node, error) {
	if e.budget--; e.budget < 0 {
		return nil, e.doc.errorf(node, "aliases expand to more than %d values; nest fewer of them", maxAliasNodes)
	}
	if node.Kind == yaml.AliasNode {
		if e.open[node] {
			return nil, e.doc.errorf(node, "the anchor %q contains itself", node.Value)
		}
		e.open[node] = true
		defer delete(e.open, node)
		return e.expand(node.Alias)
	}
	out := &yaml.Node{
		Kind: node.Kind, Style: node.Style, Tag: node.Tag, Value: node.Value, Line: node.Line, Column: node.Column,
	}
	for _, child := range node.Content {
		expanded, err := e.expand(child)
		if err != nil {
			return nil, err
		}
		out.Content = append(out.Content, expanded)
	}
	if out.Kind == yaml.MappingNode {
		return out, e.merge(out)
	}
	return out, nil
}

func (e *expander) merge(mapping *yaml.Node) error {
	var content, bases []*yaml.Node
	lines := map[string]int{}
	for key, value := range entries(mapping) {
		switch first, seen := lines[key.Value]; {
		case key.Kind != yaml.ScalarNode:
			return e.doc.errorf(key, "a key must be text; put it in quotes")
		case seen:
			return e.doc.errorf(key, "%q is already set on line %d; keep one of them", key.Value, first)
		case key.Tag == "!!merge" && value.Kind == yaml.SequenceNode:
			bases = append(bases, value.Content...)
		case key.Tag == "!!merge":
			bases = append(bases, value)
		default:
			lines[key.Value] = key.Line
			content = append(content, key, value)
		}
	}
	for _, base := range bases {
		if base.Kind != yaml.MappingNode {
			return e.doc.errorf(base, "`<<` can only merge mappings")
		}
		for key, value := range entries(base) {
			if _, seen := lines[key.Value]; !seen {
				lines[key.Value] = key.Line
				content = append(content, key, value)
			}
		}
	}
	mapping.Content = content
	return nil
}
