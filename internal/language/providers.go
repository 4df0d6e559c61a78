package language

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"

	"github.com/blang/semver"
	"github.com/pulumi/pulumi/pkg/v3/resource/plugin"
	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/workspace"
)

// pluginFile is where Python and Go SDKs name their provider.
const pluginFile = "pulumi-plugin.json"

// readPluginFiles describes the providers that the files name. The fallbacks serve an SDK that states no name or version.
func readPluginFiles(paths []string, fallbackName, fallbackVersion string) ([]workspace.PackageDescriptor, error) {
	var packages []workspace.PackageDescriptor
	for _, path := range paths {
		content, err := os.ReadFile(path)
		if err != nil {
			return nil, err
		}
		var declared plugin.PulumiPluginJSON
		if err := json.Unmarshal(content, &declared); err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
		if declared.Name = cmp.Or(declared.Name, fallbackName); !declared.Resource || declared.Name == "" {
			continue
		}
		declared.Version = cmp.Or(declared.Version, fallbackVersion)
		described, err := describeProvider(declared)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
		packages = append(packages, described)
	}
	return packages, nil
}

func describeProvider(declared plugin.PulumiPluginJSON) (workspace.PackageDescriptor, error) {
	described := workspace.PackageDescriptor{PluginDescriptor: workspace.PluginDescriptor{
		Kind: apitype.ResourcePlugin, Name: declared.Name, PluginDownloadURL: declared.Server,
	}}
	if declared.Version != "" {
		version, err := semver.ParseTolerant(declared.Version)
		if err != nil {
			return described, fmt.Errorf("version %q of provider %s: %w", declared.Version, declared.Name, err)
		}
		described.Version = &version
	}
	var err error
	if described.Parameterization, err = describeParameters(declared.Parameterization); err != nil {
		return described, err
	}
	described.ExtensionParameterization, err = describeParameters(declared.ExtensionParameterization)
	return described, err
}

func describeParameters(declared *plugin.PulumiParameterizationJSON) (*workspace.Parameterization, error) {
	if declared == nil {
		return nil, nil
	}
	version, err := semver.ParseTolerant(declared.Version)
	if err != nil {
		return nil, fmt.Errorf("version %q of package %s: %w", declared.Version, declared.Name, err)
	}
	return &workspace.Parameterization{Name: declared.Name, Version: version, Value: declared.Value}, nil
}

// sdkMetadata is what is known of a Go module or a Python distribution that may be a provider's SDK.
type sdkMetadata struct {
	// files are the paths of the package's pulumi-plugin.json files.
	files []string
	// name and version are guessed from the package's own name and version. They apply where the files give none.
	name, version string
}

func (s sdkMetadata) providers() ([]workspace.PackageDescriptor, error) {
	if _, err := semver.ParseTolerant(s.version); err != nil {
		s.version = ""
	}
	if len(s.files) > 0 || s.name == "" || s.version == "" {
		return readPluginFiles(s.files, s.name, s.version)
	}
	described, err := describeProvider(plugin.PulumiPluginJSON{Name: s.name, Version: s.version})
	return []workspace.PackageDescriptor{described}, err
}
