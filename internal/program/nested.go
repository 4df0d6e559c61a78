package program

import (
	"fmt"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource/config"
)

// Enclosing reports whether Pulumi reads a key of the project's config as a path, and gives the key
// that it leads into: `db.size` is the field size of the object db.
func Enclosing(key config.Key) (outer config.Key, isPath bool) {
	end := strings.IndexAny(key.Name(), ".[")
	if end <= 0 {
		return key, false
	}
	return config.MustMakeKey(key.Namespace(), key.Name()[:end]), true
}

// enclosing returns the key of the value that path leads into, and a map of
// Pulumi's holding that value, for its path operations.
func (c Config) enclosing(path config.Key) (config.Key, config.Map) {
	key, _ := Enclosing(path)
	if value, given := c[key]; given {
		return key, config.Map{key: config.NewObjectValue(value.Text)}
	}
	return key, config.Map{}
}

// At returns the value of key, or else what key leads to as a path.
func (c Config) At(key config.Key) (Value, bool) { return c.get(key, true) }

// get looks key up as it stands and then, when nested, as a path.
func (c Config) get(key config.Key, nested bool) (Value, bool) {
	if value, given := c[key]; given || !nested {
		return value, given
	}
	outer, values := c.enclosing(key)
	if c[outer].Text == Unknown {
		return c[outer], true
	}
	found, given, err := values.Get(key, true)
	if err != nil || !given {
		return Value{}, false
	}
	text, err := found.Value(config.NopDecrypter)
	return Value{Text: text, Secret: c[outer].Secret, Object: found.Object()}, err == nil
}

// set stores value under key or, when nested, at that path. A value that was given under
// the path itself stays there too, so that it can be kept without the rest of its object.
func (c Config) set(key config.Key, value Value, nested bool) error {
	if !nested {
		c[key] = value
		return nil
	}
	outer, values := c.enclosing(key)
	if c[outer].Text == Unknown {
		return nil
	}
	_, flat := c[key]
	if _, present := c.get(key, true); flat || !present {
		inner := config.NewValue(value.Text)
		if value.Object {
			inner = config.NewObjectValue(value.Text)
		}
		if values.Set(key, inner, true) != nil {
			// Pulumi's message may quote the value, which may be a secret.
			return fmt.Errorf("%s is a path that does not fit the value of %s; give that as a JSON object or array", key, outer)
		}
	}
	text, err := values[outer].Value(config.NopDecrypter)
	if flat {
		c[key] = value
	}
	c[outer] = Value{Text: text, Secret: value.Secret || c[outer].Secret, Object: true}
	return err
}
