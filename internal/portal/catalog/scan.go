package catalog

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/stackyard-dev/stackyard/internal/program"
	"github.com/stackyard-dev/stackyard/internal/source"
	"github.com/stackyard-dev/stackyard/internal/suggest"
)

// maxCommits is how many of a branch's commits are versions.
const maxCommits = 20

// scanResult is what an entry's source held when it was last scanned. It is never modified.
type scanResult struct {
	// programs have only what the source says, and no version is marked as deprecated.
	programs []scannedProgram
	// commits are those of the branch, if they were needed.
	commits []string
	// problem is why the latest scan failed. The other fields are then from an earlier scan.
	problem string
}

// scanner does one scan: it lists the programs and versions in one entry's source.
type scanner struct {
	cache *releaseCache
	entry *entry
	// commits start as those of the last scan, which stay valid while the branch has not moved.
	commits []string
	// fetched are the revisions that this scan has read beyond each program's latest.
	fetched []string

	// listing is set for a git source, and digest for any other.
	listing *source.Listing
	digest  string
}

// scan reads an entry's source. last is the previous result, or nil.
func (l *releaseCache) scan(ctx context.Context, e *entry, last *scanResult) *scanResult {
	last = cmp.Or(last, &scanResult{})
	s := &scanner{cache: l, entry: e, commits: last.commits}
	programs, err := s.programs(ctx)
	if errors.Is(err, context.DeadlineExceeded) {
		err = fmt.Errorf("source %s: it did not answer within %s; check the address and the network", e.origin, scanTimeout)
	}
	if err != nil {
		return &scanResult{programs: last.programs, commits: last.commits, problem: err.Error()}
	}
	return &scanResult{programs: programs, commits: s.commits}
}

func (s *scanner) programs(ctx context.Context) ([]scannedProgram, error) {
	top, store := s.entry.origin, s.cache.store
	if top.ref.Kind == source.Git {
		listing, err := store.List(ctx, top.ref)
		if err != nil {
			return nil, err
		}
		s.listing, top.ref = &listing, listing.Program
	} else {
		kept, err := top.fetch(ctx, store, "")
		if err != nil {
			return nil, err
		}
		s.digest = kept.Revision
	}
	name := cmp.Or(s.entry.Name, nameOf(top))
	if s.entry.Name == "" {
		if folders, err := s.folders(ctx, name, top); err != nil {
			return nil, err
		} else if len(folders) > 0 {
			return s.children(ctx, top, folders)
		}
	}
	whole, err := s.program(ctx, name, top)
	if err != nil {
		return nil, err
	}
	if whole.Problem != "" && s.entry.Name != "" {
		// This only improves the message.
		if folders, _ := s.folders(ctx, name, top); len(folders) > 0 {
			whole.Problem = fmt.Sprintf("its source is a repository of templates (%s); name one after // in `source`, "+
				"or remove `name` to publish them all", suggest.Some(folders, maxListed))
		}
	}
	return []scannedProgram{whole}, nil
}

// folders returns the template folders of a repository of templates, or none if the source is a single template.
// The latest version that has any manifest decides which it is.
func (s *scanner) folders(ctx context.Context, name string, top origin) (folders []string, err error) {
	var t Template
	if t.Versions, t.tagPrefix, err = s.versions(ctx, name, top); err != nil {
		return nil, err
	}
	for _, v := range s.candidates(t)[:min(len(t.Versions), maxTries)] {
		kept, failed := top.fetch(ctx, s.cache.store, v.Revision)
		if err = cmp.Or(err, failed); failed != nil {
			continue
		}
		if hasManifest(kept.Tree.Path()) {
			return nil, nil
		}
		if folders = templateFolders(kept.Tree.Path()); len(folders) > 0 {
			return folders, nil
		}
	}
	return nil, err
}

func (s *scanner) children(ctx context.Context, top origin, folders []string) (programs []scannedProgram, err error) {
	for _, folder := range folders {
		isExcluded := func(pattern string) bool {
			matched, _ := path.Match(pattern, folder)
			return matched
		}
		if slices.ContainsFunc(s.entry.exclude, isExcluded) {
			continue
		}
		ref, err := top.ref.Subfolder(folder)
		if err != nil {
			return nil, err
		}
		child, err := s.program(ctx, validName(folder), origin{ref: ref})
		if err != nil {
			return nil, err
		}
		programs = append(programs, child)
	}
	return programs, nil
}

// program lists a program's versions, and reads the newest of them.
func (s *scanner) program(ctx context.Context, name string, from origin) (t scannedProgram, err error) {
	t.Template = Template{Name: name, origin: from}
	if t.Versions, t.tagPrefix, err = s.versions(ctx, name, from); err == nil {
		err = s.readVersions(ctx, &t)
	}
	return t, err
}

