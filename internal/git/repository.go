// Package git reads repositories and pushes to them, on this machine or over HTTP and SSH.
// Only a push to a local repository, and a credential helper, need the git program.
package git

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"strings"

	"github.com/go-git/go-git/v6/plumbing"
	"github.com/go-git/go-git/v6/plumbing/object"
	"github.com/go-git/go-git/v6/storage/filesystem"

	"github.com/stackyard-dev/stackyard/internal/archive"
)

var (
	commitPattern      = regexp.MustCompile(`^[0-9a-fA-F]{40}$`)
	abbreviatedPattern = regexp.MustCompile(`^[0-9a-fA-F]{4,39}$`)
)

// IsCommit reports whether text is a commit's 40 digits.
func IsCommit(text string) bool { return commitPattern.MatchString(text) }

// IsAbbreviated reports whether text could be the start of a commit's digits.
func IsAbbreviated(text string) bool { return abbreviatedPattern.MatchString(text) }

// ErrNotACommit refuses a revision for which IsCommit is false.
func ErrNotACommit(revision string) error {
	return fmt.Errorf("the revision %q is not a commit of 40 hexadecimal digits", revision)
}

// Options say where a repository is, and how to fetch from it. Exactly one of Path and URL is set.
type Options struct {
	Path string
	URL  *url.URL
	// Credentials are the only credentials to offer. When nil, those of this process's user are offered.
	Credentials *Credentials
	// Ref is an extra ref to list, besides the branches and tags.
	Ref string
	// Depth is how many commits to fetch when one is asked for.
	Depth  int
	Limits archive.Limits
	// TempDir is a folder for temporary files.
	TempDir string
}

// Repository is a git repository, local or remote. Nothing is read or dialled until it is asked for.
type Repository struct {
	objectSource
	limits archive.Limits
}

type objectSource interface {
	// Refs lists the repository's refs.
	Refs(ctx context.Context) (Refs, error)
	// objects gives a storage that holds the full or abbreviated commit, if the repository does.
	objects(ctx context.Context, commit string) (*filesystem.Storage, error)
	// Close ends any session, and drops what was fetched.
	Close()
}

// Open gives a repository, which must be closed.
func Open(options Options) *Repository {
	if options.URL == nil {
		return &Repository{&localRepository{path: options.Path}, options.Limits}
	}
	return &Repository{&remoteRepository{Options: options}, options.Limits}
}

// Commit finds a commit by all of its digits, or by the first few.
func (r *Repository) Commit(ctx context.Context, name string) (Commit, error) {
	objects, err := r.objects(ctx, name)
	var commit *object.Commit
	if err == nil {
		commit, err = findCommit(objects, name)
	}
	if errors.Is(err, plumbing.ErrObjectNotFound) {
		refs, err := r.Refs(ctx)
		if err != nil {
			return Commit{}, err
		}
		return Commit{}, refs.ErrUnknown(name, "")
	}
	if err != nil {
		return Commit{}, err
	}
	return Commit{ID: commit.Hash.String(), objects: objects, tree: commit.TreeHash, limits: r.limits}, nil
}

// Peeled returns the commit that a ref points to, or "" for a tag of something else. A remote repository's refs arrive peeled.
func (r *Repository) Peeled(ref Ref) string {
	local, ok := r.objectSource.(*localRepository)
	if !ok {
		return ref.Commit
	}
	commit, err := peelToCommit(local.storage, ref.object)
	if err != nil {
		return ""
	}
	return commit.Hash.String()
}

// History gives tip and its first parents, newest first and at most limit in all.
func (r *Repository) History(ctx context.Context, tip string, limit int) ([]string, error) {
	objects, err := r.objects(ctx, tip)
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
}

// findCommit finds the one commit whose name starts with prefix, or plumbing.ErrObjectNotFound.
func findCommit(objects *filesystem.Storage, prefix string) (*object.Commit, error) {
	if commitPattern.MatchString(prefix) {
		return peelToCommit(objects, plumbing.NewHash(prefix))
	}
	padded := plumbing.NewHash(prefix + strings.Repeat("0", 40-len(prefix)))
	hashes, err := objects.HashesWithPrefix(padded.Bytes()[:len(prefix)/2])
	if err != nil {
		return nil, err
	}
	var found *object.Commit
	for _, hash := range hashes {
		if !strings.HasPrefix(hash.String(), prefix) {
			continue
		}
		commit, err := object.GetCommit(objects, hash)
		if errors.Is(err, plumbing.ErrObjectNotFound) { // another type of object
			continue
		}
		if err != nil {
			return nil, err
		}
		if found != nil && found.Hash != commit.Hash {
			return nil, fmt.Errorf("several commits begin with %s; give more digits", prefix)
		}
		found = commit
	}
	if found == nil {
		return nil, plumbing.ErrObjectNotFound
	}
	return found, nil
}

// peelToCommit follows annotated tags to the commit beneath them.
func peelToCommit(objects *filesystem.Storage, hash plumbing.Hash) (*object.Commit, error) {
	const maxNestedTags = 16
	for range maxNestedTags {
		tag, err := object.GetTag(objects, hash)
		if err != nil {
			break
		}
		hash = tag.Target
	}
	return object.GetCommit(objects, hash)
}
