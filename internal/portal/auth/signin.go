package auth

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"crypto/subtle"
	"encoding/hex"
	"errors"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/stackyard-dev/stackyard/internal/portal/model"
	"github.com/stackyard-dev/stackyard/internal/portal/store"
)

// The kinds of token.
const (
	linkToken    = "link"
	sessionToken = "session"
	apiToken     = "api"
)

const (
	linkLifetime = time.Hour
	// sessionLifetime is also how long a browser keeps groups that the sign-on provider has withdrawn.
	sessionLifetime = 12 * time.Hour

	// An address may fail to sign in failureBurst times at once, and then once in each failureInterval.
	failureBurst    = 10
	failureInterval = 6 * time.Second
	// UnguessableLength is the length from which a token is checked even if its address has failed too often.
	// Behind a proxy everyone shares an address, and one bad client must not lock the others out.
	UnguessableLength = 16
)

// Session is a browser's sign-in.
type Session struct {
	// Secret goes in a cookie.
	Secret    string
	ExpiresAt time.Time
}

// Hash returns the SHA-256 of a secret, in hex. Only this is stored of a token.
func Hash(secret string) string {
	sum := sha256.Sum256([]byte(secret))
	return hex.EncodeToString(sum[:])
}

// RandomID returns random lower-case letters and digits.
func RandomID(length int) string { return strings.ToLower(rand.Text()[:length]) }

// newToken makes a token and its secret. The secret's prefix lets secret scanners recognise it.
func (s *Service) newToken(kind, personID string, lifetime time.Duration) (token store.Token, secret string) {
	secret, now := "sy_"+rand.Text()+rand.Text(), s.Store.Now()
	return store.Token{ID: RandomID(10), Hash: Hash(secret), Kind: kind, PersonID: personID, CreatedAt: now, ExpiresAt: now.Add(lifetime)}, secret
}

// limitToMaker keeps a token from outliving the API token, or the STACKYARD_ADMIN_TOKEN, that made it.
func limitToMaker(token *store.Token, maker store.Token) {
	token.AdminMark = maker.AdminMark
	if maker.Kind == apiToken {
		token.ParentID, token.ExpiresAt = maker.ID, min(token.ExpiresAt, maker.ExpiresAt)
	}
}

// SignInLink returns a link that signs the first administrator in, once.
func (s *Service) SignInLink(ctx context.Context) (string, error) {
	token, secret := s.newToken(linkToken, firstAdmin.ID, linkLifetime)
	return s.URL + "/signin?token=" + secret, s.Store.Write(ctx, func(tx *store.Tx) error { return tx.Put(ctx, token) })
}

// ErrSignedOut means that a session is absent or has ended.
var ErrSignedOut = model.Refusal(http.StatusUnauthorized, "Sign in to go on.")

// CallerOfSession returns who holds a session, or ErrSignedOut.
func (s *Service) CallerOfSession(ctx context.Context, secret string) (*Caller, error) {
	caller, err := s.callerOfSecret(ctx, secret, sessionToken)
	if caller == nil && err == nil {
		return nil, ErrSignedOut
	}
	return caller, err
}

// CallerOfToken returns who holds an API token. The address is the client's, as in http.Request.RemoteAddr.
func (s *Service) CallerOfToken(ctx context.Context, secret, address string) (*Caller, error) {
	if secret == "" {
		return nil, model.Refusal(http.StatusUnauthorized, "Send an API token as a bearer token. The command line reads it from STACKYARD_TOKEN.")
	}
	return s.rateLimited(secret, address, "The token is unknown, has expired or was revoked. Make a new one at "+s.URL+"/tokens.",
		func() (*Caller, error) { return s.callerOfSecret(ctx, secret, apiToken) })
}

// SignIn trades a link's token, which it uses up, or an API token for a session.
func (s *Service) SignIn(ctx context.Context, secret, address string) (session Session, err error) {
	const unknown = "That link or token is unknown, was already used or has expired. Restarting the server prints a new link."
	caller, err := s.rateLimited(secret, address, unknown,
		func() (*Caller, error) { return s.callerOfSecret(ctx, secret, linkToken, apiToken) })
	if err != nil {
		return session, err
	}
	err = s.Store.Write(ctx, func(tx *store.Tx) error {
		how := "with a token"
		if caller.token.Kind == linkToken {
			how = "with a one-time link"
			if _, err := tx.LiveToken(ctx, caller.token.Hash); errors.Is(err, store.ErrNotFound) {
				return model.Refusal(http.StatusUnauthorized, unknown)
			} else if err != nil {
				return err
			}
			if err := tx.Revoke(ctx, caller.token.ID); err != nil {
				return err
			}
		}
		session, err = s.startSession(ctx, tx, caller, how)
		return err
	})
	return session, err
}

func (s *Service) startSession(ctx context.Context, tx *store.Tx, caller *Caller, how string) (Session, error) {
	token, secret := s.newToken(sessionToken, caller.ID, sessionLifetime)
	limitToMaker(&token, caller.token)
	if err := tx.Put(ctx, token); err != nil {
		return Session{}, err
	}
	return Session{Secret: secret, ExpiresAt: token.ExpiresAt.Time()}, tx.Audit(ctx, caller.Entry("signed-in", how))
}

// SignOut ends the caller's session.
func (s *Service) SignOut(ctx context.Context, caller *Caller) error {
	return s.Store.Write(ctx, func(tx *store.Tx) error { return tx.Revoke(ctx, caller.token.ID) })
}

// callerOfSecret returns nil if secret is not a live token of one of the kinds.
func (s *Service) callerOfSecret(ctx context.Context, secret string, kinds ...string) (*Caller, error) {
	hash := Hash(secret)
	isAdmins := s.AdminToken != "" && subtle.ConstantTimeCompare([]byte(hash), []byte(Hash(s.AdminToken))) == 1
	if isAdmins && slices.Contains(kinds, apiToken) {
		return newCaller(s.Catalog(), firstAdmin, store.Token{AdminMark: s.adminMark}), nil
	}
	return s.callerOfHash(ctx, hash, kinds...)
}

func (s *Service) callerOfHash(ctx context.Context, hash string, kinds ...string) (*Caller, error) {
	held, err := s.Store.LiveToken(ctx, hash)
	switch {
	case errors.Is(err, store.ErrNotFound), err == nil && !slices.Contains(kinds, held.Kind):
		return nil, nil
	case err != nil:
		return nil, err
	}
	return loadCaller(ctx, s.Store.Reader, s.Catalog(), held.Person(), held.Token)
}

// Reload returns a caller with their current rights, or ErrSignedOut. Long requests such as streams call it from time to time.
func (s *Service) Reload(ctx context.Context, caller *Caller) (*Caller, error) {
	if caller.token.ID == "" {
		return caller, nil
	}
	fresh, err := s.callerOfHash(ctx, caller.token.Hash, caller.token.Kind)
	if fresh == nil && err == nil {
		return nil, ErrSignedOut
	}
	return fresh, err
}

func (s *Service) rateLimited(secret, address, unknown string, check func() (*Caller, error)) (*Caller, error) {
	tooMany := model.Refusal(http.StatusTooManyRequests, "Too many failed attempts to sign in. Wait a minute, then try again.")
	if len(secret) < UnguessableLength && !s.signIns.allow(address, 0) {
		return nil, tooMany
	}
	caller, err := check()
	switch {
	case caller != nil || err != nil:
		return caller, err
	case !s.signIns.allow(address, 1):
		return nil, tooMany
	}
	return nil, model.Refusal(http.StatusUnauthorized, "%s", unknown)
}
