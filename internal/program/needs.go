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

// Needs lists the files and folders that the program in the folder dir needs from the tree at root, relative to root.
// They are: dir itself, its sub-programs, the path dependencies in their manifests, and what the globs in include match
// from dir.
//
// It reads only the source, so config values cannot add to the list. A path that leaves the tree is left out.
func Needs(root, dir string, include []string) ([]string, error) {
	root, err := RealPath(root)
	if err != nil {
		return nil, err
	}
	n := &needsWalker{root: root, needed: map[string]bool{}, read: map[string]bool{}}
	var found bool
	if n.program, found = n.resolve(filepath.Join(root, dir)); !found {
		return nil, fmt.Errorf("the source has no folder %s", dir)
	}
	n.addTree(n.program)
	n.readProgram(n.program)
	for _, pattern := range include {
		if err := n.include(pattern); err != nil {
			return nil, fmt.Errorf("the include %s %w", pattern, err)
		}
	}
	var paths []string
	for _, path := range slices.Sorted(maps.Keys(n.needed)) {
		if !n.isNeeded(filepath.Dir(path)) {
			relative, _ := filepath.Rel(root, path)
			paths = append(paths, relative)
		}
	}
	return paths, nil
}

// needsWalker follows references from file to file, and collects the needed paths. Its paths are absolute.
type needsWalker struct {
	root, program string
	needed        map[string]bool
	// read has the programs and manifests whose references have been followed, each under its kind.
	read map[string]bool
}

func (n *needsWalker) isNeeded(path string) bool {
	return slices.ContainsFunc(n.ancestors(path), func(above string) bool { return n.needed[above] })
}

// ancestors lists a path and the folders above it, as far as the root.
func (n *needsWalker) ancestors(path string) (line []string) {
	for ; within(n.root, path); path = filepath.Dir(path) {
		if line = append(line, path); path == n.root {
			break
		}
	}
	return line
}

func (n *needsWalker) isFirstRead(kind, path string) bool {
	first := !n.read[kind+" "+path]
	n.read[kind+" "+path] = true
	return first
}

func (n *needsWalker) include(pattern string) error {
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
		n.addTree(resolved)
	}
	return nil
}

// glob matches pattern below base. Wildcard characters in base itself are taken literally.
func (n *needsWalker) glob(base, pattern string) (paths []string) {
	from, _ := filepath.Rel(n.root, base)
	escaped := strings.NewReplacer(`\`, `\\`, `*`, `\*`, `?`, `\?`, `[`, `\[`).Replace(from)
	matches, _ := fs.Glob(os.DirFS(n.root), filepath.Join(escaped, pattern))
	for _, match := range matches {
		paths = append(paths, filepath.Join(n.root, match))
	}
	return paths
}

// resolve returns the real path of something in the tree, and marks the links on the way to it as needed.
func (n *needsWalker) resolve(path string) (resolved string, found bool) {
	resolved, err := filepath.EvalSymlinks(path)
	if err != nil || !within(n.root, path) || !within(n.root, resolved) {
		return "", false
	}
	for _, step := range slices.Backward(n.ancestors(path)) {
		target, err := os.Readlink(step)
		if err != nil {
			continue
		}
		parent, _ := filepath.EvalSymlinks(filepath.Dir(step))
		if link := filepath.Join(parent, filepath.Base(step)); within(n.root, link) && n.isFirstRead("link", link) {
			n.needed[link] = true
			n.resolve(filepath.Join(parent, target))
		}
	}
	return resolved, true
}

// add marks a path that is relative to base as needed. It returns the real path, or "" if that is not in the tree.
func (n *needsWalker) add(base, text string) string {
	if text == "" || filepath.IsAbs(text) {
		return ""
	}
	resolved, found := n.resolve(filepath.Join(base, text))
	if found {
		n.addResolved(resolved)
	}
	return resolved
}

// addResolved marks a real path as needed. From a folder above the program, such as a library at the top of a
// repository, it leaves out the other programs.
func (n *needsWalker) addResolved(path string) {
	if path == n.program || !within(path, n.program) {
		n.addTree(path)
	} else if n.isFirstRead("folder", path) {
		n.addAllButPrograms(path)
	}
}

func (n *needsWalker) addAllButPrograms(dir string) {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		switch path := filepath.Join(dir, entry.Name()); {
		case entry.Type().IsRegular():
			n.addTree(path)
		case entry.IsDir() && entry.Name() != ".git" && entry.Name() != nodeModules && findManifest(path) == "":
			n.addAllButPrograms(path)
		}
	}
}

// addMatching adds the files of dir that match any of the patterns.
func (n *needsWalker) addMatching(dir string, patterns ...string) {
	for _, pattern := range patterns {
		for _, path := range n.glob(dir, pattern) {
			n.add(filepath.Dir(path), filepath.Base(path))
		}
	}
}

// addTree adds a real path with everything below it, and follows the references in those files.
func (n *needsWalker) addTree(top string) {
	if n.isNeeded(top) {
		return
	}
	n.needed[top] = true
	// What cannot be read has no references to follow. The copy of the tree reports it.
	_ = filepath.WalkDir(top, func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
		case entry.IsDir() && isToolOutput(path):
			return fs.SkipDir
		case entry.Type() == fs.ModeSymlink:
			n.add(filepath.Dir(path), entry.Name())
		case entry.Type().IsRegular():
			n.readFile(path)
		}
		return nil
	})
}

func (n *needsWalker) readFile(path string) {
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

// readProgram follows the references in a program's Pulumi.yaml, and in its language's manifests, which may be in a folder above.
func (n *needsWalker) readProgram(dir string) {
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
func (n *needsWalker) nearest(dir string, names ...string) string {
	for _, above := range n.ancestors(dir) {
		if slices.ContainsFunc(names, func(name string) bool { return isFile(filepath.Join(above, name)) }) {
			return above
		}
	}
	return ""
}

var relativeLiteral = regexp.MustCompile("[\"'`](\\.\\./[^\"'`\n]*)[\"'`]")

// readCode finds the sub-programs that code names by a literal path. Such a path starts at its program's folder.
func (n *needsWalker) readCode(path string) {
	base := n.nearest(filepath.Dir(path), ManifestNames...)
	if base == "" || (within(n.program, path) && !within(n.program, base)) {
		base = n.program
	}
	for _, literal := range relativeLiteral.FindAllStringSubmatch(textIn(path), -1) {
		n.addProgram(filepath.Join(base, literal[1]))
	}
}

// addProgram adds the sub-program in dir. It does nothing if dir is not a program.
func (n *needsWalker) addProgram(dir string) {
	if !within(n.root, dir) {
		return
	}
	entries, _ := os.ReadDir(dir)
	if !slices.ContainsFunc(entries, func(entry fs.DirEntry) bool { return IsMarker(entry.Name()) }) {
		return
	}
	// A folder above the program may have a package.json or the like only for the programs below it, so it needs a
	// Pulumi.yaml to count.
	if resolved, found := n.resolve(dir); found && (!within(resolved, n.program) || findManifest(resolved) != "") {
		n.addResolved(resolved)
		n.readProgram(resolved)
	}
}

// textIn returns a file's text, or "" if the file is unreadable or too large to have been written by hand.
func textIn(path string) string {
	text, _ := ReadText(path)
	return string(text)
}
