// Package suggest helps an error message correct a wrong name: it finds the name that was meant, or lists the valid ones.
package suggest

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/agext/levenshtein"
)

const (
	// maxNameLength bounds the work that one typed name can cause.
	maxNameLength = 200
	maxListed     = 8
)

// Nearest returns the name that is closest to typed, within two edits and ignoring case, or "".
func Nearest(typed string, names ...string) string {
	if len(typed) > maxNameLength {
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

// IsTypo reports whether typed is a typo for meant. It is strict enough to justify refusing the name: host is no typo
// for port, nor db2 for db1. Case, - and _ are ignored. Beyond that, a name of four letters or more may differ by one
// letter or one swap.
func IsTypo(typed, meant string) bool {
	bare := strings.NewReplacer("-", "", "_", "")
	typed, meant = bare.Replace(strings.ToLower(typed)), bare.Replace(strings.ToLower(meant))
	if typed == meant {
		return true
	}
	if len(typed) > maxNameLength || len(meant) < 4 || notDigits.ReplaceAllString(typed, "") != notDigits.ReplaceAllString(meant, "") {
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

// Among lists a few of names: first the Nearest to typed, and then those that share the longest prefix with it.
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
	return Some(slices.SortedStableFunc(slices.Values(names), func(a, b string) int { return likeness(b) - likeness(a) }), maxListed)
}

// Some lists the first most names, and counts the rest.
func Some(names []string, most int) string {
	if len(names) <= most {
		return strings.Join(names, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(names[:most], ", "), len(names)-most)
}
