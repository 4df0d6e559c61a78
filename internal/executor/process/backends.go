package process

import (
	"net/url"
	"os"
	"os/user"
	"path/filepath"
	"strings"

	"github.com/stackyard-dev/stackyard/internal/confine"
)

// folderBackend is a file:// backend. Rules cover only its state folder, since dir may hold unrelated files.
type folderBackend struct {
	dir, state string
	// creates says that the URL asks for a missing dir to be made.
	creates bool
}

func parseBackend(text string) (backend folderBackend, ok bool) {
	dir, query, ok := parseFileURL(text)
	// Pulumi expands ~ from the user database, not from HOME.
	if account, err := user.Current(); err == nil && strings.HasPrefix(dir, "~") {
		dir = filepath.Join(account.HomeDir, dir[1:])
	}
	return folderBackend{dir: dir, state: filepath.Join(dir, query.Get("prefix")+".pulumi"), creates: query.Has("create_dir")}, ok && filepath.IsAbs(dir)
}

func parseFileURL(text string) (path string, query url.Values, ok bool) {
	rest, ok := strings.CutPrefix(text, "file://")
	path, rawQuery, _ := strings.Cut(rest, "?")
	if unescaped, err := url.PathUnescape(path); err == nil {
		path = unescaped
	}
	query, _ = url.ParseQuery(rawQuery)
	return path, query, ok
}

func (l *ruleList) hideBackends(urls []string) {
	for _, text := range urls {
		if backend, ok := parseBackend(text); ok {
			l.add(confine.Hidden, backend.state)
		}
	}
}

// addBackend lets the runner write its backend's state. A missing folder may be a typo, so it is left for the runner to report.
func (l *ruleList) addBackend(text string) {
	if backend, ok := parseBackend(text); ok && (backend.creates || exists(backend.dir)) {
		_ = os.MkdirAll(backend.state, 0o777)
		l.add(confine.Write, backend.state)
	}
}
