package component

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"
	"time"

	"github.com/pulumi/pulumi/pkg/v3/resource/plugin"
	"github.com/pulumi/pulumi/sdk/v3/go/common/diag"
	"github.com/pulumi/pulumi/sdk/v3/go/common/version"
	"github.com/pulumi/pulumi/sdk/v3/go/common/workspace"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/stackyard-dev/stackyard/internal/language"
)

// exitGrace is how long a sub-program that was kept for its hooks has to end by itself.
const exitGrace = 5 * time.Second

// process is the running of a sub-program.
type process struct {
	runtime plugin.LanguageRuntime
	// plugins is nil for a program that has one of our launchers, and no packages.
	plugins *plugin.Context
	// required gives the providers that the program depends on.
	required func() ([]workspace.PackageDescriptor, error)

	// finished is closed when the program has registered everything but stays alive for its hooks.
	finished     chan struct{}
	finishedOnce sync.Once

	mu      sync.Mutex
	exports *structpb.Struct
	// exited is nil until the program starts.
	exited chan struct{}
	// hasTwins is set if runtime is not what runs the program.
	hasTwins bool
	closers  []io.Closer
	closed   bool
}

// hasStarted also orders the caller after all of the instance's set-up.
func (p *process) hasStarted() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.exited != nil
}

// own has closer closed with the process, which may already have happened.
func (p *process) own(closer io.Closer) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed {
		_ = closer.Close()
	}
	p.closers = append(p.closers, closer)
}

func (p *process) close() {
	p.mu.Lock()
	closers, exited, hasTwins := p.closers, p.exited, p.hasTwins
	p.closers, p.closed = nil, true
	p.mu.Unlock()
	select {
	case <-p.finished:
		select {
		case <-exited:
		case <-time.After(exitGrace):
		}
	default:
	}
	// They end with the runner's lifetime.
	if hasTwins {
		<-exited
	}
	for _, closer := range slices.Backward(closers) {
		_ = closer.Close()
	}
}

// hostAt sends an official language plugin's programs to an instance's own engine proxy.
type hostAt struct {
	plugin.Host
	address string
}

func (h hostAt) ServerAddr() string { return h.address }

// openRuntime returns a runtime of the caller's own, whose programs report to engineAddress and write to sink.
func (s Setup) openRuntime(ctx context.Context, name string, plugins *plugin.Context, engineAddress string, sink diag.Sink) (plugin.LanguageRuntime, error) {
	if language.Builtin(name) {
		return s.Launchers.Runtime(name, engineAddress, sink), nil
	}
	own := *plugins
	own.Diag = sink
	return language.Official(ctx, hostAt{s.Plugins.Host, engineAddress}, &own, name)
}

// prepare renders the program, installs what it needs and opens its language runtime.
func (in *instance) prepare(ctx context.Context) (err error) {
	runner, program := in.runner, in.line.program()
	project, name := program.Program.Project, program.Program.Runtime()
	if err := plugin.ValidatePulumiVersionRange(project.RequiredPulumiVersion, version.Version); err != nil {
		return fmt.Errorf("the requiredPulumiVersion of %s: %w", project.Name, err)
	}
	if err := in.checkLocalPlugins(ctx, project); err != nil {
		return err
	}
	if err := runner.Resolver.place(ctx, in.line, in.request.Project, in.request.Stack); err != nil {
		return err
	}
	if in.info, err = language.Info(project, program.Dir); err != nil {
		return err
	}
	var plugins *plugin.Context
	declared := language.Packages{Project: project, Dir: program.Dir, Registry: runner.Registry}
	if !language.Builtin(name) || len(project.Packages) > 0 {
		plugins, err = plugin.NewContextWithRoot(context.WithoutCancel(ctx), in.sink(), nil, runner.Plugins.Host,
			in.info.ProgramDirectory(), program.Dir, project.Runtime.Options(), false, nil, project.Plugins, project.GetPackageSpecs(), nil, nil)
		if err != nil {
			return err
		}
		in.process.own(plugins)
		if err := runner.Launchers.InstallPackages(ctx, plugins, declared); err != nil {
			return err
		}
	}
	runtime, err := runner.openRuntime(ctx, name, plugins, in.server.address, in.sink())
	if err != nil {
		return err
	}
	in.process.own(runtime)
	in.process.runtime, in.process.plugins = runtime, plugins
	in.process.required = sync.OnceValues(func() ([]workspace.PackageDescriptor, error) {
		packages, _, err := runtime.GetRequiredPackages(runner.lifetime, in.info)
		return packages, err
	})
	if err := runner.Launchers.Install(ctx, name, runtime, in.info, in.sink()); err != nil {
		return err
	}
	return runner.Launchers.InstallReported(ctx, plugins, declared, runtime, in.info)
}

