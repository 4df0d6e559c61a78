package component

import (
	"context"

	"github.com/pulumi/pulumi/pkg/v3/resource/plugin"
	"github.com/pulumi/pulumi/sdk/v3/go/common/promise"
	pulumirpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"google.golang.org/grpc"
)

// WithStackType lets a root program register a remote pulumi:pulumi:Stack as a sub-program.
// That takes a proxy, since the engine gives package pulumi to its own provider, which constructs nothing.
// The proxy also repairs each registration.
func WithStackType(runtime plugin.LanguageRuntime) plugin.LanguageRuntime {
	return rootRuntime{runtime}
}

type rootRuntime struct{ plugin.LanguageRuntime }

func (r rootRuntime) Run(ctx context.Context, run plugin.RunInfo) (string, bool, error) {
	proxy := newServer()
	conn, err := proxy.peers.dial(run.MonitorAddress)
	if err != nil {
		return "", false, err
	}
	err = proxy.start(func(server *grpc.Server) {
		pulumirpc.RegisterResourceMonitorServer(server, &rootProxy{passthrough: passthrough{monitor: pulumirpc.NewResourceMonitorClient(conn)}})
	})
	if err != nil {
		return "", false, err
	}
	defer proxy.close()
	run.MonitorAddress = proxy.address
	return r.LanguageRuntime.Run(ctx, run)
}

type rootProxy struct {
	passthrough
	root promise.CompletionSource[string]
}

func (p *rootProxy) RegisterResource(ctx context.Context, request *pulumirpc.RegisterResourceRequest) (*pulumirpc.RegisterResourceResponse, error) {
	repair(ctx, request)
	if respell(request) && request.Parent == "" {
		// Some SDKs give this type no default parent, and so do not wait for the root either.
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

// respell turns a remote Stack into a Program, and reports whether it did.
func respell(request *pulumirpc.RegisterResourceRequest) bool {
	if request.Type != stackType || !request.Remote {
		return false
	}
	request.Type, request.Version, request.PackageRef = ProgramType, "", ""
	return true
}
