package engine

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/pulumi/pulumi/pkg/v3/backend/diy/unauthenticatedregistry"
	"github.com/pulumi/pulumi/pkg/v3/engine"
	"github.com/pulumi/pulumi/sdk/v3/go/common/env"
	"github.com/pulumi/pulumi/sdk/v3/go/common/util/rpcutil"
	"github.com/pulumi/pulumi/sdk/v3/go/common/workspace"
	pulumirpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"

	"github.com/stackyard-dev/stackyard/internal/cache"
	"github.com/stackyard-dev/stackyard/internal/checkout"
	"github.com/stackyard-dev/stackyard/internal/component"
	"github.com/stackyard-dev/stackyard/internal/home"
	"github.com/stackyard-dev/stackyard/internal/language"
	"github.com/stackyard-dev/stackyard/internal/provider"
)

const engineCheckInterval = 30 * time.Second

// pluginProcess is the stackyard provider as a plugin of Pulumi's own CLI.
type pluginProcess struct {
	home   home.Dir
	engine pulumirpc.EngineClient
	holds  cache.Holds

	mu sync.Mutex
	// host is made for the first sub-program. A stack of Files needs none.
	host    *host
	manager *component.Manager
}

// ServePlugin serves the stackyard provider to the engine at engineAddress, until ctx ends or the engine is gone.
// It tells the engine its port on out.
func ServePlugin(ctx context.Context, engineAddress string, out io.Writer) error {
	dir, err := home.Find()
	if err != nil {
		return err
	}
	conn, err := grpc.NewClient(engineAddress, grpc.WithTransportCredentials(insecure.NewCredentials()), rpcutil.GrpcChannelOptions())
	if err != nil {
		return err
	}
	defer func() { _ = conn.Close() }()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	if err := rpcutil.Healthcheck(ctx, engineAddress, engineCheckInterval, stop); err != nil {
		return err
	}
	p := &pluginProcess{home: dir, engine: pulumirpc.NewEngineClient(conn)}
	served := &provider.Server{Files: &provider.Files{Dir: dir.Files()}, Programs: p.programs, OnCancel: p.cancel}
	handle, err := rpcutil.ServeWithOptions(rpcutil.ServeOptions{Init: func(server *grpc.Server) error {
		pulumirpc.RegisterResourceProviderServer(server, served)
		return nil
	}})
	if err != nil {
		return err
	}
	if _, err := fmt.Fprintln(out, handle.Port); err != nil {
		return err
	}
	<-ctx.Done()
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.host == nil {
		return nil
	}
	return errors.Join(p.host.Close(), p.host.setup.Launchers.Close(), p.holds.Finish(context.WithoutCancel(ctx), dir))
}

func (p *pluginProcess) cancel() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.manager != nil {
		p.manager.Cancel()
	}
}

// programs returns the manager of sub-programs. It builds its own plugin host for the root project, since it cannot use
// the CLI's.
func (p *pluginProcess) programs() (*component.Manager, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.manager != nil {
		return p.manager, nil
	}
	ctx := context.Background()
	root, err := p.openRoot(ctx)
	if err != nil {
		return nil, err
	}
	sink, status := &component.LogSink{Engine: p.engine}, &component.LogSink{Engine: p.engine, Ephemeral: true}
	launchers := language.NewLaunchers(p.home, &p.holds)
	resolver := &component.Resolver{
		Home: p.home, Ledger: component.ParentLedger(p.home), Holds: &p.holds, Launchers: launchers,
		Root: func() (*checkout.Checkout, error) { return root, nil },
	}
	setup := hostSetup{Home: p.home, Setup: component.Setup{
		Resolver: resolver, Launchers: launchers, Registry: unauthenticatedregistry.New(sink, env.Global()),
	}}
	if p.host, err = setup.newHost(ctx, sink, status, nil); err != nil {
		return nil, err
	}
	_, _, plugins, err := engine.ProjectInfoContext(
		ctx, &engine.Projinfo{Proj: root.Program.Project, Root: root.Dir}, p.host, sink, status, false, nil, nil, nil)
	if err != nil {
		return nil, errors.Join(err, p.host.Close())
	}
	p.manager = p.host.manager(plugins)
	return p.manager, nil
}

// openRoot finds the project from the working directory, which is where the CLI starts its plugins.
func (p *pluginProcess) openRoot(ctx context.Context) (*checkout.Checkout, error) {
	workingDir, err := os.Getwd()
	if err != nil {
		return nil, err
	}
	manifest, err := workspace.DetectProjectPathFrom(workingDir)
	if err != nil {
		return nil, fmt.Errorf("sub-programs need the folder of the calling project: %w", err)
	}
	ref, err := checkout.ParseHere(filepath.Dir(manifest))
	if err != nil {
		return nil, err
	}
	root, err := checkout.Open(ctx, p.home, checkout.Request{Ref: ref})
	if err != nil {
		return nil, err
	}
	// Pulumi's CLI runs a program in place, even a template.
	root.Dir = root.Program.Dir
	return root, nil
}
