package confine

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/landlock-lsm/go-landlock/landlock"
	landlocksys "github.com/landlock-lsm/go-landlock/landlock/syscall"
)

// tree turns rules into Landlock's, which can only grant. To leave a path out, it grants the other entries of each folder above it.
type tree struct {
	// access is keyed by real path.
	access   map[string]Access
	prefixes []string
	grants   []landlock.Rule
}

func grantsOf(rules []Rule) []landlock.Rule {
	t := &tree{access: map[string]Access{}, grants: []landlock.Rule{landlock.PathAccess(landlocksys.AccessFSReadDir, "/")}}
	for _, rule := range rules {
		place, links := Resolve(rule.Path)
		if t.access[place] = rule.Access; rule.Prefix {
			t.prefixes = append(t.prefixes, place)
		}
		if rule.Access == Hidden {
			// A secret is often rotated by pointing a link at a new file or folder beside it, which must not be granted either.
			for _, link := range links {
				t.access[link] = Hidden
			}
		}
	}
	for path, access := range t.access {
		t.grant(path, access)
	}
	return t.grants
}

func (t *tree) grant(path string, access Access) {
	info, err := os.Lstat(path)
	if access == Hidden || err != nil || info.Mode()&os.ModeSymlink != 0 {
		return
	}
	if !info.IsDir() {
		t.add(access, landlock.ROFiles(path), landlock.RWFiles(path))
		return
	}
	least, names := access, []string(nil)
	for below, other := range t.access {
		if other < access && Within(path, below) {
			// Collect these names too, in case the folder can be entered but not listed.
			name, _, _ := strings.Cut(strings.TrimPrefix(below[len(path):], "/"), "/")
			least, names = min(least, other), append(names, name)
		}
	}
	t.add(least, landlock.RODirs(path), landlock.RWDirs(path).WithRefer())
	if least == access {
		return
	}
	entries, _ := os.ReadDir(path)
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		if child := filepath.Join(path, name); !t.hasRule(child) {
			t.grant(child, access)
		}
	}
}

func (t *tree) hasRule(path string) bool {
	_, has := t.access[path]
	return has || slices.ContainsFunc(t.prefixes, func(prefix string) bool { return strings.HasPrefix(path, prefix) })
}

func (t *tree) add(access Access, read, write landlock.FSRule) {
	switch access {
	case Read:
		t.grants = append(t.grants, read.IgnoreIfMissing())
	case Write:
		t.grants = append(t.grants, write.IgnoreIfMissing())
	}
}
