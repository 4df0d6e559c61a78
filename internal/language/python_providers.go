package language

import (
	"cmp"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/common/workspace"
)

var (
	// distributionFolder captures the name and the version of what is installed.
	distributionFolder = regexp.MustCompile(`^([^-]+)-([^-]+?)(-py.*)?\.(dist|egg)-info$`)
	pythonVersion      = regexp.MustCompile(`^(\d+)(?:\.(\d+))?(?:\.(\d+))?(?:(a|b|rc)(\d+))?(?:\.post\d+)?$`)
	prereleases        = map[string]string{"a": "-alpha.", "b": "-beta.", "rc": "-rc."}
	// pulumiLibraries have names like those of provider SDKs, but have no provider.
	pulumiLibraries = []string{"pulumi_policy", "pulumi_esc_sdk"}
)

// pythonProviders describes the SDKs in the folders of sys.path. Of two with one name, Python takes the first.
func pythonProviders(path []string) ([]workspace.PackageDescriptor, error) {
	sdks := map[string]sdkMetadata{}
	for _, folder := range slices.Backward(path) {
		for _, file := range glob(folder, "*/"+pluginFile) {
			name := strings.ToLower(filepath.Base(filepath.Dir(file)))
			sdks[name] = sdkMetadata{files: []string{file}, version: sdks[name].version}
		}
		for _, info := range glob(folder, "*-info") {
			if match := distributionFolder.FindStringSubmatch(filepath.Base(info)); match != nil {
				name := strings.ToLower(match[1])
				sdks[name] = sdkMetadata{files: sdks[name].files, version: semanticVersion(match[2])}
			}
		}
	}
	var packages []workspace.PackageDescriptor
	for _, name := range slices.Sorted(maps.Keys(sdks)) {
		known := sdks[name]
		if provider, isPulumis := strings.CutPrefix(name, "pulumi_"); isPulumis && !slices.Contains(pulumiLibraries, name) {
			known.name = strings.ReplaceAll(provider, "_", "-")
		}
		found, err := known.providers()
		if err != nil {
			return nil, err
		}
		packages = append(packages, found...)
	}
	return packages, nil
}

// semanticVersion converts a Python version, such as 2.0.0a7, to semver. It gives "" for a version that no plugin could have.
func semanticVersion(version string) string {
	parts := pythonVersion.FindStringSubmatch(version)
	if parts == nil {
		return ""
	}
	return parts[1] + "." + cmp.Or(parts[2], "0") + "." + cmp.Or(parts[3], "0") + prereleases[parts[4]] + parts[5]
}
