package web

import (
	"context"
	"fmt"
	"io"

	"github.com/samber/lo"

	"github.com/stackyard-dev/stackyard/internal/portal"
	"github.com/stackyard-dev/stackyard/internal/portal/auth"
	"github.com/stackyard-dev/stackyard/internal/portal/model"
	"github.com/stackyard-dev/stackyard/internal/run"
)

var runStatuses = statusOptions(model.RunQueued, model.RunRunning, model.RunPreviewingConsumers, model.RunAwaitingConfirmation, model.RunAwaitingApproval,
	model.RunSucceeded, model.RunFailed, model.RunCancelled, model.RunRejected, model.RunSuperseded)

type runList struct {
	Filter control
	Items  []model.Run
	Pager  pager
}

func (req *pageRequest) listRuns(name, title string, status model.RunStatus) error {
	runs, err := req.portal.Runs(req.ctx, req.caller, model.RunQuery{Status: status, Paging: req.paging()})
	if err != nil {
		return err
	}
	data := runList{req.filter("status", "Status", "Any status", runStatuses), runs.Items, req.pager(runs.Next)}
	return req.render(name, page{Title: title, Section: name, Data: data})
}

func (req *pageRequest) runsPage() error {
	return req.listRuns("runs", "Runs", model.RunStatus(req.value("status")))
}

func (req *pageRequest) approvalsPage() error {
	return req.listRuns("approvals", "Approvals", model.RunAwaitingApproval)
}

type runView struct {
	model.RunDetail
	*progress
	Headline, Verb string
	Stages         []stage
	// Removals counts what a preview would replace or delete.
	Removals int
	// Followers counts the consumers that would follow this run, and Losing those of them that have removals.
	Followers, Losing int
	// Unpreviewed counts the consumers whose previews failed.
	Unpreviewed int
	Changed     []difference
	Values      []valueRow
	Decision    control
	// Notes are the run's warnings, as text.
	Notes []string
}

// stateOf returns text that changes whenever a run's page must be drawn again.
func stateOf(r model.Run) string {
	return fmt.Sprint(r.Status, " ", r.Phase, " ", r.Stopping, r.Applied)
}

func (req *pageRequest) runPage() error {
	detail, err := req.portal.Run(req.ctx, req.caller, req.id())
	if err != nil {
		return err
	}
	view := runView{RunDetail: detail, progress: newProgress(detail.Run, detail.Steps), Stages: stagesOf(detail), Verb: verbOf(detail)}
	if err := req.eachEvent(view.add); err != nil {
		return err
	}
	view.finish()
	if view.Notes = model.Map(detail.Warnings, model.WarningText); detail.Active() || len(view.Notes) == 0 {
		view.Notes = view.progress.Warnings
	}
	view.Headline = headline(detail)
	if detail.Status.Waiting() {
		view.Removals = len(run.RemovingSteps(detail.Steps))
		view.Followers = lo.CountBy(detail.Consumers, func(c model.Consumer) bool { return c.Own && c.Status == model.ConsumerPreviewed })
		view.Unpreviewed = lo.CountBy(detail.Consumers, func(c model.Consumer) bool { return c.Status == model.ConsumerUnpreviewed })
		view.Losing = lo.CountBy(detail.Consumers, func(c model.Consumer) bool { return c.Own && c.Removes })
	}
	if detail.Kind == model.KindDeploy || detail.Kind == model.KindPreview {
		if view.Values = parameterRows(detail.Asked, detail.Labels, detail.Order); detail.Before != nil {
			view.Changed = differences(*detail.Before, detail.Asked, detail.Labels, detail.Order)
		}
	}
	view.Decision = req.control(control{Name: "comment", Kind: kindText, Label: "Comment", Optional: true})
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
	return req.render("run", p)
}

// eachEvent gives the events that the run has so far.
func (req *pageRequest) eachEvent(each func(model.Event)) error {
	for after := int64(0); ; {
		batch, err := req.portal.Events(req.ctx, req.caller, req.id(), after)
		for _, event := range batch.Events {
			each(event)
			after = event.Number
		}
		if err != nil || !batch.More {
			return err
		}
	}
}

func (req *pageRequest) downloadLog() error {
	detail, err := req.portal.Run(req.ctx, req.caller, req.id())
	if err != nil {
		return err
	}
	req.attach(fmt.Sprintf("%s-run-%d.log", detail.Instance, detail.ID), "text/plain; charset=utf-8")
	return req.abort(req.eachEvent(func(event model.Event) {
		if line, is := logLine(event); is {
			_, _ = io.WriteString(req.w, line+"\n")
		}
	}))
}

func (req *pageRequest) confirm() error {
	_, err := req.portal.Confirm(req.ctx, req.caller, req.id(), model.ConfirmRequest{Displace: req.displace()})
	return req.redirectOrShowAgain(err, runPath(req.id()), req.runPage)
}

func runAction(action func(*portal.Portal, context.Context, *auth.Caller, int64) (model.Run, error)) func(*pageRequest) error {
	return func(req *pageRequest) error {
		_, err := action(req.portal, req.ctx, req.caller, req.id())
		return req.redirectOrShowAgain(err, runPath(req.id()), req.runPage)
	}
}

func decide(decision func(*portal.Portal, context.Context, *auth.Caller, int64, string) (model.Run, error)) func(*pageRequest) error {
	return func(req *pageRequest) error {
		_, err := decision(req.portal, req.ctx, req.caller, req.id(), req.value("comment"))
		return req.redirectOrShowAgain(err, runPath(req.id()), req.runPage)
	}
}

type exportView struct {
	Run model.Run
	model.Export
}

func (req *pageRequest) exported() (view exportView, err error) {
	detail, err := req.portal.Run(req.ctx, req.caller, req.id())
	if err == nil {
		view.Run = detail.Run
		view.Export, err = req.portal.Exported(req.ctx, req.caller, req.id())
	}
	return view, err
}

func (req *pageRequest) downloadProject() error {
	export, err := req.exported()
	if err != nil {
		return err
	}
	req.attach(export.Run.Instance+".tar.gz", "application/gzip")
	_, err = req.w.Write(export.Archive)
	return req.abort(err)
}

func (req *pageRequest) passphrasePage() error {
	export, err := req.exported()
	if err != nil {
		return err
	}
	return req.render("export", page{Title: "Export of " + export.Run.Instance, Section: "runs", Data: export})
}
