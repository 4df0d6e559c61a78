package language

import (
	"cmp"
	"context"
	"debug/buildinfo"
	"go/build"
	"os"
	"path/filepath"
	"regexp"
	"runtime/debug"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/common/workspace"
	"golang.org/x/mod/modfile"
	"golang.org/x/mod/module"
)

// pulumiModule matches the module path of one of Pulumi's own provider SDKs, and captures the provider's name.
var pulumiModule = regexp.MustCompile(`^github\.com/pulumi/pulumi-([^/]+)/sdk(/v\d+)?$`)

// packages finds the providers from the modules that were linked into the binary.
func (p *goProgram) packages(ctx context.Context) ([]workspace.PackageDescriptor, error) {
	dirs := goModuleDirs{module: filepath.Dir(p.settings.GOMOD), cache: p.settings.GOMODCACHE, work: p.settings.GOWORK}
	if p.settings.GOMOD == "" {
		// A prebuilt binary needs neither a module nor the go command.
		dirs.module = cmp.Or(p.nearest("go.mod"), p.ProgramDirectory())
		configured, _ := p.toolOutput(ctx, "go", "env", "GOMODCACHE")
		firstPath, _, _ := strings.Cut(build.Default.GOPATH, string(filepath.ListSeparator))
		dirs.cache = cmp.Or(configured, os.Getenv("GOMODCACHE"), filepath.Join(firstPath, "pkg", "mod"))
	}
	if built, err := buildinfo.ReadFile(p.binary); err == nil {
		return dirs.providers(built.Deps)
	}
	// The runtime option "binary" may name a script, which has no build info.
	return dirs.providers(requiredModules(filepath.Join(dirs.module, "go.mod")))
}

// requiredModules returns none for a go.mod that cannot be read.
func requiredModules(goMod string) []*debug.Module {
	content, _ := os.ReadFile(goMod)
	file, err := modfile.Parse(goMod, content, nil)
	if err != nil {
		return nil
	}
	var modules []*debug.Module
	for _, required := range file.Require {
		found := &debug.Module{Path: required.Mod.Path, Version: required.Mod.Version}
		for _, replace := range file.Replace {
			if replace.Old.Path == found.Path && cmp.Or(replace.Old.Version, found.Version) == found.Version {
				found.Replace = &debug.Module{Path: replace.New.Path, Version: replace.New.Version}
			}
		}
		modules = append(modules, found)
	}
	return modules
}

// goModuleDirs are where the files of a program's dependencies can be.
type goModuleDirs struct {
	module, cache string
	// work is the path of go.work, if there is one.
	work string
}

func (g goModuleDirs) providers(modules []*debug.Module) ([]workspace.PackageDescriptor, error) {
	var packages []workspace.PackageDescriptor
	for _, dependency := range modules {
		var known sdkMetadata
		if match := pulumiModule.FindStringSubmatch(dependency.Path); match != nil {
			known.name = match[1]
		}
		used := cmp.Or(dependency.Replace, dependency)
		folders := []string{filepath.Join(g.module, "vendor", dependency.Path)}
		if filepath.IsAbs(g.work) {
			folders = []string{filepath.Join(filepath.Dir(g.work), "vendor", dependency.Path)}
		}
		switch {
		case filepath.IsAbs(used.Path):
			folders = append(folders, used.Path)
		case modfile.IsDirectoryPath(used.Path):
			folders = append(folders, filepath.Join(g.module, used.Path))
		default:
			path, _ := module.EscapePath(used.Path)
			version, _ := module.EscapeVersion(used.Version)
			folders, known.version = append(folders, filepath.Join(g.cache, path+"@"+version)), releaseOf(used.Version)
		}
		for _, dir := range folders {
			if len(known.files) == 0 {
				known.files = glob(dir, pluginFile, "*/"+pluginFile, "go/*/"+pluginFile)
			}
		}
		found, err := known.providers()
		if err != nil {
			return nil, err
		}
		packages = append(packages, found...)
	}
	return packages, nil
}

// releaseOf gives the release that a module version names, or that a pseudo-version is based on, or "".
func releaseOf(version string) string {
	if module.IsPseudoVersion(version) {
		version, _ = module.PseudoVersionBase(version)
	}
	if version == "(devel)" {
		return ""
	}
	return strings.TrimSuffix(version, "+incompatible")
}
