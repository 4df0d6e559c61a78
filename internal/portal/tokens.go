package portal

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/stackyard-dev/stackyard/internal/portal/catalog"
	"github.com/stackyard-dev/stackyard/internal/portal/store"
)

const (
	tokenLifetimeDefault = "30d"
	maxTokenLifetime     = 366 * 24 * time.Hour
)

// Token is an API token.
type Token struct {
	ID        string    `json:"id"`
	Name      string    `json:"name"`
	Holder    string    `json:"holder"`
	CreatedAt time.Time `json:"createdAt"`
	ExpiresAt time.Time `json:"expiresAt"`
	Status    string    `json:"status" enum:"live,expired,revoked"`
	Secret    string    `json:"secret,omitempty" doc:"Given once, when the token is made"`
}

// TokenRequest asks for an API token.
type TokenRequest struct {
	Name     string   `json:"name" doc:"What the token is for"`
	Lifetime string   `json:"lifetime,omitempty" doc:"Such as 12h or 90d. The default is 30d, and the most is 366d"`
	Groups   []string `json:"groups,omitempty" doc:"For administrators: the token is a service's, with these sign-on groups, and not the caller's"`
}

func (p *Portal) viewToken(held store.HeldToken) Token {
	token := Token{ID: held.ID, Name: held.Name, Holder: held.Holder, CreatedAt: held.CreatedAt.Time(), ExpiresAt: held.ExpiresAt.Time(), Status: "live"}
	if held.RevokedAt != 0 {
		token.Status = "revoked"
	} else if held.ExpiresAt <= p.store.Now() {
		token.Status = "expired"
	}
	return token
}

// CreateToken makes an API token.
func (p *Portal) CreateToken(ctx context.Context, caller *Caller, request TokenRequest) (Token, error) {
	if len(request.Groups) > 0 {
		if err := caller.mustAdminister("make a token for a service"); err != nil {
			return Token{}, err
		}
	}
	wrong, name := problems{}, strings.TrimSpace(request.Name)
	if name == "" || utf8.RuneCountInString(name) > 100 {
		wrong.add("name", "Say what the token is for, in at most 100 characters.")
	}
	lifetime, err := catalog.ParseDuration(cmp.Or(request.Lifetime, tokenLifetimeDefault))
	if err != nil || lifetime <= 0 || lifetime > maxTokenLifetime {
		wrong.add("lifetime", "Give a time such as 12h or 90d, of at most 366d.")
	}
	if err := wrong.err(); err != nil {
		return Token{}, err
	}
	token, secret := p.newToken(apiToken, caller.ID, lifetime)
	maker := &caller.token
	if maker.Kind == sessionToken && maker.ParentID != "" {
		// The session was opened with an API token.
		if maker, err = store.Get[store.Token](ctx, p.store.Reader, maker.ParentID); err != nil {
			return Token{}, err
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
	view := p.viewToken(store.HeldToken{Token: token, Holder: holder})
	view.Secret = secret
	return view, p.store.Write(ctx, func(tx *store.Tx) error {
		if err := tx.Put(ctx, append(records, token)...); err != nil {
			return err
		}
		return tx.Audit(ctx, caller.entry("token-created", detail))
	})
}

// Tokens lists the caller's API tokens, and for an administrator everyone's.
func (p *Portal) Tokens(ctx context.Context, caller *Caller) ([]Token, error) {
	holder := caller.ID
	if caller.Admin {
		holder = ""
	}
	held, err := p.store.Tokens(ctx, apiToken, holder)
	return viewAll(held, p.viewToken), err
}

// RevokeToken ends an API token, and the tokens and sessions that were made with it.
func (p *Portal) RevokeToken(ctx context.Context, caller *Caller, id string) error {
	return p.store.Write(ctx, func(tx *store.Tx) error {
		token, err := store.Get[store.Token](ctx, tx.Reader, id)
		if errors.Is(err, store.ErrNotFound) || (err == nil && (token.Kind != apiToken || (token.PersonID != caller.ID && !caller.Admin))) {
			return notFound("You have no token %s.", id)
		} else if err != nil {
			return err
		}
		if err := tx.Revoke(ctx, id); err != nil {
			return err
		}
		return tx.Audit(ctx, caller.entry("token-revoked", fmt.Sprintf("%s (%s)", token.Name, id)))
	})
}
