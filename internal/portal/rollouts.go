package portal

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/stackyard-dev/stackyard/internal/portal/auth"
	"github.com/stackyard-dev/stackyard/internal/portal/model"
	"github.com/stackyard-dev/stackyard/internal/portal/store"
)

const (
	canaryDefault   = 1
	waveSizeDefault = 10
	everyRow        = math.MaxInt32
)

var openRollouts = []string{model.Previewing, model.Previewed, model.Running, model.Paused, model.Stopped}

func viewRollout(ctx context.Context, reader store.Reader, r *store.Rollout) (model.Rollout, error) {
	view := model.Rollout{
		ID: r.ID, Template: r.Template, Target: r.Target, Version: r.Version, Status: r.Status, Message: r.Message, AskedBy: r.AskedBy,
		CreatedAt: r.CreatedAt.Time(), UpdatedAt: r.UpdatedAt.Time(), Verdicts: map[string]int{}, Statuses: map[string]int{},
	}
	tallies, err := reader.Tallies(ctx, r.ID)
	for _, tally := range tallies {
		if view.Statuses[tally.Status] += tally.Count; tally.Verdict != "" {
			view.Verdicts[tally.Verdict] += tally.Count
		}
	}
	return view, err
}

// Rollouts lists the latest, newest first.
func (p *Portal) Rollouts(ctx context.Context, caller *auth.Caller) ([]model.Rollout, error) {
	if err := caller.MustAdminister("see rollouts"); err != nil {
		return nil, err
	}
	rollouts, err := p.store.Rollouts(ctx, 50)
	views := make([]model.Rollout, len(rollouts))
	for i := 0; i < len(views) && err == nil; i++ {
		views[i], err = viewRollout(ctx, p.store.Reader, &rollouts[i])
	}
	return views, err
}

func findRollout(ctx context.Context, reader store.Reader, caller *auth.Caller, id int64) (*store.Rollout, error) {
	if err := caller.MustAdminister("see or steer a rollout"); err != nil {
		return nil, err
	}
	rollout, err := store.Get[store.Rollout](ctx, reader, id)
	if errors.Is(err, store.ErrNotFound) {
		return nil, model.NotFound("There is no rollout %d. `stackyard rollout list` shows those that there are.", id)
	}
	return rollout, err
}

// Rollout describes one rollout.
func (p *Portal) Rollout(ctx context.Context, caller *auth.Caller, id int64) (detail model.RolloutDetail, err error) {
	rollout, err := findRollout(ctx, p.store.Reader, caller, id)
	if err != nil {
		return detail, err
	}
	if detail.Rollout, err = viewRollout(ctx, p.store.Reader, rollout); err != nil {
		return detail, err
	}
	members, err := p.store.Members(ctx, id, everyRow)
	for i := 0; i < len(members) && err == nil; i++ {
		if members[i].Status != model.Deploying {
			continue
		}
		var r *store.Run
		if r, err = store.Get[store.Run](ctx, p.store.Reader, members[i].DeployRun); err == nil && r.Status == model.AwaitingApproval {
			members[i].Message = "Its run is waiting for approval."
		}
	}
	detail.Members = model.Map(members, func(m store.Member) model.RolloutMember {
		return model.RolloutMember{
			Instance: m.Name, FromVersion: m.FromVersion, Verdict: m.Verdict, Wave: m.Wave, Status: m.Status, Message: m.Message, PreviewRun: m.PreviewRun, DeployRun: m.DeployRun,
		}
	})
	return detail, err
}

// PreviewRollout begins a rollout's previews. Nothing changes until it is started.
func (p *Portal) PreviewRollout(ctx context.Context, caller *auth.Caller, request model.RolloutRequest) (view model.Rollout, err error) {
	if err := caller.MustAdminister("roll a version out"); err != nil {
		return view, err
	}
	template, err := p.offered(ctx, caller, request.Template, cmp.Or(request.Version, model.Latest))
	if err != nil {
		return view, err
	}
	if request.Target != "" && p.catalog().Target(request.Target) == nil {
		return view, model.Invalid("target", "The catalog has no target %q.", request.Target)
	}
	version, err := findOrderable(caller, template, request.Version)
	if err != nil {
		return view, err
	}
	rollout := &store.Rollout{
		Template: template.Name, Target: request.Target, Version: version.Name, Status: model.Previewing,
		AskedBy: caller.Name, AskerID: caller.ID, CreatedAt: p.store.Now(), UpdatedAt: p.store.Now(),
	}
	if rollout.ReleaseID, err = p.keepRelease(ctx, caller, template, version); err != nil {
		return view, err
	}
	err = p.write(ctx, func(tx *store.Tx) error {
		if err := enrol(ctx, tx, rollout); err != nil {
			return err
		}
		if view, err = viewRollout(ctx, tx.Reader, rollout); err != nil {
			return err
		}
		return tx.Audit(ctx, caller.Entry("rollout-previewed", describeRollout(rollout)))
	})
	return view, err
}

func describeRollout(r *store.Rollout) string {
	return fmt.Sprintf("rollout %d, of %s %s", r.ID, r.Template, r.Version)
}

