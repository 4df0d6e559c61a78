package state

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/pulumi/pulumi/pkg/v3/backend"
)

// recover writes each journal into the checkpoint or sets it aside, so that none is left to replay. The stack must be
// locked. It is safe to repeat after a crash.
func (m *selfManaged) recover(ctx context.Context) error {
	// What was read before the lock must not reach an update, even if its file looks the same.
	m.store.lastLoaded.Store(nil)
	if m.store.folder != nil {
		m.store.folder.removeTempFiles(m.stack.Name, m.store.bookmark(ctx, m.stack.Name) != nil)
	}
	if found, err := findJournals(ctx, m.store, m.stack.Name); err != nil || len(found) == 0 {
		return err
	}
	r, err := m.read(ctx)
	if err != nil {
		return err
	}
	if r.replayed != nil {
		err = m.saveReplayed(ctx, r)
	}
	for _, j := range r.journals {
		if err == nil && r.isDoubtful(j) && !j.aside {
			err = j.setAside(ctx)
		}
		if err == nil && j.aside && !r.isDoubtful(j) {
			// The state now shows all of the journal's steps.
			err = j.removeAside(ctx)
		} else if err == nil {
			err = j.removeParts(ctx)
		}
	}
	if err != nil {
		return fmt.Errorf("recovering stack %s from its journal: %w", m.stack.Name, err)
	}
	m.unfinished, m.replayNoted, m.doubtful = nil, false, r.doubtful()
	return nil
}

// saveReplayed writes the checkpoint and the history entry that the replayed journal's update did not get to write.
func (m *selfManaged) saveReplayed(ctx context.Context, r *storedState) error {
	if err := r.files.Save(r.state); err != nil {
		return err
	}
	m.unfinished = nil
	if err := m.stack.Reload(ctx); err != nil {
		return err
	}
	last, err := m.stack.LastUpdate(ctx, func(backend.UpdateInfo) bool { return true })
	if err != nil {
		return err
	}
	if last == nil || last.Environment[journalMetadataKey] != r.replayed.id {
		// The entry has the update's config, which later runs start from.
		update := r.replayed.start.Update
		update.EndTime = time.Now().Unix()
		if err := r.files.addToHistory(update, true); err != nil {
			return err
		}
	}
	note := []string{fmt.Sprintf("Recovered stack %s from the journal of %s, which was cut short", m.stack.Name, r.replayed.describe())}
	for _, operation := range r.state.Deployment.PendingOperations {
		note = append(note, fmt.Sprintf("  pending: %s %s", operation.Type, operation.Resource.URN))
	}
	m.stack.backend.notef("%s", strings.Join(note, "\n"))
	return nil
}
