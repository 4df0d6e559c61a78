package outbox

import (
	"context"
	"encoding/json"

	"github.com/stackyard-dev/stackyard/internal/git"
	"github.com/stackyard-dev/stackyard/internal/portal/store"
)

const mirrorQueue = "mirror"

// Mirror queues a commit to the mirror.
func Mirror(ctx context.Context, tx *store.Tx, change git.Change) error {
	content, err := json.Marshal(change)
	if err != nil {
		return err
	}
	return enqueue(ctx, tx, mirrorQueue, content)
}

func (s *Sender) pushToMirror(ctx context.Context, delivery *store.Delivery) error {
	mirror := s.Catalog().Mirror
	if mirror == nil {
		s.Log.Warn("dropping a commit, as the catalog no longer has a mirror")
		return nil
	}
	repository, err := mirror.Repository.Resolve()
	if err != nil {
		return err
	}
	var change git.Change
	if err := json.Unmarshal(delivery.Content, &change); err != nil {
		return err
	}
	folder := git.Folder{Repository: repository, Branch: mirror.Branch, Path: mirror.Folder}
	if s.committer == nil || s.committer.Folder != folder {
		s.committer = &git.Committer{Folder: folder, TempDir: s.TempDir}
	}
	return s.committer.Commit(ctx, change)
}
