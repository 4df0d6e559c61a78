package confine

import (
	"os"
	"path/filepath"
	"strings"
)

// Within reports whether a path is a folder or lies below it. Both are clean and absolute.
func Within(folder, path string) bool {
	return path == folder || strings.HasPrefix(path, strings.TrimSuffix(folder, "/")+"/")
}

// Resolve gives the place that an absolute path leads to, and the links on the way. The path need not exist.
func Resolve(path string) (place string, links []string) {
	const maxLinks = 40
	place = "/"
	for rest := path; rest != ""; {
		var name string
		name, rest, _ = strings.Cut(rest, "/")
		next := filepath.Join(place, name)
		target, err := os.Readlink(next)
		if err != nil || len(links) == maxLinks {
			place = next
			continue
		}
		if links, rest = append(links, next), target+"/"+rest; filepath.IsAbs(target) {
			place = "/"
		}
	}
	return place, links
}
