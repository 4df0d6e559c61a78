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

// subProgram is one use of a program as a component.
type subProgram struct {
	manager *Manager
	request *pulumirpc.ConstructRequest
	monitor pulumirpc.ResourceMonitorClient
	engine  pulumirpc.EngineClient
	server  *server

	// inherited comes from the callers, and sources lists the sources from the root down to this program.
	inherited callers
	sources   []string
	// chain is nil while the source is unknown.
	chain  callChain
	config subProgramConfig
	info   plugin.ProgramInfo
	// dependencies are given to every child, since the engine does not order deletes through a resource that stays,
	// such as the component.
	dependencies []string
	skipped      []string
	outer, scope resource.URN

	// untargeted is set when the sub-program is new and --target leaves it out.
	untargeted bool
	// incomplete is set when some outputs may be unknown.
	incomplete atomic.Bool
	// exportNames is the value of the output of that name.
	exportNames *structpb.Value

	// prior is the stored component followed by its descendants. It is filled by requestPriorState, if canReadPrior is
	// set.
	prior        []apitype.ResourceV3
	canReadPrior bool
	registered   registered

	origins origins
	// namer is nil unless the program has autonaming of its own.
	namer autonaming.Autonamer

	ticket     *ticket
	process    process
	guard      requestGuard
	providers  providers
	callbacks  subProgramCallbacks
	assetPaths sync.Map
}

func newSubProgram(manager *Manager, request *pulumirpc.ConstructRequest) (*subProgram, error) {
	sub := &subProgram{manager: manager, request: request, server: newServer(), exportNames: textList(anyName)}
	var monitor, engine *grpc.ClientConn
	var err error
	if monitor, err = manager.engine.dial(request.MonitorEndpoint); err != nil {
		return nil, err
	}
	if engine, err = manager.engine.dial(manager.Plugins.Host.ServerAddr()); err != nil {
		return nil, err
	}
	sub.monitor, sub.engine = pulumirpc.NewResourceMonitorClient(monitor), pulumirpc.NewEngineClient(engine)
	sub.process.finished, sub.ticket = make(chan struct{}), manager.starts.newTicket()
	sub.dependencies = request.Dependencies
	for _, property := range request.InputDependencies {
		sub.dependencies = union(sub.dependencies, property.Urns)
	}
	return sub, sub.server.start(func(server *grpc.Server) {
		pulumirpc.RegisterResourceMonitorServer(server, &monitorProxy{passthrough: passthrough{monitor: sub.monitor}, sub: sub})
		pulumirpc.RegisterEngineServer(server, scopeEngine{engineProxy{engine: sub.engine}, sub})
	}, grpc.ChainUnaryInterceptor(sub.refuseEarlyCalls, sub.ticket.intercept, onFirstRequest(sub.endStart), sub.guard.intercept))
}

// refuseEarlyCalls keeps the monitor proxy from reading a subProgram that is still being set up.
func (sub *subProgram) refuseEarlyCalls(ctx context.Context, request any, call *grpc.UnaryServerInfo, serve grpc.UnaryHandler) (any, error) {
	if _, isMonitor := call.Server.(*monitorProxy); isMonitor && !sub.process.hasStarted() {
		return nil, errors.New("the sub-program has not been started")
	}
	return serve(ctx, request)
}

func union(a, b []string) []string {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(a, b))))
}

func (sub *subProgram) close() {
	sub.process.close()
	sub.server.close()
}

func (sub *subProgram) sink() diag.Sink {
	return &LogSink{Engine: sub.engine, URN: sub.outer, config: &sub.config}
}

func (sub *subProgram) warn(text string) { sub.sink().Warningf(diag.RawMessage("", text)) }

