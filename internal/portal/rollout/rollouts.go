// Package rollout takes a template's instances to one version in waves, and counts the fleet.
package rollout

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/samber/lo"

	"github.com/stackyard-dev/stackyard/internal/portal"
	"github.com/stackyard-dev/stackyard/internal/portal/auth"
	"github.com/stackyard-dev/stackyard/internal/portal/model"
	"github.com/stackyard-dev/stackyard/internal/portal/store"
	"github.com/stackyard-dev/stackyard/internal/run"
)

// Service manages a portal's rollouts. Only administrators may see or control them.
type Service struct {
	portal *portal.Portal
	store  *store.Store
}

// New returns a service that listens to the portal's runs.
func New(p *portal.Portal, db *store.Store) *Service {
	s := &Service{portal: p, store: db}
	p.Listen(s.onRunAtRest)
	return s
}

// Task returns the background task that advances rollouts.
func (s *Service) Task() portal.Task {
	return portal.Task{Name: "advancing rollouts", Interval: 250 * time.Millisecond, Do: s.advance}
}

func viewRollout(ctx context.Context, reader store.Reader, r *store.Rollout) (model.Rollout, error) {
	view := model.Rollout{
		ID: r.ID, Template: r.Template, Target: r.Target, Version: r.Version, Status: r.Status, Trial: r.Trial, Message: r.Message, AskedBy: r.AskedBy,
		CreatedAt: r.CreatedAt.Time(), UpdatedAt: r.UpdatedAt.Time(), Verdicts: map[model.Verdict]int{}, Statuses: map[model.MemberStatus]int{},
	}
	counts, err := reader.CountMembers(ctx, r.ID)
	for _, count := range counts {
		if view.Statuses[count.Status] += count.Count; count.Verdict != "" {
			view.Verdicts[count.Verdict] += count.Count
		}
	}
	return view, err
}

// Rollouts lists the latest rollouts, newest first.
func (s *Service) Rollouts(ctx context.Context, caller *auth.Caller) ([]model.Rollout, error) {
	if err := caller.RequireAdmin("see rollouts"); err != nil {
		return nil, err
	}
	rollouts, err := s.store.Rollouts(ctx, 50)
	views := make([]model.Rollout, len(rollouts))
	for i := 0; i < len(views) && err == nil; i++ {
		views[i], err = viewRollout(ctx, s.store.Reader, &rollouts[i])
	}
	return views, err
}

func findRollout(ctx context.Context, reader store.Reader, caller *auth.Caller, id int64) (*store.Rollout, error) {
	if err := caller.RequireAdmin("see or steer a rollout"); err != nil {
		return nil, err
	}
	rollout, err := store.Get[store.Rollout](ctx, reader, id)
	if errors.Is(err, store.ErrNotFound) {
		return nil, model.NotFound("There is no rollout %d. `stackyard rollout list` shows those that there are.", id)
	}
	return rollout, err
}

// Rollout describes one rollout.
func (s *Service) Rollout(ctx context.Context, caller *auth.Caller, id int64) (detail model.RolloutDetail, err error) {
	rollout, err := findRollout(ctx, s.store.Reader, caller, id)
	if err != nil {
		return detail, err
	}
	if detail.Rollout, err = viewRollout(ctx, s.store.Reader, rollout); err != nil {
		return detail, err
	}
	members, err := s.store.Members(ctx, id, store.EveryRow)
	for i := 0; i < len(members) && err == nil; i++ {
		if members[i].Status != model.MemberDeploying {
			continue
		}
		var r *store.Run
		if r, err = store.Get[store.Run](ctx, s.store.Reader, members[i].DeployRun); err == nil && r.Status == model.RunAwaitingApproval {
			members[i].Message = "Its run is waiting for approval."
		}
	}
	detail.Members = model.Map(members, func(m store.Member) model.RolloutMember {
		return model.RolloutMember{
			Instance: m.Name, InstanceID: m.InstanceID, Target: m.Target, FromVersion: m.FromVersion, Verdict: m.Verdict, Removes: m.Removes(),
			Wave: m.Wave, Canary: m.Canary, Status: m.Status, Message: m.Message, PreviewRun: m.PreviewRun, DeployRun: m.DeployRun,
		}
	})
	if err == nil {
		detail.Removals, err = s.removalsOf(ctx, members)
	}
	return detail, err
}

