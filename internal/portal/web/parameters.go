package web

import (
	"cmp"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/samber/lo"

	"github.com/stackyard-dev/stackyard/internal/portal/catalog"
	"github.com/stackyard-dev/stackyard/internal/portal/model"
	"github.com/stackyard-dev/stackyard/internal/program"
)

// What comes before a parameter's key in the names of inputs. Secrets have their own, so that none is ever taken for
// text to show again, even by a version of the template in which it is not secret.
const (
	plainInput  = model.ParameterField
	secretInput = "secrets."
	linkInput   = "links."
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

// parameters is a form's fields, with what the instance has for them. A new instance has nothing.
type parameters struct {
	fields       []catalog.Field
	linkable     model.Linkable
	team, target string
	isEdit       bool

	values, links map[string]string
	secrets       []string
}

func parametersOfOrder(detail model.TemplateDetail) parameters {
	return parameters{fields: detail.Fields, linkable: detail.Linkable, team: detail.Team, target: detail.Target}
}

func parametersOfEdit(form model.ChangeForm) parameters {
	return parameters{
		fields: form.Fields, linkable: form.Linkable, team: form.Instance.Team, target: form.Instance.Target, isEdit: true,
		values: form.Values, links: form.Links, secrets: form.Secrets,
	}
}

func (p parameters) has(key string) bool {
	return lo.HasKey(p.values, key) || slices.Contains(p.secrets, key)
}

// typed gives an input's text, if that is not as the form first showed it. One that nobody touched is not sent on,
// so it follows another version's default, or a colleague's edit.
func (v *visit) typed(name string) (text string, touched bool) {
	values := v.r.PostForm[name]
	if len(values) == 0 {
		return "", false
	}
	// A ticked box follows the hidden input that stands for an empty one.
	text = lineEnds.Replace(values[len(values)-1])
	return text, digest(text) != v.r.PostForm.Get(wasInput+name)
}

// typedRows is nil if the form had no rows for the field.
func (v *visit) typedRows(field catalog.Field) *item {
	if name := rowsInput + field.Key; hasRows(field) && v.r.PostForm.Get(typeOf+name) == field.Type {
		return postedItem(v.r.PostForm, name, field.ItemType)
	}
	return nil
}

func hasRows(field catalog.Field) bool { return field.IsStructured() && len(field.Choices) == 0 }

// applying are the fields whose conditions hold for what has been entered.
func (v *visit) applying(p parameters) []catalog.Field {
	return catalog.Applying(p.fields, func(field catalog.Field) string {
		text, touched := v.typed(plainInput + field.Key)
		return lo.Ternary(touched, stored(field, text), p.values[field.Key])
	})
}

// parameterValues reads what was entered for the fields that apply.
func (v *visit) parameterValues(p parameters) (values model.Values, unset []string, err error) {
	values = model.Values{Parameters: map[string]string{}, Secrets: map[string]string{}, Links: map[string]string{}}
	wrong := model.FieldErrors{}
	for _, field := range v.applying(p) {
		key := field.Key
		text, touched := v.typed(plainInput + key)
		secret := lineEnds.Replace(v.r.PostForm.Get(secretInput + key))
		if rows := v.typedRows(field); rows != nil {
			var problem string
			text, problem = rows.spell()
			if touched = !field.Secret && digest(text) != v.r.PostForm.Get(wasInput+plainInput+key); field.Secret && !rows.isEmpty() {
				secret = text
			}
			if problem != "" && (touched || secret != "") {
				wrong[model.ParameterField+key] = problem
			}
		}
		switch name, relinked := v.typed(linkInput + key); {
		case relinked:
			values.Links[key] = name
		case secret != "":
			values.Secrets[key] = stored(field, secret)
		case v.r.PostForm.Has(unsetInput + key):
			unset = append(unset, key)
		case touched:
			values.Parameters[key] = stored(field, text)
		}
	}
	return values, unset, wrong.Err()
}

func (v *visit) parameterControls(p parameters) (controls []control) {
	for _, field := range v.applying(p) {
		c := control{
			Name: plainInput + field.Key, field: model.ParameterField + field.Key, Label: field.Label, Help: field.Description,
			Required: field.Required, Optional: !field.Required && field.Default == "", Hint: hintOf(field),
			New:      p.isEdit && field.Required && !p.has(field.Key),
			Reshapes: slices.ContainsFunc(p.fields, func(other catalog.Field) bool { return other.When[field.Key] != nil }),
		}
		value := cmp.Or(p.values[field.Key], field.Default)
		switch {
		case field.Locked && (field.Link == nil || p.links[field.Key] != "" || !p.has(field.Key)):
			c.Kind, c.Value, c.Optional, c.Hint = kindFixed, cmp.Or(p.links[field.Key], p.values[field.Key]), false, "It was fixed by the first deployment."
			c.Secret = c.Value == "" && p.has(field.Key)
		case field.Link != nil:
			v.fitLink(&c, field, p)
		case field.Secret:
			v.fitSecret(&c, field, p.has(field.Key))
		case hasRows(field):
			v.fitRows(&c, field, value)
		default:
			c.Value = shown(field, value)
			c.Was = digest(c.Value)
			if text, touched := v.typed(c.Name); touched {
				c.Value = text
			}
			fit(&c, field)
		}
		if field.Immutable && !field.Locked {
			c.Hint = strings.TrimSpace(c.Hint + " It cannot be changed after the first deployment.")
		}
		controls = append(controls, v.judged(c))
	}
	return controls
}

func (v *visit) fitLink(c *control, field catalog.Field, p parameters) {
	present := p.links[field.Key]
	c.Name, c.Kind, c.Value, c.Was = linkInput+field.Key, kindSelect, present, digest(present)
	if name, touched := v.typed(c.Name); touched {
		c.Value = name
	}
	switch {
	case present == "" && p.has(field.Key) && p.values[field.Key] != field.Default || present == "" && slices.Contains(p.secrets, field.Key):
		c.Required, c.Options = false, []option{{Label: "Keep the value that was typed in"}}
	case !field.Required:
		c.Options = []option{{Label: "None"}}
	case present == "":
		c.Options = []option{{Label: "Choose one"}}
	}
	// A choice that was made for another target is not kept.
	if c.Options = append(c.Options, optionsOf(p.linkable[field.Key])...); present != "" {
		c.Options = including(c.Options, present)
	}
	c.Hint = "It takes the output " + field.Link.Output + " of the instance that you choose, and follows it."
	if len(p.linkable[field.Key]) == 0 {
		c.Hint = "There is no deployed instance of " + field.Link.Template + " that this one can use."
	}
	c.Offer = &offer{field.Link.Template, "/templates/" + url.PathEscape(field.Link.Template) + "/new?" + url.Values{"team": {p.team}, "target": {p.target}}.Encode()}
}

func (v *visit) fitRows(c *control, field catalog.Field, value string) {
	c.Kind, c.Rows = kindRows, itemOf(field, value)
	if first, _ := c.Rows.spell(); !field.Secret {
		c.Was = digest(first)
	}
	if rows := v.typedRows(field); rows != nil {
		// Rows that nobody touched follow another version's default.
		if text, _ := rows.spell(); field.Secret || digest(text) != v.r.PostForm.Get(wasInput+c.Name) || c.Was == digest(text) {
			c.Rows, c.Lost = rows, field.Secret && !rows.isEmpty()
		}
	} else if text, touched := v.typed(c.Name); touched && !field.Secret {
		c.Rows = itemOf(field, text)
	}
	c.Rows.dress(rowsInput+field.Key, field.Label, field.ItemType, field.Secret)
}

func (v *visit) fitSecret(c *control, field catalog.Field, kept bool) {
	c.Name, c.Secret, c.Kind = secretInput+field.Key, true, kindPassword
	if hasRows(field) {
		v.fitRows(c, field, "")
	} else if field.Multiline {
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
	const mostRadios, mostInRadios = 4, 40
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
	if c.Kind, c.Options = kindRadios, options; len(options) <= mostRadios && letters <= mostInRadios {
		return
	}
	if c.Kind = kindSelect; c.Value == "" && !c.Optional {
		c.Options = append([]option{{Label: "Choose one"}}, options...)
	}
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
	case field.IsStructured():
		return "An empty row is left out."
	case field.Min != nil && field.Max != nil:
		return "From " + bound(field.Min) + " to " + bound(field.Max) + "."
	case field.Min != nil:
		return "At least " + bound(field.Min) + "."
	case field.Max != nil:
		return "At most " + bound(field.Max) + "."
	}
	return ""
}

func shown(field catalog.Field, value string) string {
	if field.Type == program.TypeBoolean && len(field.Choices) == 0 {
		return strings.ToLower(value)
	}
	return lineEnds.Replace(value)
}

func stored(field catalog.Field, text string) string {
	if field.IsNumeric() {
		return strings.TrimSpace(text)
	}
	return text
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
