package program

import (
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/samber/lo"
)

var (
	comment = regexp.MustCompile(`(?m)(^|\s)#.*$`)
	// nestedRequirements matches -r FILE and -c FILE.
	nestedRequirements = regexp.MustCompile(`(?m)^\s*(?:-[rc]\s*|--(?:requirement|constraint)[\s=]+)(\S+)`)
	// localRequirement matches ../lib, -e ../lib[extra] and lib @ file:../lib.
	localRequirement = regexp.MustCompile(`(?m)(?:^|[\s=]|file:(?://)?)(\.\.?(?:/[^\s;#\["']*)?)(?:$|[\s;#\["'])`)

	pathSource       = regexp.MustCompile(`\bpath\s*=\s*("[^"]*"|'[^']*')`)
	workspaceMembers = regexp.MustCompile(`\bmembers\s*=\s*(\[[^\]]*\])`)
	workspaceSource  = regexp.MustCompile(`(?m)^\s*("?[\w.-]+"?)\s*=\s*\{[^}]*\bworkspace\s*=\s*true`)
	projectName      = regexp.MustCompile(`(?m)^name\s*=\s*("[^"]*"|'[^']*')`)
)

var pyprojectFiles = []string{"pyproject.toml", "uv.lock", "uv.toml", "poetry.lock", ".python-version"}

// findRequirements holds the nearest files that say what a Python program needs.
func (n *needs) findRequirements(main string) {
	if dir := n.nearest(main, "requirements.txt", "pyproject.toml"); dir != "" {
		n.holdIn(dir, "requirements.txt")
		n.holdIn(dir, pyprojectFiles...)
	}
}

func (n *needs) readRequirements(path string) {
	if path == "" || !n.isFirstRead("requirements", path) {
		return
	}
	text := comment.ReplaceAllString(textIn(path), "")
	for _, match := range nestedRequirements.FindAllStringSubmatch(text, -1) {
		n.readRequirements(n.hold(filepath.Dir(path), match[1]))
	}
	n.holdLocalRequirements(filepath.Dir(path), text)
}

func (n *needs) holdLocalRequirements(dir, text string) {
	for _, match := range localRequirement.FindAllStringSubmatch(text, -1) {
		n.hold(dir, match[1])
	}
}

func pyprojectIn(dir string) string {
	return comment.ReplaceAllString(textIn(filepath.Join(dir, "pyproject.toml")), "")
}

// readPyproject holds a project's dependencies by path, the top of its uv workspace, and those members of that which it depends on.
func (n *needs) readPyproject(dir string) {
	text := pyprojectIn(dir)
	for _, path := range quotedIn(pathSource, text) {
		n.hold(dir, path)
	}
	n.holdLocalRequirements(dir, text)
	for _, top := range n.upFrom(dir) {
		members := n.members(top, quotedIn(workspaceMembers, pyprojectIn(top)), "pyproject.toml")
		if !slices.Contains(members, dir) && top != dir {
			continue
		}
		n.holdIn(top, pyprojectFiles...)
		// A member has the sources of the top too, but only for the names that it mentions.
		sources := lo.Map(workspaceSource.FindAllStringSubmatch(text+"\n"+pyprojectIn(top), -1), func(match []string, _ int) string {
			return strings.Trim(match[1], `"`)
		})
		for _, member := range members {
			name := lo.FirstOrEmpty(quotedIn(projectName, pyprojectIn(member)))
			isDependency := regexp.MustCompile(`["']` + regexp.QuoteMeta(name) + `[^\w.-]`).MatchString(text)
			if isDependency && slices.Contains(sources, name) {
				n.hold(member, ".")
			}
		}
	}
}
