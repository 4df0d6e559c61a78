package source

import (
	"context"
	"fmt"
	"path"
	"path/filepath"
	"strings"
)

// Saved is one revision of a source that the store can serve without the network or the original.
type Saved struct {
	// Ref, which holds no credentials, and Revision are for Parse and Store.Fetch.
	Ref, Revision string
	// Key names the store's entry, for Store.Snapshot and Store.Restore. It is safe in a URL or a file name.
	Key  string
	Tree Tree
}

// Save is Fetch for files that must outlive their origin. A folder is frozen: it is copied into the store under its
// content's digest, and gets a frozen:// reference. Any other reference, with its revision, works wherever the entry is
// restored.
func (s *Store) Save(ctx context.Context, ref Ref, revision string) (Saved, error) {
	if ref.Kind == Folder {
		saved, err := s.saveFolder(ctx, ref, revision)
		if err != nil {
			return Saved{}, fmt.Errorf("source %s: %w", ref, err)
		}
		return saved, nil
	}
	tree, err := s.Fetch(ctx, ref, revision)
	if err != nil {
		return Saved{}, err
	}
	ref.template = "" // a bare name means different things in different places
	return Saved{Ref: ref.String(), Revision: tree.Revision, Key: entryKey(ref, tree.Revision), Tree: tree}, nil
}

// entryKey returns "<kind>-<entry>". If the reference needs a subfolder note, the key names the note too, since an
// earlier snapshot of the same commit lacks it.
func entryKey(ref Ref, revision string) string {
	if ref.Kind == ConfigMap {
		revision = fetcher{ref: ref}.configMapEntry(revision)
	}
	key := string(ref.Kind) + "-" + strings.TrimPrefix(revision, "sha256:")
	if note := ref.subfolderNote(); note != "" {
		key += "-" + strings.TrimPrefix(note, subfolderNotePrefix)[:16]
	}
	return key
}

// At names the same program at another branch, tag or commit.
func (r Ref) At(version string) Ref {
	r.version = version
	return r
}

// Subfolder returns the reference to the slash-separated folder dir inside this one. For a Folder source, the original
// folder stays the root that Store.Save freezes.
func (r Ref) Subfolder(dir string) (Ref, error) {
	dir, err := cleanSubfolder(dir)
	switch {
	case err != nil:
		return Ref{}, err
	case r.treePath != "":
		r.treePath = path.Join(r.treePath, dir)
	case dir != "":
		r.dir = path.Join(r.dir, dir)
	}
	r.template = ""
	return r, nil
}

// ParseRooted is Parse, but in "folder//dir" it takes the folder for the root of the source, as for a repository.
// A name is always a path, never an official template.
func ParseRooted(text, baseDir string) (Ref, error) {
	if templatePattern.MatchString(text) {
		text = "./" + text
	}
	ref, err := Parse(text, baseDir)
	root, dir, marked := cutSubfolder(filepath.ToSlash(text))
	if err != nil || ref.Kind != Folder || !marked {
		return ref, err
	}
	if ref.path, err = absolute(filepath.FromSlash(root), baseDir); err != nil {
		return Ref{}, err
	}
	return ref.Subfolder(dir)
}

// Dir is the slash-separated subfolder that the reference names. It is "" for the top, and for a /tree/ URL.
func (r Ref) Dir() string { return r.dir }
