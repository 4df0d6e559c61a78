package state

import (
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/pulumi/pulumi/pkg/v3/backend"
	"github.com/pulumi/pulumi/pkg/v3/engine"
	"github.com/pulumi/pulumi/pkg/v3/resource/deploy"
	"github.com/pulumi/pulumi/pkg/v3/resource/stack"
	"github.com/pulumi/pulumi/pkg/v3/secrets"
	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/env"
	"github.com/samber/lo"

	"github.com/stackyard-dev/stackyard/internal/activity"
	"github.com/stackyard-dev/stackyard/internal/state/journal"
)

// journalMetadataKey is the key of the journal's ID in an update's metadata.
const journalMetadataKey = "stackyard.journal"

var errJournalLeft = errors.New("the finished steps are safe in the journal, and the stack stays locked: " +
	"once the backend can be written again, run this command again, or `stackyard unlock`")

// journalSaver is the saver that makes each step durable in a journal, and writes checkpoints less often. It is an
// engine.Journal.
type journalSaver struct {
	files          *checkpoints
	parts          *journalFiles
	log            *journal.Writer
	begin          *journalStart
	secretsManager secrets.Manager
	manager        engine.SnapshotManager

	// writing is held while a checkpoint is written.
	writing    sync.Mutex
	closing    chan struct{}
	background sync.WaitGroup
	// saved is set once the checkpoint holds all that the journal does.
	saved bool
	// needsCopy is set unless the history is known to have a copy of the update's final state.
	needsCopy atomic.Bool

	mu sync.Mutex
	// entries are in the journal's order. The slice is only appended to, so a copy of it can be read without mu.
	entries []apitype.JournalEntry
	// changes counts the entries that had to be durable. With none, no journal has been stored.
	changes int
	closed  bool
	// adding counts the entries that are on their way to the journal.
	adding   sync.WaitGroup
	throttle throttle
}

func newJournalSaver(
	files *checkpoints, update backend.UpdateInfo, base *deploy.Snapshot, secretsManager secrets.Manager, planned []apitype.ResourceV3,
) (*journalSaver, error) {
	r := &journalSaver{
		files: files, parts: newJournalFiles(files.store, files.name), secretsManager: secretsManager,
		closing: make(chan struct{}), throttle: newThrottle(planned),
	}
	r.log = journal.NewWriter(func(lines []byte) error { return r.parts.append(files.ctx, lines) })
	r.log.FirstSize = files.currentSize

	// Encrypt the base with the update's secrets manager, like everything else that the update writes.
	reencrypted := *base
	reencrypted.SecretsManager = secretsManager
	stored, _, features, err := stack.SerializeDeploymentWithMetadata(files.ctx, &reencrypted, false)
	if err != nil {
		return nil, err
	}
	history, isCopied, err := files.lastEntry()
	if err != nil {
		return nil, err
	}
	r.needsCopy.Store(!isCopied)
	current, err := files.load(files.ctx)
	if err != nil {
		return nil, err
	}
	update.Result = backend.FailedResult
	r.begin = &journalStart{Update: r.withJournalID(update), Base: *cloneDeployment(stored), Features: features, History: &history}
	r.log.Add(journalRecord{Start: r.begin}, journalRecord{Checkpoint: current.digest})
	r.manager, err = engine.NewJournalSnapshotManagerWithVersion(r, base, secretsManager, apitype.LatestJournalVersion)
	return r, err
}

// withJournalID adds the journal's ID to a history entry, so that a recovery can tell that the entry was written.
func (r *journalSaver) withJournalID(update backend.UpdateInfo) backend.UpdateInfo {
	update.Environment = lo.Assign(map[string]string{journalMetadataKey: r.parts.id}, update.Environment)
	return update
}

func (r *journalSaver) start(chan<- engine.Event) engine.SnapshotManager {
	if !env.SkipCheckpoints.Value() {
		r.background.Go(r.checkpointInBackground)
	}
	return r.manager
}

// AddJournalEntry returns once the entry is durable. An entry that changes nothing is only queued, for the next write.
func (r *journalSaver) AddJournalEntry(live engine.JournalEntry) error {
	if live.NewSnapshot != nil {
		live.NewSnapshot.SecretsManager = r.secretsManager
	}
	entry, err := backend.SerializeJournalEntry(r.files.ctx, live, r.secretsManager.Encrypter())
	if err != nil {
		return fmt.Errorf("encoding a step: %w", err)
	}
	isBegin := entry.Kind == apitype.JournalEntryKindBegin
	// A replay does not need the beginning of a step that calls no provider.
	if isBegin && entry.Operation == nil {
		return nil
	}
	// A refresh writes every resource, changed or not. Close finds the changed ones.
	if !live.ElideWrite && !live.IsRefresh && entry.Kind != apitype.JournalEntryKindRebuiltBaseState {
		r.needsCopy.Store(true)
	}
	awaited, open := r.add(cloneEntry(entry), !live.ElideWrite)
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
		r.throttle.resume(entry.OperationID, time.Now())
	}
	return err
}

