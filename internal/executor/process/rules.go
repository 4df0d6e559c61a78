package process

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/stackyard-dev/stackyard/internal/confine"
)

// ruleList gathers the rules of one runner.
type ruleList struct {
	rules []confine.Rule
	// userHome is what ~ stands for.
	userHome string
	// private are the paths that no setting can open.
	private []string
}

func (l *ruleList) add(access confine.Access, paths ...string) {
	for _, path := range paths {
		l.rules = append(l.rules, confine.Rule{Path: path, Access: access})
	}
}

func (l *ruleList) hidePrefix(path string) {
	l.rules = append(l.rules, confine.Rule{Path: path, Access: confine.Hidden, Prefix: true})
}

// addFolders creates folders and lets the runner write in them. If one cannot be created, the runner reports its own error later.
func (l *ruleList) addFolders(paths ...string) {
	for _, path := range paths {
		_ = os.MkdirAll(path, 0o700)
	}
	l.add(confine.Write, paths...)
}

// addMachine lets the runner read what the server's user can, apart from disks and terminals.
func (l *ruleList) addMachine() {
	l.add(confine.Read, "/", "/dev/shm", "/dev/random", "/dev/urandom")
	l.add(confine.Hidden, "/dev")
	l.add(confine.Write, "/dev/null", "/dev/zero", "/dev/full", "/dev/tty")
}

func (l *ruleList) addNamed(access confine.Access, texts ...string) {
	for _, text := range texts {
		l.add(access, l.pathsIn(text)...)
	}
}

func (l *ruleList) expand(path string) string {
	if path == "~" || strings.HasPrefix(path, "~/") {
		return l.userHome + path[1:]
	}
	return path
}

// pathsIn returns the absolute paths in a setting's value, except for system paths and the server's private files.
func (l *ruleList) pathsIn(text string) (paths []string) {
	var named []string
	if path, _, ok := parseFileURL(text); ok {
		named = []string{path}
	} else if !strings.Contains(text, "://") && !strings.Contains(text, "\n") {
		named = filepath.SplitList(text)
	}
	for _, path := range named {
		if path = l.expand(path); filepath.IsAbs(path) && !isSystem(path) && !isInAny(l.private, path) {
			paths = append(paths, path)
		}
	}
	return paths
}

// isInAny reports whether path is inside one of the folders, after resolving links.
func isInAny(folders []string, path string) bool {
	place, _ := confine.Resolve(path)
	return slices.ContainsFunc(folders, func(folder string) bool {
		folder, _ = confine.Resolve(folder)
		return confine.Within(folder, place)
	})
}

// Settings that name system paths such as "/" or "/bin/sh" are ignored. Hiding such a path would break every runner,
// and making it writable would expose the machine.
var (
	systemTrees = strings.Fields(`/bin /sbin /lib /lib64 /usr/bin /usr/sbin /usr/lib /usr/lib64 /usr/libexec /usr/include /usr/share
		/usr/local/bin /usr/local/lib /usr/local/share /etc/ssl/certs /etc/pki/ca-trust /etc/pki/tls/certs /nix/store /proc /sys`)
	systemFolders = strings.Fields(`/ /dev /dev/null /dev/stdin /dev/stdout /dev/stderr /dev/random /dev/urandom /etc /etc/hosts /etc/resolv.conf
		/etc/ssl /home /opt /run /tmp /usr /usr/local /var /var/lib /var/run`)
)

func isSystem(path string) bool {
	path = filepath.Clean(path)
	return slices.Contains(systemFolders, path) || slices.ContainsFunc(systemTrees, func(tree string) bool { return confine.Within(tree, path) })
}

// folderName matches the names of settings that hold a folder, which is created if missing. Other settings may hold a
// file, or the path of a URL.
var folderName = regexp.MustCompile(`(?i)(dir|directory|folder|_home)$`)
