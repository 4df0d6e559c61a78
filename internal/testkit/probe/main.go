// Probe is a provider for tests. Its Thing shows which settings and assets reached it, and can be made to fail or wait.
package main

import (
	"cmp"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"maps"
	"os"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource/sig"
	"github.com/pulumi/pulumi/sdk/v3/go/common/util/rpcutil"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi/provider"
	pulumirpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/protobuf/types/known/emptypb"
	"google.golang.org/protobuf/types/known/structpb"
)

//go:embed schema.json
var schema string

const unknownText = "04da6b54-80e4-46f7-96ec-b56ff0331ba9"

type probe struct {
	pulumirpc.UnimplementedResourceProviderServer
	settings *structpb.Struct
}

func main() {
	server, err := rpcutil.ServeWithOptions(rpcutil.ServeOptions{Options: []grpc.ServerOption{grpc.ChainUnaryInterceptor(trace)}, Init: func(server *grpc.Server) error {
		pulumirpc.RegisterResourceProviderServer(server, cloud{&probe{}})
		return nil
	}})
	if err != nil {
		panic(err)
	}
	fmt.Println(server.Port)
	// The engine holds the other end of standard input, so this ends with an engine that is killed.
	_, _ = os.Stdin.Read(make([]byte, 1))
}

// trace adds all that the probe is sent to the file PROBE_TRACE.
func trace(ctx context.Context, request any, _ *grpc.UnaryServerInfo, serve grpc.UnaryHandler) (any, error) {
	if err := appendLine(os.Getenv("PROBE_TRACE"), fmt.Sprint(request)); err != nil {
		return nil, err
	}
	return serve(ctx, request)
}

func (*probe) GetPluginInfo(context.Context, *emptypb.Empty) (*pulumirpc.PluginInfo, error) {
	return &pulumirpc.PluginInfo{Version: "9.0.0"}, nil
}

func (*probe) GetSchema(context.Context, *pulumirpc.GetSchemaRequest) (*pulumirpc.GetSchemaResponse, error) {
	return &pulumirpc.GetSchemaResponse{Schema: schema}, nil
}

func (p *probe) Configure(_ context.Context, request *pulumirpc.ConfigureRequest) (*pulumirpc.ConfigureResponse, error) {
	p.settings = request.Args
	return &pulumirpc.ConfigureResponse{SupportsPreview: true, AcceptSecrets: true, SupportsAutonamingConfiguration: true}, nil
}

// where returns "profile/region", followed by the text of the keyFile.
func (p *probe) where() *structpb.Value {
	fields := p.settings.GetFields()
	return structpb.NewStringValue(fields["profile"].GetStringValue() + "/" + fields["region"].GetStringValue() + textOf(fields["keyFile"]))
}

// textOf reads a path that is given as plain text, as real providers do: from the working directory. It is empty if there is no such file.
func textOf(path *structpb.Value) string {
	content, _ := os.ReadFile(path.GetStringValue())
	return string(content)
}

// Check names a Thing that asks for it as real providers do: once, from the engine's seed.
func (*probe) Check(_ context.Context, request *pulumirpc.CheckRequest) (*pulumirpc.CheckResponse, error) {
	if fields := request.News.GetFields(); fields["autoName"].GetBoolValue() {
		name := cmp.Or(request.Autonaming.GetProposedName(), fmt.Sprintf("%s-%.4x", request.Name, request.RandomSeed))
		fields["name"] = cmp.Or(request.Olds.GetFields()["name"], structpb.NewStringValue(name))
	}
	return &pulumirpc.CheckResponse{Inputs: request.News}, nil
}

func (*probe) Diff(context.Context, *pulumirpc.DiffRequest) (*pulumirpc.DiffResponse, error) {
	return &pulumirpc.DiffResponse{}, nil
}

func record(step, urn string) error {
	return appendLine(os.Getenv("PROBE_LOG"), step+" "+resource.URN(urn).Name())
}

func appendLine(path, line string) error {
	if path == "" {
		return nil
	}
	log, err := os.OpenFile(path, os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o600)
	if err != nil {
		return err
	}
	_, err = fmt.Fprintln(log, line)
	return errors.Join(err, log.Close())
}