// add queues an entry. awaited is the number of changes that the checkpoint must hold before the step continues, or 0
// if it need not wait. open is false after Close, when abandoned steps may still report.
func (r *journalSaver) add(entry apitype.JournalEntry, isChange bool) (awaited int, open bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.closed {
		return 0, false
	}
	r.adding.Add(1)
	r.entries = append(r.entries, entry)
	r.log.Add(journalRecord{Entry: &entry})
	if isChange {
		r.changes++
	}
	if r.throttle.mustWait(entry, time.Now()) {
		awaited = r.changes
	}
	return awaited, true
}

// checkpointInBackground writes checkpoints at intervals, for the steps that do not wait for one.
func (r *journalSaver) checkpointInBackground() {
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
		pause = max(checkpointInterval, checkpointPauseFactor*time.Since(began))
	}
}

// checkpoint returns once the checkpoint holds the wanted number of changes. Steps that wait together share one write.
// A failure is ignored, since the journal has every step and Close reports a failure that persists.
func (r *journalSaver) checkpoint(wanted int) {
	r.writing.Lock()
	defer r.writing.Unlock()
	r.mu.Lock()
	if r.throttle.written >= wanted {
		r.mu.Unlock()
		return
	}
	entries, changes, planned := r.entries, r.changes, r.throttle.beginCheckpoint()
	r.mu.Unlock()

	began := time.Now()
	_, content, err := r.encode(entries, planned)
	if err == nil && r.logCheckpoint(content) == nil && r.files.saveEncoded(content) == nil {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.throttle.endCheckpoint(changes, planned, time.Since(began))
	}
}

func (r *journalSaver) encode(entries []apitype.JournalEntry, planned []apitype.OperationV2) (*apitype.DeploymentV3, []byte, error) {
	state, err := r.begin.replay(entries)
	if err != nil {
		return nil, nil, err
	}
	state.Deployment.PendingOperations = append(state.Deployment.PendingOperations, planned...)
	content, err := r.files.encode(state)
	return state.Deployment, content, err
}

// logCheckpoint journals a checkpoint's digest before the checkpoint is written, so that a recovery knows that this
// update wrote it.
func (r *journalSaver) logCheckpoint(checkpoint []byte) error {
	r.log.Add(journalRecord{Checkpoint: digest(checkpoint)})
	return r.log.Sync()
}

// Close writes the last checkpoint, which includes any steps that could not be written to the journal.
func (r *journalSaver) Close() error {
	defer activity.Begin("Saving the state")()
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
	if !sameModificationTimes(&r.begin.Base, state) {
		r.needsCopy.Store(true)
	}
	// Write the checkpoint even if the journal has failed: it is then the only record.
	journalFailed := r.changes > 0 && r.logCheckpoint(content) != nil
	if err := r.files.saveWithCopy(content); err != nil {
		return err
	}
	if r.saved = true; journalFailed {
		// The journal lacks this checkpoint's digest, so a recovery would take the checkpoint for another update's.
		// Remove the journal now. If that fails, finish tries again and reports the error.
		_ = r.parts.removeParts(r.files.ctx)
	}
	if fault := state.Metadata.IntegrityErrorMetadata; fault != nil && !backend.DisableIntegrityChecking {
		return fmt.Errorf("it was written, but fails Pulumi's integrity check: %s", fault.Error)
	}
	return nil
}

// sameModificationTimes reports whether two states have the same resources, none of which the engine has modified.
func sameModificationTimes(a, b *apitype.DeploymentV3) bool {
	times := func(state *apitype.DeploymentV3) []string {
		return slices.Sorted(slices.Values(lo.Map(state.Resources, func(res apitype.ResourceV3, _ int) string {
			return fmt.Sprint(res.URN, " ", res.ID, " ", lo.FromPtr(res.Modified).UnixNano(), res.InitErrors)
		})))
	}
	return len(a.PendingOperations) == len(b.PendingOperations) && slices.Equal(times(a), times(b))
}

func (r *journalSaver) finish(update backend.UpdateInfo) error {
	defer activity.Begin("Adding the update to the history")()
	if !r.saved && len(r.parts.parts) > 0 {
		return errJournalLeft
	}
	// The journal also holds the update's config, so it is removed only once the history has that.
	if err := r.files.addToHistory(r.withJournalID(update), r.needsCopy.Load()); err != nil {
		return err
	}
	return r.parts.removeParts(r.files.ctx)
}
