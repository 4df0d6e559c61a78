package catalog

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/stackyard-dev/stackyard/internal/program"
	"github.com/stackyard-dev/stackyard/internal/run"
	"github.com/stackyard-dev/stackyard/internal/suggest"
)

// ImmutableMessage is the message for a change to a locked parameter.
const ImmutableMessage = "This cannot be changed after the first deployment. For another value, create a new instance."

// Resolve returns an instance's whole config. It starts from kept, which includes linked values, applies given and unset,
// and adds defaults and fixed values. Empty text in given unsets a parameter too. The config is nil if there are
// Problems. An error means that a fixed value cannot be read.
func (f *Form) Resolve(kept, given map[string]run.Value, unset []string) (map[string]run.Value, Problems, error) {
	problems := Problems{}
	changes := f.changes(given, unset, kept, problems)
	asked := func(field Field) run.Value {
		if change, changed := changes[field.Key]; changed {
			return run.Value{Text: change.Text, Secret: change.Text != "" && (change.Secret || kept[field.Key].Secret)}
		}
		return kept[field.Key]
	}
	config := map[string]run.Value{}
	for _, shown := range ApplicableFields(f.Fields, func(field Field) string { return asked(field).Text }) {
		value, problem := f.resolveField(f.all[shown.Key], asked(shown), kept[shown.Key])
		if config[shown.Key] = value; problem != "" && problems[shown.Key] == "" {
			problems[shown.Key] = problem
		}
	}
	for key, condition := range f.conditional {
		if _, applies := config[key]; applies {
			continue
		}
		field := f.all[key]
		if changes[key].Text != "" && changes[key].Text != field.Default {
			problems[key] = condition.Refusal()
		}
		config[key] = run.Value{Text: field.Default, Secret: field.Secret && field.Default != "", Object: field.IsStructured() && field.Default != ""}
	}
	for key, value := range config {
		if was, locked := f.deployed[key]; locked && f.all[key].Link == nil && f.Fixed[key] == (Setting{}) && was.Text != value.Text {
			problems[key] = ImmutableMessage
		}
		if value == (run.Value{}) && !f.needsText[key] && (f.conditional[key] == nil || !f.declaredRequired[key]) {
			delete(config, key)
		}
	}
	if len(problems) > 0 {
		return nil, problems, nil
	}
	if err := f.addFixed(config); err != nil {
		return nil, nil, err
	}
	return config, nil, nil
}

// resolveField returns the value of an applicable field, or the zero value if it has none, or says what is wrong with it.
func (f *Form) resolveField(field Field, value, kept run.Value) (_ run.Value, problem string) {
	if value.Unknown {
		return run.Value{Unknown: true, Secret: value.Secret || field.Secret}, ""
	}
	// A new default must not change a locked parameter that was deployed with no value.
	if was, locked := f.deployed[field.Key]; value.Text == "" && locked && was.Text == "" {
		return run.Value{}, ""
	} else if value.Text == "" {
		value = run.Value{Text: field.Default}
	}
	if field.Type == program.TypeBoolean && isOfType(value.Text, field.Type) {
		value.Text = strings.ToLower(value.Text) // the only spelling that every SDK reads
	}
	// A blank value that is already deployed is accepted, so that it does not block an upgrade or an edit of another field.
	switch isBlank := strings.TrimSpace(value.Text) == ""; {
	case field.Required && value.Text == "" && field.Link != nil:
		return run.Value{}, fmt.Sprintf("This is required. Link it to an instance of %s.", field.Link.Template)
	case field.Required && (value.Text == "" || isBlank && value.Text != kept.Text):
		return run.Value{}, "This is required."
	case value.Text == "":
		return run.Value{}, ""
	case field.Link != nil || value.Text != f.deployed[field.Key].Text:
		// A locked value is not checked, since it could not be changed to fit a newer rule.
		problem = field.check(value.Text)
	}
	return run.Value{Text: value.Text, Secret: value.Secret || field.Secret, Object: field.IsStructured()}, problem
}

func (f *Form) addFixed(config map[string]run.Value) error {
	for _, key := range slices.Sorted(maps.Keys(f.Fixed)) {
		if was := f.deployed[key]; was.Text != "" {
			config[key] = was
			continue
		}
		text, err := f.Fixed[key].Resolve()
		if err != nil {
			return fmt.Errorf("the fixed parameter %s: %w", key, err)
		}
		field := f.all[key]
		config[key] = run.Value{Text: text, Secret: f.IsSecret(key), Object: f.Fixed[key].Object || field.IsStructured() && isOfType(text, field.Type)}
	}
	return nil
}

// changes returns the requested values by Field.Key, with empty text for those to unset. It adds bad keys to problems.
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
		case slices.Contains(keys, key) && f.all[key].Link != nil && value.Text != "":
			problems[key] = fmt.Sprintf("This comes from an instance of %s, so give it as a link and not as a value.", f.all[key].Link.Template)
		case slices.Contains(keys, key), f.conditional[key] != nil:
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
