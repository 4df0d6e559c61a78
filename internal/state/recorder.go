package state

import (
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/pulumi/pulumi/pkg/v3/backend"
	"github.com/pulumi/pulumi/pkg/v3/engine"
	"github.com/pulumi/pulumi/pkg/v3/resource/deploy"
	"github.com/pulumi/pulumi/pkg/v3/resource/stack"
	"github.com/pulumi/pulumi/pkg/v3/secrets"
	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/env"
	"github.com/samber/lo"

	"github.com/stackyard-dev/stackyard/internal/state/journal"
)

// journalEntry is where an update's metadata has the ID of its journal.
const journalEntry = "stackyard.journal"

var errJournalLeft = errors.New("the finished steps are safe in the journal, and the stack stays locked: " +
	"once the backend can be written again, run this command again, or `stackyard unlock`")

// recorder is the saver that makes each step durable in a journal, and writes checkpoints on the side.
// It is an engine.Journal.
type recorder struct {
	files   *checkpoints
	parts   *journalFiles
	log     *journal.Writer
	begin   *journalStart
	keys    secrets.Manager
	manager engine.SnapshotManager

	// writing is held while a checkpoint is written.
	writing    sync.Mutex
	closing    chan struct{}
	background sync.WaitGroup
	// saved is set once the checkpoint holds all that the journal does.
	saved bool

	mu sync.Mutex
	// entries are in the journal's order. They only grow.
	entries []apitype.JournalEntry
	// changes counts the entries that had to be durable. With none, no journal has been stored.
	changes int
	closed  bool
	// adding counts the entries that are on their way to the journal.
	adding sync.WaitGroup
	pace   pace
}

func newRecorder(
	files *checkpoints, update backend.UpdateInfo, base *deploy.Snapshot, keys secrets.Manager, planned []apitype.ResourceV3,
) (*recorder, error) {
	r := &recorder{files: files, parts: newJournalFiles(files.store, files.name), keys: keys, closing: make(chan struct{}), pace: newPace(planned)}
	r.log = journal.NewWriter(func(lines []byte) error { return r.parts.append(files.ctx, lines) })

	// The update's key seals all that it writes.
	resealed := *base
	resealed.SecretsManager = keys
	stored, _, features, err := stack.SerializeDeploymentWithMetadata(files.ctx, &resealed, false)
	if err != nil {
		return nil, err
	}
	history, err := files.lastEntry()
	if err != nil {
		return nil, err
	}
	update.Result = backend.FailedResult
	r.begin = &journalStart{Update: r.stamp(update), Base: *detachDeployment(stored), Features: features, History: &history}
	r.log.Add(record{Start: r.begin})
	r.log.Add(record{Checkpoint: digest(files.current)})
	r.manager, err = engine.NewJournalSnapshotManagerWithVersion(r, base, keys, apitype.LatestJournalVersion)
	return r, err
}

// stamp lets a recovery see that the history already has the update.
func (r *recorder) stamp(update backend.UpdateInfo) backend.UpdateInfo {
	update.Environment = lo.Assign(map[string]string{journalEntry: r.parts.id}, update.Environment)
	return update
}

func (r *recorder) start(chan<- engine.Event) engine.SnapshotManager {
	if !env.SkipCheckpoints.Value() {
		r.background.Go(r.keepCheckpointing)
	}
	return r.manager
}

// AddJournalEntry returns once the entry is durable, unless it changes nothing and can go with the next.
func (r *recorder) AddJournalEntry(live engine.JournalEntry) error {
	if live.NewSnapshot != nil {
		live.NewSnapshot.SecretsManager = r.keys
	}
	entry, err := backend.SerializeJournalEntry(r.files.ctx, live, r.keys.Encrypter())
	if err != nil {
		return fmt.Errorf("encoding a step: %w", err)
	}
	isBegin := entry.Kind == apitype.JournalEntryKindBegin
	// The beginning of a step that calls no provider tells a replay nothing.
	if isBegin && entry.Operation == nil {
		return nil
	}
	awaited, open := r.add(detachEntry(entry), !live.ElideWrite)
	if !open {
		return errors.New("the update has ended")
	}
	defer r.adding.Done()
	if live.ElideWrite {
		return nil
	}
	if err = r.log.Sync(); err != nil && isBegin {
		// The engine will not carry the step out, so the last checkpoint must not call it pending.
		r.mu.Lock()
		defer r.mu.Unlock()
		r.entries = append(r.entries, apitype.JournalEntry{Version: entry.Version, Kind: apitype.JournalEntryKindFailure, OperationID: entry.OperationID})
	} else if err == nil && awaited > 0 && !env.SkipCheckpoints.Value() {
		r.checkpoint(awaited)
		r.mu.Lock()
		defer r.mu.Unlock()
		r.pace.goOn(entry.OperationID, time.Now())
	}
	return err
}

