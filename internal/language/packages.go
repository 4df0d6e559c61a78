package language

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/pulumi/pulumi/pkg/v3/cmd/pulumi/packageinstallation"
	"github.com/pulumi/pulumi/pkg/v3/cmd/pulumi/packageresolution"
	"github.com/pulumi/pulumi/pkg/v3/cmd/pulumi/packageworkspace"
	"github.com/pulumi/pulumi/pkg/v3/pluginstorage"
	"github.com/pulumi/pulumi/pkg/v3/registry"
	"github.com/pulumi/pulumi/pkg/v3/resource/plugin"
	pkgworkspace "github.com/pulumi/pulumi/pkg/v3/workspace"
	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/env"
	"github.com/pulumi/pulumi/sdk/v3/go/common/util/fsutil"
	"github.com/pulumi/pulumi/sdk/v3/go/common/workspace"

	"github.com/stackyard-dev/stackyard/internal/program"
)

// Packages is a project whose `packages:` need their plugins and SDKs.
type Packages struct {
	Project  *workspace.Project
	Dir      string
	Registry registry.Registry
}

// InstallPackages does what `pulumi install` does for `packages:`, but never replaces an SDK that the user put in sdks/.
func (l *Launchers) InstallPackages(ctx context.Context, plugins *plugin.Context, p Packages) error {
	specs := p.Project.GetPackageSpecs()
	if len(specs) == 0 || l.SkipInstall {
		return nil
	}
	scratch, release, err := l.lockScratch(ctx, l.copyAround(p.Dir), "packages-"+digest(p.Dir))
	if err != nil {
		return err
	}
	defer release()
	if specs, err = l.pinPackages(plugins, specs); err != nil {
		return err
	}
	declared, err := json.Marshal(specs)
	if err != nil {
		return err
	}
	inputs := func() string {
		return digest(append(glob(p.Dir, program.SDKsFolder+"/*"), p.Project.Runtime.Name(), string(declared))...)
	}
	// A package in a folder, or that is a program, can change at any time.
	changeable := slices.ContainsFunc(slices.Collect(maps.Values(specs)), func(spec workspace.PackageSpec) bool {
		return isOwn(spec) || plugin.IsLocalPluginPath(ctx, spec.Source)
	})
	done := receipt(filepath.Join(scratch, "receipt"))
	if !changeable && done.covers(inputs()) {
		return nil
	}
	return done.record(inputs, func() error {
		if err := l.installPackages(ctx, plugins, p, specs, scratch); err != nil {
			return err
		}
		// What had no version has one now.
		if specs, err = l.pinPackages(plugins, specs); err == nil {
			declared, err = json.Marshal(specs)
		}
		return err
	})
}

func (l *Launchers) installPackages(ctx context.Context, plugins *plugin.Context, p Packages, specs map[string]workspace.PackageSpec, scratch string) error {
	if err := os.MkdirAll(scratch, 0o700); err != nil {
		return err
	}
	space := newSDKWorkspace(plugins, scratch)
	space.pin = func(made *workspace.Parameterization) error { return l.pinGenerated(specs, made) }
	others := *p.Project
	others.Packages = map[string]workspace.PackageSpec{}
	for name, spec := range specs {
		if !isOwn(spec) {
			others.Packages[name] = spec
		} else if err := space.generateOwn(ctx, plugins, p, spec.Parameters); err != nil {
			return fmt.Errorf("package %s: %w", name, err)
		}
	}
	_, err := packageinstallation.InstallProjectPlugins(ctx, &others, p.Dir, installOptions(), p.Registry, space)
	return failure(ctx, "installing the project's packages", firstCause(err), &space.output.buffer)
}

// firstCause drops the cancellation that Pulumi's installer joins to the error of a step.
func firstCause(err error) error {
	if joined, ok := err.(interface{ Unwrap() []error }); ok && errors.Is(err, context.Canceled) {
		return joined.Unwrap()[0]
	}
	return err
}

func installOptions() packageinstallation.Options {
	return packageinstallation.Options{Options: packageresolution.Options{
		ResolveWithRegistry:                        !env.DisableRegistryResolve.Value(),
		ResolveVersionWithLocalWorkspace:           true,
		AllowNonInvertableLocalWorkspaceResolution: true,
	}}
}

