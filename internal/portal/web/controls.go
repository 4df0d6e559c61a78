package web

import (
	"slices"

	"github.com/stackyard-dev/stackyard/internal/portal/model"
)

// The kinds of control, beside the types of an input element.
const (
	kindSelect   = "select"
	kindRadios   = "radios"
	kindCards    = "cards"
	kindCheckbox = "checkbox"
	kindLines    = "lines"
	kindCode     = "code"
	kindText     = "text"
	kindNumber   = "number"
	kindPassword = "password"
	kindRows     = "rows"
	// kindFixed only shows a value.
	kindFixed = "fixed"
)

// control is one labelled input of a form.
type control struct {
	// Name is the input's name. field is its key in model.Error.Fields, if that differs.
	Name, field string
	Kind, Label string
	// Help says what the input is for, and Hint what it accepts.
	Help, Hint, Error  string
	Value, Placeholder string
	Options            []option

	Pattern, Min, Max, Step string
	Required, Optional      bool
	// Reshapes means that the rest of the form depends on this input, so changing it fetches the form again.
	Reshapes bool

	// Was is a digest of the value that the form first showed, to tell whether the user changed it.
	Was string
	// New marks a parameter that the instance does not have yet.
	New bool
	// A Secret's value is never sent back to the browser.
	// Lost means that one was typed into a refused form, and must be entered again.
	Secret, Lost bool
	// Unset is the name of the checkbox that removes a stored secret, and Unsetting whether it is ticked.
	Unset     string
	Unsetting bool

	// Rows is for kindRows, and Offer for a link.
	Rows  *item
	Offer *offer
}

// offer points to the form for creating an instance to link to.
type offer struct{ Template, Path string }

type option struct{ Value, Label, Help string }

// ID is that of the input element.
func (c control) ID() string { return "f-" + c.Name }

// DescribedBy lists the elements that a screen reader should read with the input.
func (c control) DescribedBy() string { return c.ID() + "-about " + c.ID() + "-notes" }

// control fills c with the posted value and its error.
// It ignores the query, so that a crafted link cannot fill in a confirmation.
func (req *pageRequest) control(c control) control {
	if req.r.PostForm.Has(c.Name) && !c.Secret {
		c.Value = req.value(c.Name)
	}
	return req.withError(c)
}

func (req *pageRequest) withError(c control) control {
	if c.field == "" {
		c.field = c.Name
	}
	c.Lost = c.Lost || c.Secret && req.r.PostForm.Get(c.Name) != ""
	if req.refused != nil && req.refused.Fields[c.field] != "" {
		c.Error = req.refused.Fields[c.field]
		req.fieldErrors = append(req.fieldErrors, fieldError{ID: c.ID(), Label: c.Label, Message: c.Error, field: c.field})
	} else if req.refused != nil && c.Lost {
		req.fieldErrors = append(req.fieldErrors, fieldError{ID: c.ID(), Label: c.Label, Message: "Enter this secret again."})
	}
	return c
}

func optionsOf(values []string) []option {
	options := make([]option, len(values))
	for i, value := range values {
		options[i] = option{Value: value, Label: value}
	}
	return options
}

// including adds value to options if it is no longer among them. A browser would otherwise silently select another option.
func including(options []option, value string) []option {
	if slices.ContainsFunc(options, func(o option) bool { return o.Value == value }) {
		return options
	}
	return append(options, option{Value: value, Label: value})
}

// filter is a drop-down above a list, whose first option matches everything.
func (req *pageRequest) filter(name, label, all string, options []option) control {
	options = including(append([]option{{Label: all}}, options...), req.value(name))
	return req.withError(control{Name: name, Kind: kindSelect, Label: label, Options: options, Value: req.value(name)})
}

func statusOptions[S ~string](statuses ...S) []option {
	return model.Map(statuses, func(status S) option { return option{Value: string(status), Label: statusWords(status)} })
}
