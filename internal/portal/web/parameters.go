package web

import (
	"cmp"
	"encoding/json"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/stackyard-dev/stackyard/internal/portal/catalog"
	"github.com/stackyard-dev/stackyard/internal/portal/model"
	"github.com/stackyard-dev/stackyard/internal/program"
)

// What comes before a parameter's key in the names of inputs. Secrets have their own, so that none is ever taken for
// text to show again, even by a version of the template in which it is not secret.
const (
	plainInput  = model.ParameterField
	secretInput = "secrets."
	unsetInput  = "unset."
	wasInput    = "was."
)

var (
	lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")
	// A browser empties an input of type number that holds anything else.
	browserNumber = regexp.MustCompile(`^(-?\d+(\.\d+)?)?$`)
)

func isParameter(input string) bool {
	return strings.HasPrefix(input, plainInput) || strings.HasPrefix(input, secretInput)
}

// typed gives a parameter's text, if that is not as the form first showed it. One that nobody touched is not sent on,
// so it follows another version's default, or a colleague's edit.
func (v *visit) typed(key string) (text string, touched bool) {
	values := v.r.PostForm[plainInput+key]
	if len(values) == 0 {
		return "", false
	}
	// A ticked box follows the hidden input that stands for an empty one.
	text = lineEnds.Replace(values[len(values)-1])
	return text, digest(text) != v.r.PostForm.Get(wasInput+plainInput+key)
}

// parameterValues reads what was entered for the fields.
func (v *visit) parameterValues(fields []catalog.Field) (values model.Values, unset []string) {
	values = model.Values{Parameters: map[string]string{}, Secrets: map[string]string{}}
	for _, field := range fields {
		if secret := lineEnds.Replace(v.r.PostForm.Get(secretInput + field.Key)); secret != "" {
			values.Secrets[field.Key] = stored(field, secret)
		} else if v.r.PostForm.Has(unsetInput + field.Key) {
			unset = append(unset, field.Key)
		} else if text, touched := v.typed(field.Key); touched {
			values.Parameters[field.Key] = stored(field, text)
		}
	}
	return values, unset
}

// parameterControls takes a nil form for a new instance.
func (v *visit) parameterControls(fields []catalog.Field, form *model.ChangeForm) []control {
	controls := make([]control, len(fields))
	for i, field := range fields {
		c := control{
			Name: plainInput + field.Key, field: model.ParameterField + field.Key, Label: field.Label, Help: field.Description,
			Required: field.Required, Optional: !field.Required && field.Default == "", Hint: hintOf(field),
		}
		value, kept := field.Default, false
		if form != nil {
			_, kept = form.Values[field.Key]
			value, kept = cmp.Or(form.Values[field.Key], value), kept || slices.Contains(form.Secrets, field.Key)
			c.New = field.Required && !kept
		}
		if field.Secret {
			v.fitSecret(&c, field, kept)
		} else {
			c.Value = shown(field, value)
			c.Was = digest(c.Value)
			if text, touched := v.typed(field.Key); touched {
				c.Value = text
			}
			fit(&c, field)
		}
		controls[i] = v.judged(c)
	}
	return controls
}

func (v *visit) fitSecret(c *control, field catalog.Field, kept bool) {
	c.Name, c.Secret, c.Kind = secretInput+field.Key, true, kindPassword
	if field.Multiline || field.IsStructured() {
		c.Kind = kindCode
	}
	if !kept {
		c.Hint = strings.TrimSpace(c.Hint + " It is stored encrypted, and never shown again.")
		return
	}
	c.Required, c.Placeholder = false, "Kept as it is"
	c.Hint = strings.TrimSpace("Leave this empty to keep the present secret. " + c.Hint)
	if !field.Required {
		c.Unset, c.Unsetting = unsetInput+field.Key, v.r.PostForm.Has(unsetInput+field.Key)
	}
}