func (sub *subProgram) construct(ctx context.Context) (*pulumirpc.ConstructResponse, error) {
	warnings, err := sub.readInputs(ctx)
	readable := !errors.Is(err, errUnknown)
	if readable && err != nil {
		return nil, err
	}
	known := readable && sub.config.isKnown()
	if err := sub.registerOuter(ctx, !known || sub.mayBeRenamedByParent()); err != nil {
		return nil, err
	}
	for _, warning := range warnings {
		sub.warn(warning)
	}
	state := map[string]*structpb.Value{}
	for _, name := range OutputNames {
		state[name] = unknown()
	}
	if sub.chain != nil {
		state["revision"] = structpb.NewStringValue(sub.chain.program().Tree.Revision)
	}
	switch {
	case sub.untargeted:
		// Do not run the program: it has no resources to keep, and a read in it would be stored under a parent that the
		// state lacks.
		err = nil
	case known, readable && sub.request.DryRun:
		err = sub.runToEnd(ctx, state)
	case sub.chain == nil:
		err = unpreviewedError{errors.New("its source is not known yet")}
	default:
		err = unpreviewedError{errors.New("its config is not known yet")}
	}
	if why, cannotRun := errors.AsType[unpreviewedError](err); cannotRun {
		if err = sub.checkDeclaredExports(ctx); err == nil {
			err = sub.keepUnchanged(ctx, why)
		}
	}
	if err == nil && !sub.request.DryRun && (sub.incomplete.Load() || hasUnknown(&structpb.Struct{Fields: state})) {
		err = sub.manager.Resolver.Ledger.markIncomplete(string(sub.outer))
	}
	if err != nil {
		return nil, err
	}
	state[exportNames], state[knownOutputs] = sub.exportNames, knownPart(state["outputs"])
	response := &pulumirpc.ConstructResponse{
		Urn:               string(sub.outer),
		State:             &structpb.Struct{Fields: state},
		StateDependencies: map[string]*pulumirpc.ConstructResponse_PropertyDependencies{},
	}
	for name := range state {
		response.StateDependencies[name] = &pulumirpc.ConstructResponse_PropertyDependencies{Urns: []string{string(sub.outer)}}
	}
	return response, nil
}

// readInputs opens the program and checks its config. It returns errUnknown if the source, or the config as a whole, is not known yet.
func (sub *subProgram) readInputs(ctx context.Context) (warnings []string, err error) {
	inputs := sub.request.Inputs.GetFields()
	for name := range inputs {
		if !slices.Contains(append([]string{"source", "config", CallersInput, exportNames, knownOutputs}, OutputNames...), name) {
			return nil, fmt.Errorf("a program takes only source and config: put %s inside config", name)
		}
	}
	if sub.inherited, err = decodeCallers(inputs[CallersInput]); err != nil {
		return nil, err
	}
	if err := sub.findSkipped(ctx); err != nil {
		return nil, err
	}
	blocked := sub.isBlocked()
	source, _ := unwrap(inputs["source"])
	if (source == nil && inputs["source"] != nil) || (blocked && source.GetStringValue() == "") {
		return nil, errUnknown
	}
	if _, isText := source.GetKind().(*structpb.Value_StringValue); !isText {
		return nil, errors.New("source is required, and must be text")
	}
	sub.sources = append(slices.Clone(sub.inherited.Sources), source.GetStringValue())
	if sub.chain, err = sub.manager.Resolver.follow(ctx, sub.sources); err != nil {
		return nil, err
	}
	depth, program := depthOf(resource.URN(sub.request.Parent))+1, sub.chain.program()
	if err := sub.chain.checkDepth(max(depth, len(sub.sources)), sub.sources); err != nil {
		return nil, err
	}
	if depth > len(sub.sources) && program.Ref.IsLocal() && !filepath.IsAbs(source.GetStringValue()) {
		return nil, errors.New("a relative source is relative to its calling program, which a transform or a component's plugin has hidden")
	}
	if blocked {
		return nil, errUnknown
	}
	if sub.config, warnings, err = readConfig(inputs["config"], program.Program); err != nil {
		return nil, err
	}
	secrecy.OfConfig(sub.config.secrets...).Hide()
	sub.origins = originsOf(inputs["config"])
	return slices.Concat(warnings, program.Warnings(), sub.stackFileWarning()), sub.readAutonaming()
}

// stackFileWarning warns that a sub-program's own stack file is not read. It does so once for each program, in a
// preview.
func (sub *subProgram) stackFileWarning() []string {
	declared := sub.chain.program().Program
	path, has := declared.StackFilePath(sub.request.Stack)
	if !has || !sub.request.DryRun {
		return nil
	}
	if _, noted := sub.manager.stackFiles.LoadOrStore(path, true); noted {
		return nil
	}
	return []string{fmt.Sprintf("%s of %s is not read, since a sub-program gets all its config from its caller", filepath.Base(path), declared.Name())}
}

