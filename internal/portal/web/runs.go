package web

import (
	"context"
	"fmt"
	"io"

	"github.com/samber/lo"

	"github.com/stackyard-dev/stackyard/internal/portal"
	"github.com/stackyard-dev/stackyard/internal/portal/auth"
	"github.com/stackyard-dev/stackyard/internal/portal/model"
)

var runStatuses = statusOptions(model.RunQueued, model.RunRunning, model.RunPreviewingConsumers, model.RunAwaitingConfirmation, model.RunAwaitingApproval,
	model.RunSucceeded, model.RunFailed, model.RunCancelled, model.RunRejected, model.RunSuperseded)

type runList struct {
	Filter control
	Items  []model.Run
	Pager  pager
}

func (v *visit) listRuns(name, title string, status model.RunStatus) error {
	runs, err := v.portal.Runs(v.ctx, v.caller, model.RunQuery{Status: status, Paging: v.paging()})
	if err != nil {
		return err
	}
	data := runList{v.filter("status", "Status", "Any status", runStatuses), runs.Items, v.pager(runs.Next)}
	return v.render(name, page{Title: title, Section: name, Data: data})
}

func (v *visit) runsPage() error {
	return v.listRuns("runs", "Runs", model.RunStatus(v.value("status")))
}

func (v *visit) approvalsPage() error {
	return v.listRuns("approvals", "Approvals", model.RunAwaitingApproval)
}

type runView struct {
	model.RunDetail
	*progress
	Headline, Verb string
	Stages         []stage
	// Removals counts what a preview would replace or delete.
	Removals int
	// Followers counts the consumers that would follow a preview, and Losing those of them that would lose something.
	Followers, Losing int
	// Unpreviewed counts those whose previews failed.
	Unpreviewed int
	Changed     []difference
	Values      []entry
	Decision    control
	// Notes are its warnings, as text.
	Notes []string
}

// stateOf changes whenever a run's page must be drawn anew.
func stateOf(r model.Run) string {
	return fmt.Sprint(r.Status, " ", r.Phase, " ", r.Stopping, r.Applied)
}

func (v *visit) runPage() error {
	detail, err := v.portal.Run(v.ctx, v.caller, v.id())
	if err != nil {
		return err
	}
	view := runView{RunDetail: detail, progress: newProgress(detail.Run, detail.Steps), Stages: stagesOf(detail), Verb: verbOf(detail)}
	if err := v.eachEvent(view.add); err != nil {
		return err
	}
	view.settle()
	if view.Notes = model.Map(detail.Warnings, model.WarningText); detail.Active() || len(view.Notes) == 0 {
		view.Notes = view.progress.Warnings
	}
	view.Headline = headline(detail)
	for _, step := range detail.Steps {
		if step.Removes() && detail.Status.Waiting() {
			view.Removals++
		}
	}
	if detail.Status.Waiting() {
		view.Followers = lo.CountBy(detail.Consumers, func(c model.Consumer) bool { return c.Own && c.Status == model.ConsumerPreviewed })
		view.Unpreviewed = lo.CountBy(detail.Consumers, func(c model.Consumer) bool { return c.Status == model.ConsumerUnpreviewed })
		view.Losing = lo.CountBy(detail.Consumers, func(c model.Consumer) bool { return c.Own && c.Removes })
	}
	if detail.Kind == model.KindDeploy || detail.Kind == model.KindPreview {
		if view.Values = parameterRows(detail.Asked, detail.Labels, detail.Order); detail.Before != nil {
			view.Changed = differences(*detail.Before, detail.Asked, detail.Labels, detail.Order)
		}
	}
	view.Decision = v.control(control{Name: "comment", Kind: kindText, Label: "Comment", Optional: true})
	p := page{Title: detail.Summary + " · " + detail.Instance, Section: "runs", Data: view}
	if detail.EndedAt.IsZero() || lo.SomeBy(detail.Consumers, func(c model.Consumer) bool { return c.Active }) {
		p.Live = live{Source: runPath(detail.ID), State: stateOf(detail.Run)}
	}
	if detail.Status.Waiting() {
		p.Live.State += fmt.Sprint(" ", len(detail.Displaces))
	} else if detail.Status == model.RunPreviewingConsumers || !detail.EndedAt.IsZero() {
		p.Live.State += " " + digest(fmt.Sprint(model.Map(detail.Consumers, func(c model.Consumer) model.ConsumerStatus { return c.Status })))
	} else if detail.Active() {
		p.Live.Stream = fmt.Sprintf("%s/events?after=%d", runPath(detail.ID), view.last)
	}
	return v.render("run", p)
}

// eachEvent gives the events that the run has so far.
func (v *visit) eachEvent(each func(model.Event)) error {
	for after := int64(0); ; {
		batch, err := v.portal.Events(v.ctx, v.caller, v.id(), after)
		for _, event := range batch.Events {
			each(event)
			after = event.Number
		}
		if err != nil || !batch.More {
			return err
		}
	}
}

func (v *visit) downloadLog() error {
	detail, err := v.portal.Run(v.ctx, v.caller, v.id())
	if err != nil {
		return err
	}
	v.attach(fmt.Sprintf("%s-run-%d.log", detail.Instance, detail.ID), "text/plain; charset=utf-8")
	return v.abort(v.eachEvent(func(event model.Event) {
		if line, is := logLine(event); is {
			_, _ = io.WriteString(v.w, line+"\n")
		}
	}))
}

func (v *visit) confirm() error {
	_, err := v.portal.Confirm(v.ctx, v.caller, v.id(), model.ConfirmRequest{Displace: v.displace()})
	return v.proceed(err, runPath(v.id()), v.runPage)
}

func steerRun(steer func(*portal.Portal, context.Context, *auth.Caller, int64) (model.Run, error)) func(*visit) error {
	return func(v *visit) error {
		_, err := steer(v.portal, v.ctx, v.caller, v.id())
		return v.proceed(err, runPath(v.id()), v.runPage)
	}
}

func decide(decision func(*portal.Portal, context.Context, *auth.Caller, int64, string) (model.Run, error)) func(*visit) error {
	return func(v *visit) error {
		_, err := decision(v.portal, v.ctx, v.caller, v.id(), v.value("comment"))
		return v.proceed(err, runPath(v.id()), v.runPage)
	}
}

type exportView struct {
	Run model.Run
	model.Export
}

func (v *visit) exported() (view exportView, err error) {
	detail, err := v.portal.Run(v.ctx, v.caller, v.id())
	if err == nil {
		view.Run = detail.Run
		view.Export, err = v.portal.Exported(v.ctx, v.caller, v.id())
	}
	return view, err
}

func (v *visit) downloadProject() error {
	export, err := v.exported()
	if err != nil {
		return err
	}
	v.attach(export.Run.Instance+".tar.gz", "application/gzip")
	_, err = v.w.Write(export.Archive)
	return v.abort(err)
}

func (v *visit) passphrasePage() error {
	export, err := v.exported()
	if err != nil {
		return err
	}
	return v.render("export", page{Title: "Export of " + export.Run.Instance, Section: "runs", Data: export})
}
