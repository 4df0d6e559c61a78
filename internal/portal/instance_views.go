package portal

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/stackyard-dev/stackyard/internal/portal/auth"
	"github.com/stackyard-dev/stackyard/internal/portal/catalog"
	"github.com/stackyard-dev/stackyard/internal/portal/model"
	"github.com/stackyard-dev/stackyard/internal/portal/store"
	"github.com/stackyard-dev/stackyard/internal/run"
)

func viewInstance(cat *catalog.Catalog, i store.InstanceRow) model.Instance {
	view := model.Instance{
		ID: i.ID, Name: i.Name, Team: i.Team, Template: i.Template, Target: i.Target, Version: i.Version, Status: i.Status,
		Forgotten: i.Forgotten, Discarded: isDiscarded(i), FailedRun: i.FailedRun, UnfinishedRun: i.UnfinishedRun, NeedsRepair: i.NeedsRepair,
		DriftRun: i.DriftRun, FailedCheck: i.FailedCheck, ChangedSettings: i.ChangedSettings, Outdated: i.Outdated, Protected: isProtected(cat, i),
		CreatedBy: i.CreatedBy, CreatedAt: i.CreatedAt.Time(), UpdatedAt: i.UpdatedAt.Time(),
	}
	if target, err := targetOf(cat, i); err != nil && i.DestroyedAt == 0 {
		view.Stranded = err.Error()
	} else if err == nil && target.Lifetime != nil {
		view.ExpiresAt, view.ExpiresSoon = i.ExpiresAt.Time(), i.Warned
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
		CreatedBy: r.CreatedBy, CreatedAt: r.CreatedAt.Time(), DeployedAt: r.DeployedAt.Time(), Links: producerNames(r.Links),
	}
	for _, key := range slices.Sorted(maps.Keys(r.Parameters)) {
		value := r.Parameters[key]
		if view.Parameters[key] = value.Text; value.Secret {
			view.Parameters[key], view.Secrets = run.SecretText, append(view.Secrets, key)
		} else if value.Unknown {
			view.Parameters[key] = run.UnknownText
		} else if value.Object {
			view.Lists = append(view.Lists, key)
		}
	}
	return view
}

// Instances lists the instances of the caller's teams, by name.
func (p *Portal) Instances(ctx context.Context, caller *auth.Caller, query model.InstanceQuery) (model.Page[model.Instance], error) {
	filter := store.InstanceFilter{
		Scope: caller.Scope(), Search: query.Search, Team: query.Team, Template: query.Template, Target: query.Target,
		Version: query.Version, Status: query.Status, Drifted: query.Drifted, Needs: query.Needs, Destroyed: query.Destroyed || query.Status == model.InstanceDestroyed,
	}
	filter.AfterName, filter.AfterID, _ = strings.Cut(query.Cursor, ".")
	rows, err := p.store.InstanceRows(ctx, filter, query.Size()+1)
	cat := p.Catalog()
	view := func(i store.InstanceRow) model.Instance { return viewInstance(cat, i) }
	return model.NewPage(query.Paging, rows, view, func(i store.InstanceRow) string { return i.Name + "." + i.ID }), err
}

// findVisible finds an instance by its name or its ID. Another team's instance is reported as not found.
func findVisible(ctx context.Context, reader store.Reader, caller *auth.Caller, name string) (*store.Instance, error) {
	instance, err := reader.InstanceNamed(ctx, name)
	if errors.Is(err, store.ErrNotFound) {
		instance, err = store.Get[store.Instance](ctx, reader, name)
	}
	if errors.Is(err, store.ErrNotFound) || (err == nil && !caller.Sees(instance.Team)) {
		return nil, model.NotFound("Your teams have no instance %q. `stackyard instance list` shows those that they do.", name)
	}
	return instance, err
}

// Instance describes one instance.
// A destroyed instance is found by its ID, and by its name until another instance takes the name.
func (p *Portal) Instance(ctx context.Context, caller *auth.Caller, name string) (model.InstanceDetail, error) {
	instance, err := findVisible(ctx, p.store.Reader, caller, name)
	if err != nil {
		return model.InstanceDetail{}, err
	}
	overview, err := p.store.Overview(ctx, instance)
	if err != nil {
		return model.InstanceDetail{}, err
	}
	cat, shown, contents := p.Catalog(), viewRevision(overview.Deployed), overview.Contents
	detail := model.InstanceDetail{
		Instance: viewInstance(cat, instance.InstanceRow), Organization: instance.Organization, Stack: instance.Project + "/" + instance.Stack, Can: actionsOn(cat, caller, instance),
		Requested: viewRevision(overview.Requested), Parameters: shown.Parameters, Outputs: contents.Outputs, Incomplete: contents.Incomplete,
		SecretOutputs: append([]string{}, contents.SecretNames...), Resources: append([]run.Resource{}, contents.Resources...),
	}
	if instance.NeedsRepair {
		detail.Undecided = run.Undecided{Creates: append([]run.PendingCreate{}, contents.PendingCreates...), Journals: append([]run.Journal{}, contents.Journals...)}
	}
	if detail.Outputs == nil {
		detail.Outputs = map[string]any{}
	}
	if instance.Deployed != 0 {
		detail.Deployed = &shown
	}
	if detail.Labels, detail.Order, err = p.labelsOf(ctx, instance, &overview.Deployed); err == nil {
		err = cmp.Or(p.describeRuns(ctx, instance, &detail), p.describeLinks(ctx, caller, instance, &detail))
	}
	return detail, err
}

