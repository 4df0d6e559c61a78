package auth

import (
	"context"
	"errors"
	"slices"

	"github.com/stackyard-dev/stackyard/internal/portal/store"
)

// NamesOf gives the names of the people who have these IDs, in order.
func NamesOf(ctx context.Context, reader store.Reader, ids []string) (names []string, err error) {
	for _, id := range ids {
		person, err := store.Get[store.Person](ctx, reader, id)
		if err == nil {
			names = append(names, nameOf(*person))
		} else if !errors.Is(err, store.ErrNotFound) {
			return nil, err
		}
	}
	slices.Sort(names)
	return names, nil
}
