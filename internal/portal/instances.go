package portal

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/stackyard-dev/stackyard/internal/portal/catalog"
	"github.com/stackyard-dev/stackyard/internal/portal/store"
	"github.com/stackyard-dev/stackyard/internal/run"
)

// The statuses of an instance, beside AwaitingApproval and Failed.
const (
	// Draft has never been deployed.
	Draft      = "draft"
	Deploying  = "deploying"
	Ready      = "ready"
	Refreshing = "refreshing"
	Destroying = "destroying"
	Destroyed  = "destroyed"
)

// Instance is a row of a list.
type Instance struct {
	ID           string    `json:"id"`
	Name         string    `json:"name"`
	Team         string    `json:"team"`
	Template     string    `json:"template"`
	Target       string    `json:"target"`
	Version      string    `json:"version" doc:"The one that last succeeded or, until one has, the one asked for"`
	NewerVersion string    `json:"newerVersion,omitempty"`
	Deprecated   bool      `json:"deprecated,omitempty" doc:"Its version is"`
	Status       string    `json:"status" enum:"draft,deploying,awaiting-approval,ready,failed,refreshing,destroying,destroyed"`
	Forgotten    bool      `json:"forgotten,omitempty" doc:"Its status is destroyed, but its stack and resources were left as they were"`
	Stranded     string    `json:"stranded,omitempty" doc:"Why nothing can be run on it, if its target has left the catalog"`
	FailedRun    int64     `json:"failedRun,omitempty" doc:"The last deployment or destroy, if that failed"`
	DriftRun     int64     `json:"driftRun,omitempty" doc:"The last drift check, if that found any"`
	ExpiresAt    time.Time `json:"expiresAt,omitzero"`
	ExpiresSoon  bool      `json:"expiresSoon,omitempty"`
	CreatedBy    string    `json:"createdBy"`
	CreatedAt    time.Time `json:"createdAt"`
	UpdatedAt    time.Time `json:"updatedAt"`
}

// InstanceDetail is all about one instance.
type InstanceDetail struct {
	Instance
	Stack         string            `json:"stack" doc:"As project/stack"`
	Parameters    map[string]string `json:"parameters" doc:"Of the same revision as version"`
	Labels        map[string]string `json:"labels" doc:"The name that the form gives each parameter"`
	Requested     Revision          `json:"requested" doc:"What was last asked for"`
	Deployed      *Revision         `json:"deployed,omitempty" doc:"What last succeeded"`
	Outputs       map[string]any    `json:"outputs"`
	SecretOutputs []string          `json:"secretOutputs" doc:"The outputs that can be revealed"`
	Resources     []run.Resource    `json:"resources" doc:"Parents first"`
	Incomplete    bool              `json:"incomplete,omitempty" doc:"A runner was lost, so the stack may have more resources than are listed"`
	OpenRuns      []Run             `json:"openRuns"`
	RecentRuns    []Run             `json:"recentRuns" doc:"The last five, newest first"`
	Can           InstanceActions   `json:"can"`
}

// InstanceActions is what the caller may do to an instance as it stands.
type InstanceActions struct {
	Edit    bool `json:"edit" doc:"Also changing its version and going back"`
	Retry   bool `json:"retry"`
	Refresh bool `json:"refresh" doc:"Also checking for drift"`
	Extend  bool `json:"extend"`
	Destroy bool `json:"destroy"`
	Reveal  bool `json:"reveal"`
	Export  bool `json:"export"`
	Unlock  bool `json:"unlock"`
	Forget  bool `json:"forget"`
	// Transfer is empty unless the caller may give the instance away.
	Transfer []string `json:"transfer" doc:"The teams to which it can be moved"`
}

// Revision is a version with parameters.
type Revision struct {
	Number     int               `json:"number"`
	Version    string            `json:"version"`
	Parameters map[string]string `json:"parameters" doc:"A secret is [secret]"`
	CreatedBy  string            `json:"createdBy"`
	CreatedAt  time.Time         `json:"createdAt"`
	DeployedAt time.Time         `json:"deployedAt,omitzero" doc:"When it last succeeded"`

	SecretsSetIn map[string]int `json:"secretsSetIn,omitempty" doc:"The revision that gave each secret"`
}

// InstanceQuery picks instances. An empty field picks all.
type InstanceQuery struct {
	Paging
	Search    string `query:"search" doc:"Words that must all appear in the name"`
	Team      string `query:"team"`
	Template  string `query:"template"`
	Target    string `query:"target"`
	Version   string `query:"version"`
	Status    string `query:"status"`
	Drifted   bool   `query:"drifted"`
	Destroyed bool   `query:"destroyed" doc:"Include destroyed instances"`
}

