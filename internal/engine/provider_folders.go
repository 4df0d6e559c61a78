package engine

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/pulumi/pulumi/pkg/v3/resource/plugin"
	"github.com/pulumi/pulumi/sdk/v3/go/common/env"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	envutil "github.com/pulumi/pulumi/sdk/v3/go/common/util/env"
	"github.com/pulumi/pulumi/sdk/v3/go/common/workspace"
	"github.com/pulumi/pulumi/sdk/v3/go/property"
	"github.com/samber/lo"

	"github.com/stackyard-dev/stackyard/internal/component"
)

// folderProvider serves each resource from a process that was started in its program's folder, so that
// a relative path in a plain string means what it does when that program runs alone. The engine sees one provider.
type folderProvider struct {
	// Provider and first are the process in the root's folder.
	plugin.Provider
	first *folderProcess
	host  *host
	start func(dir string) (plugin.Provider, error)

	mu        sync.Mutex
	processes map[string]*folderProcess
	// parameters and settings are sent to each process before its first call.
	parameters []plugin.ParameterizeRequest
	settings   *plugin.ConfigureRequest
}

type folderProcess struct {
	mu sync.Mutex
	// provider is nil until it has started.
	provider   plugin.Provider
	parameters int
	configured bool
}

// folder is where a program's providers run. If the program's source is gone, it is an empty folder: in any other,
// providers would read or delete files that are not the program's.
func (h *host) folder(ctx context.Context, scope component.Scope) (string, error) {
	if dir, ok := h.setup.Folder(context.WithoutCancel(ctx), scope, h.setup.Stack.Project, h.setup.Stack.Stack); ok {
		return dir, nil
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	var err error
	if h.emptyFolder == "" {
		h.emptyFolder, err = os.MkdirTemp("", "stackyard-no-source-")
	}
	return h.emptyFolder, err
}

// loadInFolders loads a provider that is a plugin.
func (h *host) loadInFolders(plugins *plugin.Context, wanted workspace.PluginDescriptor, variables env.Env) (plugin.Provider, error) {
	if !h.setup.Embedded {
		return h.Host.Provider(plugins, wanted, variables)
	}
	root, err := h.folder(plugins.Base(), "")
	if err != nil {
		return nil, err
	}
	p := &folderProvider{host: h, start: func(dir string) (plugin.Provider, error) {
		// WithoutProviderDebugging is used for its copy, which keeps the lifetime of the original context.
		moved := *plugins.WithoutProviderDebugging()
		moved.Pwd = dir
		paths := envutil.MapStore{}
		for name, text := range variables.GetStore().Values() {
			if absolute := resolvePath(text, dir, []string{root}); absolute != text {
				paths[name] = absolute
			}
		}
		return h.Host.Provider(&moved, wanted, envutil.NewEnv(envutil.JoinStore(paths, variables.GetStore())))
	}}
	if p.Provider, err = p.start(root); p.Provider == nil || err != nil {
		return nil, err
	}
	p.first = &folderProcess{provider: p.Provider}
	p.processes = map[string]*folderProcess{root: p.first}
	return p, nil
}

// resolvePath makes a relative path in a provider's settings, such as a kubeconfig, mean the same to a process in dir.
// origins are the folders in which the path may have been written. Text that is not a path is returned as it is.
func resolvePath(text, dir string, origins []string) string {
	if text == "" || filepath.IsAbs(text) {
		return text
	}
	origin, found := lo.Find(origins, func(origin string) bool {
		info, err := os.Stat(filepath.Join(origin, text))
		return err == nil && (info.Mode().IsRegular() || strings.Contains(text, "/"))
	})
	if !found && component.IsRelativePath(text) {
		origin, found = origins[0], true
	}
	if !found || origin == dir {
		return text
	}
	return filepath.Join(origin, text)
}

func resolvePaths(value property.Value, dir string, origins []string) property.Value {
	switch {
	case value.IsString():
		return property.WithGoValue(value, resolvePath(value.AsString(), dir, origins))
	case value.IsArray():
		return property.WithGoValue(value, lo.Map(value.AsArray().AsSlice(), func(item property.Value, _ int) property.Value { return resolvePaths(item, dir, origins) }))
	case value.IsMap():
		return property.WithGoValue(value, lo.MapValues(value.AsMap().AsMap(), func(field property.Value, _ string) property.Value { return resolvePaths(field, dir, origins) }))
	}
	return value
}

// settingsScopes are the programs that may have written a provider's settings, the outermost first.
func settingsScopes(provider resource.URN) []component.Scope {
	if component.IsScopedProvider(provider) {
		return component.ScopeOf(provider).Chain()
	}
	return []component.Scope{component.ScopeOf(provider)}
}

// processFor returns the process for a program, after starting, parameterizing and configuring it as needed.
func (p *folderProvider) processFor(ctx context.Context, scope component.Scope) (plugin.Provider, error) {
	dir, err := p.host.folder(ctx, scope)
	if err != nil {
		return nil, err
	}
	p.mu.Lock()
	if p.processes[dir] == nil {
		p.processes[dir] = &folderProcess{}
	}
	process, parameters, settings := p.processes[dir], slices.Clone(p.parameters), p.settings
	p.mu.Unlock()

	process.mu.Lock()
	defer process.mu.Unlock()
	if process.provider == nil {
		if process.provider, err = p.start(dir); err != nil {
			return nil, err
		}
	}
	// Other calls share the process, so cancelling this call must not interrupt its set-up.
	ctx = context.WithoutCancel(ctx)
	for ; process.parameters < len(parameters); process.parameters++ {
		if _, err := process.provider.Parameterize(ctx, parameters[process.parameters]); err != nil {
			return nil, err
		}
	}
	if settings == nil || process.configured {
		return process.provider, nil
	}
	var origins []string
	for _, author := range settingsScopes(lo.FromPtr(settings.URN)) {
		origin, err := p.host.folder(ctx, author)
		if err != nil {
			return nil, err
		}
		origins = append(origins, origin)
	}
	resolved := *settings
	resolved.Inputs, process.configured = resolvePaths(property.New(settings.Inputs), dir, origins).AsMap(), true
	_, err = process.provider.Configure(ctx, resolved)
	return process.provider, err
}

// serve calls a method of the process for a program.
func serve[Request, Response any](
	ctx context.Context, p *folderProvider, scope component.Scope, method func(plugin.Provider, context.Context, Request) (Response, error), request Request,
) (response Response, err error) {
	provider, err := p.processFor(ctx, scope)
	if err != nil {
		return response, err
	}
	return method(provider, ctx, request)
}

func (p *folderProvider) Parameterize(ctx context.Context, request plugin.ParameterizeRequest) (plugin.ParameterizeResponse, error) {
	response, err := p.Provider.Parameterize(ctx, request)
	p.mu.Lock()
	defer p.mu.Unlock()
	if err == nil {
		p.parameters = append(p.parameters, request)
		p.first.mu.Lock()
		defer p.first.mu.Unlock()
		p.first.parameters++
	}
	return response, err
}

func (p *folderProvider) Configure(ctx context.Context, request plugin.ConfigureRequest) (plugin.ConfigureResponse, error) {
	p.mu.Lock()
	p.settings = &request
	p.mu.Unlock()
	_, err := p.processFor(ctx, component.ScopeOf(lo.FromPtr(request.URN)))
	return plugin.ConfigureResponse{}, err
}

func (p *folderProvider) CheckConfig(ctx context.Context, r plugin.CheckConfigRequest) (plugin.CheckConfigResponse, error) {
	return serve(ctx, p, settingsScopes(r.URN)[0], plugin.Provider.CheckConfig, r)
}

func (p *folderProvider) DiffConfig(ctx context.Context, r plugin.DiffConfigRequest) (plugin.DiffConfigResponse, error) {
	return serve(ctx, p, settingsScopes(r.URN)[0], plugin.Provider.DiffConfig, r)
}

func (p *folderProvider) Check(ctx context.Context, r plugin.CheckRequest) (plugin.CheckResponse, error) {
	return serve(ctx, p, component.ScopeOf(r.URN), plugin.Provider.Check, r)
}

func (p *folderProvider) Diff(ctx context.Context, r plugin.DiffRequest) (plugin.DiffResponse, error) {
	return serve(ctx, p, component.ScopeOf(r.URN), plugin.Provider.Diff, r)
}

func (p *folderProvider) Create(ctx context.Context, r plugin.CreateRequest) (plugin.CreateResponse, error) {
	return serve(ctx, p, component.ScopeOf(r.URN), plugin.Provider.Create, r)
}

// Read fails if a file seems gone only because its program's source is, since a refresh would drop it from the state.
func (p *folderProvider) Read(ctx context.Context, r plugin.ReadRequest) (plugin.ReadResponse, error) {
	setup, scope := p.host.setup, component.ScopeOf(r.URN)
	response, err := serve(ctx, p, scope, plugin.Provider.Read, r)
	if _, found := setup.Folder(ctx, scope, setup.Stack.Project, setup.Stack.Stack); found || err != nil || response.Outputs != nil {
		return response, err
	}
	for name, value := range r.Inputs.AllStable() {
		if value.IsString() && component.HoldsRelativePath(name, value.AsString()) {
			return response, fmt.Errorf("its %s is relative to a program whose recorded source cannot be read, so nothing tells whether it exists: "+
				"put the source back, or update the stack from where it is now", name)
		}
	}
	return response, nil
}

func (p *folderProvider) Update(ctx context.Context, r plugin.UpdateRequest) (plugin.UpdateResponse, error) {
	return serve(ctx, p, component.ScopeOf(r.URN), plugin.Provider.Update, r)
}

func (p *folderProvider) Delete(ctx context.Context, r plugin.DeleteRequest) (plugin.DeleteResponse, error) {
	return serve(ctx, p, component.ScopeOf(r.URN), plugin.Provider.Delete, r)
}

func (p *folderProvider) Construct(ctx context.Context, r plugin.ConstructRequest) (plugin.ConstructResponse, error) {
	p.host.setup.Resolver.ApplyScope(component.ScopeOf(r.Parent), &r.Info)
	return serve(ctx, p, component.ScopeOf(r.Parent), plugin.Provider.Construct, r)
}

func (p *folderProvider) Invoke(ctx context.Context, r plugin.InvokeRequest) (plugin.InvokeResponse, error) {
	return serve(ctx, p, component.ScopeOfCall(ctx), plugin.Provider.Invoke, r)
}

func (p *folderProvider) Call(ctx context.Context, r plugin.CallRequest) (plugin.CallResponse, error) {
	return serve(ctx, p, component.ScopeOfCall(ctx), plugin.Provider.Call, r)
}

func (p *folderProvider) started() (providers []plugin.Provider) {
	p.mu.Lock()
	processes := lo.Values(p.processes)
	p.mu.Unlock()
	for _, process := range processes {
		process.mu.Lock()
		providers = append(providers, process.provider)
		process.mu.Unlock()
	}
	return lo.Compact(providers)
}

func (p *folderProvider) SignalCancellation(ctx context.Context) (err error) {
	for _, provider := range p.started() {
		err = errors.Join(err, provider.SignalCancellation(ctx))
	}
	return err
}

func (p *folderProvider) Close() error { return closeAll(p.started()) }
