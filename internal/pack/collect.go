package pack

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"

	"github.com/stackyard-dev/stackyard/internal/program"
)

// Reading stops at these limits, since a larger folder could not fit in a ConfigMap and be unpacked again.
const (
	maxReadBytes = 64 << 20
	maxEntries   = 50_000
)

type entryKind int

const (
	plainFile entryKind = iota
	executable
	symlink
	emptyFolder
)

type entry struct {
	path    string // slash-separated, from the packed folder
	kind    entryKind
	size    int64
	content []byte
	target  string // of a link
}

// collection is a folder's files, in a fixed order.
type collection struct {
	root    string
	entries []entry
	leftOut []string
	bytes   int64
}

func collect(dir string) (*collection, error) {
	root, err := filepath.Abs(dir)
	if err == nil {
		root, err = filepath.EvalSymlinks(root)
	}
	if info, statErr := os.Stat(root); err != nil || statErr != nil || !info.IsDir() {
		return nil, fmt.Errorf("%s is not a folder; name the one that holds the program", dir)
	}
	found := &collection{root: root}
	rules, err := inheritedRules(root)
	if err == nil {
		err = found.walk("", rules)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", dir, err)
	}
	return found, nil
}

func (c *collection) onDisk(name string) string {
	return filepath.Join(c.root, filepath.FromSlash(name))
}

func (c *collection) walk(folder string, rules ignoreRules) error {
	children, err := os.ReadDir(c.onDisk(folder))
	if err != nil {
		return err
	}
	if len(children) == 0 && folder != "" {
		c.entries = append(c.entries, entry{path: folder, kind: emptyFolder})
	}
	if rules, err = rules.with(c.onDisk(folder)); err != nil {
		return err
	}
	for _, child := range children {
		name := path.Join(folder, child.Name())
		switch {
		case isJunk(child.Name()):
		case isLocalOnly(c.onDisk(name)) || rules.ignores(c.onDisk(name), child.IsDir()):
			c.leftOut = append(c.leftOut, name)
		case child.IsDir():
			err = c.walk(name, rules)
		case child.Type() == fs.ModeSymlink:
			err = c.addLink(name)
		case child.Type().IsRegular():
			err = c.addFile(name, child)
		default: // a socket, a pipe or a device
			c.leftOut = append(c.leftOut, name)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (c *collection) addFile(name string, file fs.DirEntry) error {
	info, err := file.Info()
	if err != nil {
		return err
	}
	added := entry{path: name, size: info.Size()}
	if info.Mode()&0o100 != 0 {
		added.kind = executable
	}
	if c.bytes += added.size; c.bytes > maxReadBytes || len(c.entries) >= maxEntries {
		return errTooLarge("it has more than 64 MiB or 50,000 files", append(c.entries, added))
	}
	added.content, err = os.ReadFile(c.onDisk(name))
	c.entries = append(c.entries, added)
	return err
}

// addLink keeps a link as a link. Following one that leads outside could publish any file of the machine.
func (c *collection) addLink(name string) error {
	target, err := os.Readlink(c.onDisk(name))
	if err != nil {
		return err
	}
	inside := !filepath.IsAbs(target) && filepath.IsLocal(filepath.Join(filepath.Dir(filepath.FromSlash(name)), target))
	if reached, err := filepath.EvalSymlinks(c.onDisk(name)); err == nil {
		relative, _ := filepath.Rel(c.root, reached)
		inside = inside && filepath.IsLocal(relative)
	} else if !errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("the link %s cannot be followed (%w); remove it", name, err)
	}
	if !inside {
		return fmt.Errorf("the link %s points to %s, which is absolute or outside the folder; "+
			"replace it with a copy or a relative link, or pack a folder that holds both and set dir", name, target)
	}
	c.entries = append(c.entries, entry{path: name, kind: symlink, target: filepath.ToSlash(target)})
	return nil
}

// requireProgram accepts a program in any subfolder, which a Stack picks with dir.
func requireProgram(entries []entry) error {
	if slices.ContainsFunc(entries, func(file entry) bool { return program.IsMarker(path.Base(file.path)) }) {
		return nil
	}
	return errors.New("it has no Pulumi.yaml or other sign of a program; name the program's folder, and check that its files are not ignored")
}
