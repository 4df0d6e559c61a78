package portal

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"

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

// rulesOf gives the catalog's present rules or, once the template has left it, those that a revision was made under.
func rulesOf(cat *catalog.Catalog, instance *store.Instance, revision *store.Revision) (map[string]catalog.Rule, []string) {
	if template := cat.Template(instance.Template); template != nil {
		return template.Rules, template.Environments
	}
	return revision.Rules, revision.Environments
}

func (p *Portal) parametersOf(instance *store.Instance, revision *store.Revision) (map[string]run.Value, error) {
	values := map[string]run.Value{}
	maps.Copy(values, revision.Parameters)
	err := p.open(instance, sealedParameters, revision.Secrets, &values)
	return values, err
}

// unnumbered stands for a revision's own number until it has one.
const unnumbered = -1

// withPresentSecrets gives a revision to go back to, with the secrets that are deployed: its own may have leaked.
func (e *edit) withPresentSecrets(old *store.Revision) (*store.Revision, error) {
	if old.Draft || old.Number >= e.instance.Deployed {
		return old, nil
	}
	present, err := e.revision(e.instance.Deployed)
	if err != nil {
		return nil, err
	}
	secrets, presentSecrets := map[string]run.Value{}, map[string]run.Value{}
	if err := errors.Join(
		e.p.open(e.instance, sealedParameters, old.Secrets, &secrets), e.p.open(e.instance, sealedParameters, present.Secrets, &presentSecrets),
	); err != nil {
		return nil, err
	}
	for key, value := range presentSecrets {
		if _, had := old.Parameters[key]; had {
			secrets[key], old.SecretsSetIn[key] = value, present.SecretsSetIn[key]
		}
	}
	old.Secrets, err = e.p.seal(e.instance, sealedParameters, secrets)
	return old, err
}

// revise lays values over a base, for a release, and checks them against the rules. Every way in comes through here.
// The revision is not yet numbered or stored. The keys are those whose values differ from the base's.
func (e *edit) revise(base *store.Revision, releaseID string, values model.Values, unset []string) (_ *store.Revision, keys []string, _ error) {
	target, err := e.target()
	if err != nil {
		return nil, nil, err
	}
	release, err := e.p.release(e.ctx, e.tx.Reader, releaseID)
	if err != nil {
		return nil, nil, err
	}
	kept, err := e.p.parametersOf(e.instance, base)
	if err != nil {
		return nil, nil, err
	}
	rules, environments := rulesOf(e.cat, e.instance, base)
	form := catalog.NewForm(release, rules, target.Parameters)
	form.Project = cmp.Or(form.Project, e.instance.Project)
	resolved, found, err := form.Resolve(maps.Clone(kept), valuesOf(values), unset)
	if err != nil {
		e.p.log.Error("reading a fixed parameter", "template", e.instance.Template, "error", err)
		return nil, nil, model.Conflict("A value that the catalog fixes cannot be read. Tell the platform team; the server's log says which.")
	}
	wrong := model.FieldErrors{}
	for key, problem := range found {
		wrong[model.ParameterField+key] = problem
	}
	if err := wrong.Err(); err != nil {
		return nil, nil, err
	}
	revision := &store.Revision{
		InstanceID: e.instance.ID, ReleaseID: releaseID, Version: release.Version, Parameters: store.Map[run.Value]{},
		Rules: rules, Environments: environments, Trees: []string{release.Tree}, Draft: true, SecretsSetIn: store.Map[int]{},
	}
	if slices.ContainsFunc(slices.Collect(maps.Keys(form.Fixed)), form.IsSecret) {
		e.instance.HoldsCredentials = true
	}
	secrets := map[string]run.Value{}
	for key, value := range resolved {
		if revision.Parameters[key] = value; value.Secret {
			secrets[key], revision.Parameters[key] = value, run.Value{Secret: true, Object: value.Object}
			if revision.SecretsSetIn[key] = base.SecretsSetIn[key]; kept[key] != value {
				revision.SecretsSetIn[key] = unnumbered
			}
		}
	}
	if revision.Secrets, err = e.p.seal(e.instance, sealedParameters, secrets); err != nil {
		return nil, nil, err
	}
	if base.DeployedAt == 0 {
		// Editing a request that no one has approved must not let its author approve it.
		revision.AuthorIDs = base.AuthorIDs
	}
	for _, key := range union(slices.Collect(maps.Keys(kept)), slices.Collect(maps.Keys(resolved))) {
		if kept[key] != resolved[key] {
			keys = append(keys, key)
		}
	}
	return revision, keys, e.inheritPins(revision, base)
}

// inheritPins gives a revision the sub-programs and dependencies with which its release has worked for this instance.
func (e *edit) inheritPins(revision, base *store.Revision) error {
	earlier, err := e.tx.Revisions(e.ctx, e.instance.ID, model.MaxPageSize)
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

// record numbers and stores a new revision.
func (e *edit) record(caller *auth.Caller, revision *store.Revision) error {
	last, err := e.tx.LastRevisionNumber(e.ctx, e.instance.ID)
	if err != nil {
		return err
	}
	revision.ID, revision.Number = store.RevisionID(e.instance.ID, last+1), last+1
	for key, number := range revision.SecretsSetIn {
		if number == unnumbered {
			revision.SecretsSetIn[key] = revision.Number
		}
	}
	revision.CreatedBy, revision.CreatedAt, revision.AuthorIDs = caller.Name, e.tx.Now(), union(revision.AuthorIDs, []string{caller.ID})
	if err := e.put(revision); err != nil {
		return err
	}
	return e.tx.UseTrees(e.ctx, e.instance.ID, revision.Trees)
}

// deploy queues a stored revision, and says in the audit log what was asked for.
func (e *edit) deploy(caller *auth.Caller, revision *store.Revision, r store.Run) (*store.Run, error) {
	r.Kind, r.Revision = model.KindDeploy, revision.Number
	if revision.Number > e.instance.Attempted {
		r.AskerIDs = revision.AuthorIDs
	}
	queued, err := e.enqueue(caller, r)
	if err != nil {
		return nil, err
	}
	return queued, e.auditRequest(caller, queued, fmt.Sprintf("%s (revision %d, version %s)", r.Summary, revision.Number, revision.Version))
}

func (e *edit) auditRequest(caller *auth.Caller, r *store.Run, detail string) error {
	if !r.Confirmed {
		return e.audit(caller, "previewed", r.ID, detail)
	}
	return e.audit(caller, "asked", r.ID, detail)
}
