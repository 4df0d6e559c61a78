// Package archive unpacks untrusted files, within limits and inside one folder, and writes tar archives.
package archive

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
)

const (
	maxPathBytes = 4096
	// maxLinkSteps bounds the path elements visited in following one link, which also ends loops.
	maxLinkSteps = 512
)

// Unpacker writes the entries of a git tree, an archive or an OCI layer beneath one folder.
//
// Symbolic links are made last, so no entry is ever written through one, and are then followed on
// the real file system, since a chain of harmless-looking links can still lead outside.
type Unpacker struct {
	*Budget
	root    *os.Root
	folders map[string]bool
	links   map[string]string
}

// Unpack creates dir and has feed fill it. With unwrap, a lone top folder is the root that links
// must stay in.
func Unpack(ctx context.Context, dir string, limits Limits, unwrap bool, feed func(*Unpacker) error) error {
	if err := os.Mkdir(dir, 0o755); err != nil {
		return err
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer func() { _ = root.Close() }()
	u := &Unpacker{Budget: NewBudget(ctx, limits), root: root, folders: map[string]bool{".": true}, links: map[string]string{}}
	if err := feed(u); err != nil {
		return err
	}
	names := slices.Sorted(maps.Keys(u.links))
	for _, name := range names {
		if err := root.Symlink(u.links[name], name); err != nil {
			return entryError(name, err)
		}
	}
	floor := 0
	if unwrap && WrappingFolder(dir) != "" {
		floor = 1
	}
	for _, name := range names {
		if err := u.checkLink(name, floor); err != nil {
			return err
		}
	}
	return nil
}

// WrappingFolder names the folder in dir that holds everything, or gives "".
func WrappingFolder(dir string) string {
	entries, err := os.ReadDir(dir)
	if err != nil || len(entries) != 1 || !entries[0].IsDir() {
		return ""
	}
	return entries[0].Name()
}

// admit checks and counts an entry, makes the folders above it, and gives its clean name.
func (u *Unpacker) admit(name string, size int64) (string, error) {
	if len(name) > maxPathBytes {
		return "", errLongName(name)
	}
	clean := path.Clean(name)
	if !filepath.IsLocal(filepath.FromSlash(clean)) {
		return "", errEntryLeaves(name)
	}
	if err := u.Count(size); err != nil {
		return "", err
	}
	return clean, u.ensureFolder(path.Dir(clean))
}

// ensureFolder creates a parent folder that has no entry of its own. The folder counts as an entry, or deep paths would
// evade the limit.
func (u *Unpacker) ensureFolder(name string) error {
	if u.folders[name] {
		return nil
	}
	return u.Folder(name)
}

// Folder makes a folder.
func (u *Unpacker) Folder(name string) error {
	name, err := u.admit(name, 0)
	if err != nil {
		return err
	}
	u.folders[name] = true
	return entryError(name, u.root.MkdirAll(name, 0o755))
}

// File writes a file of the declared size. As in tar, a later file replaces one of the same name.
func (u *Unpacker) File(name string, mode fs.FileMode, size int64, content io.Reader) error {
	name, err := u.admit(name, size)
	if err != nil {
		return err
	}
	if u.folders[name] {
		return entryError(name, fs.ErrExist)
	}
	perm := fs.FileMode(0o644)
	if mode&0o111 != 0 {
		perm = 0o755
	}
	const flags = os.O_WRONLY | os.O_CREATE | os.O_EXCL
	file, err := u.root.OpenFile(name, flags, perm)
	if errors.Is(err, fs.ErrExist) && u.root.Remove(name) == nil {
		file, err = u.root.OpenFile(name, flags, perm)
	}
	if err != nil {
		return entryError(name, err)
	}
	_, err = io.Copy(file, &cappedReader{ctx: u.ctx, reader: content, remaining: size, tooLarge: errUndeclaredBytes})
	if closeErr := file.Close(); err == nil {
		err = closeErr
	}
	return entryError(name, err)
}

var errUndeclaredBytes = errors.New("it is larger than its header says")

// Symlink records a symbolic link whose target is the text of content.
func (u *Unpacker) Symlink(name string, content io.Reader) error {
	target, err := io.ReadAll(io.LimitReader(content, maxPathBytes+1))
	if err != nil {
		return entryError(name, err)
	}
	if len(target) == 0 || len(target) > maxPathBytes {
		return fmt.Errorf("the link %q has an empty or overlong target; remove it", name)
	}
	if name, err = u.admit(name, int64(len(target))); err != nil {
		return err
	}
	u.links[name] = string(target)
	return nil
}

// Overwrite is like File, but sets the exact mode, and also replaces a link of the same name.
func (u *Unpacker) Overwrite(name string, mode fs.FileMode, size int64, content io.Reader) error {
	delete(u.links, name)
	if err := u.File(name, 0, size, content); err != nil {
		return err
	}
	return entryError(name, u.root.Chmod(name, mode))
}

// DropLinks discards the symbolic links recorded so far.
func (u *Unpacker) DropLinks() { clear(u.links) }

// hardLink copies an earlier entry. A copy counts in full, as it will when the tree is rendered.
func (u *Unpacker) hardLink(name, target string) error {
	clean := path.Clean(target)
	if !filepath.IsLocal(filepath.FromSlash(clean)) {
		return errLinkLeaves(name, target)
	}
	if linked, ok := u.links[clean]; ok {
		return u.Symlink(name, strings.NewReader(linked))
	}
	info, err := u.root.Lstat(clean)
	if err != nil || !info.Mode().IsRegular() {
		return fmt.Errorf("the link %q points to %q, which is not a file before it; remove it", name, target)
	}
	original, err := u.root.Open(clean)
	if err != nil {
		return entryError(name, err)
	}
	defer func() { _ = original.Close() }()
	return u.File(name, info.Mode(), info.Size(), original)
}

// checkLink follows a link as the kernel would, and refuses it if it ever rises above floor elements.
// A dangling link is followed by name alone, so it stays inside if its target appears later.
func (u *Unpacker) checkLink(name string, floor int) error {
	if err := u.ctx.Err(); err != nil {
		return err
	}
	var reached []string
	pending := strings.Split(name, "/")
	for steps := 0; len(pending) > 0; steps++ {
		if steps > maxLinkSteps {
			return fmt.Errorf("the link %q leads through a loop or too many links; remove it", name)
		}
		element := pending[0]
		pending = pending[1:]
		switch element {
		case "", ".":
			continue
		case "..":
			if len(reached) <= floor {
				return errLinkLeaves(name, u.links[name])
			}
			reached = reached[:len(reached)-1]
			continue
		}
		target, err := u.root.Readlink(path.Join(path.Join(reached...), element))
		if err != nil { // not a link
			reached = append(reached, element)
			continue
		}
		if filepath.VolumeName(target) != "" || path.IsAbs(filepath.ToSlash(target)) {
			return errLinkLeaves(name, u.links[name])
		}
		pending = append(strings.Split(filepath.ToSlash(target), "/"), pending...)
	}
	return nil
}

func errLongName(name string) error {
	return fmt.Errorf("the entry %.60q... has too long a name; shorten it", name)
}

func errEntryLeaves(name string) error {
	return fmt.Errorf("the entry %q leaves the source's root; remove it", name)
}

func errLinkLeaves(name, target string) error {
	return fmt.Errorf("the link %q points to %q, which leaves the source's root; remove it", name, target)
}

func errSpecialFile(name string) error {
	return fmt.Errorf("the entry %q is not a file, folder or link; remove it", name)
}

// entryError names the entry that err is about.
func entryError(name string, err error) error {
	switch {
	case err == nil || errors.As(err, new(LimitError)):
		return err
	case errors.Is(err, fs.ErrExist):
		return fmt.Errorf("the entry %q clashes with another entry at or beneath its name; remove one", name)
	}
	return fmt.Errorf("the entry %q cannot be unpacked: %w", name, err)
}
