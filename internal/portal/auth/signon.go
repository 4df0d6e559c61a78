package auth

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/stackyard-dev/stackyard/internal/portal/catalog"
	"github.com/stackyard-dev/stackyard/internal/portal/model"
	"github.com/stackyard-dev/stackyard/internal/portal/store"
)

const (
	maxNameLength = 64
	// sharedSessionAge is the age up to which a browser's session is kept when its holder signs on again.
	sharedSessionAge = time.Hour
)

// Identity is what a sign-on provider says of a person.
type Identity struct {
	Issuer, Subject string
	// Email is verified, or empty. Name may be of the person's own choosing.
	Email, Name string
	Groups      []string
	// WhyNoGroups explains to the person why Groups is empty.
	WhyNoGroups string
	// GroupsUnknown and EmailUnknown mean that the provider's userinfo endpoint, which might have had them, did not answer.
	GroupsUnknown, EmailUnknown bool
}

var errIncompleteIdentity = model.Refusal(http.StatusBadGateway, "You were not signed in: the sign-on provider did not give "+
	"your groups and address, because its userinfo endpoint failed. Your tokens keep their rights. Try again, or tell the platform team.")

// SignOn starts a session for someone whom the sign-on provider has vouched for, and records their groups.
// present is the secret of the session that the browser has already, if any.
func (s *Service) SignOn(ctx context.Context, identity Identity, present string) (session Session, err error) {
	err = s.Store.Write(ctx, func(tx *store.Tx) error {
		person, err := storePerson(ctx, tx, identity)
		if err != nil {
			return err
		}
		const how = "through single sign-on"
		caller := newCaller(s.Catalog(), person, store.Token{})
		held, err := tx.LiveToken(ctx, Hash(present))
		if err != nil && !errors.Is(err, store.ErrNotFound) {
			return err
		}
		// Keep a recent session: a new one would invalidate the CSRF tokens of forms in another tab that has just signed on.
		if held.Kind == sessionToken && held.PersonID == person.ID && held.ParentID == "" && held.CreatedAt.Add(sharedSessionAge) > tx.Now() {
			session = Session{Secret: present, ExpiresAt: held.ExpiresAt.Time()}
			return tx.Audit(ctx, caller.Entry("signed-in", how))
		}
		session, err = s.startSession(ctx, tx, caller, how)
		return err
	})
	return session, err
}

// storePerson stores what the provider says of a person. A known person keeps their ID.
func storePerson(ctx context.Context, tx *store.Tx, identity Identity) (store.Person, error) {
	person := store.Person{
		ID: signOnID(identity.Issuer, identity.Subject), Issuer: identity.Issuer, Subject: identity.Subject,
		Name: cmp.Or(plainName(identity.Name), plainName(identity.Subject)), Email: catalog.FoldEmail(identity.Email),
		GroupNames: identity.Groups, WhyNoGroups: identity.WhyNoGroups,
	}
	if err := tx.BackfillIssuer(ctx, identity.Issuer); err != nil {
		return person, err
	}
	known, err := tx.PersonOf(ctx, identity.Issuer, identity.Subject)
	switch {
	case errors.Is(err, store.ErrNotFound):
	case err != nil:
		return person, err
	case identity.GroupsUnknown && len(known.GroupNames) > 0, identity.EmailUnknown && known.Email != "":
		// Refuse the sign-on. Storing the partial identity would strip the rights of the person's tokens, and keeping the
		// old groups would renew rights that may have been withdrawn.
		return person, errIncompleteIdentity
	default:
		person.ID = known.ID
	}
	if person.Email != "" {
		others, err := tx.PeopleWithEmail(ctx, person.Email)
		if err != nil {
			return person, err
		}
		// Names must be unique, but an address can pass to someone else, and two issuers can both vouch for it.
		person.Name = person.Email
		if slices.ContainsFunc(others, func(other store.Person) bool { return other.ID != person.ID && other.Name == person.Name }) {
			person.Name += " (" + tagOf(person) + ")"
		}
	}
	return person, tx.Put(ctx, person)
}

// plainName drops the characters that could hide or imitate the "(unverified …)" that nameOf adds.
func plainName(name string) string {
	kept := []rune(strings.Join(strings.FieldsFunc(name, func(r rune) bool { return r == ' ' || r == '(' || r == ')' || !unicode.IsPrint(r) }), " "))
	return string(kept[:min(len(kept), maxNameLength)])
}