// fit picks the control for a field that is not secret.
func fit(c *control, field catalog.Field) {
	isBoolean := field.Type == program.TypeBoolean
	switch {
	case len(field.Choices) > 0:
		fitChoices(c, optionsOf(field.Choices))
	case isBoolean && field.Default != "" && (c.Value == "true" || c.Value == "false"):
		c.Kind = kindCheckbox
	case isBoolean:
		fitChoices(c, []option{{Value: "true", Label: "Yes"}, {Value: "false", Label: "No"}})
	case field.IsStructured():
		c.Kind = kindCode
	case field.Multiline || strings.Contains(c.Value, "\n"):
		c.Kind = kindLines
	case field.IsNumeric() && browserNumber.MatchString(c.Value):
		c.Kind, c.Min, c.Max, c.Step = kindNumber, bound(field.Min), bound(field.Max), "any"
	default:
		c.Kind = kindText
	}
	if c.Kind == kindText || c.Kind == kindNumber || c.Kind == kindLines {
		// It is what an emptied input goes back to.
		c.Placeholder = field.Default
	}
}

func fitChoices(c *control, options []option) {
	const mostRadios, mostLetters = 4, 40
	if c.Value != "" {
		options = including(options, c.Value)
	}
	if c.Optional {
		options = append([]option{{Label: "Not set"}}, options...)
	}
	letters := 0
	for _, option := range options {
		letters += len(option.Label)
	}
	if c.Kind, c.Options = kindRadios, options; len(options) <= mostRadios && letters <= mostLetters {
		return
	}
	if c.Kind = kindSelect; c.Value == "" && !c.Optional {
		c.Options = append([]option{{Label: "Choose one"}}, options...)
	}
}

func isListOfText(field catalog.Field) bool {
	return field.Type == program.TypeArray && field.ItemType == program.TypeString && len(field.Choices) == 0
}

func bound(limit *float64) string {
	if limit == nil {
		return ""
	}
	return strconv.FormatFloat(*limit, 'f', -1, 64)
}

func hintOf(field catalog.Field) string {
	switch {
	case len(field.Choices) > 0:
		return ""
	case isListOfText(field) && field.Default != "":
		return "One item on each line. For a list with no items, write []."
	case isListOfText(field):
		return "One item on each line."
	case field.Type == program.TypeArray:
		return "A list in JSON, such as [1, 2]."
	case field.Type == program.TypeObject:
		return `An object in JSON, such as {"name": "value"}.`
	case field.Min != nil && field.Max != nil:
		return "From " + bound(field.Min) + " to " + bound(field.Max) + "."
	case field.Min != nil:
		return "At least " + bound(field.Min) + "."
	case field.Max != nil:
		return "At most " + bound(field.Max) + "."
	}
	return ""
}

// shown gives a list of text as lines, unless stored would not get the same list back from them.
func shown(field catalog.Field, value string) string {
	var items []string
	if isListOfText(field) && json.Unmarshal([]byte(value), &items) == nil && len(items) > 0 {
		if lines := strings.Join(items, "\n"); slices.Equal(itemsOf(lineEnds.Replace(lines)), items) && !isJSONList(lines) {
			return lines
		}
	}
	if field.Type == program.TypeBoolean && len(field.Choices) == 0 {
		return strings.ToLower(value)
	}
	return lineEnds.Replace(value)
}

func stored(field catalog.Field, text string) string {
	if field.IsNumeric() {
		return strings.TrimSpace(text)
	}
	items := itemsOf(text)
	if !isListOfText(field) || isJSONList(text) || !utf8.ValidString(text) {
		return text
	} else if len(items) == 0 {
		return ""
	}
	return program.JSONText(items)
}

func isJSONList(text string) bool {
	return strings.HasPrefix(strings.TrimSpace(text), "[") && json.Valid([]byte(text))
}

func itemsOf(lines string) []string {
	items := []string{}
	for line := range strings.Lines(lines) {
		if item := strings.TrimSpace(line); item != "" {
			items = append(items, item)
		}
	}
	return items
}
