package portal

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/samber/lo"

	"github.com/stackyard-dev/stackyard/internal/portal/auth"
	"github.com/stackyard-dev/stackyard/internal/portal/catalog"
	"github.com/stackyard-dev/stackyard/internal/portal/model"
	"github.com/stackyard-dev/stackyard/internal/portal/store"
	"github.com/stackyard-dev/stackyard/internal/run"
)

func valuesOf(v model.Values) map[string]run.Value {
	given := map[string]run.Value{}
	for key, text := range v.Parameters {
		given[key] = run.Value{Text: text}
	}
	for key, text := range v.Secrets {
		given[key] = run.Value{Text: text, Secret: true}
	}
	return given
}

// templateOf returns the instance's template from the catalog.
// If the template has left the catalog, it is rebuilt from the copy in revision.
func templateOf(cat *catalog.Catalog, instance *store.Instance, revision *store.Revision) *catalog.Template {
	return cmp.Or(cat.Template(instance.Template), &catalog.Template{Rules: revision.Rules, Environments: revision.Environments, Include: revision.Include})
}

// formOf returns the form of a release for an instance, with the catalog's rules applied and the immutable parameters
// locked. revision is the deployed one, or a draft's last.
func (p *Portal) formOf(ctx context.Context, reader store.Reader, cat *catalog.Catalog, instance *store.Instance, revision *store.Revision, releaseID string) (*catalog.Form, *catalog.Release, error) {
	target, err := targetOf(cat, instance.InstanceRow)
	if err != nil {
		return nil, nil, err
	}
	release, err := p.loadRelease(ctx, reader, releaseID)
	if err != nil {
		return nil, nil, err
	}
	rules := templateOf(cat, instance, revision).Rules
	form := catalog.NewForm(release, rules, target.Parameters)
	form.Project = cmp.Or(form.Project, instance.Project)
	if revision.DeployedAt == 0 || !slices.ContainsFunc(lo.Values(rules), func(rule catalog.Rule) bool { return rule.Immutable }) {
		return form, release, nil
	}
	earlier, err := p.loadRelease(ctx, reader, revision.ReleaseID)
	if err != nil {
		return nil, nil, err
	}
	deployed, err := p.parametersOf(instance, revision)
	form.Lock(catalog.NewForm(earlier, rules, target.Parameters), deployed)
	return form, release, err
}

func (p *Portal) parametersOf(instance *store.Instance, revision *store.Revision) (map[string]run.Value, error) {
	values := map[string]run.Value{}
	maps.Copy(values, revision.Parameters)
	err := p.open(instance, sealedParameters, revision.Secrets, &values)
	return values, err
}

// unnumbered stands in SecretsSetIn for a new revision's own number, until storeRevision assigns that.
const unnumbered = -1

// revise builds a revision from a starting point, a release ("" keeps the starting point's) and new values, and checks it
// against the catalog's rules. Every revision is built here. The result is not yet numbered or stored.
func (t *InstanceTx) revise(s startingPoint, releaseID string, values model.Values, unset []string) (*store.Revision, error) {
	revision := &store.Revision{
		InstanceID: t.instance.ID, ReleaseID: cmp.Or(releaseID, s.releaseID), Draft: true,
		Base: s.base.Number, SetsVersion: s.setsVersion || releaseID != "", AuthorIDs: s.authorIDs,
	}
	form, release, err := t.p.formOf(t.ctx, t.tx.Reader, t.cat, t.instance, s.base, revision.ReleaseID)
	if err != nil {
		return nil, err
	}
	given := valuesOf(values)
	links, err := t.resolveLinks(form, s, values, unset)
	if err != nil {
		return nil, err
	}
	resolved, found, err := form.Resolve(links.over(s.values), given, unset)
	if err != nil {
		t.p.log.Error("reading a fixed parameter", "template", t.instance.Template, "error", err)
		return nil, model.Conflict("A value that the catalog fixes cannot be read. Tell the platform team; the server's log says which.")
	} else if len(found) == 0 {
		links.dropInapplicable(form, resolved)
	}
	if found = lo.Assign(found, links.problems); len(found) > 0 {
		return nil, model.FieldErrors(lo.MapKeys(found, func(_, key string) string { return model.ParameterField + key })).Err()
	}
	if revision.Links = links.links; len(links.links) > 0 {
		if revision.Linked, err = t.p.seal(t.instance, sealedLinked, links.values); err != nil {
			return nil, err
		}
	}
	if slices.ContainsFunc(lo.Keys(form.Fixed), form.IsSecret) {
		t.instance.HoldsCredentials = true
	}
	template := templateOf(t.cat, t.instance, s.base)
	revision.Rules, revision.Environments, revision.Include = template.Rules, template.Environments, template.Include
	revision.Version, revision.Trees = release.Version, []string{release.Tree}
	revision.Edited = union(s.edited, model.Map(slices.Concat(lo.Keys(given), lo.Keys(values.Links), unset), form.Key))
	if t.instance.Deployed == 0 {
		revision.Imports = s.base.Imports
	}
	return revision, errors.Join(t.setParameters(revision, s.base, resolved), t.inheritPins(revision, s.base))
}

