package component

import (
	"cmp"
	"context"
	"slices"

	pulumirpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"google.golang.org/protobuf/types/known/emptypb"
	"google.golang.org/protobuf/types/known/structpb"
)

// monitorProxy is the resource monitor that a sub-program sees.
type monitorProxy struct {
	passthrough
	sub *subProgram
}

// GetDeploymentInfo replaces the config: the engine's answer holds the root's secrets in clear.
func (p *monitorProxy) GetDeploymentInfo(ctx context.Context, request *emptypb.Empty) (*pulumirpc.DeploymentInfo, error) {
	info, err := p.monitor.GetDeploymentInfo(ctx, request)
	if err != nil {
		return nil, err
	}
	info.Project, info.Config, info.ConfigSecretKeys = p.sub.chain.program().Program.Name(), map[string]string{}, nil
	for key, value := range p.sub.config.values {
		info.Config[key.String()] = value.Text
		if value.Secret {
			info.ConfigSecretKeys = append(info.ConfigSecretKeys, key.String())
		}
	}
	// A newer Pulumi CLI may offer calls that this proxy does not have.
	info.SupportedFeatures = slices.DeleteFunc(info.SupportedFeatures, func(feature pulumirpc.ResourceMonitorFeature) bool {
		return pulumirpc.ResourceMonitorFeature_name[int32(feature)] == ""
	})
	return info, nil
}

func (p *monitorProxy) parentOr(parent string) string { return cmp.Or(parent, string(p.sub.scope)) }

func (p *monitorProxy) RegisterResource(ctx context.Context, request *pulumirpc.RegisterResourceRequest) (*pulumirpc.RegisterResourceResponse, error) {
	sub := p.sub
	if stackToProgram(request); request.Type == stackType {
		return &pulumirpc.RegisterResourceResponse{Urn: string(sub.scope), Object: &structpb.Struct{}}, nil
	}
	fixRegistration(ctx, request)
	request.Parent = p.parentOr(request.Parent)
	request.Dependencies = union(request.Dependencies, sub.dependenciesOf(request.Type))
	rebaseAliases(request.Aliases, sub.scope)
	for i, alias := range request.AliasURNs {
		request.AliasURNs[i] = rebase(alias, sub.scope)
	}
	sub.qualifyHooks(request.Hooks)
	sub.manager.Resolver.nullsOf(ScopeOf(sub.scope)).restoreInputs(request)
	sub.outbound(request.Object)
	for i, transform := range request.Transforms {
		request.Transforms[i] = sub.wrapTransform(transform)
	}
	chosen := sub.providers.chosenFor(request)
	if err := sub.supplyProviders(ctx, request, chosen); err != nil {
		return nil, err
	}
	if request.Custom || request.Remote {
		if err := cmp.Or(sub.checkPaths(request.Type, request.Name, request.Object), sub.checkCollision(request)); err != nil {
			return nil, sub.guard.refuse(err)
		}
	}
	sub.origins.addDependencies(request)
	response, err := p.monitor.RegisterResource(ctx, request)
	sub.registered.add(request, response)
	sub.noteOutcome(request, response)
	if err != nil {
		return nil, err
	}
	sub.providers.remember(response.Urn, chosen)
	sub.inbound(response.Object)
	return response, nil
}

// RegisterResourceOutputs holds back the program's exports: SDKs register them even when they are failing.
func (p *monitorProxy) RegisterResourceOutputs(ctx context.Context, request *pulumirpc.RegisterResourceOutputsRequest) (*emptypb.Empty, error) {
	p.sub.manager.Resolver.nullsOf(ScopeOf(p.sub.scope)).restore(request.Outputs)
	p.sub.outbound(request.Outputs)
	if request.Urn != string(p.sub.scope) {
		return p.monitor.RegisterResourceOutputs(ctx, request)
	}
	p.sub.process.mu.Lock()
	defer p.sub.process.mu.Unlock()
	p.sub.process.exports = cmp.Or(request.Outputs, &structpb.Struct{})
	return &emptypb.Empty{}, nil
}

// SignalAndWaitForShutdown is never forwarded, since it starts the whole stack's deletes.
func (p *monitorProxy) SignalAndWaitForShutdown(ctx context.Context, _ *emptypb.Empty) (*emptypb.Empty, error) {
	if process := &p.sub.process; p.sub.callbacks.hasHooks() {
		process.finishedOnce.Do(func() { close(process.finished) })
		select {
		case <-p.sub.manager.lifetime.Done():
		case <-ctx.Done():
		}
	}
	return &emptypb.Empty{}, nil
}