// registerOuter registers the component that the caller asked for. It must have exactly the requested type, name and
// parent, by which the engine delivers the caller's transforms.
func (sub *subProgram) registerOuter(ctx context.Context, needsPrior bool) error {
	request := sub.request
	inputs := maps.Clone(request.Inputs.GetFields())
	maps.DeleteFunc(inputs, func(name string, _ *structpb.Value) bool { return name != "source" && name != "config" })
	if sub.chain != nil {
		given, isSecret := unwrap(inputs["source"])
		inputs["source"] = textValue(displaySource(given.GetStringValue(), sub.chain[len(sub.chain)-2].Program.Dir), isSecret)
	}
	if config := inputs["config"]; config != nil {
		hidden := withField(nil, "config", sub.hideDeclaredSecrets(config))
		markSecrets(hidden, sub.config.reveals)
		inputs["config"] = hidden.Fields["config"]
	}
	registration := &pulumirpc.RegisterResourceRequest{
		Type: request.Type, Name: request.Name, Parent: request.Parent, Object: &structpb.Struct{Fields: inputs},
		Dependencies: sub.dependencies, Providers: request.Providers, Aliases: request.Aliases, AliasSpecs: true,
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
	if needsPrior {
		receive = sub.requestPriorState(ctx, registration)
	}
	response, err := sub.register(ctx, registration)
	sub.outer, sub.untargeted = resource.URN(response.GetUrn()), response.GetUnknown()
	return cmp.Or(err, receive())
}

// hideDeclaredSecrets marks as secret the config that the program declares secret, however the caller gave it. If the
// source is unknown, all config is marked.
func (sub *subProgram) hideDeclaredSecrets(config *structpb.Value) *structpb.Value {
	if sub.chain == nil {
		return secret(config)
	}
	config = proto.CloneOf(config)
	inner, _ := unwrap(config)
	declared, fields := sub.chain.program().Program, inner.GetStructValue().GetFields()
	for name, value := range fields {
		key, err := program.ParseKey(declared.Name(), name)
		if _, isSecret := unwrap(value); err == nil && !isSecret && declared.HoldsSecret(key) {
			fields[name] = secret(value)
		}
	}
	return config
}

func (sub *subProgram) registerScope(ctx context.Context, registration *pulumirpc.RegisterResourceRequest) error {
	registration.Type, registration.Name, registration.Parent = scopeType(sub.outer.Name()), scopeName, string(sub.outer)
	for _, former := range sub.formerScopes() {
		registration.Aliases = append(registration.Aliases, &pulumirpc.Alias{Alias: &pulumirpc.Alias_Urn{Urn: string(former)}})
	}
	registration.AliasSpecs = true
	response, err := sub.register(ctx, registration)
	sub.scope = resource.URN(response.GetUrn())
	return err
}

// register registers a resource that the proxy itself adds.
func (sub *subProgram) register(ctx context.Context, request *pulumirpc.RegisterResourceRequest) (*pulumirpc.RegisterResourceResponse, error) {
	request.AcceptSecrets, request.AcceptResources, request.AcceptsByteString, request.SupportsPartialValues = true, true, true, true
	response, err := sub.monitor.RegisterResource(ctx, request)
	sub.registered.add(request, response)
	return response, err
}

func (sub *subProgram) complete(ctx context.Context, urn resource.URN, outputs map[string]*structpb.Value) error {
	_, err := sub.monitor.RegisterResourceOutputs(ctx, &pulumirpc.RegisterResourceOutputsRequest{
		Urn: string(urn), Outputs: &structpb.Struct{Fields: outputs},
	})
	return err
}

// runToEnd runs the program, and puts its exports into state.
func (sub *subProgram) runToEnd(ctx context.Context, state map[string]*structpb.Value) error {
	if err := sub.prepare(ctx); err != nil {
		return err
	}
	scope := &pulumirpc.RegisterResourceRequest{}
	// A transform costs a callback for every resource, so YAML, which has no transforms, gets none.
	if sub.chain.program().Program.Runtime() != language.YAML {
		scope.Transforms = []*pulumirpc.Callback{sub.server.callback(sub.applyStackTransforms)}
	}
	if err := sub.registerScope(ctx, scope); err != nil {
		return err
	}
	urns := append(sub.formerScopes(), sub.scope)
	for _, urn := range urns {
		sub.manager.Resolver.subPrograms.Store(ScopeOf(urn), sub)
	}
	exports, err := sub.run(ctx)
	if refusal := sub.guard.refusal.Load(); refusal != nil {
		return *refusal
	}
	if err != nil {
		return err
	}
	if err := cmp.Or(sub.guard.finalCheck(sub.manager.Setup, urns...), sub.checkExports(ctx, exports, sub.incomplete.Load())); err != nil {
		return err
	}
	sub.setExports(state, exports)
	if err := sub.complete(ctx, sub.scope, sub.providers.scopeOutputs()); err != nil {
		return err
	}
	return sub.complete(ctx, sub.outer, state)
}
