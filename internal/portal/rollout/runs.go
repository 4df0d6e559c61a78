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

// runMoved keeps each member in step with its run, in the run's own transaction.
func (s *Service) runMoved(ctx context.Context, tx *store.Tx, r *store.Run) error {
	if r.RolloutID == 0 {
		return mendMembers(ctx, tx, r)
	}
	member, memberErr := store.Get[store.Member](ctx, tx.Reader, store.MemberID(r.RolloutID, r.InstanceID))
	rollout, rolloutErr := store.Get[store.Rollout](ctx, tx.Reader, r.RolloutID)
	report, err := tx.ReportOf(ctx, r.ID)
	switch err := errors.Join(memberErr, rolloutErr, err); {
	case err != nil:
		return err
	case r.Kind == model.KindPreview:
		s.judge(rollout, member, r, report)
		return errors.Join(judgeConsumers(ctx, tx.Reader, member), tx.Put(ctx, member))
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

// judge records what a member's preview found.
func (s *Service) judge(rollout *store.Rollout, member *store.Member, r *store.Run, report *store.Report) {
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

// unforeseen starts the message of a run that its rollout would not confirm.
const unforeseen = "It would now "

// confirm lets a member's deployment go on from its own preview, if that holds no surprise.
func (s *Service) confirm(ctx context.Context, tx *store.Tx, t *portal.InstanceTx, rollout *store.Rollout, member *store.Member, r *store.Run, report *store.Report) error {
	if rollout.Status != model.RolloutRunning {
		return t.Stop(r, model.RunCancelled, recalled)
	}
	if why, err := s.obstacle(ctx, tx, t, rollout, member, r.ID); err != nil {
		return err
	} else if why != "" {
		return t.Stop(r, model.RunSuperseded, why)
	}
	for _, step := range report.Steps {
		if step.Removes() && !slices.Contains(member.Removals, step.URN) {
			return t.Stop(r, model.RunCancelled, fmt.Sprintf(unforeseen+"%s %s (%s), which the rollout's preview did not show.", step.Action, step.Name, step.Type))
		}
	}
	return t.Confirm(auth.Named(rollout.AskerID, rollout.AskedBy), r)
}

// outcomeOf says what the end of a member's deployment means for the member.
func outcomeOf(r *store.Run) (_ model.MemberStatus, message string) {
	switch {
	case r.Status == model.RunSucceeded:
		return model.MemberDone, ""
	case r.Status == model.RunRejected:
		return model.MemberRejected, strings.TrimSuffix(fmt.Sprintf("%s rejected run %d: %s", r.DecidedBy, r.ID, r.Comment), ": ")
	case r.Status == model.RunFailed, r.Altered, strings.HasPrefix(r.Message, unforeseen):
		return model.MemberFailed, r.Message
	case r.Message == recalled:
		return model.MemberWaiting, ""
	}
	return model.MemberSkipped, r.Message
}

// mendMembers follows a person's run. One that takes an instance to the version that a rollout failed to is as good as the rollout's.
func mendMembers(ctx context.Context, tx *store.Tx, r *store.Run) error {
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
