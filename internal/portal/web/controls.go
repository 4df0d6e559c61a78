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
	// Name is the input's, and field what a refusal calls it, if that differs.
	Name, field string
	Kind, Label string
	// Help says what it is for, and Hint what it takes.
	Help, Hint, Error  string
	Value, Placeholder string
	Options            []option

	Pattern, Min, Max, Step string
	Required, Optional      bool
	// Reshapes says that the rest of the form depends on it.
	Reshapes bool

	// Was is a digest of a parameter's value as it was first shown.
	Was string
	// New marks a parameter that the instance does not have yet.
	New bool
	// A Secret is never sent back, so one that was typed into a refused form is Lost.
	Secret, Lost bool
	// Unset is the name of the box that removes a kept secret, and Unsetting its state.
	Unset     string
	Unsetting bool

	// Rows is for kindRows, and Offer for a link.
	Rows  *item
	Offer *offer
}

// offer leads to the form for an instance to link to.
type offer struct{ Template, Path string }

type option struct{ Value, Label, Help string }

// ID is that of the input element.
func (c control) ID() string { return "f-" + c.Name }

// DescribedBy lists the elements that a screen reader should read with the input.
func (c control) DescribedBy() string { return c.ID() + "-about " + c.ID() + "-notes" }

// control keeps what was typed into c, and gives it its message. A link cannot fill it in, as it might be a confirmation.
func (v *visit) control(c control) control {
	if v.r.PostForm.Has(c.Name) && !c.Secret {
		c.Value = v.value(c.Name)
	}
	return v.judged(c)
}

func (v *visit) judged(c control) control {
	if c.field == "" {
		c.field = c.Name
	}
	c.Lost = c.Lost || c.Secret && v.r.PostForm.Get(c.Name) != ""
	if v.refused != nil && v.refused.Fields[c.field] != "" {
		c.Error = v.refused.Fields[c.field]
		v.faults = append(v.faults, fault{ID: c.ID(), Label: c.Label, Message: c.Error, field: c.field})
	} else if v.refused != nil && c.Lost {
		v.faults = append(v.faults, fault{ID: c.ID(), Label: c.Label, Message: "Enter this secret again."})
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

// including keeps a value that is no longer on offer in sight. A browser would pick another in silence.
func including(options []option, value string) []option {
	if slices.ContainsFunc(options, func(o option) bool { return o.Value == value }) {
		return options
	}
	return append(options, option{Value: value, Label: value})
}

// filter is a choice above a list, whose first option picks all.
func (v *visit) filter(name, label, all string, options []option) control {
	options = including(append([]option{{Label: all}}, options...), v.value(name))
	return v.judged(control{Name: name, Kind: kindSelect, Label: label, Options: options, Value: v.value(name)})
}

func statusOptions[S ~string](statuses ...S) []option {
	return model.Map(statuses, func(status S) option { return option{Value: string(status), Label: statusWords(status)} })
}
