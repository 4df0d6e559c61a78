package rollout

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/samber/lo"

	"github.com/stackyard-dev/stackyard/internal/portal"
	"github.com/stackyard-dev/stackyard/internal/portal/model"
	"github.com/stackyard-dev/stackyard/internal/portal/store"
)

// maxOpenRuns limits the runs that one rollout has open, and so the length of its transactions.
const maxOpenRuns = 50

// advance takes the next action of each active rollout.
// Every replica may call it, since each action is decided again inside its transaction.
func (s *Service) advance(ctx context.Context) error {
	rollouts, err := s.store.Rollouts(ctx, store.EveryRow, model.RolloutPreviewing, model.RolloutRunning)
	for _, rollout := range rollouts {
		// Most calls find nothing to do, so check first without the write lock.
		step, actionErr := s.nextAction(ctx, s.store.Reader, rollout.ID)
		if step != nil {
			actionErr = s.portal.Write(ctx, func(tx *store.Tx) error {
				step, err := s.nextAction(ctx, tx.Reader, rollout.ID)
				if step == nil {
					return err
				}
				return step(tx)
			})
		}
		err = errors.Join(err, actionErr)
	}
	return err
}

// nextAction returns what a rollout can do now: queue runs, stop, or finish. It returns nil if the rollout can only wait.
func (s *Service) nextAction(ctx context.Context, reader store.Reader, id int64) (func(*store.Tx) error, error) {
	rollout, err := store.Get[store.Rollout](ctx, reader, id)
	if err != nil || (rollout.Status != model.RolloutPreviewing && rollout.Status != model.RolloutRunning) {
		return nil, err
	}
	next, then, begin := model.MemberPending, model.RolloutPreviewed, s.previewMember
	if rollout.Trial {
		then = model.RolloutTried
	} else if rollout.Status == model.RolloutRunning {
		next, then, begin = model.MemberWaiting, model.RolloutFinished, s.deployMember
	}
	busy, err := reader.Members(ctx, id, maxOpenRuns, model.MemberPreviewing, model.MemberDeploying)
	if err != nil || len(busy) == maxOpenRuns {
		return nil, err
	}
	due, err := reader.Members(ctx, id, maxOpenRuns-len(busy), next)
	if err != nil {
		return nil, err
	}
	if len(busy)+len(due) == 0 {
		return func(tx *store.Tx) error {
			rollout.Status, rollout.UpdatedAt = then, tx.Now()
			return tx.Put(ctx, rollout)
		}, nil
	}
	if warning := portal.Deprecation(s.portal.Catalog(), rollout.Template, rollout.Version); warning != "" && rollout.Status == model.RolloutRunning {
		return func(tx *store.Tx) error { return s.stop(ctx, tx, rollout, warning) }, nil
	}
	if due, err = dueNow(ctx, reader, rollout, busy, due); err != nil || len(due) == 0 {
		return nil, err
	}
	return func(tx *store.Tx) error {
		for _, member := range due {
			if err := s.portal.Update(ctx, tx, member.InstanceID, func(t *portal.InstanceTx) error { return begin(ctx, tx, t, rollout, &member) }); err != nil {
				return err
			}
			if err := tx.Put(ctx, member); err != nil {
				return err
			}
		}
		return nil
	}, nil
}

// dueNow returns the members of due that may start now: those of the earliest wave.
// If too few of their target's canaries have deployed, it returns only new canaries.
func dueNow(ctx context.Context, reader store.Reader, rollout *store.Rollout, busy, due []store.Member) ([]store.Member, error) {
	wave := slices.MinFunc(slices.Concat(busy, due), func(a, b store.Member) int { return a.Wave - b.Wave }).Wave
	due = slices.DeleteFunc(due, func(m store.Member) bool { return m.Wave != wave })
	isCanary := func(m store.Member) bool { return m.Canary }
	if len(due) == 0 || rollout.Status != model.RolloutRunning {
		return due, nil
	} else if slices.ContainsFunc(slices.Concat(busy, due), isCanary) {
		return lo.Filter(due, func(m store.Member, _ int) bool { return m.Canary }), nil
	}
	canaries, err := reader.Canaries(ctx, rollout.ID, due[0].Target)
	if promoted := promoteCanaries(due, canaries, rollout.Canary); len(promoted) > 0 {
		return promoted, err
	}
	return due, err
}

// stop halts a running rollout, until someone resumes it.
func (s *Service) stop(ctx context.Context, tx *store.Tx, rollout *store.Rollout, why string) error {
	if rollout.Status != model.RolloutRunning {
		return nil
	}
	rollout.Status, rollout.Message, rollout.UpdatedAt = model.RolloutStopped, why, tx.Now()
	if err := tx.Put(ctx, rollout); err != nil {
		return err
	}
	return s.cancelUnappliedRuns(ctx, tx, rollout)
}

// haltedMessage is the message of a run that was cancelled because its rollout halted. outcomeOf recognises it, so that
// the member is tried again on resuming.
const haltedMessage = "Its rollout halted before this began."

// cancelUnappliedRuns cancels a rollout's open runs that have not begun to apply.
func (s *Service) cancelUnappliedRuns(ctx context.Context, tx *store.Tx, rollout *store.Rollout) error {
	busy, err := tx.Members(ctx, rollout.ID, store.EveryRow, model.MemberPreviewing, model.MemberDeploying)
	for i := 0; i < len(busy) && err == nil; i++ {
		var r *store.Run
		if r, err = store.Get[store.Run](ctx, tx.Reader, cmp.Or(busy[i].DeployRun, busy[i].PreviewRun)); err == nil && r.EndedAt == 0 && r.Ending == "" && !r.HasApplied() {
			err = s.portal.Update(ctx, tx, r.InstanceID, func(t *portal.InstanceTx) error { return t.Stop(r, model.RunCancelled, haltedMessage) })
		}
	}
	return err
}
