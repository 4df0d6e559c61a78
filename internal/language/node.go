package language

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/google/shlex"
	"github.com/pulumi/pulumi/pkg/v3/resource/plugin"
	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/workspace"
	"github.com/pulumi/pulumi/sdk/v3/nodejs/npm"
)

const nodeSDK = "@pulumi/pulumi"

type nodeProgram struct {
	installTask
	// command is node or bun, and its own arguments.
	command   []string
	variables []string
	// managerName is the package manager. If it is empty, the lock file decides.
	managerName string
	// packageDir holds the nearest package.json, if there is one.
	packageDir string
	manifest   nodeManifest
	sdkDir     string
}

type nodeManifest struct {
	Name             string                   `json:"name"`
	Version          string                   `json:"version"`
	Dependencies     map[string]string        `json:"dependencies"`
	DevDependencies  map[string]string        `json:"devDependencies"`
	PeerDependencies map[string]string        `json:"peerDependencies"`
	Pulumi           *plugin.PulumiPluginJSON `json:"pulumi"`
}

func readNodeManifest(dir string) (nodeManifest, error) {
	var manifest nodeManifest
	content, err := os.ReadFile(filepath.Join(dir, "package.json"))
	if errors.Is(err, os.ErrNotExist) {
		var fields map[string]any
		if fields, _, err = npm.ReadPackageManifest(dir); err == nil {
			content, err = json.Marshal(fields)
		}
	}
	if err != nil {
		return manifest, err
	}
	if err := json.Unmarshal(bytes.TrimPrefix(content, []byte("\ufeff")), &manifest); err != nil {
		return manifest, fmt.Errorf("%s is not valid: %w", filepath.Join(dir, "package.json"), err)
	}
	return manifest, nil
}

func installNode(ctx context.Context, task installTask) (installed, error) {
	p := &nodeProgram{installTask: task}
	if err := p.readOptions(); err != nil {
		return nil, err
	}
	return p.install(ctx)
}

// installBun has no options: Bun reads TypeScript itself, and is its own package manager.
func installBun(ctx context.Context, task installTask) (installed, error) {
	bun, err := findTool("bun")
	if err != nil {
		return nil, err
	}
	// Without --no-install, Bun would fetch a missing module at its newest version.
	p := &nodeProgram{installTask: task, command: []string{bun, "--no-install"}, managerName: "bun"}
	return p.install(ctx)
}

func (p *nodeProgram) install(ctx context.Context) (installed, error) {
	for _, dir := range p.ancestors() {
		manifest, err := readNodeManifest(dir)
		if errors.Is(err, os.ErrNotExist) {
			continue
		} else if err != nil {
			return nil, err
		}
		p.packageDir, p.manifest = dir, manifest
		if err := p.installModules(ctx); err != nil {
			return nil, err
		}
		break
	}
	if p.sdkDir = p.findModule(nodeSDK); p.sdkDir == "" {
		return nil, fmt.Errorf("the program does not depend on %s: add it to the dependencies in package.json", nodeSDK)
	}
	return p, p.addPreloads()
}

func (p *nodeProgram) readOptions() error {
	node, err := findTool("node")
	if err != nil {
		return err
	}
	nodeargs, argsErr := p.option("nodeargs")
	tsconfig, tsconfigErr := p.option("tsconfig")
	manager, managerErr := p.option("packagemanager")
	if err := errors.Join(argsErr, tsconfigErr, managerErr); err != nil {
		return err
	}
	p.managerName = manager
	args, err := shlex.Split(nodeargs)
	if err != nil {
		return fmt.Errorf("the runtime option nodeargs: %w", err)
	}
	p.command = append([]string{node}, args...)
	switch typescript := p.Options()["typescript"]; typescript {
	case nil, true:
		p.variables = append(p.variables, "PULUMI_NODEJS_TYPESCRIPT=true")
	case false:
	default:
		return fmt.Errorf("the runtime option typescript must be true or false, not %v", typescript)
	}
	if tsconfig != "" {
		p.variables = append(p.variables, "PULUMI_NODEJS_TSCONFIG_PATH="+tsconfig)
	}
	return nil
}

