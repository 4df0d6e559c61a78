package portal

import (
	"context"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/stackyard-dev/stackyard/internal/portal/auth"
	"github.com/stackyard-dev/stackyard/internal/portal/catalog"
	"github.com/stackyard-dev/stackyard/internal/portal/model"
	"github.com/stackyard-dev/stackyard/internal/portal/store"
)

const maxCommentLength = 2000

func (p *Portal) updateRun(ctx context.Context, caller *auth.Caller, id int64, do func(*InstanceTx, *store.Run) error) error {
	return p.Write(ctx, func(tx *store.Tx) error {
		r, instance, err := findVisibleRun(ctx, tx.Reader, caller, id)
		if err != nil {
			return err
		}
		return p.update(ctx, tx, instance, func(t *InstanceTx) error { return do(t, r) })
	})
}

// updateAndViewRun changes a run in a transaction, and returns the run as it is afterwards.
func (p *Portal) updateAndViewRun(ctx context.Context, caller *auth.Caller, id int64, do func(*InstanceTx, *store.Run) error) (model.Run, error) {
	if err := p.updateRun(ctx, caller, id, do); err != nil {
		return model.Run{}, err
	}
	return viewVisibleRun(ctx, p.store.Reader, caller, id)
}

// checkMayControlRun checks that the caller may confirm or cancel a run. That takes the same right as requesting it.
func checkMayControlRun(caller *auth.Caller, r *store.Run, instance *store.Instance) error {
	switch {
	case isBeingAdopted(instance):
		return caller.RequireAdmin("decide on an adoption")
	case r.Kind == model.KindUnlock, r.Kind == model.KindRepair, r.Kind == model.KindPreview:
		return caller.RequireAdmin("decide on this run")
	case r.Kind == model.KindDestroy:
		return checkMayDestroy(caller, instance)
	case len(r.Terms.Replace) > 0 && !caller.May(catalog.Destroy, instance.Team):
		return caller.Require(catalog.Destroy, instance.Team)
	case r.Kind == model.KindExport:
		return caller.Require(catalog.Reveal, instance.Team)
	}
	return checkMayEdit(caller, instance)
}

func notWaiting(r *store.Run, what string) error {
	message := fmt.Sprintf("Run %d is not waiting for %s: its status is %s.", r.ID, what, r.Status)
	if r.Status == model.RunSuperseded {
		message += " " + r.Message
	}
	return model.Conflict("%s", message)
}

// Confirm lets a previewed run go ahead. It may then replace or delete only what its preview showed.
func (p *Portal) Confirm(ctx context.Context, caller *auth.Caller, id int64, request model.ConfirmRequest) (model.Run, error) {
	return p.updateAndViewRun(ctx, caller, id, func(t *InstanceTx, r *store.Run) error {
		if err := checkMayControlRun(caller, r, t.instance); err != nil {
			return err
		}
		if r.Confirmed && (r.Previewed || r.Kind == model.KindRepair) && (r.EndedAt == 0 || r.Status == model.RunSucceeded) {
			// The run is already confirmed, as after a double click.
			return nil
		}
		if r.Kind == model.KindRepair && r.Status == model.RunAwaitingConfirmation {
			return t.confirmRepair(caller, r)
		} else if r.Kind == model.KindDeploy {
			if err := t.checkMayChangeImports(caller, r.Revision); err != nil {
				return err
			}
		}
		r.Terms.Displace = append(r.Terms.Displace, request.Displace...)
		return t.Confirm(caller, r)
	})
}

// Confirm is Portal.Confirm for a caller whose right has been checked.
func (t *InstanceTx) Confirm(caller *auth.Caller, r *store.Run) error {
	if r.Status != model.RunAwaitingConfirmation {
		return notWaiting(r, "confirmation")
	}
	if err := t.checkNotBeingDestroyed(); err != nil {
		return err
	}
	displaced, err := t.unagreedDisplacements(r)
	if err != nil {
		return err
	} else if len(displaced) > 0 {
		other := displaced[0]
		return model.Conflict("This would take the place of run %d, by %s, which is %s: %s. Let that be decided first, or confirm again and agree to displace it.",
			other.ID, other.AskedBy, strings.ReplaceAll(string(other.Status), "-", " "), other.Summary)
	}
	report, err := t.tx.ReportOf(t.ctx, r.ID)
	if err != nil {
		return err
	}
	if err := t.checkProtectionAndLinks(r, report); err != nil {
		return err
	}
	title, err := t.fullTitle(r, report.Steps)
	if err != nil {
		return err
	}
	followers, err := t.agreeToEffects(r)
	if err != nil {
		return err
	}
	r.Confirmed, r.AskerIDs = true, union(r.AskerIDs, []string{caller.ID})
	if err := t.audit(caller, "asked", r.ID, title+followers+", as previewed"); err != nil {
		return err
	}
	return t.afterConfirmation(r, report.Steps)
}

// Approve lets a run do what its preview showed, and no more.
func (p *Portal) Approve(ctx context.Context, caller *auth.Caller, id int64, comment string) (model.Run, error) {
	return p.decide(ctx, caller, id, queueApply, comment)
}

// Reject ends a run that waits for approval.
func (p *Portal) Reject(ctx context.Context, caller *auth.Caller, id int64, comment string) (model.Run, error) {
	return p.decide(ctx, caller, id, reject, comment)
}

func (p *Portal) decide(ctx context.Context, caller *auth.Caller, id int64, decision transition, comment string) (model.Run, error) {
	return p.updateAndViewRun(ctx, caller, id, func(t *InstanceTx, r *store.Run) error {
		switch err := caller.RequireApprover(t.cat, t.instance); {
		case err != nil:
			return err
		case r.DecidedBy == caller.Name && (r.Status == model.RunRejected) == (decision == reject):
			// The caller has already made this decision, as after a double click.
			return nil
		case r.Status != model.RunAwaitingApproval:
			return notWaiting(r, "approval")
		case decision == queueApply && caller.HadPartIn(r):
			return model.Forbidden("You had a part in this request, so someone else must approve it.")
		case utf8.RuneCountInString(comment) > maxCommentLength:
			return model.Invalid("comment", "Keep it to %d characters.", maxCommentLength)
		}
		return t.decide(caller, r, decision, strings.TrimSpace(comment))
	})
}

func (t *InstanceTx) decide(caller *auth.Caller, r *store.Run, decision transition, comment string) error {
	report, err := t.tx.ReportOf(t.ctx, r.ID)
	if err != nil {
		return err
	}
	title, err := t.fullTitle(r, report.Steps)
	if err != nil {
		return err
	}
	r.DecidedBy, r.Comment, r.Message = caller.Name, comment, comment
	action, detail := "approved", strings.TrimSuffix(fmt.Sprintf("%s, asked by %s: %s", title, r.AskedBy, comment), ": ")
	if decision == reject {
		action, err = "rejected", t.end(r, reject, comment)
	} else {
		err = t.transitionAndSupersede(r, queueApply)
	}
	if err != nil {
		return err
	}
	if err := t.audit(caller, action, r.ID, detail); err != nil {
		return err
	}
	return t.notify(catalog.EventApprovalDecided, r, fmt.Sprintf("%s %s: %s", caller.Name, action, detail))
}
