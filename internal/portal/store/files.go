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
	// WantedAt protects a tree until an instance uses it.
	WantedAt Time
}

func (Tree) table() string { return "trees" }

// Release is a catalog.Release as JSON, under its digest.
type Release struct{ ID, Content string }

func (Release) table() string { return "releases" }

// WantTree protects a tree for now, and reports whether it is stored.
func (tx *Tx) WantTree(ctx context.Context, id string) (bool, error) {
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

// ReleaseTrees ends an instance's use of its trees.
func (tx *Tx) ReleaseTrees(ctx context.Context, instanceID string) error {
	return tx.exec(ctx, `DELETE FROM instance_trees WHERE instance_id = ?`, instanceID)
}

// DropUnusedTrees deletes the trees that no instance uses, and that no one has wanted since a time.
// An open rollout may yet need any, and none is deleted meanwhile.
func (tx *Tx) DropUnusedTrees(ctx context.Context, since Time) error {
	open, args := in("status", model.OpenRollouts)
	return tx.exec(ctx, `DELETE FROM trees WHERE NOT EXISTS (SELECT 1 FROM rollouts WHERE `+open+`)
		AND wanted_at < ? AND id NOT IN (SELECT tree_id FROM instance_trees)`, append(args, since)...)
}
