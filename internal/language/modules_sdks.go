package language

import (
	"context"
	"errors"
	"os"
	"path/filepath"
)

// compiledFolder is where an SDK's install script puts its JavaScript.
const compiledFolder = "bin"

// registrySettings are the files that tell a package manager where to install from. It reads those of its own folder.
var registrySettings = []string{".npmrc", "bunfig.toml"}

// linkSDKs adds the generated SDKs to node_modules. Only npm can do so without an edit to package.json,
// and pnpm and Bun would not run the script that compiles a dependency.
func (m nodeModules) linkSDKs(ctx context.Context, packageDir string, sdks []string) error {
	for _, dir := range sdks {
		sdk, err := readNodeManifest(dir)
		if err != nil {
			return err
		}
		if err := m.buildSDK(ctx, dir); err != nil {
			return err
		}
		link := filepath.Join(packageDir, modulesFolder, sdk.Name)
		target, err := filepath.Rel(filepath.Dir(link), dir)
		if err := errors.Join(err, os.RemoveAll(link), os.MkdirAll(filepath.Dir(link), 0o755), os.Symlink(target, link)); err != nil {
			return err
		}
	}
	return nil
}

// buildSDK installs an SDK as a project of its own, whose script compiles it.
func (m nodeModules) buildSDK(ctx context.Context, dir string) error {
	// The script writes this file last.
	compiled := func() bool { return exists(dir, compiledFolder, "package.json") }
	if compiled() && exists(dir, modulesFolder, nodeSDK) {
		return nil
	}
	for _, name := range registrySettings {
		if link := filepath.Join(dir, name); exists(m.root, name) {
			if err := errors.Join(os.RemoveAll(link), os.Symlink(filepath.Join(m.root, name), link)); err != nil {
				return err
			}
			defer func() { _ = os.Remove(link) }()
		}
	}
	flags := map[string][]string{"pnpm": {"--ignore-workspace"}}[m.manager.Name()]
	if err := m.runManager(ctx, dir, flags...); err != nil || compiled() {
		return err
	}
	return errors.New("the generated SDK " + dir + " was not compiled: let " + m.manager.Name() + " run install scripts")
}

// removeCompiledSDKs removes what an install has added to the SDKs, which may be links into a shared install.
func (m nodeModules) removeCompiledSDKs() (err error) {
	for _, dir := range m.sdks {
		err = errors.Join(err, os.RemoveAll(filepath.Join(dir, compiledFolder)), os.RemoveAll(filepath.Join(dir, modulesFolder)))
	}
	return err
}
