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

func (req *pageRequest) instancesPage() error {
	query := model.InstanceQuery{
		Search: req.value("search"), Team: req.value("team"), Template: req.value("template"), Target: req.value("target"),
		Version: req.value("version"), Status: model.InstanceStatus(req.value("status")), Needs: model.Attention(req.value("needs")), Drifted: req.value("drifted") != "",
	}
	filtered := query != model.InstanceQuery{}
	query.Paging = req.paging()
	found, err := req.portal.Instances(req.ctx, req.caller, query)
	if err != nil {
		return err
	}
	var templates []string
	for _, offered := range req.portal.Templates(req.caller, "") {
		templates = append(templates, offered.Name)
	}
	filters := []control{req.filter("status", "Status", "Any status", instanceStatuses)}
	if query.Needs != "" {
		filters = append(filters, req.filter("needs", "Needs attention", "Any", attentionOptions))
	}
	offer := func(name, label string, values []string) {
		if len(values) > 1 || req.value(name) != "" {
			filters = append(filters, req.filter(name, label, "Any "+name, optionsOf(values)))
		}
	}
	teams, targets := req.portal.Places(req.caller)
	offer("template", "Template", templates)
	offer("version", "Version", nil)
	offer("team", "Team", teams)
	offer("target", "Target", targets)
	return req.render("instances", page{Title: "Instances", Section: "instances", Data: struct {
		Query    model.InstanceQuery
		Filtered bool
		Filters  []control
		Items    []instanceRow
		Pager    pager
	}{query, filtered, filters, instanceRows(found.Items, req.portal.Now()), req.pager(found.Next)}})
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
			Handle: nameOrID(i), Name: i.Name, Template: i.Template, Version: i.Version, NewerVersion: i.NewerVersion, Team: i.Team, Target: i.Target,
			Deprecated: i.Deprecated, Notes: notesOn(i),
			Badge: badge(i.DisplayStatus()), Changed: ago(i.UpdatedAt, now),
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

// instanceView is the data that all of an instance's tabs need.
type instanceView struct {
	model.InstanceDetail
	Path, Tab string
	Badge     template.HTML
}

func (req *pageRequest) instance(tab string) (instanceView, error) {
	detail, err := req.portal.Instance(req.ctx, req.caller, req.name())
	return instanceView{detail, pathOf(detail.Instance), tab, badge(detail.DisplayStatus())}, err
}

// resourceNode is a resource with its children.
type resourceNode struct {
	run.Resource
	// Page is the path of the resource's page.
	Page     string
	Children []*resourceNode
}

type overview struct {
	instanceView
	OutputRows, ParameterRows []valueRow
	Tree                      []*resourceNode
	Graph                     *graph
	Failure                   *model.Run
	// Expired means that the instance's expiry has passed.
	Expired bool
	// Offered means that the caller can open the page of the instance's template.
	Offered bool
	// Unmet is how the latest request differs from what last succeeded.
	Unmet []difference
}

func (req *pageRequest) instancePage() error { return req.showInstance(nil) }

func (req *pageRequest) reveal() error {
	revealed, err := req.portal.Reveal(req.ctx, req.caller, req.name(), req.r.PostForm.Get("output"))
	if err != nil {
		return err
	}
	return req.showInstance(revealed)
}

func (req *pageRequest) showInstance(revealed map[string]any) error {
	instance, err := req.instance("overview")
	if err != nil {
		return err
	}
	if req.r.Method == http.MethodGet && req.name() == instance.ID && instance.Status != model.InstanceDestroyed {
		return req.redirect(instance.Path)
	}
	data := overview{
		instanceView: instance, OutputRows: outputRows(instance.InstanceDetail, revealed), Tree: treeOf(instance), Graph: graphOf(instance.InstanceDetail),
		ParameterRows: parameterRows(*cmp.Or(instance.Deployed, &instance.Requested), instance.Labels, instance.Order),
		Expired:       instance.ExpiresAt.Before(req.portal.Now()),
		Offered:       slices.ContainsFunc(req.portal.Templates(req.caller, instance.Template), func(t model.Template) bool { return t.Name == instance.Template }),
	}
	if instance.Deployed != nil && instance.Deployed.Number != instance.Requested.Number {
		data.Unmet = differences(*instance.Deployed, instance.Requested, instance.Labels, instance.Order)
	}
	if i := slices.IndexFunc(data.RecentRuns, func(r model.Run) bool { return r.ID == instance.FailedRun }); i >= 0 {
		data.Failure = &data.RecentRuns[i]
	} else if instance.FailedRun != 0 {
		failed, err := req.portal.Run(req.ctx, req.caller, instance.FailedRun)
		if err != nil {
			return err
		}
		data.Failure = &failed.Run
	}
	p := page{Title: instance.Name, Section: "instances", Data: data}
	if len(instance.OpenRuns) > 0 && revealed == nil {
		p.Live = live{Source: instance.Path, State: digest(fmt.Sprint(instance.Status, instance.OpenRuns))}
	}
	return req.render("instance", p)
}

func treeOf(instance instanceView) (roots []*resourceNode) {
	resources := instance.Resources
	nodes, byURN := make([]*resourceNode, len(resources)), map[string]*resourceNode{}
	for i, resource := range resources {
		nodes[i] = &resourceNode{Resource: resource, Page: resourcePath(instance.Path, resource.URN)}
		byURN[resource.URN] = nodes[i]
	}
	// Sort by name, since the state has resources in the order in which they happened to finish.
	slices.SortStableFunc(nodes, func(a, b *resourceNode) int { return cmp.Compare(a.Name, b.Name) })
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
	// Changes are the differences from revisionBefore.
	Changes []difference
}

// revisionBefore picks the revision to compare with: the newest deployed one in earlier, or else the newest.
func revisionBefore(earlier []model.Revision) model.Revision {
	return earlier[max(0, slices.IndexFunc(earlier, func(r model.Revision) bool { return !r.DeployedAt.IsZero() }))]
}

func (req *pageRequest) historyPage() error {
	instance, err := req.instance("history")
	if err != nil {
		return err
	}
	runs, err := req.portal.Runs(req.ctx, req.caller, model.RunQuery{Instance: instance.ID, Paging: req.paging()})
	if err != nil {
		return err
	}
	revisions, err := req.portal.Revisions(req.ctx, req.caller, instance.ID)
	if err != nil {
		return err
	}
	rows := make([]revisionRow, len(revisions))
	for i, revision := range revisions {
		if rows[i].Revision = revision; i+1 < len(revisions) {
			rows[i].Changes = differences(revisionBefore(revisions[i+1:]), revision, instance.Labels, instance.Order)
		}
	}
	return req.render("history", page{Title: "History of " + instance.Name, Section: "instances", Data: struct {
		instanceView
		Runs      []model.Run
		Pager     pager
		Revisions []revisionRow
	}{instance, runs.Items, req.pager(runs.Next), rows}})
}
