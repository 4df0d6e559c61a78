package language

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pulumi/pulumi/pkg/v3/cmd/pulumi/packageinstallation"
	"github.com/pulumi/pulumi/pkg/v3/cmd/pulumi/packageresolution"
	"github.com/pulumi/pulumi/pkg/v3/registry"
	"github.com/pulumi/pulumi/pkg/v3/resource/plugin"
	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/env"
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
	if l.SkipInstall || len(specs)+len(l.removableSDKs(p)) == 0 {
		return nil
	}
	scratch, release, err := l.lockScratch(ctx, l.workFolderOf(p.Dir), "packages-"+digest(p.Dir))
	if err != nil {
		return err
	}
	defer release()
	if len(specs) == 0 {
		return removeSDKs(l.removableSDKs(p))
	}
	if specs, err = l.pinPackages(plugins, specs); err != nil {
		return err
	}
	// A parameter may be the path of a provider's binary, which can be replaced.
	var binaries []string
	for _, name := range slices.Sorted(maps.Keys(specs)) {
		binaries = append(binaries, describeFiles(p.Dir, specs[name].Parameters)...)
	}
	declared, err := json.Marshal(specs)
	if err != nil {
		return err
	}
	inputs := func() string {
		sdks := glob(p.Dir, program.SDKsFolder+"/*")
		return digest(append(slices.Concat(sdks, binaries), digestFiles(sdkMarkers(sdks)...), p.Project.Runtime.Name(), string(declared))...)
	}
	// A package in a folder, or that is a program, can change at any time.
	changeable := slices.ContainsFunc(slices.Collect(maps.Values(specs)), func(spec workspace.PackageSpec) bool {
		return isBuiltinPackage(spec) || plugin.IsLocalPluginPath(ctx, spec.Source)
	})
	done := stamp(filepath.Join(scratch, "receipt"))
	if !changeable && done.matches(inputs()) {
		return nil
	}
	if err := done.write(""); err != nil {
		return err
	}
	if err := l.installPackages(ctx, plugins, p, specs); err != nil {
		return err
	}
	// The install has pinned the packages that had no version.
	if specs, err = l.pinPackages(plugins, specs); err == nil {
		declared, err = json.Marshal(specs)
	}
	// The stamp matches only the SDKs as they are now, so that a deleted or partial one is generated again.
	return errors.Join(err, done.write(inputs()))
}

func (l *Launchers) installPackages(ctx context.Context, plugins *plugin.Context, p Packages, specs map[string]workspace.PackageSpec) error {
	space := l.newSDKWorkspace(plugins)
	space.pin = func(made *workspace.Parameterization) error { return l.pinGenerated(specs, made) }
	others := *p.Project
	others.Packages = map[string]workspace.PackageSpec{}
	for name, spec := range specs {
		if !isBuiltinPackage(spec) {
			others.Packages[name] = spec
		} else if err := space.generateBuiltinSDK(ctx, plugins, p, spec.Parameters); err != nil {
			return fmt.Errorf("package %s: %w", name, err)
		}
	}
	if _, err := packageinstallation.InstallProjectPlugins(ctx, &others, p.Dir, installOptions(), p.Registry, space); err != nil {
		return toolError(ctx, "installing the project's packages", firstCause(err), &space.output.buffer)
	}
	return removeSDKs(slices.DeleteFunc(l.removableSDKs(p), func(dir string) bool {
		_, isDeclared := space.placed.Load(dir)
		return isDeclared
	}))
}

// removableSDKs are the SDKs that we generated in a work folder. One that the project no longer declares must go, or an
// upgraded stack could use a package that a new stack lacks. Other runtimes report packages that the project does not declare.
func (l *Launchers) removableSDKs(p Packages) []string {
	work := l.workFolderOf(p.Dir)
	if work.Dir == "" || installFuncs[p.Project.Runtime.Name()] == nil {
		return nil
	}
	return slices.DeleteFunc(generatedSDKs(p.Dir), func(dir string) bool {
		relative, _ := filepath.Rel(work.Dir, dir)
		return exists(work.Source, relative)
	})
}

func removeSDKs(dirs []string) (err error) {
	for _, dir := range dirs {
		// The marker goes last, so that an interrupted removal leaves nothing that passes for the user's own SDK.
		err = errors.Join(err, refillSDK(dir, nil, func() error { return nil }), os.RemoveAll(dir))
	}
	return err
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
	// These runtimes report no packages, and asking an official plugin costs a build.
	if name := p.Project.Runtime.Name(); l.SkipInstall || installFuncs[name] != nil || name == "java" || name == "dotnet" {
		return nil
	}
	_, release, err := l.lockScratch(ctx, l.workFolderOf(p.Dir), "packages-"+digest(p.Dir))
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
	// A reported source may be the name of an entry in the project's `packages:`.
	for key, spec := range named {
		if declared, ok := p.Project.GetPackageSpecs()[spec.Source]; ok {
			named[key] = declared
		}
	}
	return l.installPackages(ctx, plugins, p, named)
}

func isBuiltinPackage(spec workspace.PackageSpec) bool {
	name, _, _ := strings.Cut(spec.Source, "@")
	return name == BuiltinPackage
}

// generateBuiltinSDK generates the SDK of a package of the built-in provider, which Pulumi's installer would try to download.
func (w sdkWorkspace) generateBuiltinSDK(ctx context.Context, plugins *plugin.Context, p Packages, args []string) error {
	provider, err := plugins.Host.Provider(plugins, workspace.PluginDescriptor{Kind: apitype.ResourcePlugin, Name: BuiltinPackage}, env.Global())
	if err != nil {
		return err
	}
	if len(args) > 0 {
		if _, err := provider.Parameterize(ctx, plugin.ParameterizeRequest{Parameters: &plugin.ParameterizeArgs{Args: args}}); err != nil {
			return err
		}
	}
	pkg, err := loadPackage(ctx, BuiltinPackage, provider, plugin.GetSchemaRequest{})
	if err == nil {
		_, err = w.GenerateLocalSDK(ctx, &p.Project.Runtime, p.Dir, pkg)
	}
	return err
}
