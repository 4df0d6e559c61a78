package web

import (
	"cmp"
	"fmt"
	"html/template"
	"maps"
	"net/http"
	"slices"
	"time"

	"github.com/samber/lo"

	"github.com/stackyard-dev/stackyard/internal/portal/model"
	"github.com/stackyard-dev/stackyard/internal/run"
)

var instanceStatuses = statusOptions(model.Ready, model.Failed, model.Deploying, model.AwaitingApproval, model.Draft,
	model.Refreshing, model.Destroying, model.Destroyed)

func (v *visit) instancesPage() error {
	query := model.InstanceQuery{
		Search: v.value("search"), Team: v.value("team"), Template: v.value("template"), Target: v.value("target"),
		Version: v.value("version"), Status: v.value("status"), Drifted: v.value("drifted") != "",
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
	Drifted, ExpiresSoon, Deprecated, Stranded                  bool
	Badge, Changed                                              template.HTML
}

func instanceRows(instances []model.Instance, now time.Time) []instanceRow {
	rows := make([]instanceRow, len(instances))
	for n, i := range instances {
		rows[n] = instanceRow{
			Handle: handleOf(i), Name: i.Name, Template: i.Template, Version: i.Version, NewerVersion: i.NewerVersion, Team: i.Team, Target: i.Target,
			Drifted: i.DriftRun != 0, ExpiresSoon: i.ExpiresSoon, Deprecated: i.Deprecated, Stranded: i.Stranded != "",
			Badge: instanceBadge(i), Changed: ago(i.UpdatedAt, now),
		}
	}
	return rows
}

// instanceView is what the tabs of an instance share.
type instanceView struct {
	model.InstanceDetail
	Path, Tab string
	Badge     template.HTML
}

func (v *visit) instance(tab string) (instanceView, error) {
	detail, err := v.portal.Instance(v.ctx, v.caller, v.name())
	return instanceView{detail, pathOf(detail.Instance), tab, instanceBadge(detail.Instance)}, err
}

// entry is an output or a parameter.
type entry struct {
	Key, Label, Value string
	Secret, Hidden    bool
	IsLink            bool
}

// branch is a resource with those inside it.
type branch struct {
	run.Resource
	Children []*branch
}

type overview struct {
	instanceView
	OutputRows, ParameterRows []entry
	Tree                      []*branch
	Failure                   *model.Run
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
	if v.r.Method == http.MethodGet && v.name() == instance.ID && instance.Status != model.Destroyed {
		return v.redirect(instance.Path)
	}
	data := overview{
		instanceView: instance, OutputRows: outputRows(instance.InstanceDetail, revealed), Tree: treeOf(instance.Resources),
		ParameterRows: parameterRows(instance.Parameters, instance.Labels),
		Offered:       slices.ContainsFunc(v.portal.Templates(v.caller, instance.Template), func(t model.Template) bool { return t.Name == instance.Template }),
	}
	if instance.Deployed != nil && instance.Deployed.Number != instance.Requested.Number {
		data.Unmet = differences(*instance.Deployed, instance.Requested, instance.Labels)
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

func outputRows(instance model.InstanceDetail, revealed map[string]any) (rows []entry) {
	for _, key := range slices.Sorted(maps.Keys(instance.Outputs)) {
		value, isRevealed := revealed[key]
		if !isRevealed {
			value = instance.Outputs[key]
		}
		row := entry{Key: key, Label: key, Value: spellValue(value), Secret: slices.Contains(instance.SecretOutputs, key)}
		row.Hidden, row.IsLink = row.Secret && !isRevealed, !row.Secret && isWebAddress(row.Value)
		rows = append(rows, row)
	}
	return rows
}

func parameterRows(parameters, labels map[string]string) (rows []entry) {
	for key, value := range parameters {
		rows = append(rows, entry{Key: key, Label: cmp.Or(labels[key], key), Value: value, Hidden: value == run.SecretText})
	}
	slices.SortFunc(rows, func(a, b entry) int { return cmp.Or(cmp.Compare(a.Label, b.Label), cmp.Compare(a.Key, b.Key)) })
	return rows
}

func treeOf(resources []run.Resource) (roots []*branch) {
	nodes, byURN := make([]*branch, len(resources)), map[string]*branch{}
	for i, resource := range resources {
		nodes[i] = &branch{Resource: resource}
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

// difference is one value in two revisions. Empty text is an absent value.
type difference struct{ Label, Old, New string }

func differences(before, after model.Revision, labels map[string]string) (found []difference) {
	if before.Version != after.Version {
		found = append(found, difference{"Version", before.Version, after.Version})
	}
	for _, row := range parameterRows(lo.Assign(before.Parameters, after.Parameters), labels) {
		if old, now := before.Parameters[row.Key], after.Parameters[row.Key]; old != now {
			found = append(found, difference{row.Label, old, now})
		} else if before.SecretsSetIn[row.Key] != after.SecretsSetIn[row.Key] {
			found = append(found, difference{Label: row.Label, New: "another secret"})
		}
	}
	return found
}

type revisionRow struct {
	model.Revision
	// Changes are from the revision before.
	Changes []difference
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
			rows[i].Changes = differences(revisions[i+1], revision, instance.Labels)
		}
	}
	return v.render("history", page{Title: "History of " + instance.Name, Section: "instances", Data: struct {
		instanceView
		Runs      []model.Run
		Pager     pager
		Revisions []revisionRow
	}{instance, runs.Items, v.pager(runs.Next), rows}})
}
