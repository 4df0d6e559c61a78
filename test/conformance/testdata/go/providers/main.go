// Every component provider of the suite.
package main

import (
	"context"
	_ "embed"
	"log"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi/provider"
	pulumirpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"
	"google.golang.org/protobuf/types/known/emptypb"
)

//go:embed schema.json
var schema string

type components struct {
	pulumirpc.UnimplementedResourceProviderServer
	host *provider.HostClient
}

func (components) GetPluginInfo(context.Context, *emptypb.Empty) (*pulumirpc.PluginInfo, error) {
	return &pulumirpc.PluginInfo{Version: "PLUGIN_VERSION"}, nil
}

func (components) GetSchema(context.Context, *pulumirpc.GetSchemaRequest) (*pulumirpc.GetSchemaResponse, error) {
	return &pulumirpc.GetSchemaResponse{Schema: schema}, nil
}

func (components) Configure(context.Context, *pulumirpc.ConfigureRequest) (*pulumirpc.ConfigureResponse, error) {
	return &pulumirpc.ConfigureResponse{AcceptSecrets: true, AcceptResources: true, AcceptOutputs: true, SupportsPreview: true}, nil
}

func (components) Cancel(_ context.Context, none *emptypb.Empty) (*emptypb.Empty, error) {
	return none, nil
}

func (c components) Construct(ctx context.Context, request *pulumirpc.ConstructRequest) (*pulumirpc.ConstructResponse, error) {
	response, err := provider.Construct(ctx, request, c.host.EngineConn(), construct)
	// The other SDKs do this by themselves.
	if err != nil && strings.Contains(err.Error(), "resource monitor shut down") {
		_ = grpc.SetTrailer(ctx, metadata.Pairs("pulumi-error-already-reported", "true"))
	}
	return response, err
}

func construct(ctx *pulumi.Context, kind, name string, given provider.ConstructInputs, options pulumi.ResourceOption) (*provider.ConstructResult, error) {
	inputs, err := given.Map()
	if err != nil {
		return nil, err
	}
	component, outputs := &pulumi.ResourceState{}, pulumi.Map{}
	if err := ctx.RegisterComponentResourceV2(kind, name, inputs, component, options); err != nil {
		return nil, err
	}
	switch strings.Split(kind, ":")[2] {
	case "Simple":
		outputs = inputs
		opposite := pulumi.ToOutput(inputs["value"]).ApplyT(func(value any) bool { return value == false })
		err = ctx.RegisterResource("simple:index:Resource", name+"-child", pulumi.Map{"value": opposite}, &pulumi.CustomResourceState{},
			pulumi.Parent(component), pulumi.Version("2.0.0"))
	case "Wrapper":
		err = ctx.RegisterRemoteComponentResource("failingcomponent:index:Component", name+"-inner", nil, &pulumi.ResourceState{},
			pulumi.Parent(component), pulumi.Version("59.0.0"))
	case "BuiltinInfo":
		outputs = pulumi.ToMap(map[string]any{"stack": ctx.Stack(), "project": ctx.Project(), "organization": ctx.Organization()})
	}
	if err != nil {
		return nil, err
	}
	return &provider.ConstructResult{URN: component.URN(), State: outputs}, ctx.RegisterResourceOutputs(component, outputs)
}

func main() {
	err := provider.Main("PLUGIN_NAME", func(host *provider.HostClient) (pulumirpc.ResourceProviderServer, error) {
		return components{host: host}, nil
	})
	if err != nil {
		log.Fatal(err)
	}
}
