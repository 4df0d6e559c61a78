package source

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"

	"github.com/go-git/go-git/v6/plumbing/format/config"

	"github.com/stackyard-dev/stackyard/internal/realpath"
)

// gitDirs are the folders in which a local repository keeps its data.
type gitDirs struct {
	own    string // HEAD
	common string // objects, refs and config; differs from own in a linked worktree
}

// findGitDirs recognises the top of a checkout, a linked worktree or a bare repository.
func findGitDirs(dir string) (gitDirs, bool) {
	own := filepath.Join(dir, ".git")
	if linked, ok := readPointer(own, "gitdir:"); ok {
		own = linked
	} else if !isDir(own) {
		own = dir
	}
	common, ok := readPointer(filepath.Join(own, "commondir"), "")
	if !ok {
		common = own
	}
	if _, err := os.Stat(filepath.Join(own, "HEAD")); err != nil || !isDir(filepath.Join(common, "objects")) {
		return gitDirs{}, false
	}
	return gitDirs{own: own, common: common}, true
}

// findRepository is findGitDirs that, like git, also tries the path with ".git" added.
func findRepository(dir string) (gitDirs, bool) {
	if dirs, ok := findGitDirs(dir); ok {
		return dirs, true
	}
	return findGitDirs(dir + ".git")
}

// readPointer reads a file that holds a path, which may be relative to the file.
func readPointer(file, prefix string) (string, bool) {
	content, err := os.ReadFile(file)
	target, ok := strings.CutPrefix(string(content), prefix)
	if err != nil || !ok {
		return "", false
	}
	target, err = absolute(strings.TrimSpace(target), filepath.Dir(file))
	return target, err == nil
}

// location is the repository's real path: its main checkout, or the folder of a bare one.
func (d gitDirs) location() string {
	dir := realpath.Nearest(d.common)
	if filepath.Base(dir) == ".git" {
		return filepath.Dir(dir)
	}
	return dir
}

// config is the repository's own configuration, as far as it can be read.
func (d gitDirs) config() *config.Config {
	settings := config.New()
	if content, err := os.ReadFile(filepath.Join(d.common, "config")); err == nil {
		_ = config.NewDecoder(bytes.NewReader(content)).Decode(settings)
	}
	return settings
}

// origin is the URL of the remote named origin, or of the only remote, or "".
func (d gitDirs) origin() string {
	remotes := d.config().Section("remote").Subsections
	for _, remote := range remotes {
		if urls := remote.OptionAll("url"); len(urls) > 0 && (remote.IsName("origin") || len(remotes) == 1) {
			return urls[0] // git fetches from the first
		}
	}
	return ""
}
