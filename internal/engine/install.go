package engine

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"sync"

	"github.com/pulumi/pulumi/pkg/v3/engine"
	"github.com/pulumi/pulumi/pkg/v3/resource/plugin"
	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/providers"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/common/tokens"
	"github.com/pulumi/pulumi/sdk/v3/go/common/workspace"

	"github.com/stackyard-dev/stackyard/internal/activity"
	"github.com/stackyard-dev/stackyard/internal/checkout"
	"github.com/stackyard-dev/stackyard/internal/component"
	"github.com/stackyard-dev/stackyard/internal/home"
	"github.com/stackyard-dev/stackyard/internal/language"
)

// rootFolder is the work folder of a stack's own program.
const rootFolder = "root"

func (d *deployment) workDir() string {
	return filepath.Join(d.home.Work(d.stack.Name.Project, d.stack.Name.Stack), rootFolder)
}

func (d *deployment) setUpHosts(ctx context.Context, ledger component.Ledger) {
	launchers := language.NewLaunchers(d.home, &d.holds)
	launchers.SkipInstall, launchers.Stack = d.spec.Options.SkipInstall, d.backend.String()+" "+d.stackFlag()
	launchers.Disposable, launchers.GivenPins = d.spec.Isolation.DisposableFolder, d.spec.Dependencies
	d.atClose(func() error {
		d.result.Dependencies = launchers.Dependencies()
		return launchers.Close()
	})
	if d.checkout != nil && d.runsProgram() {
		launchers.Warm(d.checkout.Program.Runtime())
	}
	resolver := &component.Resolver{Home: d.home, Ledger: ledger, Root: d.root, Holds: &d.holds, Launchers: launchers}
	resolver.Reserve = sync.OnceValue(func() error {
		release, err := home.Lock(ctx, d.workDir(), func() { d.notef("Waiting for another run of %s on this machine", d.stack.Name) })
		if err == nil {
			d.atClose(func() error { release(); return nil })
		}
		return err
	})
	d.hosts = hostSetup{Home: d.home, Stack: d.stack.Name, Setup: component.Setup{
		Resolver: resolver, Launchers: launchers, Registry: d.backend.Registry(), Embedded: true,
		CheckEmpty: d.checkEmpty, StoredOutputs: d.storedOutputs, RootConfig: d.rootConfig,
		Stored:      func() []apitype.ResourceV3 { return d.stored.Resources },
		PlacedRoot:  sync.OnceValues(func() (*checkout.Checkout, error) { return d.placeRoot(ctx) }),
		Unpreviewed: func(scope resource.URN, why string) { d.lastPreview.unpreviewed.Store(scope, why) },
	}}
}

func (d *deployment) root() (*checkout.Checkout, error) {
	if d.checkout == nil {
		return nil, fmt.Errorf("name the source of %s, which was %s", d.stack.Name, cmp.Or(d.stack.Tag(sourceTag), "not recorded"))
	}
	return d.checkout, nil
}

// placeRoot returns the root program in its folder, where providers read relative paths. If no source was named, it
// opens the one that the stack records.
func (d *deployment) placeRoot(ctx context.Context) (*checkout.Checkout, error) {
	root, name := d.checkout, d.stack.Name
	if root == nil {
		recorded := d.stack.Tag(sourceTag)
		if recorded == "" {
			return d.root()
		}
		ref, err := checkout.ParseHere(recorded)
		if err != nil {
			return nil, err
		}
		if root, err = checkout.Open(ctx, d.home, checkout.Request{Ref: ref, Revision: d.result.Revision, Project: name.Project, Holds: &d.holds}); err != nil {
			return nil, err
		}
	}
	if root.Dir != "" {
		return root, nil
	}
	return root, d.hosts.Resolver.Render(ctx, root, name.Project, name.Stack, rootFolder)
}

// needsFiles reports whether the engine must be given the program's folder.
func (d *deployment) needsFiles() bool {
	if d.checkout == nil {
		return false
	}
	project := d.checkout.Program.Project
	hasOwnPlugins := project.Plugins != nil || len(project.Packages) > 0
	return d.runsProgram() || hasOwnPlugins || slices.ContainsFunc(d.stored.Resources, isDynamicProvider)
}

func isDynamicProvider(state apitype.ResourceV3) bool {
	return providers.IsProviderType(state.Type) && language.DynamicRuntime(string(state.Type.Name())) != ""
}

// install renders the program and installs what it needs, so that their faults show before any state is written.
func (d *deployment) install(ctx context.Context) error {
	if !d.needsFiles() {
		return nil
	}
	defer activity.Begin("Preparing the program")()
	name := d.stack.Name
	if err := d.hosts.Resolver.Render(ctx, d.checkout, name.Project, name.Stack, rootFolder); err != nil || !d.runsProgram() {
		return err
	}
	project := d.checkout.Program.Project
	if err := plugin.ValidatePulumiVersionRange(project.RequiredPulumiVersion, Version()); err != nil {
		return fmt.Errorf("the project's requiredPulumiVersion: %w", err)
	}
	info, err := language.Info(project, d.checkout.Dir)
	if err != nil {
		return err
	}
	return d.withPlugins(ctx, func(host *host, plugins *plugin.Context) error {
		runtime, err := host.LanguageRuntime(plugins, project.Runtime.Name())
		if err != nil {
			return err
		}
		packages := language.Packages{Project: project, Dir: d.checkout.Dir, Registry: d.hosts.Registry}
		if err := d.hosts.Launchers.InstallPackages(ctx, plugins, packages); err != nil {
			return err
		}
		if err := d.hosts.Launchers.Install(ctx, project.Runtime.Name(), runtime, info, d.sink); err != nil {
			return err
		}
		return d.hosts.Launchers.InstallReported(ctx, plugins, packages, runtime, info)
	})
}

// project is what the engine is told of the program. dir is empty if the program's files are not needed.
func (d *deployment) project() (project *workspace.Project, dir string) {
	if d.needsFiles() {
		return d.checkout.Program.Project, d.checkout.Dir
	}
	return &workspace.Project{
		Name: tokens.PackageName(d.stack.Name.Project),
		// Only Pulumi Cloud records the runtime, and a project must name one.
		Runtime: workspace.NewProjectRuntimeInfo(cmp.Or(d.stack.Tag(apitype.ProjectRuntimeTag), "unknown"), nil),
	}, ""
}

// withPlugins calls use with a plugin host, outside a pass of the engine.
func (d *deployment) withPlugins(ctx context.Context, use func(*host, *plugin.Context) error) error {
	host, err := d.hosts.newHost(ctx, d.sink, d.sink, nil)
	if err != nil {
		return err
	}
	defer func() { _ = host.Close() }()
	project, dir := d.project()
	_, _, plugins, err := engine.ProjectInfoContext(
		ctx, &engine.Projinfo{Proj: project, Root: dir}, host, d.sink, d.sink, false, nil, nil, d.backend.PluginEnv())
	if err != nil {
		return err
	}
	defer func() { _ = plugins.Close() }()
	return use(host, plugins)
}
