package yaml

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync"

	"github.com/pulumi/pulumi-yaml/pkg/pulumiyaml"
	"github.com/pulumi/pulumi-yaml/pkg/pulumiyaml/ast"
	"github.com/pulumi/pulumi/pkg/v3/resource/plugin"
	"github.com/pulumi/pulumi/sdk/v3/go/common/util/rpcutil"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi/provider"
	pulumirpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"
	"google.golang.org/protobuf/types/known/emptypb"
)

// componentProvider serves the components in a PulumiPlugin.yaml.
type componentProvider struct {
	pulumirpc.UnimplementedResourceProviderServer
	template *ast.TemplateDecl
	loader   pulumiyaml.PackageLoader
	engine   *provider.HostClient
	// formatting runs formatTexts on the first request, since only a request tells whether this is a preview.
	formatting sync.Once
}

func serveComponents(template *ast.TemplateDecl, loader pulumiyaml.PackageLoader, engineAddress string) error {
	engine, err := provider.NewHostClient(engineAddress)
	if err != nil {
		return err
	}
	server, err := rpcutil.ServeWithOptions(rpcutil.ServeOptions{Init: func(server *grpc.Server) error {
		pulumirpc.RegisterResourceProviderServer(server, &componentProvider{template: template, loader: loader, engine: engine})
		return nil
	}})
	if err != nil {
		return err
	}
	fmt.Println(server.Port)
	return <-server.Done
}

func (c *componentProvider) GetPluginInfo(context.Context, *emptypb.Empty) (*pulumirpc.PluginInfo, error) {
	return &pulumirpc.PluginInfo{Version: c.template.Version.GetValue()}, nil
}

func (c *componentProvider) GetSchema(context.Context, *pulumirpc.GetSchemaRequest) (*pulumirpc.GetSchemaResponse, error) {
	spec, err := c.template.GenerateSchema()
	if err != nil {
		return nil, err
	}
	content, err := json.Marshal(spec)
	return &pulumirpc.GetSchemaResponse{Schema: string(content)}, err
}

func (*componentProvider) Configure(context.Context, *pulumirpc.ConfigureRequest) (*pulumirpc.ConfigureResponse, error) {
	return &pulumirpc.ConfigureResponse{AcceptSecrets: true, AcceptResources: true, AcceptOutputs: true, SupportsPreview: true}, nil
}

func (*componentProvider) Cancel(context.Context, *emptypb.Empty) (*emptypb.Empty, error) {
	return &emptypb.Empty{}, nil
}

func (c *componentProvider) Construct(ctx context.Context, request *pulumirpc.ConstructRequest) (*pulumirpc.ConstructResponse, error) {
	c.formatting.Do(func() {
		for _, entry := range c.template.Components.Entries {
			formatTexts(entry.Value, pulumi.RunInfo{DryRun: request.DryRun}, nil)
		}
	})
	response, err := provider.Construct(ctx, request, c.engine.EngineConn(), func(
		program *pulumi.Context, kind, name string, inputs provider.ConstructInputs, options pulumi.ResourceOption,
	) (*provider.ConstructResult, error) {
		values, err := inputs.Map()
		if err != nil {
			return nil, err
		}
		program.Log = explainingLog{program.Log}
		urn, outputs, err := pulumiyaml.RunComponentTemplate(program, kind, name, options, c.template, values, c.loader)
		if err != nil {
			err = errors.New(explainNulls(err.Error()))
		}
		return &provider.ConstructResult{URN: urn, State: outputs}, err
	})
	// The engine has already reported why it stopped, so tell it not to show this error too.
	if err != nil && monitorShutDown.MatchString(err.Error()) {
		_ = grpc.SetTrailer(ctx, metadata.Pairs(plugin.ErrorAlreadyReportedTrailer, "true"))
	}
	return response, err
}
