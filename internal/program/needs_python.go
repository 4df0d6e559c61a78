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

// findRequirements adds the nearest files that list a Python program's dependencies.
func (n *needsWalker) findRequirements(main string) {
	if dir := n.nearest(main, "requirements.txt", "pyproject.toml"); dir != "" {
		n.addMatching(dir, "requirements.txt")
		n.addMatching(dir, pyprojectFiles...)
	}
}

func (n *needsWalker) readRequirements(path string) {
	if path == "" || !n.isFirstRead("requirements", path) {
		return
	}
	text := comment.ReplaceAllString(textIn(path), "")
	for _, match := range nestedRequirements.FindAllStringSubmatch(text, -1) {
		n.readRequirements(n.add(filepath.Dir(path), match[1]))
	}
	n.addLocalRequirements(filepath.Dir(path), text)
}

func (n *needsWalker) addLocalRequirements(dir, text string) {
	for _, match := range localRequirement.FindAllStringSubmatch(text, -1) {
		n.add(dir, match[1])
	}
}

func pyprojectIn(dir string) string {
	return comment.ReplaceAllString(textIn(filepath.Join(dir, "pyproject.toml")), "")
}

// readPyproject adds a project's path dependencies, the root files of its uv workspace, and the workspace members that
// it depends on.
func (n *needsWalker) readPyproject(dir string) {
	text := pyprojectIn(dir)
	for _, path := range quotedIn(pathSource, text) {
		n.add(dir, path)
	}
	n.addLocalRequirements(dir, text)
	for _, top := range n.ancestors(dir) {
		members := n.members(top, quotedIn(workspaceMembers, pyprojectIn(top)), "pyproject.toml")
		if !slices.Contains(members, dir) && top != dir {
			continue
		}
		n.addMatching(top, pyprojectFiles...)
		// A member inherits the sources of the workspace's root, but only for the packages that it depends on.
		sources := lo.Map(workspaceSource.FindAllStringSubmatch(text+"\n"+pyprojectIn(top), -1), func(match []string, _ int) string {
			return strings.Trim(match[1], `"`)
		})
		for _, member := range members {
			name := lo.FirstOrEmpty(quotedIn(projectName, pyprojectIn(member)))
			isDependency := regexp.MustCompile(`["']` + regexp.QuoteMeta(name) + `[^\w.-]`).MatchString(text)
			if isDependency && slices.Contains(sources, name) {
				n.add(member, ".")
			}
		}
	}
}
