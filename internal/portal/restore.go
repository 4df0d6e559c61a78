package portal

import (
	"context"
	"errors"

	"github.com/stackyard-dev/stackyard/internal/portal/auth"
	"github.com/stackyard-dev/stackyard/internal/portal/catalog"
	"github.com/stackyard-dev/stackyard/internal/portal/model"
	"github.com/stackyard-dev/stackyard/internal/portal/store"
)

// CancelOpenWork cancels the runs, rollouts, sessions and deliveries of a restored database, and resets its expiry warnings.
// The backup is out of date: since then a run may have been cancelled or carried out, or a lifetime extended.
// So nothing is deployed or destroyed until someone asks, or is warned again.
func CancelOpenWork(ctx context.Context, tx *store.Tx) error {
	const why = "The portal was restored from a backup that was made before this had ended."
	rollouts, err := tx.Rollouts(ctx, store.EveryRow, model.OpenRollouts...)
	if err != nil {
		return err
	}
	for _, rollout := range rollouts {
		rollout.Status, rollout.Message = model.RolloutCancelled, why
		if err := tx.Put(ctx, rollout); err != nil {
			return err
		}
	}
	instances, err := tx.Instances(ctx, store.InstanceFilter{Scope: auth.System.Scope()}, store.EveryRow)
	for i := 0; i < len(instances) && err == nil; i++ {
		// Cancelling needs neither the catalog nor the keys, so this InstanceTx has no Portal.
		t := &InstanceTx{ctx: ctx, tx: tx, cat: &catalog.Catalog{}, instance: &instances[i]}
		err = t.applyAndSave(func(t *InstanceTx) error { return t.cancelOpenRuns(why) })
	}
	if err != nil {
		return err
	}
	if err := errors.Join(auth.EndSessions(ctx, tx), tx.DropDeliveries(ctx)); err != nil {
		return err
	}
	return tx.Audit(ctx, auth.System.Entry("restored", "from a backup"))
}

func (t *InstanceTx) cancelOpenRuns(why string) error {
	t.instance.Warned, t.instance.CauseRun, t.instance.FollowRun = false, 0, 0
	for {
		// Ending one run can end others, so read the list again each time.
		open, err := t.openRuns()
		if err != nil || len(open) == 0 {
			return err
		}
		// The run's runner may still be at work, so any lock that it holds stays for an administrator to remove.
		open[0].Altered = open[0].HasApplied() && open[0].Kind.ChangesResources()
		if err := t.end(&open[0], cancel, why); err != nil {
			return err
		}
	}
}
