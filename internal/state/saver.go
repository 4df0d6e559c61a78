package state

import (
	"github.com/pulumi/pulumi/pkg/v3/backend"
	"github.com/pulumi/pulumi/pkg/v3/engine"
	"github.com/pulumi/pulumi/pkg/v3/resource/deploy"
	"github.com/pulumi/pulumi/pkg/v3/secrets"
	"github.com/pulumi/pulumi/sdk/v3/go/common/env"
)

// saver saves the state during one update.
type saver interface {
	// start returns the snapshot manager for the engine. Closing the manager writes the last checkpoint.
	start(events chan<- engine.Event) engine.SnapshotManager
	// finish adds the update to the history. Call it after the manager is closed.
	finish(update backend.UpdateInfo) error
}

// newSaver returns the update's saver. base must be the same pointer that the engine gets.
func newSaver(files *checkpoints, entry backend.UpdateInfo, base *deploy.Snapshot, update Update) (saver, error) {
	if env.DisableJournaling.Value() {
		return checkpointSaver{files: files, base: base, secretsManager: update.SecretsManager}, nil
	}
	return newJournalSaver(files, entry, base, update.SecretsManager, update.PlannedCreates)
}

// checkpointSaver writes the whole checkpoint at each step, as Pulumi's CLI does.
type checkpointSaver struct {
	files          *checkpoints
	base           *deploy.Snapshot
	secretsManager secrets.Manager
}

func (r checkpointSaver) start(events chan<- engine.Event) engine.SnapshotManager {
	// Given the events, the manager repairs a snapshot that the engine broke, as it does on Pulumi Cloud.
	return backend.NewSnapshotManager(r.files, r.secretsManager, r.base, events)
}

func (r checkpointSaver) finish(update backend.UpdateInfo) error {
	return r.files.addToHistory(update, true)
}
