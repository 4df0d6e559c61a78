package program

import (
	"slices"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource/config"
	"github.com/samber/lo"
	"gopkg.in/yaml.v3"

	"github.com/stackyard-dev/stackyard/internal/suggest"
)

// blockKind tells apart the places that declare parameters.
type blockKind int

const (
	templateBlock blockKind = iota // the manifest's template.config
	projectBlock                   // the manifest's config
	programBlock                   // what only the YAML interpreter reads
)

var knownFields = map[blockKind][]string{
	templateBlock: {"description", "default", "secret"},
	projectBlock:  {"description", "default", "secret", "type", "items", "value"},
	programBlock:  {"description", "default", "secret", "type", "items", "value", "name"},
}

// declaration is one entry of one block. A parameter may have several.
type declaration struct {
	kind         blockKind
	position     string
	spelling     string
	key          config.Key
	typ          *valueType
	description  string
	secret       bool
	defaultValue *yaml.Node // the default or value; nil when there is none
	isValue      bool
	computed     bool // the default is an expression for the YAML interpreter
}

func parameterBlocks(root *yaml.Node) []*yaml.Node {
	return []*yaml.Node{field(field(root, "template"), "config"), field(root, "config"), field(root, "configuration")}
}

func (p *Program) readBlock(doc *document, block *yaml.Node, kind blockKind) ([]declaration, error) {
	// A manifest's `config: folder` is the old spelling of stackConfigDir.
	if isNull(block) || kind == projectBlock && isScalar(block) {
		return nil, nil
	}
	if !isMapping(block) {
		return nil, doc.errorf(block, "parameters must be a mapping from each key to its declaration")
	}
	var declarations []declaration
	for key, body := range entries(block) {
		d := declaration{kind: kind, position: doc.position(key), spelling: key.Value}
		if spelling, found := doc.spellings[key.Value]; found {
			d.spelling = spelling
		}
		if name := textOf(field(body, "name")); kind == programBlock && name != "" {
			d.spelling = name
		}
		var err error
		if d.key, err = p.parseKey(d.spelling); err != nil {
			return nil, doc.errorf(key, "%w", err)
		}
		if isMapping(body) {
			if err := p.readFields(doc, body, &d); err != nil {
				return nil, err
			}
		} else if !isNull(body) {
			d.defaultValue, d.isValue = body, kind == projectBlock && d.key.Namespace() != p.values.project
		}
		if kind == programBlock && d.defaultValue != nil && isExpression(d.defaultValue) {
			d.defaultValue, d.computed = nil, true
		}
		declarations = append(declarations, d)
	}
	return declarations, nil
}

func (p *Program) readFields(doc *document, body *yaml.Node, d *declaration) (err error) {
	if d.kind == programBlock {
		// Pulumi YAML takes field names in any case.
		body = clone(body)
		for key := range entries(body) {
			key.Value = strings.ToLower(key.Value)
		}
	}
	for key, value := range entries(body) {
		flag, isFlag := readFlag(value)
		switch name := key.Value; {
		case flag && slices.Contains([]string{"secure", "secret"}, strings.ToLower(name)):
			d.secret = true
			if name != "secret" {
				p.warnf("%s: parameter %q has `%s: true`, which is taken as `secret: true`; Pulumi knows only that spelling",
					doc.position(key), d.spelling, name)
			}
		case !slices.Contains(knownFields[d.kind], name):
			// With a mistyped `secret`, the value would be stored in clear.
			if meant, isTypo := lo.Find(knownFields[d.kind], func(known string) bool { return suggest.IsTypo(name, known) }); isTypo {
				return doc.errorf(key, "parameter %q has the unknown field `%s`; write `%s`", d.spelling, name, meant)
			}
			p.warnf("%s: parameter %q has the unknown field `%s`, which is ignored; the fields are %s",
				doc.position(key), d.spelling, name, strings.Join(knownFields[d.kind], ", "))
		case isNull(value):
		case name == "secret" && !isFlag:
			return doc.errorf(value, "parameter %q: `secret` must be true or false", d.spelling)
		case name == "description" && !isScalar(value):
			return doc.errorf(value, "parameter %q: `description` must be text; put it in quotes", d.spelling)
		case name == "description":
			d.description = value.Value
		case name == "type":
			if d.typ, err = readType(body); err != nil {
				return doc.errorf(value, "parameter %q: %w", d.spelling, err)
			}
		case name == "default", name == "value":
			if d.defaultValue != nil {
				return doc.errorf(key, "parameter %q has both `default` and `value`; keep one of them", d.spelling)
			}
			d.defaultValue, d.isValue = value, name == "value"
		}
	}
	return nil
}

// readFlag reads a boolean in any of YAML's spellings, quoted or not.
func readFlag(node *yaml.Node) (flag, ok bool) {
	switch strings.ToLower(textOf(node)) {
	case "true", "yes", "on":
		return true, true
	case "false", "no", "off":
		return false, true
	}
	return false, false
}

// isExpression reports whether Pulumi YAML would evaluate node to something else.
func isExpression(node *yaml.Node) (found bool) {
	visit(node, func(node *yaml.Node) {
		found = found || strings.Contains(node.Value, "${") || strings.Contains(node.Value, "$$")
		for key := range entries(node) {
			found = found || strings.HasPrefix(strings.ToLower(key.Value), "fn::")
		}
	})
	return found
}
