package state

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/pulumi/pulumi/pkg/v3/backend"
	"github.com/pulumi/pulumi/sdk/v3/go/common/encoding"
	"github.com/pulumi/pulumi/sdk/v3/go/common/env"
)

// bookmark caches the last entry of a stack's history, to save listing the whole history. It is valid while the
// checkpoint is the file that the entry's update wrote, since any later update writes a new one.
type bookmark struct {
	Checkpoint string             `json:"checkpoint"`
	Entry      string             `json:"entry"`
	Update     backend.UpdateInfo `json:"update"`
}

// bookmarkKey is named like a history entry, so that Pulumi renames and removes the bookmark with the history.
func bookmarkKey(name Name) string {
	return fmt.Sprintf("%s%s/%s-bookmark", historyFolder, name, name.Stack)
}

// checkpointFingerprint is "" if the file cannot be found.
func (s *store) checkpointFingerprint(ctx context.Context, name Name) string {
	found, err := s.findCheckpoint(ctx, name)
	if err != nil || found == nil {
		return ""
	}
	return fingerprintOf(found)
}

// bookmark returns the stack's bookmark, or nil if it is missing or out of date.
func (s *store) bookmark(ctx context.Context, name Name) *bookmark {
	var mark bookmark
	content, err := s.bucket.ReadAll(ctx, bookmarkKey(name))
	if err != nil || json.Unmarshal(content, &mark) != nil || mark.Checkpoint == "" || mark.Checkpoint != s.checkpointFingerprint(ctx, name) {
		return nil
	}
	return &mark
}

// addToHistory adds an update that has ended to the history. With copyState, the history and the backups each get a
// copy of the checkpoint too.
func (c *checkpoints) addToHistory(update backend.UpdateInfo, copyState bool) error {
	content, err := encoding.Compress(compactJSON{}, c.compression).Marshal(&update)
	if err != nil {
		return err
	}
	// Remove the old bookmark first: it would still look valid if this update wrote no checkpoint.
	_ = c.store.remove(c.ctx, bookmarkKey(c.name))
	now := time.Now().UnixNano()
	entry := fmt.Sprintf("%s-%d", c.name.Stack, now)
	key := historyFolder + c.name.String() + "/" + entry
	if copyState && c.final == nil && c.currentKey != "" {
		if c.final, err = c.store.bucket.ReadAll(c.ctx, c.currentKey); err != nil {
			return err
		}
	}
	if copyState {
		err = c.write(key+".checkpoint"+c.extension(), c.final)
	}
	err = errors.Join(err, c.write(key+".history"+c.extension(), content))
	if err == nil && copyState && !env.DIYBackendDisableCheckpointBackups.Value() {
		err = c.write(fmt.Sprintf("%s%s/%s.%d%s", backupsFolder, c.name, c.name.Stack, now, c.extension()), c.final)
	}
	if err != nil {
		return err
	}
	// A failure to write the bookmark only makes the next run list the history.
	if content, err = json.Marshal(bookmark{Checkpoint: c.store.checkpointFingerprint(c.ctx, c.name), Entry: entry, Update: update}); err == nil {
		_ = c.store.put(c.ctx, c.name, bookmarkKey(c.name), content)
	}
	return nil
}

// lastEntry gives the name of the history's last entry, or "". isCurrent reports whether the checkpoint is known to be
// as that entry's update left it, in which case the history has a copy of this state.
func (c *checkpoints) lastEntry() (name string, isCurrent bool, err error) {
	if mark := c.store.bookmark(c.ctx, c.name); mark != nil {
		return mark.Entry, true, nil
	}
	name, err = c.listLastEntry()
	return name, false, err
}

// listLastEntry is lastEntry without the bookmark. The entries' names sort by time.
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