func (p *nodeProgram) findModule(name string) string {
	var folders []string
	for _, dir := range p.ancestors() {
		folders = append(folders, filepath.Join(dir, modulesFolder))
	}
	return findModuleIn(append(folders, filepath.SplitList(os.Getenv("NODE_PATH"))...), name)
}

func findModuleIn(folders []string, name string) string {
	for _, folder := range folders {
		if exists(folder, name, "package.json") {
			return filepath.Join(folder, name)
		}
	}
	return ""
}

func (p *nodeProgram) script(name string, variables []string, args ...string) *exec.Cmd {
	script := filepath.Join(p.sdkDir, "cmd", name)
	cmd := exec.Command(p.command[0], slices.Concat(p.command[1:], []string{script}, args)...)
	cmd.Env = slices.Concat(variables, p.variables)
	return cmd
}

func (p *nodeProgram) program(run plugin.RunInfo, engineAddress string) (*exec.Cmd, error) {
	values, secretKeys := configText(run)
	// The SDK strips "config:" after the namespace, so a name that starts with it needs this spelling.
	spelled := map[string]string{}
	for key, value := range values {
		spelled[strings.Replace(key, ":", ":config:", 1)] = value
	}
	variables, err := configVariables(spelled, secretKeys)
	if err != nil {
		return nil, err
	}
	args := []string{
		"--monitor=" + run.MonitorAddress, "--engine=" + engineAddress,
		"--organization=" + run.Organization, "--project=" + run.Project, "--stack=" + run.Stack,
		"--root-directory=" + run.Info.RootDirectory(), "--pwd=" + run.Pwd,
		fmt.Sprint("--parallel=", run.Parallel), fmt.Sprint("--dry-run=", run.DryRun),
		p.EntryPoint(),
	}
	return p.script("run", append(os.Environ(), variables...), args...), nil
}

func (p *nodeProgram) plugin(run plugin.RunPluginInfo) (*exec.Cmd, error) {
	if run.Kind == string(apitype.AnalyzerPlugin) {
		cmd := p.script("run-policy-pack", run.Env, append(slices.Clone(run.Args), ".")...)
		cmd.Dir = p.ProgramDirectory()
		return cmd, nil
	}
	return p.script("run-plugin", run.Env, append([]string{p.ProgramDirectory()}, run.Args...)...), nil
}

func (p *nodeProgram) dynamicProvider(variables []string, engineAddress string) *exec.Cmd {
	return p.script("dynamic-provider", variables, engineAddress)
}

// packages follows dependencies only through modules that use Pulumi, which spares reading all of node_modules.
func (p *nodeProgram) packages(context.Context) ([]workspace.PackageDescriptor, error) {
	var packages []workspace.PackageDescriptor
	var queue []string
	for _, declared := range []map[string]string{p.manifest.Dependencies, p.manifest.DevDependencies} {
		for name := range declared {
			queue = append(queue, p.findModule(name))
		}
	}
	seen := map[string]bool{}
	for ; len(queue) > 0; queue = queue[1:] {
		dir, err := filepath.EvalSymlinks(queue[0])
		if queue[0] == "" || err != nil || seen[dir] {
			continue
		}
		seen[dir] = true
		module, err := readNodeManifest(dir)
		if err != nil || (module.Pulumi == nil && module.Dependencies[nodeSDK] == "" && module.PeerDependencies[nodeSDK] == "") {
			continue
		}
		for name := range module.Dependencies {
			// Look in the module's own node_modules, then beside the module, where pnpm puts dependencies, and then in the program's.
			near := inDir(dir, "node_modules", strings.Repeat("../", strings.Count(module.Name, "/")+1))
			queue = append(queue, cmp.Or(findModuleIn(near, name), p.findModule(name)))
		}
		if declared := module.Pulumi; declared != nil && declared.Resource {
			declared.Name = cmp.Or(declared.Name, path.Base(module.Name))
			declared.Version = cmp.Or(declared.Version, module.Version)
			described, err := describeProvider(*declared)
			if err != nil {
				return nil, fmt.Errorf("module %s: %w", module.Name, err)
			}
			packages = append(packages, described)
		}
	}
	return packages, nil
}
