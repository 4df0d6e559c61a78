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
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/common/version"
	"github.com/pulumi/pulumi/sdk/v3/go/common/workspace"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/stackyard-dev/stackyard/internal/activity"
	"github.com/stackyard-dev/stackyard/internal/language"
)

// exitGrace is how long a sub-program that was kept for its hooks has to end by itself.
const exitGrace = 5 * time.Second

// process is the language runtime that runs a sub-program.
type process struct {
	runtime plugin.LanguageRuntime
	// plugins is nil for a program that uses one of our launchers and declares no packages.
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
	// hasTwins is set if twins run the program, in place of runtime.
	hasTwins bool
	// endStarting ends the report that the program is starting.
	endStarting func()
	closers     []io.Closer
	closed      bool
}

// hasStarted reports whether the program has been started. If so, its lock makes the sub-program's set-up visible to
// the caller.
func (p *process) hasStarted() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.exited != nil
}

// closeWith closes closer when the process is closed, or at once if it already is.
func (p *process) closeWith(closer io.Closer) {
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
	// Twins end when the manager is cancelled, and must be waited for.
	if hasTwins {
		<-exited
	}
	for _, closer := range slices.Backward(closers) {
		_ = closer.Close()
	}
}

// hostAt makes an official language plugin report to a sub-program's own engine proxy.
type hostAt struct {
	plugin.Host
	address string
}

func (h hostAt) ServerAddr() string { return h.address }

// openRuntime returns a new runtime, whose programs report to engineAddress and write to sink. The caller must close
// it.
func (s Setup) openRuntime(ctx context.Context, name string, plugins *plugin.Context, engineAddress string, sink diag.Sink) (plugin.LanguageRuntime, error) {
	if language.Builtin(name) {
		return s.Launchers.Runtime(name, engineAddress, sink), nil
	}
	own := *plugins
	own.Diag = sink
	return language.Official(ctx, hostAt{s.Plugins.Host, engineAddress}, &own, name)
}

// prepare renders the program, installs what it needs and opens its language runtime.
func (sub *subProgram) prepare(ctx context.Context) (err error) {
	manager, program := sub.manager, sub.chain.program()
	project, name := program.Program.Project, program.Program.Runtime()
	defer activity.Begin("Preparing the sub-program %s", project.Name)()
	if err := plugin.ValidatePulumiVersionRange(project.RequiredPulumiVersion, version.Version); err != nil {
		return fmt.Errorf("the requiredPulumiVersion of %s: %w", project.Name, err)
	}
	if err := sub.checkLocalPlugins(ctx, project); err != nil {
		return err
	}
	if err := manager.Resolver.place(ctx, sub.chain, sub.request.Project, sub.request.Stack); err != nil {
		return err
	}
	if sub.info, err = language.Info(project, program.Dir); err != nil {
		return err
	}
	var plugins *plugin.Context
	declared := language.Packages{Project: project, Dir: program.Dir, Registry: manager.Registry}
	if !language.Builtin(name) || len(project.Packages) > 0 {
		plugins, err = plugin.NewContextWithRoot(context.WithoutCancel(ctx), sub.sink(), nil, manager.Plugins.Host,
			sub.info.ProgramDirectory(), program.Dir, project.Runtime.Options(), false, nil, project.Plugins, project.GetPackageSpecs(), nil, nil)
		if err != nil {
			return err
		}
		sub.process.closeWith(plugins)
	}
	if err := manager.Launchers.InstallPackages(ctx, plugins, declared); err != nil {
		return err
	}
	runtime, err := manager.openRuntime(ctx, name, plugins, sub.server.address, sub.sink())
	if err != nil {
		return err
	}
	sub.process.closeWith(runtime)
	sub.process.runtime, sub.process.plugins = runtime, plugins
	sub.process.required = sync.OnceValues(func() ([]workspace.PackageDescriptor, error) {
		packages, _, err := runtime.GetRequiredPackages(manager.lifetime, sub.info)
		return packages, err
	})
	if err := manager.Launchers.Install(ctx, name, runtime, sub.info, sub.sink()); err != nil {
		return err
	}
	return manager.Launchers.InstallReported(ctx, plugins, declared, runtime, sub.info)
}

