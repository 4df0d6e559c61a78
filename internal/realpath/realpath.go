// Package realpath resolves the links in a path whose last parts may not exist.
package realpath

import (
	"cmp"
	"errors"
	"io/fs"
	"path/filepath"
)

// Of makes path absolute, and resolves the links in as much of it as exists.
// If a part exists and cannot be followed, it says why, and still gives the path resolved up to there.
func Of(path string) (string, error) {
	absolute, err := filepath.Abs(path)
	if err != nil {
		return path, err
	}
	resolved, err := filepath.EvalSymlinks(absolute)
	switch {
	case err == nil:
		return resolved, nil
	case filepath.Dir(absolute) == absolute:
		return absolute, err
	case errors.Is(err, fs.ErrNotExist):
		err = nil
	}
	parent, parentErr := Of(filepath.Dir(absolute))
	return filepath.Join(parent, filepath.Base(absolute)), cmp.Or(err, parentErr)
}

// Nearest is Of for a caller that only needs a name for the path.
func Nearest(path string) string {
	resolved, _ := Of(path)
	return resolved
}
