package catalog

import (
	"maps"
	"slices"
	"strings"

	"github.com/stackyard-dev/stackyard/internal/program"
)

// Condition holds if each parameter that it names has one of its values.
type Condition map[string][]string

// Keys returns the parameters that the condition names, sorted.
func (c Condition) Keys() []string { return slices.Sorted(maps.Keys(c)) }

// String returns text such as "tier is large or huge".
func (c Condition) String() string {
	var clauses []string
	for _, key := range c.Keys() {
		clauses = append(clauses, key+" is "+strings.Join(c[key], " or "))
	}
	return strings.Join(clauses, " and ")
}

// Refusal is the message for a value that is given while the condition does not hold.
func (c Condition) Refusal() string {
	return "This applies only when " + c.String() + ". Leave it out."
}

func (c Condition) allows(field Field, text string) bool {
	return slices.ContainsFunc(c[field.Key], func(allowed string) bool {
		return allowed == text || field.Type == program.TypeBoolean && strings.EqualFold(allowed, text)
	})
}

// ApplicableFields returns the fields whose conditions hold. text returns a field's value, or "" for its default.
// In other fields' conditions, a field that does not apply counts as having its default.
func ApplicableFields(fields []Field, text func(Field) string) []Field {
	var applies func(field Field, depth int) bool
	applies = func(field Field, depth int) bool {
		for _, other := range fields {
			if field.When[other.Key] == nil {
				continue
			}
			value := other.Default
			// The depth limit breaks a cycle of conditions, which Check reports.
			if given := text(other); given != "" && depth < len(fields) && applies(other, depth+1) {
				value = given
			}
			if !field.When.allows(other, value) {
				return false
			}
		}
		return true
	}
	return slices.DeleteFunc(slices.Clone(fields), func(field Field) bool { return !applies(field, 0) })
}
