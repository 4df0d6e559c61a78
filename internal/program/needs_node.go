package program

import (
	"encoding/json"
	"io/fs"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/samber/lo"
	"gopkg.in/yaml.v3"
)

// packageFiles are what a package manager reads in a package's folder.
var packageFiles = []string{
	"package.json", "package-lock.json", "npm-shrinkwrap.json", "yarn.lock", "pnpm-lock.yaml", "pnpm-workspace.yaml", "bun.lock*",
}

type packageManifest struct {
	Name                                                string
	Dependencies, DevDependencies, OptionalDependencies map[string]string
	// Workspaces is a list, or has one as its "packages".
	Workspaces any
}

func packageIn(dir string) (manifest packageManifest) {
	// The installer reports a manifest that it cannot read.
	_ = json.Unmarshal([]byte(textIn(filepath.Join(dir, "package.json"))), &manifest)
	return manifest
}

// findPackage adds the files that define the package that a program is in.
func (n *needsWalker) findPackage(main string) {
	if dir := n.nearest(main, "package.json"); dir != "" {
		n.addMatching(dir, packageFiles...)
		n.readPackage(dir)
	}
}

// readPackage adds a package's path dependencies, the root files of its workspace, and the workspace members that it depends on.
func (n *needsWalker) readPackage(dir string) {
	if !n.isFirstRead("package", dir) {
		return
	}
	manifest := packageIn(dir)
	wanted := lo.Assign(manifest.Dependencies, manifest.DevDependencies, manifest.OptionalDependencies)
	for _, version := range wanted {
		if protocol, path, _ := strings.Cut(version, ":"); slices.Contains([]string{"file", "link", "portal"}, protocol) {
			n.add(dir, path)
		} else if strings.HasPrefix(version, ".") {
			n.add(dir, version)
		}
	}
	for _, top := range n.ancestors(dir) {
		members := n.members(top, nodeWorkspaces(top), "package.json")
		if len(members) == 0 || (top != dir && !slices.Contains(members, dir)) {
			continue
		}
		n.addMatching(top, packageFiles...)
		for _, member := range members {
			// If the program is the workspace's root, it needs every member. A workspace above it is shared with other programs.
			if lo.HasKey(wanted, packageIn(member).Name) || top == n.program {
				n.add(member, ".")
			}
		}
	}
}

func nodeWorkspaces(dir string) []string {
	var pnpm struct{ Packages []string }
	_ = yaml.Unmarshal([]byte(textIn(filepath.Join(dir, "pnpm-workspace.yaml"))), &pnpm)
	declared := packageIn(dir).Workspaces
	if settings, isMap := declared.(map[string]any); isMap {
		declared = settings["packages"]
	}
	list, _ := declared.([]any)
	patterns, _ := lo.FromAnySlice[string](list)
	return append(patterns, pnpm.Packages...)
}

// members are the folders that a workspace's patterns match, and that have a manifest of the given name.
func (n *needsWalker) members(top string, patterns []string, manifest string) (dirs []string) {
	for _, pattern := range patterns {
		above, _, isDeep := strings.Cut(pattern, "**")
		for _, dir := range n.glob(top, filepath.Clean(above)) {
			_ = filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
				if err != nil || !entry.IsDir() {
					return nil
				}
				if isFile(filepath.Join(path, manifest)) {
					dirs = append(dirs, path)
				}
				return lo.Ternary(isDeep && entry.Name() != nodeModules, nil, fs.SkipDir)
			})
		}
	}
	return dirs
}

var (
	// A tsconfig.json may have comments, so it is not parsed.
	tsExtends = regexp.MustCompile(`"extends"\s*:\s*("[^"]*"|\[[^\]]*\])`)
	quoted    = regexp.MustCompile(`["']([^"']*)["']`)
)

// quotedIn gives the strings in the first group of each match.
func quotedIn(pattern *regexp.Regexp, text string) (found []string) {
	for _, match := range pattern.FindAllStringSubmatch(text, -1) {
		for _, item := range quoted.FindAllStringSubmatch(match[1], -1) {
			found = append(found, item[1])
		}
	}
	return found
}

func (n *needsWalker) readTSConfig(path string) {
	if path == "" || !n.isFirstRead("tsconfig", path) {
		return
	}
	for _, text := range quotedIn(tsExtends, textIn(path)) {
		if !isFile(filepath.Join(filepath.Dir(path), text)) {
			text += ".json"
		}
		if strings.HasPrefix(text, ".") {
			n.readTSConfig(n.add(filepath.Dir(path), text))
		}
	}
}
