package engine

import (
	"errors"
	"io/fs"
	"path"
	"regexp"
	"slices"
)

var (
	parentFolder = regexp.MustCompile(`(^|[^.])\.\.([^.]|$)`)
	// Any other file above a program, such as go.mod or package.json, may be one that its tools look for.
	inertExtensions = []string{"", ".md", ".yaml", ".yml", ".gitignore", ".gitattributes"}
)

// standsAlone reports whether the program in dir shows no sign of needing the rest of its tree, such as other templates.
func standsAlone(tree fs.FS, dir string) bool {
	for above := dir; above != "."; {
		above = path.Dir(above)
		entries, err := fs.ReadDir(tree, above)
		if err != nil || slices.ContainsFunc(entries, func(e fs.DirEntry) bool { return !e.IsDir() && !slices.Contains(inertExtensions, path.Ext(e.Name())) }) {
			return false
		}
	}
	reachesOut := errors.New("reaches out")
	return fs.WalkDir(tree, dir, func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || (entry.Type().IsRegular() && path.Ext(name) == ".md") {
			return err
		}
		if content, err := fs.ReadFile(tree, name); err != nil || !entry.Type().IsRegular() || parentFolder.Match(content) {
			return reachesOut
		}
		return nil
	}) == nil
}