// add gives the number of changes that the checkpoint must hold before the step goes on, which is 0 if it need not wait.
// It reports false after Close, which steps that were abandoned may outlive.
func (r *recorder) add(entry apitype.JournalEntry, isChange bool) (awaited int, open bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.closed {
		return 0, false
	}
	r.adding.Add(1)
	r.entries = append(r.entries, entry)
	r.log.Add(record{Entry: &entry})
	if isChange {
		r.changes++
	}
	if r.pace.mustWait(entry, time.Now()) {
		awaited = r.changes
	}
	return awaited, true
}

// keepCheckpointing writes the steps that wait for no checkpoint.
func (r *recorder) keepCheckpointing() {
	for pause := checkpointInterval; ; {
		select {
		case <-r.closing:
			return
		case <-time.After(pause):
		}
		r.mu.Lock()
		changes := r.changes
		r.mu.Unlock()
		began := time.Now()
		r.checkpoint(changes)
		pause = max(checkpointInterval, checkpointRest*time.Since(began))
	}
}

// checkpoint returns once the checkpoint holds so many changes. Steps that wait together share one.
// A failure loses nothing, since the journal has every step, and Close reports one that lasts.
func (r *recorder) checkpoint(wanted int) {
	r.writing.Lock()
	defer r.writing.Unlock()
	r.mu.Lock()
	if r.pace.written >= wanted {
		r.mu.Unlock()
		return
	}
	entries, changes, planned := r.entries, r.changes, r.pace.beginCheckpoint()
	r.mu.Unlock()

	began := time.Now()
	_, content, err := r.encode(entries, planned)
	if err == nil && r.announce(content) == nil && r.files.saveEncoded(content) == nil {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.pace.endCheckpoint(changes, planned, time.Since(began))
	}
}

func (r *recorder) encode(entries []apitype.JournalEntry, planned []apitype.OperationV2) (*apitype.DeploymentV3, []byte, error) {
	state, err := r.begin.replay(entries)
	if err != nil {
		return nil, nil, err
	}
	state.Deployment.PendingOperations = append(state.Deployment.PendingOperations, planned...)
	content, err := r.files.encode(state)
	return state.Deployment, content, err
}

// announce goes before a checkpoint, so that a recovery knows it for ours.
func (r *recorder) announce(checkpoint []byte) error {
	r.log.Add(record{Checkpoint: digest(checkpoint)})
	return r.log.Sync()
}

// Close writes the last checkpoint. That also holds the steps that a failed journal could not take.
func (r *recorder) Close() error {
	r.mu.Lock()
	r.closed = true
	r.mu.Unlock()
	close(r.closing)
	r.background.Wait()
	r.adding.Wait()
	defer r.parts.close()

	state, content, err := r.encode(r.entries, nil)
	if err != nil {
		return err
	}
	// If the journal has failed, the checkpoint is needed all the more.
	journalFailed := r.changes > 0 && r.announce(content) != nil
	if err := r.files.saveWithCopy(content); err != nil {
		return err
	}
	if r.saved = true; journalFailed {
		// A recovery would take this checkpoint for someone else's. finish reports a removal that fails.
		_ = r.parts.removeParts(r.files.ctx)
	}
	if fault := state.Metadata.IntegrityErrorMetadata; fault != nil && !backend.DisableIntegrityChecking {
		return fmt.Errorf("it was written, but fails Pulumi's integrity check: %s", fault.Error)
	}
	return nil
}

func (r *recorder) finish(update backend.UpdateInfo) error {
	if !r.saved && len(r.parts.parts) > 0 {
		return errJournalLeft
	}
	// The journal has the update's config too, so it stays until the history does.
	if err := r.files.record(r.stamp(update)); err != nil {
		return err
	}
	return r.parts.removeParts(r.files.ctx)
}
