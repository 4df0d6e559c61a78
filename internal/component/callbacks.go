package component

import (
	"cmp"
	"context"
	"sync"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	pulumirpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/structpb"
)

// childCallbacks are the transforms and hooks that a sub-program has registered.
type childCallbacks struct {
	mu               sync.Mutex
	stackTransforms  []*pulumirpc.Callback
	invokeTransforms []*pulumirpc.Callback
	hooks            map[string]bool
}

func (c *childCallbacks) transforms() (stack, invoke []*pulumirpc.Callback) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.stackTransforms, c.invokeTransforms
}

func (c *childCallbacks) dropStackTransforms() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.stackTransforms = nil
}

func (c *childCallbacks) hasHooks() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return len(c.hooks) > 0
}

// hookName is the same on every run, since state keeps it for the resource's delete.
func hookName(scope resource.URN, name string) string {
	return string(scope.QualifiedType()) + "/" + name
}

// addHook registers a hook under a name of this instance's, as the engine has one namespace for all programs.
// It adds the instance's former names, which resources that are deleted during a rename still have.
func (in *instance) addHook(name string, register func(qualified string) error) error {
	in.callbacks.mu.Lock()
	if in.callbacks.hooks == nil {
		in.callbacks.hooks = map[string]bool{}
	}
	in.callbacks.hooks[name] = true
	in.callbacks.mu.Unlock()
	names := []string{hookName(in.scope, name)}
	for _, former := range in.formerScopes() {
		names = append(names, hookName(former, name))
	}
	for _, qualified := range union(names, nil) {
		if err := register(qualified); err != nil {
			return err
		}
	}
	return nil
}

// qualifyHooks renames the sub-program's own hooks, and leaves those that its callers or children bound.
func (in *instance) qualifyHooks(binding *pulumirpc.RegisterResourceRequest_ResourceHooksBinding) {
	in.callbacks.mu.Lock()
	defer in.callbacks.mu.Unlock()
	for _, names := range [][]string{
		binding.GetBeforeCreate(), binding.GetAfterCreate(), binding.GetBeforeUpdate(), binding.GetAfterUpdate(),
		binding.GetBeforeDelete(), binding.GetAfterDelete(), binding.GetOnError(),
	} {
		for i, name := range names {
			if in.callbacks.hooks[name] {
				names[i] = hookName(in.scope, name)
			}
		}
	}
}

// applyStackTransforms is the scope's one transform, which the engine calls for each of its descendants.
func (in *instance) applyStackTransforms(ctx context.Context, encoded []byte) (proto.Message, error) {
	transforms, _ := in.callbacks.transforms()
	return in.applyTransforms(ctx, encoded, transforms)
}

func (in *instance) wrapTransform(transform *pulumirpc.Callback) *pulumirpc.Callback {
	wrapped := in.server.callback(func(ctx context.Context, encoded []byte) (proto.Message, error) {
		return in.applyTransforms(ctx, encoded, []*pulumirpc.Callback{transform})
	})
	wrapped.AcceptsByteString = transform.AcceptsByteString
	return wrapped
}

// applyTransforms shows transforms the resource as it would be if the program ran alone, and fits their result into the scope.
func (in *instance) applyTransforms(ctx context.Context, encoded []byte, transforms []*pulumirpc.Callback) (proto.Message, error) {
	if len(transforms) == 0 {
		return &pulumirpc.TransformResponse{}, nil
	}
	var request pulumirpc.TransformRequest
	if err := proto.Unmarshal(encoded, &request); err != nil {
		return nil, err
	}
	if isStandIn(request.Type, request.Name, resource.URN(request.Parent)) {
		return &pulumirpc.TransformResponse{}, nil
	}
	callers, provider := request.Properties.GetFields()[CallersInput], request.Options.Provider
	delete(request.Properties.GetFields(), CallersInput)
	if in.isSupplied(provider) {
		request.Options.Provider = ""
	} else {
		provider = ""
	}
	in.inbound(request.Properties)
	for _, transform := range transforms {
		var response pulumirpc.TransformResponse
		if err := in.server.call(ctx, transform, &request, &response); err != nil {
			return nil, err
		}
		request.Properties, request.Options = cmp.Or(response.Properties, request.Properties), cmp.Or(response.Options, request.Options)
	}
	in.outbound(request.Properties)
	if callers != nil {
		request.Properties = withField(request.Properties, CallersInput, callers)
	}
	options := request.Options
	options.Provider, options.DependsOn = cmp.Or(options.Provider, provider), union(options.DependsOn, in.dependencies)
	rebaseAliases(options.Aliases, in.scope)
	in.qualifyHooks(options.Hooks)
	return &pulumirpc.TransformResponse{Properties: request.Properties, Options: options}, nil
}

func withField(fields *structpb.Struct, name string, value *structpb.Value) *structpb.Struct {
	if fields = cmp.Or(fields, &structpb.Struct{}); fields.Fields == nil {
		fields.Fields = map[string]*structpb.Value{}
	}
	fields.Fields[name] = value
	return fields
}

// applyInvokeTransforms does for one sub-program what the engine would do for the whole stack.
func (in *instance) applyInvokeTransforms(ctx context.Context, invoke *pulumirpc.ResourceInvokeRequest) error {
	_, transforms := in.callbacks.transforms()
	request := &pulumirpc.TransformInvokeRequest{Token: invoke.Tok, Args: invoke.Args, Options: &pulumirpc.TransformInvokeOptions{
		Provider: invoke.Provider, Version: invoke.Version, PluginDownloadUrl: invoke.PluginDownloadURL, PluginChecksums: invoke.PluginChecksums,
	}}
	for _, transform := range transforms {
		var response pulumirpc.TransformInvokeResponse
		if err := in.server.call(ctx, transform, request, &response); err != nil {
			return err
		}
		request.Args, request.Options = cmp.Or(response.Args, request.Args), cmp.Or(response.Options, request.Options)
	}
	options := request.Options
	invoke.Args, invoke.Provider, invoke.Version = request.Args, options.Provider, options.Version
	invoke.PluginDownloadURL, invoke.PluginChecksums = options.PluginDownloadUrl, options.PluginChecksums
	return nil
}
