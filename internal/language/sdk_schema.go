package language

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/blang/semver"
	"github.com/pulumi/pulumi/pkg/v3/codegen/schema"
	"github.com/pulumi/pulumi/pkg/v3/resource/plugin"
	"github.com/pulumi/pulumi/sdk/v3/go/common/env"
	"github.com/pulumi/pulumi/sdk/v3/go/common/workspace"

	"github.com/stackyard-dev/stackyard/internal/activity"
)

// terraformPlugin is Pulumi's plugin that runs Terraform's providers.
const terraformPlugin = "pulumi-resource-terraform-provider"

// loadedPackage stands in for a provider whose schema has been read. It answers only what Pulumi's SDK generator and
// schema loader ask.
type loadedPackage struct {
	plugin.Provider
	name    string
	version *semver.Version
	schema  []byte
	// bridged names the Terraform provider that the package wraps. It is nil for any other package.
	bridged *plugin.ParameterizeResponse
}

func (p loadedPackage) GetSchema(context.Context, plugin.GetSchemaRequest) (plugin.GetSchemaResponse, error) {
	return plugin.GetSchemaResponse{Schema: p.schema}, nil
}

func (p loadedPackage) GetPluginInfo(context.Context) (plugin.PluginInfo, error) {
	return plugin.PluginInfo{Version: p.version}, nil
}

func (p loadedPackage) Parameterize(context.Context, plugin.ParameterizeRequest) (plugin.ParameterizeResponse, error) {
	return *p.bridged, nil
}

// withoutMembers keeps only what names the package. YAML's SDK needs no more, and checking the rest takes minutes for AWS.
func (p loadedPackage) withoutMembers() (_ loadedPackage, err error) {
	var fields map[string]json.RawMessage
	if err := json.Unmarshal(p.schema, &fields); err != nil {
		return p, fmt.Errorf("the schema of %s is not valid: %w", p.name, err)
	}
	for _, member := range []string{"resources", "functions", "types", "provider", "config"} {
		delete(fields, member)
	}
	p.schema, err = json.Marshal(fields)
	return p, err
}

func loadPackage(ctx context.Context, name string, provider plugin.Provider, request plugin.GetSchemaRequest) (loadedPackage, error) {
	defer activity.Begin("Loading the schema of %s", name)()
	response, err := provider.GetSchema(ctx, request)
	// The plugin's version matters only for a schema that has none.
	info, _ := provider.GetPluginInfo(ctx)
	return loadedPackage{name: name, version: info.Version, schema: response.Schema}, err
}

// RunPackage starts a package's provider and reads its schema. The result is a loadedPackage.
func (w sdkWorkspace) RunPackage(
	ctx context.Context, rootDir, pluginPath string, parameters plugin.ParameterizeParameters, spec workspace.PackageSpec,
) (plugin.Provider, error) {
	if filepath.Base(pluginPath) == terraformPlugin && parameters != nil && !parameters.Empty() {
		return w.loadBridged(ctx, rootDir, pluginPath, parameters, spec)
	}
	name := strings.TrimPrefix(filepath.Base(pluginPath), "pulumi-resource-")
	started := activity.Begin("Starting the provider %s", name)
	provider, err := w.Workspace.RunPackage(ctx, rootDir, pluginPath, parameters, spec)
	if started(); err != nil {
		return nil, err
	}
	return loadPackage(ctx, name, provider, plugin.GetSchemaRequest{})
}

// loadBridged loads the schema of a Terraform provider and caches it, since the plugin takes a minute to derive AWS's.
// The provider is started even on a cache hit, because only that tells which version the parameters resolve to today.
func (w sdkWorkspace) loadBridged(
	ctx context.Context, rootDir, pluginPath string, parameters plugin.ParameterizeParameters, spec workspace.PackageSpec,
) (pkg loadedPackage, err error) {
	started := activity.Begin("Fetching and starting the Terraform provider %s", strings.Join(spec.Parameters, " "))
	defer started()
	bridge, err := w.Workspace.RunPackage(ctx, rootDir, pluginPath, nil, spec)
	if err != nil {
		return pkg, err
	}
	// After deriving a large schema the plugin holds gigabytes.
	defer func() { _ = bridge.Close() }()
	bridged, err := bridge.Parameterize(ctx, plugin.ParameterizeRequest{Parameters: parameters})
	if err != nil {
		return pkg, err
	}
	started()
	info, err := bridge.GetPluginInfo(ctx)
	if err != nil {
		return pkg, err
	}
	identity, err := json.Marshal([]any{info.Version, spec, parameters, bridged, describeFiles(rootDir, spec.Parameters)})
	if err != nil {
		return pkg, err
	}
	const file = "schema.json"
	dir, err := w.builds.Get(ctx, "schema-"+digest(string(identity)), func(dir string) error {
		loaded, err := loadPackage(ctx, bridged.Name, bridge, plugin.GetSchemaRequest{SubpackageName: bridged.Name, SubpackageVersion: &bridged.Version})
		if err != nil {
			return err
		}
		return os.WriteFile(filepath.Join(dir, file), loaded.schema, 0o600)
	})
	if err != nil {
		return pkg, err
	}
	pkg = loadedPackage{name: bridged.Name, version: info.Version, bridged: &bridged}
	pkg.schema, err = os.ReadFile(filepath.Join(dir, file))
	return pkg, err
}

// describeFiles gives the path, size and modification time of each argument that is a file. An argument may be the
// path of a provider's binary, and a rebuilt binary must not get the old schema.
func describeFiles(dir string, args []string) (files []string) {
	for _, path := range args {
		if !filepath.IsAbs(path) {
			path = filepath.Join(dir, path)
		}
		if info, err := os.Stat(path); err == nil {
			files = append(files, fmt.Sprint(path, " ", info.Size(), info.ModTime().UnixNano()))
		}
	}
	return files
}

// shareWithLoader has Pulumi's schema loader store a bridged package's schema in its own cache, where the YAML
// interpreter will look. If that fails, the plugin only derives the schema a second time.
func (w sdkWorkspace) shareWithLoader(ctx context.Context, pkg loadedPackage, described workspace.PackageDescriptor) {
	if pkg.bridged == nil || described.Parameterization == nil {
		return
	}
	plugins := *w.plugins
	plugins.Host = singleProviderHost{plugins.Host, pkg}
	_, _ = schema.NewPluginLoader(&plugins).LoadPackageReferenceV2(ctx, &schema.PackageDescriptor{
		Name: described.Name, Version: described.Version, DownloadURL: described.PluginDownloadURL,
		Parameterization: (*schema.ParameterizationDescriptor)(described.Parameterization),
	})
}

// singleProviderHost is a plugin host whose only provider is pkg.
type singleProviderHost struct {
	plugin.Host
	pkg loadedPackage
}

func (h singleProviderHost) Provider(*plugin.Context, workspace.PluginDescriptor, env.Env) (plugin.Provider, error) {
	return h.pkg, nil
}
