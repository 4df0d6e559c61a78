package catalog

import (
	"maps"
	"regexp"
	"slices"
	"strings"
	"unicode"
)

// emailPrefix marks an entry of Admins, Members or Approvers as a person's address. Any other entry is a group, even one
// that looks like an address, as Google's do.
const emailPrefix = "email:"

var emailPattern = regexp.MustCompile(`^[^@\s\pZ\pC()<>,]+@[^@\s\pZ\pC()<>,]+$`)

// FoldEmail gives an address in lower case, or "" for text that is not an address.
func FoldEmail(address string) string {
	if !emailPattern.MatchString(address) {
		return ""
	}
	return strings.Map(func(r rune) rune {
		// Leave characters such as the Kelvin sign and the dotted İ alone: they lower to k and i, which would make
		// another person's address.
		if lower := unicode.ToLower(r); unicode.ToUpper(lower) == r {
			return lower
		}
		return r
	}, address)
}

// EntriesOf returns the entries of Admins, Members and Approvers that match someone with these groups and this verified
// address, which may be empty. A group whose name starts with "email:" is ignored, so that it cannot pass for a person.
func EntriesOf(groups []string, email string) []string {
	entries := slices.DeleteFunc(slices.Clone(groups), isEmailEntry)
	if email = FoldEmail(email); email != "" {
		entries = append(entries, emailPrefix+email)
	}
	return entries
}

// FormatEntry returns an entry of Admins, Members or Approvers for people to read: a group's name, or an address.
func FormatEntry(entry string) string { return strings.TrimPrefix(entry, emailPrefix) }

func isEmailEntry(entry string) bool { return strings.HasPrefix(entry, emailPrefix) }

// Groups gives every sign-on group that the catalog names, sorted.
func (c *Catalog) Groups() []string {
	entries := slices.Clone(c.Admins)
	for _, team := range c.Teams {
		entries = slices.AppendSeq(entries, maps.Keys(team.Members))
	}
	for _, target := range c.Targets {
		entries = append(entries, target.Approvers...)
	}
	slices.Sort(entries)
	return slices.DeleteFunc(slices.Compact(entries), isEmailEntry)
}
