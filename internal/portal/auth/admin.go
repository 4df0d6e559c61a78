package auth

import (
	"context"
	"crypto/pbkdf2"
	"crypto/sha256"
	"encoding/hex"
	"errors"

	"github.com/stackyard-dev/stackyard/internal/portal/store"
)

var firstAdmin = store.Person{ID: "admin", Name: "admin", Admin: true}

// markOf returns the hash that is stored of STACKYARD_ADMIN_TOKEN. The hash is slow, since a person chooses that token
// and it may be weak.
func markOf(adminToken string) (string, error) {
	if adminToken == "" {
		return "", nil
	}
	mark, err := pbkdf2.Key(sha256.New, adminToken, []byte("stackyard admin token"), 50_000, 16)
	return hex.EncodeToString(mark), err
}

// recordFirstAdmin stores the mark of the current STACKYARD_ADMIN_TOKEN. Tokens made with another one then stop working
// on every replica. They are not revoked, so that one start without the variable does not cost every pipeline its token
// for good.
func recordFirstAdmin(ctx context.Context, tx *store.Tx, mark string) error {
	before, err := store.Get[store.Person](ctx, tx.Reader, firstAdmin.ID)
	if err != nil && !errors.Is(err, store.ErrNotFound) {
		return err
	}
	if before != nil && before.AdminTokenMark != "" && before.AdminTokenMark != mark {
		const detail = "the tokens and sessions that were made with the former STACKYARD_ADMIN_TOKEN no longer work"
		if err := tx.Audit(ctx, System.Entry("admin-token-changed", detail)); err != nil {
			return err
		}
	}
	admin := firstAdmin
	admin.AdminTokenMark = mark
	if err := tx.Put(ctx, admin); err != nil {
		return err
	}
	return tx.BackfillAdminMark(ctx, mark)
}
