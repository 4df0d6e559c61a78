package portal

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/stackyard-dev/stackyard/internal/portal/catalog"
)

// Latest asks for the newest version that is not deprecated.
const Latest = "latest"

// Template is an entry of the catalog.
type Template struct {
	Name        string            `json:"name"`
	Title       string            `json:"title"`
	Description string            `json:"description,omitempty"`
	Runtime     string            `json:"runtime,omitempty"`
	Tags        []string          `json:"tags,omitempty"`
	Latest      string            `json:"latest,omitempty" doc:"Absent if no version can be ordered"`
	Versions    []catalog.Version `json:"versions" doc:"Newest first"`
	Source      string            `json:"source,omitempty" doc:"For administrators"`
	Problem     string            `json:"problem,omitempty" doc:"For administrators: why the source cannot be read"`
}

// TemplateDetail is one version of a template, as it would be ordered for one team and target.
type TemplateDetail struct {
	Template
	Version string          `json:"version"`
	Readme  string          `json:"readme,omitempty" doc:"Markdown"`
	Fields  []catalog.Field `json:"fields"`
	Team    string          `json:"team,omitempty" doc:"Absent if the caller may create it for no team"`
	Teams   []string        `json:"teams" doc:"Those for which the caller may create it"`
	Target  string          `json:"target,omitempty"`
	Targets []Target        `json:"targets" doc:"Those open to that team"`
	Full    string          `json:"full,omitempty" doc:"Says which quota leaves that team no room for it on that target"`
}

// Target is a place to deploy to.
type Target struct {
	Name        string           `json:"name"`
	Description string           `json:"description,omitempty"`
	Approval    catalog.Approval `json:"approval" enum:"never,always,destructive"`
	Lifetime    string           `json:"lifetime,omitempty" doc:"That of a new instance. Absent where instances do not expire"`
	MaxLifetime string           `json:"maxLifetime,omitempty"`
}

// TemplateQuery picks what a form is for. An empty field picks the latest version, or the first choice.
type TemplateQuery struct {
	Version string `query:"version"`
	Team    string `query:"team"`
	Target  string `query:"target"`
}

func viewTemplate(caller *Caller, template *catalog.Template) Template {
	latest, _ := template.Latest()
	view := Template{
		Name: template.Name, Title: template.Title, Description: template.Description, Runtime: template.Runtime,
		Tags: template.Tags, Latest: latest.Name, Versions: append([]catalog.Version{}, template.Versions...),
	}
	if caller.Admin {
		view.Source, view.Problem = template.Source, template.Problem
	}
	return view
}

func viewTarget(target *catalog.Target) Target {
	view := Target{Name: target.Name, Description: target.Description, Approval: target.Approval}
	if target.Lifetime != nil {
		view.Lifetime, view.MaxLifetime = spellDuration(target.Lifetime.Default), spellDuration(target.Lifetime.Max)
	}
	return view
}

func (c *Caller) isOffered(template *catalog.Template) bool {
	return c.Admin || slices.ContainsFunc(c.scope().Teams, template.OfferedTo)
}

// Templates lists those offered to the caller's teams that mention each word of search.
func (p *Portal) Templates(caller *Caller, search string) []Template {
	views := []Template{}
	for _, template := range p.catalog().Templates {
		text := strings.ToLower(strings.Join(append([]string{template.Name, template.Title, template.Description, template.Runtime}, template.Tags...), " "))
		missing := slices.ContainsFunc(strings.Fields(strings.ToLower(search)), func(word string) bool { return !strings.Contains(text, word) })
		if !missing && caller.isOffered(template) {
			views = append(views, viewTemplate(caller, template))
		}
	}
	return views
}

// offered finds a template. If the catalog lacks it or the version, it looks again, so that what was just published is found.
func (p *Portal) offered(ctx context.Context, caller *Caller, name, version string) (*catalog.Template, error) {
	knows := func(template *catalog.Template) bool {
		_, has := template.Version(version)
		return has || (version == "" && len(template.Versions) > 0)
	}
	template := p.catalog().Template(name)
	if template == nil || (caller.isOffered(template) && !knows(template)) {
		p.options.Catalog.Refresh(ctx, name)
		template = p.catalog().Template(name)
	}
	if template == nil || !caller.isOffered(template) {
		return nil, notFound("The catalog offers you no template %q. `stackyard template list` shows those that it does.", name)
	}
	return template, nil
}