// InstallReported installs the packages that a runtime finds in the program itself, as HCL does. It comes after Install.
func (l *Launchers) InstallReported(
	ctx context.Context, plugins *plugin.Context, p Packages, host plugin.LanguageRuntime, info plugin.ProgramInfo,
) error {
	// These report none, and asking an official one costs a build.
	if name := p.Project.Runtime.Name(); l.SkipInstall || installers[name] != nil || name == "java" || name == "dotnet" {
		return nil
	}
	scratch, release, err := l.lockScratch(ctx, l.copyAround(p.Dir), "packages-"+digest(p.Dir))
	if err != nil {
		return err
	}
	defer release()
	_, specs, err := host.GetRequiredPackages(ctx, info)
	if err != nil || len(specs) == 0 {
		return err
	}
	named := map[string]workspace.PackageSpec{}
	for i, spec := range specs {
		named[fmt.Sprint("reported ", i)] = spec
	}
	if named, err = l.pinPackages(plugins, named); err != nil {
		return err
	}
	// A reported source may be the name of one of the project's own.
	for key, spec := range named {
		if declared, ok := p.Project.GetPackageSpecs()[spec.Source]; ok {
			named[key] = declared
		}
	}
	return l.installPackages(ctx, plugins, p, named, scratch)
}

func isOwn(spec workspace.PackageSpec) bool {
	name, _, _ := strings.Cut(spec.Source, "@")
	return name == OwnPackage
}

// generateOwn serves a package of the built-in provider, which Pulumi's installer would try to download.
func (w sdkWorkspace) generateOwn(ctx context.Context, plugins *plugin.Context, p Packages, args []string) error {
	provider, err := plugins.Host.Provider(plugins, workspace.PluginDescriptor{Kind: apitype.ResourcePlugin, Name: OwnPackage}, env.Global())
	if err != nil {
		return err
	}
	if len(args) > 0 {
		if _, err := provider.Parameterize(ctx, plugin.ParameterizeRequest{Parameters: &plugin.ParameterizeArgs{Args: args}}); err != nil {
			return err
		}
	}
	_, err = w.GenerateLocalSDK(ctx, &p.Project.Runtime, p.Dir, provider)
	return err
}

// sdkWorkspace generates each SDK aside, and then decides whether the project should get it.
type sdkWorkspace struct {
	packageworkspace.Workspace
	// scratch is empty to use the temporary folder.
	scratch string
	output  *sharedBuffer
	pin     func(*workspace.Parameterization) error
}

func newSDKWorkspace(plugins *plugin.Context, scratch string) sdkWorkspace {
	output := &sharedBuffer{}
	return sdkWorkspace{
		Workspace: packageworkspace.New(pluginstorage.Instance, pkgworkspace.Instance, plugins, output, output, nil, packageworkspace.Options{}),
		scratch:   scratch, output: output, pin: func(*workspace.Parameterization) error { return nil },
	}
}

// GetRequiredPackages leaves the providers of a plugin from source to be found when they are first used, as a program's are.
// Pulumi's installer would download each, even one that is on PATH, in the project or installed at some version.
func (w sdkWorkspace) GetRequiredPackages(
	ctx context.Context, dir string, project *workspace.PluginProject,
) ([]workspace.PackageDescriptor, []workspace.PackageSpec, error) {
	_, specs, err := w.Workspace.GetRequiredPackages(ctx, dir, project)
	return nil, specs, err
}

func (w sdkWorkspace) GenerateLocalSDK(
	ctx context.Context, runtime *workspace.ProjectRuntimeInfo, projectDir string, provider plugin.Provider,
) (workspace.LinkablePackageDescriptor, error) {
	aside, err := os.MkdirTemp(w.scratch, "sdk")
	if err != nil {
		return workspace.LinkablePackageDescriptor{}, err
	}
	defer func() { _ = os.RemoveAll(aside) }()
	sdk, err := w.Workspace.GenerateLocalSDK(ctx, runtime, aside, provider)
	if err = cmp.Or(err, w.pin(sdk.Descriptor.Parameterization)); err != nil {
		return sdk, err
	}
	return sdk, adoptSDK(filepath.Join(aside, sdk.Path), filepath.Join(projectDir, sdk.Path))
}

// adoptSDK copies a generated SDK to target, unless the user's own or an equal one is there.
func adoptSDK(generated, target string) error {
	var parts []string
	err := filepath.WalkDir(generated, func(path string, _ fs.DirEntry, err error) error {
		parts = append(parts, path[len(generated):], digestFiles(path))
		return err
	})
	if err != nil {
		return err
	}
	mark, sum := filepath.Join(target, sdkMark), digest(parts...)
	if receipt(mark).covers(sum) || (exists(target) && !exists(mark)) {
		return nil
	}
	if err := os.RemoveAll(target); err != nil {
		return err
	}
	err = receipt(mark).record(func() string { return sum }, func() error { return fsutil.CopyFile(target, generated, nil) })
	if err != nil {
		return fmt.Errorf("writing the SDK %s: %w", target, errors.Join(err, os.RemoveAll(target)))
	}
	return nil
}

// sharedBuffer collects the output of concurrent installs.
type sharedBuffer struct {
	mu     sync.Mutex
	buffer bytes.Buffer
}

func (b *sharedBuffer) Write(data []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buffer.Write(data)
}
