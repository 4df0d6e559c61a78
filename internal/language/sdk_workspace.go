package language

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime/debug"
	"sync"

	"github.com/pulumi/pulumi/pkg/v3/cmd/pulumi/packageworkspace"
	"github.com/pulumi/pulumi/pkg/v3/pluginstorage"
	"github.com/pulumi/pulumi/pkg/v3/resource/plugin"
	pkgworkspace "github.com/pulumi/pulumi/pkg/v3/workspace"
	"github.com/pulumi/pulumi/sdk/v3/go/common/util/fsutil"
	"github.com/pulumi/pulumi/sdk/v3/go/common/version"
	"github.com/pulumi/pulumi/sdk/v3/go/common/workspace"

	"github.com/stackyard-dev/stackyard/internal/activity"
	"github.com/stackyard-dev/stackyard/internal/cache"
)

// sdkWorkspace is the workspace of Pulumi's package installer. It generates each SDK once, in the cache, and gives
// projects their copies from there.
type sdkWorkspace struct {
	packageworkspace.Workspace
	plugins *plugin.Context
	builds  cache.Builds
	output  *syncBuffer
	pin     func(*workspace.Parameterization) error
	// placed has the folder of each SDK that a project was given.
	placed *sync.Map
}

func (l *Launchers) newSDKWorkspace(plugins *plugin.Context) sdkWorkspace {
	output := &syncBuffer{}
	return sdkWorkspace{
		Workspace: packageworkspace.New(pluginstorage.Instance, pkgworkspace.Instance, plugins, output, output, nil, packageworkspace.Options{}),
		plugins:   plugins, builds: l.builds, output: output, placed: &sync.Map{}, pin: func(*workspace.Parameterization) error { return nil },
	}
}

// GetRequiredPackages omits the providers that a source plugin depends on, so that they are found on first use, as a
// program's are. Pulumi's installer would download each one, even if it is on PATH, in the project or already
// installed.
func (w sdkWorkspace) GetRequiredPackages(
	ctx context.Context, dir string, project *workspace.PluginProject,
) ([]workspace.PackageDescriptor, []workspace.PackageSpec, error) {
	_, specs, err := w.Workspace.GetRequiredPackages(ctx, dir, project)
	return nil, specs, err
}

func (w sdkWorkspace) DownloadPlugin(ctx context.Context, wanted workspace.PluginDescriptor) (string, func(done bool) error, error) {
	defer activity.Begin("Downloading the plugin %s", wanted.Name)()
	return w.Workspace.DownloadPlugin(ctx, wanted)
}

// cachedSDK describes the SDK in a cache entry. It is stored there as sdkRecord.
type cachedSDK struct {
	workspace.LinkablePackageDescriptor
	// Digest covers the names and contents of the SDK's files.
	Digest string
}

const sdkRecord = "sdk.json"

// GenerateLocalSDK must be given a loadedPackage, which is what RunPackage returns.
func (w sdkWorkspace) GenerateLocalSDK(
	ctx context.Context, runtime *workspace.ProjectRuntimeInfo, projectDir string, provider plugin.Provider,
) (workspace.LinkablePackageDescriptor, error) {
	pkg, sdk := provider.(loadedPackage), cachedSDK{}
	defer activity.Begin("Generating the SDK of %s", pkg.name)()
	generator, err := w.generatorVersion(ctx, runtime.Name())
	if err != nil {
		return sdk.LinkablePackageDescriptor, err
	}
	key := "sdk-" + digest(runtime.Name(), generator, fmt.Sprint(pkg.version), fmt.Sprintf("%x", sha256.Sum256(pkg.schema)))
	dir, err := w.builds.Get(ctx, key, func(dir string) error { return w.generate(ctx, runtime, dir, pkg) })
	if err != nil {
		return sdk.LinkablePackageDescriptor, err
	}
	record, err := os.ReadFile(filepath.Join(dir, sdkRecord))
	if err = cmp.Or(err, json.Unmarshal(record, &sdk)); err == nil {
		err = w.pin(sdk.Descriptor.Parameterization)
	}
	if err == nil {
		err = w.placeSDK(ctx, filepath.Join(dir, sdk.Path), filepath.Join(projectDir, sdk.Path), sdk.Digest)
	}
	return sdk.LinkablePackageDescriptor, err
}

// generatorVersion identifies the code that generates a runtime's SDKs, for the cache key: our version, plus that of
// the official language plugin if the runtime uses one.
func (w sdkWorkspace) generatorVersion(ctx context.Context, runtime string) (string, error) {
	ours := version.Version
	if build, ok := debug.ReadBuildInfo(); ok {
		ours += " " + build.Main.Version
	}
	// Pulumi's generator has a clear error for a project with no runtime.
	if runtime == "" || Builtin(runtime) {
		return ours, nil
	}
	official, err := w.plugins.Host.LanguageRuntime(w.plugins, runtime)
	if err != nil {
		return "", err
	}
	info, err := official.GetPluginInfo(ctx)
	return fmt.Sprint(ours, " ", info.Version), err
}

// generate writes the SDK and its sdkRecord into the cache entry dir.
func (w sdkWorkspace) generate(ctx context.Context, runtime *workspace.ProjectRuntimeInfo, dir string, pkg loadedPackage) (err error) {
	source := pkg
	if runtime.Name() == YAML {
		if source, err = pkg.withoutMembers(); err != nil {
			return err
		}
	}
	var sdk cachedSDK
	if sdk.LinkablePackageDescriptor, err = w.Workspace.GenerateLocalSDK(ctx, runtime, dir, source); err != nil {
		return err
	}
	if runtime.Name() == YAML {
		w.shareWithLoader(ctx, pkg, sdk.Descriptor)
	}
	var parts []string
	generated := filepath.Join(dir, sdk.Path)
	err = filepath.WalkDir(generated, func(path string, _ fs.DirEntry, err error) error {
		parts = append(parts, path[len(generated):], digestFiles(path))
		return err
	})
	sdk.Digest = digest(parts...)
	record, encodeErr := json.Marshal(sdk)
	return errors.Join(err, encodeErr, os.WriteFile(filepath.Join(dir, sdkRecord), record, 0o600))
}

// placeSDK puts a cached SDK at target, unless target holds the user's own SDK or one with the same digest.
func (w sdkWorkspace) placeSDK(ctx context.Context, generated, target, sum string) error {
	w.placed.Store(target, true)
	marker := filepath.Join(target, sdkMarker)
	if stamp(marker).matches(sum) || (exists(target) && !exists(marker)) {
		return nil
	}
	return refillSDK(target, []byte(sum+"\n"), func() error {
		if w.builds.Home.Caches(target) {
			return hardLinkFiles(ctx, generated, target)
		}
		// Copy into the user's own folder, where an edit would change the cache through a hard link.
		return fsutil.CopyFile(target, generated, nil)
	})
}

// syncBuffer collects the output of concurrent installs.
type syncBuffer struct {
	mu     sync.Mutex
	buffer bytes.Buffer
}

func (b *syncBuffer) Write(data []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buffer.Write(data)
}
