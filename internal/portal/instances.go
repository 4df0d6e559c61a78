package portal

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/stackyard-dev/stackyard/internal/portal/auth"
	"github.com/stackyard-dev/stackyard/internal/portal/catalog"
	"github.com/stackyard-dev/stackyard/internal/portal/model"
	"github.com/stackyard-dev/stackyard/internal/portal/store"
	"github.com/stackyard-dev/stackyard/internal/run"
)

func viewInstance(cat *catalog.Catalog, i *store.Instance) model.Instance {
	view := model.Instance{
		ID: i.ID, Name: i.Name, Team: i.Team, Template: i.Template, Target: i.Target, Version: i.Version, Status: i.Status,
		Forgotten: i.Forgotten, FailedRun: i.FailedRun, DriftRun: i.DriftRun, ExpiresAt: i.ExpiresAt.Time(), ExpiresSoon: i.Warned,
		CreatedBy: i.CreatedBy, CreatedAt: i.CreatedAt.Time(), UpdatedAt: i.UpdatedAt.Time(),
	}
	if _, err := targetOf(cat, i); err != nil && i.DestroyedAt == 0 {
		view.Stranded = err.Error()
	}
	if template := cat.Template(i.Template); template != nil && i.DestroyedAt == 0 {
		current, _ := template.Version(i.Version)
		if newer, has := template.Newer(i.Version); has {
			view.NewerVersion = newer.Name
		}
		view.Deprecated = current.Deprecated
	}
	return view
}

func viewRevision(r store.Revision) model.Revision {
	view := model.Revision{
		Number: r.Number, Version: r.Version, Parameters: map[string]string{}, SecretsSetIn: r.SecretsSetIn,
		CreatedBy: r.CreatedBy, CreatedAt: r.CreatedAt.Time(), DeployedAt: r.DeployedAt.Time(),
	}
	for key, value := range r.Parameters {
		if view.Parameters[key] = value.Text; value.Secret {
			view.Parameters[key] = run.SecretText
		}
	}
	return view
}

// Instances lists those of the caller's teams, by name.
func (p *Portal) Instances(ctx context.Context, caller *auth.Caller, query model.InstanceQuery) (model.Page[model.Instance], error) {
	filter := store.InstanceFilter{
		Scope: caller.Scope(), Search: query.Search, Team: query.Team, Template: query.Template, Target: query.Target,
		Version: query.Version, Status: query.Status, Drifted: query.Drifted, Destroyed: query.Destroyed || query.Status == model.Destroyed,
	}
	filter.AfterName, filter.AfterID, _ = strings.Cut(query.Cursor, ".")
	rows, err := p.store.InstanceRows(ctx, filter, query.Size()+1)
	cat := p.catalog()
	view := func(i store.Instance) model.Instance { return viewInstance(cat, &i) }
	return model.NewPage(query.Paging, rows, view, func(i store.Instance) string { return i.Name + "." + i.ID }), err
}

// visible finds an instance by its name or its ID. Another team's is not found, as if there were none.
func visible(ctx context.Context, reader store.Reader, caller *auth.Caller, name string) (*store.Instance, error) {
	instance, err := reader.InstanceNamed(ctx, name)
	if errors.Is(err, store.ErrNotFound) {
		instance, err = store.Get[store.Instance](ctx, reader, name)
	}
	if errors.Is(err, store.ErrNotFound) || (err == nil && !caller.Sees(instance.Team)) {
		return nil, model.NotFound("Your teams have no instance %q. `stackyard instance list` shows those that they do.", name)
	}
	return instance, err
}

func holdingOf(ctx context.Context, reader store.Reader, instance *store.Instance) (*store.Holding, error) {
	holding, err := store.Get[store.Holding](ctx, reader, instance.ID)
	if errors.Is(err, store.ErrNotFound) {
		return &store.Holding{ID: instance.ID}, nil
	}
	return holding, err
}

// Instance describes one instance. A destroyed one is found by its ID, and by its name until another takes that.
func (p *Portal) Instance(ctx context.Context, caller *auth.Caller, name string) (model.InstanceDetail, error) {
	instance, err := visible(ctx, p.store.Reader, caller, name)
	if err != nil {
		return model.InstanceDetail{}, err
	}
	standing, err := p.store.Standing(ctx, instance)
	if err != nil {
		return model.InstanceDetail{}, err
	}
	cat, shown, holding := p.catalog(), viewRevision(standing.Deployed), standing.Holding
	detail := model.InstanceDetail{
		Instance: viewInstance(cat, instance), Stack: instance.Project + "/" + instance.Stack, Can: actionsOn(cat, caller, instance),
		Requested: viewRevision(standing.Requested), Parameters: shown.Parameters, Outputs: holding.Outputs, Incomplete: holding.Incomplete,
		SecretOutputs: append([]string{}, holding.SecretNames...), Resources: append([]run.Resource{}, holding.Resources...),
	}
	if detail.Outputs == nil {
		detail.Outputs = map[string]any{}
	}
	if instance.Deployed != 0 {
		detail.Deployed = &shown
	}
	if detail.Labels, err = p.labelsOf(ctx, instance, &standing.Deployed); err == nil {
		err = p.describeRuns(ctx, instance, &detail)
	}
	return detail, err
}

