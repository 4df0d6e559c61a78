package catalog

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/stackyard-dev/stackyard/internal/program"
	"github.com/stackyard-dev/stackyard/internal/run"
	"github.com/stackyard-dev/stackyard/internal/suggest"
)

// Form is a release's parameters under a template's rules and a target's settings.
type Form struct {
	// Fields are those on the form, in order.
	Fields []Field
	// Fixed are the values that the catalog sets. Show one only if IsSecret says no.
	Fixed map[string]Setting
	// Project is the namespace in which a key may also be spelt, as "project:key". It starts as the release's own,
	// and is the caller's to set if that has none.
	Project string

	// all has the fields that are off the form too, and the defaults of secrets.
	all map[string]Field
	// needsText are optional by rule, but the program insists on a value, and so gets empty text.
	needsText map[string]bool
}

// Problems maps a parameter's key to what is wrong with it, in words that never quote its value.
type Problems map[string]string

// NewForm lays rules, and then a target's parameters, over a release. Those for a key that the release does not declare are
// ignored, since other versions and templates may have it, except for a value in a namespace such as aws:region.
func NewForm(release *Release, rules map[string]Rule, targetParameters map[string]Setting) *Form {
	f := &Form{Fixed: map[string]Setting{}, Project: release.Project, all: map[string]Field{}, needsText: map[string]bool{}}
	rules = respelt(release.Project, rules)
	for _, declared := range release.Parameters {
		f.add(declared, rules[declared.Key])
	}
	for key, rule := range rules {
		if rule.Value != nil {
			f.fix(key, *rule.Value, rule)
		}
	}
	for key, setting := range respelt(release.Project, targetParameters) {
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
		f.Fields = append(f.Fields, field)
	}
	rank := func(field Field) int { return cmp.Or(rules[field.Key].Order, math.MaxInt) }
	slices.SortStableFunc(f.Fields, func(a, b Field) int { return cmp.Compare(rank(a), rank(b)) })
	return f
}

// respelt gives each key as Field.Key has it. Of two spellings of one key, the bare one wins.
func respelt[T any](project string, byKey map[string]T) map[string]T {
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
	field := declared.under(rule)
	if field.Secret && rule.Default == nil {
		field.Default = "" // left to the program
	}
	if field.Default != "" && field.check(field.Default) != "" {
		// The program would fall back on a value that the rule forbids.
		field.Default, field.Required = "", true
	} else if rule.Required != nil {
		field.Required = *rule.Required
	}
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
		f.all[key] = Field{Key: key, Type: program.TypeString, Guessed: true}.under(rule)
	}
	f.Fixed[key] = setting
}

// IsSecret reports whether the parameter is a secret whoever gives it: by the manifest, by a rule, or by where it is fixed from.
func (f *Form) IsSecret(key string) bool { return f.all[key].Secret || f.Fixed[key].IsSecret() }

// Resolve gives the whole of an instance's config: given over kept, less unset, with defaults and fixed values.
// Empty text unsets a parameter too. The config is nil if there are Problems. The error is that of a fixed value
// that cannot be read.
func (f *Form) Resolve(kept, given map[string]run.Value, unset []string) (map[string]run.Value, Problems, error) {
	problems := Problems{}
	changes := f.changes(given, unset, kept, problems)
	config := map[string]run.Value{}
	for _, shown := range f.Fields {
		field := f.all[shown.Key]
		value := kept[field.Key]
		if change, changed := changes[field.Key]; changed {
			value = run.Value{Text: change.Text, Secret: change.Text != "" && (change.Secret || value.Secret)}
		}
		if value.Text == "" {
			value = run.Value{Text: field.Default}
		}
		if field.Type == program.TypeBoolean && isOfType(value.Text, field.Type) {
			value.Text = strings.ToLower(value.Text) // the only spelling that every SDK reads
		}
		// Spaces that are already deployed pass, so that they do not stop an upgrade or an edit of another field.
		isBlank := strings.TrimSpace(value.Text) == ""
		switch {
		case problems[field.Key] != "":
		case field.Required && (value.Text == "" || isBlank && value.Text != kept[field.Key].Text):
			problems[field.Key] = "This is required."
		case value.Text != "":
			if problem := field.check(value.Text); problem != "" {
				problems[field.Key] = problem
			}
			config[field.Key] = run.Value{Text: value.Text, Secret: value.Secret || field.Secret, Object: field.IsStructured()}
		case f.needsText[field.Key]:
			config[field.Key] = run.Value{}
		}
	}
	if len(problems) > 0 {
		return nil, problems, nil
	}
	for _, key := range slices.Sorted(maps.Keys(f.Fixed)) {
		text, err := f.Fixed[key].Resolve()
		if err != nil {
			return nil, nil, fmt.Errorf("the fixed parameter %s: %w", key, err)
		}
		field := f.all[key]
		config[key] = run.Value{Text: text, Secret: f.IsSecret(key), Object: f.Fixed[key].Object || field.IsStructured() && isOfType(text, field.Type)}
	}
	return config, nil, nil
}

// changes gives what was asked for by Field.Key, with empty text for what is to be unset.
func (f *Form) changes(given map[string]run.Value, unset []string, kept map[string]run.Value, problems Problems) map[string]run.Value {
	var keys []string
	for _, field := range f.Fields {
		keys = append(keys, field.Key)
	}
	changes := map[string]run.Value{}
	ask := func(typed string, value run.Value) {
		key, err := typed, error(nil)
		if _, known := f.all[typed]; !known {
			key, err = fieldKey(f.Project, typed)
		}
		earlier, repeated := changes[key]
		_, known := f.all[key]
		_, wasKept := kept[key]
		switch {
		case slices.Contains(keys, key) && repeated && earlier.Text != value.Text:
			problems[key] = "This is given twice, in different ways. Keep one."
		case slices.Contains(keys, key):
			changes[key] = run.Value{Text: value.Text, Secret: value.Secret || earlier.Secret}
		case known:
			problems[key] = "This is fixed by the catalog, and cannot be changed."
		case err != nil || !wasKept || value.Text != "":
			problems[typed] = undeclared(cmp.Or(key, typed), keys)
		}
	}
	for typed, value := range given {
		ask(typed, value)
	}
	for _, typed := range unset {
		ask(typed, run.Value{})
	}
	return changes
}

func undeclared(typed string, keys []string) string {
	const refused = "This version of the template has no such parameter."
	if near := cmp.Or(nearest(typed, keys), nearest(typed[strings.LastIndex(typed, ":")+1:], keys)); near != "" {
		return fmt.Sprintf("%s Did you mean %s?", refused, near)
	}
	if len(keys) == 0 {
		return refused + " It takes none."
	}
	return fmt.Sprintf("%s It takes %s.", refused, suggest.Some(keys, maxListed))
}
