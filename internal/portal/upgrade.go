package portal

import (
	"cmp"
	"context"

	"github.com/stackyard-dev/stackyard/internal/portal/auth"
	"github.com/stackyard-dev/stackyard/internal/portal/model"
	"github.com/stackyard-dev/stackyard/internal/portal/store"
)

// StoreVersion finds a template's version, or its latest if name is "", and stores its files.
// It returns the version's name and the release's ID.
func (p *Portal) StoreVersion(ctx context.Context, caller *auth.Caller, template, name string) (version, releaseID string, err error) {
	offered, err := p.findOffered(ctx, caller, template, cmp.Or(name, model.Latest))
	if err != nil {
		return "", "", err
	}
	return p.storeVersion(ctx, caller, offered, name)
}

// StoreRef stores the files of a branch or a commit of a template, and returns the release's ID.
func (p *Portal) StoreRef(ctx context.Context, caller *auth.Caller, template, ref string) (string, error) {
	offered, err := p.findOffered(ctx, caller, template, "")
	if err != nil {
		return "", err
	}
	version, err := p.options.Catalog.VersionAt(ctx, offered, ref)
	if err != nil {
		return "", model.Invalid("ref", "%s.", capitalised(err.Error()))
	}
	return p.storeRelease(ctx, caller, offered, version)
}

// upgrade stores a new revision with the deployed values and a rollout's release.
// If pinned is not nil, the revision gets its pins.
func (t *InstanceTx) upgrade(rollout *store.Rollout, pinned *store.Revision) (*store.Revision, error) {
	s, err := t.p.startingPointOf(t.ctx, t.tx.Reader, t.instance, 0)
	if err != nil {
		return nil, err
	}
	revision, err := t.revise(s, rollout.ReleaseID, model.Values{}, nil)
	if err != nil {
		return nil, err
	} else if pinned != nil {
		copyPins(revision, pinned)
	}
	// A request that builds on a trial's revision must not get the trial's branch as its version.
	revision.SetsVersion = !rollout.Trial
	return revision, t.storeRevision(auth.OnBehalfOf(rollout.AskerID, rollout.AskedBy), revision)
}

func rolloutRun(rollout *store.Rollout) store.Run {
	return store.Run{RunRow: store.RunRow{RolloutID: rollout.ID}, Terms: store.Terms{Preview: true}, Background: true}
}

// PreviewUpgrade queues the instance's preview for a rollout. A *model.Error says why the instance cannot take the version.
func (t *InstanceTx) PreviewUpgrade(rollout *store.Rollout) (*store.Run, error) {
	revision, err := t.upgrade(rollout, nil)
	if err != nil {
		return nil, err
	}
	asker := auth.OnBehalfOf(rollout.AskerID, rollout.AskedBy)
	return t.enqueue(asker, model.KindPreview, revision.Number, "Preview "+rollout.Version+" for a rollout", rolloutRun(rollout))
}

// QueueUpgrade queues the deployment of what PreviewUpgrade previewed.
// The run has a preview of its own, and then waits for Confirm.
func (t *InstanceTx) QueueUpgrade(rollout *store.Rollout, previewRun int64) (*store.Run, error) {
	preview, err := t.run(previewRun)
	if err != nil {
		return nil, err
	}
	previewed, err := t.revision(preview.Revision)
	if err != nil {
		return nil, err
	}
	revision, err := t.upgrade(rollout, previewed)
	if err != nil {
		return nil, err
	}
	return t.queueDeploy(auth.OnBehalfOf(rollout.AskerID, rollout.AskedBy), revision, rolloutRun(rollout))
}