func (p *Portal) describeRuns(ctx context.Context, instance *store.Instance, detail *model.InstanceDetail) error {
	const maxRecent = 5
	runs, err := p.store.Runs(ctx, store.RunFilter{Scope: store.Scope{All: true}, InstanceID: instance.ID, OpenOrLast: maxRecent}, model.PageSizeDefault)
	detail.RecentRuns = model.Map(runs[:min(len(runs), maxRecent)], viewRun)
	detail.OpenRuns = model.Map(slices.DeleteFunc(runs, func(r store.ListedRun) bool { return r.EndedAt != 0 }), viewRun)
	return err
}

// labelsOf returns the label of each of a revision's parameters, and the order of the template's own: first those on the
// form, and then the fixed ones.
func (p *Portal) labelsOf(ctx context.Context, instance *store.Instance, revision *store.Revision) (labels map[string]string, order []string, err error) {
	release, err := p.loadRelease(ctx, p.store.Reader, revision.ReleaseID)
	if err != nil {
		return nil, nil, err
	}
	labels, order = map[string]string{}, []string{}
	for _, field := range slices.Concat(catalog.NewForm(release, templateOf(p.Catalog(), instance, revision).Rules, nil).Fields, release.Parameters) {
		if _, has := labels[field.Key]; !has {
			labels[field.Key], order = field.Label, append(order, field.Key)
		}
	}
	for key := range revision.Parameters {
		labels[key] = cmp.Or(labels[key], key)
	}
	return labels, order, nil
}

func actionsOn(cat *catalog.Catalog, caller *auth.Caller, instance *store.Instance) model.InstanceActions {
	can := model.InstanceActions{Transfer: []string{}, Share: []string{}}
	if instance.DestroyedAt != 0 {
		return can
	}
	owned := !isBeingAdopted(instance)
	can.Edit = checkMayEdit(caller, instance) == nil && instance.Status != model.InstanceDestroying
	edits := can.Edit && caller.May(catalog.Edit, instance.Team)
	can.Retry = can.Edit && (instance.FailedRun != 0 || instance.Status == model.InstanceDraft)
	can.Refresh = edits && instance.Attempted != 0
	can.Replace = can.Refresh && caller.May(catalog.Destroy, instance.Team)
	target := cat.Target(instance.Target)
	can.Extend = edits && instance.ExpiresAt != 0 && target != nil && target.Lifetime != nil
	can.Destroy = owned && checkMayDestroy(caller, instance) == nil && instance.Status != model.InstanceDestroying
	can.Reveal = caller.May(catalog.Reveal, instance.Team)
	can.Export = checkMayExport(caller, instance) == nil && instance.Attempted != 0
	can.Unlock, can.Forget = caller.Admin && instance.Attempted != 0, caller.Admin
	if can.Repair = can.Unlock; target == nil {
		// The target has left the catalog, so only the actions that need no runner remain.
		can = model.InstanceActions{Transfer: can.Transfer, Share: can.Share, Reveal: can.Reveal, Forget: can.Forget}
	}
	protected := isProtected(cat, instance.InstanceRow)
	can.Protect, can.Unprotect = !protected && caller.May(catalog.Edit, instance.Team), protected && caller.May(catalog.Destroy, instance.Team)
	template := cat.Template(instance.Template)
	can.Copy = template != nil && len(teamsFor(cat, caller, template)) > 0
	shares := checkMayShare(caller, instance) == nil && cat.IsLinkedTo(instance.Template)
	for _, team := range cat.Teams {
		if shares && team.Name != instance.Team && target != nil && target.OfferedTo(team.Name) {
			can.Share = append(can.Share, team.Name)
		}
		if owned && team.Name != instance.Team && checkMayTransfer(cat, caller, instance, team.Name) == nil {
			can.Transfer = append(can.Transfer, team.Name)
		}
	}
	return can
}

// Revisions lists an instance's requested revisions, newest first.
func (p *Portal) Revisions(ctx context.Context, caller *auth.Caller, name string) ([]model.Revision, error) {
	instance, err := findVisible(ctx, p.store.Reader, caller, name)
	if err != nil {
		return nil, err
	}
	revisions, err := p.store.Revisions(ctx, instance.ID, model.MaxPageSize)
	return model.Map(revisions, viewRevision), err
}

// Reveal returns one secret output, or all of them if output is "", and records who saw it.
func (p *Portal) Reveal(ctx context.Context, caller *auth.Caller, name, output string) (secrets map[string]any, err error) {
	err = p.updateNamed(ctx, caller, name, catalog.Reveal, func(t *InstanceTx) error {
		contents, err := t.tx.StackContentsOf(ctx, t.instance.ID)
		if err != nil {
			return err
		}
		secrets = map[string]any{}
		if err := p.open(t.instance, sealedOutputs, contents.Secrets, &secrets); err != nil {
			return err
		}
		if output == "" {
			return t.audit(caller, "revealed", 0, strings.Join(contents.SecretNames, ", "))
		}
		value, has := secrets[output]
		if !has {
			return model.NotFound("%s has no secret output %q.", t.instance.Name, output)
		}
		secrets = map[string]any{output: value}
		return t.audit(caller, "revealed", 0, output)
	})
	if err != nil {
		return nil, err
	}
	return secrets, nil
}
