package web

import (
	"cmp"
	"errors"
	"slices"
	"strconv"
	"strings"

	"github.com/stackyard-dev/stackyard/internal/portal/model"
	"github.com/stackyard-dev/stackyard/internal/portal/stream"
	"github.com/stackyard-dev/stackyard/internal/run"
)

const (
	// maxLogLines is how many lines of a log a run's page shows. The download has them all.
	maxLogLines = 2000
)

// stepState is how far a step has come. It is empty in a preview.
type stepState string

const (
	stepWaiting stepState = "waiting"
	stepRunning stepState = "running"
	stepDone    stepState = "done"
	stepFailed  stepState = "failed"
	stepNotDone stepState = "not-done"
	// stepInterrupted means that the step began, and no event says how it ended.
	stepInterrupted stepState = "interrupted"
)

// stepRow is what happens to one resource.
type stepRow struct {
	run.Step
	// Words is the action, as the page shows it.
	Words  string
	State  stepState
	Errors []string
}

// Anchor lets the script find the row again.
func (s stepRow) Anchor() string { return "step-" + digest(s.URN) }

// Within returns the name of the resource's parent, which tells resources of the same name apart.
func (s stepRow) Within() string {
	const nameField = 3
	if fields := strings.SplitN(s.Parent, "::", nameField+1); len(fields) > nameField && fields[2] != "pulumi:pulumi:Stack" {
		return fields[nameField]
	}
	return ""
}

// progress is a run's log and the state of each of its steps, built from its events.
type progress struct {
	of    model.Run
	byURN map[string]*stepRow
	// errors are kept by URN, since one may arrive before its resource has a row.
	errors map[string][]string
	last   int64

	Rows            []*stepRow
	Lines, Warnings []string
	Cut             bool
	// Activity is nil until an event says what the run is busy with, or that it no longer is.
	Activity *string
}

func newProgress(r model.Run, steps []run.Step) *progress {
	p := &progress{of: r, byURN: map[string]*stepRow{}, errors: map[string][]string{}}
	for _, step := range steps {
		row := p.row(step)
		if p.isApplying() && !r.Active() {
			row.State = stepDone
		}
	}
	return p
}

func (p *progress) isApplying() bool {
	return p.of.Kind.ChangesResources() && p.of.Applied
}

func (p *progress) row(step run.Step) *stepRow {
	row := p.byURN[step.URN]
	if row == nil {
		row = &stepRow{Step: step, Words: capital(step.Action)}
		if p.of.Kind.ReadsResources() {
			row.Words = capital(cmp.Or(foundTense[step.Action], step.Action))
		}
		if p.isApplying() {
			row.State = stepWaiting
		}
		p.byURN[step.URN], p.Rows = row, append(p.Rows, row)
	}
	return row
}

func logLine(event model.Event) (string, bool) {
	return strings.TrimRight(event.Text, "\r\n"), event.Kind == run.Text
}

func (p *progress) add(event model.Event) {
	p.last = event.Number
	if line, is := logLine(event); is {
		if p.Lines = append(p.Lines, line); len(p.Lines) > maxLogLines {
			p.Lines, p.Cut = p.Lines[1:], true
		}
		return
	}
	if event.Kind == run.Activity {
		p.Activity = &event.Text
		return
	}
	if event.Kind == run.Diagnostic {
		const maxShown = 20
		if text := strings.TrimSpace(event.Text); event.Severity == "error" && len(p.errors[event.URN]) < maxShown {
			p.errors[event.URN] = append(p.errors[event.URN], text)
		} else if event.Severity == "warning" && len(p.Warnings) < maxShown && !slices.Contains(p.Warnings, text) {
			p.Warnings = append(p.Warnings, text)
		}
		return
	}
	// Once a preview or a check has finished, its stored steps are complete.
	// Ignore its events, which may be from an earlier try.
	if p.of.Status.Waiting() || (p.of.Kind.ReadsResources() && p.of.Status == model.RunSucceeded) {
		return
	}
	row := p.row(run.Step{Resource: run.Resource{URN: event.URN, Type: event.Type, Name: event.Name}, Action: event.Step})
	switch {
	case event.Kind == run.StepFailed:
		row.State = stepFailed
	case event.Planned || !p.isApplying():
	case event.Kind == run.StepStarted:
		row.State = stepRunning
	default:
		row.State = stepDone
	}
}

// finish completes the rows. Call it after the last event has been added.
func (p *progress) finish() {
	for _, row := range p.Rows {
		if row.Errors = p.errors[row.URN]; !p.of.Active() && row.State == stepWaiting {
			row.State = stepNotDone
		} else if !p.of.Active() && row.State == stepRunning {
			row.State = stepInterrupted
		}
	}
	if p.of.Status == model.RunSucceeded {
		// A preview may expect a change that turns out not to be needed.
		p.Rows = slices.DeleteFunc(p.Rows, func(row *stepRow) bool { return row.State == stepNotDone || row.State == stepInterrupted })
	}
	if !p.isApplying() && !p.of.Active() {
		slices.SortStableFunc(p.Rows, func(a, b *stepRow) int { return slices.Index(actions, a.Action) - slices.Index(actions, b.Action) })
	}
}

// streamMessage is one message of a run's event stream.
type streamMessage struct {
	State    string   `json:"state"`
	Lines    []string `json:"lines,omitempty"`
	Activity *string  `json:"activity,omitempty"`
	// Rows is HTML, whose elements replace those with the same IDs.
	Rows string `json:"rows,omitempty"`
}

func streamMessageOf(batch model.Progress) (streamMessage, error) {
	p := newProgress(batch.Run, nil)
	var lines []string
	for _, event := range batch.Events {
		if line, is := logLine(event); is {
			lines = append(lines, line)
		} else {
			p.add(event)
		}
	}
	var rows strings.Builder
	err := parts().ExecuteTemplate(&rows, "steps", p.Rows)
	return streamMessage{State: stateOf(batch.Run), Lines: lines, Activity: p.Activity, Rows: strings.TrimSpace(rows.String())}, err
}

// streamRun sends a run's progress as server-sent events. Their IDs let a browser resume at any replica.
func (req *pageRequest) streamRun() error {
	after, err := strconv.ParseInt(cmp.Or(req.r.Header.Get("Last-Event-ID"), req.value("after"), "0"), 10, 64)
	if err != nil {
		return model.Invalid("after", "Give the ID of an event.")
	}
	out := stream.New(req.w, stream.Events)
	defer out.Close()
	err = req.portal.Watch(req.ctx, req.caller, req.id(), after, func(batch model.Progress) error {
		message, err := streamMessageOf(batch)
		if err != nil {
			return err
		}
		if n := len(batch.Events); n > 0 {
			after = batch.Events[n-1].Number
		}
		return out.Event(after, message)
	})
	if !out.Close() {
		return err
	}
	if _, isRefusal := errors.AsType[*model.Error](err); err != nil && !isRefusal {
		req.logError(err)
	}
	return nil
}
