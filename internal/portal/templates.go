package portal

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/stackyard-dev/stackyard/internal/portal/auth"
	"github.com/stackyard-dev/stackyard/internal/portal/catalog"
	"github.com/stackyard-dev/stackyard/internal/portal/model"
)

func viewTemplate(caller *auth.Caller, template *catalog.Template) model.Template {
	latest, _ := template.Latest()
	view := model.Template{
		Name: template.Name, Title: template.Title, Description: template.Description, Runtime: template.Runtime,
		Tags: template.Tags, Latest: latest.Name, Versions: append([]catalog.Version{}, template.Versions...),
	}
	if caller.Admin {
		view.Source, view.Problem = template.Source, template.Problem
	}
	return view
}

func viewTarget(target *catalog.Target) model.Target {
	view := model.Target{Name: target.Name, Description: target.Description, Approval: target.Approval, Protects: target.Protect}
	if target.Lifetime != nil {
		view.Lifetime, view.MaxLifetime = formatDuration(target.Lifetime.Default), formatDuration(target.Lifetime.Max)
	}
	return view
}

func isOffered(c *auth.Caller, template *catalog.Template) bool {
	return c.Admin || slices.ContainsFunc(c.Scope().Teams, template.OfferedTo)
}

// Templates lists the templates that are offered to the caller's teams and mention each word of search.
func (p *Portal) Templates(caller *auth.Caller, search string) []model.Template {
	views := []model.Template{}
	for _, template := range p.Catalog().Templates {
		text := strings.ToLower(strings.Join(append([]string{template.Name, template.Title, template.Description, template.Runtime}, template.Tags...), " "))
		missing := slices.ContainsFunc(strings.Fields(strings.ToLower(search)), func(word string) bool { return !strings.Contains(text, word) })
		if !missing && isOffered(caller, template) {
			views = append(views, viewTemplate(caller, template))
		}
	}
	return views
}

// findOffered finds a template that is offered to the caller.
// If the template or the version is unknown, it first rereads the source, so that a version that was just published is found.
func (p *Portal) findOffered(ctx context.Context, caller *auth.Caller, name, version string) (*catalog.Template, error) {
	knows := func(template *catalog.Template) bool {
		_, has := template.Version(version)
		return has || (version == "" && len(template.Versions) > 0)
	}
	template := p.Catalog().Template(name)
	if template == nil || (isOffered(caller, template) && !knows(template)) {
		p.options.Catalog.Refresh(ctx, name)
		template = p.Catalog().Template(name)
	}
	if template == nil || !isOffered(caller, template) {
		return nil, model.NotFound("The catalog offers you no template %q. `stackyard template list` shows those that it does.", name)
	}
	return template, nil
}

// findVersion finds a version by name. An empty name means the latest.
func findVersion(caller *auth.Caller, template *catalog.Template, name string) (catalog.Version, error) {
	if len(template.Versions) == 0 {
		return catalog.Version{}, unreadable(caller, "Template "+template.Name, template.Problem)
	}
	if name == "" || name == model.Latest {
		latest, has := template.Latest()
		if !has {
			return latest, model.Invalid("version", "Every version of %s is deprecated.", template.Name)
		}
		return latest, nil
	}
	version, has := template.Version(name)
	if !has {
		names := model.Map(template.Versions[:min(len(template.Versions), 8)], func(v catalog.Version) string { return v.Name })
		return version, model.Invalid("version", "%s has no version %q. Its newest are %s.", template.Name, name, strings.Join(names, ", "))
	}
	return version, nil
}

// findUndeprecated is findVersion, but refuses a deprecated version.
func findUndeprecated(caller *auth.Caller, template *catalog.Template, name string) (catalog.Version, error) {
	version, err := findVersion(caller, template, name)
	if err == nil && version.Deprecated {
		err = model.Invalid("version", "%s", deprecationMessage(version, "Choose another."))
	}
	return version, err
}

// deprecationMessage uses advice only if the catalog has no notice for the version.
func deprecationMessage(version catalog.Version, advice string) string {
	return strings.TrimSpace("Version " + version.Name + " is deprecated. " + cmp.Or(version.Notice, advice))
}

// Deprecation returns the warning for a deprecated version, or "" if the version is not deprecated.
func Deprecation(cat *catalog.Catalog, templateName, versionName string) string {
	if template := cat.Template(templateName); template != nil {
		if version, _ := template.Version(versionName); version.Deprecated {
			return deprecationMessage(version, "")
		}
	}
	return ""
}

// teamsFor lists the teams for which the caller may create a template.
func teamsFor(cat *catalog.Catalog, caller *auth.Caller, template *catalog.Template) []string {
	teams := []string{}
	for _, team := range cat.Teams {
		if caller.May(catalog.Create, team.Name) && template.OfferedTo(team.Name) {
			teams = append(teams, team.Name)
		}
	}
	return teams
}

func targetsFor(cat *catalog.Catalog, team string, template *catalog.Template) []*catalog.Target {
	return slices.DeleteFunc(slices.Clone(cat.Targets), func(target *catalog.Target) bool {
		return !target.OfferedTo(team) || !template.RunsOn(target.Name)
	})
}

// Template gives a template's README, and the form for a new instance.
func (p *Portal) Template(ctx context.Context, caller *auth.Caller, name string, query model.TemplateQuery) (model.TemplateDetail, error) {
	template, err := p.findOffered(ctx, caller, name, query.Version)
	if err != nil {
		return model.TemplateDetail{}, err
	}
	if _, has := template.Latest(); !has && query.Version == "" && len(template.Versions) > 0 {
		query.Version = template.Versions[0].Name
	}
	version, err := findVersion(caller, template, query.Version)
	if err != nil {
		return model.TemplateDetail{}, err
	}
	release, err := p.readRelease(ctx, caller, template, version)
	if err != nil {
		return model.TemplateDetail{}, err
	}
	cat := p.Catalog()
	detail := model.TemplateDetail{
		Template: viewTemplate(caller, template), Version: version.Name, Readme: release.Readme,
		Teams: teamsFor(cat, caller, template), Targets: []model.Target{},
	}
	var fixed map[string]catalog.Setting
	if len(detail.Teams) > 0 {
		detail.Team = detail.Teams[max(0, slices.Index(detail.Teams, query.Team))]
		if targets := targetsFor(cat, detail.Team, template); len(targets) > 0 {
			target := targets[max(0, slices.Index(targets, cat.Target(query.Target)))]
			detail.Target, detail.Targets, fixed = target.Name, model.Map(targets, viewTarget), target.Parameters
			if detail.Quotas, err = quotasFor(ctx, p.store.Reader, cat.Team(detail.Team), template.Name, target.Name); err != nil {
				return detail, err
			}
			detail.Full = whyFull(detail.Quotas)
		}
	}
	detail.Fields = append([]catalog.Field{}, catalog.NewForm(release, template.Rules, fixed).Fields...)
	detail.Linkable, err = p.linkable(ctx, detail.Fields, detail.Team, detail.Target, "")
	return detail, err
}
