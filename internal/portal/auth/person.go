package auth

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/stackyard-dev/stackyard/internal/portal/catalog"
	"github.com/stackyard-dev/stackyard/internal/portal/store"
)

// The parts of people's IDs.
const (
	signOnPrefix = "sso:"
	// bareSubjectPrefix is that of people who first signed on before issuers were stored.
	bareSubjectPrefix = "oidc:"
	servicePrefix     = "service:"
	madeBy            = " of "
)

func signOnID(issuer, subject string) string { return signOnPrefix + Hash(issuer)[:12] + ":" + subject }

func signsOn(id string) bool {
	return strings.HasPrefix(id, signOnPrefix) || strings.HasPrefix(id, bareSubjectPrefix)
}

// serviceID returns the person ID for a service's token.
// If the token's maker signs on, the ID includes theirs, so that HadPartIn treats the two as one.
// Without sign-on it does not, since the first administrator's services are then different colleagues.
func (c *Caller) serviceID(token store.Token) string {
	if person := personBehind(c.ID); signsOn(person) {
		return servicePrefix + token.ID + madeBy + person
	}
	return servicePrefix + token.ID
}

func personBehind(id string) string {
	if _, maker, has := strings.Cut(id, madeBy); has && strings.HasPrefix(id, servicePrefix) {
		return maker
	}
	return id
}

// nameOf returns the name that pages and the audit log show. People can often choose their own name at a sign-on
// provider, so any name but a verified address is marked as unverified and gets a unique tag.
func nameOf(person store.Person) string {
	if person.Subject == "" || person.Email != "" {
		return person.Name
	}
	return person.Name + " (unverified " + tagOf(person) + ")"
}

func tagOf(person store.Person) string { return Hash(person.ID)[:8] }

// loadCaller is newCaller, and also loads the other accounts with the same verified address.
// A person has several after a change of issuer.
func loadCaller(ctx context.Context, reader store.Reader, cat *catalog.Catalog, person store.Person, token store.Token) (*Caller, error) {
	caller, email := newCaller(cat, person, token), person.Email
	if id := personBehind(person.ID); id != person.ID {
		if maker, err := store.Get[store.Person](ctx, reader, id); err == nil {
			email = maker.Email
		} else if !errors.Is(err, store.ErrNotFound) {
			return nil, err
		}
	}
	if email == "" {
		return caller, nil
	}
	accounts, err := reader.PeopleWithEmail(ctx, email)
	if err != nil {
		return nil, err
	}
	for _, account := range accounts {
		caller.accountIDs = append(caller.accountIDs, account.ID)
	}
	return caller, nil
}

// HadPartIn reports whether the caller requested a run or wrote part of it.
// A person's accounts, and the services whose tokens they made, count as that person.
func (c *Caller) HadPartIn(r *store.Run) bool {
	return slices.ContainsFunc(r.AskerIDs, func(id string) bool {
		return personBehind(id) == personBehind(c.ID) || slices.Contains(c.accountIDs, personBehind(id))
	})
}
