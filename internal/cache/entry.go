package cache

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/stackyard-dev/stackyard/internal/home"
)

const (
	// lockSuffix is what home.Lock adds to a path to name its lock file.
	lockSuffix = ".lock"
	// trashPrefix starts the name of an entry that is being removed.
	trashPrefix = "trash@"
)

// entry is one thing that a prune keeps or removes whole.
type entry struct {
	path     string
	lastUsed time.Time
	bytes    int64
	// leftover is set for an entry that no later run can use, such as a partial download.
	leftover bool
	// isKey is set for a link to a build.
	isKey bool
	// isWork is set for a stack's work folder, whose node_modules is hard links to a build.
	isWork bool
}

// list returns the work folders, sources and builds. It leaves out the ledgers of sub-programs, which must outlive the
// processes that use them and expire by themselves.
func list(dir home.Dir) []entry {
	var entries []entry
	for _, project := range subfolders(dir.Works()) {
		for _, found := range listFolder(project, useSuffix) {
			found.isWork = true
			entries = append(entries, found)
		}
	}
	for _, kind := range subfolders(dir.Sources()) {
		for _, found := range listFolder(kind, useSuffix) {
			found.leftover = found.leftover || filepath.Base(kind) == "tmp"
			entries = append(entries, found)
		}
	}
	builds, published := listFolder(dir.Builds(), useSuffix, lockSuffix), map[string]bool{}
	for i, found := range builds {
		if target, err := os.Readlink(found.path); err == nil {
			builds[i].isKey, published[target] = true, true
		}
	}
	for i, found := range builds {
		if name := filepath.Base(found.path); strings.HasPrefix(name, buildPrefix) && !published[name] {
			builds[i].leftover = true
		}
	}
	return append(entries, builds...)
}

// subfolders leaves out links, which could lead out of the cache.
func subfolders(dir string) []string {
	children, _ := os.ReadDir(dir)
	var folders []string
	for _, child := range children {
		if child.IsDir() {
			folders = append(folders, filepath.Join(dir, child.Name()))
		}
	}
	return folders
}

// listFolder returns the entries in dir. A file named as an entry plus one of the suffixes belongs to that entry, even
// if the entry's folder is gone.
func listFolder(dir string, suffixes ...string) []entry {
	children, _ := os.ReadDir(dir)
	var names []string
	for _, child := range children {
		name := child.Name()
		for _, suffix := range suffixes {
			name = strings.TrimSuffix(name, suffix)
		}
		if name != "" && name != "." && name != ".." {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	var entries []entry
	for _, name := range slices.Compact(names) {
		path := filepath.Join(dir, name)
		entries = append(entries, entry{path: path, lastUsed: lastUsed(path), leftover: !exists(path) || strings.HasPrefix(name, trashPrefix)})
	}
	return entries
}

func lastUsed(path string) time.Time {
	for _, file := range []string{path + useSuffix, path} {
		if info, err := os.Lstat(file); err == nil {
			return info.ModTime()
		}
	}
	return time.Time{}
}

// measure gives the space that the entry takes on disk. A work folder's hard-linked files count towards their build instead.
func (e entry) measure() (bytes int64) {
	const blockBytes = 512
	_ = filepath.WalkDir(e.path, func(_ string, child fs.DirEntry, err error) error {
		if err != nil {
			return nil
		}
		if info, err := child.Info(); err == nil {
			if stat := info.Sys().(*syscall.Stat_t); !e.isWork || info.IsDir() || stat.Nlink == 1 {
				bytes += stat.Blocks * blockBytes
			}
		}
		return nil
	})
	return bytes
}

// tryLockExclusive locks the entry's use file for removal. It returns nil if someone holds the entry.
func (e entry) tryLockExclusive() (*os.File, error) {
	_, statErr := os.Lstat(e.path + useSuffix)
	useFile, err := lockUseFile(e.path, syscall.LOCK_EX|syscall.LOCK_NB)
	if errors.Is(err, syscall.EWOULDBLOCK) {
		return nil, nil
	}
	if err == nil && statErr != nil {
		// Locking has just created the use file, which must not make the entry look recently used.
		_ = os.Chtimes(useFile.Name(), e.lastUsed, e.lastUsed)
	}
	return useFile, err
}

func (e entry) isHeld() bool {
	useFile, _ := e.tryLockExclusive()
	if useFile != nil {
		_ = useFile.Close()
	}
	return useFile == nil
}

// remove first moves the entry aside, so that an interrupted prune leaves it whole or gone.
func (e entry) remove() (removed bool, err error) {
	useFile, err := e.tryLockExclusive()
	if useFile == nil {
		return false, err
	}
	trash := filepath.Join(filepath.Dir(e.path), trashPrefix+randomName())
	if err := os.Rename(e.path, trash); err != nil && !errors.Is(err, fs.ErrNotExist) {
		_ = useFile.Close()
		return false, err
	}
	// Work folders have no lock file: "dev.lock" beside "dev" would be another stack's work folder.
	if !e.isWork {
		_ = os.Remove(e.path + lockSuffix)
	}
	_ = os.Remove(useFile.Name())
	_ = useFile.Close()
	err = removeAll(trash)
	if e.isWork {
		// This fails while the project has other stacks.
		_ = os.Remove(filepath.Dir(e.path))
	}
	return true, err
}

// removeAll also removes folders that their maker left read-only.
func removeAll(path string) error {
	if os.RemoveAll(path) == nil {
		return nil
	}
	_ = filepath.WalkDir(path, func(path string, child fs.DirEntry, err error) error {
		if err == nil && child.IsDir() {
			_ = os.Chmod(path, 0o700)
		}
		return nil
	})
	return os.RemoveAll(path)
}