// findVersion takes "" for the latest.
func findVersion(caller *Caller, template *catalog.Template, name string) (catalog.Version, error) {
	if len(template.Versions) == 0 {
		return catalog.Version{}, unreadable(caller, "Template "+template.Name, template.Problem)
	}
	if name == "" || name == Latest {
		latest, has := template.Latest()
		if !has {
			return latest, invalid("version", "Every version of %s is deprecated.", template.Name)
		}
		return latest, nil
	}
	version, has := template.Version(name)
	if !has {
		names := viewAll(template.Versions[:min(len(template.Versions), 8)], func(v catalog.Version) string { return v.Name })
		return version, invalid("version", "%s has no version %q. Its newest are %s.", template.Name, name, strings.Join(names, ", "))
	}
	return version, nil
}

// findOrderable refuses a deprecated version.
func findOrderable(caller *Caller, template *catalog.Template, name string) (catalog.Version, error) {
	version, err := findVersion(caller, template, name)
	if err == nil && version.Deprecated {
		err = invalid("version", "%s", sayDeprecated(version, "Choose another."))
	}
	return version, err
}

// sayDeprecated gives the advice only where the catalog has no notice.
func sayDeprecated(version catalog.Version, advice string) string {
	return strings.TrimSpace("Version " + version.Name + " is deprecated. " + cmp.Or(version.Notice, advice))
}

// deprecation is "" for a version that is not deprecated.
func deprecation(cat *catalog.Catalog, templateName, versionName string) string {
	if template := cat.Template(templateName); template != nil {
		if version, _ := template.Version(versionName); version.Deprecated {
			return sayDeprecated(version, "")
		}
	}
	return ""
}

// teamsFor lists the teams for which the caller may create a template.
func teamsFor(cat *catalog.Catalog, caller *Caller, template *catalog.Template) []string {
	teams := []string{}
	for _, team := range cat.Teams {
		if caller.may(catalog.Create, team.Name) && template.OfferedTo(team.Name) {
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
func (p *Portal) Template(ctx context.Context, caller *Caller, name string, query TemplateQuery) (TemplateDetail, error) {
	template, err := p.offered(ctx, caller, name, query.Version)
	if err != nil {
		return TemplateDetail{}, err
	}
	if _, has := template.Latest(); !has && query.Version == "" && len(template.Versions) > 0 {
		query.Version = template.Versions[0].Name
	}
	version, err := findVersion(caller, template, query.Version)
	if err != nil {
		return TemplateDetail{}, err
	}
	release, err := p.readRelease(ctx, caller, template, version)
	if err != nil {
		return TemplateDetail{}, err
	}
	cat := p.catalog()
	detail := TemplateDetail{
		Template: viewTemplate(caller, template), Version: version.Name, Readme: release.Readme,
		Teams: teamsFor(cat, caller, template), Targets: []Target{},
	}
	var fixed map[string]catalog.Setting
	if len(detail.Teams) > 0 {
		detail.Team = detail.Teams[max(0, slices.Index(detail.Teams, query.Team))]
		if targets := targetsFor(cat, detail.Team, template); len(targets) > 0 {
			target := targets[max(0, slices.Index(targets, cat.Target(query.Target)))]
			detail.Target, detail.Targets, fixed = target.Name, viewAll(targets, viewTarget), target.Parameters
			err := checkRoom(ctx, p.store.Reader, cat.Team(detail.Team), template.Name, target.Name)
			if full, is := errors.AsType[*Error](err); is {
				detail.Full = full.Message
			} else if err != nil {
				return detail, err
			}
		}
	}
	detail.Fields = append([]catalog.Field{}, catalog.NewForm(release, template.Rules, fixed).Fields...)
	return detail, nil
}
