package language

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"

	"github.com/pulumi/pulumi/pkg/v3/resource/plugin"
	"github.com/pulumi/pulumi/sdk/v3/go/common/env"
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

// DynamicProgram is the program whose dependencies a dynamic provider runs with.
type DynamicProgram struct {
	Project string
	Info    plugin.ProgramInfo
	// IsSubProgram says that the provider's config is that program's, and not the stack's.
	IsSubProgram bool
}

// LocateFunc finds a dynamic provider's program from the provider's config.
type LocateFunc func(ctx context.Context, config *structpb.Struct) (DynamicProgram, error)

// DynamicProvider returns the provider of a package that has a DynamicRuntime.
// Its process starts when it is configured, since only then is its program known.
func (l *Launchers) DynamicProvider(plugins *plugin.Context, pkg string, variables env.Env, locate LocateFunc) plugin.Provider {
	process := &dynamicProcess{launchers: l, plugins: plugins, pkg: pkg, variables: variables, locate: locate}
	process.lifetime, process.stop = context.WithCancel(context.Background())
	client := pulumirpc.NewResourceProviderClient(process)
	return dynamicProvider{plugin.NewProviderWithClient(plugins, client, plugins.DisableProviderPreview()), process}
}

// dynamicHost is an installed program whose language has dynamic providers.
type dynamicHost interface {
	dynamicProvider(variables []string, engineAddress string) *exec.Cmd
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
	launchers *Launchers
	plugins   *plugin.Context
	pkg       string
	variables env.Env
	locate    LocateFunc
	lifetime  context.Context
	stop      context.CancelFunc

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
	ready, err := d.launchers.install(d.lifetime, DynamicRuntime(d.pkg), found.Info, d.plugins.Diag)
	if err != nil {
		return nil, err
	}
	variables, err := d.environment(found, config)
	if err != nil {
		return nil, err
	}
	cmd := ready.(dynamicHost).dynamicProvider(variables, d.plugins.Host.ServerAddr())
	cmd.Dir = found.Info.ProgramDirectory()
	return cmd, nil
}

// environment is what Pulumi gives to any provider's process.
func (d *dynamicProcess) environment(program DynamicProgram, config *structpb.Struct) ([]string, error) {
	settings, err := d.settings(program, config)
	if err != nil {
		return nil, err
	}
	variables := os.Environ()
	if d.variables != nil {
		for name, value := range d.variables.GetStore().Values() {
			variables = append(variables, name+"="+value)
		}
	}
	for name, value := range program.Info.Options() {
		variables = append(variables, fmt.Sprint("PULUMI_RUNTIME_", strings.ToUpper(name), "=", value))
	}
	for name, value := range d.plugins.CloudCredentialEnv {
		variables = slices.DeleteFunc(variables, func(variable string) bool { return strings.HasPrefix(variable, name+"=") })
		if value != "" {
			variables = append(variables, name+"="+value)
		}
	}
	return append(variables, "PULUMI_PROJECT="+program.Project, "PULUMI_NODEJS_PROJECT="+program.Project, "PULUMI_CONFIG="+string(settings)), nil
}

// settings encodes the config keys in the package's namespace. A sub-program's values override the stack's, as for other providers.
func (d *dynamicProcess) settings(program DynamicProgram, config *structpb.Struct) ([]byte, error) {
	settings := map[string]any{}
	for key, value := range d.plugins.Config() {
		if key.Namespace() == d.pkg {
			settings[key.Name()] = value
		}
	}
	if program.IsSubProgram {
		own, err := plugin.UnmarshalProperties(config, plugin.MarshalOptions{})
		if err != nil {
			return nil, err
		}
		for key, value := range own.Mappable() {
			if name, ok := strings.CutPrefix(key, d.pkg+":"); ok {
				settings[name] = value
			}
		}
	}
	return json.Marshal(settings)
}

func (d *dynamicProcess) start(cmd *exec.Cmd) (*grpc.ClientConn, error) {
	reader, writer := io.Pipe()
	cmd.Stdout = writer
	exited, exit := context.WithCancel(context.Background())
	d.running.Go(func() {
		defer exit()
		_ = writer.CloseWithError(runLogged(d.lifetime, cmd, d.plugins.Diag, runWithWatchdog))
	})
	stdout := bufio.NewReader(reader)
	port, err := stdout.ReadString('\n')
	d.running.Go(func() {
		rest := newLineWriter(d.plugins.Diag.Infof)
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
