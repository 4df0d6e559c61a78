package source

import (
	"context"
	"fmt"
	"path"
	"path/filepath"
	"strings"
)

// Kept is one revision of a source that the store can serve with no network and no origin.
type Kept struct {
	// Ref, which holds no credentials, and Revision are for Parse and Store.Fetch.
	Ref, Revision string
	// Key names the store's entry, for Store.Snapshot and Store.Restore. It is safe in a URL or a file name.
	Key  string
	Tree Tree
}

// Keep is Fetch for files that must outlive their origin. A folder is frozen: copied into the store under
// its content's digest, and given a reference of its own. Any other reference stays good, with the revision,
// wherever the entry is restored.
func (s *Store) Keep(ctx context.Context, ref Ref, revision string) (Kept, error) {
	if ref.Kind == Folder {
		kept, err := s.keepFolder(ctx, ref, revision)
		if err != nil {
			return Kept{}, fmt.Errorf("source %s: %w", ref, err)
		}
		return kept, nil
	}
	tree, err := s.Fetch(ctx, ref, revision)
	if err != nil {
		return Kept{}, err
	}
	ref.template = "" // a bare name means different things in different places
	return Kept{Ref: ref.String(), Revision: tree.Revision, Key: entryKey(ref, tree.Revision), Tree: tree}, nil
}

// entryKey is "<kind>-<entry>". Where the reference needs a note, the key names that too: a snapshot of the
// same commit that was taken earlier lacks it.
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

// Subfolder names the program in the slash-separated folder dir of this one. A Folder source keeps its own
// folder as the root that Store.Keep freezes.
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
