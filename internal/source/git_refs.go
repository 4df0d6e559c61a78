package source

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/go-git/go-git/v6/plumbing"
)

const (
	branchPrefix = "refs/heads/"
	tagPrefix    = "refs/tags/"
	peeledSuffix = "^{}"
)

var errEmptyRepository = errors.New("the repository has no commits; push one first")

// gitRefs are a repository's refs by full name, HEAD among them.
type gitRefs map[string]gitRef

type gitRef struct {
	object plumbing.Hash // the commit, or the annotated tag in front of it
	commit string
}

func newGitRefs(references []*plumbing.Reference) gitRefs {
	hashes := map[string]plumbing.Hash{}
	for _, reference := range references {
		if reference.Type() == plumbing.HashReference {
			hashes[reference.Name().String()] = reference.Hash()
		}
	}
	refs := gitRefs{}
	for _, reference := range references {
		name := reference.Name().String()
		hash, ok := hashes[cmp.Or(reference.Target().String(), name)]
		if !ok || strings.HasSuffix(name, peeledSuffix) {
			continue
		}
		refs[name] = gitRef{object: hash, commit: cmp.Or(hashes[name+peeledSuffix], hash).String()}
	}
	return refs
}

// find looks a name up in git's own order, in which a tag wins over a branch.
func (r gitRefs) find(name string) (gitRef, bool) {
	for _, prefix := range []string{"", "refs/", tagPrefix, branchPrefix} {
		if ref, ok := r[prefix+name]; ok {
			return ref, true
		}
	}
	return gitRef{}, false
}

// split cuts "<ref>/<dir>" after the longest ref that exists.
func (r gitRefs) split(treePath string) (name, dir string, ok bool) {
	for end := len(treePath); end > 0; end = strings.LastIndex(treePath[:end], "/") {
		if _, ok := r.find(treePath[:end]); ok {
			return treePath[:end], strings.TrimPrefix(treePath[end:], "/"), true
		}
	}
	return "", "", false
}

// tip finds the object to ask a server for when a full or abbreviated commit is the tip of a ref.
// Two tips with that prefix count as none.
func (r gitRefs) tip(prefix string) (plumbing.Hash, bool) {
	var found gitRef
	for _, ref := range r {
		if !strings.HasPrefix(ref.commit, prefix) {
			continue
		}
		if found.commit != "" && found.commit != ref.commit {
			return plumbing.ZeroHash, false
		}
		found = ref
	}
	return found.object, found.commit != ""
}

// errUnknown says that name does not exist. treePath is the text that it was the start of, if any.
func (r gitRefs) errUnknown(name, treePath string) error {
	var names []string
	for _, full := range slices.Sorted(maps.Keys(r)) {
		if strings.HasPrefix(full, branchPrefix) || strings.HasPrefix(full, tagPrefix) {
			names = append(names, plumbing.ReferenceName(full).Short())
		}
	}
	known := suggest(cmp.Or(treePath, name), names)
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
