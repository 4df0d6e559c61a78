package git

import (
	"bufio"
	"context"
	"fmt"
	"io/fs"
	"path"
	"strings"

	"github.com/go-git/go-git/v6/plumbing"
	"github.com/go-git/go-git/v6/plumbing/filemode"
	"github.com/go-git/go-git/v6/plumbing/object"
	"github.com/go-git/go-git/v6/storage/filesystem"

	"github.com/stackyard-dev/stackyard/internal/archive"
)

const (
	lfsPointerStart    = "version https://git-lfs.github.com/spec/v1\n"
	maxLFSPointerBytes = 1024
)

// Omissions are the paths of a commit whose content lives outside the repository.
type Omissions struct {
	Submodules  []string `json:"submodules,omitempty"`
	LFSPointers []string `json:"lfsPointers,omitempty"`
}

// Commit is a commit found in a Repository. The Repository must stay open while the Commit is in use.
type Commit struct {
	// ID has all 40 digits.
	ID string

	objects *filesystem.Storage
	tree    plumbing.Hash
	limits  archive.Limits
}

// CheckOut creates dir with the commit's files.
func (c Commit) CheckOut(ctx context.Context, dir string) (Omissions, error) {
	walk := treeWalk{objects: c.objects, buffer: bufio.NewReader(nil)}
	err := archive.Unpack(ctx, dir, c.limits, false, func(u *archive.Unpacker) error { return walk.tree(u, "", c.tree) })
	return walk.omitted, err
}

// treeWalk feeds a git tree to an unpacker. The library's walker is not used because it takes a
// missing subtree for the end of the tree.
type treeWalk struct {
	objects *filesystem.Storage
	buffer  *bufio.Reader
	omitted Omissions
}

func (w *treeWalk) tree(u *archive.Unpacker, prefix string, hash plumbing.Hash) error {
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
			if err = u.Folder(name); err == nil {
				err = w.tree(u, name+"/", entry.Hash)
			}
		case entry.Mode == filemode.Submodule:
			w.omitted.Submodules = append(w.omitted.Submodules, name)
			err = writeOmission(u, name)
		default:
			err = w.blob(u, name, entry)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (w *treeWalk) blob(u *archive.Unpacker, name string, entry object.TreeEntry) error {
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
		return u.Symlink(name, content)
	}
	w.buffer.Reset(content)
	if start, _ := w.buffer.Peek(len(lfsPointerStart)); blob.Size < maxLFSPointerBytes && string(start) == lfsPointerStart {
		w.omitted.LFSPointers = append(w.omitted.LFSPointers, name)
		return writeOmission(u, name)
	}
	return u.File(name, fs.FileMode(entry.Mode).Perm(), blob.Size, w.buffer)
}

// writeOmission puts a dangling link in place of a submodule or an LFS file, so that a program that reads or archives
// it fails. An LFS pointer or an empty folder would be deployed as if it were the content.
func writeOmission(u *archive.Unpacker, name string) error {
	return u.Symlink(name, strings.NewReader(".not-fetched-from-git"))
}

func errMissingObject(name string, err error) error {
	return fmt.Errorf("the repository cannot give %q (%w); use a complete clone", name, err)
}
