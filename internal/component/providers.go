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

// providers is what a sub-program knows of its resources' providers. Each resource gets the first of: one that the
// sub-program chose, a scoped provider with the sub-program's settings, one of the component's `providers`, and the
// root's default.
type providers struct {
	// chosen maps a resource's URN to the providers, by package, that the sub-program chose for it and its children.
	chosen sync.Map
	// packages maps a package reference to its *pulumirpc.RegisterPackageRequest.
	packages sync.Map
	scoped   memo[string]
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

// IsScopedProvider reports whether a provider replaces a default provider within one sub-program. Such a provider has
// the settings of that program and of its callers.
func IsScopedProvider(urn resource.URN) bool {
	return ScopeOf(urn) != "" && references.IsDefaultProvider(urn)
}

// isScopedProvider is IsScopedProvider for a resource that has no URN yet.
func isScopedProvider(kind, name string, parent resource.URN) bool {
	return references.IsProviderType(tokens.Type(kind)) && strings.HasPrefix(name, "default") &&
		parent.IsValid() && strings.HasPrefix(string(parent.Type()), scopePrefix)
}

// isSupplied reports whether the proxy or the caller supplied a provider reference, rather than the sub-program.
func (sub *subProgram) isSupplied(provider string) bool {
	reference, err := references.ParseReference(provider)
	return err == nil && (references.IsDefaultProvider(reference.URN()) || slices.Contains(slices.Collect(maps.Values(sub.request.Providers)), provider))
}

// providerRequest is any request that a provider serves.
type providerRequest interface {
	GetProvider() string
	GetPackageRef() string
	GetPluginDownloadURL() string
	GetPluginChecksums() map[string][]byte
}

// providerFor returns the provider of a type or a function, or "" for the root's default. It fills in a missing version.
func (sub *subProgram) providerFor(ctx context.Context, token, parent string, request providerRequest, version *string) (string, error) {
	pkg := packageOf(token)
	if chosen := cmp.Or(request.GetProvider(), sub.providers.chosenUnder(parent)[pkg]); chosen != "" || pkg == "pulumi" {
		return chosen, nil
	}
	use, err := sub.describeUse(pkg, request, version)
	if err != nil {
		return "", err
	}
	return sub.defaultProvider(ctx, use)
}

func (sub *subProgram) supplyProviders(ctx context.Context, request *pulumirpc.RegisterResourceRequest, chosen map[string]string) (err error) {
	pkg := packageOf(request.Type)
	switch {
	case references.IsProviderType(tokens.Type(request.Type)):
		_, err = sub.describeUse(string(tokens.Type(request.Type).Name()), request, &request.Version)
		return err
	case request.Remote && sub.isProgram(pkg, request.PackageRef):
		request.Object = withField(request.Object, CallersInput, sub.callersForNested(chosen).encode())
		return nil
	case !request.Custom && !request.Remote:
		return nil
	}
	if request.Provider = cmp.Or(request.Provider, chosen[pkg]); request.Provider == "" {
		if request.Provider, err = sub.providerFor(ctx, request.Type, request.Parent, request, &request.Version); err != nil {
			return err
		}
	}
	if request.Remote {
		return sub.supplyComponent(ctx, request, chosen)
	}
	return nil
}

func (sub *subProgram) isProgram(pkg, packageRef string) bool {
	registered, ok := sub.providers.packages.Load(packageRef)
	return pkg == Package || (ok && registered.(*pulumirpc.RegisterPackageRequest).Name == Package)
}

// supplyComponent gives a remote component its providers in advance, since its plugin may register resources past the
// proxy.
func (sub *subProgram) supplyComponent(ctx context.Context, request *pulumirpc.RegisterResourceRequest, chosen map[string]string) error {
	if request.Providers == nil {
		request.Providers = map[string]string{}
	}
	for _, pkg := range sub.configuredPackages() {
		required, err := sub.requiredPackage(pkg)
		if err != nil {
			return err
		}
		// A config namespace need not be a provider, so it must be a required package. YAML is exempt, since it does
		// not list the packages that its components use.
		if chosen[pkg] == "" && (required != nil || sub.chain.program().Program.Runtime() == language.YAML) {
			if request.Providers[pkg], err = sub.providerFor(ctx, pkg, "", &pulumirpc.ResourceInvokeRequest{}, new(string)); err != nil {
				return err
			}
		}
	}
	return nil
}

// callersForNested is what a nested sub-program inherits from this one.
func (sub *subProgram) callersForNested(chosen map[string]string) callers {
	inherited := callers{Sources: sub.sources, Settings: map[string]settings{}}
	for _, pkg := range sub.configuredPackages() {
		if chosen[pkg] == "" {
			inherited.Settings[pkg] = sub.settingsOf(pkg)
		}
	}
	return inherited
}
