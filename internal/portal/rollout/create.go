package rollout

import (
	"context"
	"fmt"

	"github.com/stackyard-dev/stackyard/internal/portal/auth"
	"github.com/stackyard-dev/stackyard/internal/portal/model"
	"github.com/stackyard-dev/stackyard/internal/portal/store"
)

// PreviewRollout begins a rollout's previews. Nothing changes until it is started.
func (s *Service) PreviewRollout(ctx context.Context, caller *auth.Caller, request model.RolloutRequest) (view model.Rollout, err error) {
	if err := caller.RequireAdmin("roll a version out"); err != nil {
		return view, err
	}
	rollout := &store.Rollout{
		Template: request.Template, Target: request.Target, Status: model.RolloutPreviewing,
		AskedBy: caller.Name, AskerID: caller.ID, CreatedAt: s.store.Now(), UpdatedAt: s.store.Now(),
	}
	switch rollout.Version, rollout.Trial = request.Ref, request.Ref != ""; {
	case !rollout.Trial:
		rollout.Version, rollout.ReleaseID, err = s.portal.StoreVersion(ctx, caller, request.Template, request.Version)
	case request.Version != "":
		err = model.Invalid("ref", "Give a version to roll out, or a branch to try, and not both.")
	default:
		rollout.ReleaseID, err = s.portal.StoreRef(ctx, caller, request.Template, request.Ref)
	}
	if err != nil {
		return view, err
	}
	if request.Target != "" && s.portal.Catalog().Target(request.Target) == nil {
		return view, model.Invalid("target", "The catalog has no target %q.", request.Target)
	}
	err = s.portal.Write(ctx, func(tx *store.Tx) (err error) {
		if rollout.ID, err = tx.NextID(ctx, rollout); err != nil {
			return err
		}
		if err := cancelOverlapping(ctx, tx, rollout); err != nil {
			return err
		}
		if err := storeWithMembers(ctx, tx, rollout); err != nil {
			return err
		}
		if view, err = viewRollout(ctx, tx.Reader, rollout); err != nil {
			return err
		}
		return audit(ctx, tx, caller, "previewed", rollout)
	})
	return view, err
}

// cancelOverlapping cancels each open rollout over the same instances that was never started or has stopped.
// It refuses the new rollout if any other overlaps it.
func cancelOverlapping(ctx context.Context, tx *store.Tx, rollout *store.Rollout) error {
	open, err := tx.Rollouts(ctx, store.EveryRow, model.OpenRollouts...)
	for i := 0; i < len(open) && err == nil; i++ {
		other := open[i]
		if rollout.Trial || other.Trial || other.Template != rollout.Template || (other.Target != rollout.Target && other.Target != "" && rollout.Target != "") {
			continue
		}
		if other.Status != model.RolloutPreviewed && other.Status != model.RolloutStopped {
			return model.Conflict("Rollout %d of %s is %s. Let it finish, or cancel it, first.", other.ID, other.Template, other.Status)
		}
		other.Status, other.Message = model.RolloutCancelled, fmt.Sprintf("Rollout %d took its place.", rollout.ID)
		err = tx.Put(ctx, other)
	}
	return err
}

// storeWithMembers stores a new rollout with its members: the deployed instances on another version, and those that an
// earlier rollout left half upgraded. A trial has every deployed instance, and may have none.
func storeWithMembers(ctx context.Context, tx *store.Tx, rollout *store.Rollout) error {
	instances, err := tx.Instances(ctx, store.InstanceFilter{Scope: store.Scope{All: true}, Template: rollout.Template, Target: rollout.Target}, store.EveryRow)
	if err != nil {
		return err
	}
	records := []store.Record{rollout}
	for _, i := range instances {
		isMember := i.Deployed != 0 && (i.Version != rollout.Version || rollout.Trial)
		if !isMember && i.Deployed != 0 && i.UnfinishedRun != 0 {
			unfinished, err := store.Get[store.Run](ctx, tx.Reader, i.UnfinishedRun)
			if err != nil {
				return err
			}
			isMember = unfinished.RolloutID != 0
		}
		if isMember {
			records = append(records, store.Member{
				ID: store.MemberID(rollout.ID, i.ID), RolloutID: rollout.ID, InstanceID: i.ID, Name: i.Name, Target: i.Target,
				FromVersion: i.Version, Status: model.MemberPending,
			})
		}
	}
	if len(records) == 1 && !rollout.Trial {
		return model.Conflict("No deployed instance of %s is on another version than %s, so there is nothing to roll out.", rollout.Template, rollout.Version)
	}
	return tx.Put(ctx, records...)
}
