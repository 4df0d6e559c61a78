package language

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os/exec"
	"strings"
	"sync"

	"github.com/pulumi/pulumi/pkg/v3/resource/plugin"
	"github.com/pulumi/pulumi/sdk/v3/go/common/diag"
	"github.com/pulumi/pulumi/sdk/v3/go/common/util/rpcutil"
	pulumirpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/structpb"
)

// DynamicRuntime returns the runtime whose dynamic resources a provider package serves, or "".
func DynamicRuntime(pkg string) string {
	return map[string]string{"pulumi-nodejs": NodeJS, "pulumi-python": Python}[pkg]
}

// DynamicHome is the program whose dependencies a dynamic provider runs with.
type DynamicHome struct {
	Project string
	Info    plugin.ProgramInfo
}

// LocateFunc finds a dynamic provider's program from the provider's config.
type LocateFunc func(ctx context.Context, config *structpb.Struct) (DynamicHome, error)

// DynamicProvider returns the provider of a runtime's dynamic resources.
// Its process starts when it is configured, since only then is its program known.
func (l *Launchers) DynamicProvider(plugins *plugin.Context, runtime string, locate LocateFunc) plugin.Provider {
	process := &dynamicProcess{
		launchers: l, runtime: runtime, locate: locate, engineAddress: plugins.Host.ServerAddr(), sink: plugins.Diag,
	}
	process.lifetime, process.stop = context.WithCancel(context.Background())
	client := pulumirpc.NewResourceProviderClient(process)
	return dynamicProvider{plugin.NewProviderWithClient(plugins, client, plugins.DisableProviderPreview()), process}
}

type dynamicProvider struct {
	plugin.Provider
	process *dynamicProcess
}

func (p dynamicProvider) Close() error {
	p.process.stop()
	p.process.mu.Lock()
	defer p.process.mu.Unlock()
	p.process.running.Wait()
	return nil
}

// dynamicProcess is a connection to a process that may not have started yet.
type dynamicProcess struct {
	launchers     *Launchers
	runtime       string
	locate        LocateFunc
	engineAddress string
	sink          diag.Sink
	lifetime      context.Context
	stop          context.CancelFunc

	mu      sync.Mutex
	conn    *grpc.ClientConn
	running sync.WaitGroup
}

func (d *dynamicProcess) Invoke(ctx context.Context, method string, request, reply any, options ...grpc.CallOption) error {
	conn, err := d.connect(request)
	if err != nil {
		return err
	}
	return conn.Invoke(ctx, method, request, reply, options...)
}

func (d *dynamicProcess) NewStream(context.Context, *grpc.StreamDesc, string, ...grpc.CallOption) (grpc.ClientStream, error) {
	return nil, status.Error(codes.Unimplemented, "dynamic providers have no streams")
}

func (d *dynamicProcess) connect(request any) (*grpc.ClientConn, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.conn != nil {
		return d.conn, nil
	}
	configure, ok := request.(*pulumirpc.ConfigureRequest)
	if !ok {
		// This is also what the SDKs answer to the calls that come before Configure.
		return nil, status.Error(codes.Unimplemented, "the dynamic provider is not configured yet")
	}
	cmd, err := d.command(configure.GetArgs())
	if err == nil {
		d.conn, err = d.start(cmd)
	}
	if err != nil {
		// Pulumi's client panics on an error that is not gRPC's.
		return nil, status.Error(codes.FailedPrecondition, err.Error())
	}
	return d.conn, nil
}

func (d *dynamicProcess) command(config *structpb.Struct) (*exec.Cmd, error) {
	found, err := d.locate(d.lifetime, config)
	if err != nil {
		return nil, err
	}
	ready, err := d.launchers.install(d.lifetime, d.runtime, found.Info, d.sink)
	if err != nil {
		return nil, err
	}
	cmd := ready.(interface{ dynamicProvider(string) *exec.Cmd }).dynamicProvider(d.engineAddress)
	cmd.Dir = found.Info.ProgramDirectory()
	cmd.Env = append(cmd.Env, "PULUMI_PROJECT="+found.Project, "PULUMI_NODEJS_PROJECT="+found.Project)
	return cmd, nil
}

func (d *dynamicProcess) start(cmd *exec.Cmd) (*grpc.ClientConn, error) {
	reader, writer := io.Pipe()
	cmd.Stdout = writer
	exited, exit := context.WithCancel(context.Background())
	d.running.Go(func() {
		defer exit()
		_ = writer.CloseWithError(runLogged(d.lifetime, cmd, d.sink))
	})
	stdout := bufio.NewReader(reader)
	port, err := stdout.ReadString('\n')
	d.running.Go(func() {
		rest := newLineWriter(d.sink.Infof)
		defer rest.flush()
		_, _ = io.Copy(rest, stdout)
	})
	if err != nil {
		return nil, fmt.Errorf("the dynamic provider did not start: %w", err)
	}
	conn, err := grpc.NewClient("127.0.0.1:"+strings.TrimSpace(port),
		grpc.WithTransportCredentials(insecure.NewCredentials()), rpcutil.GrpcChannelOptions())
	if err == nil {
		context.AfterFunc(exited, func() { _ = conn.Close() })
	}
	return conn, err
}
