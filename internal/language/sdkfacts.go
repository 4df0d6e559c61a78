package language

import (
	"github.com/blang/semver"
	"github.com/pulumi/pulumi/pkg/v3/resource/plugin"
	"github.com/pulumi/pulumi/sdk/v3/go/common/workspace"
)

// sdkFacts is what is known of a Go module or a Python distribution that may be a provider's SDK.
type sdkFacts struct {
	// files are its pulumi-plugin.json.
	files []string
	// name and version are the provider's as far as the package's own tell. They serve where the files are silent.
	name, version string
}

func (s sdkFacts) providers() ([]workspace.PackageDescriptor, error) {
	if _, err := semver.ParseTolerant(s.version); err != nil {
		s.version = ""
	}
	if len(s.files) > 0 || s.name == "" || s.version == "" {
		return readPluginFiles(s.files, s.name, s.version)
	}
	described, err := describe(plugin.PulumiPluginJSON{Name: s.name, Version: s.version})
	return []workspace.PackageDescriptor{described}, err
}
