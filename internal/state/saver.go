package state

import (
	"github.com/pulumi/pulumi/pkg/v3/backend"
	"github.com/pulumi/pulumi/pkg/v3/engine"
	"github.com/pulumi/pulumi/pkg/v3/resource/deploy"
	"github.com/pulumi/pulumi/pkg/v3/secrets"
	"github.com/pulumi/pulumi/sdk/v3/go/common/env"
)

// saver keeps the state of one update.
type saver interface {
	// start returns what the engine reports its steps to. Closing that writes the last checkpoint.
	start(events chan<- engine.Event) engine.SnapshotManager
	// finish comes after that, and adds the update to the history.
	finish(update backend.UpdateInfo) error
}

// newSaver must be given the very snapshot that the engine gets.
func newSaver(files *checkpoints, entry backend.UpdateInfo, base *deploy.Snapshot, update Update) (saver, error) {
	if env.DisableJournaling.Value() {
		return rewriter{files: files, base: base, keys: update.SecretsManager}, nil
	}
	return newRecorder(files, entry, base, update.SecretsManager, update.PlannedCreates)
}

// rewriter writes the whole checkpoint at each step, as Pulumi's CLI does.
type rewriter struct {
	files *checkpoints
	base  *deploy.Snapshot
	keys  secrets.Manager
}

func (r rewriter) start(events chan<- engine.Event) engine.SnapshotManager {
	// Given the events, the manager repairs a snapshot that the engine broke, as it does on Pulumi Cloud.
	return backend.NewSnapshotManager(r.files, r.keys, r.base, events)
}

func (r rewriter) finish(update backend.UpdateInfo) error { return r.files.record(update) }
