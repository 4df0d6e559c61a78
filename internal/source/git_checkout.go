package source

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/go-git/go-git/v6/plumbing"
	"github.com/go-git/go-git/v6/plumbing/filemode"
	"github.com/go-git/go-git/v6/plumbing/object"
	"github.com/go-git/go-git/v6/storage/filesystem"
)

const (
	omissionsFile = "omissions.json"

	lfsPointerStart    = "version https://git-lfs.github.com/spec/v1\n"
	maxLFSPointerBytes = 1024
)

// omissions are the paths of a commit whose content lives outside the repository.
type omissions struct {
	Submodules  []string `json:"submodules,omitempty"`
	LFSPointers []string `json:"lfsPointers,omitempty"`
}

// checkOut writes a git tree and its omissions into a store entry.
func checkOut(ctx context.Context, objects *filesystem.Storage, tree plumbing.Hash, entry string, limits Limits) error {
	walk := treeWalk{objects: objects, buffer: bufio.NewReader(nil)}
	err := unpack(ctx, filepath.Join(entry, filesDir), limits, false, func(u *unpacker) error {
		return walk.tree(u, "", tree)
	})
	if err != nil {
		return err
	}
	encoded, err := json.Marshal(walk.omitted)
	if err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(entry, omissionsFile), encoded, 0o644)
}

// treeWalk feeds a git tree to an unpacker. The library's walker is not used because it takes a
// missing subtree for the end of the tree.
type treeWalk struct {
	objects *filesystem.Storage
	buffer  *bufio.Reader
	omitted omissions
}

func (w *treeWalk) tree(u *unpacker, prefix string, hash plumbing.Hash) error {
	tree, err := object.GetTree(w.objects, hash)
	if err != nil {
		return errMissingObject(path.Clean(prefix), err)
	}
	for _, entry := range tree.Entries {
		name := prefix + entry.Name
		switch {
		case strings.EqualFold(entry.Name, ".git"):
			err = fmt.Errorf("the entry %q is one that git itself forbids; remove it", name)
		case entry.Mode == filemode.Dir:
			if err = u.folder(name); err == nil {
				err = w.tree(u, name+"/", entry.Hash)
			}
		case entry.Mode == filemode.Submodule:
			w.omitted.Submodules = append(w.omitted.Submodules, name)
			err = u.folder(name)
		default:
			err = w.blob(u, name, entry)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (w *treeWalk) blob(u *unpacker, name string, entry object.TreeEntry) error {
	blob, err := object.GetBlob(w.objects, entry.Hash)
	if err != nil {
		return errMissingObject(name, err)
	}
	content, err := blob.Reader()
	if err != nil {
		return errMissingObject(name, err)
	}
	defer func() { _ = content.Close() }()
	if entry.Mode == filemode.Symlink {
		return u.symlink(name, content)
	}
	w.buffer.Reset(content)
	if start, _ := w.buffer.Peek(len(lfsPointerStart)); blob.Size < maxLFSPointerBytes && string(start) == lfsPointerStart {
		w.omitted.LFSPointers = append(w.omitted.LFSPointers, name)
	}
	return u.file(name, fs.FileMode(entry.Mode).Perm(), blob.Size, w.buffer)
}

func errMissingObject(name string, err error) error {
	return fmt.Errorf("the repository cannot give %q (%w); use a complete clone", name, err)
}

// omissionWarnings tells of the omissions in dir, and fails if dir is itself inside a submodule.
func omissionWarnings(entry, dir string) ([]string, error) {
	var omitted omissions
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
				what, suggest("", inside)))
		}
	}
	warn("git submodules are left empty", omitted.Submodules)
	warn("Git LFS files are left as pointers", omitted.LFSPointers)
	return warnings, nil
}

// isWithin reports whether p is dir or beneath it. "" is the top.
func isWithin(p, dir string) bool { return dir == "" || strings.HasPrefix(p+"/", dir+"/") }
