package pack

import (
	"path"
	"slices"
	"strings"
)

// pattern is one line of an ignore file. Unlike go-git's, it matches an entry and not what lies below it,
// so that a negated folder does not bring back the ignored files in it.
type pattern struct {
	// folder holds the ignore file.
	folder      []string
	globs       []string
	negated     bool
	foldersOnly bool
}

func parsePattern(line string, folder []string) pattern {
	for strings.HasSuffix(line, " ") && !strings.HasSuffix(line, `\ `) {
		line = line[:len(line)-1]
	}
	p := pattern{folder: folder}
	line, p.negated = strings.CutPrefix(line, "!")
	line, p.foldersOnly = strings.CutSuffix(line, "/")
	if !strings.Contains(line, "/") {
		line = "**/" + line
	}
	p.globs = strings.Split(strings.ReplaceAll(strings.TrimPrefix(line, "/"), "[!", "[^"), "/")
	return p
}

func (p pattern) matches(names []string, isDir bool) bool {
	below := len(names) > len(p.folder) && slices.Equal(names[:len(p.folder)], p.folder)
	return below && (isDir || !p.foldersOnly) && matchGlobs(p.globs, names[len(p.folder):])
}

func matchGlobs(globs, names []string) bool {
	switch {
	case len(globs) == 0 || len(names) == 0:
		return len(globs) == len(names)
	case globs[0] == "**":
		return len(globs) == 1 || matchGlobs(globs[1:], names) || matchGlobs(globs, names[1:])
	}
	// A malformed glob matches nothing, as in git.
	matched, _ := path.Match(globs[0], names[0])
	return matched && matchGlobs(globs[1:], names[1:])
}
