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

// sighting is what an entry's source held when it was last read. It is never changed.
type sighting struct {
	// programs have only what the source says, and no version is marked as deprecated.
	programs []sighted
	// commits are those of the branch, if they were needed.
	commits []string
	// problem is why the latest look failed, in which case the rest is from an earlier one.
	problem string
}

// survey is one look at one entry's source.
type survey struct {
	library *library
	entry   *entry
	// commits start as those of the last look, which hold while the branch has not moved.
	commits []string
	// fetched are the revisions that this look has read beyond each program's latest.
	fetched []string

	// listing is set for a git source, and digest for any other.
	listing *source.Listing
	digest  string
}

// look reads an entry's source. last may be nil.
func (l *library) look(ctx context.Context, e *entry, last *sighting) *sighting {
	last = cmp.Or(last, &sighting{})
	s := &survey{library: l, entry: e, commits: last.commits}
	programs, err := s.programs(ctx)
	if errors.Is(err, context.DeadlineExceeded) {
		err = fmt.Errorf("source %s: it did not answer within %s; check the address and the network", e.origin, lookTimeout)
	}
	if err != nil {
		return &sighting{programs: last.programs, commits: last.commits, problem: err.Error()}
	}
	return &sighting{programs: programs, commits: s.commits}
}

func (s *survey) programs(ctx context.Context) ([]sighted, error) {
	top, store := s.entry.origin, s.library.store
	if top.ref.Kind == source.Git {
		listing, err := store.List(ctx, top.ref)
		if err != nil {
			return nil, err
		}
		s.listing, top.ref = &listing, listing.Program
	} else {
		kept, err := top.keep(ctx, store, "")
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
	return []sighted{whole}, nil
}

// folders gives the templates of a repository of them, and none for a single template. The latest version that has any
// manifest decides which the source is.
func (s *survey) folders(ctx context.Context, name string, top origin) (folders []string, err error) {
	var t Template
	if t.Versions, t.tagPrefix, err = s.versions(ctx, name, top); err != nil {
		return nil, err
	}
	for _, v := range s.candidates(t)[:min(len(t.Versions), maxTries)] {
		kept, failed := top.keep(ctx, s.library.store, v.Revision)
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

func (s *survey) children(ctx context.Context, top origin, folders []string) (programs []sighted, err error) {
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
func (s *survey) program(ctx context.Context, name string, from origin) (t sighted, err error) {
	t.Template = Template{Name: name, origin: from}
	if t.Versions, t.tagPrefix, err = s.versions(ctx, name, from); err == nil {
		err = s.readVersions(ctx, &t)
	}
	return t, err
}

// versions gives at least one version, and the prefix of their tags.
func (s *survey) versions(ctx context.Context, name string, from origin) ([]Version, string, error) {
	if s.listing == nil {
		return []Version{revisionVersion(s.digest)}, "", nil
	}
	prefixes := []string{s.entry.tagPrefix}
	if !s.entry.hasTagPrefix {
		prefixes = usualPrefixes(name, from.ref.Dir())
	}
	switch named := s.listing.Named; {
	case named != "" && s.listing.Tip == "":
		kept, err := s.entry.origin.keep(ctx, s.library.store, "")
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
		// Whoever names a prefix means to publish releases, and not whatever is on the branch.
		if s.entry.hasTagPrefix || s.listing.Tip == "" {
			return nil, "", fmt.Errorf("source %s: it has no tag such as %sv1.0.0; push one, or name a branch with ?ref=", from, s.entry.tagPrefix)
		}
	}
	versions, err := s.branch(ctx)
	return versions, "", err
}

// usualPrefixes are those by which a repository of several programs tags one of them, and last none.
func usualPrefixes(name, dir string) []string {
	if dir == "" {
		return []string{""}
	}
	base := path.Base(dir)
	return []string{dir + "/", base + "/", base + "-", base + "@", name + "/", name + "-", name + "@", ""}
}

func (s *survey) branch(ctx context.Context) (versions []Version, err error) {
	if len(s.commits) == 0 || s.commits[0] != s.listing.Tip {
		if s.commits, err = s.library.store.Commits(ctx, s.entry.origin.ref, s.listing.Tip, maxCommits); err != nil {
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
	// locationEndPattern is what follows the name at the end of a source.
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

// publish gives the entry's templates: what was seen of each, under what the file says. seen is nil before the first look ends.
func (e *entry) publish(seen *sighting) (templates []*Template) {
	seen = cmp.Or(seen, &sighting{problem: fmt.Sprintf("source %s: it is still being read; try again in a moment", e.origin)})
	programs := seen.programs
	if len(programs) == 0 && seen.problem != "" {
		programs = []sighted{{Template: Template{Name: cmp.Or(e.Name, nameOf(e.origin)), origin: e.origin}}}
	}
	for _, p := range programs {
		t := e.Template
		t.Name, t.Source, t.Runtime, t.Problem = p.Name, p.origin.String(), p.Runtime, cmp.Or(seen.problem, p.Problem)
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
