package conformance

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"sync"

	"github.com/pulumi/pulumi/pkg/v3/codegen/pcl"
	"github.com/pulumi/pulumi/pkg/v3/codegen/schema"
	"github.com/pulumi/pulumi/pkg/v3/resource/plugin"
	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource/config"
	"github.com/pulumi/pulumi/sdk/v3/go/common/util/rpcutil"
	"github.com/pulumi/pulumi/sdk/v3/go/common/workspace"
	pulumirpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"github.com/samber/lo"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/stackyard-dev/stackyard/internal/component"
	"github.com/stackyard-dev/stackyard/internal/language"
)

// host serves our launcher as the language plugin that the suite expects.
type host struct {
	pulumirpc.UnimplementedLanguageRuntimeServer
	*trial
	record        *recorder
	engineAddress string
	artifacts     []string
}

// launcher must be closed.
func (h *host) launcher() plugin.LanguageRuntime {
	return h.launchers.Runtime(h.kit.runtime, h.engineAddress, h.sink())
}

func (*host) GetPluginInfo(context.Context, *emptypb.Empty) (*pulumirpc.PluginInfo, error) {
	return &pulumirpc.PluginInfo{}, nil
}

func (h *host) GeneratePackage(ctx context.Context, request *pulumirpc.GeneratePackageRequest) (*pulumirpc.GeneratePackageResponse, error) {
	launcher := h.launcher()
	_, err := launcher.GeneratePackage(ctx, request.Directory, request.Schema, nil, request.LoaderTarget, request.LocalDependencies, request.Local)
	return &pulumirpc.GeneratePackageResponse{}, errors.Join(err, launcher.Close())
}

func (h *host) Pack(_ context.Context, request *pulumirpc.PackRequest) (*pulumirpc.PackResponse, error) {
	artifact, err := h.kit.pack(request.PackageDirectory, h.artifacts)
	h.artifacts = append(h.artifacts, artifact)
	return &pulumirpc.PackResponse{ArtifactPath: artifact}, err
}

func (h *host) GenerateProject(_ context.Context, request *pulumirpc.GenerateProjectRequest) (*pulumirpc.GenerateProjectResponse, error) {
	var project workspace.Project
	if err := json.Unmarshal([]byte(request.Project), &project); err != nil {
		return nil, err
	}
	loader, err := schema.NewLoaderClient(request.LoaderTarget)
	if err != nil {
		return nil, err
	}
	defer func() { _ = loader.Close() }()
	// The official plugins bind a program this way.
	var options []pcl.BindOption
	if h.kit.runtime != language.YAML {
		options = append(options, pcl.PreferOutputVersionedInvokes)
	}
	program, diags, err := pcl.BindDirectory(request.SourceDirectory, schema.NewCachedLoader(loader), options...)
	if err != nil || diags.HasErrors() {
		return nil, errors.Join(err, diags)
	}
	// Pulumi's generators panic at some of what they lack.
	if cause, ok := lo.TryWithErrorValue(func() error {
		return h.kit.generate(request.TargetDirectory, project, program, request.LocalDependencies)
	}); !ok {
		return nil, fmt.Errorf("%s: %v", generatorFailed, cause)
	}
	return &pulumirpc.GenerateProjectResponse{}, nil
}

// Link has nothing to do, since the kit supplies a plugin with Pulumi's SDK.
func (*host) Link(context.Context, *pulumirpc.LinkRequest) (*pulumirpc.LinkResponse, error) {
	return &pulumirpc.LinkResponse{}, nil
}

func (h *host) InstallDependencies(request *pulumirpc.InstallDependenciesRequest, stream pulumirpc.LanguageRuntime_InstallDependenciesServer) error {
	info := request.Info
	if request.IsPlugin {
		// The suite leaves out a plugin's runtime options here, so the launcher installs it when it starts.
		return h.kit.supply(info.RootDirectory, info.ProgramDirectory, nil)
	}
	if err := errors.Join(h.kit.supply(info.RootDirectory, info.ProgramDirectory, h.artifacts), h.keep(info.RootDirectory)); err != nil {
		return err
	}
	launcher := h.launcher()
	_, _, _, err := launcher.InstallDependencies(stream.Context(), plugin.InstallDependenciesRequest{Info: programInfo(info)})
	return errors.Join(err, launcher.Close())
}

// GetProgramDependencies serves `pulumi about`, which we do not have. The suite insists on it, so it gets its own SDKs back.
func (h *host) GetProgramDependencies(context.Context, *pulumirpc.GetProgramDependenciesRequest) (*pulumirpc.GetProgramDependenciesResponse, error) {
	return &pulumirpc.GetProgramDependenciesResponse{
		Dependencies: lo.Map(h.artifacts, func(path string, _ int) *pulumirpc.DependencyInfo { return &pulumirpc.DependencyInfo{Name: path} }),
	}, nil
}

