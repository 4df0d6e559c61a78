// Package provider is the stackyard resource provider.
package provider

import (
	"context"
	"encoding/json"

	pulumirpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"google.golang.org/protobuf/types/known/emptypb"
)

const (
	// Name is the provider's package.
	Name = "stackyard"
	// Version is that of the provider's protocol, not of the release. Generated SDKs and state
	// pin it, and Pulumi's CLI looks for an exact match, so it outlives upgrades.
	Version = "1.0.0"
)

// Server is one instance of the provider.
type Server struct {
	pulumirpc.UnimplementedResourceProviderServer
	// Files is shared by the instances of one run of the engine.
	Files *Files
}

// GetPluginInfo gives the version.
func (*Server) GetPluginInfo(context.Context, *emptypb.Empty) (*pulumirpc.PluginInfo, error) {
	return &pulumirpc.PluginInfo{Version: Version}, nil
}

// GetSchema describes the provider's resources.
func (s *Server) GetSchema(context.Context, *pulumirpc.GetSchemaRequest) (*pulumirpc.GetSchemaResponse, error) {
	content, err := json.Marshal(ownSchema())
	return &pulumirpc.GetSchemaResponse{Schema: string(content)}, err
}

// Configure has nothing to take: the provider has no settings.
func (*Server) Configure(context.Context, *pulumirpc.ConfigureRequest) (*pulumirpc.ConfigureResponse, error) {
	return &pulumirpc.ConfigureResponse{AcceptSecrets: true, AcceptResources: true, AcceptOutputs: true, SupportsPreview: true}, nil
}
