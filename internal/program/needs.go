package program

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// Needs lists the files and whole folders of the tree at root that the program in its folder dir needs, all relative to root: that folder,
// its sub-programs, what their manifests depend on by path, and what the globs of include match from dir.
// It reads only the source, so no one's values can add to the list. A path that leaves the tree is left out.
func Needs(root, dir string, include []string) ([]string, error) {
	root, err := RealPath(root)
	if err != nil {
		return nil, err
	}
	n := &needs{root: root, held: map[string]bool{}, read: map[string]bool{}}
	var found bool
	if n.program, found = n.resolve(filepath.Join(root, dir)); !found {
		return nil, fmt.Errorf("the source has no folder %s", dir)
	}
	n.holdWhole(n.program)
	n.readProgram(n.program)
	for _, pattern := range include {
		if err := n.include(pattern); err != nil {
			return nil, fmt.Errorf("the include %s %w", pattern, err)
		}
	}
	var paths []string
	for _, path := range slices.Sorted(maps.Keys(n.held)) {
		if !n.isHeld(filepath.Dir(path)) {
			relative, _ := filepath.Rel(root, path)
			paths = append(paths, relative)
		}
	}
	return paths, nil
}

// needs follows references from file to file. Its paths are absolute.
type needs struct {
	root, program string
	held          map[string]bool
	// read has the programs and manifests whose references have been followed, each under its kind.
	read map[string]bool
}

func (n *needs) isHeld(path string) bool {
	return slices.ContainsFunc(n.upFrom(path), func(above string) bool { return n.held[above] })
}

// upFrom lists a path and the folders above it, as far as the root.
func (n *needs) upFrom(path string) (line []string) {
	for ; within(n.root, path); path = filepath.Dir(path) {
		if line = append(line, path); path == n.root {
			break
		}
	}
	return line
}

func (n *needs) isFirstRead(kind, path string) bool {
	first := !n.read[kind+" "+path]
	n.read[kind+" "+path] = true
	return first
}

func (n *needs) include(pattern string) error {
	if filepath.IsAbs(pattern) || !within(n.root, filepath.Join(n.program, pattern)) {
		return errors.New("leaves the source")
	}
	matches := n.glob(n.program, pattern)
	if len(matches) == 0 {
		return errors.New("matches nothing")
	}
	for _, match := range matches {
		resolved, found := n.resolve(match)
		if !found {
			return errors.New("has a link that leaves the source, or leads nowhere")
		}
		n.holdWhole(resolved)
	}
	return nil
}

