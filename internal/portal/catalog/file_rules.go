package catalog

import (
	"regexp"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/stackyard-dev/stackyard/internal/program"
)

func (r *reader) rule(v value) (rule Rule) {
	if !r.expect(v, v.isMapping(), "a mapping of rules, such as {choices: [a, b]}, or {value: a} to fix it") {
		return rule
	}
	before := len(r.findings)
	v.called = "the parameter " + v.called
	r.object(v, keys{
		"type": into(&rule.Type, oneOf(r, program.TypeString, program.TypeInteger, program.TypeNumber,
			program.TypeBoolean, program.TypeArray, program.TypeObject)),
		"label":          into(&rule.Label, r.text),
		"description":    into(&rule.Description, r.text),
		"default":        into(&rule.Default, r.defaultText),
		"secret":         into(&rule.Secret, r.flag),
		"required":       func(v value) { rule.Required = new(r.flag(v)) },
		"multiline":      into(&rule.Multiline, r.flag),
		"choices":        into(&rule.Choices, nonEmptyListOf(r, r.word)),
		"min":            into(&rule.Min, r.number),
		"max":            into(&rule.Max, r.number),
		"pattern":        into(&rule.Pattern, r.pattern),
		"patternMessage": into(&rule.PatternMessage, r.text),
		"order":          into(&rule.Order, r.atLeast(1)),
		"value":          func(v value) { rule.Value = new(r.fixedValue(v)) },
		"link":           into(&rule.Link, r.link),
		"when":           into(&rule.When, r.condition),
		"immutable":      into(&rule.Immutable, r.flag),
	})
	if len(r.findings) == before {
		r.checkRule(v, rule)
	}
	return rule
}

func (r *reader) link(v value) *Link {
	link := &Link{}
	r.object(v, keys{"template": into(&link.Template, r.referenceTo(kindTemplate)), "output": into(&link.Output, r.word)}, "template", "output")
	return link
}

func (r *reader) condition(v value) Condition {
	condition := Condition{}
	if r.expect(v, v.isMapping() && len(v.Content) > 0, "a mapping from other parameters to their values, such as {tier: [large, huge]}") {
		r.parameters(v, func(key string, _ int, v value) {
			if v.Kind == yaml.SequenceNode {
				condition[key] = nonEmptyListOf(r, r.word)(v)
			} else {
				condition[key] = []string{r.word(v)}
			}
		})
	}
	return condition
}

func (r *reader) defaultText(v value) *string {
	if v.Kind == yaml.ScalarNode {
		return new(r.text(v))
	}
	setting := r.fixedValue(v)
	if setting.IsSecret() {
		r.errorf(v, "a `default` is shown on the form, so it cannot come from outside the file; fix the parameter with `value`")
	}
	return &setting.Text
}

func (r *reader) pattern(v value) string {
	if _, err := regexp.Compile(r.word(v)); err != nil {
		r.errorf(v, "%s is not a regular expression in Go's syntax, which has no lookahead or backreference: %s",
			v.called, strings.TrimPrefix(err.Error(), "error parsing regexp: "))
	}
	return v.Value
}

// checkRule refuses a rule that contradicts itself.
func (r *reader) checkRule(v value, rule Rule) {
	at := func(key string) value {
		member, _ := v.member(key)
		return member
	}
	hasRange := rule.Min != nil || rule.Max != nil
	field := Field{Type: program.TypeString, Guessed: true}.withRule(rule)
	if rule.Type == "" && hasRange {
		field.Type = program.TypeNumber // only the template can say whether it must be whole
	}
	switch {
	case rule.Min != nil && rule.Max != nil && *rule.Min > *rule.Max:
		r.errorf(at("min"), "%s has a `min` above its `max`; swap them", v.called)
		return
	case hasRange && !field.IsNumeric():
		r.errorf(at("type"), "%s has a range, which is for the types integer and number; change the type, or use `pattern`", v.called)
		return
	case rule.Value != nil && rule.Default != nil:
		r.errorf(at("default"), "%s has both `value`, which fixes it, and `default`; keep one of them", v.called)
	case rule.Value != nil && (rule.Link != nil || rule.When != nil):
		r.errorf(at("value"), "%s has a `value`, which takes it off the form, so it can have no `link` and no `when`; keep one of them", v.called)
	case rule.Secret && rule.Default != nil:
		r.errorf(at("default"), "%s is secret, so its `default` does not belong in this file; remove it, or use `value: {fromEnv: NAME}`", v.called)
	case rule.PatternMessage != "" && rule.Pattern == "":
		r.errorf(at("patternMessage"), "%s has a `patternMessage` and no `pattern`; add one", v.called)
	}
	obeys := func(key, what, text string) {
		if problem := field.check(text); problem != "" {
			r.errorf(at(key), "%s of %s breaks its own rule: %s", what, v.called, problem)
		}
	}
	for _, choice := range rule.Choices {
		obeys("choices", "the choice `"+choice+"`", choice)
	}
	if rule.Default != nil && *rule.Default != "" {
		obeys("default", "the default", *rule.Default)
	}
	if rule.Value != nil && rule.Value.Text != "" {
		obeys("value", "the value", rule.Value.Text)
	}
}
