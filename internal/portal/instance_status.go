package portal

import (
	"cmp"
	"slices"

	"github.com/stackyard-dev/stackyard/internal/portal/model"
	"github.com/stackyard-dev/stackyard/internal/portal/store"
)

var busyStatuses = map[model.RunKind]model.InstanceStatus{
	model.KindDeploy: model.InstanceDeploying, model.KindDestroy: model.InstanceDestroying, model.KindRefresh: model.InstanceRefreshing,
}

// deriveStatus recomputes an instance's status, version, requested revision and links from its runs.
func (t *InstanceTx) deriveStatus() error {
	i := t.instance
	open, err := t.openRuns()
	if err != nil {
		return err
	}
	if i.Requested, err = t.requested(open); err != nil {
		return err
	}
	revision, err := t.revision(cmp.Or(i.Deployed, i.Requested))
	if err != nil {
		return err
	}
	i.Version, i.Status = revision.Version, statusOf(i, open)
	return t.deriveLinks(revision, open)
}

func statusOf(i *store.Instance, open []store.Run) model.InstanceStatus {
	if i.DestroyedAt != 0 {
		return model.InstanceDestroyed
	}
	for _, r := range slices.Backward(open) {
		if r.Status == model.RunAwaitingApproval {
			return model.InstanceAwaitingApproval
		} else if status, counts := busyStatuses[r.Kind]; counts && r.Confirmed {
			return status
		}
	}
	switch {
	case i.UnfinishedRun != 0:
		return model.InstanceFailed
	case i.Deployed != 0:
		return model.InstanceReady
	}
	return model.InstanceDraft
}

// requested returns the revision that the instance is meant to reach: a draft's last, or that of a confirmed or a failed
// deployment, or else the deployed one.
func (t *InstanceTx) requested(open []store.Run) (int, error) {
	i := t.instance
	if i.Deployed == 0 {
		return t.tx.LastRevisionNumber(t.ctx, i.ID)
	}
	for _, r := range slices.Backward(open) {
		if r.Kind == model.KindDeploy && r.Confirmed && r.Ending == "" {
			return r.Revision, nil
		}
	}
	if i.FailedRun != 0 {
		if failed, err := t.run(i.FailedRun); err != nil {
			return 0, err
		} else if failed.Kind == model.KindDeploy {
			return failed.Revision, nil
		}
	}
	return i.Deployed, nil
}

// revisionOnStack returns the revision that was last applied to the stack, in whole or in part.
func revisionOnStack(i *store.Instance) int {
	if i.UnfinishedRun == 0 && i.Deployed != 0 {
		return i.Deployed
	}
	return cmp.Or(i.Attempted, i.Requested)
}

func isBeingAdopted(i *store.Instance) bool { return i.Adopted && i.Attempted == 0 }

func isDiscarded(i store.InstanceRow) bool {
	return i.DestroyedAt != 0 && i.Attempted == 0 && !i.Forgotten
}

// retire ends an instance that was destroyed, discarded or forgotten. Its runs and revisions stay on record.
// Its outputs are deleted, and its name and source files are freed.
func (t *InstanceTx) retire() error {
	i := t.instance
	i.DestroyedAt, i.ExpiresAt, i.Warned = t.tx.Now(), 0, false
	i.FailedRun, i.UnfinishedRun, i.NeedsRepair, i.DriftRun, i.FailedCheck, i.ChangedSettings = 0, 0, false, 0, 0, nil
	i.Outdated, i.CauseRun, i.FollowRun, i.SharedWith = nil, 0, 0, nil
	open, err := t.openRuns()
	if err := cmp.Or(err, t.tx.SettleEffects(t.ctx, i.ID)); err != nil {
		return err
	}
	for _, r := range open {
		if err := t.Stop(&r, model.RunSuperseded, "Its instance is gone."); err != nil {
			return err
		}
	}
	if err := t.put(store.StackContents{ID: i.ID}); err != nil {
		return err
	}
	return t.tx.StopUsingTrees(t.ctx, i.ID)
}
