package state

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/pulumi/pulumi/pkg/v3/backend"
)

// recover leaves no journal to replay: each goes into the checkpoint, or is set aside.
// The stack must be locked. If it is cut short, it can be done again.
func (m *selfManaged) recover(ctx context.Context) error {
	if m.store.folder != nil {
		m.store.folder.sweep(m.stack.Name, m.store.bookmark(ctx, m.stack.Name) != nil)
	}
	if found, err := findJournals(ctx, m.store, m.stack.Name); err != nil || len(found) == 0 {
		return err
	}
	r, err := m.read(ctx)
	if err != nil {
		return err
	}
	if r.replayed != nil {
		err = m.adopt(ctx, r)
	}
	for _, j := range r.journals {
		if err == nil && r.isDoubtful(j) && !j.aside {
			err = j.setAside(ctx)
		}
		if err == nil && j.aside && !r.isDoubtful(j) {
			// The state has come to show all of its steps.
			err = j.removeAside(ctx)
		} else if err == nil {
			err = j.removeParts(ctx)
		}
	}
	if err != nil {
		return fmt.Errorf("recovering stack %s from its journal: %w", m.stack.Name, err)
	}
	m.unfinished, m.told, m.doubtful = nil, false, r.doubtful()
	return nil
}

// adopt does what the replayed journal's update would have done at its end.
func (m *selfManaged) adopt(ctx context.Context, r *reading) error {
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
	if last == nil || last.Environment[journalEntry] != r.replayed.id {
		// The entry has the update's config, which later runs start from.
		update := r.replayed.start.Update
		update.EndTime = time.Now().Unix()
		if err := r.files.record(update); err != nil {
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
