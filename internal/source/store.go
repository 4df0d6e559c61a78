package source

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/stackyard-dev/stackyard/internal/archive"
	"github.com/stackyard-dev/stackyard/internal/cache"
	"github.com/stackyard-dev/stackyard/internal/git"
	"github.com/stackyard-dev/stackyard/internal/suggest"
)

// Store keeps fetched sources on disk, addressed by revision. Any number of goroutines and
// processes may share one folder.
type Store struct {
	// Dir is the store's folder, created on first use.
	Dir string
	// Limits bound each source that enters the store.
	Limits archive.Limits
	// Holds keeps each fetched tree from being pruned. When nil, a tree is safe for cache.TimedHoldDuration after its Fetch.
	Holds *cache.Holds
}

// Tree is one revision of a source, as files.
type Tree struct {
	// Root is an absolute folder: for a Folder source the user's own, and otherwise the whole git
	// tree or archive, inside the store and not to be written to.
	Root string
	// Dir is the program's folder inside Root, slash-separated; "." for the top.
	Dir string
	// Revision is the 40-digit commit of a git source, and "sha256:<hex>" for the others.
	Revision string
	// Name is a default project name.
	Name string
	// Identity is the same for every version, spelling and checkout of one program, and holds no credentials.
	Identity string
	// Warnings are sentences about files of the program that were not fetched.
	Warnings []string
}

// Path is the program's folder.
func (t Tree) Path() string { return filepath.Join(t.Root, filepath.FromSlash(t.Dir)) }

// ErrNoFolder means that a revision lacks the reference's subfolder.
var ErrNoFolder = errors.New("it has no folder")

// Fetch resolves ref and gives its files. A revision other than "" is used in place of resolving,
// and is served with no network when the store has it.
//
// A folder has only its present content: it ignores revision, and Tree.Revision shows any change.
func (s *Store) Fetch(ctx context.Context, ref Ref, revision string) (Tree, error) {
	tree, err := s.fetch(ctx, ref, revision)
	switch {
	case err == nil:
		return tree, nil
	case ctx.Err() != nil:
		// Libraries report a cancellation as whatever broke because of it.
		err = ctx.Err()
	case ref.template != "":
		return Tree{}, fmt.Errorf("there is no folder %q here, and no official template of that name came from %s: %w",
			ref.template, ref.location(), err)
	}
	return Tree{}, fmt.Errorf("source %s: %w", ref, err)
}

func (s *Store) fetch(ctx context.Context, ref Ref, revision string) (Tree, error) {
	if ref.Kind == Folder {
		return readFolder(ctx, filepath.Join(ref.path, filepath.FromSlash(ref.dir)))
	}
	f, err := s.fetcher(ref)
	if err != nil {
		return Tree{}, err
	}
	switch ref.Kind {
	case Archive:
		return f.fetchArchive(ctx, revision)
	case ConfigMap:
		return f.fetchConfigMap(ctx, revision)
	case Frozen:
		return f.fetchFrozen(revision)
	case Git:
		return f.fetchGit(ctx, revision)
	case OCI:
		return f.fetchOCI(ctx, revision)
	}
	return Tree{}, errors.New("the reference did not come from Parse")
}

func (s *Store) fetcher(ref Ref) (fetcher, error) {
	if s.Dir == "" {
		return fetcher{}, errors.New("the store has no folder; set Store.Dir")
	}
	dir, err := filepath.Abs(s.Dir)
	return fetcher{storeDir: dir, limits: s.Limits.WithDefaults(), ref: ref, holds: s.Holds}, err
}

// fetcher brings one reference into a store. The store's layout is:
//
//	<kind>/<hex>/files/   the files of one revision, with any notes about them beside it
//	tmp/                  work in progress
type fetcher struct {
	storeDir string
	limits   archive.Limits
	ref      Ref
	holds    *cache.Holds
	// credentials is nil to sign in to a git server with the user's own credentials.
	credentials *git.Credentials
}

const filesDir = "files"

func tempDir(storeDir string) string { return filepath.Join(storeDir, "tmp") }

// TempDir returns a folder for temporary files. Pruning the cache clears what a killed process leaves there.
func (s *Store) TempDir() string { return tempDir(s.Dir) }

// entry is the folder of a revision, which must be well-formed.
func (f fetcher) entry(revision string) string {
	return filepath.Join(f.storeDir, string(f.ref.Kind), strings.TrimPrefix(revision, "sha256:"))
}

// has reports whether the store has a revision, and protects the entry from pruning so that the answer stays true. A
// failure to protect it is ignored, so that a read-only store still works.
func (f fetcher) has(revision string) bool {
	files := filepath.Join(f.entry(revision), filesDir)
	if !isDir(files) {
		return false
	}
	_ = f.holds.Hold(f.entry(revision))
	return isDir(files)
}

// scratch makes a folder on the store's own file system, so that a rename out of it is atomic.
func (f fetcher) scratch() (dir string, remove func(), err error) {
	if dir, remove, err = cache.Temp(tempDir(f.storeDir)); err != nil {
		return "", nil, fmt.Errorf("the store is not writable: %w", err)
	}
	return dir, remove, nil
}

// addAtomically has fill write a revision's entry in a temporary folder, and then renames that into the store.
func (f fetcher) addAtomically(revision string, fill func(entry string) error) error {
	if f.has(revision) {
		return nil
	}
	staged, remove, err := f.scratch()
	if err != nil {
		return err
	}
	defer remove()
	if err := fill(staged); err != nil {
		return err
	}
	if err := f.holds.Hold(f.entry(revision)); err != nil {
		return err
	}
	// If another process added the entry first, it has the same content.
	if err := os.Rename(staged, f.entry(revision)); err != nil && !f.has(revision) {
		return err
	}
	return nil
}

// requiredDigest returns the digest that the caller or the reference requires, or "".
func (f fetcher) requiredDigest(revision string) (string, error) {
	if revision != "" && !digestPattern.MatchString(revision) {
		return "", fmt.Errorf("the revision %q is not sha256: and 64 hexadecimal digits", revision)
	}
	if revision != "" && f.ref.digest != "" && revision != f.ref.digest {
		return "", fmt.Errorf("the revision %s contradicts its digest; ask for one of them", revision)
	}
	return cmp.Or(revision, f.ref.digest), nil
}

// requireSubfolder checks that root has the folder dir, and otherwise lists those nearest to it.
func requireSubfolder(root, dir string) error {
	target := filepath.Join(root, filepath.FromSlash(dir))
	if isDir(target) {
		return nil
	}
	parent := filepath.Dir(target)
	for len(parent) > len(root) && !isDir(parent) {
		parent = filepath.Dir(parent)
	}
	entries, _ := os.ReadDir(parent) // only for the hint
	var folders []string
	for _, entry := range entries {
		if entry.IsDir() && !strings.HasPrefix(entry.Name(), ".") {
			folders = append(folders, filepath.ToSlash(filepath.Join(parent, entry.Name())[len(root)+1:]))
		}
	}
	if len(folders) == 0 {
		return fmt.Errorf("%w %q; check the subfolder and the version", ErrNoFolder, dir)
	}
	return fmt.Errorf("%w %q; it has %s", ErrNoFolder, dir, suggest.Among(dir, folders))
}
