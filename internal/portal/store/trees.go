package store

import (
	"context"
	"errors"

	"github.com/stackyard-dev/stackyard/internal/portal/model"
)

// Tree is a snapshot of a source, under the key that package source gives it.
type Tree struct {
	ID      string
	Content []byte
	// WantedAt is when the tree was last needed. It keeps a new tree from being deleted before an instance uses it.
	WantedAt Time
}

func (Tree) table() string { return "trees" }

// Release is a catalog.Release as JSON, under its digest.
type Release struct{ ID, Content string }

func (Release) table() string { return "releases" }

// TouchTree updates a tree's WantedAt, and reports whether the tree is stored.
func (tx *Tx) TouchTree(ctx context.Context, id string) (bool, error) {
	_, err := one[string](ctx, tx.Reader, `UPDATE trees SET wanted_at = ? WHERE id = ? RETURNING id`, tx.Now(), id)
	if errors.Is(err, ErrNotFound) {
		return false, nil
	}
	return err == nil, err
}

// UseTrees keeps trees for as long as an instance lives.
func (tx *Tx) UseTrees(ctx context.Context, instanceID string, trees []string) error {
	for _, tree := range trees {
		if err := tx.exec(ctx, `INSERT INTO instance_trees VALUES (?, ?) ON CONFLICT DO NOTHING`, instanceID, tree); err != nil {
			return err
		}
	}
	return nil
}

// StopUsingTrees ends an instance's use of its trees.
func (tx *Tx) StopUsingTrees(ctx context.Context, instanceID string) error {
	return tx.exec(ctx, `DELETE FROM instance_trees WHERE instance_id = ?`, instanceID)
}

// DropUnusedTrees deletes the trees that no instance uses and that have not been touched since the given time.
// It deletes none while a rollout is open, since that may yet need any of them.
func (tx *Tx) DropUnusedTrees(ctx context.Context, since Time) error {
	open, args := in("status", model.OpenRollouts)
	return tx.exec(ctx, `DELETE FROM trees WHERE NOT EXISTS (SELECT 1 FROM rollouts WHERE `+open+`)
		AND wanted_at < ? AND id NOT IN (SELECT tree_id FROM instance_trees)`, append(args, since)...)
}
