package web

import (
	"cmp"
	"fmt"
	"html/template"
	"net/http"
	"slices"
	"time"

	"github.com/stackyard-dev/stackyard/internal/portal/model"
	"github.com/stackyard-dev/stackyard/internal/run"
)

var instanceStatuses = statusOptions(model.InstanceReady, model.InstanceFailed, model.InstanceDeploying, model.InstanceAwaitingApproval, model.InstanceDraft,
	model.InstanceRefreshing, model.InstanceDestroying, model.InstanceDestroyed)

var attentionOptions = []option{
	{Value: string(model.NeedsRepair), Label: "Needs repair"}, {Value: string(model.NeedsCheck), Label: "Check failed"},
	{Value: string(model.NeedsSettings), Label: "Settings changed"}, {Value: string(model.NeedsValues), Label: "Out of date"},
}

func (v *visit) instancesPage() error {
	query := model.InstanceQuery{
		Search: v.value("search"), Team: v.value("team"), Template: v.value("template"), Target: v.value("target"),
		Version: v.value("version"), Status: model.InstanceStatus(v.value("status")), Needs: model.Attention(v.value("needs")), Drifted: v.value("drifted") != "",
	}
	filtered := query != model.InstanceQuery{}
	query.Paging = v.paging()
	found, err := v.portal.Instances(v.ctx, v.caller, query)
	if err != nil {
		return err
	}
	var templates []string
	for _, offered := range v.portal.Templates(v.caller, "") {
		templates = append(templates, offered.Name)
	}
	filters := []control{v.filter("status", "Status", "Any status", instanceStatuses)}
	if query.Needs != "" {
		filters = append(filters, v.filter("needs", "Needs attention", "Any", attentionOptions))
	}
	offer := func(name, label string, values []string) {
		if len(values) > 1 || v.value(name) != "" {
			filters = append(filters, v.filter(name, label, "Any "+name, optionsOf(values)))
		}
	}
	teams, targets := v.portal.Places(v.caller)
	offer("template", "Template", templates)
	offer("version", "Version", nil)
	offer("team", "Team", teams)
	offer("target", "Target", targets)
	return v.render("instances", page{Title: "Instances", Section: "instances", Data: struct {
		Query    model.InstanceQuery
		Filtered bool
		Filters  []control
		Items    []instanceRow
		Pager    pager
	}{query, filtered, filters, instanceRows(found.Items, v.portal.Now()), v.pager(found.Next)}})
}

// instanceRow is flat and ready to print, since a template is slow at calls and at embedded fields.
type instanceRow struct {
	Handle, Name, Template, Version, NewerVersion, Team, Target string
	Deprecated                                                  bool
	Notes                                                       []string
	Badge, Changed                                              template.HTML
}

func instanceRows(instances []model.Instance, now time.Time) []instanceRow {
	rows := make([]instanceRow, len(instances))
	for n, i := range instances {
		rows[n] = instanceRow{
			Handle: handleOf(i), Name: i.Name, Template: i.Template, Version: i.Version, NewerVersion: i.NewerVersion, Team: i.Team, Target: i.Target,
			Deprecated: i.Deprecated, Notes: notesOn(i),
			Badge: badge(i.Standing()), Changed: ago(i.UpdatedAt, now),
		}
	}
	return rows
}

// notesOn gives what a list says beside an instance's status.
func notesOn(i model.Instance) (notes []string) {
	for _, note := range []struct {
		holds bool
		text  string
	}{
		{i.NeedsRepair, "Needs repair"}, {i.FailedRun != 0 && i.UnfinishedRun == 0, "Last run failed"}, {i.DriftRun != 0, "Drifted"},
		{i.FailedCheck != 0, "Check failed"}, {len(i.ChangedSettings) > 0, "Settings changed"}, {i.Stranded != "", "No target"}, {i.ExpiresSoon, "Expires soon"},
		{len(i.Outdated) > 0, "Out of date"},
	} {
		if note.holds {
			notes = append(notes, note.text)
		}
	}
	return notes
}

// instanceView is what the tabs of an instance share.
type instanceView struct {
	model.InstanceDetail
	Path, Tab string
	Badge     template.HTML
}

func (v *visit) instance(tab string) (instanceView, error) {
	detail, err := v.portal.Instance(v.ctx, v.caller, v.name())
	return instanceView{detail, pathOf(detail.Instance), tab, badge(detail.Standing())}, err
}

// branch is a resource with those inside it.
type branch struct {
	run.Resource
	// Page is the path of its own.
	Page     string
	Children []*branch
}

