package component

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"sync"

	references "github.com/pulumi/pulumi/sdk/v3/go/common/providers"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/common/tokens"
	pulumirpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"github.com/samber/lo"

	"github.com/stackyard-dev/stackyard/internal/language"
)

// providers is what an instance knows of its resources' providers. Each resource gets the first of: one that the
// sub-program chose, a stand-in with the instance's settings, one of the component's `providers`, and the root's default.
type providers struct {
	// chosen maps a resource's URN to the providers, by package, that the sub-program chose for it and its children.
	chosen sync.Map
	// packages maps a package reference to its *pulumirpc.RegisterPackageRequest.
	packages sync.Map
	standIns memo[string]
	// defaults maps "package/name" of the root's default providers in use to their packageUse.
	defaults sync.Map
}

func (p *providers) chosenUnder(parent string) map[string]string {
	chosen, _ := p.chosen.Load(parent)
	byPackage, _ := chosen.(map[string]string)
	return byPackage
}

func (p *providers) chosenFor(request *pulumirpc.RegisterResourceRequest) map[string]string {
	chosen := lo.Assign(p.chosenUnder(request.Parent), request.Providers)
	if reference, err := references.ParseReference(request.Provider); err == nil {
		chosen[string(reference.URN().Type().Name())] = request.Provider
	}
	return chosen
}

func (p *providers) remember(urn string, chosen map[string]string) {
	if len(chosen) > 0 {
		p.chosen.Store(urn, chosen)
	}
}

// IsStandIn reports whether a provider has the settings of a sub-program's callers, as well as that program's own.
func IsStandIn(urn resource.URN) bool { return ScopeOf(urn) != "" && references.IsDefaultProvider(urn) }

// isStandIn reports whether a resource is a provider that we registered in place of a default one.
func isStandIn(kind, name string, parent resource.URN) bool {
	return references.IsProviderType(tokens.Type(kind)) && strings.HasPrefix(name, "default") &&
		parent.IsValid() && strings.HasPrefix(string(parent.Type()), scopePrefix)
}

// isSupplied reports whether a provider reference is one that we gave, and not the sub-program.
func (in *instance) isSupplied(provider string) bool {
	reference, err := references.ParseReference(provider)
	return err == nil && (references.IsDefaultProvider(reference.URN()) || slices.Contains(slices.Collect(maps.Values(in.request.Providers)), provider))
}

// providerRequest is any request that a provider serves.
type providerRequest interface {
	GetProvider() string
	GetPackageRef() string
	GetPluginDownloadURL() string
	GetPluginChecksums() map[string][]byte
}

// providerFor returns the provider of a type or a function, or "" for the root's default. It fills in a missing version.
func (in *instance) providerFor(ctx context.Context, token, parent string, request providerRequest, version *string) (string, error) {
	pkg := packageOf(token)
	if chosen := cmp.Or(request.GetProvider(), in.providers.chosenUnder(parent)[pkg]); chosen != "" || pkg == "pulumi" {
		return chosen, nil
	}
	use, err := in.describeUse(pkg, request, version)
	if err != nil {
		return "", err
	}
	return in.defaultProvider(ctx, use)
}

func (in *instance) supplyProviders(ctx context.Context, request *pulumirpc.RegisterResourceRequest, chosen map[string]string) (err error) {
	pkg := packageOf(request.Type)
	switch {
	case references.IsProviderType(tokens.Type(request.Type)):
		_, err = in.describeUse(string(tokens.Type(request.Type).Name()), request, &request.Version)
		return err
	case request.Remote && in.isProgram(pkg, request.PackageRef):
		request.Object = withField(request.Object, CallersInput, in.bequest(chosen).encode())
		return nil
	case !request.Custom && !request.Remote:
		return nil
	}
	if request.Provider = cmp.Or(request.Provider, chosen[pkg]); request.Provider == "" {
		if request.Provider, err = in.providerFor(ctx, request.Type, request.Parent, request, &request.Version); err != nil {
			return err
		}
	}
	if request.Remote {
		return in.supplyComponent(ctx, request, chosen)
	}
	return nil
}

func (in *instance) isProgram(pkg, packageRef string) bool {
	registered, ok := in.providers.packages.Load(packageRef)
	return pkg == Package || (ok && registered.(*pulumirpc.RegisterPackageRequest).Name == Package)
}

// supplyComponent hands a remote component its providers ahead, since its plugin talks to the engine past us.
func (in *instance) supplyComponent(ctx context.Context, request *pulumirpc.RegisterResourceRequest, chosen map[string]string) error {
	if request.Providers == nil {
		request.Providers = map[string]string{}
	}
	for _, pkg := range in.configuredPackages() {
		required, err := in.requiredPackage(pkg)
		if err != nil {
			return err
		}
		// A config namespace need not be a provider. Only YAML does not list those that its components use.
		if chosen[pkg] == "" && (required != nil || in.line.program().Program.Runtime() == language.YAML) {
			if request.Providers[pkg], err = in.providerFor(ctx, pkg, "", &pulumirpc.ResourceInvokeRequest{}, new(string)); err != nil {
				return err
			}
		}
	}
	return nil
}

// bequest is what a nested sub-program inherits from this one.
func (in *instance) bequest(chosen map[string]string) callers {
	inherited := callers{Sources: in.sources, Settings: map[string]settings{}}
	for _, pkg := range in.configuredPackages() {
		if chosen[pkg] == "" {
			inherited.Settings[pkg] = in.settingsOf(pkg)
		}
	}
	return inherited
}
