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

// The prefixes of a parameter's key in the names of inputs. Secrets have their own, so that a secret is never shown again
// as plain text, even after switching to a version in which that parameter is not secret.
const (
	plainInput  = model.ParameterField
	secretInput = "secrets."
	linkInput   = "links."
	unsetInput  = "unset."
	wasInput    = "was."
)

var (
	lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")
	// browserNumber matches what an input of type number can hold. A browser empties it for anything else.
	browserNumber = regexp.MustCompile(`^(-?\d+(\.\d+)?)?$`)
)

func isParameter(input string) bool {
	return strings.HasPrefix(input, plainInput) || strings.HasPrefix(input, secretInput)
}

// parameters has a form's fields, with the instance's present values. A new instance has no values.
type parameters struct {
	fields       []catalog.Field
	linkable     model.Linkable
	team, target string
	isEdit       bool

	values, links map[string]string
	secrets       []string
}

func parametersOfCreate(detail model.TemplateDetail) parameters {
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

// typed returns an input's text, and whether the user changed it.
// An unchanged input is left out of the request, so that it follows another version's default or a colleague's edit.
func (req *pageRequest) typed(name string) (text string, touched bool) {
	values := req.r.PostForm[name]
	if len(values) == 0 {
		return "", false
	}
	// Take the last value: a ticked checkbox comes after the hidden input that stands for an unticked one.
	text = lineEnds.Replace(values[len(values)-1])
	return text, digest(text) != req.r.PostForm.Get(wasInput+name)
}

// typedRows returns the posted rows of a list or a map, or nil if the form had none for the field.
func (req *pageRequest) typedRows(field catalog.Field) *item {
	if name := rowsInput + field.Key; hasRows(field) && req.r.PostForm.Get(typeOf+name) == field.Type {
		return postedItem(req.r.PostForm, name, field.ItemType)
	}
	return nil
}

func hasRows(field catalog.Field) bool { return field.IsStructured() && len(field.Choices) == 0 }

// applicableFields returns the fields whose conditions hold for what has been entered.
func (req *pageRequest) applicableFields(p parameters) []catalog.Field {
	return catalog.ApplicableFields(p.fields, func(field catalog.Field) string {
		text, touched := req.typed(plainInput + field.Key)
		return lo.Ternary(touched, stored(field, text), p.values[field.Key])
	})
}

// parameterValues reads what was entered for the fields that apply.
func (req *pageRequest) parameterValues(p parameters) (values model.Values, unset []string, err error) {
	values = model.Values{Parameters: map[string]string{}, Secrets: map[string]string{}, Links: map[string]string{}}
	problems := model.FieldErrors{}
	for _, field := range req.applicableFields(p) {
		key := field.Key
		text, touched := req.typed(plainInput + key)
		secret := lineEnds.Replace(req.r.PostForm.Get(secretInput + key))
		if rows := req.typedRows(field); rows != nil {
			var problem string
			text, problem = rows.toJSON()
			if touched = !field.Secret && digest(text) != req.r.PostForm.Get(wasInput+plainInput+key); field.Secret && !rows.isEmpty() {
				secret = text
			}
			if problem != "" && (touched || secret != "") {
				problems[model.ParameterField+key] = problem
			}
		}
		switch name, relinked := req.typed(linkInput + key); {
		case relinked:
			values.Links[key] = name
		case secret != "":
			values.Secrets[key] = stored(field, secret)
		case req.r.PostForm.Has(unsetInput + key):
			unset = append(unset, key)
		case touched:
			values.Parameters[key] = stored(field, text)
		}
	}
	return values, unset, problems.Err()
}

func (req *pageRequest) parameterControls(p parameters) (controls []control) {
	for _, field := range req.applicableFields(p) {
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
			req.setUpLink(&c, field, p)
		case field.Secret:
			req.setUpSecret(&c, field, p.has(field.Key))
		case hasRows(field):
			req.setUpRows(&c, field, value)
		default:
			c.Value = shown(field, value)
			c.Was = digest(c.Value)
			if text, touched := req.typed(c.Name); touched {
				c.Value = text
			}
			setUpInput(&c, field)
		}
		if field.Immutable && !field.Locked {
			c.Hint = strings.TrimSpace(c.Hint + " It cannot be changed after the first deployment.")
		}
		controls = append(controls, req.withError(c))
	}
	return controls
}

