package component

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/pulumi/pulumi/pkg/v3/resource/autonaming"
	"github.com/pulumi/pulumi/pkg/v3/resource/plugin"
	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/diag"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	pulumirpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/stackyard-dev/stackyard/internal/language"
	"github.com/stackyard-dev/stackyard/internal/program"
	"github.com/stackyard-dev/stackyard/internal/secrecy"
)

// instance is one use of a sub-program.
type instance struct {
	runner  *Runner
	request *pulumirpc.ConstructRequest
	monitor pulumirpc.ResourceMonitorClient
	engine  pulumirpc.EngineClient
	server  *server

	// inherited is from the callers, and sources leads from the root to this program.
	inherited callers
	sources   []string
	// line is nil while the source is unknown.
	line   lineage
	config instanceConfig
	info   plugin.ProgramInfo
	// dependencies are given to every child: the order of deletes ignores paths through resources that stay.
	dependencies []string
	skipped      []string
	outer, scope resource.URN

	// untargeted is set when the instance is new, and the update does not create it.
	untargeted bool
	// incomplete is set when some outputs may be unknown.
	incomplete atomic.Bool
	// exportNames is the value of that output.
	exportNames *structpb.Value

	// earlier is the component and all under it as they were stored, if recall was called and canRecall is set.
	earlier    []apitype.ResourceV3
	canRecall  bool
	registered registered

	origins origins
	// namer is nil unless the program has autonaming of its own.
	namer autonaming.Autonamer

	process    process
	watch      watch
	providers  providers
	callbacks  childCallbacks
	assetPaths sync.Map
}

func newInstance(runner *Runner, request *pulumirpc.ConstructRequest) (*instance, error) {
	in := &instance{runner: runner, request: request, server: newServer(), exportNames: textList(anyName)}
	var monitor, engine *grpc.ClientConn
	var err error
	if monitor, err = runner.engine.dial(request.MonitorEndpoint); err != nil {
		return nil, err
	}
	if engine, err = runner.engine.dial(runner.Plugins.Host.ServerAddr()); err != nil {
		return nil, err
	}
	in.monitor, in.engine = pulumirpc.NewResourceMonitorClient(monitor), pulumirpc.NewEngineClient(engine)
	in.process.finished = make(chan struct{})
	in.dependencies = request.Dependencies
	for _, property := range request.InputDependencies {
		in.dependencies = union(in.dependencies, property.Urns)
	}
	return in, in.server.start(func(server *grpc.Server) {
		pulumirpc.RegisterResourceMonitorServer(server, &monitorProxy{passthrough: passthrough{monitor: in.monitor}, in: in})
		pulumirpc.RegisterEngineServer(server, scopeEngine{engineProxy{engine: in.engine}, in})
	}, grpc.ChainUnaryInterceptor(in.refuseEarlyCalls, in.watch.intercept))
}

// refuseEarlyCalls keeps the monitor proxy from reading an instance that is still being set up.
func (in *instance) refuseEarlyCalls(ctx context.Context, request any, call *grpc.UnaryServerInfo, serve grpc.UnaryHandler) (any, error) {
	if _, isMonitor := call.Server.(*monitorProxy); isMonitor && !in.process.hasStarted() {
		return nil, errors.New("the sub-program has not been started")
	}
	return serve(ctx, request)
}

func union(a, b []string) []string {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(a, b))))
}

func (in *instance) close() {
	in.process.close()
	in.server.close()
}

func (in *instance) sink() diag.Sink {
	return &LogSink{Engine: in.engine, URN: in.outer, config: &in.config}
}

func (in *instance) warn(text string) { in.sink().Warningf(diag.RawMessage("", text)) }

