package catalog

import (
	"cmp"
	"context"
	"fmt"
	"slices"
)

// Reading a version costs a fetch, and a repository may have thousands of tags.
const (
	// maxTries is how many versions one scan fetches in search of a program's latest readable one.
	maxTries = 20
	// recentVersions is how many of the newest versions are read in advance.
	// An older one is read when someone first chooses it.
	recentVersions = 10
	// extraFetches is how many of the recent versions one scan fetches, so that starting the server does not wait for them all.
	extraFetches = 4
)

// scannedProgram is what a scan found of one program.
type scannedProgram struct {
	// Template has every version that the source lists, and a Problem if none of them can be read.
	Template
	// readErrors and ignored are keyed by source revision. ignored marks the errors that are not reported.
	readErrors map[string]*readError
	ignored    map[string]bool
}

// candidates gives a template's versions in the order in which they would be its latest, with deprecated ones last.
func (s *scanner) candidates(t Template) []Version {
	t.deprecate(s.entry.deprecations)
	rank := func(v Version) int {
		switch {
		case v.Deprecated:
			return 2
		case v.isPrerelease():
			return 1
		}
		return 0
	}
	slices.SortStableFunc(t.Versions, func(a, b Version) int { return rank(a) - rank(b) })
	return t.Versions
}

// readVersions takes a template's title and description from its latest readable version, and notes the errors of other
// versions.
func (s *scanner) readVersions(ctx context.Context, t *scannedProgram) error {
	t.readErrors = map[string]*readError{}
	candidates := s.candidates(t.Template)
	latest := s.findLatest(ctx, t, candidates)
	if latest == nil {
		t.Problem = fmt.Sprintf("version %s: %v", candidates[0].Name, t.readErrors[candidates[0].Revision])
		return ctx.Err()
	}
	t.Title, t.Description, t.Runtime = latest.title, latest.description, latest.Runtime
	s.readRecent(ctx, t, candidates)
	for _, v := range t.Versions {
		if known := s.cache.cached(t.origin, v.Revision); known.err != nil {
			t.readErrors[v.Revision] = known.err
		}
	}
	s.ignoreOldErrors(t, latest.Revision)
	return ctx.Err()
}

// findLatest returns the first of the candidates that can be read, or nil.
func (s *scanner) findLatest(ctx context.Context, t *scannedProgram, candidates []Version) *releaseInfo {
	tries := 0
	for _, v := range candidates {
		known := s.cache.cached(t.origin, v.Revision)
		found, failed := s.cache.read(ctx, t.origin, v.Revision)
		// A version that has been read before is not withdrawn because the network fails.
		if found = cmp.Or(found, known.info); found != nil {
			return found
		}
		if t.readErrors[v.Revision] = failed; known.err == nil {
			tries++
		}
		if tries == maxTries || ctx.Err() != nil {
			break
		}
	}
	return nil
}

// readRecent reads the newest versions, so that the cache knows which of them are unreadable.
func (s *scanner) readRecent(ctx context.Context, t *scannedProgram, candidates []Version) {
	for _, v := range t.Versions[:min(len(t.Versions), recentVersions)] {
		isRead := s.cache.cached(t.origin, v.Revision) != readResult{} || t.readErrors[v.Revision] != nil
		// A deprecated version differs from its marked copy in candidates, so this skips it.
		if isRead || !slices.Contains(candidates, v) {
			continue
		}
		// Count each commit once, since the templates of one repository often share their commits.
		if !slices.Contains(s.fetched, v.Revision) {
			if len(s.fetched) >= extraFetches && !s.cache.thorough {
				continue
			}
			s.fetched = append(s.fetched, v.Revision)
		}
		// A server keeps offering a version after a transient error, and tries again at the next scan.
		// Check has no next scan, so it reports the error.
		if _, failed := s.cache.read(ctx, t.origin, v.Revision); failed != nil && s.cache.thorough {
			t.readErrors[v.Revision] = failed
		}
	}
}

// ignoreOldErrors marks the errors that are not worth reporting: versions from before the template was added to its
// repository, and broken commits of a branch that a later commit has fixed.
func (s *scanner) ignoreOldErrors(t *scannedProgram, latest string) {
	t.ignored = map[string]bool{}
	hasBegun := false
	for i := len(t.Versions) - 1; i >= 0 && t.Versions[i].Revision != latest; i-- {
		v := t.Versions[i]
		hasBegun = hasBegun || s.cache.cached(t.origin, v.Revision).info != nil
		if failed := t.readErrors[v.Revision]; failed != nil {
			t.ignored[v.Revision] = failed.absent && !hasBegun || parseSemver(v.Name) == nil && failed.permanent
		}
	}
}

// withdrawUnreadable moves the versions that cannot be read from Versions to Unreadable.
// A deprecated version stays, since it cannot be chosen anyway.
func (t *Template) withdrawUnreadable(scanned scannedProgram) {
	t.listed, t.Versions = t.Versions, nil
	for _, v := range t.listed {
		switch failed := scanned.readErrors[v.Revision]; {
		case scanned.Problem != "":
		case failed == nil || v.Deprecated:
			t.Versions = append(t.Versions, v)
		case !scanned.ignored[v.Revision]:
			t.Unreadable = append(t.Unreadable, UnreadableVersion{Name: v.Name, Problem: failed.Error()})
		}
	}
}
