package program

import (
	"errors"
	"fmt"
	"maps"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource/config"
)

// Unknown is the marker in Pulumi's protocol for a value, or a part of one, that a preview cannot know.
const Unknown = "04da6b54-80e4-46f7-96ec-b56ff0331ba9"

// Value is one config value in plain text.
type Value struct {
	// Text is the value as it was typed, or JSON when Object is set.
	Text string
	// Secret says that the value must be encrypted, and Object that it is a list or a map.
	Secret, Object bool
}

// LooksEncrypted reports whether a plain list or map has a part in the form that Pulumi keeps for ciphertext.
func (v Value) LooksEncrypted() bool {
	if !v.Object || v.Secret {
		return false
	}
	node, err := parseJSON([]byte(v.Text))
	return err == nil && holdsCiphertext(node)
}

// Config is the plain-text config of a stack.
type Config map[config.Key]Value

// MissingError lists the required parameters that have no value.
type MissingError struct {
	// Parameters are sorted by key.
	Parameters []Parameter
}

// Error names each parameter, with its description, on a line of its own.
func (e *MissingError) Error() string {
	var out strings.Builder
	out.WriteString("missing a value for:")
	for _, param := range e.Parameters {
		out.WriteString("\n  " + param.Key)
		if param.Secret {
			out.WriteString(" (secret)")
		}
		if param.Description != "" {
			out.WriteString(": " + strings.Join(strings.Fields(param.Description), " "))
		}
	}
	return out.String()
}

// Missing returns the required parameters that cfg does not give.
func (p *Program) Missing(cfg Config) []Parameter {
	cfg = p.withRenamedKeys(cfg)
	var missing []Parameter
	for _, param := range p.Parameters {
		if _, given := cfg.get(p.Key(param), param.nested); param.Required && !given {
			missing = append(missing, param)
		}
	}
	return missing
}

// Complete returns a copy of cfg with defaults applied, declared secrets marked
// Secret, JSON given for an array or an object marked Object, and types checked.
// Its one error holds every wrong type and a *MissingError for all that is
// missing, and never a secret's value.
func (p *Program) Complete(cfg Config) (Config, error) {
	var problems []error
	if missing := p.Missing(cfg); len(missing) > 0 {
		problems = append(problems, &MissingError{Parameters: missing})
	}
	complete := p.withRenamedKeys(cfg)
	for _, param := range p.Parameters {
		if err := complete.apply(p.Key(param), param); err != nil {
			problems = append(problems, err)
		}
		// A provider would take the path for a setting of its own.
		if key := p.Key(param); param.nested && key.Namespace() != p.values.project {
			delete(complete, key)
		}
	}
	if len(problems) > 0 {
		return nil, errors.Join(problems...)
	}
	return complete, nil
}

// withRenamedKeys returns a copy of cfg with the keys under a renamed project's former name moved to its final name.
// Undeclared keys also stay under the former name, which may be a provider's too.
func (p *Program) withRenamedKeys(cfg Config) Config {
	out := make(Config, len(cfg))
	maps.Copy(out, cfg)
	if p.formerName == "" {
		return out
	}
	for key, value := range cfg {
		final := config.MustMakeKey(p.values.project, key.Name())
		if _, given := cfg[final]; key.Namespace() == p.formerName && !given {
			out[final] = value
		}
	}
	for _, param := range p.Parameters {
		if key := p.Key(param); key.Namespace() == p.values.project {
			delete(out, config.MustMakeKey(p.formerName, key.Name()))
		}
	}
	return out
}

// Check reports why text cannot be the parameter's value.
func (param *Parameter) Check(text string) error {
	_, err := param.check(Value{Text: text, Secret: param.Secret})
	return err
}

func (c Config) apply(key config.Key, param Parameter) error {
	value, given := c.get(key, param.nested)
	if !given && param.Default == nil {
		return nil
	}
	if !given {
		value = Value{Text: param.DefaultText, Object: param.isStructured()}
	}
	value.Secret = value.Secret || param.Secret
	value, err := param.check(value)
	if err != nil {
		return err
	}
	return c.set(key, value, param.nested)
}

// check returns value in the form that a program expects for the parameter.
func (param *Parameter) check(value Value) (Value, error) {
	node := newText(value.Text)
	if value.Object || param.isStructured() {
		if parsed, err := parseJSON([]byte(value.Text)); err == nil && !isScalar(parsed) && !isNull(parsed) {
			node, value.Object = parsed, true
		}
	}
	if !param.declared.accepts(node) {
		shown := ""
		if !value.Secret {
			shown = fmt.Sprintf(", not %.80q", value.Text)
		}
		return Value{}, fmt.Errorf("%s must be %s%s", param.Key, param.declared.expectation(), shown)
	}
	// The SDKs read only `true`, and only unquoted numbers from a list of them.
	coerced := clone(node)
	param.declared.coerce(coerced)
	if !sameTree(coerced, node) {
		value.Text = coerced.Value
		if value.Object {
			value.Text = JSONText(plainValue(coerced))
		}
	}
	return value, nil
}
