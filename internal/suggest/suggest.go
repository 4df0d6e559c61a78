// Package suggest words the way out of a wrong name: which one was meant, or which ones there are.
package suggest

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/agext/levenshtein"
)

const (
	// longestName bounds the work that one typed name can cause.
	longestName = 200
	mostListed  = 8
)

// Nearest gives the one of names that typed is a slip for, or "". Case does not count, and neither do up to two edits.
func Nearest(typed string, names ...string) string {
	if len(typed) > longestName {
		return ""
	}
	best, bestDistance := "", min(2, (len(typed)+1)/2)+1
	for _, name := range names {
		if distance := levenshtein.Distance(strings.ToLower(typed), strings.ToLower(name), nil); distance < bestDistance {
			best, bestDistance = name, distance
		}
	}
	return best
}

// IsSlip is strict enough to refuse a name by: host is no slip for port, nor db2 for db1. Case, - and _ do not count.
// Beyond that, a name of four letters or more may be off by one letter, or by one swap.
func IsSlip(typed, meant string) bool {
	bare := strings.NewReplacer("-", "", "_", "")
	typed, meant = bare.Replace(strings.ToLower(typed)), bare.Replace(strings.ToLower(meant))
	if typed == meant {
		return true
	}
	if len(typed) > longestName || len(meant) < 4 || notDigits.ReplaceAllString(typed, "") != notDigits.ReplaceAllString(meant, "") {
		return false
	}
	for i := 1; i < len(meant); i++ {
		if typed == meant[:i-1]+meant[i:i+1]+meant[i-1:i]+meant[i+1:] {
			return true
		}
	}
	return levenshtein.Distance(typed, meant, nil) == 1
}

var notDigits = regexp.MustCompile(`\D`)

// Among lists a few of names: first the one that typed is a slip for, and then those that begin most like it.
func Among(typed string, names []string) string {
	nearest := Nearest(typed, names...)
	likeness := func(name string) (shared int) {
		if name == nearest {
			return len(typed) + 1
		}
		for shared < min(len(typed), len(name)) && typed[shared] == name[shared] {
			shared++
		}
		return shared
	}
	return Some(slices.SortedStableFunc(slices.Values(names), func(a, b string) int { return likeness(b) - likeness(a) }), mostListed)
}

// Some lists at most so many names, and counts the rest.
func Some(names []string, most int) string {
	if len(names) <= most {
		return strings.Join(names, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(names[:most], ", "), len(names)-most)
}
