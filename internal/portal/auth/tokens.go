package auth

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/stackyard-dev/stackyard/internal/portal/catalog"
	"github.com/stackyard-dev/stackyard/internal/portal/model"
	"github.com/stackyard-dev/stackyard/internal/portal/store"
)

const (
	tokenLifetimeDefault = "30d"
	maxTokenLifetime     = 366 * 24 * time.Hour
)

func (s *Service) viewToken(held store.HeldToken) model.Token {
	token := model.Token{ID: held.ID, Name: held.Name, Holder: held.Holder, CreatedAt: held.CreatedAt.Time(), ExpiresAt: held.ExpiresAt.Time(), Status: "live"}
	if held.RevokedAt != 0 {
		token.Status = "revoked"
	} else if held.ExpiresAt <= s.Store.Now() {
		token.Status = "expired"
	}
	return token
}

// CreateToken makes an API token.
func (s *Service) CreateToken(ctx context.Context, caller *Caller, request model.TokenRequest) (model.Token, error) {
	if len(request.Groups) > 0 {
		if err := caller.MustAdminister("make a token for a service"); err != nil {
			return model.Token{}, err
		}
	}
	wrong, name := model.FieldErrors{}, strings.TrimSpace(request.Name)
	if name == "" || utf8.RuneCountInString(name) > 100 {
		wrong.Add("name", "Say what the token is for, in at most 100 characters.")
	}
	lifetime, err := catalog.ParseDuration(cmp.Or(request.Lifetime, tokenLifetimeDefault))
	if err != nil || lifetime <= 0 || lifetime > maxTokenLifetime {
		wrong.Add("lifetime", "Give a time such as 12h or 90d, of at most 366d.")
	}
	if err := wrong.Err(); err != nil {
		return model.Token{}, err
	}
	token, secret := s.newToken(apiToken, caller.ID, lifetime)
	maker := &caller.token
	if maker.Kind == sessionToken && maker.ParentID != "" {
		// The session was opened with an API token.
		if maker, err = store.Get[store.Token](ctx, s.Store.Reader, maker.ParentID); err != nil {
			return model.Token{}, err
		}
	}
	inherit(&token, *maker)
	token.Name = name
	holder, detail := caller.Name, fmt.Sprintf("%s (%s)", name, token.ID)
	var records []store.Record
	if len(request.Groups) > 0 {
		service := store.Person{ID: caller.serviceID(token), Name: name + " (service)", GroupNames: request.Groups}
		token.PersonID, holder, records = service.ID, service.Name, append(records, service)
		detail += ", for a service in " + strings.Join(request.Groups, ", ")
	}
	view := s.viewToken(store.HeldToken{Token: token, Holder: holder})
	view.Secret = secret
	return view, s.Store.Write(ctx, func(tx *store.Tx) error {
		if err := tx.Put(ctx, append(records, token)...); err != nil {
			return err
		}
		return tx.Audit(ctx, caller.Entry("token-created", detail))
	})
}

// Tokens lists the caller's API tokens, and for an administrator everyone's.
func (s *Service) Tokens(ctx context.Context, caller *Caller) ([]model.Token, error) {
	holder := caller.ID
	if caller.Admin {
		holder = ""
	}
	held, err := s.Store.Tokens(ctx, apiToken, holder)
	return model.Map(held, s.viewToken), err
}

// RevokeToken ends an API token, and the tokens and sessions that were made with it.
func (s *Service) RevokeToken(ctx context.Context, caller *Caller, id string) error {
	return s.Store.Write(ctx, func(tx *store.Tx) error {
		token, err := store.Get[store.Token](ctx, tx.Reader, id)
		if errors.Is(err, store.ErrNotFound) || (err == nil && (token.Kind != apiToken || (token.PersonID != caller.ID && !caller.Admin))) {
			return model.NotFound("You have no token %s.", id)
		} else if err != nil {
			return err
		}
		if err := tx.Revoke(ctx, id); err != nil {
			return err
		}
		return tx.Audit(ctx, caller.Entry("token-revoked", fmt.Sprintf("%s (%s)", token.Name, id)))
	})
}