func (in *instance) construct(ctx context.Context) (*pulumirpc.ConstructResponse, error) {
	warnings, err := in.readInputs(ctx)
	readable := !errors.Is(err, errUnknown)
	if readable && err != nil {
		return nil, err
	}
	known := readable && in.config.isKnown()
	if err := in.registerOuter(ctx, !known || in.mayBeRenamedUnseen()); err != nil {
		return nil, err
	}
	for _, warning := range warnings {
		in.warn(warning)
	}
	state := map[string]*structpb.Value{}
	for _, name := range OutputNames {
		state[name] = unknown()
	}
	if in.line != nil {
		state["revision"] = structpb.NewStringValue(in.line.program().Tree.Revision)
	}
	switch {
	case in.untargeted:
		// It has no resources to keep, and a read in it would be stored under a parent that is not.
		err = nil
	case known, readable && in.request.DryRun:
		err = in.runToEnd(ctx, state)
	case in.line == nil:
		err = unpreviewedError{errors.New("its source is not known yet")}
	default:
		err = unpreviewedError{errors.New("its config is not known yet")}
	}
	if why, cannotRun := errors.AsType[unpreviewedError](err); cannotRun {
		if err = in.checkDeclaredExports(ctx); err == nil {
			err = in.keepAsItIs(ctx, why)
		}
	}
	if err == nil && !in.request.DryRun && (in.incomplete.Load() || hasUnknown(&structpb.Struct{Fields: state})) {
		err = in.runner.Resolver.Ledger.markIncomplete(string(in.outer))
	}
	if err != nil {
		return nil, err
	}
	state[exportNames], state[knownOutputs] = in.exportNames, knownPart(state["outputs"])
	response := &pulumirpc.ConstructResponse{
		Urn:               string(in.outer),
		State:             &structpb.Struct{Fields: state},
		StateDependencies: map[string]*pulumirpc.ConstructResponse_PropertyDependencies{},
	}
	for name := range state {
		response.StateDependencies[name] = &pulumirpc.ConstructResponse_PropertyDependencies{Urns: []string{string(in.outer)}}
	}
	return response, nil
}

// readInputs opens the program and checks its config. It returns errUnknown if the source, or the config as a whole, is not known yet.
func (in *instance) readInputs(ctx context.Context) (warnings []string, err error) {
	inputs := in.request.Inputs.GetFields()
	for name := range inputs {
		if !slices.Contains(append([]string{"source", "config", CallersInput, exportNames, knownOutputs}, OutputNames...), name) {
			return nil, fmt.Errorf("a program takes only source and config: put %s inside config", name)
		}
	}
	if in.inherited, err = decodeCallers(inputs[CallersInput]); err != nil {
		return nil, err
	}
	if err := in.findSkipped(ctx); err != nil {
		return nil, err
	}
	blocked := in.isBlocked()
	source, _ := unwrap(inputs["source"])
	if (source == nil && inputs["source"] != nil) || (blocked && source.GetStringValue() == "") {
		return nil, errUnknown
	}
	if _, isText := source.GetKind().(*structpb.Value_StringValue); !isText {
		return nil, errors.New("source is required, and must be text")
	}
	in.sources = append(slices.Clone(in.inherited.Sources), source.GetStringValue())
	if in.line, err = in.runner.Resolver.follow(ctx, in.sources); err != nil {
		return nil, err
	}
	depth, program := depthOf(resource.URN(in.request.Parent))+1, in.line.program()
	if err := in.line.checkDepth(max(depth, len(in.sources)), in.sources); err != nil {
		return nil, err
	}
	if depth > len(in.sources) && program.Ref.IsLocal() && !filepath.IsAbs(source.GetStringValue()) {
		return nil, errors.New("a relative source is relative to its calling program, which a transform or a component's plugin has hidden")
	}
	if blocked {
		return nil, errUnknown
	}
	if in.config, warnings, err = readConfig(inputs["config"], program.Program); err != nil {
		return nil, err
	}
	secrecy.OfConfig(in.config.secrets...).Hide()
	in.origins = originsOf(inputs["config"])
	return slices.Concat(warnings, program.Warnings(), in.noteStackFile()), in.readAutonaming()
}

// noteStackFile warns, once for each program in a preview, of config that someone may expect it to have.
func (in *instance) noteStackFile() []string {
	declared := in.line.program().Program
	path, has := declared.StackFilePath(in.request.Stack)
	if !has || !in.request.DryRun {
		return nil
	}
	if _, noted := in.runner.stackFiles.LoadOrStore(path, true); noted {
		return nil
	}
	return []string{fmt.Sprintf("%s of %s is not read, since a sub-program gets all its config from its caller", filepath.Base(path), declared.Name())}
}

