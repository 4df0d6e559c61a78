package auth

import (
	"context"
	"maps"
	"slices"

	"github.com/stackyard-dev/stackyard/internal/portal/catalog"
	"github.com/stackyard-dev/stackyard/internal/portal/store"
)

// Approvers says who can approve a run. named are the groups and addresses that the catalog allows, with its
// administrators last. anyone reports whether a known person who can sign in, and had no part in the run, could approve
// it. Someone who has never signed on is not known.
func Approvers(ctx context.Context, reader store.Reader, cat *catalog.Catalog, instance *store.Instance, run *store.Run) (named []string, anyone bool, err error) {
	for _, entry := range slices.Concat(deciders(cat, instance), cat.Admins) {
		if name := catalog.FormatEntry(entry); !slices.Contains(named, name) {
			named = append(named, name)
		}
	}
	people, err := reader.PeopleWhoCanSignIn(ctx)
	if err != nil {
		return nil, false, err
	}
	for _, person := range people {
		if newCaller(cat, person, store.Token{}).RequireApprover(cat, instance) != nil {
			continue
		}
		caller, err := loadCaller(ctx, reader, cat, person, store.Token{})
		if err != nil || !caller.HadPartIn(run) {
			return named, err == nil, err
		}
	}
	return named, false, nil
}

// deciders returns the catalog's groups and addresses, other than administrators, that pass RequireApprover.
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