// checkLocalPlugins refuses a provider that only the sub-program can find: the engine
// looks in the root project alone, and a destroy runs no sub-program at all.
func (sub *subProgram) checkLocalPlugins(ctx context.Context, project *workspace.Project) error {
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
		if !slices.ContainsFunc(sub.manager.Plugins.ProjectPlugins(), func(p workspace.ProjectPlugin) bool { return p.Name == name }) {
			return fmt.Errorf("%s loads the provider %s from a folder: list it under `plugins:` or `packages:` in the root project too", project.Name, name)
		}
	}
	return nil
}

// awaitStart waits for the program's turn. YAML programs need none, since they share one process.
func (sub *subProgram) awaitStart(ctx context.Context) error {
	if _, err := programMemory(); err != nil {
		return err
	}
	if runtime := sub.chain.program().Program.Runtime(); runtime == language.YAML && language.Builtin(runtime) {
		return nil
	}
	return sub.ticket.await(ctx, sub.info.ProgramDirectory(), max(depthOf(resource.URN(sub.request.Parent))+1, len(sub.sources)))
}

// endStart is called at the program's first request, which cannot come before the process has started.
func (sub *subProgram) endStart() {
	sub.process.endStarting()
	sub.ticket.endStart()
}

// run returns the program's exports once it has registered all its resources.
func (sub *subProgram) run(ctx context.Context) (*structpb.Struct, error) {
	p, request, name := &sub.process, sub.request, sub.chain.program().Program.Name()
	run := plugin.RunInfo{
		Info: sub.info, Pwd: sub.info.ProgramDirectory(), MonitorAddress: sub.server.address,
		LoaderAddress: sub.manager.Plugins.LoaderAddr(), MapperAddress: sub.manager.Plugins.MapperAddr(),
		Organization: request.Organization, Project: name, Stack: request.Stack, DryRun: request.DryRun, Parallel: request.Parallel,
	}
	run.Config, run.ConfigSecretKeys = sub.config.forProgram()
	defer sub.ticket.leave()
	if err := sub.awaitStart(ctx); err != nil {
		return nil, err
	}
	starting := activity.Begin("Starting the sub-program %s", name)
	defer starting()
	exited := make(chan struct{})
	p.mu.Lock()
	p.endStarting = starting
	p.exited, p.hasTwins = exited, holdsUnknown(run.Config)
	p.mu.Unlock()
	var failure error
	go func() {
		defer close(exited)
		// The program may outlive Construct, for its hooks.
		if p.hasTwins {
			failure = sub.runTwins(sub.manager.lifetime, run)
			return
		}
		message, reported, err := p.runtime.Run(context.WithoutCancel(ctx), run)
		if failure = err; message != "" {
			failure = errors.New(message)
		} else if reported {
			failure = errors.New("its own output says why" + sub.sourceHint())
		}
	}()
	select {
	case <-ctx.Done():
		return nil, errors.Join(ctx.Err(), p.runtime.Cancel(context.WithoutCancel(ctx)))
	case <-p.finished:
	case <-exited:
		// Close now, or an official language plugin would stay alive for the whole deployment.
		defer p.close()
		if failure != nil {
			return nil, fmt.Errorf("the sub-program %s failed: %w", name, failure)
		}
	}
	sub.callbacks.dropStackTransforms()
	p.mu.Lock()
	defer p.mu.Unlock()
	// A program that exits half-way with status 0 must fail, or the engine would delete the resources that it did not
	// reach.
	if p.exports == nil {
		return nil, fmt.Errorf("the sub-program %s ended before it had finished", name)
	}
	return p.exports, nil
}

// sourceHint names the program's source, since its errors could point into any of several files named Pulumi.yaml.
func (sub *subProgram) sourceHint() string {
	given, isSecret := unwrap(sub.request.Inputs.GetFields()["source"])
	if isSecret {
		return ""
	}
	return ", and its source is " + displaySource(given.GetStringValue(), sub.chain[len(sub.chain)-2].Program.Dir)
}
