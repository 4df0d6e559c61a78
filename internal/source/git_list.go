package source

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/stackyard-dev/stackyard/internal/git"
)

// Listing describes the refs of a git source's repository.
type Listing struct {
	// Program is the reference without its branch, tag or commit, to be fetched at any revision.
	Program Ref
	// Named is the branch, tag or commit in the reference, or "" if it has none.
	Named string
	// Tip is the commit of the branch or tag that is Named, or else of the default branch. It is "" if there is no such ref.
	Tip string
	// IsBranch says that Tip is that of a branch.
	IsBranch bool
	// Tags maps the name of each tag to its commit.
	Tags map[string]string
}

// List reads the refs of a git source, with the user's own credentials. It fetches no files.
func (s *Store) List(ctx context.Context, ref Ref) (Listing, error) {
	return inRepository(ctx, s, ref, 1, func(repo *git.Repository) (Listing, error) {
		refs, err := repo.Refs(ctx)
		if err != nil {
			return Listing{}, err
		}
		listing := Listing{Program: ref, Named: ref.version, Tags: map[string]string{}}
		listing.Program.version, listing.Program.treePath, listing.Program.template = "", "", ""
		if ref.treePath != "" {
			var ok bool
			if listing.Named, listing.Program.dir, ok = refs.Split(ref.treePath); !ok {
				listing.Named, listing.Program.dir, _ = strings.Cut(ref.treePath, "/")
			}
		}
		for name, found := range refs {
			if tag, ok := strings.CutPrefix(name, git.TagPrefix); ok {
				if commit := repo.Peeled(found); commit != "" {
					listing.Tags[tag] = commit
				}
			}
		}
		name := cmp.Or(listing.Named, "HEAD")
		if found, ok := refs.Find(name); ok {
			_, isTag := listing.Tags[strings.TrimPrefix(strings.TrimPrefix(name, "refs/"), "tags/")]
			listing.Tip, listing.IsBranch = repo.Peeled(found), !isTag
		} else if !git.IsCommit(name) && !git.IsAbbreviated(name) && (listing.Named != "" || len(listing.Tags) == 0) {
			return Listing{}, refs.ErrUnknown(name, ref.treePath)
		}
		return listing, nil
	})
}

// Commits gives tip and its first parents in a git source, newest first and at most limit in all.
func (s *Store) Commits(ctx context.Context, ref Ref, tip string, limit int) ([]string, error) {
	if !git.IsCommit(tip) {
		return nil, git.ErrNotACommit(tip)
	}
	return inRepository(ctx, s, ref, limit, func(repo *git.Repository) ([]string, error) {
		return repo.History(ctx, tip, limit)
	})
}

func inRepository[T any](ctx context.Context, s *Store, ref Ref, depth int, read func(*git.Repository) (T, error)) (T, error) {
	var none T
	if ref.Kind != Git {
		return none, fmt.Errorf("source %s: it is not a git repository", ref)
	}
	f, err := s.fetcher(ref)
	if err != nil {
		return none, err
	}
	repo := f.repository(depth)
	defer repo.Close()
	found, err := read(repo)
	if err != nil {
		return none, fmt.Errorf("source %s: %w", ref, cmp.Or(ctx.Err(), err))
	}
	return found, nil
}
