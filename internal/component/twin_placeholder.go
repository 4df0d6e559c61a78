package component

import (
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource/config"
	"github.com/samber/lo"

	"github.com/stackyard-dev/stackyard/internal/program"
)

// markers are in every part of each twin's placeholder text. They differ in length too, and any piece of one holds a
// digit.
var markers = [2]string{"q7c1e9b0k4x7n9r", "z3d8a5f6w2y2j5t8"}

// placeholder is what each twin is given for one unknown value.
type placeholder [2]any

// placeholderURL is the usual placeholder for text, since a URL is what programs most often parse. Both domains are
// reserved.
func placeholderURL(scheme string, twin int) string {
	return fmt.Sprintf("%s://%[2]s:%[2]s@%[2]s.%[3]s:%[4]d/%[2]s", scheme, markers[twin], [2]string{"example", "invalid"}[twin], twin+1)
}

// placeholderOfType reports false for a type that does not say enough to make up a value of it.
func placeholderOfType(name, itemType string) (placeholder, bool) {
	switch name {
	case program.TypeString:
		return placeholder{placeholderURL("https", 0), placeholderURL("http", 1)}, true
	case program.TypeInteger, program.TypeNumber:
		return placeholder{1.0, differentFrom(1.0)}, true
	case program.TypeBoolean:
		return placeholder{false, true}, true
	case program.TypeArray:
		item, ok := placeholderOfType(itemType, "")
		return listOf(item), ok
	}
	return placeholder{}, false
}

// listOf gives lists of two lengths, since the length is not known either.
func listOf(item placeholder) placeholder {
	return placeholder{[]any{item[0]}, []any{item[1], item[1]}}
}

var urlScheme = regexp.MustCompile(`^([A-Za-z][\w+.:-]*)://`)

// differentFrom returns the second twin's value: it has the shape of the last deployed value, and differs from it in
// every part.
func differentFrom(last any) any {
	switch last := last.(type) {
	case bool:
		return !last
	case float64:
		// Numbers that are far apart fall on opposite sides of most bounds that a program checks.
		const far = 1000
		return lo.Ternary(last < far, last+far, 1)
	case []any:
		items := lo.Map(last, func(item any, _ int) any { return differentFrom(item) })
		return append(items, lo.FirstOr(items, any(markers[1])))
	case map[string]any:
		if len(last) == 0 {
			return map[string]any{markers[1]: markers[1]}
		}
		return lo.MapValues(last, func(field any, _ string) any { return differentFrom(field) })
	case string:
		// Config is text, so a string may hold a number, a boolean or JSON.
		var typed any
		if json.Unmarshal([]byte(last), &typed) == nil && typed != nil {
			return asConfigValue(differentFrom(typed)).Text
		}
		if match := urlScheme.FindStringSubmatch(last); match != nil {
			return placeholderURL(match[1], 1)
		}
	}
	return markers[1]
}

// placeholders is the config of each twin.
type placeholders struct {
	config [2]map[config.Key]string
	// texts are those that were filled in for each twin.
	texts [2][]string
}

func isUnknown(text string) bool { return strings.Contains(text, program.Unknown) }

func holdsUnknown(values map[config.Key]string) bool { return lo.SomeBy(lo.Values(values), isUnknown) }

// fillPlaceholders replaces the unknown config. The first twin gets the last deployed value, and the second one that
// differs from it. Without a last value, both are made up from the declared type, or else are text.
func fillPlaceholders(values map[config.Key]string, last program.Config, declared *program.Program) (*placeholders, error) {
	p := &placeholders{config: [2]map[config.Key]string{maps.Clone(values), maps.Clone(values)}}
	for key, text := range values {
		if !isUnknown(text) {
			continue
		}
		var value, earlier any = text, nil
		if given, had := last[key]; had {
			earlier = given.Text
		}
		if text != program.Unknown {
			// Text that is no JSON stays as it is.
			_, _ = json.Unmarshal([]byte(text), &value), json.Unmarshal([]byte(last[key].Text), &earlier)
		}
		filled, err := p.fill(value, earlier, key, declared)
		if err != nil {
			return nil, err
		}
		for twin := range filled {
			p.config[twin][key] = asConfigValue(filled[twin]).Text
		}
	}
	return p, nil
}

// fill replaces the unknown parts of a value, recursively. path names the part as a program would declare it: db.size,
// or zones[0].
func (p *placeholders) fill(value, last any, path config.Key, declared *program.Program) (filled placeholder, err error) {
	below := func(part, lastPart any, step string) placeholder {
		var inner placeholder
		if err == nil {
			inner, err = p.fill(part, lastPart, config.MustMakeKey(path.Namespace(), path.Name()+strings.ReplaceAll(step, ":", "_")), declared)
		}
		return inner
	}
	switch value := value.(type) {
	case map[string]any:
		earlier, _ := last.(map[string]any)
		first, second := map[string]any{}, map[string]any{}
		for name, field := range value {
			inner := below(field, earlier[name], "."+name)
			first[name], second[name] = inner[0], inner[1]
		}
		return placeholder{first, second}, err
	case []any:
		earlier, _ := last.([]any)
		first, second := []any{}, []any{}
		for i, item := range value {
			inner := below(item, lo.NthOrEmpty(earlier, i), "["+strconv.Itoa(i)+"]")
			first, second = append(first, inner[0]), append(second, inner[1])
		}
		return placeholder{first, second}, err
	}
	if text, _ := value.(string); !isUnknown(text) {
		return placeholder{value, value}, nil
	}
	filled, ok := placeholder{last, differentFrom(last)}, true
	if last == nil {
		filled, ok = placeholderOfType(declaredType(declared, path))
	}
	if !ok {
		return filled, fmt.Errorf("nothing tells the shape of %s", path.Name())
	}
	for twin := range filled {
		p.texts[twin] = append(p.texts[twin], textsIn(asConfigValue(filled[twin]).Text)...)
	}
	return filled, nil
}

func declaredType(declared *program.Program, path config.Key) (name, itemType string) {
	for _, parameter := range declared.Parameters {
		key := declared.Key(parameter)
		index, isItem := strings.CutPrefix(path.String(), key.String()+"[")
		if key == path {
			return parameter.Type, parameter.ItemType
		} else if isItem && parameter.ItemType != "" && !strings.ContainsAny(index, ".[") {
			return parameter.ItemType, ""
		}
	}
	return program.TypeString, ""
}

// heldBy reports whether a twin's message holds text that was filled in for it.
func (p *placeholders) heldBy(twin int, message string) bool {
	return strings.Contains(message, markers[twin]) ||
		slices.ContainsFunc(p.texts[twin], func(text string) bool { return text != "" && strings.Contains(message, text) })
}
