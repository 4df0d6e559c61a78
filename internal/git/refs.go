package git

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/go-git/go-git/v6/plumbing"

	"github.com/stackyard-dev/stackyard/internal/suggest"
)

// TagPrefix starts the full name of a tag.
const TagPrefix = "refs/tags/"

const (
	branchPrefix = "refs/heads/"
	peeledSuffix = "^{}"
)

var errEmptyRepository = errors.New("the repository has no commits; push one first")

// Refs are a repository's refs by full name, HEAD among them.
type Refs map[string]Ref

// Ref is a branch, a tag or any other ref.
type Ref struct {
	object plumbing.Hash // the commit, or the annotated tag in front of it
	// Commit may be an annotated tag of a local repository, until Repository.Peeled.
	Commit string
}

func newRefs(references []*plumbing.Reference) Refs {
	hashes := map[string]plumbing.Hash{}
	for _, reference := range references {
		if reference.Type() == plumbing.HashReference {
			hashes[reference.Name().String()] = reference.Hash()
		}
	}
	refs := Refs{}
	for _, reference := range references {
		name := reference.Name().String()
		hash, ok := hashes[cmp.Or(reference.Target().String(), name)]
		if !ok || strings.HasSuffix(name, peeledSuffix) {
			continue
		}
		refs[name] = Ref{object: hash, Commit: cmp.Or(hashes[name+peeledSuffix], hash).String()}
	}
	return refs
}

// Find looks a name up in git's own order, in which a tag wins over a branch.
func (r Refs) Find(name string) (Ref, bool) {
	for _, prefix := range []string{"", "refs/", TagPrefix, branchPrefix} {
		if ref, ok := r[prefix+name]; ok {
			return ref, true
		}
	}
	return Ref{}, false
}

// Split cuts "<ref>/<dir>" after the longest ref that exists.
func (r Refs) Split(treePath string) (name, dir string, ok bool) {
	for end := len(treePath); end > 0; end = strings.LastIndex(treePath[:end], "/") {
		if _, ok := r.Find(treePath[:end]); ok {
			return treePath[:end], strings.TrimPrefix(treePath[end:], "/"), true
		}
	}
	return "", "", false
}

// tip finds the object to ask a server for when a full or abbreviated commit is the tip of a ref.
// Two tips with that prefix count as none.
func (r Refs) tip(prefix string) (plumbing.Hash, bool) {
	var found Ref
	for _, ref := range r {
		if !strings.HasPrefix(ref.Commit, prefix) {
			continue
		}
		if found.Commit != "" && found.Commit != ref.Commit {
			return plumbing.ZeroHash, false
		}
		found = ref
	}
	return found.object, found.Commit != ""
}

// ErrUnknown returns the error for a ref that does not exist. If name came from a /tree/ URL, treePath is that URL's
// "<ref>/<dir>".
func (r Refs) ErrUnknown(name, treePath string) error {
	var names []string
	for _, full := range slices.Sorted(maps.Keys(r)) {
		if strings.HasPrefix(full, branchPrefix) || strings.HasPrefix(full, TagPrefix) {
			names = append(names, plumbing.ReferenceName(full).Short())
		}
	}
	known := suggest.Among(cmp.Or(treePath, name), names)
	switch {
	case len(names) == 0:
		return errEmptyRepository
	case name == "HEAD":
		return fmt.Errorf("the repository has no default branch; choose one of %s with ?ref=", known)
	case strings.Contains(treePath, "/"):
		return fmt.Errorf("no branch, tag or commit matches the start of %q; the repository has %s", treePath, known)
	}
	return fmt.Errorf("there is no branch, tag or commit %q; the repository has %s", name, known)
}