type overview struct {
	instanceView
	OutputRows, ParameterRows []entry
	Tree                      []*branch
	Graph                     *graph
	Failure                   *model.Run
	// Expired says that its time is up.
	Expired bool
	// Offered says that its template has a page.
	Offered bool
	// Unmet is how the latest request differs from what last succeeded.
	Unmet []difference
}

func (v *visit) instancePage() error { return v.showInstance(nil) }

func (v *visit) reveal() error {
	revealed, err := v.portal.Reveal(v.ctx, v.caller, v.name(), v.r.PostForm.Get("output"))
	if err != nil {
		return err
	}
	return v.showInstance(revealed)
}

func (v *visit) showInstance(revealed map[string]any) error {
	instance, err := v.instance("overview")
	if err != nil {
		return err
	}
	if v.r.Method == http.MethodGet && v.name() == instance.ID && instance.Status != model.InstanceDestroyed {
		return v.redirect(instance.Path)
	}
	data := overview{
		instanceView: instance, OutputRows: outputRows(instance.InstanceDetail, revealed), Tree: treeOf(instance), Graph: graphOf(instance.InstanceDetail),
		ParameterRows: parameterRows(*cmp.Or(instance.Deployed, &instance.Requested), instance.Labels, instance.Order),
		Expired:       instance.ExpiresAt.Before(v.portal.Now()),
		Offered:       slices.ContainsFunc(v.portal.Templates(v.caller, instance.Template), func(t model.Template) bool { return t.Name == instance.Template }),
	}
	if instance.Deployed != nil && instance.Deployed.Number != instance.Requested.Number {
		data.Unmet = differences(*instance.Deployed, instance.Requested, instance.Labels, instance.Order)
	}
	if i := slices.IndexFunc(data.RecentRuns, func(r model.Run) bool { return r.ID == instance.FailedRun }); i >= 0 {
		data.Failure = &data.RecentRuns[i]
	} else if instance.FailedRun != 0 {
		failed, err := v.portal.Run(v.ctx, v.caller, instance.FailedRun)
		if err != nil {
			return err
		}
		data.Failure = &failed.Run
	}
	p := page{Title: instance.Name, Section: "instances", Data: data}
	if len(instance.OpenRuns) > 0 && revealed == nil {
		p.Live = live{Source: instance.Path, State: digest(fmt.Sprint(instance.Status, instance.OpenRuns))}
	}
	return v.render("instance", p)
}

func treeOf(instance instanceView) (roots []*branch) {
	resources := instance.Resources
	nodes, byURN := make([]*branch, len(resources)), map[string]*branch{}
	for i, resource := range resources {
		nodes[i] = &branch{Resource: resource, Page: resourcePath(instance.Path, resource.URN)}
		byURN[resource.URN] = nodes[i]
	}
	// The state has them in the order in which they happened to finish.
	slices.SortStableFunc(nodes, func(a, b *branch) int { return cmp.Compare(a.Name, b.Name) })
	for _, node := range nodes {
		if parent := byURN[node.Parent]; parent != nil {
			parent.Children = append(parent.Children, node)
		} else {
			roots = append(roots, node)
		}
	}
	return roots
}

type revisionRow struct {
	model.Revision
	// Changes are from what was deployed before it.
	Changes []difference
}

// revisionBefore picks, of a revision's earlier ones, the last that was deployed, or else the last.
func revisionBefore(earlier []model.Revision) model.Revision {
	return earlier[max(0, slices.IndexFunc(earlier, func(r model.Revision) bool { return !r.DeployedAt.IsZero() }))]
}

func (v *visit) historyPage() error {
	instance, err := v.instance("history")
	if err != nil {
		return err
	}
	runs, err := v.portal.Runs(v.ctx, v.caller, model.RunQuery{Instance: instance.ID, Paging: v.paging()})
	if err != nil {
		return err
	}
	revisions, err := v.portal.Revisions(v.ctx, v.caller, instance.ID)
	if err != nil {
		return err
	}
	rows := make([]revisionRow, len(revisions))
	for i, revision := range revisions {
		if rows[i].Revision = revision; i+1 < len(revisions) {
			rows[i].Changes = differences(revisionBefore(revisions[i+1:]), revision, instance.Labels, instance.Order)
		}
	}
	return v.render("history", page{Title: "History of " + instance.Name, Section: "instances", Data: struct {
		instanceView
		Runs      []model.Run
		Pager     pager
		Revisions []revisionRow
	}{instance, runs.Items, v.pager(runs.Next), rows}})
}