// enrol stores a new rollout with its members, in place of any over the same instances that was never started.
func enrol(ctx context.Context, tx *store.Tx, rollout *store.Rollout) error {
	open, err := tx.Rollouts(ctx, everyRow, openRollouts...)
	if err != nil {
		return err
	}
	if rollout.ID, err = tx.NextID(ctx, rollout); err != nil {
		return err
	}
	for _, other := range open {
		if other.Template != rollout.Template || (other.Target != rollout.Target && other.Target != "" && rollout.Target != "") {
			continue
		}
		if other.Status != model.Previewed {
			return model.Conflict("Rollout %d of %s is %s. Let it finish, or cancel it, first.", other.ID, other.Template, other.Status)
		}
		other.Status, other.Message = model.Cancelled, fmt.Sprintf("Rollout %d took its place.", rollout.ID)
		if err := tx.Put(ctx, other); err != nil {
			return err
		}
	}
	instances, err := tx.Instances(ctx, store.InstanceFilter{Scope: store.Scope{All: true}, Template: rollout.Template, Target: rollout.Target}, everyRow)
	if err != nil {
		return err
	}
	records := []store.Record{rollout}
	for _, i := range instances {
		if i.Deployed != 0 && i.Version != rollout.Version {
			records = append(records, store.Member{
				ID: store.MemberID(rollout.ID, i.ID), RolloutID: rollout.ID, InstanceID: i.ID, Name: i.Name, FromVersion: i.Version, Status: model.Pending,
			})
		}
	}
	if len(records) == 1 {
		return model.Conflict("No deployed instance of %s is on another version than %s, so there is nothing to roll out.", rollout.Template, rollout.Version)
	}
	return tx.Put(ctx, records...)
}

// steerRollout moves a rollout from one of some statuses to another.
func (p *Portal) steerRollout(ctx context.Context, caller *auth.Caller, id int64, done string, from []string, to string, do func(*store.Tx, *store.Rollout) error) (view model.Rollout, err error) {
	err = p.write(ctx, func(tx *store.Tx) error {
		rollout, err := findRollout(ctx, tx.Reader, caller, id)
		if err != nil {
			return err
		}
		if !slices.Contains(from, rollout.Status) {
			return model.Conflict("Rollout %d cannot be %s, as it is %s.", id, done, rollout.Status)
		}
		rollout.Status, rollout.Message, rollout.UpdatedAt = to, "", p.store.Now()
		if err := tx.Put(ctx, rollout); err != nil {
			return err
		}
		if err := do(tx, rollout); err != nil {
			return err
		}
		if view, err = viewRollout(ctx, tx.Reader, rollout); err != nil {
			return err
		}
		return tx.Audit(ctx, caller.Entry("rollout-"+done, describeRollout(rollout)))
	})
	return view, err
}

// StartRollout deploys a canary and then waves. It skips the instances that need input or whose previews failed.
func (p *Portal) StartRollout(ctx context.Context, caller *auth.Caller, id int64, plan model.WavePlan) (model.Rollout, error) {
	return p.steerRollout(ctx, caller, id, "started", []string{model.Previewed}, model.Running, func(tx *store.Tx, rollout *store.Rollout) error {
		if plan.Canary < 0 {
			return model.Invalid("canary", "Give a number of at least 1.")
		} else if plan.WaveSize < 0 {
			return model.Invalid("waveSize", "Give a number of at least 1.")
		}
		members, err := tx.Members(ctx, id, everyRow, model.Waiting)
		if err != nil {
			return err
		}
		// A canary that changes nothing would prove nothing, and one that loses something would be no place to learn.
		order := []string{model.VerdictUpdates, model.VerdictUnchanged, model.VerdictRemoves}
		slices.SortStableFunc(members, func(a, b store.Member) int { return slices.Index(order, a.Verdict) - slices.Index(order, b.Verdict) })
		wave, room := 1, cmp.Or(plan.Canary, canaryDefault)
		for _, member := range members {
			if member.Verdict == model.VerdictRemoves && !plan.AllowRemovals {
				member.Status, member.Message = model.Skipped, "Its preview replaces or deletes something."
			} else {
				if room == 0 {
					wave, room = wave+1, cmp.Or(plan.WaveSize, waveSizeDefault)
				}
				member.Wave, room = wave, room-1
			}
			if err := tx.Put(ctx, member); err != nil {
				return err
			}
		}
		rollout.AskedBy, rollout.AskerID = caller.Name, caller.ID
		return tx.Put(ctx, rollout)
	})
}

// PauseRollout lets the deployments that are applying finish, and begins no more.
func (p *Portal) PauseRollout(ctx context.Context, caller *auth.Caller, id int64) (model.Rollout, error) {
	return p.steerRollout(ctx, caller, id, "paused", []string{model.Running}, model.Paused, func(tx *store.Tx, rollout *store.Rollout) error {
		return p.recall(ctx, tx, rollout)
	})
}

// ResumeRollout goes on with a paused or stopped rollout. It tries the instances that failed again, or skips them.
func (p *Portal) ResumeRollout(ctx context.Context, caller *auth.Caller, id int64, skipFailed bool) (model.Rollout, error) {
	return p.steerRollout(ctx, caller, id, "resumed", []string{model.Paused, model.Stopped}, model.Running, func(tx *store.Tx, _ *store.Rollout) error {
		failed, err := tx.Members(ctx, id, everyRow, model.Failed)
		for i := 0; i < len(failed) && err == nil; i++ {
			if failed[i].Status = model.Waiting; skipFailed {
				failed[i].Status = model.Skipped
			}
			err = tx.Put(ctx, failed[i])
		}
		return err
	})
}

// CancelRollout ends a rollout. The instances that it has upgraded stay so.
func (p *Portal) CancelRollout(ctx context.Context, caller *auth.Caller, id int64) (model.Rollout, error) {
	return p.steerRollout(ctx, caller, id, "cancelled", openRollouts, model.Cancelled, func(tx *store.Tx, rollout *store.Rollout) error {
		return p.recall(ctx, tx, rollout)
	})
}
