package catalog

import (
	"cmp"
	"encoding/json"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/stackyard-dev/stackyard/internal/program"
	"github.com/stackyard-dev/stackyard/internal/suggest"
)

// MaxValueBytes limits one parameter.
// Programs get all their config in one environment variable, which Linux limits to twice this.
const MaxValueBytes = 64 << 10

// withRule applies a rule to the field. The caller must check the resulting Default, which may be a secret or break the rule.
func (f Field) withRule(rule Rule) Field {
	f.Label, f.Description = cmp.Or(rule.Label, f.Label), cmp.Or(rule.Description, f.Description)
	f.Secret, f.Multiline = f.Secret || rule.Secret, f.Multiline || rule.Multiline
	f.Choices, f.Min, f.Max, f.Pattern, f.PatternMessage = rule.Choices, rule.Min, rule.Max, rule.Pattern, rule.PatternMessage
	f.Link, f.When, f.Immutable = rule.Link, rule.When, rule.Immutable
	if rule.Default != nil {
		f.Default = *rule.Default
	}
	f.Type = f.typeWithRule(rule)
	if f.Type != program.TypeArray {
		f.ItemType = ""
	}
	if !f.IsNumeric() {
		f.Min, f.Max = nil, nil
	}
	return f
}

func (f Field) typeWithRule(rule Rule) string {
	isWhole := func(bound *float64) bool { return bound == nil || *bound == math.Trunc(*bound) }
	switch {
	case rule.Type != "" && f.accepts(rule.Type):
		return rule.Type
	case (rule.Min != nil || rule.Max != nil) && (f.Type == program.TypeString || f.Guessed && f.IsNumeric()):
		if isWhole(rule.Min) && isWhole(rule.Max) && (f.Default == "" || isOfType(f.Default, program.TypeInteger)) {
			return program.TypeInteger
		}
		return program.TypeNumber
	case f.Guessed && !f.IsStructured():
		// The rule's choices, default and pattern take precedence over the guessed type.
		isOther := func(text string) bool { return text != "" && !isOfType(text, f.Type) }
		if slices.ContainsFunc(rule.Choices, isOther) || isOther(f.Default) || rule.Pattern != "" {
			return program.TypeString
		}
	}
	return f.Type
}

// accepts reports whether the program takes every value of that type for this parameter.
func (f Field) accepts(kind string) bool {
	return f.Guessed || kind == f.Type || f.Type == program.TypeNumber && kind == program.TypeInteger ||
		f.Type == program.TypeString && kind != program.TypeArray && kind != program.TypeObject
}

func (f Field) takesEmptyText() bool { return f.Guessed || f.Type == program.TypeString }

// IsNumeric reports whether the field is an integer or a number.
func (f Field) IsNumeric() bool { return f.Type == program.TypeInteger || f.Type == program.TypeNumber }

// IsStructured reports whether the field is a list or an object.
func (f Field) IsStructured() bool {
	return f.Type == program.TypeArray || f.Type == program.TypeObject
}

// check says what is wrong with a value, without quoting it. It gives "" for a good one.
func (f Field) check(text string) string {
	switch {
	case len(text) > MaxValueBytes:
		return fmt.Sprintf("This is longer than the limit of %d KiB. Shorten it.", MaxValueBytes>>10)
	case !utf8.ValidString(text):
		return "This is not UTF-8 text. Encode binary data, for example as base64."
	case strings.ContainsRune(text, 0):
		return "This holds a NUL character. Remove it."
	case len(f.Choices) > 0 && !slices.Contains(f.Choices, text):
		return "Choose one of " + suggest.Some(f.Choices, maxListed) + "."
	case !f.fitsType(text), !f.isInRange(text):
		return "Enter " + f.expectation() + "."
	case f.Pattern != "" && !matchesWhole(f.Pattern, text):
		return cmp.Or(f.PatternMessage, "Enter a value that matches the pattern "+f.Pattern)
	}
	return ""
}

func matchesWhole(pattern, text string) bool {
	compiled, err := regexp.Compile(pattern)
	if err != nil {
		return false
	}
	compiled.Longest()
	span := compiled.FindStringIndex(text)
	return span != nil && span[0] == 0 && span[1] == len(text)
}

func (f Field) fitsType(text string) bool {
	if !isOfType(text, f.Type) {
		return false
	}
	var items []json.RawMessage
	if f.ItemType == "" || json.Unmarshal([]byte(text), &items) != nil {
		return true
	}
	return !slices.ContainsFunc(items, func(item json.RawMessage) bool {
		var quoted string
		isText := item[0] == '"' && json.Unmarshal(item, &quoted) == nil
		switch f.ItemType {
		case program.TypeString:
			return !isText
		case program.TypeArray, program.TypeObject:
			return !isOfType(string(item), f.ItemType)
		}
		// As in Pulumi, text that spells a number or a boolean counts as one.
		return !isOfType(cmp.Or(quoted, string(item)), f.ItemType)
	})
}

func isOfType(text, kind string) bool {
	switch kind {
	case program.TypeInteger:
		_, err := strconv.Atoi(text)
		return err == nil
	case program.TypeNumber:
		_, ok := parseNumber(text)
		return ok
	case program.TypeBoolean:
		return strings.EqualFold(text, "true") || strings.EqualFold(text, "false")
	case program.TypeArray:
		return json.Valid([]byte(text)) && strings.HasPrefix(strings.TrimSpace(text), "[")
	case program.TypeObject:
		return json.Valid([]byte(text)) && strings.HasPrefix(strings.TrimSpace(text), "{")
	}
	return true
}

func parseNumber(text string) (float64, bool) {
	n, err := strconv.ParseFloat(text, 64)
	return n, err == nil && !math.IsInf(n, 0) && !math.IsNaN(n) && !strings.ContainsAny(text, "xX_")
}

func (f Field) isInRange(text string) bool {
	n, _ := parseNumber(text)
	return (f.Min == nil || n >= *f.Min) && (f.Max == nil || n <= *f.Max)
}

var expectations = map[string]string{
	program.TypeInteger: "a whole number",
	program.TypeNumber:  "a number",
	program.TypeBoolean: "true or false",
	program.TypeObject:  `an object in JSON, such as {"name": "value"}`,

	program.TypeArray:                       `a list in JSON, such as ["a", "b"]`,
	program.TypeArray + program.TypeString:  `a list of text in JSON, such as ["a", "b"]`,
	program.TypeArray + program.TypeInteger: "a list of whole numbers in JSON, such as [1, 2]",
	program.TypeArray + program.TypeNumber:  "a list of numbers in JSON, such as [1, 2.5]",
	program.TypeArray + program.TypeBoolean: "a list of booleans in JSON, such as [true, false]",
	program.TypeArray + program.TypeArray:   "a list of lists in JSON, such as [[], []]",
	program.TypeArray + program.TypeObject:  `a list of objects in JSON, such as [{"name": "value"}]`,
}

func (f Field) expectation() string {
	kind := expectations[f.Type+f.ItemType]
	format := func(bound *float64) string { return strconv.FormatFloat(*bound, 'f', -1, 64) }
	switch {
	case f.Min != nil && f.Max != nil:
		return fmt.Sprintf("%s from %s to %s", kind, format(f.Min), format(f.Max))
	case f.Min != nil:
		return fmt.Sprintf("%s of at least %s", kind, format(f.Min))
	case f.Max != nil:
		return fmt.Sprintf("%s of at most %s", kind, format(f.Max))
	}
	return kind
}
