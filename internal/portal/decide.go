package portal

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/stackyard-dev/stackyard/internal/portal/auth"
	"github.com/stackyard-dev/stackyard/internal/portal/catalog"
	"github.com/stackyard-dev/stackyard/internal/portal/model"
	"github.com/stackyard-dev/stackyard/internal/portal/store"
)

const maxCommentLength = 2000

func (p *Portal) editRun(ctx context.Context, caller *auth.Caller, id int64, do func(*edit, *store.Run) error) error {
	return p.write(ctx, func(tx *store.Tx) error {
		r, instance, err := visibleRun(ctx, tx.Reader, caller, id)
		if err != nil {
			return err
		}
		return p.editIn(ctx, tx, instance, func(e *edit) error { return do(e, r) })
	})
}

// steer edits a run, and gives it as it then stands.
func (p *Portal) steer(ctx context.Context, caller *auth.Caller, id int64, do func(*edit, *store.Run) error) (view model.Run, err error) {
	err = p.editRun(ctx, caller, id, func(e *edit, r *store.Run) error {
		if err := do(e, r); err != nil {
			return err
		}
		view, _, err = describeRun(ctx, e.tx.Reader, r, e.instance)
		return err
	})
	return view, err
}

// mustSteer checks for the right that asking for the run takes.
func mustSteer(caller *auth.Caller, r *store.Run, instance *store.Instance) error {
	switch {
	case isBeingAdopted(instance):
		return caller.MustAdminister("decide on an adoption")
	case r.Kind == model.KindUnlock, r.Kind == model.KindPreview:
		return caller.MustAdminister("cancel this run")
	case r.Kind == model.KindDestroy:
		return mustDestroy(caller, instance)
	case r.Kind == model.KindExport:
		return caller.Must(catalog.Reveal, instance.Team)
	}
	return mustEdit(caller, instance)
}

func notWaiting(r *store.Run, what string) error {
	message := fmt.Sprintf("Run %d is not waiting for %s: its status is %s.", r.ID, what, r.Status)
	if r.Status == model.Superseded {
		message += " " + r.Message
	}
	return model.Conflict("%s", message)
}

// Confirm lets a previewed run go ahead. It may then replace or delete only what its preview showed.
func (p *Portal) Confirm(ctx context.Context, caller *auth.Caller, id int64) (model.Run, error) {
	return p.steer(ctx, caller, id, func(e *edit, r *store.Run) error {
		if err := mustSteer(caller, r, e.instance); err != nil {
			return err
		}
		if r.Confirmed && r.Previewed && slices.Contains([]string{model.Queued, model.Running, model.AwaitingApproval, model.Succeeded}, r.Status) {
			// A second click.
			return nil
		}
		if r.Status != model.AwaitingConfirmation {
			return notWaiting(r, "confirmation")
		}
		if err := e.mustNotBeEnding(); err != nil {
			return err
		}
		finding, err := findingOf(ctx, e.tx.Reader, id)
		if err != nil {
			return err
		}
		r.Confirmed, r.AskerIDs = true, union(r.AskerIDs, []string{caller.ID})
		if err := e.audit(caller, "asked", id, r.Summary+", as previewed"); err != nil {
			return err
		}
		if r.Kind == model.KindDestroy && e.instance.Attempted == 0 {
			return e.destroyUntouched(r)
		}
		if err := e.commitTo(r); err != nil {
			return err
		}
		return e.advance(r, finding.Steps)
	})
}

// Cancel ends a run. One that is applying first finishes the steps in flight, unless it is already stopping:
// then its runner is killed, and those steps stay pending.
func (p *Portal) Cancel(ctx context.Context, caller *auth.Caller, id int64) (model.Run, error) {
	return p.cancel(ctx, caller, id, true)
}

// CancelGently is a Cancel that never kills, for a button that may be pressed twice.
func (p *Portal) CancelGently(ctx context.Context, caller *auth.Caller, id int64) (model.Run, error) {
	return p.cancel(ctx, caller, id, false)
}

func (p *Portal) cancel(ctx context.Context, caller *auth.Caller, id int64, mayKill bool) (model.Run, error) {
	var doomed string
	view, err := p.steer(ctx, caller, id, func(e *edit, r *store.Run) error {
		if err := mustSteer(caller, r, e.instance); err != nil {
			return err
		}
		isStopping := r.Ending != "" && r.EndedAt == 0
		switch {
		case isStopping && mayKill && r.Handle != "":
			doomed = r.Handle
			return e.audit(caller, "killed", id, r.Summary)
		case isStopping || r.Status == model.Cancelled:
			return nil
		case r.EndedAt != 0:
			return model.Conflict("Run %d has already ended: its status is %s.", id, r.Status)
		}
		if err := e.audit(caller, "cancelled", id, r.Summary); err != nil {
			return err
		}
		return e.stop(r, model.Cancelled, "Cancelled by "+caller.Name+".")
	})
	if err != nil || doomed == "" {
		return view, err
	}
	if err := p.options.Runners.Kill(context.WithoutCancel(ctx), doomed); err != nil {
		p.log.Error("killing a runner", "run", id, "error", err)
		return view, model.Conflict("The runner of run %d could not be ended. Try again, or tell the platform team; the server's log says why.", id)
	}
	return view, nil
}

// Approve lets a run do what its preview showed, and no more.
func (p *Portal) Approve(ctx context.Context, caller *auth.Caller, id int64, comment string) (model.Run, error) {
	return p.decide(ctx, caller, id, "approved", comment, func(e *edit, r *store.Run) error {
		if caller.HadPartIn(r) {
			return model.Forbidden("You had a part in this request, so someone else must approve it.")
		}
		if r.Kind == model.KindDeploy && r.Revision != e.instance.Requested {
			return model.Conflict("A later request has taken the place of run %d. Reject it.", id)
		}
		r.Status = model.Queued
		return e.put(r)
	})
}

// Reject ends a run that waits for approval.
func (p *Portal) Reject(ctx context.Context, caller *auth.Caller, id int64, comment string) (model.Run, error) {
	return p.decide(ctx, caller, id, "rejected", comment, func(e *edit, r *store.Run) error { return e.end(r, model.Rejected, r.Message) })
}

func (p *Portal) decide(ctx context.Context, caller *auth.Caller, id int64, decision, comment string, do func(*edit, *store.Run) error) (model.Run, error) {
	return p.steer(ctx, caller, id, func(e *edit, r *store.Run) error {
		if err := caller.MustDecide(e.cat, e.instance); err != nil {
			return err
		}
		if r.Status != model.AwaitingApproval {
			return notWaiting(r, "approval")
		}
		if utf8.RuneCountInString(comment) > maxCommentLength {
			return model.Invalid("comment", "Keep it to %d characters.", maxCommentLength)
		}
		r.DecidedBy, r.Message = caller.Name, strings.TrimSpace(comment)
		detail := strings.TrimSuffix(fmt.Sprintf("%s (revision %d, asked by %s): %s", r.Summary, r.Revision, r.AskedBy, r.Message), ": ")
		if err := do(e, r); err != nil {
			return err
		}
		if err := e.audit(caller, decision, id, detail); err != nil {
			return err
		}
		return e.notify(catalog.EventApprovalDecided, r, fmt.Sprintf("%s %s: %s", caller.Name, decision, detail))
	})
}
