package pack

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// ignoreFiles are read in this order, so that .pulumiignore can bring back what git ignores.
// A user's global ignore file is not read, or two people would pack one checkout differently.
var ignoreFiles = []string{".gitignore", ".pulumiignore"}

// isJunk recognises files that tools leave behind. They are left out without a note.
func isJunk(name string) bool {
	return slices.Contains([]string{".git", "__pycache__", ".DS_Store", "__MACOSX"}, name) || strings.HasPrefix(name, "._")
}

// isLocalOnly recognises installed dependencies, local state, and the files that tend to hold a developer's secrets.
func isLocalOnly(file string) bool {
	name := filepath.Base(file)
	return name == "node_modules" || name == ".pulumi" || name == ".env" || name == ".envrc" || strings.HasPrefix(name, ".env.") ||
		exists(filepath.Join(file, "pyvenv.cfg")) // a virtual environment, whatever its name
}

func exists(file string) bool {
	_, err := os.Stat(file)
	return err == nil
}

// ignoreRules are patterns over absolute paths, the weakest first.
type ignoreRules []pattern

// inheritedRules are those of the folders above dir, as far as the top of its git repository.
// If they ignore dir itself, as with a build folder, they do not count.
func inheritedRules(dir string) (rules ignoreRules, err error) {
	var above []string
	for top := dir; !exists(filepath.Join(top, ".git")); above = append(above, top) {
		if top == filepath.Dir(top) {
			return nil, nil
		}
		top = filepath.Dir(top)
	}
	for _, folder := range slices.Backward(above) {
		if rules, err = rules.with(folder); err != nil {
			return nil, err
		}
	}
	if slices.ContainsFunc(append(above, dir), func(folder string) bool { return rules.ignores(folder, true) }) {
		return nil, nil
	}
	return rules, nil
}

// with adds the rules of a folder's own ignore files.
func (r ignoreRules) with(folder string) (ignoreRules, error) {
	r = slices.Clip(r)
	for _, name := range ignoreFiles {
		content, err := os.ReadFile(filepath.Join(folder, name))
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
		for line := range strings.Lines(strings.TrimPrefix(string(content), "\ufeff")) {
			if line = strings.TrimRight(line, "\r\n"); strings.TrimSpace(line) != "" && !strings.HasPrefix(line, "#") {
				r = append(r, parsePattern(line, elements(folder)))
			}
		}
	}
	return r, nil
}

func (r ignoreRules) ignores(file string, isDir bool) bool {
	names := elements(file)
	for _, rule := range slices.Backward(r) {
		if rule.matches(names, isDir) {
			return !rule.negated
		}
	}
	return false
}

func elements(file string) []string {
	return strings.FieldsFunc(file, func(r rune) bool { return r == filepath.Separator })
}
