package language

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"

	"github.com/samber/lo"

	"github.com/stackyard-dev/stackyard/internal/activity"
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
	sdks, inside := m.sdksFrom(m.root)
	if !m.isManaged() || m.root != m.packageDir || !inside || exists(m.root, "binding.gyp") || (name != "npm" && name != "yarn") {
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
	return string(content), err == nil && !localPackage.Match(sdks.hide(content)) && !localSetting.Match(npmrc)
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
	sdks, _ := m.sdksFrom(m.root)
	r := recipe{tool: m.manager.Name(), inputs: []string{requirements, npmrc, version, variables, sdks.key(m.root)}}
	r.fill = func(dir, lock string) (string, error) {
		m.announce("Installing dependencies with %s", r.tool)
		for name, content := range map[string]string{"package.json": requirements, ".npmrc": npmrc, m.lockFile(): lock} {
			if err := writeUnlessEmpty(filepath.Join(dir, name), content); err != nil {
				return "", err
			}
		}
		if err := m.installIn(ctx, dir, sdks); err != nil {
			return "", err
		}
		resolved, err := readIfPresent(filepath.Join(dir, m.lockFile()))
		return resolved, errors.Join(err, os.MkdirAll(filepath.Join(dir, modulesFolder), 0o755))
	}
	// The pin of a program with SDKs has the same key whether or not its install is shared.
	pinnedBy := lo.Ternary(len(sdks) > 0, m.manifestDigest(), requirements)
	dir, err := m.buildLocked(ctx, r, pinnedBy, ownLock)
	compiled := lo.EveryBy(m.sdks, func(sdk string) bool { return exists(sdk, compiledFolder) })
	if err != nil || (!m.missing && compiled && m.linkedTo() == filepath.Base(dir)) {
		return err
	}
	if err := m.replaceWithLinks(ctx, dir, sdks); err != nil {
		return fmt.Errorf("filling %s: %w", filepath.Join(m.root, modulesFolder), err)
	}
	return nil
}

// installIn installs the package.json in a cache entry, with the program's generated SDKs.
func (m nodeModules) installIn(ctx context.Context, dir string, sdks sdkPaths) error {
	if err := errors.Join(m.removeCompiledSDKs(), sdks.link(ctx, m.root, dir)); err != nil {
		return err
	}
	if m.manager.Name() == "npm" {
		return m.runManager(ctx, dir, append([]string{"--package-lock=true"}, inDir(dir, sdks...)...)...)
	}
	if err := m.runManager(ctx, dir); err != nil {
		return err
	}
	return m.linkSDKs(ctx, dir, inDir(dir, sdks...))
}

// replaceWithLinks marks the folder first and last, so that an interrupted run leaves one that is ours and stale.
func (m nodeModules) replaceWithLinks(ctx context.Context, install string, sdks sdkPaths) error {
	defer activity.Begin("Filling node_modules from the cache")()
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
	if err := errors.Join(linkFiles(ctx, from, to), sdks.link(ctx, install, m.root)); err != nil {
		return err
	}
	return os.WriteFile(m.mark(), []byte(filepath.Base(install)), 0o644)
}