// checkLocalPlugins refuses a provider that only the sub-program can find: the engine
// looks in the root project alone, and a destroy runs no sub-program at all.
func (in *instance) checkLocalPlugins(ctx context.Context, project *workspace.Project) error {
	var names []string
	if project.Plugins != nil {
		for _, provider := range project.Plugins.Providers {
			names = append(names, provider.Name)
		}
	}
	for name, spec := range project.Packages {
		if plugin.IsLocalPluginPath(ctx, spec.Source) {
			names = append(names, name)
		}
	}
	for _, name := range names {
		if !slices.ContainsFunc(in.runner.Plugins.ProjectPlugins(), func(p workspace.ProjectPlugin) bool { return p.Name == name }) {
			return fmt.Errorf("%s loads the provider %s from a folder: list it under `plugins:` or `packages:` in the root project too", project.Name, name)
		}
	}
	return nil
}

// run returns the program's exports once it has registered all its resources.
func (in *instance) run(ctx context.Context) (*structpb.Struct, error) {
	p, request, name := &in.process, in.request, in.line.program().Program.Name()
	run := plugin.RunInfo{
		Info: in.info, Pwd: in.info.ProgramDirectory(), MonitorAddress: in.server.address,
		LoaderAddress: in.runner.Plugins.LoaderAddr(), MapperAddress: in.runner.Plugins.MapperAddr(),
		Organization: request.Organization, Project: name, Stack: request.Stack, DryRun: request.DryRun, Parallel: request.Parallel,
	}
	run.Config, run.ConfigSecretKeys = in.config.forProgram()
	exited := make(chan struct{})
	p.mu.Lock()
	p.exited, p.hasTwins = exited, holdsUnknown(run.Config)
	p.mu.Unlock()
	var failure error
	go func() {
		defer close(exited)
		// The program may outlive Construct, for its hooks.
		if p.hasTwins {
			failure = in.runTwins(in.runner.lifetime, run)
			return
		}
		message, reported, err := p.runtime.Run(context.WithoutCancel(ctx), run)
		if failure = err; message != "" {
			failure = errors.New(message)
		} else if reported {
			failure = errors.New("its own output says why" + in.whereItIs())
		}
	}()
	select {
	case <-ctx.Done():
		return nil, errors.Join(ctx.Err(), p.runtime.Cancel(context.WithoutCancel(ctx)))
	case <-p.finished:
	case <-exited:
		// An official language plugin would otherwise wait for the whole deployment.
		defer p.close()
		if failure != nil {
			return nil, fmt.Errorf("the sub-program %s failed: %w", name, failure)
		}
	}
	in.callbacks.dropStackTransforms()
	p.mu.Lock()
	defer p.mu.Unlock()
	// A program that quits half-way with status 0 must not pass for one that dropped its other resources.
	if p.exports == nil {
		return nil, fmt.Errorf("the sub-program %s ended before it had finished", name)
	}
	return p.exports, nil
}

// whereItIs tells which of several files named Pulumi.yaml a program's errors point into.
func (in *instance) whereItIs() string {
	given, isSecret := unwrap(in.request.Inputs.GetFields()["source"])
	if isSecret {
		return ""
	}
	return ", and its source is " + shown(given.GetStringValue(), in.line[len(in.line)-2].Program.Dir)
}
