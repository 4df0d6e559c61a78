package state

import (
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
)

// sidecarSuffix ends the names of the files in which gocloud keeps metadata, and which it never lists.
// Our unfinished files have it too, so that neither CLI takes one for a lock or a checkpoint.
const sidecarSuffix = ".attrs"

// folder writes the files of a file:// backend so that neither a crash nor a power cut damages one.
type folder struct {
	// root goes in front of a key.
	root string
	// mode is that of new folders.
	mode fs.FileMode
}

func (f *folder) path(key string) string { return filepath.Clean(f.root + key) }

// unfinishedPrefix starts the names of a stack's unfinished files. No stack has an @ in its name.
func unfinishedPrefix(owner Name) string { return owner.Stack + "@" }

// put gives a file its name only once its content is on the disk.
func (f *folder) put(owner Name, key string, content []byte) error {
	path := f.path(key)
	file, err := f.create(filepath.Join(filepath.Dir(path), unfinishedPrefix(owner)+rand.Text()+sidecarSuffix))
	if err != nil {
		return err
	}
	if err = errors.Join(appendDurably(file, content), file.Close()); err == nil {
		// A sidecar would describe the old content.
		_ = os.Remove(path + sidecarSuffix)
		err = os.Rename(file.Name(), path)
	}
	if err != nil {
		_ = os.Remove(file.Name())
		return err
	}
	return syncFolder(filepath.Dir(path))
}

// create makes a new file, and the folders above it.
func (f *folder) create(path string) (*os.File, error) {
	// Another stack's update may remove a folder that is still empty.
	for tries := 1; ; tries++ {
		file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
		if !errors.Is(err, fs.ErrNotExist) || tries == writeAttempts {
			return file, err
		}
		if err := f.makeFolder(filepath.Dir(path)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
	}
}

// makeFolder is os.MkdirAll for folders that must outlive a power cut.
func (f *folder) makeFolder(path string) error {
	err := os.Mkdir(path, f.mode)
	if errors.Is(err, fs.ErrNotExist) {
		if err = f.makeFolder(filepath.Dir(path)); err == nil {
			err = os.Mkdir(path, f.mode)
		}
	}
	if err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	return syncFolder(filepath.Dir(path))
}

func appendDurably(file *os.File, content []byte) error {
	if _, err := file.Write(content); err != nil {
		return err
	}
	return file.Sync()
}

func syncFolder(path string) error {
	dir, err := os.Open(path)
	if err != nil {
		return err
	}
	// Some network file systems cannot sync a folder.
	if err = dir.Sync(); errors.Is(err, syscall.EINVAL) || errors.Is(err, errors.ErrUnsupported) {
		err = nil
	}
	return errors.Join(err, dir.Close())
}

// sweep removes what a crash in the middle of put has left of a stack, which must be locked.
// It need not read the long folders if the last update is known to be wholly recorded.
func (f *folder) sweep(owner Name, recorded bool) {
	name := owner.String()
	keys := []string{stacksFolder + owner.Project, locksFolder + name, journalsFolder + name}
	if !recorded {
		keys = append(keys, historyFolder+name, backupsFolder+name)
	}
	for _, key := range keys {
		entries, _ := os.ReadDir(f.path(key))
		for _, entry := range entries {
			if isUnfinished(owner, entry.Name()) {
				_ = os.Remove(filepath.Join(f.path(key), entry.Name()))
			}
		}
	}
	f.pruneJournals(owner)
}

func isUnfinished(owner Name, file string) bool {
	// Only a sidecar of a lock with an @ in its name has a second dot.
	if rest, is := strings.CutPrefix(file, unfinishedPrefix(owner)); is {
		return strings.Count(rest, ".") == 1 && strings.HasSuffix(rest, sidecarSuffix)
	}
	// Tags are written through Pulumi's own handle.
	return strings.HasPrefix(file, owner.Stack+".pulumi-tags.") && strings.HasSuffix(file, ".tmp")
}

// pruneJournals removes the folders of a stack's journals, as far as they are empty.
func (f *folder) pruneJournals(owner Name) {
	for _, key := range []string{journalsFolder + owner.String(), journalsFolder + owner.Project, journalsFolder} {
		_ = syscall.Rmdir(f.path(key))
	}
}
