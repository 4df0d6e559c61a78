package source

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/go-git/go-git/v6/plumbing"
	"github.com/go-git/go-git/v6/plumbing/object"
	"github.com/go-git/go-git/v6/storage/filesystem"
)

var (
	commitPattern      = regexp.MustCompile(`^[0-9a-fA-F]{40}$`)
	abbreviatedPattern = regexp.MustCompile(`^[0-9a-fA-F]{4,39}$`)
)

// repository is a git repository, local or remote. Nothing is read or dialled until it is asked for.
type repository interface {
	refs(ctx context.Context) (gitRefs, error)
	// objects gives a storage that holds the full or abbreviated commit, if the repository does.
	objects(ctx context.Context, commit string) (*filesystem.Storage, error)
	close()
}

// repository gives the reference's repository. A remote one fetches depth commits when it is asked for one.
func (f fetcher) repository(depth int) repository {
	if f.ref.IsLocal() {
		return &localRepository{path: f.ref.path}
	}
	return &remoteRepository{fetcher: f, depth: depth}
}

func (f fetcher) fetchGit(ctx context.Context, revision string) (Tree, error) {
	if revision != "" && !commitPattern.MatchString(revision) {
		return Tree{}, errNotACommit(revision)
	}
	repo := f.repository(1)
	defer repo.close()

	commit, err := f.resolveCommit(ctx, repo, revision)
	if err != nil {
		return Tree{}, err
	}
	if commit = strings.ToLower(commit); !f.has(commit) {
		if commit, err = f.storeCommit(ctx, repo, commit); err != nil {
			return Tree{}, err
		}
	}
	dir, err := f.resolveSubfolder(ctx, repo, commit, revision != "")
	if err != nil {
		return Tree{}, err
	}
	warnings, err := omissionWarnings(f.entry(commit), dir)
	if err != nil {
		return Tree{}, err
	}
	root := filepath.Join(f.entry(commit), filesDir)
	if err := requireSubfolder(root, dir); err != nil {
		return Tree{}, err
	}
	identity := gitIdentity(f.ref)
	return Tree{
		Root:     root,
		Dir:      cmp.Or(dir, "."),
		Revision: commit,
		Name:     projectName(identity, dir),
		Identity: withSubfolder(identity, dir),
		Warnings: warnings,
	}, nil
}

func errNotACommit(revision string) error {
	return fmt.Errorf("the revision %q is not a commit of 40 hexadecimal digits", revision)
}

// resolveCommit gives the commit to use, which may be abbreviated.
func (f fetcher) resolveCommit(ctx context.Context, repo repository, revision string) (string, error) {
	treeRef, _, _ := strings.Cut(f.ref.treePath, "/")
	name := cmp.Or(revision, f.ref.version, treeRef, "HEAD")
	if commitPattern.MatchString(name) {
		return name, nil
	}
	refs, err := repo.refs(ctx)
	if err != nil {
		return "", err
	}
	if longest, _, ok := refs.split(f.ref.treePath); ok {
		name = longest
	}
	if ref, ok := refs.find(name); ok {
		return ref.commit, nil
	}
	if abbreviatedPattern.MatchString(name) {
		return name, nil
	}
	return "", refs.errUnknown(name, f.ref.treePath)
}

// resolveSubfolder gives the program's folder. In "/tree/a/b/c" only the repository's refs say where
// that starts, so the answer is noted beside the commit for when it is pinned and there is no network.
func (f fetcher) resolveSubfolder(ctx context.Context, repo repository, commit string, pinned bool) (string, error) {
	first, rest, _ := strings.Cut(f.ref.treePath, "/")
	if f.ref.subfolderNote() == "" {
		return cmp.Or(rest, f.ref.dir), nil
	}
	note := filepath.Join(f.entry(commit), f.ref.subfolderNote())
	noted, noteErr := os.ReadFile(note)
	if pinned && noteErr == nil {
		return string(noted), nil
	}
	refs, err := repo.refs(ctx)
	if err != nil {
		return "", err
	}
	_, dir, ok := refs.split(f.ref.treePath)
	if !ok {
		// An abbreviated commit is one element. A deleted branch ends where an existing folder begins.
		dir = rest
		for !abbreviatedPattern.MatchString(first) && dir != "" && !isDir(filepath.Join(f.entry(commit), filesDir, dir)) {
			_, dir, _ = strings.Cut(dir, "/")
		}
	}
	if noteErr == nil && string(noted) == dir {
		return dir, nil
	}
	return dir, f.writeNote(note, dir)
}

const subfolderNotePrefix = "subfolder-"

// subfolderNote names the note that says where the reference's subfolder starts, or is "" if it needs none.
func (r Ref) subfolderNote() string {
	if first, rest, _ := strings.Cut(r.treePath, "/"); rest == "" || commitPattern.MatchString(first) {
		return ""
	}
	return fmt.Sprintf("%s%x", subfolderNotePrefix, sha256.Sum256([]byte(r.treePath)))
}

func (f fetcher) writeNote(file, content string) error {
	dir, remove, err := f.scratch()
	if err != nil {
		return err
	}
	defer remove()
	staged := filepath.Join(dir, "note")
	if err := os.WriteFile(staged, []byte(content), 0o644); err != nil {
		return err
	}
	return os.Rename(staged, file)
}

// storeCommit brings a full or abbreviated commit into the store and gives its full name.
func (f fetcher) storeCommit(ctx context.Context, repo repository, name string) (string, error) {
	objects, err := repo.objects(ctx, name)
	var commit *object.Commit
	if err == nil {
		commit, err = findCommit(objects, name)
	}
	if errors.Is(err, plumbing.ErrObjectNotFound) {
		refs, err := repo.refs(ctx)
		if err != nil {
			return "", err
		}
		return "", refs.errUnknown(name, "")
	}
	if err != nil {
		return "", err
	}
	revision := commit.Hash.String()
	return revision, f.publish(revision, func(entry string) error {
		return checkOut(ctx, objects, commit.TreeHash, entry, f.limits)
	})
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
