package component

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/blang/semver"
	registry "github.com/pulumi/pulumi/pkg/v3/resource/deploy/providers"
	"github.com/pulumi/pulumi/pkg/v3/resource/plugin"
	references "github.com/pulumi/pulumi/sdk/v3/go/common/providers"
	"github.com/pulumi/pulumi/sdk/v3/go/common/tokens"
	"github.com/pulumi/pulumi/sdk/v3/go/common/workspace"
	pulumirpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/stackyard-dev/stackyard/internal/language"
)

// packageUse says which plugin serves a package. A scope's state holds some, as JSON.
type packageUse struct {
	Package   string            `json:"package"`
	Version   string            `json:"version,omitempty"`
	URL       string            `json:"url,omitempty"`
	Checksums map[string][]byte `json:"checksums,omitempty"`
	// Plugin and Parameter are set for a parameterized package, whose Version is the plugin's.
	Plugin           string `json:"plugin,omitempty"`
	Parameter        []byte `json:"parameter,omitempty"`
	ParameterVersion string `json:"parameterVersion,omitempty"`
}

// describeUse returns the package that a request uses. It fills in a missing version from the program's dependencies,
// as the engine does for the root.
func (sub *subProgram) describeUse(pkg string, request providerRequest, version *string) (packageUse, error) {
	if stored, ok := sub.providers.packages.Load(request.GetPackageRef()); ok {
		registered := stored.(*pulumirpc.RegisterPackageRequest)
		use := packageUse{Package: registered.Name, Version: registered.Version, URL: registered.DownloadUrl, Checksums: registered.Checksums}
		if parameter := registered.Parameterization; parameter != nil {
			use.Package, use.Plugin, use.Parameter, use.ParameterVersion = parameter.Name, registered.Name, parameter.Value, parameter.Version
		}
		return use, nil
	}
	use := packageUse{Package: pkg, Version: *version, URL: request.GetPluginDownloadURL(), Checksums: request.GetPluginChecksums()}
	if use.Version != "" || pkg == Package || language.DynamicRuntime(pkg) != "" {
		return use, nil
	}
	required, err := sub.requiredPackage(pkg)
	if required != nil && required.Version != nil && required.Parameterization == nil {
		*version = required.Version.String()
		use.Version = *version
	}
	return use, err
}

func (sub *subProgram) requiredPackage(pkg string) (*workspace.PackageDescriptor, error) {
	required, err := sub.process.required()
	if i := slices.IndexFunc(required, func(p workspace.PackageDescriptor) bool { return p.PackageName() == pkg }); i >= 0 {
		return &required[i], nil
	}
	return nil, err
}

// defaultName is the name that the engine would give the package's default provider.
func (u packageUse) defaultName() string {
	var version *semver.Version
	if parsed, err := semver.ParseTolerant(cmp.Or(u.ParameterVersion, u.Version)); err == nil {
		version = &parsed
	}
	return registry.NewProviderRequest(tokens.Package(u.Package), version, strings.TrimSuffix(u.URL, "/"), nil, nil).DefaultName()
}

// setPackage makes a registration use the package.
func (sub *subProgram) setPackage(ctx context.Context, request *pulumirpc.RegisterResourceRequest, use packageUse) error {
	if use.Plugin == "" {
		request.Version, request.PluginDownloadURL, request.PluginChecksums = use.Version, use.URL, use.Checksums
		return nil
	}
	registered, err := sub.monitor.RegisterPackage(ctx, &pulumirpc.RegisterPackageRequest{
		Name: use.Plugin, Version: use.Version, DownloadUrl: use.URL, Checksums: use.Checksums,
		Parameterization: &pulumirpc.Parameterization{Name: use.Package, Version: use.ParameterVersion, Value: use.Parameter},
	})
	request.PackageRef = registered.GetRef()
	return err
}

// configuredPackages lists the namespaces, other than the program's own, that have settings.
func (sub *subProgram) configuredPackages() []string {
	packages := slices.Collect(maps.Keys(sub.inherited.Settings))
	for key := range sub.config.values {
		packages = append(packages, key.Namespace())
	}
	return slices.DeleteFunc(union(packages, nil), func(pkg string) bool {
		return pkg == "pulumi" || pkg == sub.chain.program().Program.Name() || len(sub.settingsOf(pkg)) == 0
	})
}

// settingsOf merges the sub-program's settings for a provider over its callers'. The program's defaults are left out if
// the caller passed a provider, since an explicit choice outranks a default.
func (sub *subProgram) settingsOf(pkg string) settings {
	merged := settings{}
	maps.Copy(merged, sub.inherited.Settings[pkg])
	for key, value := range sub.config.values {
		if key.Namespace() == pkg && (sub.config.given[key] || sub.request.Providers[pkg] == "") {
			merged[key.Name()] = setting{Text: value.Text, Secret: value.Secret}
		}
	}
	return merged
}

