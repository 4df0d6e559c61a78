package portal

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/stackyard-dev/stackyard/internal/portal/auth"
	"github.com/stackyard-dev/stackyard/internal/portal/catalog"
	"github.com/stackyard-dev/stackyard/internal/portal/model"
	"github.com/stackyard-dev/stackyard/internal/portal/store"
	"github.com/stackyard-dev/stackyard/internal/suggest"
)

// mustEdit lets someone who may only create go on with an instance until its first success.
func mustEdit(caller *auth.Caller, instance *store.Instance) error {
	if instance.Deployed != 0 || !caller.May(catalog.Create, instance.Team) {
		if err := caller.Must(catalog.Edit, instance.Team); err != nil {
			return err
		}
	}
	return mustBeOwned(instance)
}

func mustBeOwned(instance *store.Instance) error {
	if isBeingAdopted(instance) {
		return model.Conflict("%s is being adopted. An administrator must confirm or cancel that first.", instance.Name)
	}
	return nil
}

func startingPoint(ctx context.Context, reader store.Reader, instance *store.Instance, from int) (*store.Revision, error) {
	base, err := reader.Revision(ctx, instance.ID, cmp.Or(min(from, 1<<30), instance.Requested))
	if errors.Is(err, store.ErrNotFound) {
		return nil, model.Invalid("from", "%s has no revision %d.", instance.Name, from)
	}
	return base, err
}

// editable finds an instance that the caller may change, and the ID of the release that the query asks for, or "" for its own.
func (p *Portal) editable(ctx context.Context, caller *auth.Caller, name string, query model.ChangeQuery) (*store.Instance, string, error) {
	instance, err := live(ctx, p.store.Reader, caller, name, "")
	if err != nil {
		return nil, "", err
	}
	if err := mustEdit(caller, instance); err != nil || query.Version == "" {
		return instance, "", err
	}
	base, err := startingPoint(ctx, p.store.Reader, instance, query.From)
	if err != nil || query.Version == base.Version {
		return instance, "", err
	}
	releaseID, err := p.releaseFor(ctx, caller, instance, base.Version, query.Version)
	return instance, releaseID, err
}

// releaseFor prefers the files that the instance has had under a version's name, so that a moved tag never changes it.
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
	template := p.catalog().Template(instance.Template)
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
	if version, err = findOrderable(caller, template, name); err != nil || had(version.Name) != "" {
		return had(version.Name), err
	}
	return p.keepRelease(ctx, caller, template, version)
}

// ChangeForm gives the form for editing an instance, changing its version or going back to a revision.
func (p *Portal) ChangeForm(ctx context.Context, caller *auth.Caller, name string, query model.ChangeQuery) (form model.ChangeForm, err error) {
	instance, releaseID, err := p.editable(ctx, caller, name, query)
	if err != nil {
		return form, err
	}
	base, err := startingPoint(ctx, p.store.Reader, instance, query.From)
	if err != nil {
		return form, err
	}
	release, err := p.release(ctx, p.store.Reader, cmp.Or(releaseID, base.ReleaseID))
	if err != nil {
		return form, err
	}
	cat := p.catalog()
	target, err := targetOf(cat, instance)
	if err != nil {
		return form, err
	}
	rules, _ := rulesOf(cat, instance, base)
	form = model.ChangeForm{
		Instance: viewInstance(cat, instance), Version: release.Version, Base: instance.Requested,
		Fields: append([]catalog.Field{}, catalog.NewForm(release, rules, target.Parameters).Fields...), Values: map[string]string{}, Secrets: []string{},
	}
	for i, field := range form.Fields {
		switch value, has := base.Parameters[field.Key]; {
		case has && (value.Secret || field.Secret):
			form.Fields[i].Secret, form.Fields[i].Default, form.Secrets = true, "", append(form.Secrets, field.Key)
		case has:
			form.Values[field.Key] = value.Text
		}
	}
	if template := cat.Template(instance.Template); template != nil {
		form.Versions = slices.DeleteFunc(slices.Clone(template.Versions), func(v catalog.Version) bool { return v.Deprecated && v.Name != base.Version })
	}
	for _, own := range []string{base.Version, release.Version} {
		if !slices.ContainsFunc(form.Versions, func(v catalog.Version) bool { return v.Name == own }) {
			form.Versions = append(form.Versions, catalog.Version{Name: own})
		}
	}
	return form, nil
}

