// Package auth says who a caller is and what they may do: sign-in, tokens, rights, and the audit log of what they did.
package auth

import (
	"context"

	"github.com/stackyard-dev/stackyard/internal/portal/catalog"
	"github.com/stackyard-dev/stackyard/internal/portal/store"
)

// Options are a Service's parts and settings.
type Options struct {
	Store *store.Store
	// Catalog returns the current catalog.
	Catalog func() *catalog.Catalog
	// URL is where people reach the portal.
	URL string
	// AdminToken, if set, is the first administrator's API token.
	AdminToken string
}

// Service signs people in, and keeps their tokens.
type Service struct {
	Options
	signIns signInLimiter
	// adminMark is the hash of AdminToken. Tokens that are made with AdminToken carry it.
	adminMark string
}

// New returns a service, and stores the first administrator.
func New(ctx context.Context, options Options) (*Service, error) {
	mark, err := markOf(options.AdminToken)
	if err != nil {
		return nil, err
	}
	return &Service{Options: options, adminMark: mark}, options.Store.Write(ctx, func(tx *store.Tx) error { return recordFirstAdmin(ctx, tx, mark) })
}

// EndSessions signs every browser out.
func EndSessions(ctx context.Context, tx *store.Tx) error {
	return tx.DropTokensOfKind(ctx, linkToken, sessionToken)
}
