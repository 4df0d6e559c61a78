package component

import (
	"context"
	"errors"

	"github.com/pulumi/pulumi/pkg/v3/resource/plugin"
	"github.com/pulumi/pulumi/sdk/v3/go/common/diag"
	"github.com/pulumi/pulumi/sdk/v3/go/common/promise"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	pulumirpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/stackyard-dev/stackyard/internal/activity"
	"github.com/stackyard-dev/stackyard/internal/program"
	"github.com/stackyard-dev/stackyard/internal/secrecy"
)

// Root puts a proxy between a stack's own program and the engine. The proxy corrects and checks each registration, and
// turns a remote pulumi:pulumi:Stack, which the engine cannot construct, into a sub-program.
func (s Setup) Root(runtime plugin.LanguageRuntime) plugin.LanguageRuntime {
	return rootRuntime{runtime, s}
}

type rootRuntime struct {
	plugin.LanguageRuntime
	setup Setup
}

func (r rootRuntime) Run(ctx context.Context, run plugin.RunInfo) (string, bool, error) {
	proxy := newServer()
	conn, err := proxy.peers.dial(run.MonitorAddress)
	if err != nil {
		return "", false, err
	}
	monitor := &rootProxy{passthrough: passthrough{monitor: pulumirpc.NewResourceMonitorClient(conn)}, setup: r.setup, dryRun: run.DryRun}
	var last program.Config
	if r.setup.RootConfig != nil {
		last, monitor.secrets = r.setup.RootConfig()
	}
	started := activity.Begin("Starting the program")
	defer started()
	err = proxy.start(func(server *grpc.Server) { pulumirpc.RegisterResourceMonitorServer(server, monitor) },
		grpc.ChainUnaryInterceptor(onFirstRequest(started), monitor.guard.intercept))
	if err != nil {
		return "", false, err
	}
	defer proxy.close()
	if r.setup.ImportID != nil {
		if _, err := monitor.RegisterStackTransform(ctx, proxy.callback(r.setup.importTransform(run))); err != nil {
			return "", false, err
		}
	}
	run.MonitorAddress = proxy.address
	var message string
	var reported bool
	if run.DryRun && holdsUnknown(run.Config) {
		err = r.runTwins(ctx, run, last)
	} else {
		message, reported, err = r.LanguageRuntime.Run(ctx, run)
	}
	if why, cannotRun := errors.AsType[unpreviewedError](err); cannotRun && monitor.guard.refusal.Load() == nil {
		// Report a failure, or the engine would show the program's other resources as deleted.
		r.setup.Unpreviewed("", why.Error())
		return "", true, nil
	}
	if message == "" && !reported && err == nil {
		if refusal := monitor.guard.finalCheck(r.setup); refusal != nil {
			return "", false, refusal
		}
	}
	return message, reported, err
}

func (r rootRuntime) runTwins(ctx context.Context, run plugin.RunInfo, last program.Config) error {
	root, err := r.setup.Resolver.Root()
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	return twins{
		declared: root.Program, last: last, engineAddress: r.setup.Plugins.Host.ServerAddr(),
		open: func(engineAddress string, sink diag.Sink) (plugin.LanguageRuntime, error) {
			return r.setup.openRuntime(ctx, root.Program.Runtime(), r.setup.Plugins, engineAddress, sink)
		},
	}.run(ctx, run)
}

type rootProxy struct {
	passthrough
	setup   Setup
	dryRun  bool
	secrets secrecy.Set
	guard   requestGuard
	root    promise.CompletionSource[string]
}

// RegisterResourceOutputs keeps a stack output's stored value if the update skipped the resource that it comes from.
// The engine would store it as unknown.
func (p *rootProxy) RegisterResourceOutputs(ctx context.Context, request *pulumirpc.RegisterResourceOutputsRequest) (*emptypb.Empty, error) {
	p.setup.Resolver.nullsOf("").restore(request.Outputs)
	markSecrets(request.Outputs, p.secrets.In)
	if !p.dryRun && p.setup.StoredOutputs != nil && isRootStack(resource.URN(request.Urn)) && hasUnknown(request.Outputs) {
		stored, err := p.setup.StoredOutputs()
		if err != nil {
			return nil, err
		}
		earlier, err := plugin.MarshalProperties(stored, keepAll)
		if err != nil {
			return nil, err
		}
		for name, value := range request.Outputs.Fields {
			if !hasUnknown(withField(nil, name, value)) {
				continue
			}
			if request.Outputs.Fields[name] = earlier.Fields[name]; earlier.Fields[name] == nil {
				delete(request.Outputs.Fields, name)
			}
		}
	}
	return p.monitor.RegisterResourceOutputs(ctx, request)
}

// SignalAndWaitForShutdown is not forwarded for a program that was refused, since it starts the deletes.
func (p *rootProxy) SignalAndWaitForShutdown(ctx context.Context, request *emptypb.Empty) (*emptypb.Empty, error) {
	if p.guard.finalCheck(p.setup) != nil {
		return request, nil
	}
	return p.monitor.SignalAndWaitForShutdown(ctx, request)
}

func (p *rootProxy) RegisterResource(ctx context.Context, request *pulumirpc.RegisterResourceRequest) (*pulumirpc.RegisterResourceResponse, error) {
	fixRegistration(ctx, request)
	p.setup.Resolver.nullsOf("").restoreInputs(request)
	markSecrets(request.Object, p.secrets.In)
	if stackToProgram(request) && request.Parent == "" {
		// Some SDKs give this type no default parent, and may register it before the root, so wait for the root.
		var err error
		if request.Parent, err = p.root.Promise().Result(ctx); err != nil {
			return nil, err
		}
	}
	response, err := p.monitor.RegisterResource(ctx, request)
	if err == nil && request.Type == stackType {
		p.root.Fulfill(response.Urn)
	}
	return response, err
}

func (p *rootProxy) ReadResource(ctx context.Context, request *pulumirpc.ReadResourceRequest) (*pulumirpc.ReadResourceResponse, error) {
	markSecrets(request.Properties, p.secrets.In)
	return p.monitor.ReadResource(ctx, request)
}

// stackToProgram turns a remote Stack into a Program, and reports whether it did.
func stackToProgram(request *pulumirpc.RegisterResourceRequest) bool {
	if request.Type != stackType || !request.Remote {
		return false
	}
	request.Type, request.Version, request.PackageRef = ProgramType, "", ""
	return true
}
