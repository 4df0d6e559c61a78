package rollout

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/stackyard-dev/stackyard/internal/portal"
	"github.com/stackyard-dev/stackyard/internal/portal/auth"
	"github.com/stackyard-dev/stackyard/internal/portal/model"
	"github.com/stackyard-dev/stackyard/internal/portal/store"
	"github.com/stackyard-dev/stackyard/internal/run"
)

// onRunAtRest is the service's portal.Listener. It updates a member in the transaction in which its run ends or begins to wait.
func (s *Service) onRunAtRest(ctx context.Context, tx *store.Tx, r *store.Run) error {
	if r.RolloutID == 0 {
		return resolveFailedMembers(ctx, tx, r)
	}
	member, memberErr := store.Get[store.Member](ctx, tx.Reader, store.MemberID(r.RolloutID, r.InstanceID))
	rollout, rolloutErr := store.Get[store.Rollout](ctx, tx.Reader, r.RolloutID)
	report, err := tx.ReportOf(ctx, r.ID)
	switch err := errors.Join(memberErr, rolloutErr, err); {
	case err != nil:
		return err
	case r.Kind == model.KindPreview:
		s.recordVerdict(rollout, member, r, report)
		return errors.Join(addConsumersToVerdict(ctx, tx.Reader, member), tx.Put(ctx, member))
	case r.Status == model.RunAwaitingConfirmation:
		return s.portal.Update(ctx, tx, r.InstanceID, func(t *portal.InstanceTx) error { return s.confirm(ctx, tx, t, rollout, member, r, report) })
	case r.EndedAt == 0:
		return nil
	}
	member.Status, member.Message = outcomeOf(r)
	if err := tx.Put(ctx, member); err != nil {
		return err
	}
	switch member.Status {
	case model.MemberRejected:
		return s.stop(ctx, tx, rollout, fmt.Sprintf("%s: %s", member.Name, member.Message))
	case model.MemberFailed:
		return s.stop(ctx, tx, rollout, fmt.Sprintf("Run %d of %s did not succeed: %s", r.ID, member.Name, r.Message))
	}
	return nil
}

// recordVerdict records what a member's preview found.
func (s *Service) recordVerdict(rollout *store.Rollout, member *store.Member, r *store.Run, report *store.Report) {
	member.Status, member.Message, member.Removals = model.MemberWaiting, r.Message, run.RemovalsOf(report.Steps)
	switch {
	case r.Status != model.RunSucceeded:
		member.Status, member.Verdict = model.MemberSkipped, model.VerdictFails
	case s.isDowngrade(rollout, member.FromVersion):
		member.Verdict = model.VerdictDowngrade
	case len(member.Removals) > 0:
		member.Verdict = model.VerdictRemoves
	case len(report.Steps)+len(report.OutputChanges) > 0:
		member.Verdict = model.VerdictUpdates
	default:
		member.Verdict = model.VerdictUnchanged
	}
}

// unpreviewedPrefix starts the message of a run that was cancelled for a removal that the rollout's preview did not show.
// outcomeOf recognises such runs by it.
const unpreviewedPrefix = "It would now "

// confirm confirms a member's previewed deployment, unless the rollout has halted, the instance must be skipped, or the
// preview has new removals.
func (s *Service) confirm(ctx context.Context, tx *store.Tx, t *portal.InstanceTx, rollout *store.Rollout, member *store.Member, r *store.Run, report *store.Report) error {
	if rollout.Status != model.RolloutRunning {
		return t.Stop(r, model.RunCancelled, haltedMessage)
	}
	if why, err := s.whySkip(ctx, tx, t, rollout, member, r.ID); err != nil {
		return err
	} else if why != "" {
		return t.Stop(r, model.RunSuperseded, why)
	}
	for _, step := range run.RemovingSteps(report.Steps) {
		if !slices.Contains(member.Removals, step.URN) {
			return t.Stop(r, model.RunCancelled, fmt.Sprintf(unpreviewedPrefix+"%s %s (%s), which the rollout's preview did not show.", step.Action, step.Name, step.Type))
		}
	}
	return t.Confirm(auth.OnBehalfOf(rollout.AskerID, rollout.AskedBy), r)
}

// outcomeOf says what the end of a member's deployment means for the member.
func outcomeOf(r *store.Run) (_ model.MemberStatus, message string) {
	switch {
	case r.Status == model.RunSucceeded:
		return model.MemberDone, ""
	case r.Status == model.RunRejected:
		return model.MemberRejected, strings.TrimSuffix(fmt.Sprintf("%s rejected run %d: %s", r.DecidedBy, r.ID, r.Comment), ": ")
	case r.Status == model.RunFailed, r.Altered, strings.HasPrefix(r.Message, unpreviewedPrefix):
		return model.MemberFailed, r.Message
	case r.Message == haltedMessage:
		return model.MemberWaiting, ""
	}
	return model.MemberSkipped, r.Message
}

// resolveFailedMembers marks an instance's failed members as done once a person's own run has taken it to their rollout's
// version.
func resolveFailedMembers(ctx context.Context, tx *store.Tx, r *store.Run) error {
	if r.Kind != model.KindDeploy || r.Status != model.RunSucceeded {
		return nil
	}
	failed, err := tx.FailedMembers(ctx, r.InstanceID)
	if err != nil || len(failed) == 0 {
		return err
	}
	instance, err := store.Get[store.Instance](ctx, tx.Reader, r.InstanceID)
	for i := 0; i < len(failed) && err == nil; i++ {
		var rollout *store.Rollout
		if rollout, err = store.Get[store.Rollout](ctx, tx.Reader, failed[i].RolloutID); err == nil && isUpgraded(*instance, rollout) {
			failed[i].Status, failed[i].Message, failed[i].DeployRun = model.MemberDone, "", r.ID
			err = tx.Put(ctx, failed[i])
		}
	}
	return err
}