func viewInstance(cat *catalog.Catalog, i *store.Instance) Instance {
	view := Instance{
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

func viewRevision(r store.Revision) Revision {
	view := Revision{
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
func (p *Portal) Instances(ctx context.Context, caller *Caller, query InstanceQuery) (Page[Instance], error) {
	filter := store.InstanceFilter{
		Scope: caller.scope(), Search: query.Search, Team: query.Team, Template: query.Template, Target: query.Target,
		Version: query.Version, Status: query.Status, Drifted: query.Drifted, Destroyed: query.Destroyed || query.Status == Destroyed,
	}
	filter.AfterName, filter.AfterID, _ = strings.Cut(query.Cursor, ".")
	rows, err := p.store.InstanceRows(ctx, filter, query.size()+1)
	cat := p.catalog()
	view := func(i store.Instance) Instance { return viewInstance(cat, &i) }
	return newPage(query.Paging, rows, view, func(i store.Instance) string { return i.Name + "." + i.ID }), err
}

// visible finds an instance by its name or its ID. Another team's is not found, as if there were none.
func visible(ctx context.Context, reader store.Reader, caller *Caller, name string) (*store.Instance, error) {
	instance, err := reader.InstanceNamed(ctx, name)
	if errors.Is(err, store.ErrNotFound) {
		instance, err = store.Get[store.Instance](ctx, reader, name)
	}
	if errors.Is(err, store.ErrNotFound) || (err == nil && !caller.sees(instance.Team)) {
		return nil, notFound("Your teams have no instance %q. `stackyard instance list` shows those that they do.", name)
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
func (p *Portal) Instance(ctx context.Context, caller *Caller, name string) (InstanceDetail, error) {
	instance, err := visible(ctx, p.store.Reader, caller, name)
	if err != nil {
		return InstanceDetail{}, err
	}
	standing, err := p.store.Standing(ctx, instance)
	if err != nil {
		return InstanceDetail{}, err
	}
	cat, shown, holding := p.catalog(), viewRevision(standing.Deployed), standing.Holding
	detail := InstanceDetail{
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

func (p *Portal) describeRuns(ctx context.Context, instance *store.Instance, detail *InstanceDetail) error {
	const mostRecent = 5
	runs, err := p.store.Runs(ctx, store.RunFilter{Scope: store.Scope{All: true}, InstanceID: instance.ID, OpenOrLast: mostRecent}, pageSizeDefault)
	detail.RecentRuns = viewAll(runs[:min(len(runs), mostRecent)], viewRun)
	detail.OpenRuns = viewAll(slices.DeleteFunc(runs, func(r store.ListedRun) bool { return r.EndedAt != 0 }), viewRun)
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

func actionsOn(cat *catalog.Catalog, caller *Caller, instance *store.Instance) InstanceActions {
	can := InstanceActions{Transfer: []string{}}
	if instance.DestroyedAt != 0 {
		return can
	}
	owned := !isBeingAdopted(instance)
	can.Edit = mustEdit(caller, instance) == nil && instance.Status != Destroying
	edits := can.Edit && caller.may(catalog.Edit, instance.Team)
	can.Retry = can.Edit && (instance.Status == Failed || instance.Status == Draft)
	can.Refresh = edits && instance.Attempted != 0
	can.Extend = edits && instance.ExpiresAt != 0
	can.Destroy = owned && mustDestroy(caller, instance) == nil && instance.Status != Destroying
	can.Reveal = caller.may(catalog.Reveal, instance.Team)
	can.Export = mustExport(caller, instance) == nil && instance.Deployed != 0
	can.Unlock, can.Forget = caller.Admin && instance.Attempted != 0, caller.Admin
	if cat.Target(instance.Target) == nil {
		// Only what needs no runner is left.
		can = InstanceActions{Transfer: can.Transfer, Reveal: can.Reveal, Forget: can.Forget}
	}
	for _, team := range cat.Teams {
		if owned && team.Name != instance.Team && mustTransfer(cat, caller, instance, team.Name) == nil {
			can.Transfer = append(can.Transfer, team.Name)
		}
	}
	return can
}

// Revisions lists what has been asked of an instance, newest first.
func (p *Portal) Revisions(ctx context.Context, caller *Caller, name string) ([]Revision, error) {
	instance, err := visible(ctx, p.store.Reader, caller, name)
	if err != nil {
		return nil, err
	}
	revisions, err := p.store.Revisions(ctx, instance.ID, maxPageSize)
	return viewAll(revisions, viewRevision), err
}

// Reveal gives one secret output, or for "" all, and records who saw it.
func (p *Portal) Reveal(ctx context.Context, caller *Caller, name, output string) (secrets map[string]any, err error) {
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
			return notFound("%s has no secret output %q.", e.instance.Name, output)
		}
		secrets = map[string]any{output: value}
		return e.audit(caller, "revealed", 0, output)
	})
	if err != nil {
		return nil, err
	}
	return secrets, nil
}
