package catalog

import (
	"cmp"
	"context"
	"fmt"
	"slices"
)

// Reading a version costs a fetch, and a repository may have thousands of tags.
const (
	// maxTries is how many versions one look fetches in search of a program's latest.
	maxTries = 20
	// recentVersions are read unasked. An older one is read when someone first chooses it.
	recentVersions = 10
	// extraFetches is how many revisions one look fetches for them, so that a start does not wait for them all.
	extraFetches = 4
)

// sighted is what a look found of one program.
type sighted struct {
	// Template has every version that the source lists, and a Problem if none of them can be read.
	Template
	// faults are by revision. excused marks those that are not reported.
	faults  map[string]*fault
	excused map[string]bool
}

// candidates gives a template's versions in the order in which they would be its latest, with deprecated ones last.
func (s *survey) candidates(t Template) []Version {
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

// readVersions describes a template by the version that new instances get, and notes the faults of others.
func (s *survey) readVersions(ctx context.Context, t *sighted) error {
	t.faults = map[string]*fault{}
	candidates := s.candidates(t.Template)
	latest := s.findLatest(ctx, t, candidates)
	if latest == nil {
		t.Problem = fmt.Sprintf("version %s: %v", candidates[0].Name, t.faults[candidates[0].Revision])
		return ctx.Err()
	}
	t.Title, t.Description, t.Runtime = latest.title, latest.description, latest.Runtime
	s.readRecent(ctx, t, candidates)
	for _, v := range t.Versions {
		if known := s.library.recall(t.origin, v.Revision); known.fault != nil {
			t.faults[v.Revision] = known.fault
		}
	}
	s.excuseHistory(t, latest.Revision)
	return ctx.Err()
}

// findLatest gives nil if no version can be read.
func (s *survey) findLatest(ctx context.Context, t *sighted, candidates []Version) *reading {
	tries := 0
	for _, v := range candidates {
		known := s.library.recall(t.origin, v.Revision)
		found, failed := s.library.read(ctx, t.origin, v.Revision)
		// A version that has been read before is not withdrawn because the network fails.
		if found = cmp.Or(found, known.reading); found != nil {
			return found
		}
		if t.faults[v.Revision] = failed; known.fault == nil {
			tries++
		}
		if tries == maxTries || ctx.Err() != nil {
			break
		}
	}
	return nil
}

// readRecent has the library judge the newest versions that are on offer.
func (s *survey) readRecent(ctx context.Context, t *sighted, candidates []Version) {
	for _, v := range t.Versions[:min(len(t.Versions), recentVersions)] {
		isJudged := s.library.recall(t.origin, v.Revision) != verdict{} || t.faults[v.Revision] != nil
		// Candidates are marked, so this finds only one that is not deprecated.
		if isJudged || !slices.Contains(candidates, v) {
			continue
		}
		// The templates of one repository often share their commits.
		if !slices.Contains(s.fetched, v.Revision) {
			if len(s.fetched) >= extraFetches && !s.library.thorough {
				continue
			}
			s.fetched = append(s.fetched, v.Revision)
		}
		// A fault that may pass leaves the version on offer, but for a check, which has no later look.
		if _, failed := s.library.read(ctx, t.origin, v.Revision); failed != nil && s.library.thorough {
			t.faults[v.Revision] = failed
		}
	}
}

// excuseHistory notes the faults that no one need hear of: a version from before the template was added to its
// repository, and a branch's commit that a later one has mended.
func (s *survey) excuseHistory(t *sighted, latest string) {
	t.excused = map[string]bool{}
	hasBegun := false
	for i := len(t.Versions) - 1; i >= 0 && t.Versions[i].Revision != latest; i-- {
		v := t.Versions[i]
		hasBegun = hasBegun || s.library.recall(t.origin, v.Revision).reading != nil
		if failed := t.faults[v.Revision]; failed != nil {
			t.excused[v.Revision] = failed.absent && !hasBegun || parseSemver(v.Name) == nil && failed.lasting
		}
	}
}

// withdrawUnreadable takes the versions that have a fault off offer. A deprecated one stays, as it is off offer already.
func (t *Template) withdrawUnreadable(seen sighted) {
	t.listed, t.Versions = t.Versions, nil
	for _, v := range t.listed {
		switch failed := seen.faults[v.Revision]; {
		case seen.Problem != "":
		case failed == nil || v.Deprecated:
			t.Versions = append(t.Versions, v)
		case !seen.excused[v.Revision]:
			t.Unreadable = append(t.Unreadable, UnreadableVersion{Name: v.Name, Problem: failed.Error()})
		}
	}
}
