package language

import (
	"context"
	"debug/buildinfo"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"

	"github.com/pulumi/pulumi/pkg/v3/resource/plugin"
	"github.com/pulumi/pulumi/sdk/v3/go/common/workspace"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	"golang.org/x/mod/modfile"
	"golang.org/x/mod/module"
)

type goProgram struct {
	job
	binary string
	// settings are empty for a prebuilt binary.
	settings struct{ GOMOD, GOMODCACHE, GOWORK string }
}

func installGo(ctx context.Context, j job) (installed, error) {
	binary, binaryErr := j.option("binary")
	target, targetErr := j.option("buildTarget")
	if err := errors.Join(binaryErr, targetErr); err != nil {
		return nil, err
	}
	p := &goProgram{job: j, binary: filepath.Join(j.scratch, "program")}
	switch {
	case binary != "" && target != "":
		return nil, errors.New("the runtime options binary and buildTarget exclude each other: remove one")
	case binary != "":
		return p, p.findPrebuilt(binary)
	case filepath.IsAbs(target):
		p.binary = target
	case target != "":
		p.binary = filepath.Join(j.ProgramDirectory(), target)
	}
	return p, p.build(ctx)
}

func (p *goProgram) findPrebuilt(name string) error {
	for _, candidate := range []string{filepath.Join(p.ProgramDirectory(), name), filepath.Join(p.RootDirectory(), name), name} {
		if path, err := exec.LookPath(candidate); err == nil {
			p.binary = path
			return nil
		}
	}
	return fmt.Errorf("the runtime option binary names %s, which is not an executable in the project or on PATH: build it first", name)
}

func (p *goProgram) build(ctx context.Context) error {
	tool, err := findTool("go")
	if err != nil {
		return err
	}
	query := exec.CommandContext(ctx, tool, "env", "-json", "GOMOD", "GOMODCACHE", "GOWORK")
	query.Dir = p.ProgramDirectory()
	output, err := query.Output()
	if exit, failed := errors.AsType[*exec.ExitError](err); failed {
		return fmt.Errorf("go env failed: %s", exit.Stderr)
	}
	if err := errors.Join(err, json.Unmarshal(output, &p.settings)); err != nil {
		return err
	}
	if !slices.Contains(p.ancestors(), filepath.Dir(p.settings.GOMOD)) && !exists(p.ProgramDirectory(), "go.mod") {
		return fmt.Errorf("%s has no go.mod: run `go mod init` there", p.ProgramDirectory())
	}
	flags, err := p.moduleFlags()
	if err != nil {
		return err
	}
	if !exists(p.binary) {
		p.announce("Building with go")
	}
	args := slices.Concat([]string{"build", "-buildvcs=false", "-o", p.binary}, flags, []string{"."})
	return p.execute(ctx, "go build", exec.Command(tool, args...))
}

// moduleFlags let a module with no go.sum, or with generated SDKs, build without an edit to its go.mod:
// the go command completes a copy instead, which is kept until the original changes.
func (p *goProgram) moduleFlags() ([]string, error) {
	dir, sdks := filepath.Dir(p.settings.GOMOD), generatedSDKs(p.RootDirectory())
	inWorkspace := p.settings.GOWORK != "" && p.settings.GOWORK != "off"
	if inWorkspace || exists(dir, "vendor") || (exists(dir, "go.sum") && len(sdks) == 0) {
		return nil, nil
	}
	copied := filepath.Join(p.scratch, "go.mod")
	flags := []string{"-mod=mod", "-modfile=" + copied}
	inputs := func() string { return digestFiles(append(inDir(dir, "go.mod", "go.sum"), sdkMarks(sdks)...)...) }
	done := receipt(filepath.Join(p.scratch, "receipt"))
	if done.covers(inputs()) {
		return flags, nil
	}
	return flags, done.record(inputs, func() error {
		content, err := linkModules(p.settings.GOMOD, sdks)
		if err != nil {
			return err
		}
		sums, _ := os.ReadFile(filepath.Join(dir, "go.sum"))
		return errors.Join(os.WriteFile(copied, content, 0o600), os.WriteFile(filepath.Join(p.scratch, "go.sum"), sums, 0o600))
	})
}

// linkModules returns a go.mod in which each of the folders replaces the module that it holds.
func linkModules(goMod string, folders []string) ([]byte, error) {
	content, err := os.ReadFile(goMod)
	if err != nil {
		return nil, err
	}
	file, err := modfile.Parse(goMod, content, nil)
	if err != nil {
		return nil, err
	}
	for _, folder := range folders {
		linked, err := os.ReadFile(filepath.Join(folder, "go.mod"))
		if err != nil {
			return nil, err
		}
		if err := file.AddReplace(modfile.ModulePath(linked), "", folder, ""); err != nil {
			return nil, err
		}
	}
	return file.Format()
}

func (p *goProgram) program(_ context.Context, run plugin.RunInfo, engineAddress string) (*exec.Cmd, error) {
	variables, err := configVariables(configText(run))
	if err != nil {
		return nil, err
	}
	cmd := exec.Command(p.binary)
	cmd.Env = slices.Concat(os.Environ(), variables, []string{
		pulumi.EnvMonitor + "=" + run.MonitorAddress,
		pulumi.EnvEngine + "=" + engineAddress,
		pulumi.EnvOrganization + "=" + run.Organization,
		pulumi.EnvProject + "=" + run.Project,
		pulumi.EnvStack + "=" + run.Stack,
		pulumi.EnvPulumiRootDirectory + "=" + p.RootDirectory(),
		fmt.Sprint(pulumi.EnvParallel, "=", run.Parallel),
		fmt.Sprint(pulumi.EnvDryRun, "=", run.DryRun),
	})
	return cmd, nil
}

func (p *goProgram) plugin(run plugin.RunPluginInfo) (*exec.Cmd, error) {
	cmd := exec.Command(p.binary, run.Args...)
	cmd.Env = run.Env
	return cmd, nil
}

// packages reads the modules that were linked into the binary.
func (p *goProgram) packages(context.Context) ([]workspace.PackageDescriptor, error) {
	if p.settings.GOMOD == "" {
		return nil, nil
	}
	built, err := buildinfo.ReadFile(p.binary)
	if err != nil {
		return nil, err
	}
	var packages []workspace.PackageDescriptor
	for _, dependency := range built.Deps {
		if dependency.Replace != nil {
			dependency = dependency.Replace
		}
		dir, version := dependency.Path, ""
		if escaped, err := module.EscapePath(dependency.Path); err == nil {
			dir, version = filepath.Join(p.settings.GOMODCACHE, escaped+"@"+dependency.Version), dependency.Version
		} else if !filepath.IsAbs(dir) {
			dir = filepath.Join(filepath.Dir(p.settings.GOMOD), dir)
		}
		if module.IsPseudoVersion(version) {
			version = ""
		}
		found, err := readPluginFiles(glob(dir, pluginFile, "*/"+pluginFile, "go/*/"+pluginFile), version)
		if err != nil {
			return nil, err
		}
		packages = append(packages, found...)
	}
	return packages, nil
}
