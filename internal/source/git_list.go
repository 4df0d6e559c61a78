package source

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/go-git/go-git/v6/plumbing"
	"github.com/go-git/go-git/v6/plumbing/object"
)

// Listing is what a git source's repository has to offer.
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
	return inRepository(ctx, s, ref, 1, func(repo repository) (Listing, error) {
		refs, err := repo.refs(ctx)
		if err != nil {
			return Listing{}, err
		}
		listing := Listing{Program: ref, Named: ref.version, Tags: map[string]string{}}
		listing.Program.version, listing.Program.treePath, listing.Program.template = "", "", ""
		if ref.treePath != "" {
			var ok bool
			if listing.Named, listing.Program.dir, ok = refs.split(ref.treePath); !ok {
				listing.Named, listing.Program.dir, _ = strings.Cut(ref.treePath, "/")
			}
		}
		for name, found := range refs {
			if tag, ok := strings.CutPrefix(name, tagPrefix); ok {
				if commit := peeled(repo, found); commit != "" {
					listing.Tags[tag] = commit
				}
			}
		}
		name := cmp.Or(listing.Named, "HEAD")
		if found, ok := refs.find(name); ok {
			_, isTag := listing.Tags[strings.TrimPrefix(strings.TrimPrefix(name, "refs/"), "tags/")]
			listing.Tip, listing.IsBranch = peeled(repo, found), !isTag
		} else if !commitPattern.MatchString(name) && !abbreviatedPattern.MatchString(name) && (listing.Named != "" || len(listing.Tags) == 0) {
			return Listing{}, refs.errUnknown(name, ref.treePath)
		}
		return listing, nil
	})
}

// peeled gives the commit beneath a ref, or "" for the tag of something else. A server has peeled its own.
func peeled(repo repository, ref gitRef) string {
	local, ok := repo.(*localRepository)
	if !ok {
		return ref.commit
	}
	commit, err := peelToCommit(local.storage, ref.object)
	if err != nil {
		return ""
	}
	return commit.Hash.String()
}

// Commits gives tip and its first parents in a git source, newest first and at most limit in all.
func (s *Store) Commits(ctx context.Context, ref Ref, tip string, limit int) ([]string, error) {
	if !commitPattern.MatchString(tip) {
		return nil, errNotACommit(tip)
	}
	return inRepository(ctx, s, ref, limit, func(repo repository) ([]string, error) {
		objects, err := repo.objects(ctx, tip)
		if err != nil {
			return nil, err
		}
		var commits []string
		for next := []plumbing.Hash{plumbing.NewHash(tip)}; len(next) > 0 && len(commits) < limit; {
			commit, err := object.GetCommit(objects, next[0])
			if errors.Is(err, plumbing.ErrObjectNotFound) && len(commits) > 0 {
				break // a shallow clone
			}
			if err != nil {
				return nil, err
			}
			commits, next = append(commits, commit.Hash.String()), commit.ParentHashes
		}
		return commits, nil
	})
}

func inRepository[T any](ctx context.Context, s *Store, ref Ref, depth int, read func(repository) (T, error)) (T, error) {
	var none T
	if ref.Kind != Git {
		return none, fmt.Errorf("source %s: it is not a git repository", ref)
	}
	f, err := s.fetcher(ref)
	if err != nil {
		return none, err
	}
	repo := f.repository(depth)
	defer repo.close()
	found, err := read(repo)
	if err != nil {
		return none, fmt.Errorf("source %s: %w", ref, cmp.Or(ctx.Err(), err))
	}
	return found, nil
}
