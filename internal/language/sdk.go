package language

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/hashicorp/hcl/v2"
	yamlpackages "github.com/pulumi/pulumi-yaml/pkg/pulumiyaml/packages"
	gogen "github.com/pulumi/pulumi/pkg/v3/codegen/go"
	nodegen "github.com/pulumi/pulumi/pkg/v3/codegen/nodejs"
	pythongen "github.com/pulumi/pulumi/pkg/v3/codegen/python"
	"github.com/pulumi/pulumi/pkg/v3/codegen/schema"
	"github.com/pulumi/pulumi/pkg/v3/resource/plugin"
	"github.com/pulumi/pulumi/sdk/v3/go/common/encoding"
	"github.com/pulumi/pulumi/sdk/v3/go/common/workspace"

	"github.com/stackyard-dev/stackyard/internal/program"
)

const (
	// sdkMarker is a file in each SDK that an install generated, and holds the SDK's digest. An SDK without it is the user's.
	sdkMarker = ".stackyard-generated"
	// replaceableMarker is a file in each SDK made by `stackyard sdk`, which the user adds to their program themselves.
	replaceableMarker = ".stackyard-sdk"
)

func generatedSDKs(projectDir string) []string {
	markers := glob(projectDir, program.SDKsFolder+"/*/"+sdkMarker)
	for i, marker := range markers {
		markers[i] = filepath.Dir(marker)
	}
	return markers
}

func sdkMarkers(sdks []string) []string {
	markers := make([]string, len(sdks))
	for i, dir := range sdks {
		markers[i] = filepath.Join(dir, sdkMarker)
	}
	return markers
}

// ReplaceSDK generates in dir the SDK of a package that refers to no other package. It refuses a dir that holds
// anything but an SDK generated earlier.
func ReplaceSDK(language string, spec schema.PackageSpec, dir string) error {
	entries, err := os.ReadDir(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%w: name a folder for the SDK", err)
	}
	if len(entries) > 0 && !exists(dir, replaceableMarker) && !exists(dir, sdkMarker) {
		return fmt.Errorf("%s holds files that were not generated here: remove it, or name another folder", dir)
	}
	if err := os.RemoveAll(dir); err != nil {
		return err
	}
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	note := "`stackyard sdk` made this folder, and replaces all of it when run again.\n"
	if err := os.WriteFile(filepath.Join(dir, replaceableMarker), []byte(note), 0o644); err != nil {
		return err
	}
	return writeSDK(language, spec, noPackages{}, dir)
}

// noPackages is the loader for a schema that refers to no other.
type noPackages struct{ schema.ReferenceLoader }

// writeSDK uses Pulumi's generator for the language.
func writeSDK(language string, spec schema.PackageSpec, loader schema.ReferenceLoader, dir string) (err error) {
	// The generators panic at a schema that they cannot turn into valid code.
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("generating the SDK of package %s: %v", spec.Name, cause)
		}
	}()
	pkg, diags, err := schema.BindSpec(spec, loader, schema.ValidationOptions{AllowDanglingReferences: true})
	if err != nil {
		return err
	}
	if diags.HasErrors() {
		return fmt.Errorf("the schema of package %s is not valid: %w", spec.Name, diags)
	}
	pkg.SupportPack = true
	const tool = "stackyard"
	var files map[string][]byte
	switch language {
	case Go:
		files, err = generateGoSDK(tool, pkg)
	case NodeJS, Bun:
		files, err = nodegen.GeneratePackage(tool, pkg, nil, nil, true, loader)
	case Python:
		files, err = pythongen.GeneratePackage(tool, pkg, nil, loader)
	default:
		files, err = declareForYAML(pkg)
	}
	if err != nil {
		return fmt.Errorf("generating the SDK of package %s: %w", spec.Name, err)
	}
	for name, content := range files {
		path := filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			return err
		}
		if err := os.WriteFile(path, content, 0o644); err != nil {
			return err
		}
	}
	return nil
}

// generateGoSDK corrects the module path of an extension's SDK: Pulumi's generator writes the package's bare name in
// go.mod, but the generated files import the full path.
func generateGoSDK(tool string, pkg *schema.Package) (map[string][]byte, error) {
	files, err := gogen.GeneratePackage(tool, pkg, nil)
	if err != nil || pkg.ExtensionParameterization == nil {
		return files, err
	}
	pkg.ExtensionParameterization = nil
	path, _, err := gogen.ModuleAndImportPath(pkg)
	files["go.mod"] = moduleLine.ReplaceAllLiteral(files["go.mod"], []byte("module "+path))
	return files, err
}

// declareForYAML makes the one file that stands for an SDK in YAML: which plugin to load, with what parameter.
func declareForYAML(pkg *schema.Package) (map[string][]byte, error) {
	described, err := pkg.Descriptor(context.Background())
	if err != nil {
		return nil, err
	}
	// Descriptor describes an extension as if it were a plugin, so name its base provider instead.
	if extension := pkg.ExtensionParameterization; extension != nil && pkg.Version != nil {
		described.Name, described.Version = extension.BaseProvider.Name, &extension.BaseProvider.Version
		described.ExtensionParameterization = &workspace.Parameterization{Name: pkg.Name, Version: *pkg.Version, Value: extension.Parameter}
	}
	declaration := yamlpackages.PackageDecl{PackageDeclarationVersion: 1, Name: described.Name, DownloadURL: described.PluginDownloadURL}
	if described.Version != nil {
		declaration.Version = described.Version.String()
	}
	declaration.Parameterization, declaration.Extension = declareParameters(described.Parameterization), declareParameters(described.ExtensionParameterization)
	content, err := encoding.YAML.Marshal(declaration)
	return map[string][]byte{pkg.Name + ".yaml": content}, err
}

func declareParameters(parameters *workspace.Parameterization) *yamlpackages.ParameterizationDecl {
	if parameters == nil {
		return nil
	}
	declaration := &yamlpackages.ParameterizationDecl{Name: parameters.Name, Version: parameters.Version.String()}
	declaration.SetValue(parameters.Value)
	return declaration
}

func (r *runtime) GeneratePackage(
	_ context.Context, dir, schemaText string, _ map[string][]byte, loaderAddress string, _ map[string]string, _ bool,
) (hcl.Diagnostics, error) {
	var spec schema.PackageSpec
	if err := json.Unmarshal([]byte(schemaText), &spec); err != nil {
		return nil, err
	}
	loader, err := schema.NewLoaderClient(loaderAddress)
	if err != nil {
		return nil, err
	}
	defer func() { _ = loader.Close() }()
	return nil, writeSDK(r.name, spec, schema.NewCachedLoader(loader), dir)
}

// Link leaves the project's files as they are: the installers add the generated SDKs by themselves.
func (*runtime) Link(context.Context, plugin.ProgramInfo, []workspace.LinkablePackageDescriptor, string) (string, error) {
	return "", nil
}
