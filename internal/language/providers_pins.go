package language

import (
	"errors"
	"fmt"
	"maps"
	"net/url"
	"path"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/blang/semver"
	"github.com/pulumi/pulumi/pkg/v3/resource/plugin"
	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/workspace"
)

// ProviderPinKey is the key of a provider's version in Launchers.Dependencies.
func ProviderPinKey(name string) string { return "provider " + name }

// ProviderPin returns the pinned version of a provider that the programs use without a version, and a phrase that says
// where it is pinned. If there is no pin yet and found is not nil, found becomes the pin.
func (l *Launchers) ProviderPin(name string, found *semver.Version) (pinned *semver.Version, origin string, err error) {
	if l.Stack == "" {
		return nil, "", nil
	}
	key := ProviderPinKey(name)
	l.mu.Lock()
	defer l.mu.Unlock()
	file := filepath.Join(l.builds.Home.Dependencies(), "provider-"+url.PathEscape(name)+"-"+digest(l.Stack))
	stored, err := readIfPresent(file)
	if err != nil {
		return nil, "", err
	}
	pin, origin := strings.TrimSpace(stored), "in "+file+": remove that file to resolve them afresh"
	if given := l.GivenPins[key]; given != "" {
		pin, origin = given, "by an earlier run of this revision"
	}
	if pin == "" && found == nil {
		return nil, "", nil
	} else if pin == "" {
		pin = found.String()
	}
	version, err := semver.Parse(pin)
	if err != nil {
		return nil, "", fmt.Errorf("the provider %s has no valid version pinned %s", name, origin)
	}
	if l.usedPins[key] = pin; stored == "" {
		err = storePin(file, pin)
	}
	return &version, origin, err
}

var (
	pluginName = regexp.MustCompile(`^[a-z][a-z0-9-]*$`)
	// registryName matches a provider's name in Terraform's registry, such as cyrilgdn/postgresql.
	registryName = regexp.MustCompile(`^\w[\w.-]*(/[\w.-]+){1,2}$`)
)

// terraformProviderOf returns the registry name of a package's Terraform provider, if the package gives no version for
// it. Otherwise it returns "".
func terraformProviderOf(spec workspace.PackageSpec) string {
	if name, _, _ := strings.Cut(spec.Source, "@"); name != "terraform-provider" || len(spec.Parameters) != 1 {
		return ""
	}
	return registryName.FindString(spec.Parameters[0])
}

// pinPackages gives the entries of `packages:` the versions that they lack, as far as those are pinned or installed.
func (l *Launchers) pinPackages(plugins *plugin.Context, specs map[string]workspace.PackageSpec) (map[string]workspace.PackageSpec, error) {
	pinned := maps.Clone(specs)
	for key, spec := range specs {
		if spec.Version == "" && pluginName.MatchString(spec.Source) && !isBuiltinPackage(spec) {
			// The plugin host pins what it finds.
			found, err := plugins.Host.ResolvePlugin(plugins, workspace.PluginDescriptor{Kind: apitype.ResourcePlugin, Name: spec.Source})
			if _, missing := errors.AsType[*workspace.MissingError](err); err != nil && !missing {
				return nil, err
			} else if err == nil && found.Version != nil {
				spec.Version = found.Version.String()
			}
		}
		if name := terraformProviderOf(spec); name != "" {
			version, _, err := l.ProviderPin(name, nil)
			if err != nil {
				return nil, err
			} else if version != nil {
				spec.Parameters = []string{name, version.String()}
			}
		}
		pinned[key] = spec
	}
	return pinned, nil
}

// pinGenerated pins the provider that an SDK has been generated for.
func (l *Launchers) pinGenerated(specs map[string]workspace.PackageSpec, made *workspace.Parameterization) (err error) {
	for _, spec := range specs {
		if name := terraformProviderOf(spec); name != "" && made != nil && path.Base(name) == made.Name && err == nil {
			_, _, err = l.ProviderPin(name, &made.Version)
		}
	}
	return err
}
