package state

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/pulumi/pulumi/pkg/v3/backend"
	"github.com/pulumi/pulumi/sdk/v3/go/common/env"
)

// bookmark has the last entry of a stack's history, which only a listing of all of it could otherwise find.
// It holds for as long as the checkpoint is the very file that the entry's update left, as any later update writes another.
type bookmark struct {
	Checkpoint string             `json:"checkpoint"`
	Entry      string             `json:"entry"`
	Update     backend.UpdateInfo `json:"update"`
}

// bookmarkKey is spelt like an entry's, so that Pulumi renames and removes it with them.
func bookmarkKey(name Name) string {
	return fmt.Sprintf("%s%s/%s-bookmark", historyFolder, name, name.Stack)
}

// stampOf is "" for a checkpoint that cannot be found.
func (s *store) stampOf(ctx context.Context, name Name) string {
	found, err := s.findCheckpoint(ctx, name)
	if err != nil || found == nil {
		return ""
	}
	return fmt.Sprintf("%s %d %d %x", found.Key, found.Size, found.ModTime.UnixNano(), found.MD5)
}

// bookmark is nil unless there is one that holds.
func (s *store) bookmark(ctx context.Context, name Name) *bookmark {
	var mark bookmark
	content, err := s.bucket.ReadAll(ctx, bookmarkKey(name))
	if err != nil || json.Unmarshal(content, &mark) != nil || mark.Checkpoint == "" || mark.Checkpoint != s.stampOf(ctx, name) {
		return nil
	}
	return &mark
}

// record adds an update that has ended to the history and the backups.
func (c *checkpoints) record(update backend.UpdateInfo) error {
	content, err := c.marshaler.Marshal(&update)
	if err != nil {
		return err
	}
	// An update that wrote no checkpoint would leave the old one standing.
	_ = c.store.remove(c.ctx, bookmarkKey(c.name))
	now := time.Now().UnixNano()
	entry := fmt.Sprintf("%s-%d", c.name.Stack, now)
	key := historyFolder + c.name.String() + "/" + entry
	err = errors.Join(c.write(key+".checkpoint"+c.extension, c.current), c.write(key+".history"+c.extension, content))
	if err == nil && !env.DIYBackendDisableCheckpointBackups.Value() {
		err = c.write(fmt.Sprintf("%s%s/%s.%d%s", backupsFolder, c.name, c.name.Stack, now, c.extension), c.current)
	}
	if err != nil {
		return err
	}
	// Without a bookmark, the next run lists the history.
	if content, err = json.Marshal(bookmark{Checkpoint: c.store.stampOf(c.ctx, c.name), Entry: entry, Update: update}); err == nil {
		_ = c.store.put(c.ctx, c.name, bookmarkKey(c.name), content)
	}
	return nil
}

// lastEntry gives the name of the history's last entry, or "".
func (c *checkpoints) lastEntry() (string, error) {
	if mark := c.store.bookmark(c.ctx, c.name); mark != nil {
		return mark.Entry, nil
	}
	return c.listLastEntry()
}

// listLastEntry trusts no bookmark. Names sort by time.
func (c *checkpoints) listLastEntry() (newest string, err error) {
	folder := historyFolder + c.name.String() + "/"
	keys, err := c.store.keys(c.ctx, folder)
	for _, key := range keys {
		if name, _, isEntry := strings.Cut(strings.TrimPrefix(key, folder), ".history."); isEntry {
			newest = max(newest, name)
		}
	}
	return newest, err
}
