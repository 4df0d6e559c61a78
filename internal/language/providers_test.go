package language

import (
	"path/filepath"
	"runtime/debug"
	"testing"

	"github.com/pulumi/pulumi/pkg/v3/resource/plugin"
	"github.com/pulumi/pulumi/sdk/v3/go/common/workspace"
	"github.com/stretchr/testify/require"

	"github.com/stackyard-dev/stackyard/internal/source/sourcetest"
)

type files = sourcetest.Files

func declaring(name string) string { return `{"resource": true, "name": "` + name + `"}` }

// taskIn is the program in a folder below dir.
func taskIn(dir, folder string, options map[string]any) installTask {
	dir = filepath.Join(dir, folder)
	return installTask{ProgramInfo: plugin.NewProgramInfo(dir, dir, ".", options)}
}

func names(packages []workspace.PackageDescriptor) (named []string) {
	for _, found := range packages {
		named = append(named, found.String())
	}
	return named
}

func TestTheProvidersOfGoModules(t *testing.T) {
	dir := sourcetest.WriteFiles(t, t.TempDir(), files{
		"app/vendor/example.test/kept/sdk/go/kept/" + pluginFile:                               declaring("kept"),
		"cache/example.test/!acme/cached@v2.0.0+incompatible/" + pluginFile:                    declaring("cached"),
		"cache/example.test/fork@v1.4.1-0.20240101000000-0123456789ab/go/forked/" + pluginFile: declaring("forked"),
		"local/" + pluginFile: `{"resource": true, "name": "local", "version": "7.0.0"}`,
		"cache/github.com/pulumi/pulumi-library/sdk@v1.0.0/" + pluginFile: `{"resource": false}`,
	})
	found, err := goModuleDirs{module: filepath.Join(dir, "app"), cache: filepath.Join(dir, "cache")}.providers([]*debug.Module{
		{Path: "example.test/kept/sdk", Version: "v1.2.3"},
		{Path: "example.test/Acme/cached", Version: "v2.0.0+incompatible"},
		{Path: "example.test/forked", Version: "v1.0.0", Replace: &debug.Module{Path: "example.test/fork", Version: "v1.4.1-0.20240101000000-0123456789ab"}},
		{Path: "example.test/local", Version: "v0.0.0", Replace: &debug.Module{Path: "../local", Version: "(devel)"}},
		{Path: "github.com/pulumi/pulumi-azure-native/sdk/v2", Version: "v2.5.0"},
		{Path: "github.com/pulumi/pulumi-library/sdk", Version: "v1.0.0"},
		{Path: "github.com/pulumi/pulumi-go-provider", Version: "v1.0.0"},
		{Path: "github.com/pulumi/pulumi/sdk/v3", Version: "v3.200.0"},
	})
	require.NoError(t, err)
	require.Equal(t, []string{"kept-1.2.3", "cached-2.0.0", "forked-1.4.0", "local-7.0.0", "azure-native-2.5.0"}, names(found))
}

func TestTheProvidersOfAPrebuiltGoProgram(t *testing.T) {
	dir := sourcetest.WriteFiles(t, t.TempDir(), files{
		"go.mod":    "module app\nrequire example.test/cloud v1.0.0\nreplace example.test/cloud => example.test/fork v1.1.0\n",
		"infra/run": "#!/bin/sh\n",
		"cache/example.test/fork@v1.1.0/" + pluginFile: declaring("cloud"),
	})
	t.Setenv("PATH", "")
	t.Setenv("GOMODCACHE", filepath.Join(dir, "cache"))
	program, err := installGo(t.Context(), taskIn(dir, "infra", map[string]any{"binary": "run"}))
	require.NoError(t, err)
	found, err := program.packages(t.Context())
	require.NoError(t, err)
	require.Equal(t, []string{"cloud-1.1.0"}, names(found))
}

func TestTheProvidersOfPythonDistributions(t *testing.T) {
	dir := sourcetest.WriteFiles(t, t.TempDir(), files{
		"venv/pulumi-3.200.0.dist-info/RECORD":        "",
		"venv/pulumi_policy-1.21.0.dist-info/RECORD":  "",
		"venv/pulumi_old_cloud-4.1.dist-info/RECORD":  "",
		"venv/pulumi_early-2.0.0a7-py3.11.egg-info/x": "",
		"venv/pulumi_library-1.0.0.dist-info/RECORD":  "", "venv/pulumi_library/" + pluginFile: `{"resource": false}`,
		"venv/pulumi_nameless-5.0.0.dist-info/RECORD": "", "venv/pulumi_nameless/" + pluginFile: `{"resource": true}`,
		"venv/acme_dns-1.2.3.dist-info/RECORD": "", "editable/acme_dns/" + pluginFile: declaring("dns"),
		"venv/pulumi_stated-1.0.0.dist-info/RECORD": "", "venv/pulumi_stated/" + pluginFile: `{"resource": true, "name": "stated", "version": "1.0.1"}`,
		"venv/pulumi_camelcase-1.2.3.dist-info/RECORD": "", "venv/pulumi_camelCase/" + pluginFile: declaring("camelCase"),
		"system/pulumi_old_cloud-3.0.0.dist-info/RECORD": "",
	})
	found, err := pythonProviders(inDir(dir, "venv", "editable", "system"))
	require.NoError(t, err)
	require.Equal(t, []string{"dns-1.2.3", "camelCase-1.2.3", "early-2.0.0-alpha.7", "nameless-5.0.0", "old-cloud-4.1.0", "stated-1.0.1"}, names(found))
}
