package auth

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/stackyard-dev/stackyard/internal/portal/catalog"
	"github.com/stackyard-dev/stackyard/internal/portal/model"
	"github.com/stackyard-dev/stackyard/internal/portal/store"
	"github.com/stackyard-dev/stackyard/internal/suggest"
)

const (
	tokenLifetimeDefault = "30d"
	maxTokenLifetime     = 366 * 24 * time.Hour
)

func (s *Service) viewToken(held store.HeldToken) model.Token {
	token := model.Token{ID: held.ID, Name: held.Name, Holder: nameOf(held.Person()), CreatedAt: held.CreatedAt.Time(), ExpiresAt: held.ExpiresAt.Time(), Status: "live"}
	if strings.HasPrefix(held.PersonID, servicePrefix) {
		token.Groups = held.GroupNames
	}
	switch {
	case held.RevokedAt != 0:
		token.Status = "revoked"
	case held.ExpiresAt <= s.Store.Now():
		token.Status = "expired"
	case held.Orphaned:
		token.Status, token.Orphaned = "revoked", true
	}
	return token
}

// CreateToken makes an API token.
func (s *Service) CreateToken(ctx context.Context, caller *Caller, request model.TokenRequest) (view model.Token, err error) {
	if len(request.Groups) > 0 {
		if err := caller.RequireAdmin("make a token for a service"); err != nil {
			return view, err
		}
	}
	request.Name = strings.TrimSpace(request.Name)
	lifetime, err := checkTokenRequest(s.Catalog(), request)
	if err != nil {
		return view, err
	}
	token, secret := s.newToken(apiToken, caller.ID, lifetime)
	maker := &caller.token
	if maker.Kind == sessionToken && maker.ParentID != "" {
		// The session was opened with an API token, so that token is the maker.
		if maker, err = store.Get[store.Token](ctx, s.Store.Reader, maker.ParentID); err != nil {
			return view, err
		}
	}
	limitToMaker(&token, *maker)
	if token.Name = request.Name; request.RequestKey != "" {
		token.RequestKey = Hash(caller.ID + " " + request.RequestKey)
	}
	detail := fmt.Sprintf("%s (%s)", token.Name, token.ID)
	var records []store.Record
	if len(request.Groups) > 0 {
		service := store.Person{ID: caller.serviceID(token), Name: token.Name + " (service)", GroupNames: request.Groups}
		token.PersonID, records = service.ID, append(records, service)
		detail += ", for a service in " + strings.Join(request.Groups, ", ")
	}
	err = s.Store.Write(ctx, func(tx *store.Tx) error {
		if err := checkFirstRequest(ctx, tx.Reader, token.RequestKey); err != nil {
			return err
		}
		if err := tx.Put(ctx, append(records, token)...); err != nil {
			return err
		}
		holder, err := store.Get[store.Person](ctx, tx.Reader, token.PersonID)
		if err != nil {
			return err
		}
		view = s.viewToken(store.HeldToken{Token: token, GroupNames: holder.GroupNames})
		view.Holder, view.Secret = nameOf(*holder), secret
		return tx.Audit(ctx, caller.Entry("token-created", detail))
	})
	return view, err
}

func checkTokenRequest(cat *catalog.Catalog, request model.TokenRequest) (lifetime time.Duration, err error) {
	problems := model.FieldErrors{}
	if request.Name == "" || utf8.RuneCountInString(request.Name) > 100 {
		problems.Add("name", "Say what the token is for, in at most 100 characters.")
	}
	lifetime, err = catalog.ParseDuration(cmp.Or(request.Lifetime, tokenLifetimeDefault))
	if err != nil || lifetime <= 0 || lifetime > maxTokenLifetime {
		problems.Add("lifetime", "Give a time such as 12h or 90d, of at most 366d.")
	}
	known := cat.Groups()
	if i := slices.IndexFunc(request.Groups, func(group string) bool { return !slices.Contains(known, group) }); i >= 0 {
		advice := "Add it to a team there first."
		if near := suggest.Nearest(request.Groups[i], known...); near != "" {
			advice = "Did you mean " + near + "?"
		} else if len(known) > 0 {
			advice = "It names " + suggest.Among(request.Groups[i], known) + "."
		}
		problems.Add("groups", "The catalog names no group %.80q, so that would give no rights. %s", request.Groups[i], advice)
	}
	return lifetime, problems.Err()
}

// checkFirstRequest refuses a repeated request for a token. It cannot repeat the first answer, since the secret is not stored.
func checkFirstRequest(ctx context.Context, reader store.Reader, key string) error {
	if key == "" {
		return nil
	}
	made, err := reader.TokenOfRequest(ctx, key)
	if errors.Is(err, store.ErrNotFound) {
		return nil
	} else if err != nil {
		return err
	}
	return model.Conflict("This form has already made the token %s, which cannot be shown again. If you did not copy it, revoke it and make another.", made.ID)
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
