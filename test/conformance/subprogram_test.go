package conformance

import (
	"context"
	"maps"
	"path/filepath"
	"reflect"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/blang/semver"
	"github.com/pulumi/pulumi/pkg/v3/codegen/schema"
	"github.com/pulumi/pulumi/pkg/v3/resource/deploy"
	"github.com/pulumi/pulumi/pkg/v3/resource/plugin"
	"github.com/pulumi/pulumi/pkg/v3/testing/pulumi-test-language/providers"
	"github.com/pulumi/pulumi/pkg/v3/testing/pulumi-test-language/tests"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource/config"
	pulumirpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"github.com/samber/lo"
	"github.com/stretchr/testify/require"

	"github.com/stackyard-dev/stackyard/internal/checkout"
	"github.com/stackyard-dev/stackyard/internal/component"
	"github.com/stackyard-dev/stackyard/internal/provider"
	"github.com/stackyard-dev/stackyard/internal/source/sourcetest"
	"github.com/stackyard-dev/stackyard/internal/testkit"
)

// asSubProgram repeats the test's runs with a caller in the program's place. The suite's assertions count resources
// and name URNs, so they give way to the comparison with the run alone.
func (tr *trial) asSubProgram(t *testing.T) ([]outcome, error) {
	require.NoError(t, tr.restore())
	callers := &callerHost{host: host{trial: tr}, root: filepath.Join(tr.dir, "caller")}
	// The suite wants its own language in the project. Sub-programs are told of Go, whose SDK loses no secrets as YAML does.
	sourcetest.WriteFiles(t, tr.dir, testkit.Files{
		"project/Pulumi.yaml": "name: " + tr.name + "\nruntime: " + tr.kit.runtime,
		"caller/Pulumi.yaml":  "name: " + tr.name + "\nruntime: go",
	})

	test := tests.LanguageTests[tr.name]
	test.SkipEnsurePluginsValidation = true
	test.Providers = lo.Map(test.Providers, func(load func() plugin.Provider, _ int) func() plugin.Provider {
		return func() plugin.Provider { return adopt(load(), &callers.manager) }
	})
	test.Providers = append(test.Providers, func() plugin.Provider { return ownProvider{manager: &callers.manager} })
	test.Runs = slices.Clone(test.Runs)
	for i := range test.Runs {
		run := &test.Runs[i]
		run.AssertPreview, run.Assert = func(*tests.L, tests.AssertPreviewArgs) {}, func(*tests.L, tests.AssertArgs) {}
		run.UpdateOptions.Targets = withComponent(run.UpdateOptions.Targets)
		// The program's config can reach it only through the component. Policy packs read the stack's.
		if run.Config = maps.Clone(run.Config); run.PolicyPacks == nil {
			maps.DeleteFunc(run.Config, func(key config.Key, _ config.Value) bool { return !isEngines(key) })
		}
	}
	record := &recorder{test: test, nested: true}
	callers.record = record
	project := slices.Repeat([]string{filepath.Join(tr.dir, "project")}, len(test.Runs))
	err := tr.run(t, "sub-program", record.watch(tr), project, func(engineAddress string) string {
		callers.engineAddress = engineAddress
		return serveHost(t, callers)
	})
	return record.outcomes, err
}

// isEngines reports whether a key is a setting of the engine, which counts only in the root.
func isEngines(key config.Key) bool { return key.Namespace() == "pulumi" }

// withComponent adds the component and its scope to an update's targets, if it has any.
func withComponent(targets deploy.UrnTargets) deploy.UrnTargets {
	if !targets.IsConstrained() {
		return targets
	}
	patterns := []string{"**::" + component.ProgramType + "::" + instanceName, "**::" + scopeType + "::*"}
	// No method gives the patterns.
	for _, pattern := range reflect.ValueOf(targets).FieldByName("globs").MapKeys() {
		patterns = append(patterns, pattern.String())
	}
	return deploy.NewUrnTargets(patterns)
}

// callerHost is the language host of the caller. It launches only plugins itself.
type callerHost struct {
	host
	root string
	// manager belongs to the preview or update that is under way.
	manager atomic.Pointer[component.Manager]
}

func (h *callerHost) InstallDependencies(request *pulumirpc.InstallDependenciesRequest, stream pulumirpc.LanguageRuntime_InstallDependenciesServer) error {
	if request.IsPlugin {
		return h.host.InstallDependencies(request, stream)
	}
	return nil
}

