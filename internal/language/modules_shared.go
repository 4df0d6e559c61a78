package language

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/common/util/fsutil"
)

var (
	// installFields are those of a package.json that decide what is installed. Its name is not among them.
	installFields = []string{
		"dependencies", "devDependencies", "optionalDependencies", "peerDependencies", "peerDependenciesMeta",
		"overrides", "resolutions", "allowScripts", "engines", "devEngines", "os", "cpu", "packageManager", "config",
	}
	installScripts = []string{"preinstall", "install", "postinstall", "prepublish", "preprepare", "prepare", "postprepare", "dependencies"}
	// localPackage matches a JSON value that is a path, where a version or an address could be.
	localPackage = regexp.MustCompile(`:"((git\+)?file:|link:|workspace:|portal:|patch:|[./]|~/|[^":]*/[^":]*/|[^":]*\.(tgz|tar|tar\.gz)")`)
	localSetting = regexp.MustCompile(`=\s*"?\.{1,2}/`)
)

// shareable returns a package.json that installs the same anywhere, unless the install needs the program's other files.
// pnpm and Bun are left out, since they share packages by themselves.
func (m nodeModules) shareable() (requirements string, ok bool) {
	name := m.manager.Name()
	if !m.isManaged() || m.root != m.packageDir || len(m.sdks) > 0 || exists(m.root, "binding.gyp") || (name != "npm" && name != "yarn") {
		return "", false
	}
	if name == "yarn" && slices.ContainsFunc(m.ancestors(), func(dir string) bool { return len(glob(dir, ".yarnrc*")) > 0 }) {
		return "", false
	}
	content, _ := os.ReadFile(filepath.Join(m.root, "package.json"))
	var fields map[string]any
	if json.Unmarshal(bytes.TrimPrefix(content, []byte("\ufeff")), &fields) != nil || fields["workspaces"] != nil {
		return "", false
	}
	scripts, _ := fields["scripts"].(map[string]any)
	if slices.ContainsFunc(installScripts, func(script string) bool { return scripts[script] != nil }) {
		return "", false
	}
	maps.DeleteFunc(fields, func(field string, _ any) bool { return !slices.Contains(installFields, field) })
	if fields == nil {
		return "", false
	}
	fields["name"], fields["private"] = "program", true
	content, err := json.Marshal(fields)
	npmrc, _ := os.ReadFile(filepath.Join(m.root, ".npmrc"))
	return string(content), err == nil && !localPackage.Match(content) && !localSetting.Match(npmrc)
}

// linkShared fills node_modules with hard links to an install in the cache. A link to the whole folder would be
// quicker, but Node.js would see through it, and Pulumi could no longer pack modules into a function's code.
func (m nodeModules) linkShared(ctx context.Context, requirements string) error {
	version, versionErr := m.ask(ctx, m.command[0], "--version")
	npmrc, npmrcErr := readIfPresent(filepath.Join(m.root, ".npmrc"))
	ownLock, lockErr := readIfPresent(m.ownLock())
	if err := errors.Join(versionErr, npmrcErr, lockErr); err != nil {
		return err
	}
	variables := settings("NODE_ENV", "NPM_CONFIG_OMIT", "NPM_CONFIG_INCLUDE", "NPM_CONFIG_PRODUCTION", "NPM_CONFIG_IGNORE_SCRIPTS",
		"NPM_CONFIG_LEGACY_PEER_DEPS", "NPM_CONFIG_INSTALL_STRATEGY", "YARN_PRODUCTION", "YARN_IGNORE_SCRIPTS")
	r := recipe{tool: m.manager.Name(), inputs: []string{requirements, npmrc, version, variables}}
	r.fill = func(dir, lock string) (string, error) {
		m.announce("Installing dependencies with %s", r.tool)
		for name, content := range map[string]string{"package.json": requirements, ".npmrc": npmrc, m.lockFile(): lock} {
			if err := writeUnlessEmpty(filepath.Join(dir, name), content); err != nil {
				return "", err
			}
		}
		if err := m.runManager(ctx, dir, map[string][]string{"npm": {"--package-lock=true"}}[r.tool]...); err != nil {
			return "", err
		}
		resolved, err := readIfPresent(filepath.Join(dir, m.lockFile()))
		return resolved, errors.Join(err, os.MkdirAll(filepath.Join(dir, modulesFolder), 0o755))
	}
	dir, err := m.buildLocked(ctx, r, requirements, ownLock)
	if err != nil || (!m.missing && m.linkedTo() == filepath.Base(dir)) {
		return err
	}
	if err := m.replaceWithLinks(ctx, dir); err != nil {
		return fmt.Errorf("filling %s: %w", filepath.Join(m.root, modulesFolder), err)
	}
	return nil
}

// replaceWithLinks marks the folder first and last, so that an interrupted run leaves one that is ours and stale.
func (m nodeModules) replaceWithLinks(ctx context.Context, install string) error {
	from, to := filepath.Join(install, modulesFolder), filepath.Join(m.root, modulesFolder)
	const unfinished = "unfinished"
	if exists(m.mark()) {
		if err := os.WriteFile(m.mark(), []byte(unfinished), 0o644); err != nil {
			return err
		}
	}
	if err := errors.Join(os.RemoveAll(to), os.Mkdir(to, 0o755), os.WriteFile(m.mark(), []byte(unfinished), 0o644)); err != nil {
		return err
	}
	err := filepath.WalkDir(from, func(path string, entry fs.DirEntry, err error) error {
		target := to + strings.TrimPrefix(path, from)
		switch {
		case err != nil || ctx.Err() != nil || path == from:
			return errors.Join(err, ctx.Err())
		case entry.IsDir():
			return os.Mkdir(target, 0o755)
		case entry.Type() == fs.ModeSymlink:
			destination, err := os.Readlink(path)
			return errors.Join(err, os.Symlink(destination, target))
		// A package manager rewrites its own files at the top in place, and another file system takes no links.
		case filepath.Dir(path) == from || os.Link(path, target) != nil:
			return fsutil.CopyFile(target, path, nil)
		}
		return nil
	})
	if err != nil {
		return err
	}
	return os.WriteFile(m.mark(), []byte(filepath.Base(install)), 0o644)
}
