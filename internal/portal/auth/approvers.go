package auth

import (
	"context"
	"maps"
	"slices"

	"github.com/stackyard-dev/stackyard/internal/portal/catalog"
	"github.com/stackyard-dev/stackyard/internal/portal/store"
)

// Approvers says who can decide a run. named are the groups and addresses that the catalog lets decide, with its
// administrators last. anyone reports whether someone whom the portal knows, who has a way to sign in and no part in the
// run, could approve it. A member of a named group who has never signed on is not known.
func Approvers(ctx context.Context, reader store.Reader, cat *catalog.Catalog, instance *store.Instance, run *store.Run) (named []string, anyone bool, err error) {
	for _, entry := range slices.Concat(deciders(cat, instance), cat.Admins) {
		if name := catalog.SpellEntry(entry); !slices.Contains(named, name) {
			named = append(named, name)
		}
	}
	people, err := reader.PeopleWithAWayIn(ctx)
	if err != nil {
		return nil, false, err
	}
	for _, person := range people {
		if newCaller(cat, person, store.Token{}).MustDecide(cat, instance) != nil {
			continue
		}
		caller, err := loadCaller(ctx, reader, cat, person, store.Token{})
		if err != nil || !caller.HadPartIn(run) {
			return named, err == nil, err
		}
	}
	return named, false, nil
}

// deciders are the catalog's entries that pass MustDecide without being administrators.
func deciders(cat *catalog.Catalog, instance *store.Instance) []string {
	if target := cat.Target(instance.Target); target != nil && len(target.Approvers) > 0 {
		return target.Approvers
	}
	team := cat.Team(instance.Team)
	if team == nil {
		return nil
	}
	return slices.DeleteFunc(slices.Sorted(maps.Keys(team.Members)), func(entry string) bool {
		return !slices.Contains(team.Members[entry], catalog.Approve)
	})
}
