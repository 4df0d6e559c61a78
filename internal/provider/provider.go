// Package provider is the stackyard resource provider.
package provider

import (
	"context"
	"encoding/json"
	"sync/atomic"

	pulumirpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/stackyard-dev/stackyard/internal/component"
)

const (
	// Name is the provider's package.
	Name = component.Package
	// Version is that of the provider's protocol, not of the release. Generated SDKs and state pin it, and Pulumi's CLI
	// wants an exact match, so it must not change with each release.
	Version = "1.0.0"
)

// Server implements the provider. The engine starts one for each provider resource.
type Server struct {
	pulumirpc.UnimplementedResourceProviderServer
	// Files is shared by the servers of one run of the engine.
	Files *Files
	// Programs gives the manager of sub-programs.
	Programs func() (*component.Manager, error)
	// OnCancel, if set, is called when the engine cancels or shuts down.
	OnCancel func()

	// typed is set by Parameterize.
	typed atomic.Pointer[Typed]
}

// GetPluginInfo gives the version.
func (*Server) GetPluginInfo(context.Context, *emptypb.Empty) (*pulumirpc.PluginInfo, error) {
	return &pulumirpc.PluginInfo{Version: Version}, nil
}

// GetSchema describes the provider's resources.
func (s *Server) GetSchema(context.Context, *pulumirpc.GetSchemaRequest) (*pulumirpc.GetSchemaResponse, error) {
	spec := ownSchema()
	if typed := s.typed.Load(); typed != nil {
		spec = typed.Schema()
	}
	content, err := json.Marshal(spec)
	return &pulumirpc.GetSchemaResponse{Schema: string(content)}, err
}

// Configure only announces features, since the provider has no settings.
func (*Server) Configure(context.Context, *pulumirpc.ConfigureRequest) (*pulumirpc.ConfigureResponse, error) {
	return &pulumirpc.ConfigureResponse{AcceptSecrets: true, AcceptResources: true, AcceptOutputs: true, SupportsPreview: true}, nil
}

// Cancel passes the engine's cancellation on.
func (s *Server) Cancel(context.Context, *emptypb.Empty) (*emptypb.Empty, error) {
	if s.OnCancel != nil {
		s.OnCancel()
	}
	return &emptypb.Empty{}, nil
}
