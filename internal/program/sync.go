package program

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

const (
	recordSuffix = ".files"
	// recordSeparator is the one byte that no path can hold.
	recordSeparator = "\x00"
)

// item is a file, folder or link that a work folder should hold.
type item struct {
	path    string // relative to the work folder
	mode    fs.FileMode
	source  string // the file to copy, when content is nil
	content []byte
	target  string // of a link
}

// syncFolder brings dst in line with items, which list each folder before its
// content. Every path is in the record before it is written, and content is
// compared afresh each time, so the next run repairs an interrupted one.
func syncFolder(dst, record string, items []item) error {
	if err := os.MkdirAll(dst, 0o700); err != nil {
		return err
	}
	root, err := os.OpenRoot(dst)
	if err != nil {
		return err
	}
	defer func() { _ = root.Close() }()

	earlier, err := readRecord(record)
	if err != nil {
		return err
	}
	paths := make([]string, len(items))
	for i, it := range items {
		paths[i] = it.path
	}
	slices.Sort(paths)
	stale := slices.DeleteFunc(earlier, func(path string) bool {
		_, wanted := slices.BinarySearch(paths, path)
		return wanted
	})
	if err := writeRecord(record, slices.Concat(paths, stale)); err != nil {
		return err
	}
	if err := removeStale(root, stale); err != nil {
		return err
	}
	for _, it := range items {
		if err := it.writeTo(root); err != nil {
			return err
		}
	}
	if len(stale) == 0 {
		return nil
	}
	return writeRecord(record, paths)
}

func readRecord(record string) ([]string, error) {
	data, err := os.ReadFile(record)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	return slices.DeleteFunc(strings.Split(string(data), recordSeparator), func(path string) bool {
		return !filepath.IsLocal(path) || path == "."
	}), nil
}

func writeRecord(record string, paths []string) error {
	draft := record + ".new"
	if err := os.WriteFile(draft, []byte(strings.Join(paths, recordSeparator)), 0o600); err != nil {
		return err
	}
	return os.Rename(draft, record)
}

// removeStale leaves a folder in which something else has put files.
func removeStale(root *os.Root, stale []string) error {
	slices.Sort(stale)
	for _, path := range slices.Backward(stale) {
		if !isRealFolder(root, filepath.Dir(path)) {
			continue
		}
		err := root.Remove(path)
		if err != nil && !errors.Is(err, fs.ErrNotExist) && !isRealFolder(root, path) {
			return err
		}
	}
	return nil
}

// isRealFolder reports whether path is a folder that is reached through no link.
func isRealFolder(root *os.Root, path string) bool {
	for ; path != "."; path = filepath.Dir(path) {
		if info, err := root.Lstat(path); err != nil || !info.IsDir() {
			return false
		}
	}
	return true
}

// writeTo replaces what differs instead of writing into it, so that nothing is
// ever written through a link.
func (it item) writeTo(root *os.Root) error {
	existing, err := root.Lstat(it.path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err != nil || !it.matches(root, existing) {
		if err := root.RemoveAll(it.path); err != nil {
			return err
		}
		if err := it.create(root); err != nil {
			return err
		}
	} else if existing.Mode().Perm() == it.mode.Perm() {
		return nil
	}
	if it.mode&fs.ModeSymlink != 0 {
		return nil
	}
	return root.Chmod(it.path, it.mode.Perm())
}

// matches reports whether the existing entry equals the item, apart from permissions.
func (it item) matches(root *os.Root, existing fs.FileInfo) bool {
	switch {
	case existing.Mode().Type() != it.mode.Type():
		return false
	case it.mode.IsDir():
		return true
	case !it.mode.IsRegular():
		target, err := root.Readlink(it.path)
		return err == nil && target == it.target
	}
	have, want := digest(root.Open(it.path)), digest(it.open())
	return have != nil && bytes.Equal(have, want)
}

// digest returns nil for a file that cannot be read.
func digest(file io.ReadCloser, err error) []byte {
	if err != nil {
		return nil
	}
	defer func() { _ = file.Close() }()
	hash := sha256.New()
	if _, err := io.Copy(hash, file); err != nil {
		return nil
	}
	return hash.Sum(nil)
}

func (it item) open() (io.ReadCloser, error) {
	if it.content != nil {
		return io.NopCloser(bytes.NewReader(it.content)), nil
	}
	return os.Open(it.source)
}

func (it item) create(root *os.Root) error {
	if it.mode.IsDir() {
		return root.Mkdir(it.path, it.mode.Perm())
	}
	if !it.mode.IsRegular() {
		return root.Symlink(it.target, it.path)
	}
	content, err := it.open()
	if err != nil {
		return err
	}
	defer func() { _ = content.Close() }()
	file, err := root.OpenFile(it.path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, it.mode.Perm())
	if err != nil {
		return err
	}
	_, err = io.Copy(file, content)
	return errors.Join(err, file.Close())
}
