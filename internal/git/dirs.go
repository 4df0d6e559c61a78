package git

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"

	"github.com/go-git/go-git/v6/plumbing/format/config"

	"github.com/stackyard-dev/stackyard/internal/program"
)

// Dirs are the folders in which a local repository keeps its data.
type Dirs struct {
	own    string // HEAD
	common string // objects, refs and config; differs from own in a linked worktree
}

// FindDirs recognises the top of a checkout, a linked worktree or a bare repository.
func FindDirs(dir string) (Dirs, bool) {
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
		return Dirs{}, false
	}
	return Dirs{own: own, common: common}, true
}

// FindRepository is FindDirs that, like git, also tries the path with ".git" added.
func FindRepository(dir string) (Dirs, bool) {
	if dirs, ok := FindDirs(dir); ok {
		return dirs, true
	}
	return FindDirs(dir + ".git")
}

// readPointer reads a file that holds a path, which may be relative to the file.
func readPointer(file, prefix string) (string, bool) {
	content, err := os.ReadFile(file)
	target, ok := strings.CutPrefix(string(content), prefix)
	if err != nil || !ok {
		return "", false
	}
	if target = strings.TrimSpace(target); !filepath.IsAbs(target) {
		target = filepath.Join(filepath.Dir(file), target)
	}
	target, err = filepath.Abs(target)
	return target, err == nil
}

// Location is the repository's real path: its main checkout, or the folder of a bare one.
func (d Dirs) Location() string {
	dir, _ := program.RealPath(d.common)
	if filepath.Base(dir) == ".git" {
		return filepath.Dir(dir)
	}
	return dir
}

// config is the repository's own configuration, as far as it can be read.
func (d Dirs) config() *config.Config {
	settings := config.New()
	if content, err := os.ReadFile(filepath.Join(d.common, "config")); err == nil {
		_ = config.NewDecoder(bytes.NewReader(content)).Decode(settings)
	}
	return settings
}

// Origin is the URL of the remote named origin, or of the only remote, or "".
func (d Dirs) Origin() string {
	remotes := d.config().Section("remote").Subsections
	for _, remote := range remotes {
		if urls := remote.OptionAll("url"); len(urls) > 0 && (remote.IsName("origin") || len(remotes) == 1) {
			return urls[0] // git fetches from the first
		}
	}
	return ""
}

func isDir(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}
