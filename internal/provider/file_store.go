package provider

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"syscall"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
)

// Files keeps each stack's File resources inside a folder of its own.
type Files struct {
	// Dir holds a folder for each project.
	Dir string

	// claims maps each path that the running program declares to its resource.
	claims sync.Map
	// folders keeps a delete from pruning a folder that a create is about to use.
	folders sync.RWMutex
}

// file is one path of one stack.
type file struct {
	files          *Files
	stackDir, path string
}

func (f *Files) at(urn resource.URN, path string) file {
	return file{files: f, stackDir: filepath.Join(f.Dir, string(urn.Project()), string(urn.Stack())), path: filepath.Clean(path)}
}

func (f file) absolute() string { return filepath.Join(f.stackDir, f.path) }

// claim returns the resource that declared the path first.
func (f file) claim(urn resource.URN) resource.URN {
	owner, _ := f.files.claims.LoadOrStore(f.absolute(), urn)
	return owner.(resource.URN)
}

// within runs do with a root that not even a symbolic link can lead out of the stack's folder.
func (f file) within(do func(*os.Root) error) error {
	root, err := os.OpenRoot(f.stackDir)
	if err != nil {
		return err
	}
	return errors.Join(do(root), root.Close())
}

func (f file) write(content string) error {
	f.files.folders.RLock()
	defer f.files.folders.RUnlock()
	if err := os.MkdirAll(f.stackDir, 0o700); err != nil {
		return err
	}
	return f.within(func(root *os.Root) error {
		if err := root.MkdirAll(filepath.Dir(f.path), 0o700); err != nil {
			return err
		}
		return root.WriteFile(f.path, []byte(content), 0o600)
	})
}

func (f file) read() (content string, found bool, err error) {
	err = f.within(func(root *os.Root) error {
		data, err := root.ReadFile(f.path)
		content = string(data)
		return err
	})
	if isGone(err) {
		return "", false, nil
	}
	return content, err == nil, err
}

// remove deletes the file, unless the program still declares its path: the engine deletes a renamed or replaced
// resource only after its successor has written the file.
func (f file) remove() error {
	if _, declared := f.files.claims.Load(f.absolute()); declared {
		return nil
	}
	f.files.folders.Lock()
	defer f.files.folders.Unlock()
	err := f.within(func(root *os.Root) error {
		if err := root.Remove(f.path); err != nil {
			return err
		}
		// Prune the parent folders. Removing one fails unless it is empty.
		for dir := filepath.Dir(f.path); dir != "." && root.Remove(dir) == nil; {
			dir = filepath.Dir(dir)
		}
		return nil
	})
	if isGone(err) {
		return nil
	}
	return err
}

func isGone(err error) bool { return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) }
