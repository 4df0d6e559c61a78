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

	"github.com/stackyard-dev/stackyard/internal/portal/catalog"
	"github.com/stackyard-dev/stackyard/internal/portal/store"
	"github.com/stackyard-dev/stackyard/internal/suggest"
)

// ChangeRequest asks for a deployment. What it does not mention stays as it was last asked for, so an empty one is a retry.
type ChangeRequest struct {
	Version string `json:"version,omitempty" doc:"A version, higher or lower, or latest"`
	From    int    `json:"from,omitempty" doc:"Start from this revision's version and parameters. Going back keeps the secrets that are deployed"`
	Values
	Unset []string `json:"unset,omitempty" doc:"Parameters to take back to their defaults"`
	Base  int      `json:"base,omitempty" doc:"The requested revision that the caller saw. If there is now another, the change is refused"`
	Asking
}

// ChangeQuery picks what a form is for, as in ChangeRequest.
type ChangeQuery struct {
	Version string `query:"version"`
	From    int    `query:"from"`
}

// ChangeForm is the form for a change.
type ChangeForm struct {
	Instance Instance          `json:"instance"`
	Version  string            `json:"version"`
	Versions []catalog.Version `json:"versions" doc:"Those that can be chosen, with the present one"`
	Base     int               `json:"base"`
	Fields   []catalog.Field   `json:"fields"`
	Values   map[string]string `json:"values" doc:"Those that are kept, but for secrets"`
	Secrets  []string          `json:"secrets" doc:"The secrets that are kept unless replaced"`
}

// mustEdit lets someone who may only create go on with an instance until its first success.
func mustEdit(caller *Caller, instance *store.Instance) error {
	if instance.Deployed != 0 || !caller.may(catalog.Create, instance.Team) {
		if err := caller.must(catalog.Edit, instance.Team); err != nil {
			return err
		}
	}
	return mustBeOwned(instance)
}

func mustBeOwned(instance *store.Instance) error {
	if isBeingAdopted(instance) {
		return conflict("%s is being adopted. An administrator must confirm or cancel that first.", instance.Name)
	}
	return nil
}

func startingPoint(ctx context.Context, reader store.Reader, instance *store.Instance, from int) (*store.Revision, error) {
	base, err := reader.Revision(ctx, instance.ID, cmp.Or(min(from, 1<<30), instance.Requested))
	if errors.Is(err, store.ErrNotFound) {
		return nil, invalid("from", "%s has no revision %d.", instance.Name, from)
	}
	return base, err
}

// editable finds an instance that the caller may change, and the ID of the release that the query asks for, or "" for its own.
func (p *Portal) editable(ctx context.Context, caller *Caller, name string, query ChangeQuery) (*store.Instance, string, error) {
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
func (p *Portal) releaseFor(ctx context.Context, caller *Caller, instance *store.Instance, current, name string) (string, error) {
	earlier, err := p.store.Revisions(ctx, instance.ID, maxPageSize)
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
			return "", invalid("version", "Template %s has left the catalog, so only the versions that %s has had remain.", instance.Template, instance.Name)
		}
		return had(name), nil
	}
	version, known := template.Version(name)
	if name == Latest && template.Problem == "" {
		_, known = template.Newer(current)
		if !known {
			return "", nil
		}
	} else if known && version.Name == current {
		return "", nil
	} else if !known && had(name) != "" {
		return had(name), nil
	} else if name == Latest {
		return "", unreadable(caller, "Template "+template.Name, template.Problem)
	}
	if version, err = findOrderable(caller, template, name); err != nil || had(version.Name) != "" {
		return had(version.Name), err
	}
	return p.keepRelease(ctx, caller, template, version)
}

// ChangeForm gives the form for editing an instance, changing its version or going back to a revision.
func (p *Portal) ChangeForm(ctx context.Context, caller *Caller, name string, query ChangeQuery) (form ChangeForm, err error) {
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
	form = ChangeForm{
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
func (p *Portal) Change(ctx context.Context, caller *Caller, name string, request ChangeRequest) (Run, error) {
	instance, releaseID, err := p.editable(ctx, caller, name, ChangeQuery{Version: request.Version, From: request.From})
	if err != nil {
		return Run{}, err
	}
	return p.ask(ctx, caller, instance.ID, "", request.RequestKey, func(e *edit) (*store.Run, error) {
		if err := mustEdit(caller, e.instance); err != nil {
			return nil, err
		}
		return e.change(caller, releaseID, request)
	})
}

func (e *edit) change(caller *Caller, releaseID string, request ChangeRequest) (*store.Run, error) {
	if err := e.mustNotBeEnding(); err != nil {
		return nil, err
	}
	latest, err := e.revision(e.instance.Requested)
	if err != nil {
		return nil, err
	}
	if request.Base != 0 && request.Base != latest.Number {
		return nil, conflict("%s has changed since you began: it is now at revision %d, by %s. Check your values against that, then send them again.",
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
		return nil, invalid("version", "%s This would take %s there from %s, so name another version.", warning, e.instance.Name, e.instance.Version)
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
		if r.Kind == KindDestroy && r.Confirmed && (r.Ending == "" || hasApplied(&r)) {
			return conflict("Run %d is to destroy %s. Cancel that first.", r.ID, e.instance.Name)
		}
	}
	return err
}
