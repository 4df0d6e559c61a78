package language

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// stamp is the path of a stamp file, which holds a digest of the inputs of the last complete install.
type stamp string

func (r stamp) exists() bool { return exists(string(r)) }

// matches reports whether an install from these inputs ran to its end.
func (r stamp) matches(inputs string) bool {
	content, err := os.ReadFile(string(r))
	return err == nil && slices.Contains(strings.Fields(string(content)), inputs)
}

// record runs install and then writes the stamp. The stamp is emptied first, so that after an interruption it matches
// nothing. The inputs from both before and after are recorded, since an installer may rewrite its own lock file.
func (r stamp) record(inputs func() string, install func() error) error {
	before := inputs()
	if err := r.write(""); err != nil {
		return err
	}
	if err := install(); err != nil {
		return err
	}
	return r.write(before + "\n" + inputs())
}

func (r stamp) write(inputs string) error {
	if err := os.MkdirAll(filepath.Dir(string(r)), 0o700); err != nil {
		return err
	}
	return os.WriteFile(string(r), []byte(inputs+"\n"), 0o600)
}

// digestFiles digests the content of those files that exist.
func digestFiles(paths ...string) string {
	parts := make([]string, len(paths))
	for i, path := range paths {
		content, _ := os.ReadFile(path)
		parts[i] = string(content)
	}
	return digest(parts...)
}

func inDir(dir string, names ...string) []string {
	paths := make([]string, len(names))
	for i, name := range names {
		paths[i] = filepath.Join(dir, name)
	}
	return paths
}
