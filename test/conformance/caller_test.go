package conformance

import (
	"context"

	"github.com/pulumi/pulumi/pkg/v3/resource/plugin"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource/config"
	"github.com/pulumi/pulumi/sdk/v3/go/common/util/rpcutil"
	pulumirpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/protobuf/types/known/emptypb"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/stackyard-dev/stackyard/internal/component"
)

const (
	instanceName = "inner"
	scopeType    = component.ProgramType + "$" + component.Package + ":scope:" + instanceName
)

// caller is a program that has one sub-program, and exports what that does. It talks to the monitor with no SDK,
// which could change those values on their way.
type caller struct {
	plugin.LanguageRuntime
	source string
	config config.Map
}

func (c caller) Run(ctx context.Context, run plugin.RunInfo) (message string, reported bool, err error) {
	conn, err := grpc.NewClient(run.MonitorAddress, grpc.WithTransportCredentials(insecure.NewCredentials()), rpcutil.GrpcChannelOptions())
	if err != nil {
		return "", false, err
	}
	defer func() { _ = conn.Close() }()
	monitor := pulumirpc.NewResourceMonitorClient(conn)
	inputs, err := c.inputs()
	if err != nil {
		return "", false, err
	}
	stack, err := monitor.RegisterResource(ctx, &pulumirpc.RegisterResourceRequest{Type: string(resource.RootStackType), Name: run.Project + "-" + run.Stack})
	if err != nil {
		return "", false, err
	}
	instance, err := monitor.RegisterResource(ctx, &pulumirpc.RegisterResourceRequest{
		Type: component.ProgramType, Name: instanceName, Parent: stack.Urn, Remote: true, Object: inputs,
		AcceptSecrets: true, AcceptResources: true, AcceptsByteString: true, SupportsPartialValues: true, SupportsResultReporting: true,
	})
	if err != nil {
		// The engine reports a component's failure.
		return "", true, nil
	}
	_, err = monitor.RegisterResourceOutputs(ctx, &pulumirpc.RegisterResourceOutputsRequest{
		Urn: stack.Urn, Outputs: instance.Object.GetFields()["outputs"].GetStructValue(),
	})
	if err == nil {
		_, err = monitor.SignalAndWaitForShutdown(ctx, &emptypb.Empty{})
	}
	return "", err != nil, nil
}

func (c caller) inputs() (*structpb.Struct, error) {
	values := resource.PropertyMap{}
	for key, value := range c.config {
		text, err := value.Value(config.Base64Crypter)
		if err != nil {
			return nil, err
		}
		given := resource.NewProperty(text)
		if value.Secure() {
			given = resource.MakeSecret(given)
		}
		if !isEngines(key) {
			values[resource.PropertyKey(key.String())] = given
		}
	}
	return plugin.MarshalProperties(resource.PropertyMap{"source": resource.NewProperty(c.source), "config": resource.NewProperty(values)},
		plugin.MarshalOptions{KeepSecrets: true})
}
