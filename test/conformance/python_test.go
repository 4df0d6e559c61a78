package conformance

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/pulumi/pulumi/pkg/v3/codegen/pcl"
	"github.com/pulumi/pulumi/pkg/v3/codegen/python"
	"github.com/pulumi/pulumi/pkg/v3/testing/pulumi-test-language/tests"
	"github.com/pulumi/pulumi/sdk/v3/go/common/workspace"
	pulumirpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"github.com/samber/lo"
	"github.com/stretchr/testify/require"

	"github.com/stackyard-dev/stackyard/internal/language"
	"github.com/stackyard-dev/stackyard/internal/testkit"
)

// pythonKit gives each program a virtual environment that only points to packages, which are installed once.
func pythonKit(t *testing.T) *kit {
	dir, tools := t.TempDir(), testkit.Tool(t, "python")
	interpreter, empty := filepath.Join(tools, "bin", "python"), filepath.Join(dir, "venv")
	require.NoError(t, execute(dir, interpreter, "-m", "venv", "--without-pip", empty))
	found, _ := filepath.Glob(filepath.Join(empty, "lib", "*", "site-packages"))
	require.Len(t, found, 1)
	sitePackages := strings.TrimPrefix(found[0], empty)
	// The tools hold an older release of Pulumi's SDK, and all that it depends on.
	common := []string{testkit.Tool(t, "conformance", "python"), filepath.Join(tools, sitePackages)}
	return &kit{
		runtime: language.Python, dir: dir, official: underOfficialPython,
		generate: func(dir string, project workspace.Project, program *pcl.Program, sdks map[string]string) error {
			// Only with a path for Pulumi's SDK does the project name a virtual environment.
			return python.GenerateProject(dir, project, program, lo.Assign(sdks, map[string]string{"pulumi": common[0]}), "", "")
		},
		build: func(dir string, _ []string) (string, error) {
			installed := dir + "-installed"
			return installed, execute(dir, filepath.Join(tools, "bin", "uv"), "pip", "install", "--offline", "--no-cache", "--no-deps",
				"--no-build-isolation", "--python", interpreter, "--target", installed, ".")
		},
		supply: func(rootDir, programDir string, artifacts []string) error {
			venv := filepath.Join(rootDir, "venv")
			if _, err := os.Stat(venv); err == nil {
				return nil
			}
			if err := os.CopyFS(venv, os.DirFS(empty)); err != nil {
				return err
			}
			// A plugin has no requirements.
			requirements, _ := os.ReadFile(filepath.Join(programDir, "requirements.txt"))
			folders := slices.Concat(common, lo.Intersect(strings.Split(string(requirements), "\n"), artifacts))
			return os.WriteFile(filepath.Join(venv, sitePackages, "shared.pth"), []byte(strings.Join(folders, "\n")), 0o600)
		},
	}
}

// underOfficialPython runs the test with the script by which Pulumi's plugin launches a program. The SDK's module has that, but not the plugin.
func underOfficialPython(t *testing.T, tr *trial) error {
	record := &recorder{test: tests.LanguageTests[tr.name]}
	tr.programs = nil
	return tr.run(t, "official", record.watch(tr), nil, func(engineAddress string) string {
		return serveHost(t, officialPython{
			host:   &host{trial: tr, record: record, engineAddress: engineAddress},
			script: testkit.Tool(t, "conformance", "python", "pulumi-language-python-exec"),
		})
	})
}

type officialPython struct {
	*host
	script string
}

func (h officialPython) Run(ctx context.Context, run *pulumirpc.RunRequest) (*pulumirpc.RunResponse, error) {
	ctx, cancel := context.WithTimeout(ctx, *patience)
	defer cancel()
	cmd := exec.CommandContext(ctx, filepath.Join(run.Info.RootDirectory, "venv", "bin", "python"), h.script,
		"--monitor", run.MonitorAddress, "--engine", h.engineAddress, "--root_directory", run.Info.RootDirectory, "--pwd", run.Info.ProgramDirectory,
		"--organization", run.Organization, "--project", run.Project, "--stack", run.Stack,
		"--parallel", fmt.Sprint(run.Parallel), "--dry_run", fmt.Sprint(run.DryRun), run.Info.EntryPoint)
	cmd.Env = append(os.Environ(),
		"PULUMI_CONFIG="+string(lo.Must(json.Marshal(lo.Assign(run.Config)))),
		"PULUMI_CONFIG_SECRET_KEYS="+string(lo.Must(json.Marshal(append([]string{}, run.ConfigSecretKeys...)))))
	return &pulumirpc.RunResponse{Bail: cmd.Run() != nil}, ctx.Err()
}
