package portal

import (
	"cmp"
	"context"

	"github.com/stackyard-dev/stackyard/internal/portal/auth"
	"github.com/stackyard-dev/stackyard/internal/portal/model"
	"github.com/stackyard-dev/stackyard/internal/portal/store"
)

// KeepVersion finds a template's version, or for "" its latest, and stores its files. It returns the version's name and the release's ID.
func (p *Portal) KeepVersion(ctx context.Context, caller *auth.Caller, template, name string) (version, releaseID string, err error) {
	offered, err := p.offered(ctx, caller, template, cmp.Or(name, model.Latest))
	if err != nil {
		return "", "", err
	}
	return p.keepOrderable(ctx, caller, offered, name)
}

// KeepRef stores the files of a branch or a commit of a template, and returns the release's ID.
func (p *Portal) KeepRef(ctx context.Context, caller *auth.Caller, template, ref string) (string, error) {
	offered, err := p.offered(ctx, caller, template, "")
	if err != nil {
		return "", err
	}
	version, err := p.options.Catalog.VersionAt(ctx, offered, ref)
	if err != nil {
		return "", model.Invalid("ref", "%s.", capitalised(err.Error()))
	}
	return p.keepRelease(ctx, caller, offered, version)
}

// upgrade stores what is deployed as a revision of a rollout's release, with the pins of another revision unless that is nil.
func (t *InstanceTx) upgrade(rollout *store.Rollout, pinned *store.Revision) (*store.Revision, error) {
	s, err := t.p.startOf(t.ctx, t.tx.Reader, t.instance, 0)
	if err != nil {
		return nil, err
	}
	revision, err := t.revise(s, rollout.ReleaseID, model.Values{}, nil)
	if err != nil {
		return nil, err
	} else if pinned != nil {
		copyPins(revision, pinned)
	}
	// A request that takes up a trial's revision must not get its branch.
	revision.SetsVersion = !rollout.Trial
	return revision, t.record(auth.Named(rollout.AskerID, rollout.AskedBy), revision)
}

func rolloutRun(rollout *store.Rollout) store.Run {
	return store.Run{RunRow: store.RunRow{RolloutID: rollout.ID}, Terms: store.Terms{Preview: true}, Background: true}
}

// PreviewUpgrade queues a rollout's look at the instance. A *model.Error says why the instance cannot take the version.
func (t *InstanceTx) PreviewUpgrade(rollout *store.Rollout) (*store.Run, error) {
	revision, err := t.upgrade(rollout, nil)
	if err != nil {
		return nil, err
	}
	asker := auth.Named(rollout.AskerID, rollout.AskedBy)
	return t.enqueue(asker, model.KindPreview, revision.Number, "Preview "+rollout.Version+" for a rollout", rolloutRun(rollout))
}

// QueueUpgrade queues the deployment of what a run of PreviewUpgrade looked at. It waits after its own preview, for Confirm.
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
	return t.deploy(auth.Named(rollout.AskerID, rollout.AskedBy), revision, rolloutRun(rollout))
}
