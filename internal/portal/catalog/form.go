package catalog

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"github.com/samber/lo"

	"github.com/stackyard-dev/stackyard/internal/program"
	"github.com/stackyard-dev/stackyard/internal/run"
)

// Form is a release's parameters under a template's rules and a target's settings.
type Form struct {
	// Fields are those on the form, in order.
	Fields []Field
	// Fixed are the values that the catalog sets. Check IsSecret before showing one.
	Fixed map[string]Setting
	// Project is the namespace with which a key may also be written, as "project:key".
	// It is the release's project, and the caller sets it if the release has none.
	Project string

	// all has the fields that are off the form too, and the defaults of secrets.
	all map[string]Field
	// needsText marks the keys that a rule makes optional but the program requires. They get empty text.
	needsText map[string]bool
	// conditional has the keys with a `when`. declaredRequired marks the text keys that the program requires.
	conditional      map[string]Condition
	declaredRequired map[string]bool
	// deployed has the values of the keys that are locked.
	deployed map[string]run.Value
}

// Problems maps a parameter's key to what is wrong with it, in words that never quote its value.
type Problems map[string]string

// NewForm applies rules, and then a target's parameters, to a release.
// It ignores a key that the release does not declare, since another version or template may have it.
// The exception is a fixed value with a namespace, such as aws:region.
func NewForm(release *Release, rules map[string]Rule, targetParameters map[string]Setting) *Form {
	f := &Form{
		Fixed: map[string]Setting{}, Project: release.Project, all: map[string]Field{}, needsText: map[string]bool{},
		conditional: map[string]Condition{}, declaredRequired: map[string]bool{}, deployed: map[string]run.Value{},
	}
	rules = normalizeKeys(release.Project, rules)
	for _, declared := range release.Parameters {
		f.add(declared, rules[declared.Key])
	}
	for key, rule := range rules {
		if rule.Value != nil {
			f.fix(key, *rule.Value, rule)
		}
	}
	for key, setting := range normalizeKeys(release.Project, targetParameters) {
		f.fix(key, setting, rules[key])
	}
	for _, declared := range release.Parameters {
		_, fixed := f.Fixed[declared.Key]
		if _, hasRule := rules[declared.Key]; fixed || declared.Preset && !hasRule {
			continue
		}
		field := f.all[declared.Key]
		if field.Secret {
			field.Default = ""
		}
		if f.narrowCondition(&field) {
			f.Fields = append(f.Fields, field)
		}
	}
	rank := func(field Field) int { return cmp.Or(rules[field.Key].Order, math.MaxInt) }
	slices.SortStableFunc(f.Fields, func(a, b Field) int { return cmp.Compare(rank(a), rank(b)) })
	return f
}

// narrowCondition removes the fixed parameters from a field's condition. It reports whether the condition can still hold.
func (f *Form) narrowCondition(field *Field) (possible bool) {
	whole := Condition(normalizeKeys(f.Project, field.When))
	if field.When = nil; len(whole) > 0 {
		f.conditional[field.Key] = whole
	}
	for key, values := range whole {
		other, declared := f.all[key]
		if fixed, is := f.Fixed[key]; is && !whole.allows(other, fixed.Text) {
			return false
		} else if declared && !is {
			field.When = lo.Assign(field.When, Condition{key: values})
		}
	}
	return true
}

// Lock locks the immutable parameters at the values that were deployed with the form earlier.
// A parameter that was not on that form, or did not apply, can still be set once.
func (f *Form) Lock(earlier *Form, deployed map[string]run.Value) {
	applied := ApplicableFields(earlier.Fields, func(field Field) string { return deployed[field.Key].Text })
	for key, field := range f.all {
		_, wasFixed := earlier.Fixed[key]
		_, wasSet := deployed[key]
		if field.Immutable && (wasFixed && wasSet || slices.ContainsFunc(applied, func(other Field) bool { return other.Key == key })) {
			f.deployed[key] = deployed[key]
		}
	}
	for i, field := range f.Fields {
		_, f.Fields[i].Locked = f.deployed[field.Key]
	}
}

// normalizeKeys rewrites a map's keys as in Field.Key. If a key is there with and without its project, the one without wins.
func normalizeKeys[T any](project string, byKey map[string]T) map[string]T {
	out := make(map[string]T, len(byKey))
	for typed, item := range byKey {
		key, err := fieldKey(project, typed)
		if _, hasBare := byKey[key]; err == nil && (key == typed || !hasBare) {
			out[key] = item
		}
	}
	return out
}

func (f *Form) add(declared Field, rule Rule) {
	field := declared.withRule(rule)
	if field.Secret && rule.Default == nil {
		field.Default = "" // left to the program
	}
	if field.Default != "" && field.check(field.Default) != "" {
		// The default breaks the rule, so require a value, or the program would fall back on that default.
		field.Default, field.Required = "", true
	} else if rule.Required != nil {
		field.Required = *rule.Required
	} else if rule.When != nil {
		field.Required = true
	}
	f.declaredRequired[field.Key] = declared.Required && declared.takesEmptyText()
	switch {
	case field.Default != "":
		field.Required = false
	case declared.Required && !field.Required && declared.takesEmptyText():
		f.needsText[field.Key] = true
	case declared.Required:
		field.Required = true
	}
	field.Multiline = field.Multiline || strings.Contains(field.Default, "\n")
	f.all[field.Key] = field
}

func (f *Form) fix(key string, setting Setting, rule Rule) {
	if _, declared := f.all[key]; !declared {
		if !isNamespaced(key) {
			return
		}
		f.all[key] = Field{Key: key, Type: program.TypeString, Guessed: true}.withRule(rule)
	}
	f.Fixed[key] = setting
}

// AllowEmpty makes empty text a parameter's value, where it would otherwise mean the default.
// It reports whether the parameter can be empty.
func (f *Form) AllowEmpty(key string) bool {
	field := f.all[key]
	if field.Required || !field.takesEmptyText() {
		return false
	}
	field.Default = ""
	f.all[key], f.needsText[key] = field, true
	return true
}

// Key strips the project's namespace from a key, as in Field.Key.
func (f *Form) Key(typed string) string {
	return strings.TrimPrefix(strings.TrimPrefix(typed, f.Project+":config:"), f.Project+":")
}

// IsSecret reports whether a parameter is always secret: by the manifest, by a rule, or because it is fixed from an
// environment variable or a file.
func (f *Form) IsSecret(key string) bool { return f.all[key].Secret || f.Fixed[key].IsSecret() }