func (p *probe) apply(step, urn string, thing *structpb.Struct, preview bool) error {
	if thing.Fields == nil {
		thing.Fields = map[string]*structpb.Value{}
	}
	fields := thing.Fields
	fields["where"], fields["late"] = p.where(), structpb.NewStringValue(unknownText)
	if asset := fields["asset"].GetStructValue().GetFields(); asset[sig.Key].GetStringValue() == sig.AssetSig {
		content, err := os.ReadFile(asset["path"].GetStringValue())
		if err != nil {
			return err
		}
		fields["assetText"] = structpb.NewStringValue(string(content))
	}
	if fields["path"] != nil {
		fields["pathText"] = structpb.NewStringValue(textOf(fields["path"]))
	}
	if preview {
		return nil
	}
	fields["late"] = structpb.NewStringValue("late")
	if value, has := fields["value"]; has {
		fields["late"] = value
	}
	if err := waitAtGate(fields["gate"].GetStringValue()); err != nil {
		return err
	}
	if fields["fail"].GetBoolValue() {
		return errors.New("the probe was told to fail")
	}
	return record(step, urn)
}

func (p *probe) Create(_ context.Context, request *pulumirpc.CreateRequest) (*pulumirpc.CreateResponse, error) {
	response := &pulumirpc.CreateResponse{Properties: request.Properties}
	if !request.Preview {
		response.Id = request.Name
	}
	return response, p.apply("create", request.Urn, request.Properties, request.Preview)
}

func (p *probe) Update(_ context.Context, request *pulumirpc.UpdateRequest) (*pulumirpc.UpdateResponse, error) {
	return &pulumirpc.UpdateResponse{Properties: request.News}, p.apply("update", request.Urn, request.News, request.Preview)
}

func (p *probe) Read(_ context.Context, request *pulumirpc.ReadRequest) (*pulumirpc.ReadResponse, error) {
	state := &structpb.Struct{Fields: map[string]*structpb.Value{"where": p.where()}}
	maps.Copy(state.Fields, request.Properties.GetFields())
	return &pulumirpc.ReadResponse{Id: request.Id, Properties: state, Inputs: request.Inputs}, nil
}

func (*probe) Delete(_ context.Context, request *pulumirpc.DeleteRequest) (*emptypb.Empty, error) {
	return &emptypb.Empty{}, record("delete"+textOf(request.Properties.GetFields()["path"]), request.Urn)
}

func (p *probe) Invoke(_ context.Context, request *pulumirpc.InvokeRequest) (*pulumirpc.InvokeResponse, error) {
	answer := &structpb.Struct{Fields: map[string]*structpb.Value{"where": p.where()}}
	maps.Copy(answer.Fields, request.Args.GetFields())
	if path := answer.Fields["path"]; path != nil {
		answer.Fields["value"] = structpb.NewStringValue(textOf(path))
	}
	return &pulumirpc.InvokeResponse{Return: answer}, waitAtGate(answer.Fields["gate"].GetStringValue())
}

// Construct makes a Box: a component of one Thing, which it registers with the engine directly.
func (*probe) Construct(ctx context.Context, request *pulumirpc.ConstructRequest) (*pulumirpc.ConstructResponse, error) {
	engine, err := grpc.NewClient(os.Args[len(os.Args)-1], grpc.WithTransportCredentials(insecure.NewCredentials()))
	if err != nil {
		return nil, err
	}
	defer func() { _ = engine.Close() }()
	return provider.Construct(ctx, request, engine, func(
		program *pulumi.Context, kind, name string, _ provider.ConstructInputs, options pulumi.ResourceOption,
	) (*provider.ConstructResult, error) {
		var box pulumi.ResourceState
		var thing struct {
			pulumi.CustomResourceState
			Where pulumi.StringOutput `pulumi:"where"`
		}
		if err := program.RegisterComponentResource(kind, name, &box, options); err != nil {
			return nil, err
		}
		inputs := pulumi.Map{}
		if value, has := program.GetConfig(program.Project() + ":boxed"); has {
			inputs["value"] = pulumi.String(value)
		}
		err := program.RegisterResource("probe:index:Thing", name+"-thing", inputs, &thing, pulumi.Parent(&box))
		return &provider.ConstructResult{URN: box.URN(), State: pulumi.Map{"where": thing.Where}}, err
	})
}
