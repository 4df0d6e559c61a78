package program

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource/config"
)

// Parameter is a config key that a program declares.
type Parameter struct {
	// Key is spelled as in the manifest; Program.Key gives the full key.
	Key string `json:"key"`
	// Type is one of the Type constants.
	Type string `json:"type"`
	// Default is nil, or a string, int, float64, bool, []any or map[string]any.
	Default any `json:"default"`
	// Secret says that the value must be encrypted, however it is given.
	Secret bool `json:"secret"`
	// Required says that there is neither a default nor a value.
	Required bool `json:"required"`
	// Description may be empty.
	Description string `json:"description"`

	// ItemType is the declared type of an array's items, or "".
	ItemType string `json:"-"`
	// DefaultText is the default as it was typed, or as JSON when it is structured.
	DefaultText string `json:"-"`
	// ValueOnly says that the manifest only sets a `value`, as for pulumi:tags,
	// and so does not mean to ask for one.
	ValueOnly bool `json:"-"`

	declared *valueType // nil when Type was inferred, and so is not enforced
	nested   bool       // the key is a path into a structured value
	prompted bool       // template.config lists it
}

func (p *Program) readParameters(manifest *document, runtime string) error {
	declarations, err := p.readDeclarations(manifest, runtime)
	if err != nil {
		return err
	}
	byKey := map[config.Key][]declaration{}
	var keys []config.Key
	for _, d := range declarations {
		if byKey[d.key] == nil {
			keys = append(keys, d.key)
		}
		byKey[d.key] = append(byKey[d.key], d)
	}
	p.Parameters = make([]Parameter, len(keys))
	for i, key := range keys {
		if p.Parameters[i], err = p.mergeDeclarations(byKey[key]); err != nil {
			return err
		}
	}
	slices.SortFunc(p.Parameters, func(a, b Parameter) int { return cmp.Compare(a.Key, b.Key) })
	return nil
}

// readDeclarations returns those of template.config, then the project's, then
// those of a YAML program's body.
func (p *Program) readDeclarations(manifest *document, runtime string) ([]declaration, error) {
	prompted, err := p.readBlock(manifest, field(field(manifest.root, "template"), "config"), templateBlock)
	if err != nil {
		return nil, err
	}
	project, err := p.readBlock(manifest, field(manifest.root, "config"), projectBlock)
	if err != nil {
		return nil, err
	}
	declarations := slices.Concat(prompted, project)
	if runtime != runtimeYAML {
		return declarations, nil
	}
	bodies, err := p.yamlBodies(manifest)
	if err != nil {
		return nil, err
	}
	for _, body := range bodies {
		for _, name := range []string{"config", "configuration"} {
			if body == manifest && name == "config" {
				continue
			}
			more, err := p.readBlock(body, field(body.root, name), programBlock)
			if err != nil {
				return nil, err
			}
			declarations = append(declarations, more...)
		}
	}
	return declarations, nil
}

// mergeDeclarations makes one parameter of all the declarations of a key.
func (p *Program) mergeDeclarations(declarations []declaration) (Parameter, error) {
	param := Parameter{Key: declarations[0].spelling, Type: TypeString, Required: true, ValueOnly: true}
	var withDefault *declaration
	for _, d := range declarations {
		param.Description = cmp.Or(param.Description, d.description)
		param.declared = cmp.Or(param.declared, d.typ)
		param.Secret = param.Secret || d.secret
		param.prompted = param.prompted || d.kind == templateBlock
		_, isPath := Enclosing(d.key)
		param.nested = param.nested || d.kind == projectBlock && isPath
		param.ValueOnly = param.ValueOnly && d.isValue
		param.Required = param.Required && d.defaultValue == nil && !d.computed
		// Each kind of program gets the default that Pulumi would give it:
		// `pulumi new` uses the template's, and `pulumi up` the project's.
		if d.defaultValue != nil && (withDefault == nil || withDefault.kind == templateBlock && !p.IsTemplate) {
			withDefault = &d
		}
	}
	if param.declared != nil {
		param.Type = param.declared.name
		if param.declared.items != nil {
			param.ItemType = param.declared.items.name
		}
	}
	if withDefault == nil {
		return param, nil
	}
	return param, param.setDefault(withDefault)
}

func (param *Parameter) setDefault(d *declaration) error {
	node := clone(d.defaultValue)
	if d.kind == templateBlock && isScalar(node) && param.isStructured() {
		// Pulumi takes only text there, so authors write a list as JSON.
		if parsed, err := parseJSON([]byte(node.Value)); err == nil {
			node = parsed
		}
	}
	if param.declared == nil && param.prompted && isScalar(node) {
		node = newText(node.Value)
	}
	param.declared.coerce(node)
	if !param.declared.accepts(node) {
		return fmt.Errorf("%s: the default of parameter %q must be %s", d.position, param.Key, param.declared.expectation())
	}
	param.Default = plainValue(node)
	if param.declared == nil {
		param.Type = typeOf(param.Default)
	}
	param.DefaultText = node.Value
	if param.isStructured() {
		param.DefaultText = JSONText(param.Default)
	}
	return nil
}

// HoldsSecret reports whether key is a parameter that is declared secret, or an object with one inside.
func (p *Program) HoldsSecret(key config.Key) bool {
	return slices.ContainsFunc(p.Parameters, func(param Parameter) bool {
		outer, _ := Enclosing(p.Key(param))
		return param.Secret && (p.Key(param) == key || (param.nested && outer == key))
	})
}

// IsTyped reports whether Type was declared, and so is enforced, rather than inferred from the default.
func (param *Parameter) IsTyped() bool { return param.declared != nil }

func (param *Parameter) isStructured() bool {
	return param.Type == TypeArray || param.Type == TypeObject
}
