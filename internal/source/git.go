package source

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/stackyard-dev/stackyard/internal/git"
	"github.com/stackyard-dev/stackyard/internal/suggest"
)

// repository opens the reference's repository. From a remote one, each fetch brings depth commits.
func (f fetcher) repository(depth int) *git.Repository {
	return git.Open(git.Options{
		Path: f.ref.path, URL: f.ref.remote, Credentials: f.credentials, Ref: f.ref.version, Depth: depth, Limits: f.limits, TempDir: tempDir(f.storeDir),
	})
}

func (f fetcher) fetchGit(ctx context.Context, revision string) (Tree, error) {
	if revision != "" && !git.IsCommit(revision) {
		return Tree{}, git.ErrNotACommit(revision)
	}
	repo := f.repository(1)
	defer repo.Close()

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

// resolveCommit gives the commit to use, which may be abbreviated.
func (f fetcher) resolveCommit(ctx context.Context, repo *git.Repository, revision string) (string, error) {
	treeRef, _, _ := strings.Cut(f.ref.treePath, "/")
	name := cmp.Or(revision, f.ref.version, treeRef, "HEAD")
	if git.IsCommit(name) {
		return name, nil
	}
	refs, err := repo.Refs(ctx)
	if err != nil {
		return "", err
	}
	if longest, _, ok := refs.Split(f.ref.treePath); ok {
		name = longest
	}
	if ref, ok := refs.Find(name); ok {
		return ref.Commit, nil
	}
	if git.IsAbbreviated(name) {
		return name, nil
	}
	return "", refs.ErrUnknown(name, f.ref.treePath)
}

// resolveSubfolder returns the program's folder. In "/tree/a/b/c", only the repository's refs show where the ref ends
// and the folder begins. The answer is saved in a note beside the commit, so that a later fetch of that commit needs no
// network.
func (f fetcher) resolveSubfolder(ctx context.Context, repo *git.Repository, commit string, pinned bool) (string, error) {
	first, rest, _ := strings.Cut(f.ref.treePath, "/")
	if f.ref.subfolderNote() == "" {
		return cmp.Or(rest, f.ref.dir), nil
	}
	note := filepath.Join(f.entry(commit), f.ref.subfolderNote())
	noted, noteErr := os.ReadFile(note)
	if pinned && noteErr == nil {
		return string(noted), nil
	}
	refs, err := repo.Refs(ctx)
	if err != nil {
		return "", err
	}
	_, dir, ok := refs.Split(f.ref.treePath)
	if !ok {
		// An abbreviated commit is one element. A deleted branch ends where an existing folder begins.
		dir = rest
		for !git.IsAbbreviated(first) && dir != "" && !isDir(filepath.Join(f.entry(commit), filesDir, dir)) {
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
	if first, rest, _ := strings.Cut(r.treePath, "/"); rest == "" || git.IsCommit(first) {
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

// storeCommit brings a full or abbreviated commit into the store, with its omissions, and gives its full name.
func (f fetcher) storeCommit(ctx context.Context, repo *git.Repository, name string) (string, error) {
	commit, err := repo.Commit(ctx, name)
	if err != nil {
		return "", err
	}
	return commit.ID, f.addAtomically(commit.ID, func(entry string) error {
		omitted, err := commit.CheckOut(ctx, filepath.Join(entry, filesDir))
		if err != nil {
			return err
		}
		encoded, err := json.Marshal(omitted)
		if err != nil {
			return err
		}
		return os.WriteFile(filepath.Join(entry, omissionsFile), encoded, 0o644)
	})
}

const omissionsFile = "omissions.json"

// omissionWarnings warns of submodules and LFS files in dir, and fails if dir is itself inside a submodule.
func omissionWarnings(entry, dir string) ([]string, error) {
	var omitted git.Omissions
	encoded, err := os.ReadFile(filepath.Join(entry, omissionsFile))
	if err == nil {
		err = json.Unmarshal(encoded, &omitted)
	}
	if err != nil {
		return nil, fmt.Errorf("its copy in the store is damaged (%w); delete %s", err, entry)
	}
	for _, submodule := range omitted.Submodules {
		if isWithin(dir, submodule) {
			return nil, fmt.Errorf("%q is a git submodule, and submodules are not fetched; name its own repository", submodule)
		}
	}
	var warnings []string
	warn := func(what string, paths []string) {
		var inside []string
		for _, p := range paths {
			if isWithin(p, dir) {
				inside = append(inside, p)
			}
		}
		if len(inside) > 0 {
			warnings = append(warnings, fmt.Sprintf("%s (%s); if the program needs them, use a checkout or an archive",
				what, suggest.Among("", inside)))
		}
	}
	warn("git submodules are not fetched", omitted.Submodules)
	warn("Git LFS files are not fetched", omitted.LFSPointers)
	return warnings, nil
}

// isWithin reports whether p is dir or beneath it. "" is the top.
func isWithin(p, dir string) bool { return dir == "" || strings.HasPrefix(p+"/", dir+"/") }
