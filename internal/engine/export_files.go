package engine

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/stackyard-dev/stackyard/internal/program"
)

// removeUnneeded removes what the program does not need, such as other teams' templates, from the copy of its source at
// root. It reports whether the program's folder is then enough alone.
func (d *deployment) removeUnneeded(root string) (standsAlone bool, err error) {
	tree := d.checkout.Tree
	// Analyse the source and not the copy, into which a project name that a user chose has been rendered.
	needed, err := program.Needs(tree.Root, tree.Dir, d.spec.Include)
	if err != nil {
		return false, err
	}
	err = fs.WalkDir(os.DirFS(root), ".", func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case slices.Contains(needed, path):
		case path == "." || slices.ContainsFunc(needed, func(below string) bool { return strings.HasPrefix(below, path+"/") }):
			return nil
		default:
			err = os.RemoveAll(filepath.Join(root, path))
		}
		if err == nil && entry.IsDir() {
			return fs.SkipDir
		}
		return err
	})
	stackFiles := filepath.Join(".", d.checkout.Program.Project.StackConfigDir)
	return slices.Equal(needed, []string{filepath.Clean(tree.Dir)}) && filepath.IsLocal(stackFiles), err
}
