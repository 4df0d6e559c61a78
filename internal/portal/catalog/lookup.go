package catalog

import "slices"

// Template gives the template of that name, or nil.
func (c *Catalog) Template(name string) *Template {
	return find(c.Templates, func(t *Template) bool { return t.Name == name })
}

// Team gives the team of that name, or nil.
func (c *Catalog) Team(name string) *Team {
	return find(c.Teams, func(t *Team) bool { return t.Name == name })
}

// Target gives the target of that name, or nil.
func (c *Catalog) Target(name string) *Target {
	return find(c.Targets, func(t *Target) bool { return t.Name == name })
}

// OfferedTo reports whether the team may create instances of the template.
func (t *Template) OfferedTo(team string) bool { return allows(t.Teams, team) }

// RunsOn reports whether the template may be deployed to the target.
func (t *Template) RunsOn(target string) bool { return allows(t.Targets, target) }

// OfferedTo reports whether the team may deploy to the target.
func (t *Target) OfferedTo(team string) bool { return allows(t.Teams, team) }

// Wants reports whether the webhook receives the event.
func (w *Webhook) Wants(event string) bool { return allows(w.Events, event) }

func allows(only []string, name string) bool { return len(only) == 0 || slices.Contains(only, name) }

func find[T any](all []*T, matches func(*T) bool) *T {
	if i := slices.IndexFunc(all, matches); i >= 0 {
		return all[i]
	}
	return nil
}

// IsLinkedTo reports whether any parameter takes an output of a template's instances.
func (c *Catalog) IsLinkedTo(template string) bool {
	for _, t := range c.Templates {
		for _, rule := range t.Rules {
			if rule.Link != nil && rule.Link.Template == template {
				return true
			}
		}
	}
	return false
}

// LinkOf gives the link rule of a template's parameter, or nil.
func (c *Catalog) LinkOf(template, key string) *Link {
	if t := c.Template(template); t != nil {
		return t.Rules[key].Link
	}
	return nil
}
