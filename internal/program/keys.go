package program

import (
	"bytes"
	"cmp"
	"fmt"
	"reflect"
	"slices"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource/config"
	"github.com/samber/lo"

	"github.com/stackyard-dev/stackyard/internal/suggest"
)

// declaredKeys returns each parameter's key and, for a key that is a path, the key of the enclosing object.
func (p *Program) declaredKeys() (keys []config.Key) {
	for _, param := range p.Parameters {
		outer, _ := Enclosing(p.Key(param))
		keys = append(keys, p.Key(param), outer)
	}
	return keys
}

func (p *Program) finalKey(key config.Key) config.Key {
	if key.Namespace() == p.formerName {
		return config.MustMakeKey(p.values.project, key.Name())
	}
	return key
}

// Lacks reports whether key belongs to the project but is not declared. It is always false if the program declares no parameters.
func (p *Program) Lacks(key config.Key) bool {
	return len(p.Parameters) > 0 && key.Namespace() == p.values.project && !slices.Contains(p.declaredKeys(), key)
}

// CheckKey refuses a key that looks like a typo for a declared one.
func (p *Program) CheckKey(key config.Key) error {
	meant, isTypo := Mistyped(p.finalKey(key), p.declaredKeys())
	// A YAML program can use a key without declaring it.
	if !isTypo || bytes.Contains(p.Manifest, []byte("${"+key.Name()+"}")) {
		return nil
	}
	return fmt.Errorf("%s declares no parameter %s, but it does declare %s: correct the key, or declare it too", p.Name(), key, meant)
}

// CheckStackFileKeys is CheckKey for each key of a stack file. Its error names the line.
func (p *Program) CheckStackFileKeys(path string) error {
	doc, err := readDocument(path)
	if err != nil {
		return err
	}
	for name, value := range entries(field(doc.root, "config")) {
		key, err := ParseKey(p.Name(), name.Value)
		for inner := range entries(value) {
			if meant, _ := ParseKey(p.Name(), inner.Value); name.Value == "config" && p.Lacks(key) && slices.Contains(p.declaredKeys(), meant) {
				return doc.errorf(name, "`config:` is there twice, so %s is not set; remove one", inner.Value)
			}
		}
		if err = cmp.Or(err, p.CheckKey(key)); err != nil {
			return doc.errorf(name, "%w", err)
		}
	}
	return nil
}

// Mistyped returns the one of keys that key is a typo for. A key that is among them is no typo.
func Mistyped(key config.Key, keys []config.Key) (meant config.Key, isTypo bool) {
	if slices.Contains(keys, key) {
		return key, false
	}
	return lo.Find(keys, func(other config.Key) bool {
		return (key.Namespace() == other.Namespace() && suggest.IsTypo(key.Name(), other.Name())) ||
			(key.Name() == other.Name() && suggest.IsTypo(key.String(), other.String()))
	})
}

// SameValue reports whether two values are equal, ignoring secrecy and the formatting of JSON.
func SameValue(a, b Value) bool {
	if a.Text == b.Text || (!a.Object && !b.Object) {
		return a.Text == b.Text
	}
	first, firstErr := parseJSON([]byte(a.Text))
	second, secondErr := parseJSON([]byte(b.Text))
	return firstErr == nil && secondErr == nil && reflect.DeepEqual(plainValue(first), plainValue(second))
}