func (req *pageRequest) setUpLink(c *control, field catalog.Field, p parameters) {
	present := p.links[field.Key]
	c.Name, c.Kind, c.Value, c.Was = linkInput+field.Key, kindSelect, present, digest(present)
	if name, touched := req.typed(c.Name); touched {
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
	// Keep the deployed link among the options, but not a choice that was made for another target.
	if c.Options = append(c.Options, optionsOf(p.linkable[field.Key])...); present != "" {
		c.Options = including(c.Options, present)
	}
	c.Hint = "It takes the output " + field.Link.Output + " of the instance that you choose, and follows it."
	if len(p.linkable[field.Key]) == 0 {
		c.Hint = "There is no deployed instance of " + field.Link.Template + " that this one can use."
	}
	c.Offer = &offer{field.Link.Template, "/templates/" + url.PathEscape(field.Link.Template) + "/new?" + url.Values{"team": {p.team}, "target": {p.target}}.Encode()}
}

func (req *pageRequest) setUpRows(c *control, field catalog.Field, value string) {
	c.Kind, c.Rows = kindRows, itemOf(field, value)
	if first, _ := c.Rows.toJSON(); !field.Secret {
		c.Was = digest(first)
	}
	if rows := req.typedRows(field); rows != nil {
		// Use the posted rows only if the user changed them. Unchanged rows follow another version's default.
		if text, _ := rows.toJSON(); field.Secret || digest(text) != req.r.PostForm.Get(wasInput+c.Name) || c.Was == digest(text) {
			c.Rows, c.Lost = rows, field.Secret && !rows.isEmpty()
		}
	} else if text, touched := req.typed(c.Name); touched && !field.Secret {
		c.Rows = itemOf(field, text)
	}
	c.Rows.prepareForPage(rowsInput+field.Key, field.Label, field.ItemType, field.Secret)
}

func (req *pageRequest) setUpSecret(c *control, field catalog.Field, kept bool) {
	c.Name, c.Secret, c.Kind = secretInput+field.Key, true, kindPassword
	if hasRows(field) {
		req.setUpRows(c, field, "")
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
		c.Unset, c.Unsetting = unsetInput+field.Key, req.r.PostForm.Has(unsetInput+field.Key)
	}
}

// setUpInput picks the control for a field that is not secret.
func setUpInput(c *control, field catalog.Field) {
	isBoolean := field.Type == program.TypeBoolean
	switch {
	case len(field.Choices) > 0:
		setUpChoices(c, optionsOf(field.Choices))
	case isBoolean && field.Default != "" && (c.Value == "true" || c.Value == "false"):
		c.Kind = kindCheckbox
	case isBoolean:
		setUpChoices(c, []option{{Value: "true", Label: "Yes"}, {Value: "false", Label: "No"}})
	case field.Multiline || strings.Contains(c.Value, "\n"):
		c.Kind = kindLines
	case field.IsNumeric() && browserNumber.MatchString(c.Value):
		c.Kind, c.Min, c.Max, c.Step = kindNumber, bound(field.Min), bound(field.Max), "any"
	default:
		c.Kind = kindText
	}
	if c.Kind == kindText || c.Kind == kindNumber || c.Kind == kindLines {
		// An emptied input goes back to the default, so show that as the placeholder.
		c.Placeholder = field.Default
	}
}

func setUpChoices(c *control, options []option) {
	const maxRadios, maxRadioLetters = 4, 40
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
	if c.Kind, c.Options = kindRadios, options; len(options) <= maxRadios && letters <= maxRadioLetters {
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
