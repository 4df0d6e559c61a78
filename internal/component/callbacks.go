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

// subProgramCallbacks are the transforms and hooks that a sub-program has registered.
type subProgramCallbacks struct {
	mu               sync.Mutex
	stackTransforms  []*pulumirpc.Callback
	invokeTransforms []*pulumirpc.Callback
	hooks            map[string]bool
}

func (c *subProgramCallbacks) transforms() (stack, invoke []*pulumirpc.Callback) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.stackTransforms, c.invokeTransforms
}

func (c *subProgramCallbacks) dropStackTransforms() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.stackTransforms = nil
}

func (c *subProgramCallbacks) hasHooks() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return len(c.hooks) > 0
}

// hookName qualifies a hook's name with its scope. It must be the same on every run, since the state keeps it for the
// resource's delete.
func hookName(scope resource.URN, name string) string {
	return string(scope.QualifiedType()) + "/" + name
}

// addHook registers a hook under a name qualified by the sub-program, since the engine has one namespace for all
// programs. It registers the sub-program's former names too, since resources that are deleted during a rename still
// have those.
func (sub *subProgram) addHook(name string, register func(qualified string) error) error {
	sub.callbacks.mu.Lock()
	if sub.callbacks.hooks == nil {
		sub.callbacks.hooks = map[string]bool{}
	}
	sub.callbacks.hooks[name] = true
	sub.callbacks.mu.Unlock()
	names := []string{hookName(sub.scope, name)}
	for _, former := range sub.formerScopes() {
		names = append(names, hookName(former, name))
	}
	for _, qualified := range union(names, nil) {
		if err := register(qualified); err != nil {
			return err
		}
	}
	return nil
}

// qualifyHooks qualifies the names of the sub-program's own hooks. Those that its callers or children bound stay as
// they are.
func (sub *subProgram) qualifyHooks(binding *pulumirpc.RegisterResourceRequest_ResourceHooksBinding) {
	sub.callbacks.mu.Lock()
	defer sub.callbacks.mu.Unlock()
	for _, names := range [][]string{
		binding.GetBeforeCreate(), binding.GetAfterCreate(), binding.GetBeforeUpdate(), binding.GetAfterUpdate(),
		binding.GetBeforeDelete(), binding.GetAfterDelete(), binding.GetOnError(),
	} {
		for i, name := range names {
			if sub.callbacks.hooks[name] {
				names[i] = hookName(sub.scope, name)
			}
		}
	}
}

// applyStackTransforms is the scope's one transform, which the engine calls for each of its descendants.
func (sub *subProgram) applyStackTransforms(ctx context.Context, encoded []byte) (proto.Message, error) {
	transforms, _ := sub.callbacks.transforms()
	return sub.applyTransforms(ctx, encoded, transforms)
}

func (sub *subProgram) wrapTransform(transform *pulumirpc.Callback) *pulumirpc.Callback {
	wrapped := sub.server.callback(func(ctx context.Context, encoded []byte) (proto.Message, error) {
		return sub.applyTransforms(ctx, encoded, []*pulumirpc.Callback{transform})
	})
	wrapped.AcceptsByteString = transform.AcceptsByteString
	return wrapped
}

// applyTransforms shows transforms the resource as it would be if the program ran alone, and maps their result back
// into the scope.
func (sub *subProgram) applyTransforms(ctx context.Context, encoded []byte, transforms []*pulumirpc.Callback) (proto.Message, error) {
	if len(transforms) == 0 {
		return &pulumirpc.TransformResponse{}, nil
	}
	var request pulumirpc.TransformRequest
	if err := proto.Unmarshal(encoded, &request); err != nil {
		return nil, err
	}
	if isScopedProvider(request.Type, request.Name, resource.URN(request.Parent)) {
		return &pulumirpc.TransformResponse{}, nil
	}
	callers, provider := request.Properties.GetFields()[CallersInput], request.Options.Provider
	delete(request.Properties.GetFields(), CallersInput)
	if sub.isSupplied(provider) {
		request.Options.Provider = ""
	} else {
		provider = ""
	}
	sub.inbound(request.Properties)
	for _, transform := range transforms {
		var response pulumirpc.TransformResponse
		if err := sub.server.call(ctx, transform, &request, &response); err != nil {
			return nil, err
		}
		request.Properties, request.Options = cmp.Or(response.Properties, request.Properties), cmp.Or(response.Options, request.Options)
	}
	sub.outbound(request.Properties)
	if callers != nil {
		request.Properties = withField(request.Properties, CallersInput, callers)
	}
	options := request.Options
	options.Provider, options.DependsOn = cmp.Or(options.Provider, provider), union(options.DependsOn, sub.dependencies)
	rebaseAliases(options.Aliases, sub.scope)
	sub.qualifyHooks(options.Hooks)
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
func (sub *subProgram) applyInvokeTransforms(ctx context.Context, invoke *pulumirpc.ResourceInvokeRequest) error {
	_, transforms := sub.callbacks.transforms()
	request := &pulumirpc.TransformInvokeRequest{Token: invoke.Tok, Args: invoke.Args, Options: &pulumirpc.TransformInvokeOptions{
		Provider: invoke.Provider, Version: invoke.Version, PluginDownloadUrl: invoke.PluginDownloadURL, PluginChecksums: invoke.PluginChecksums,
	}}
	for _, transform := range transforms {
		var response pulumirpc.TransformInvokeResponse
		if err := sub.server.call(ctx, transform, request, &response); err != nil {
			return err
		}
		request.Args, request.Options = cmp.Or(response.Args, request.Args), cmp.Or(response.Options, request.Options)
	}
	options := request.Options
	invoke.Args, invoke.Provider, invoke.Version = request.Args, options.Provider, options.Version
	invoke.PluginDownloadURL, invoke.PluginChecksums = options.PluginDownloadUrl, options.PluginChecksums
	return nil
}
