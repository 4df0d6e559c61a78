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

// sidecarSuffix ends the names of gocloud's metadata files, which it never lists. Our temporary files have it too, so
// that neither CLI takes one for a lock or a checkpoint.
const sidecarSuffix = ".attrs"

// folder writes the files of a file:// backend so that neither a crash nor a power cut damages one.
type folder struct {
	// root is the prefix that turns a key into a path.
	root string
	// mode is that of new folders.
	mode fs.FileMode
}

func (f *folder) path(key string) string { return filepath.Clean(f.root + key) }

// tempPrefix starts the names of a stack's temporary files. No stack has an @ in its name.
func tempPrefix(owner Name) string { return owner.Stack + "@" }

// put writes a file atomically: it syncs a temporary file and renames it.
func (f *folder) put(owner Name, key string, content []byte) error {
	path := f.path(key)
	file, err := f.create(filepath.Join(filepath.Dir(path), tempPrefix(owner)+rand.Text()+sidecarSuffix))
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
	// Retry, since another stack's update may remove the new folder while it is still empty.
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

// makeFolder is like os.MkdirAll, but syncs each parent so that the folders survive a power cut.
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

// removeTempFiles removes the temporary files that a crash during put left behind. The stack must be locked. If
// recorded is set, the last update reached the history whole, and the large history and backup folders are skipped.
func (f *folder) removeTempFiles(owner Name, recorded bool) {
	name := owner.String()
	keys := []string{stacksFolder + owner.Project, locksFolder + name, journalsFolder + name}
	if !recorded {
		keys = append(keys, historyFolder+name, backupsFolder+name)
	}
	for _, key := range keys {
		entries, _ := os.ReadDir(f.path(key))
		for _, entry := range entries {
			if isTempFile(owner, entry.Name()) {
				_ = os.Remove(filepath.Join(f.path(key), entry.Name()))
			}
		}
	}
	f.pruneJournals(owner)
}

func isTempFile(owner Name, file string) bool {
	// A second dot means that this is the sidecar of a lock whose name has an @.
	if rest, is := strings.CutPrefix(file, tempPrefix(owner)); is {
		return strings.Count(rest, ".") == 1 && strings.HasSuffix(rest, sidecarSuffix)
	}
	// Pulumi's own handle writes the tags, and names its temporary files differently.
	return strings.HasPrefix(file, owner.Stack+".pulumi-tags.") && strings.HasSuffix(file, ".tmp")
}

// pruneJournals removes the folders of a stack's journals, as far as they are empty.
func (f *folder) pruneJournals(owner Name) {
	for _, key := range []string{journalsFolder + owner.String(), journalsFolder + owner.Project, journalsFolder} {
		_ = syscall.Rmdir(f.path(key))
	}
}