// removalsOf counts the instances in which each resource would be replaced or deleted.
func (s *Service) removalsOf(ctx context.Context, members []store.Member) ([]model.Removal, error) {
	counts := map[model.Removal]int{}
	for _, member := range lo.Filter(members, func(m store.Member, _ int) bool { return m.Removes() }) {
		report, reportErr := s.store.ReportOf(ctx, member.PreviewRun)
		impacts, err := consumerImpacts(ctx, s.store.Reader, member.PreviewRun)
		if err := errors.Join(reportErr, err); err != nil {
			return nil, err
		}
		found := model.Map(run.RemovingSteps(report.Steps), func(step run.Step) model.Removal {
			return model.Removal{Action: step.Action, Resource: step.Name}
		})
		for _, impact := range impacts {
			for _, step := range impact.removals {
				found = append(found, model.Removal{Action: step.Action, Resource: step.Name, Consumer: impact.template})
			}
		}
		for _, removal := range lo.Uniq(found) {
			counts[removal]++
		}
	}
	removals := lo.MapToSlice(counts, func(removal model.Removal, count int) model.Removal {
		removal.Instances = count
		return removal
	})
	slices.SortFunc(removals, func(a, b model.Removal) int {
		return cmp.Or(b.Instances-a.Instances, cmp.Compare(a.Resource, b.Resource), cmp.Compare(a.Action, b.Action), cmp.Compare(a.Consumer, b.Consumer))
	})
	return removals, nil
}

func audit(ctx context.Context, tx *store.Tx, caller *auth.Caller, done string, r *store.Rollout) error {
	entry := caller.Entry("rollout-"+done, fmt.Sprintf("rollout %d, of %s %s", r.ID, r.Template, r.Version))
	entry.Target = r.Target
	return tx.Audit(ctx, entry)
}

// changeStatus moves a rollout from one of the statuses in from to another, and calls do. done is the verb for messages
// and the audit log, such as "paused".
func (s *Service) changeStatus(ctx context.Context, caller *auth.Caller, id int64, done string, from []model.RolloutStatus, to model.RolloutStatus, do func(*store.Tx, *store.Rollout) error) (view model.Rollout, err error) {
	err = s.portal.Write(ctx, func(tx *store.Tx) error {
		rollout, err := findRollout(ctx, tx.Reader, caller, id)
		if err != nil {
			return err
		}
		if rollout.Trial && to == model.RolloutRunning {
			return model.Conflict("Rollout %d only tries %s, so it cannot be %s. Tag a version, and roll that out.", id, rollout.Version, done)
		} else if !slices.Contains(from, rollout.Status) {
			return model.Conflict("Rollout %d cannot be %s, as it is %s.", id, done, rollout.Status)
		}
		rollout.Status, rollout.Message, rollout.UpdatedAt = to, "", s.store.Now()
		if err := tx.Put(ctx, rollout); err != nil {
			return err
		}
		if err := do(tx, rollout); err != nil {
			return err
		}
		if view, err = viewRollout(ctx, tx.Reader, rollout); err != nil {
			return err
		}
		return audit(ctx, tx, caller, done, rollout)
	})
	return view, err
}

// PauseRollout lets the deployments that are applying finish, and begins no more.
func (s *Service) PauseRollout(ctx context.Context, caller *auth.Caller, id int64) (model.Rollout, error) {
	return s.changeStatus(ctx, caller, id, "paused", []model.RolloutStatus{model.RolloutRunning}, model.RolloutPaused, func(tx *store.Tx, rollout *store.Rollout) error {
		return s.cancelUnappliedRuns(ctx, tx, rollout)
	})
}

// ResumeRollout goes on with a paused or stopped rollout. It tries the instances that failed again, or skips them.
func (s *Service) ResumeRollout(ctx context.Context, caller *auth.Caller, id int64, skipFailed bool) (model.Rollout, error) {
	return s.changeStatus(ctx, caller, id, "resumed", []model.RolloutStatus{model.RolloutPaused, model.RolloutStopped}, model.RolloutRunning, func(tx *store.Tx, _ *store.Rollout) error {
		failed, err := tx.Members(ctx, id, store.EveryRow, model.MemberFailed)
		for i := 0; i < len(failed) && err == nil; i++ {
			if failed[i].Status = model.MemberWaiting; skipFailed {
				failed[i].Status = model.MemberSkipped
			}
			err = tx.Put(ctx, failed[i])
		}
		return err
	})
}

// CancelRollout ends a rollout. The instances that it has upgraded keep the new version.
func (s *Service) CancelRollout(ctx context.Context, caller *auth.Caller, id int64) (model.Rollout, error) {
	return s.changeStatus(ctx, caller, id, "cancelled", model.OpenRollouts, model.RolloutCancelled, func(tx *store.Tx, rollout *store.Rollout) error {
		return s.cancelUnappliedRuns(ctx, tx, rollout)
	})
}