// GetRequiredPackages lists none, since a caller does not know its sub-program's providers.
func (*callerHost) GetRequiredPackages(context.Context, *pulumirpc.GetRequiredPackagesRequest) (*pulumirpc.GetRequiredPackagesResponse, error) {
	return &pulumirpc.GetRequiredPackagesResponse{}, nil
}

func (h *callerHost) Run(ctx context.Context, request *pulumirpc.RunRequest) (*pulumirpc.RunResponse, error) {
	plugins, err := plugin.NewContextWithRoot(ctx, h.sink(), h.sink(), suiteHost{engine: h.engineAddress, loader: request.LoaderTarget},
		request.Pwd, request.Info.RootDirectory, nil, false, nil, nil, nil, nil, nil)
	if err != nil {
		return nil, err
	}
	defer func() { _ = plugins.Close() }()
	ref, err := checkout.ParseHere(h.root)
	if err != nil {
		return nil, err
	}
	root, err := checkout.Open(ctx, h.home, checkout.Request{Ref: ref})
	if err != nil {
		return nil, err
	}
	setup := component.Setup{Launchers: h.launchers, Plugins: plugins, Embedded: true, Resolver: &component.Resolver{
		Home: h.home, Ledger: &component.MemoryLedger{}, Holds: &h.holds, Launchers: h.launchers,
		Root: func() (*checkout.Checkout, error) { return root, nil },
	}}
	manager := component.NewManager(setup)
	defer func() { _ = manager.Close() }()
	h.manager.Store(manager)
	i, _ := h.record.current()
	return runAsRoot(ctx, setup, caller{source: h.programs[i], config: tests.LanguageTests[h.name].Runs[i].Config}, request)
}

// adopted constructs its components through the sub-program's proxy, as a provider behind our plugin host does.
type adopted struct {
	plugin.Provider
	manager *atomic.Pointer[component.Manager]
}

func adopt(loaded plugin.Provider, manager *atomic.Pointer[component.Manager]) plugin.Provider {
	// A wrapper would hide such a server, and none of them has components.
	if _, hasServer := loaded.(providers.ProviderWithCustomServer); hasServer {
		return loaded
	}
	return adopted{loaded, manager}
}

func (p adopted) Construct(ctx context.Context, request plugin.ConstructRequest) (plugin.ConstructResponse, error) {
	p.manager.Load().Resolver.ApplyScope(component.ScopeOf(request.Parent), &request.Info)
	return p.Provider.Construct(ctx, request)
}

// ownProvider is the stackyard provider, as the suite takes one.
type ownProvider struct {
	plugin.Provider
	manager *atomic.Pointer[component.Manager]
}

func (p ownProvider) NewProviderServer() pulumirpc.ResourceProviderServer {
	return &provider.Server{Programs: func() (*component.Manager, error) { return p.manager.Load(), nil }}
}

func (ownProvider) GetPluginInfo(context.Context) (plugin.PluginInfo, error) {
	return plugin.PluginInfo{Version: new(semver.MustParse(provider.Version))}, nil
}

func (p ownProvider) GetSchema(ctx context.Context, _ plugin.GetSchemaRequest) (plugin.GetSchemaResponse, error) {
	response, err := p.NewProviderServer().GetSchema(ctx, &pulumirpc.GetSchemaRequest{})
	return plugin.GetSchemaResponse{Schema: []byte(response.GetSchema())}, err
}

// suiteHost leads a sub-program to the suite's engine and schemas, since the suite keeps its own plugin host to itself.
type suiteHost struct {
	plugin.Host
	engine, loader string
}

func (h suiteHost) ServerAddr() string { return h.engine }

func (h suiteHost) Loader(plugins *plugin.Context) (*plugin.GrpcServer, error) {
	client, err := schema.NewLoaderClient(h.loader)
	if err != nil {
		return nil, err
	}
	server, err := plugin.NewServer(plugins, schema.LoaderRegistration(schema.NewLoaderServer(client)))
	if err == nil {
		context.AfterFunc(plugins.Base(), func() { _, _ = server.Close(), client.Close() })
	}
	return server, err
}

func (suiteHost) Mapper(*plugin.Context) (*plugin.GrpcServer, error)   { return nil, nil }
func (suiteHost) Resolver(*plugin.Context) (*plugin.GrpcServer, error) { return nil, nil }
func (suiteHost) ReleaseContext(*plugin.Context) error                 { return nil }
