package source

import (
	"slices"

	"github.com/stackyard-dev/stackyard/internal/prose"
)

const maxSuggestions = 8

// suggest lists a few of the names that exist, those that begin most like wanted first.
func suggest(wanted string, names []string) string {
	names = slices.Clone(names)
	slices.SortStableFunc(names, func(a, b string) int { return sharedPrefix(wanted, b) - sharedPrefix(wanted, a) })
	return prose.Some(names, maxSuggestions)
}

func sharedPrefix(a, b string) int {
	n := 0
	for n < len(a) && n < len(b) && a[n] == b[n] {
		n++
	}
	return n
}
