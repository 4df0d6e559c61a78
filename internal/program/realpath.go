package program

import (
	"cmp"
	"errors"
	"io/fs"
	"path/filepath"
)

// RealPath makes path absolute, and resolves the links in as much of it as exists.
// If a part exists and cannot be followed, it says why, and still gives the path resolved up to there.
func RealPath(path string) (string, error) {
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
	parent, parentErr := RealPath(filepath.Dir(absolute))
	return filepath.Join(parent, filepath.Base(absolute)), cmp.Or(err, parentErr)
}
