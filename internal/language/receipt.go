package language

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// receipt is the path of a file that records what an install was made from.
type receipt string

func (r receipt) exists() bool { return exists(string(r)) }

// covers reports whether an install from these inputs ran to its end.
func (r receipt) covers(inputs string) bool {
	content, err := os.ReadFile(string(r))
	return err == nil && slices.Contains(strings.Fields(string(content)), inputs)
}

// record runs install. An interrupted one leaves a receipt that covers nothing.
// Inputs are read before and after, since an installer may rewrite its own lock file.
func (r receipt) record(inputs func() string, install func() error) error {
	before := inputs()
	if err := r.write(""); err != nil {
		return err
	}
	if err := install(); err != nil {
		return err
	}
	return r.write(before + "\n" + inputs())
}

// write replaces what the receipt covers.
func (r receipt) write(inputs string) error {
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