func (h *host) GetRequiredPackages(ctx context.Context, request *pulumirpc.GetRequiredPackagesRequest) (*pulumirpc.GetRequiredPackagesResponse, error) {
	launcher := h.launcher()
	packages, _, err := launcher.GetRequiredPackages(ctx, programInfo(request.Info))
	response := &pulumirpc.GetRequiredPackagesResponse{}
	for _, pkg := range packages {
		dependency := &pulumirpc.PackageDependency{
			Name: pkg.Name, Kind: string(pkg.Kind), Server: pkg.PluginDownloadURL, Checksums: pkg.Checksums,
			Parameterization: parameters(pkg.Parameterization), Extension: parameters(pkg.ExtensionParameterization),
		}
		if pkg.Version != nil {
			dependency.Version = pkg.Version.String()
		}
		response.Packages = append(response.Packages, dependency)
	}
	return response, errors.Join(err, launcher.Close())
}

func (h *host) Run(ctx context.Context, request *pulumirpc.RunRequest) (*pulumirpc.RunResponse, error) {
	launcher := h.launcher()
	defer func() { _ = launcher.Close() }()
	return runAsRoot(ctx, component.Setup{Launchers: h.launchers, Resolver: &component.Resolver{}, Embedded: true}, launcher, request)
}

// runAsRoot puts a program behind the monitor proxy that every stack's own program has.
func runAsRoot(ctx context.Context, setup component.Setup, runtime plugin.LanguageRuntime, request *pulumirpc.RunRequest) (*pulumirpc.RunResponse, error) {
	ctx, cancel := context.WithTimeout(ctx, *patience)
	defer cancel()
	message, reported, err := setup.Root(runtime).Run(ctx, plugin.RunInfo{
		Info: programInfo(request.Info), Pwd: request.Pwd, Args: request.Args,
		MonitorAddress: request.MonitorAddress, LoaderAddress: request.LoaderTarget, MapperAddress: request.MapperTarget,
		Organization: request.Organization, Project: request.Project, Stack: request.Stack, DryRun: request.DryRun, Parallel: request.Parallel,
		Config:           lo.MapKeys(request.Config, func(_, key string) config.Key { return config.MustParseKey(key) }),
		ConfigSecretKeys: lo.Map(request.ConfigSecretKeys, func(key string, _ int) config.Key { return config.MustParseKey(key) }),
	})
	return &pulumirpc.RunResponse{Error: message, Bail: reported}, cmp.Or(ctx.Err(), err)
}

func (h *host) RunPlugin(request *pulumirpc.RunPluginRequest, stream pulumirpc.LanguageRuntime_RunPluginServer) error {
	if request.Kind == string(apitype.AnalyzerPlugin) {
		variables, err := h.policyVariables()
		if err != nil {
			return err
		}
		request.Env = append(request.Env, variables...)
	}
	launcher := h.launcher()
	defer func() { _ = launcher.Close() }()
	stdout, stderr, exit, err := launcher.RunPlugin(stream.Context(), plugin.RunPluginInfo{
		Info: programInfo(request.Info), WorkingDirectory: request.Pwd, Args: request.Args, Env: request.Env,
		Kind: request.Kind, LoaderAddress: request.LoaderTarget,
	})
	if err != nil {
		return err
	}
	closer, toStdout, toStderr, err := rpcutil.MakeRunPluginStreams(stream, false)
	if err != nil {
		return err
	}
	var copying sync.WaitGroup
	for to, from := range map[io.Writer]io.Reader{toStdout: stdout, toStderr: stderr} {
		copying.Go(func() {
			// The plugin cannot end while its output waits for a reader, even if the engine has hung up.
			_, _ = io.Copy(to, from)
			_, _ = io.Copy(io.Discard, from)
		})
	}
	copying.Wait()
	code, err := exit.Result(stream.Context())
	if err := errors.Join(err, closer.Close()); err != nil {
		return err
	}
	return stream.Send(&pulumirpc.RunPluginResponse{Output: &pulumirpc.RunPluginResponse_Exitcode{Exitcode: code}})
}

func programInfo(info *pulumirpc.ProgramInfo) plugin.ProgramInfo {
	return plugin.NewProgramInfo(info.RootDirectory, info.ProgramDirectory, info.EntryPoint, info.Options.AsMap())
}

func parameters(given *workspace.Parameterization) *pulumirpc.PackageParameterization {
	if given == nil {
		return nil
	}
	return &pulumirpc.PackageParameterization{Name: given.Name, Version: given.Version.String(), Value: given.Value}
}