// setParameters stores values in a revision with the secrets sealed, and notes which secrets differ from base's.
func (t *InstanceTx) setParameters(revision, base *store.Revision, values map[string]run.Value) error {
	before, err := t.p.parametersOf(t.instance, base)
	if err != nil {
		return err
	}
	revision.Parameters, revision.SecretsSetIn = store.Map[run.Value]{}, store.Map[int]{}
	secrets := map[string]run.Value{}
	for key, value := range values {
		if revision.Parameters[key] = value; value.Secret {
			secrets[key], revision.Parameters[key] = value, run.Value{Secret: true, Object: value.Object, Unknown: value.Unknown}
			if revision.SecretsSetIn[key] = base.SecretsSetIn[key]; before[key] != value {
				revision.SecretsSetIn[key] = unnumbered
			}
		}
	}
	revision.Secrets, err = t.p.seal(t.instance, sealedParameters, secrets)
	return err
}

// inheritPins copies the pins of the last deployed revision that has the same release, so that an edit does not change
// sub-programs or dependencies.
func (t *InstanceTx) inheritPins(revision, base *store.Revision) error {
	earlier, err := t.tx.Revisions(t.ctx, t.instance.ID, model.MaxPageSize)
	for _, other := range append([]store.Revision{*base}, earlier...) {
		if other.ReleaseID == revision.ReleaseID && other.DeployedAt != 0 {
			copyPins(revision, &other)
			break
		}
	}
	return err
}

func copyPins(to, from *store.Revision) {
	to.Programs, to.Trees, to.Dependencies = from.Programs, from.Trees, from.Dependencies
}

// storeRevision numbers and stores a new revision.
func (t *InstanceTx) storeRevision(caller *auth.Caller, revision *store.Revision) error {
	last, err := t.tx.LastRevisionNumber(t.ctx, t.instance.ID)
	if err != nil {
		return err
	}
	revision.ID, revision.Number = store.RevisionID(t.instance.ID, last+1), last+1
	for key, number := range revision.SecretsSetIn {
		if number == unnumbered {
			revision.SecretsSetIn[key] = revision.Number
		}
	}
	revision.CreatedBy, revision.CreatedAt, revision.AuthorIDs = caller.Name, t.tx.Now(), union(revision.AuthorIDs, []string{caller.ID})
	if err := t.put(revision); err != nil {
		return err
	}
	return t.tx.UseTrees(t.ctx, t.instance.ID, revision.Trees)
}

// queueDeploy queues the deployment of a stored revision, and records the request in the audit log.
func (t *InstanceTx) queueDeploy(caller *auth.Caller, revision *store.Revision, r store.Run) (*store.Run, error) {
	if revision.DeployedAt == 0 {
		r.AskerIDs = revision.AuthorIDs
	}
	title, err := t.title(&r, revision, maxNamesInTitle)
	if err != nil {
		return nil, err
	}
	queued, err := t.enqueue(caller, model.KindDeploy, revision.Number, title, r)
	if err != nil {
		return nil, err
	}
	return queued, t.auditRequest(caller, queued)
}