// versions returns at least one version, and the prefix of their tags.
func (s *scanner) versions(ctx context.Context, name string, from origin) ([]Version, string, error) {
	if s.listing == nil {
		return []Version{revisionVersion(s.digest)}, "", nil
	}
	prefixes := []string{s.entry.tagPrefix}
	if !s.entry.hasTagPrefix {
		prefixes = usualPrefixes(name, from.ref.Dir())
	}
	switch named := s.listing.Named; {
	case named != "" && s.listing.Tip == "":
		kept, err := s.entry.origin.fetch(ctx, s.cache.store, "")
		if err != nil {
			return nil, "", err
		}
		return []Version{revisionVersion(kept.Revision)}, "", nil
	case named != "" && !s.listing.IsBranch:
		for _, prefix := range prefixes {
			if pinned := tagVersions(map[string]string{named: s.listing.Tip}, prefix); len(pinned) > 0 {
				return pinned, prefix, nil
			}
		}
		return []Version{{Name: named, Revision: s.listing.Tip}}, "", nil
	case named == "":
		for _, prefix := range prefixes {
			if tagged := tagVersions(s.listing.Tags, prefix); len(tagged) > 0 {
				return tagged, prefix, nil
			}
		}
		// An entry with a tag prefix is meant to publish releases, so do not fall back on the branch's commits.
		if s.entry.hasTagPrefix || s.listing.Tip == "" {
			return nil, "", fmt.Errorf("source %s: it has no tag such as %sv1.0.0; push one, or name a branch with ?ref=", from, s.entry.tagPrefix)
		}
	}
	versions, err := s.branch(ctx)
	return versions, "", err
}

// usualPrefixes returns the tag prefixes that a repository of several programs might use for this one, with the empty
// prefix last.
func usualPrefixes(name, dir string) []string {
	if dir == "" {
		return []string{""}
	}
	base := path.Base(dir)
	return []string{dir + "/", base + "/", base + "-", base + "@", name + "/", name + "-", name + "@", ""}
}

func (s *scanner) branch(ctx context.Context) (versions []Version, err error) {
	if len(s.commits) == 0 || s.commits[0] != s.listing.Tip {
		if s.commits, err = s.cache.store.Commits(ctx, s.entry.origin.ref, s.listing.Tip, maxCommits); err != nil {
			return nil, err
		}
	}
	for _, commit := range s.commits {
		versions = append(versions, revisionVersion(commit))
	}
	return versions, nil
}

func hasManifest(dir string) bool {
	children, _ := os.ReadDir(dir)
	return slices.ContainsFunc(children, func(child os.DirEntry) bool {
		return strings.HasPrefix(child.Name(), "Pulumi.") && program.IsMarker(child.Name())
	})
}

// templateFolders gives the folders in dir that have a manifest.
func templateFolders(dir string) (folders []string) {
	children, _ := os.ReadDir(dir)
	for _, child := range children {
		if child.IsDir() && !strings.HasPrefix(child.Name(), ".") && hasManifest(filepath.Join(dir, child.Name())) {
			folders = append(folders, child.Name())
		}
	}
	return folders
}

var (
	// locationEndPattern matches what follows the name at the end of a source, such as ".git" or a tag.
	locationEndPattern = regexp.MustCompile(`(?i)(\.(git|zip|tar\.gz|tgz|tar)|[:@][^/]*)?/*(\?.*)?$`)
	invalidNamePattern = regexp.MustCompile(`[^A-Za-z0-9._-]+`)
)

// nameOf names a template after its folder, or else its repository or file.
func nameOf(from origin) string {
	if name := cmp.Or(from.starter, from.ref.Dir()); name != "" {
		return validName(path.Base(name))
	}
	return validName(path.Base(locationEndPattern.ReplaceAllString(filepath.ToSlash(from.String()), "")))
}

func validName(text string) string {
	name := strings.Trim(invalidNamePattern.ReplaceAllString(text, "-"), "-._")
	return cmp.Or(name[:min(len(name), 63)], "template")
}

// publish returns the entry's templates: what the scan found, overridden by what the catalog file says. scanned is nil
// until the first scan ends.
func (e *entry) publish(scanned *scanResult) (templates []*Template) {
	scanned = cmp.Or(scanned, &scanResult{problem: fmt.Sprintf("source %s: it is still being read; try again in a moment", e.origin)})
	programs := scanned.programs
	if len(programs) == 0 && scanned.problem != "" {
		programs = []scannedProgram{{Template: Template{Name: cmp.Or(e.Name, nameOf(e.origin)), origin: e.origin}}}
	}
	for _, p := range programs {
		t := e.Template
		t.Name, t.Source, t.Runtime, t.Problem = p.Name, p.origin.String(), p.Runtime, cmp.Or(scanned.problem, p.Problem)
		t.origin, t.tagPrefix, t.Versions = p.origin, p.tagPrefix, p.Versions
		t.Title, t.Description = cmp.Or(e.Title, p.Title, p.Name), cmp.Or(e.Description, p.Description)
		if len(programs) > 1 {
			t.Title, t.Description = cmp.Or(p.Title, p.Name), cmp.Or(p.Description, e.Description)
		}
		t.deprecate(e.deprecations)
		t.withdrawUnreadable(p)
		templates = append(templates, &t)
	}
	return templates
}