func (p *monitorProxy) ReadResource(ctx context.Context, request *pulumirpc.ReadResourceRequest) (_ *pulumirpc.ReadResourceResponse, err error) {
	request.Parent = p.parentOr(request.Parent)
	request.Dependencies = union(request.Dependencies, p.sub.readDependencies())
	p.sub.outbound(request.Properties)
	if request.Provider, err = p.sub.providerFor(ctx, request.Type, request.Parent, request, &request.Version); err != nil {
		return nil, err
	}
	response, err := p.monitor.ReadResource(ctx, request)
	p.sub.registered.add(nil, &pulumirpc.RegisterResourceResponse{Urn: response.GetUrn()})
	if err != nil || response.Unknown || response.Result != pulumirpc.Result_SUCCESS {
		p.sub.incomplete.Store(true)
	}
	p.sub.inbound(response.GetProperties())
	return response, err
}

func (p *monitorProxy) ExistsResource(ctx context.Context, request *pulumirpc.ExistsResourceRequest) (_ *pulumirpc.ExistsResourceResponse, err error) {
	request.Parent = p.parentOr(request.Parent)
	p.sub.outbound(request.Properties)
	if request.Provider, err = p.sub.providerFor(ctx, request.Type, request.Parent, request, &request.Version); err != nil {
		return nil, err
	}
	return p.monitor.ExistsResource(ctx, request)
}

func (p *monitorProxy) Invoke(ctx context.Context, request *pulumirpc.ResourceInvokeRequest) (_ *pulumirpc.ResourceInvokeResponse, err error) {
	if err := p.sub.applyInvokeTransforms(ctx, request); err != nil {
		return nil, err
	}
	request.Parent = p.parentOr(request.Parent)
	p.sub.outbound(request.Args)
	if request.Provider, err = p.sub.providerFor(ctx, request.Tok, request.Parent, request, &request.Version); err != nil {
		return nil, err
	}
	if err := p.sub.checkPaths(request.Tok, "a call of "+request.Tok, request.Args); err != nil {
		return nil, p.sub.guard.refuse(err)
	}
	response, err := p.monitor.Invoke(p.sub.withScopeHeader(ctx), request)
	p.sub.inbound(response.GetReturn())
	return response, err
}

func (p *monitorProxy) Call(ctx context.Context, request *pulumirpc.ResourceCallRequest) (_ *pulumirpc.CallResponse, err error) {
	p.sub.outbound(request.Args)
	// A method goes to the provider of its resource.
	if request.Args.GetFields()["__self__"] == nil {
		if request.Provider, err = p.sub.providerFor(ctx, request.Tok, string(p.sub.scope), request, &request.Version); err != nil {
			return nil, err
		}
	}
	response, err := p.monitor.Call(p.sub.withScopeHeader(ctx), request)
	p.sub.inbound(response.GetReturn())
	return response, err
}

func (p *monitorProxy) RegisterPackage(ctx context.Context, request *pulumirpc.RegisterPackageRequest) (*pulumirpc.RegisterPackageResponse, error) {
	response, err := p.monitor.RegisterPackage(ctx, request)
	if err == nil {
		p.sub.providers.packages.Store(response.Ref, request)
	}
	return response, err
}

// RegisterStackTransform is never forwarded, since it would reach the whole stack.
func (p *monitorProxy) RegisterStackTransform(_ context.Context, transform *pulumirpc.Callback) (*emptypb.Empty, error) {
	callbacks := &p.sub.callbacks
	callbacks.mu.Lock()
	defer callbacks.mu.Unlock()
	callbacks.stackTransforms = append(callbacks.stackTransforms, transform)
	return &emptypb.Empty{}, nil
}

func (p *monitorProxy) RegisterStackInvokeTransform(_ context.Context, transform *pulumirpc.Callback) (*emptypb.Empty, error) {
	callbacks := &p.sub.callbacks
	callbacks.mu.Lock()
	defer callbacks.mu.Unlock()
	callbacks.invokeTransforms = append(callbacks.invokeTransforms, transform)
	return &emptypb.Empty{}, nil
}

func (p *monitorProxy) RegisterResourceHook(ctx context.Context, request *pulumirpc.RegisterResourceHookRequest) (*emptypb.Empty, error) {
	return &emptypb.Empty{}, p.sub.addHook(request.Name, func(name string) error {
		request.Name = name
		_, err := p.monitor.RegisterResourceHook(ctx, request)
		return err
	})
}

func (p *monitorProxy) RegisterErrorHook(ctx context.Context, request *pulumirpc.RegisterErrorHookRequest) (*emptypb.Empty, error) {
	return &emptypb.Empty{}, p.sub.addHook(request.Name, func(name string) error {
		request.Name = name
		_, err := p.monitor.RegisterErrorHook(ctx, request)
		return err
	})
}