// Change queues a deployment: an edit, a change of version, a return to an earlier revision, or a retry.
// It is laid over the latest request, so two people's edits add up.
func (p *Portal) Change(ctx context.Context, caller *auth.Caller, name string, request model.ChangeRequest) (model.Run, error) {
	instance, releaseID, err := p.editable(ctx, caller, name, model.ChangeQuery{Version: request.Version, From: request.From})
	if err != nil {
		return model.Run{}, err
	}
	return p.ask(ctx, caller, instance.ID, "", request.RequestKey, func(e *edit) (*store.Run, error) {
		if err := mustEdit(caller, e.instance); err != nil {
			return nil, err
		}
		return e.change(caller, releaseID, request)
	})
}

func (e *edit) change(caller *auth.Caller, releaseID string, request model.ChangeRequest) (*store.Run, error) {
	if err := e.mustNotBeEnding(); err != nil {
		return nil, err
	}
	latest, err := e.revision(e.instance.Requested)
	if err != nil {
		return nil, err
	}
	if request.Base != 0 && request.Base != latest.Number {
		return nil, model.Conflict("%s has changed since you began: it is now at revision %d, by %s. Check your values against that, then send them again.",
			e.instance.Name, latest.Number, latest.CreatedBy)
	}
	base, err := startingPoint(e.ctx, e.tx.Reader, e.instance, request.From)
	if err == nil {
		base, err = e.withPresentSecrets(base)
	}
	if err != nil {
		return nil, err
	}
	revision, keys, err := e.revise(base, cmp.Or(releaseID, base.ReleaseID), request.Values, request.Unset)
	if err != nil {
		return nil, err
	}
	// Going back, or building on an upgrade that failed, changes the version without naming one.
	if warning := deprecation(e.cat, e.instance.Template, revision.Version); warning != "" && revision.Version != e.instance.Version {
		return nil, model.Invalid("version", "%s This would take %s there from %s, so name another version.", warning, e.instance.Name, e.instance.Version)
	}
	summary := summarise(e.instance, latest, base, revision, keys)
	if base.Number == latest.Number && len(keys) == 0 && isRepeat(revision, latest) {
		revision = latest
	} else if err := e.record(caller, revision); err != nil {
		return nil, err
	}
	return e.deploy(caller, revision, store.Run{Summary: summary, Confirmed: !request.Preview})
}

// isRepeat compares all but the parameters.
func isRepeat(a, b *store.Revision) bool {
	return a.ReleaseID == b.ReleaseID && maps.Equal(a.Programs, b.Programs) && bytes.Equal(a.Dependencies, b.Dependencies) &&
		slices.Equal(a.Environments, b.Environments)
}

func summarise(instance *store.Instance, latest, base, revision *store.Revision, keys []string) string {
	var parts []string
	if base.Number < latest.Number && !base.Draft {
		parts = append(parts, fmt.Sprintf("go back to revision %d", base.Number))
	} else if base.Number != latest.Number {
		parts = append(parts, fmt.Sprintf("take up revision %d", base.Number))
	}
	if revision.Version != base.Version {
		parts = append(parts, "change version to "+revision.Version)
	} else if len(keys) > 0 {
		if parts = append(parts, "change "+suggest.Some(keys, 4)); len(parts) == 1 && revision.Version != instance.Version {
			parts = append(parts, "go on to version "+revision.Version)
		}
	}
	switch text := strings.Join(parts, " and "); {
	case text != "":
		return strings.ToUpper(text[:1]) + text[1:]
	case instance.FailedRun != 0:
		return "Retry"
	}
	return "Deploy again"
}

// mustNotBeEnding refuses work that a destroy would undo, or that would undo a destroy.
func (e *edit) mustNotBeEnding() error {
	open, err := e.openRuns()
	for _, r := range open {
		if r.Kind == model.KindDestroy && r.Confirmed && (r.Ending == "" || hasApplied(&r)) {
			return model.Conflict("Run %d is to destroy %s. Cancel that first.", r.ID, e.instance.Name)
		}
	}
	return err
}