// glob takes base as it stands, whatever characters it has.
func (n *needs) glob(base, pattern string) (paths []string) {
	from, _ := filepath.Rel(n.root, base)
	escaped := strings.NewReplacer(`\`, `\\`, `*`, `\*`, `?`, `\?`, `[`, `\[`).Replace(from)
	matches, _ := fs.Glob(os.DirFS(n.root), filepath.Join(escaped, pattern))
	for _, match := range matches {
		paths = append(paths, filepath.Join(n.root, match))
	}
	return paths
}

// resolve gives the real path of something in the tree, and holds the links on the way to it.
func (n *needs) resolve(path string) (resolved string, found bool) {
	resolved, err := filepath.EvalSymlinks(path)
	if err != nil || !within(n.root, path) || !within(n.root, resolved) {
		return "", false
	}
	for _, step := range slices.Backward(n.upFrom(path)) {
		target, err := os.Readlink(step)
		if err != nil {
			continue
		}
		parent, _ := filepath.EvalSymlinks(filepath.Dir(step))
		if link := filepath.Join(parent, filepath.Base(step)); within(n.root, link) && n.isFirstRead("link", link) {
			n.held[link] = true
			n.resolve(filepath.Join(parent, target))
		}
	}
	return resolved, true
}

// hold takes a path as a manifest in base has it, and gives its real path, or "" if it is not in the tree.
func (n *needs) hold(base, text string) string {
	if text == "" || filepath.IsAbs(text) {
		return ""
	}
	resolved, found := n.resolve(filepath.Join(base, text))
	if found {
		n.holdReal(resolved)
	}
	return resolved
}

// holdReal leaves the other programs out of a folder that is above this one, such as a library at the top of a repository.
func (n *needs) holdReal(path string) {
	if path == n.program || !within(path, n.program) {
		n.holdWhole(path)
	} else if n.isFirstRead("folder", path) {
		n.holdAllButPrograms(path)
	}
}

func (n *needs) holdAllButPrograms(dir string) {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		switch path := filepath.Join(dir, entry.Name()); {
		case entry.Type().IsRegular():
			n.holdWhole(path)
		case entry.IsDir() && entry.Name() != ".git" && entry.Name() != nodeModules && findManifest(path) == "":
			n.holdAllButPrograms(path)
		}
	}
}

// holdIn holds the files of dir that match any of the patterns.
func (n *needs) holdIn(dir string, patterns ...string) {
	for _, pattern := range patterns {
		for _, path := range n.glob(dir, pattern) {
			n.hold(filepath.Dir(path), filepath.Base(path))
		}
	}
}

// holdWhole holds a real path, and follows the references of all that is in it.
func (n *needs) holdWhole(top string) {
	if n.isHeld(top) {
		return
	}
	n.held[top] = true
	// What cannot be read has no references to follow. The copy of the tree reports it.
	_ = filepath.WalkDir(top, func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
		case entry.IsDir() && isInstalled(path):
			return fs.SkipDir
		case entry.Type() == fs.ModeSymlink:
			n.hold(filepath.Dir(path), entry.Name())
		case entry.Type().IsRegular():
			n.readFile(path)
		}
		return nil
	})
}

func (n *needs) readFile(path string) {
	dir, name := filepath.Dir(path), filepath.Base(path)
	matches := func(pattern string) bool { matched, _ := filepath.Match(pattern, name); return matched }
	switch {
	case slices.Contains(ManifestNames, name):
		n.readProgram(dir)
	case name == "package.json":
		n.readPackage(dir)
	case matches("tsconfig*.json"):
		n.readTSConfig(path)
	case matches("requirements*.txt"):
		n.readRequirements(path)
	case name == "pyproject.toml":
		n.readPyproject(dir)
	case name == "go.mod":
		n.readGoMod(dir)
	case matches("*.go"):
		n.readGoImports(path)
		n.readCode(path)
	case matches("*.py"), matches("*.[jt]s"), matches("*.[cm][jt]s"):
		n.readCode(path)
	}
}

// readProgram follows a program's own manifest, and finds those of its language, which may be above it.
func (n *needs) readProgram(dir string) {
	if !n.isFirstRead("program", dir) {
		return
	}
	// A template gets a name that no user chose.
	p, err := Load(dir, Options{FallbackName: "unnamed"})
	if err != nil {
		return
	}
	switch main := n.readManifest(p); p.Runtime() {
	case "nodejs", "bun":
		n.findPackage(main)
	case "python":
		n.findRequirements(main)
	case "go":
		n.findGoMod(main)
	}
}

// nearest is the first folder from dir upwards that has any of the files, or "".
func (n *needs) nearest(dir string, names ...string) string {
	for _, above := range n.upFrom(dir) {
		if slices.ContainsFunc(names, func(name string) bool { return isFile(filepath.Join(above, name)) }) {
			return above
		}
	}
	return ""
}

var relativeLiteral = regexp.MustCompile("[\"'`](\\.\\./[^\"'`\n]*)[\"'`]")

// readCode finds the sub-programs that code names by a literal path. Such a path starts at its program's folder.
func (n *needs) readCode(path string) {
	base := n.nearest(filepath.Dir(path), ManifestNames...)
	if base == "" || (within(n.program, path) && !within(n.program, base)) {
		base = n.program
	}
	for _, literal := range relativeLiteral.FindAllStringSubmatch(textIn(path), -1) {
		n.holdProgram(filepath.Join(base, literal[1]))
	}
}

// holdProgram does nothing for a folder that is no program.
func (n *needs) holdProgram(dir string) {
	if !within(n.root, dir) {
		return
	}
	entries, _ := os.ReadDir(dir)
	if !slices.ContainsFunc(entries, func(entry fs.DirEntry) bool { return IsMarker(entry.Name()) }) {
		return
	}
	// A folder above the program may have a marker for the sake of those below it.
	if resolved, found := n.resolve(dir); found && (!within(resolved, n.program) || findManifest(resolved) != "") {
		n.holdReal(resolved)
		n.readProgram(resolved)
	}
}

// textIn is empty for a file that cannot be read, or that is too large to be written by hand.
func textIn(path string) string {
	text, _ := ReadText(path)
	return string(text)
}
