package component

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource/config"
	"github.com/samber/lo"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/stackyard-dev/stackyard/internal/program"
	"github.com/stackyard-dev/stackyard/internal/secrecy"
)

var errUnknown = errors.New("not known yet")

// subProgramConfig is all the config that a sub-program sees.
type subProgramConfig struct {
	values program.Config
	// given holds the keys that the caller set. The other keys of values are the program's defaults.
	given map[config.Key]bool
	// secrets holds the text of each secret value, and of each string and number inside one.
	secrets secrecy.Set
}

// readConfig checks what the caller gave against what the program declares. It returns errUnknown if even the config's
// keys are unknown.
func readConfig(input *structpb.Value, declared *program.Program) (cfg subProgramConfig, warnings []string, err error) {
	cfg = subProgramConfig{values: program.Config{}, given: map[config.Key]bool{}}
	if input != nil {
		if err := cfg.readGiven(input, declared.Name()); err != nil {
			return cfg, nil, err
		}
	}
	for key := range cfg.given {
		if err := declared.CheckKey(key); err != nil {
			return cfg, nil, err
		} else if declared.Lacks(key) {
			warnings = append(warnings, fmt.Sprintf("%s declares no config %q", declared.Name(), key.Name()))
		}
	}
	if cfg.values, err = declared.Complete(cfg.values); err != nil {
		return cfg, nil, fmt.Errorf("the config of %s: %w", declared.Name(), err)
	}
	for _, parameter := range declared.Parameters {
		if value, _ := cfg.values.At(declared.Key(parameter)); parameter.Secret {
			cfg.secrets = append(cfg.secrets, textsIn(value.Text)...)
		}
	}
	cfg.secrets = slices.DeleteFunc(cfg.secrets, func(text string) bool { return text == "" || isUnknown(text) })
	return cfg, warnings, nil
}

func (c *subProgramConfig) readGiven(input *structpb.Value, project string) error {
	all, allSecret := unwrap(input)
	if all == nil {
		return errUnknown
	}
	if !isNull(all) && (all.GetStructValue() == nil || signature(all) != "") {
		return errors.New("config must be a map of keys to values")
	}
	fields := all.GetStructValue().GetFields()
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		key, err := program.ParseKey(project, name)
		if err != nil {
			return err
		}
		before := len(c.secrets)
		plain, err := c.plain(lo.Ternary(allSecret, secret(fields[name]), fields[name]), false)
		if err != nil {
			return fmt.Errorf("config %s is %w", name, err)
		}
		if plain != nil {
			value := asConfigValue(plain)
			value.Secret = len(c.secrets) > before
			if c.values[key], c.given[key] = value, true; value.Secret && value.Object {
				c.secrets = append(c.secrets, value.Text)
			}
		}
	}
	return nil
}

// plain strips a value of its wrappers, and adds at least one entry to c.secrets if it holds a secret.
func (c *subProgramConfig) plain(wrapped *structpb.Value, inSecret bool) (any, error) {
	value, isSecret := unwrap(wrapped)
	if value == nil {
		value = unknown()
	}
	if signature(value) != "" {
		return nil, errors.New("an asset, an archive or a resource, which config cannot hold: pass one of its properties")
	}
	if isSecret {
		c.secrets = append(c.secrets, textOf(value))
	} else if isSecret = inSecret; isSecret {
		c.secrets = append(c.secrets, partOfSecret(value))
	}
	var err error
	switch kind := value.Kind.(type) {
	case *structpb.Value_StructValue:
		fields := map[string]any{}
		for key, field := range kind.StructValue.Fields {
			if fields[key], err = c.plain(field, isSecret); err != nil {
				return nil, err
			}
		}
		return fields, nil
	case *structpb.Value_ListValue:
		items := make([]any, len(kind.ListValue.Values))
		for i, item := range kind.ListValue.Values {
			if items[i], err = c.plain(item, isSecret); err != nil {
				return nil, err
			}
		}
		return items, nil
	}
	return value.AsInterface(), nil
}

func asConfigValue(plain any) program.Value {
	switch plain := plain.(type) {
	case string:
		return program.Value{Text: plain}
	case float64:
		return program.Value{Text: strconv.FormatFloat(plain, 'f', -1, 64)}
	case bool:
		return program.Value{Text: strconv.FormatBool(plain)}
	}
	return program.Value{Text: program.JSONText(plain), Object: true}
}

func (c *subProgramConfig) isKnown() bool {
	values, _ := c.forProgram()
	return !holdsUnknown(values)
}

func (c *subProgramConfig) forProgram() (values map[config.Key]string, secretKeys []config.Key) {
	values = map[config.Key]string{}
	for key, value := range c.values {
		values[key] = value.Text
		if value.Secret {
			secretKeys = append(secretKeys, key)
		}
	}
	return values, secretKeys
}
