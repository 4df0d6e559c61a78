package component

import (
	"context"

	pulumirpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"google.golang.org/protobuf/types/known/emptypb"
)

// passthrough is a resource monitor that forwards everything. The proxies override what they must.
type passthrough struct {
	pulumirpc.UnimplementedResourceMonitorServer
	monitor pulumirpc.ResourceMonitorClient
}

func (p passthrough) GetDeploymentInfo(ctx context.Context, r *emptypb.Empty) (*pulumirpc.DeploymentInfo, error) {
	return p.monitor.GetDeploymentInfo(ctx, r)
}

func (p passthrough) SupportsFeature(ctx context.Context, r *pulumirpc.SupportsFeatureRequest) (*pulumirpc.SupportsFeatureResponse, error) {
	return p.monitor.SupportsFeature(ctx, r)
}

func (p passthrough) Invoke(ctx context.Context, r *pulumirpc.ResourceInvokeRequest) (*pulumirpc.ResourceInvokeResponse, error) {
	return p.monitor.Invoke(ctx, r)
}

func (p passthrough) Call(ctx context.Context, r *pulumirpc.ResourceCallRequest) (*pulumirpc.CallResponse, error) {
	return p.monitor.Call(ctx, r)
}

func (p passthrough) ReadResource(ctx context.Context, r *pulumirpc.ReadResourceRequest) (*pulumirpc.ReadResourceResponse, error) {
	return p.monitor.ReadResource(ctx, r)
}

func (p passthrough) ExistsResource(ctx context.Context, r *pulumirpc.ExistsResourceRequest) (*pulumirpc.ExistsResourceResponse, error) {
	return p.monitor.ExistsResource(ctx, r)
}

func (p passthrough) RegisterResource(ctx context.Context, r *pulumirpc.RegisterResourceRequest) (*pulumirpc.RegisterResourceResponse, error) {
	return p.monitor.RegisterResource(ctx, r)
}

func (p passthrough) RegisterResourceOutputs(ctx context.Context, r *pulumirpc.RegisterResourceOutputsRequest) (*emptypb.Empty, error) {
	return p.monitor.RegisterResourceOutputs(ctx, r)
}

func (p passthrough) RegisterStackTransform(ctx context.Context, r *pulumirpc.Callback) (*emptypb.Empty, error) {
	return p.monitor.RegisterStackTransform(ctx, r)
}

func (p passthrough) RegisterStackInvokeTransform(ctx context.Context, r *pulumirpc.Callback) (*emptypb.Empty, error) {
	return p.monitor.RegisterStackInvokeTransform(ctx, r)
}

func (p passthrough) RegisterResourceHook(ctx context.Context, r *pulumirpc.RegisterResourceHookRequest) (*emptypb.Empty, error) {
	return p.monitor.RegisterResourceHook(ctx, r)
}

func (p passthrough) RegisterErrorHook(ctx context.Context, r *pulumirpc.RegisterErrorHookRequest) (*emptypb.Empty, error) {
	return p.monitor.RegisterErrorHook(ctx, r)
}

func (p passthrough) RegisterPackage(ctx context.Context, r *pulumirpc.RegisterPackageRequest) (*pulumirpc.RegisterPackageResponse, error) {
	return p.monitor.RegisterPackage(ctx, r)
}

func (p passthrough) SignalAndWaitForShutdown(ctx context.Context, r *emptypb.Empty) (*emptypb.Empty, error) {
	return p.monitor.SignalAndWaitForShutdown(ctx, r)
}
