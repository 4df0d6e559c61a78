package language

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"

	"github.com/pulumi/pulumi/pkg/v3/resource/plugin"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
)

const goBinary = "program"

type goProgram struct {
	installTask
	binary string
	// settings are empty for a prebuilt binary.
	settings struct{ GOMOD, GOMODCACHE, GOWORK string }
	tool     string
}

func installGo(ctx context.Context, task installTask) (installed, error) {
	binary, binaryErr := task.option("binary")
	target, targetErr := task.option("buildTarget")
	if err := errors.Join(binaryErr, targetErr); err != nil {
		return nil, err
	}
	p := &goProgram{installTask: task, binary: filepath.Join(task.scratch, goBinary)}
	switch {
	case binary != "" && target != "":
		return nil, errors.New("the runtime options binary and buildTarget exclude each other: remove one")
	case binary != "":
		return p, p.findPrebuilt(binary)
	case filepath.IsAbs(target):
		p.binary = target
	case target != "":
		p.binary = filepath.Join(task.ProgramDirectory(), target)
	}
	return p, p.compile(ctx, target == "")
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

// buildSettings are the `go env` variables that affect the binary, and so belong in its cache key.
var buildSettings = []string{
	"GOVERSION", "GOOS", "GOARCH", "GOAMD64", "GOARM", "GOARM64", "GOFLAGS", "GOEXPERIMENT", "GOFIPS140",
	"CGO_ENABLED", "CC", "CGO_CFLAGS", "CGO_CPPFLAGS", "CGO_CXXFLAGS", "CGO_LDFLAGS",
}

// readSettings returns the values of buildSettings.
func (p *goProgram) readSettings(ctx context.Context) (values []string, err error) {
	if p.tool, err = findTool("go"); err != nil {
		return nil, err
	}
	output, err := p.toolOutput(ctx, p.tool, append([]string{"env", "-json", "GOMOD", "GOMODCACHE", "GOWORK"}, buildSettings...)...)
	if err != nil {
		return nil, err
	}
	var all map[string]string
	if err := errors.Join(json.Unmarshal([]byte(output), &p.settings), json.Unmarshal([]byte(output), &all)); err != nil {
		return nil, err
	}
	if !slices.Contains(p.ancestors(), filepath.Dir(p.settings.GOMOD)) && !exists(p.ProgramDirectory(), "go.mod") {
		return nil, fmt.Errorf("%s has no go.mod: run `go mod init` there", p.ProgramDirectory())
	}
	for _, name := range buildSettings {
		values = append(values, all[name])
	}
	return values, nil
}

// compile builds the program. With mayShare, the binary may be a shared one in the cache.
func (p *goProgram) compile(ctx context.Context, mayShare bool) error {
	settings, err := p.readSettings(ctx)
	if err != nil {
		return err
	}
	if p.settings.GOWORK != "" && p.settings.GOWORK != "off" {
		return p.goBuild(ctx, p.binary, "")
	}
	m, err := readGoModule(p.settings.GOMOD, generatedSDKs(p.RootDirectory()))
	if err != nil {
		return err
	}
	isComplete := exists(m.dir, "vendor") || (exists(m.dir, "go.sum") && len(m.sdks) == 0)
	if mayShare && !slices.ContainsFunc(m.folders(), func(dir string) bool { return !p.work.contains(dir) }) {
		if sources, err := m.digestSources(); err == nil {
			main, _ := filepath.Rel(m.dir, p.ProgramDirectory())
			return p.buildShared(ctx, m, isComplete, append(settings, sources, main))
		}
	}
	switch {
	case isComplete:
		return p.goBuild(ctx, p.binary, "")
	case p.isManaged():
		return p.withPin(ctx, Go, m.requirements(), func(pin string) (string, error) { return p.buildCompleting(ctx, m, p.binary, p.scratch, pin) })
	}
	// The completed copies of go.mod and go.sum are reused until the originals or the SDKs change.
	inputs := func() string { return digestFiles(append(inDir(m.dir, "go.mod", "go.sum"), sdkMarkers(m.sdks)...)...) }
	if done := stamp(filepath.Join(p.scratch, "receipt")); !done.matches(inputs()) {
		if err := done.record(inputs, func() error { return m.complete(p.scratch, "") }); err != nil {
			return err
		}
	}
	return p.goBuild(ctx, p.binary, p.scratch)
}

func (p *goProgram) buildShared(ctx context.Context, m goModule, isComplete bool, inputs []string) error {
	ownLock := ""
	if isComplete {
		ownLock = needsNoPin
	}
	dir, err := p.buildLocked(ctx, recipe{tool: Go, inputs: inputs, fill: func(dir, pin string) (string, error) {
		if isComplete {
			return pin, p.goBuild(ctx, filepath.Join(dir, goBinary), "")
		}
		return p.buildCompleting(ctx, m, filepath.Join(dir, goBinary), dir, pin)
	}}, m.requirements(), ownLock)
	p.binary = filepath.Join(dir, goBinary)
	return err
}

// buildCompleting builds a module that has no go.sum, or has generated SDKs, without editing its files. The go command
// completes copies of go.mod and go.sum in dir instead, and their text is returned as the pin.
func (p *goProgram) buildCompleting(ctx context.Context, m goModule, binary, dir, pin string) (string, error) {
	if err := m.complete(dir, pin); err != nil {
		return "", err
	}
	if err := p.goBuild(ctx, binary, dir); err != nil {
		return "", err
	}
	return readGoPin(dir)
}

// goBuild uses the go.mod in copyDir, unless that is "".
func (p *goProgram) goBuild(ctx context.Context, binary, copyDir string) error {
	if !exists(binary) {
		p.announce("Building with go")
	}
	args := []string{"build", "-buildvcs=false", "-o", binary}
	if copyDir != "" {
		args = append(args, "-mod=mod", "-modfile="+filepath.Join(copyDir, "go.mod"))
	}
	return p.runTool(ctx, "go build", exec.Command(p.tool, append(args, ".")...))
}

func (p *goProgram) program(run plugin.RunInfo, engineAddress string) (*exec.Cmd, error) {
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
		pulumi.EnvPulumiRootDirectory + "=" + run.Info.RootDirectory(),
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
