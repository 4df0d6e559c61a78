package catalog

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/samber/lo"
)

// latestTemplate is a template at the version that new instances get.
type latestTemplate struct {
	entry    *entry
	template *Template
	*releaseInfo
}

// reporter adds findings about one parameter.
func (c *checker) reporter(e *entry, t *Template, release *Release, key string) func(Severity, string, ...any) {
	line := cmp.Or(normalizeKeys(release.Project, e.ruleLines)[key], e.line)
	return func(severity Severity, format string, args ...any) {
		c.add(severity, line, t.Name, "the parameter `%s` %s", key, fmt.Sprintf(format, args...))
	}
}

func (l latestTemplate) links() []Field {
	return lo.Filter(NewForm(&l.Release, l.template.Rules, nil).Fields, func(field Field, _ int) bool { return field.Link != nil })
}

func (c *checker) latestOf(template string) (latestTemplate, bool) {
	return lo.Find(c.latest, func(l latestTemplate) bool { return l.template.Name == template })
}

// checkLinks finds links that no instance could satisfy. Other checks report a template that is missing or cannot be read.
func (c *checker) checkLinks() {
	for _, consumer := range c.latest {
		for _, field := range consumer.links() {
			producer, known := c.latestOf(field.Link.Template)
			report := c.reporter(consumer.entry, consumer.template, &consumer.Release, field.Key)
			if !known {
				if consumer.entry.origin.starter != "" {
					report(Error, "links to %s, which the catalog lacks; add `source: %s%[1]s`", field.Link.Template, starterScheme)
				}
				continue
			}
			if producer.outputs != nil && !slices.Contains(producer.outputs, field.Link.Output) {
				report(Error, "links to the output `%s`, which %s does not have; %s", field.Link.Output, field.Link.Template, suggestion(field.Link.Output, producer.outputs))
			}
			for _, target := range c.file.Targets {
				if _, fixed := normalizeKeys(consumer.Project, target.Parameters)[field.Key]; !fixed && consumer.template.RunsOn(target.Name) && !producer.template.RunsOn(target.Name) {
					report(lo.Ternary(isAlwaysRequired(field), Error, Warning), "links to %s, which cannot be deployed on the target %s; change the `targets` of either", field.Link.Template, target.Name)
				}
			}
			if cycle := c.cycleFrom([]string{consumer.template.Name}, field); cycle != nil {
				report(Error, "is a required link in the circle %s, so no first instance can be made; give one of them `required: false`", strings.Join(cycle, " → "))
			}
		}
	}
}

func isAlwaysRequired(field Field) bool { return field.Required && field.When == nil }

// cycleFrom follows required links from field, and returns the templates of a cycle that leads back to chain[0], or nil.
func (c *checker) cycleFrom(chain []string, field Field) []string {
	next, known := c.latestOf(field.Link.Template)
	switch {
	case !known || !isAlwaysRequired(field) || slices.Contains(chain[1:], field.Link.Template):
		return nil
	case field.Link.Template == chain[0]:
		return append(chain, chain[0])
	}
	for _, further := range next.links() {
		if cycle := c.cycleFrom(append(slices.Clone(chain), field.Link.Template), further); cycle != nil {
			return cycle
		}
	}
	return nil
}

// checkConditions finds each `when` that could never hold, or that would leave the program without a value.
func (c *checker) checkConditions(e *entry, t *Template, release *Release) {
	form := NewForm(release, e.Rules, nil)
	for _, declared := range release.Parameters {
		field, report := form.all[declared.Key], c.reporter(e, t, release, declared.Key)
		condition := Condition(normalizeKeys(release.Project, field.When))
		if len(condition) > 0 && declared.Required && !declared.takesEmptyText() && field.Default == "" {
			report(Error, "has a `when`, but the program always needs a value of type %s; give the rule a `default`", declared.Type)
		}
		for _, key := range condition.Keys() {
			other, known := form.all[key]
			switch {
			case !known:
				report(Error, "depends on `%s`, which the template does not declare; %s", key, suggestion(key, slices.Sorted(maps.Keys(form.all))))
			case form.IsSecret(key) || other.Link != nil || other.IsStructured():
				report(Error, "depends on `%s`, which is a secret, a link, a list or a map; name a plain parameter", key)
			case form.dependsOn(key, declared.Key, len(form.all)):
				report(Error, "depends on itself, through `%s`; remove one `when`", key)
			}
			for _, text := range condition[key] {
				if problem := other.check(text); known && problem != "" {
					report(Error, "depends on `%s` being `%s`, which it cannot be: %s", key, text, problem)
				}
			}
		}
	}
}

// dependsOn reports whether key's `when` leads to other, through at most steps conditions.
func (f *Form) dependsOn(key, other string, steps int) bool {
	return key == other || steps > 0 && slices.ContainsFunc(f.conditional[key].Keys(), func(next string) bool { return f.dependsOn(next, other, steps-1) })
}
