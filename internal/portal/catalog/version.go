package catalog

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/Masterminds/semver/v3"
)

const shortRevisionLength = 12

var abbreviationPattern = regexp.MustCompile(`^[0-9a-f]{4,}$`)

// Latest gives the newest version that is not deprecated, nor a pre-release unless there is nothing else.
func (t *Template) Latest() (Version, bool) {
	for _, prereleases := range []bool{false, true} {
		for _, v := range t.Versions {
			if !v.Deprecated && (prereleases || !v.isPrerelease()) {
				return v, true
			}
		}
	}
	return Version{}, false
}

func (v Version) isPrerelease() bool {
	number := parseSemver(v.Name)
	return number != nil && number.Prerelease() != ""
}

// Version finds a version by its name, with or without "v" or the tag's prefix, or by its revision or the start of that.
func (t *Template) Version(name string) (Version, bool) {
	if i := t.versionIndex(name); i >= 0 {
		return t.Versions[i], true
	}
	return Version{}, false
}

func (t *Template) versionIndex(name string) int {
	if i := slices.IndexFunc(t.Versions, func(v Version) bool { return v.Name == name }); i >= 0 {
		return i
	}
	bare := strings.TrimPrefix(strings.TrimPrefix(name, t.tagPrefix), "v")
	if i := slices.IndexFunc(t.Versions, func(v Version) bool { return strings.TrimPrefix(v.Name, "v") == bare }); i >= 0 {
		return i
	}
	digits := strings.TrimPrefix(strings.ToLower(name), "sha256:")
	if !abbreviationPattern.MatchString(digits) {
		return -1
	}
	found := -1
	for i, v := range t.Versions {
		switch {
		case !strings.HasPrefix(strings.TrimPrefix(v.Revision, "sha256:"), digits):
		case found < 0:
			found = i
		case v.Revision != t.Versions[found].Revision:
			return -1
		}
	}
	return found
}

// Newer returns Latest, if that is newer than the named version.
// A commit or digest that the template no longer lists counts as older.
func (t *Template) Newer(than string) (Version, bool) {
	latest, ok := t.Latest()
	if !ok {
		return Version{}, false
	}
	if mine, theirs := parseSemver(latest.Name), parseSemver(than); mine != nil && theirs != nil {
		ok = mine.GreaterThan(theirs)
	} else if all := t.withUnreadable(); all.versionIndex(than) >= 0 {
		i := all.versionIndex(than)
		ok = i > slices.Index(all.Versions, latest) && all.Versions[i].Revision != latest.Revision
	}
	if !ok {
		return Version{}, false
	}
	return latest, true
}

// IsOlder reports whether version a is provably older than b: by their numbers, or by their order among a branch's
// commits. It is false both ways for digests, and for a commit that the template does not list.
func (t *Template) IsOlder(a, b string) bool {
	if first, second := t.number(a), t.number(b); first != nil && second != nil {
		return first.LessThan(second)
	}
	all := t.withUnreadable()
	i, j := all.versionIndex(a), all.versionIndex(b)
	return j >= 0 && i > j
}

// withUnreadable includes the unreadable versions.
// An instance may be on one of them, and must not be told to upgrade to an older version.
func (t *Template) withUnreadable() *Template {
	if t.listed == nil {
		return t
	}
	return &Template{Versions: t.listed, tagPrefix: t.tagPrefix}
}

// number parses name as a semantic version, with or without the tag's prefix, or returns nil.
func (t *Template) number(name string) *semver.Version {
	return cmp.Or(parseSemver(name), parseSemver(strings.TrimPrefix(name, t.tagPrefix)))
}

// parseSemver gives nil unless name has all three numbers: a tag such as v1 is usually one that moves.
func parseSemver(name string) *semver.Version {
	number, err := semver.StrictNewVersion(strings.TrimPrefix(name, "v"))
	if err != nil {
		return nil
	}
	return number
}

// tagVersions gives the tags that are prefix and a semantic version, newest first.
func tagVersions(tags map[string]string, prefix string) []Version {
	var versions []Version
	numbers := map[string]*semver.Version{}
	for tag, commit := range tags {
		if name, ok := strings.CutPrefix(tag, prefix); ok {
			if numbers[name] = parseSemver(name); numbers[name] != nil {
				versions = append(versions, Version{Name: name, Revision: commit})
			}
		}
	}
	slices.SortFunc(versions, func(a, b Version) int {
		return cmp.Or(numbers[b.Name].Compare(numbers[a.Name]), cmp.Compare(b.Name, a.Name))
	})
	return versions
}

// revisionVersion names a version after its commit or digest.
func revisionVersion(revision string) Version {
	return Version{Name: strings.TrimPrefix(revision, "sha256:")[:shortRevisionLength], Revision: revision}
}

// deprecation withdraws one version, or a range of them.
type deprecation struct {
	name   string
	within *semver.Constraints // nil unless name is a range
	notice string
	line   int
}

// covers returns the indexes in t.Versions of the versions that are deprecated.
func (d deprecation) covers(t *Template) (indexes []int) {
	if d.within == nil {
		if i := t.versionIndex(d.name); i >= 0 {
			return []int{i}
		}
		return nil
	}
	for i, v := range t.Versions {
		if number := parseSemver(v.Name); number != nil && d.within.Check(number) {
			indexes = append(indexes, i)
		}
	}
	return indexes
}

// deprecate replaces t.Versions with a copy in which the deprecated versions are marked.
func (t *Template) deprecate(deprecations []deprecation) {
	t.Versions = slices.Clone(t.Versions)
	for _, d := range deprecations {
		for _, i := range d.covers(t) {
			t.Versions[i].Deprecated, t.Versions[i].Notice = true, cmp.Or(t.Versions[i].Notice, d.notice)
		}
	}
}
