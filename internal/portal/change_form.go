package portal

import (
	"cmp"
	"context"
	"slices"

	"github.com/stackyard-dev/stackyard/internal/portal/auth"
	"github.com/stackyard-dev/stackyard/internal/portal/catalog"
	"github.com/stackyard-dev/stackyard/internal/portal/model"
	"github.com/stackyard-dev/stackyard/internal/portal/store"
)

// editable finds an instance that the caller may change.
// It also returns the ID of the release for query.Version, or "" if the version is not to change.
func (p *Portal) editable(ctx context.Context, caller *auth.Caller, name string, query model.ChangeQuery) (*store.Instance, string, error) {
	instance, err := findLive(ctx, p.store.Reader, caller, name, "")
	if err != nil {
		return nil, "", err
	}
	if err := checkMayEdit(caller, instance); err != nil || query.Version == "" {
		return instance, "", err
	}
	s, err := p.startingPointOf(ctx, p.store.Reader, instance, query.From)
	if err != nil || query.Version == s.version {
		return instance, s.releaseID, err
	}
	releaseID, err := p.releaseFor(ctx, caller, instance, s.version, query.Version)
	return instance, releaseID, err
}

// releaseFor returns the ID of the release for the version called name, or "" if the instance is to stay on current.
// It prefers a release that the instance has had under that name, so that moving a tag never changes an instance.
func (p *Portal) releaseFor(ctx context.Context, caller *auth.Caller, instance *store.Instance, current, name string) (string, error) {
	earlier, err := p.store.Revisions(ctx, instance.ID, model.MaxPageSize)
	if err != nil {
		return "", err
	}
	had := func(name string) string {
		if i := slices.IndexFunc(earlier, func(r store.Revision) bool { return r.Version == name }); i >= 0 {
			return earlier[i].ReleaseID
		}
		return ""
	}
	if had(name) == "" {
		p.options.Catalog.Refresh(ctx, instance.Template)
	}
	template := p.Catalog().Template(instance.Template)
	if template == nil {
		if had(name) == "" {
			return "", model.Invalid("version", "Template %s has left the catalog, so only the versions that %s has had remain.", instance.Template, instance.Name)
		}
		return had(name), nil
	}
	version, known := template.Version(name)
	if name == model.Latest && template.Problem == "" {
		_, known = template.Newer(current)
		if !known {
			return "", nil
		}
	} else if known && version.Name == current {
		return "", nil
	} else if !known && had(name) != "" {
		return had(name), nil
	} else if name == model.Latest {
		return "", unreadable(caller, "Template "+template.Name, template.Problem)
	}
	if version, err = findUndeprecated(caller, template, name); err != nil || had(version.Name) != "" {
		return had(version.Name), err
	}
	return p.storeRelease(ctx, caller, template, version)
}

// ChangeForm gives the form for editing an instance, changing its version or going back to a revision.
func (p *Portal) ChangeForm(ctx context.Context, caller *auth.Caller, name string, query model.ChangeQuery) (form model.ChangeForm, err error) {
	instance, releaseID, err := p.editable(ctx, caller, name, query)
	if err != nil {
		return form, err
	}
	s, err := p.startingPointOf(ctx, p.store.Reader, instance, query.From)
	if err != nil {
		return form, err
	}
	cat := p.Catalog()
	rules, release, err := p.formOf(ctx, p.store.Reader, cat, instance, s.base, cmp.Or(releaseID, s.releaseID))
	if err != nil {
		return form, err
	}
	form = model.ChangeForm{
		Instance: viewInstance(cat, instance.InstanceRow), Version: release.Version, Versions: versionsFor(cat.Template(instance.Template), s.version, release.Version),
		Base: instance.Requested, Start: cmp.Or(instance.Deployed, instance.Requested), GoesBack: s.goesBack,
		Fields: append([]catalog.Field{}, rules.Fields...), Values: map[string]string{}, Secrets: []string{},
		Links: producerNames(s.links),
	}
	if form.Linkable, err = p.linkable(ctx, form.Fields, instance.Team, instance.Target, instance.ID); err != nil {
		return form, err
	}
	for i, field := range form.Fields {
		switch value, has := s.values[field.Key]; {
		case has && (value.Secret || field.Secret):
			form.Fields[i].Secret, form.Fields[i].Default, form.Secrets = true, "", append(form.Secrets, field.Key)
		case has:
			form.Values[field.Key] = value.Text
		}
		if !s.goesBack && slices.Contains(s.edited, field.Key) {
			form.TakesUp = append(form.TakesUp, field.Key)
		}
	}
	form.Waiting, err = p.viewDisplaced(ctx, instance, &store.Run{RunRow: store.RunRow{AskedBy: caller.Name}, AskerIDs: union(s.authorIDs, []string{caller.ID})})
	return form, err
}

// versionsFor lists a template's versions that are not deprecated, plus those in own. The template may be nil.
func versionsFor(template *catalog.Template, own ...string) (versions []catalog.Version) {
	if template != nil {
		versions = slices.DeleteFunc(slices.Clone(template.Versions), func(v catalog.Version) bool { return v.Deprecated && !slices.Contains(own, v.Name) })
	}
	for _, name := range own {
		if !slices.ContainsFunc(versions, func(v catalog.Version) bool { return v.Name == name }) {
			versions = append(versions, catalog.Version{Name: name})
		}
	}
	return versions
}