func (p *Portal) describeRuns(ctx context.Context, instance *store.Instance, detail *model.InstanceDetail) error {
	const mostRecent = 5
	runs, err := p.store.Runs(ctx, store.RunFilter{Scope: store.Scope{All: true}, InstanceID: instance.ID, OpenOrLast: mostRecent}, model.PageSizeDefault)
	detail.RecentRuns = model.Map(runs[:min(len(runs), mostRecent)], viewRun)
	detail.OpenRuns = model.Map(slices.DeleteFunc(runs, func(r store.ListedRun) bool { return r.EndedAt != 0 }), viewRun)
	return err
}

func (p *Portal) labelsOf(ctx context.Context, instance *store.Instance, revision *store.Revision) (map[string]string, error) {
	release, err := p.release(ctx, p.store.Reader, revision.ReleaseID)
	if err != nil {
		return nil, err
	}
	labels := map[string]string{}
	rules, _ := rulesOf(p.catalog(), instance, revision)
	for _, field := range catalog.NewForm(release, rules, nil).Fields {
		labels[field.Key] = field.Label
	}
	for key := range revision.Parameters {
		labels[key] = cmp.Or(labels[key], key)
	}
	return labels, nil
}

func actionsOn(cat *catalog.Catalog, caller *auth.Caller, instance *store.Instance) model.InstanceActions {
	can := model.InstanceActions{Transfer: []string{}}
	if instance.DestroyedAt != 0 {
		return can
	}
	owned := !isBeingAdopted(instance)
	can.Edit = mustEdit(caller, instance) == nil && instance.Status != model.Destroying
	edits := can.Edit && caller.May(catalog.Edit, instance.Team)
	can.Retry = can.Edit && (instance.Status == model.Failed || instance.Status == model.Draft)
	can.Refresh = edits && instance.Attempted != 0
	can.Extend = edits && instance.ExpiresAt != 0
	can.Destroy = owned && mustDestroy(caller, instance) == nil && instance.Status != model.Destroying
	can.Reveal = caller.May(catalog.Reveal, instance.Team)
	can.Export = mustExport(caller, instance) == nil && instance.Deployed != 0
	can.Unlock, can.Forget = caller.Admin && instance.Attempted != 0, caller.Admin
	if cat.Target(instance.Target) == nil {
		// Only what needs no runner is left.
		can = model.InstanceActions{Transfer: can.Transfer, Reveal: can.Reveal, Forget: can.Forget}
	}
	for _, team := range cat.Teams {
		if owned && team.Name != instance.Team && mustTransfer(cat, caller, instance, team.Name) == nil {
			can.Transfer = append(can.Transfer, team.Name)
		}
	}
	return can
}

// Revisions lists what has been asked of an instance, newest first.
func (p *Portal) Revisions(ctx context.Context, caller *auth.Caller, name string) ([]model.Revision, error) {
	instance, err := visible(ctx, p.store.Reader, caller, name)
	if err != nil {
		return nil, err
	}
	revisions, err := p.store.Revisions(ctx, instance.ID, model.MaxPageSize)
	return model.Map(revisions, viewRevision), err
}

// Reveal gives one secret output, or for "" all, and records who saw it.
func (p *Portal) Reveal(ctx context.Context, caller *auth.Caller, name, output string) (secrets map[string]any, err error) {
	err = p.editNamed(ctx, caller, name, catalog.Reveal, func(e *edit) error {
		holding, err := holdingOf(ctx, e.tx.Reader, e.instance)
		if err != nil {
			return err
		}
		secrets = map[string]any{}
		if err := p.open(e.instance, sealedOutputs, holding.Secrets, &secrets); err != nil {
			return err
		}
		if output == "" {
			return e.audit(caller, "revealed", 0, strings.Join(holding.SecretNames, ", "))
		}
		value, has := secrets[output]
		if !has {
			return model.NotFound("%s has no secret output %q.", e.instance.Name, output)
		}
		secrets = map[string]any{output: value}
		return e.audit(caller, "revealed", 0, output)
	})
	if err != nil {
		return nil, err
	}
	return secrets, nil
}