// registerOuter uses exactly the requested type, name and parent, by which the engine delivers the caller's transforms.
func (in *instance) registerOuter(ctx context.Context, needsEarlier bool) error {
	request := in.request
	inputs := maps.Clone(request.Inputs.GetFields())
	maps.DeleteFunc(inputs, func(name string, _ *structpb.Value) bool { return name != "source" && name != "config" })
	if in.line != nil {
		given, isSecret := unwrap(inputs["source"])
		inputs["source"] = textValue(shown(given.GetStringValue(), in.line[len(in.line)-2].Program.Dir), isSecret)
	}
	if config := inputs["config"]; config != nil {
		hidden := withField(nil, "config", in.hideDeclaredSecrets(config))
		conceal(hidden, in.config.reveals)
		inputs["config"] = hidden.Fields["config"]
	}
	registration := &pulumirpc.RegisterResourceRequest{
		Type: request.Type, Name: request.Name, Parent: request.Parent, Object: &structpb.Struct{Fields: inputs},
		Dependencies: in.dependencies, Providers: request.Providers, Aliases: request.Aliases, AliasSpecs: true,
		Protect: request.Protect, RetainOnDelete: request.RetainOnDelete, DeletedWith: request.DeletedWith,
		ReplaceWith: request.ReplaceWith, ReplacementTrigger: request.ReplacementTrigger,
		IgnoreChanges: request.IgnoreChanges, ReplaceOnChanges: request.ReplaceOnChanges,
		ParentStackTraceHandle: request.StackTraceHandle,
	}
	if hooks := request.ResourceHooks; hooks != nil {
		registration.Hooks = &pulumirpc.RegisterResourceRequest_ResourceHooksBinding{
			BeforeCreate: hooks.BeforeCreate, AfterCreate: hooks.AfterCreate, BeforeUpdate: hooks.BeforeUpdate,
			AfterUpdate: hooks.AfterUpdate, BeforeDelete: hooks.BeforeDelete, AfterDelete: hooks.AfterDelete, OnError: hooks.OnError,
		}
	}
	receive := func() error { return nil }
	if needsEarlier {
		receive = in.recall(ctx, registration)
	}
	response, err := in.register(ctx, registration)
	in.outer, in.untargeted = resource.URN(response.GetUrn()), response.GetUnknown()
	return cmp.Or(err, receive())
}

// hideDeclaredSecrets marks what the program declares secret, however the caller gave it.
// With the source unknown there is no telling, so all of it is marked.
func (in *instance) hideDeclaredSecrets(config *structpb.Value) *structpb.Value {
	if in.line == nil {
		return secret(config)
	}
	config = proto.CloneOf(config)
	inner, _ := unwrap(config)
	declared, fields := in.line.program().Program, inner.GetStructValue().GetFields()
	for name, value := range fields {
		key, err := program.ParseKey(declared.Name(), name)
		if _, isSecret := unwrap(value); err == nil && !isSecret && declared.HoldsSecret(key) {
			fields[name] = secret(value)
		}
	}
	return config
}

func (in *instance) registerScope(ctx context.Context, registration *pulumirpc.RegisterResourceRequest) error {
	registration.Type, registration.Name, registration.Parent = scopeType(in.outer.Name()), scopeName, string(in.outer)
	for _, former := range in.formerScopes() {
		registration.Aliases = append(registration.Aliases, &pulumirpc.Alias{Alias: &pulumirpc.Alias_Urn{Urn: string(former)}})
	}
	registration.AliasSpecs = true
	response, err := in.register(ctx, registration)
	in.scope = resource.URN(response.GetUrn())
	return err
}

// register makes a registration of our own.
func (in *instance) register(ctx context.Context, request *pulumirpc.RegisterResourceRequest) (*pulumirpc.RegisterResourceResponse, error) {
	request.AcceptSecrets, request.AcceptResources, request.AcceptsByteString, request.SupportsPartialValues = true, true, true, true
	response, err := in.monitor.RegisterResource(ctx, request)
	in.registered.add(request, response)
	return response, err
}

func (in *instance) complete(ctx context.Context, urn resource.URN, outputs map[string]*structpb.Value) error {
	_, err := in.monitor.RegisterResourceOutputs(ctx, &pulumirpc.RegisterResourceOutputsRequest{
		Urn: string(urn), Outputs: &structpb.Struct{Fields: outputs},
	})
	return err
}

// runToEnd runs the program, and puts its exports into state.
func (in *instance) runToEnd(ctx context.Context, state map[string]*structpb.Value) error {
	if err := in.prepare(ctx); err != nil {
		return err
	}
	scope := &pulumirpc.RegisterResourceRequest{}
	// The engine calls back for every resource, and YAML has no transforms to apply.
	if in.line.program().Program.Runtime() != language.YAML {
		scope.Transforms = []*pulumirpc.Callback{in.server.callback(in.applyStackTransforms)}
	}
	if err := in.registerScope(ctx, scope); err != nil {
		return err
	}
	urns := append(in.formerScopes(), in.scope)
	for _, urn := range urns {
		in.runner.Resolver.instances.Store(ScopeOf(urn), in)
	}
	exports, err := in.run(ctx)
	if refusal := in.watch.refusal.Load(); refusal != nil {
		return *refusal
	}
	if err != nil {
		return err
	}
	if err := cmp.Or(in.watch.verdict(in.runner.Setup, urns...), in.checkExports(ctx, exports, in.incomplete.Load())); err != nil {
		return err
	}
	in.setExports(state, exports)
	if err := in.complete(ctx, in.scope, in.providers.record()); err != nil {
		return err
	}
	return in.complete(ctx, in.outer, state)
}