// defaultProvider returns the provider of resources for which the sub-program chose none, or "" for the root's default.
func (sub *subProgram) defaultProvider(ctx context.Context, use packageUse) (string, error) {
	if err := sub.checkDefaultAllowed(use.Package); err != nil {
		return "", err
	}
	key, dynamic := use.Package+"/"+use.defaultName(), language.DynamicRuntime(use.Package)
	if dynamic == "" && len(sub.settingsOf(use.Package)) == 0 {
		sub.providers.defaults.Store(key, use)
		return sub.request.Providers[use.Package], nil
	}
	if dynamic != "" && (!sub.manager.Embedded || !language.Builtin(dynamic)) {
		return "", fmt.Errorf("the sub-program %s has dynamic resources, which Pulumi's own plugins would run in the root program's folder: "+
			"deploy this stack with `stackyard up` and its own launchers", sub.chain.program().Program.Name())
	}
	return sub.providers.scoped.get(key, func() (string, error) { return sub.registerScopedProvider(context.WithoutCancel(ctx), use) })
}

// registerScopedProvider registers a provider under the scope, since default providers read only the root's config.
// Like a default provider it is part of every targeted update, so it has no dependencies. Its resources have them
// instead.
func (sub *subProgram) registerScopedProvider(ctx context.Context, use packageUse) (string, error) {
	inputs, err := sub.scopedProviderInputs(ctx, use.Package)
	if err != nil {
		return "", err
	}
	request := &pulumirpc.RegisterResourceRequest{
		Type: string(references.MakeProviderType(tokens.Package(use.Package))), Name: use.defaultName(), Custom: true,
		Parent: string(sub.scope), Object: &structpb.Struct{Fields: inputs},
		// Never protect or retain it: a new version of the plugin makes a new provider, and the old one must be
		// deleted.
		Protect: new(false), RetainOnDelete: new(false),
	}
	if err := sub.setPackage(ctx, request, use); err != nil {
		return "", err
	}
	response, err := sub.register(ctx, request)
	return referenceTo(response), err
}

func referenceTo(provider *pulumirpc.RegisterResourceResponse) string {
	return provider.GetUrn() + "::" + cmp.Or(provider.GetId(), plugin.UnknownStringValue)
}

func (sub *subProgram) scopedProviderInputs(ctx context.Context, pkg string) (map[string]*structpb.Value, error) {
	inputs := map[string]*structpb.Value{}
	if language.DynamicRuntime(pkg) != "" {
		// A dynamic provider gets all of its program's config, over its callers' settings for it.
		for name, value := range sub.inherited.Settings[pkg] {
			inputs[pkg+":"+name] = textValue(value.Text, value.Secret)
		}
		last := sub.lastConfig()
		for key, value := range sub.config.values {
			// A provider with an unknown setting cannot diff its resources, so a preview uses the last deployed value.
			if earlier, had := last[key]; had && isUnknown(value.Text) {
				value = earlier
			}
			inputs[key.String()] = textValue(value.Text, value.Secret)
		}
		inputs[callersSetting] = callers{Sources: sub.sources}.encode()
		return inputs, nil
	}
	if passed := sub.request.Providers[pkg]; passed != "" {
		if err := sub.copyProvider(ctx, passed, inputs); err != nil {
			return nil, err
		}
	} else {
		for key, text := range sub.request.Config {
			if name, ok := strings.CutPrefix(key, pkg+":"); ok {
				inputs[name] = textValue(text, slices.Contains(sub.request.ConfigSecretKeys, key))
			}
		}
	}
	for name, value := range sub.settingsOf(pkg) {
		inputs[name] = textValue(value.Text, value.Secret)
	}
	return inputs, nil
}

// copyProvider copies a provider's settings into inputs, so that a sub-program that only sets a region keeps the
// caller's credentials.
func (sub *subProgram) copyProvider(ctx context.Context, provider string, inputs map[string]*structpb.Value) error {
	reference, err := references.ParseReference(provider)
	if err != nil {
		return err
	}
	response, err := sub.getResource(ctx, string(reference.URN()))
	if err != nil {
		return fmt.Errorf("reading the settings of provider %s: %w", reference.URN().Name(), err)
	}
	for name, value := range response.Return.GetFields()["state"].GetStructValue().GetFields() {
		if name != "version" && name != "pluginDownloadURL" && !strings.HasPrefix(name, "__") {
			inputs[name] = value
		}
	}
	return nil
}

// recordedUses is the output of a scope that lists the packages which reregister needs.
const recordedUses = "__packages"

// scopeOutputs lists the default providers in use whose names are not enough to find their plugin.
func (p *providers) scopeOutputs() map[string]*structpb.Value {
	uses := map[string]packageUse{}
	p.defaults.Range(func(key, stored any) bool {
		use := stored.(packageUse)
		if use.Plugin != "" || use.URL != "" || strings.ContainsAny(use.Version, "-+") {
			uses[key.(string)] = use
		}
		return true
	})
	if len(uses) == 0 {
		return nil
	}
	// Encoding strings and bytes cannot fail.
	content, _ := json.Marshal(uses)
	return map[string]*structpb.Value{recordedUses: structpb.NewStringValue(string(content))}
}
