package engine

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"sync"

	"github.com/pulumi/pulumi/pkg/v3/backend"
	"github.com/pulumi/pulumi/pkg/v3/resource/plugin"
	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/diag"
	"github.com/pulumi/pulumi/sdk/v3/go/common/env"
	"github.com/pulumi/pulumi/sdk/v3/go/common/tokens"
	"github.com/pulumi/pulumi/sdk/v3/go/common/workspace"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/stackyard-dev/stackyard/internal/activity"
	"github.com/stackyard-dev/stackyard/internal/component"
	"github.com/stackyard-dev/stackyard/internal/home"
	"github.com/stackyard-dev/stackyard/internal/language"
	"github.com/stackyard-dev/stackyard/internal/provider"
	"github.com/stackyard-dev/stackyard/internal/state"
)

// hostSetup is what the plugin hosts of one operation share.
type hostSetup struct {
	component.Setup
	Home home.Dir
	// Stack is empty under Pulumi's own CLI, which starts dynamic providers itself.
	Stack state.Name
}

// host puts our launchers and providers in front of Pulumi's plugin host, which serves all the others.
type host struct {
	plugin.Host
	setup hostSetup
	files *provider.Files
	// wrap, if set, puts guards in front of every provider.
	wrap func(plugin.Provider) plugin.Provider

	mu        sync.Mutex
	runtimes  map[string]plugin.LanguageRuntime
	managers  map[*plugin.Context]*component.Manager
	providers map[*plugin.Context][]plugin.Provider
	// emptyFolder is made for the first program whose source is gone.
	emptyFolder string
	closing     sync.Once
}

func (s hostSetup) newHost(ctx context.Context, sink, status diag.Sink, debug plugin.DebugContext) (*host, error) {
	inner, err := backend.DefaultHostFactory(s.Registry)(context.WithoutCancel(ctx), sink, status, debug)
	if err != nil {
		return nil, err
	}
	return &host{
		Host:      inner,
		setup:     s,
		files:     &provider.Files{Dir: s.Home.Files()},
		runtimes:  map[string]plugin.LanguageRuntime{},
		managers:  map[*plugin.Context]*component.Manager{},
		providers: map[*plugin.Context][]plugin.Provider{},
	}, nil
}

func (h *host) LanguageRuntime(plugins *plugin.Context, name string) (plugin.LanguageRuntime, error) {
	if !language.Builtin(name) {
		runtime, err := h.Host.LanguageRuntime(plugins, name)
		if err != nil {
			return nil, language.ExplainMissingPlugin(name, err)
		}
		return h.setupFor(plugins).Root(runtime), nil
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.runtimes[name] == nil {
		h.runtimes[name] = h.setupFor(plugins).Root(h.setup.Launchers.Runtime(name, h.ServerAddr(), plugins.Diag))
	}
	return h.runtimes[name], nil
}

func (h *host) setupFor(plugins *plugin.Context) component.Setup {
	setup := h.setup.Setup
	setup.Plugins = plugins
	return setup
}

func (h *host) manager(plugins *plugin.Context) *component.Manager {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.managers[plugins] == nil {
		h.managers[plugins] = component.NewManager(h.setupFor(plugins))
	}
	return h.managers[plugins]
}

func (h *host) locate(ctx context.Context, config *structpb.Struct) (language.DynamicProgram, error) {
	return h.setup.Resolver.Locate(ctx, config, h.setup.Stack.Project, h.setup.Stack.Stack)
}

func (h *host) Provider(plugins *plugin.Context, wanted workspace.PluginDescriptor, variables env.Env) (plugin.Provider, error) {
	loaded, err := h.load(plugins, wanted, variables)
	if h.wrap == nil || loaded == nil || err != nil {
		return loaded, err
	}
	return h.wrap(loaded), nil
}

func (h *host) load(plugins *plugin.Context, wanted workspace.PluginDescriptor, variables env.Env) (ours plugin.Provider, err error) {
	owner := plugins.LifetimeContext()
	switch runtime := language.DynamicRuntime(wanted.Name); {
	case language.Builtin(runtime):
		ours = h.setup.Launchers.DynamicProvider(plugins, wanted.Name, variables, h.locate)
	case wanted.Name == provider.Name:
		manager := h.manager(owner)
		server := &provider.Server{Files: h.files, Programs: func() (*component.Manager, error) { return manager, nil }}
		if ours, err = server.Embed(plugins); err != nil {
			return nil, err
		}
	default:
		if wanted, err = h.acquire(plugins, wanted); err != nil {
			return nil, err
		}
		defer activity.Begin("Starting the provider %s", wanted.Name)()
		loaded, err := h.loadInFolders(plugins, wanted, variables)
		if loaded == nil || err != nil {
			return nil, explainMissingProvider(wanted, err)
		}
		return reportingProvider{loaded, wanted.Name}, nil
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	h.providers[owner] = append(h.providers[owner], ours)
	return ours, nil
}

func (h *host) ResolvePlugin(plugins *plugin.Context, wanted workspace.PluginDescriptor) (*workspace.PluginInfo, error) {
	if wanted.Kind == apitype.ResourcePlugin && wanted.Name == provider.Name {
		return &workspace.PluginInfo{Name: wanted.Name, Kind: wanted.Kind}, nil
	}
	wanted, err := h.acquire(plugins, wanted)
	if err != nil {
		return nil, err
	}
	found, err := h.Host.ResolvePlugin(plugins, wanted)
	return found, explainMissingProvider(wanted, err)
}

// explainMissingProvider adds advice to the error. It must wrap the cause, which is what makes the engine try a
// download.
func explainMissingProvider(wanted workspace.PluginDescriptor, err error) error {
	if _, missing := errors.AsType[*workspace.MissingError](err); !missing {
		return err
	}
	return fmt.Errorf("%w: unset PULUMI_DISABLE_AUTOMATIC_PLUGIN_ACQUISITION to have it downloaded, or put pulumi-%s-%s on PATH",
		err, wanted.Kind, wanted.Name)
}

// PolicyAnalyzer tells a pack about the stack through its environment, as the official language plugins do.
func (h *host) PolicyAnalyzer(
	plugins *plugin.Context, name tokens.QName, path string, options *plugin.PolicyAnalyzerOptions,
) (plugin.Analyzer, error) {
	if options == nil {
		return h.Host.PolicyAnalyzer(plugins, name, path, nil)
	}
	variables, err := language.PolicyVariables(*options)
	if err != nil {
		return nil, err
	}
	extended := *options
	extended.AdditionalEnv = variables
	return h.Host.PolicyAnalyzer(plugins, name, path, &extended)
}

func (h *host) SignalCancellation() error {
	err := h.Host.SignalCancellation()
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, manager := range h.managers {
		manager.Cancel()
	}
	for _, runtime := range h.runtimes {
		err = errors.Join(err, runtime.Cancel(context.Background()))
	}
	return err
}

func (h *host) ReleaseContext(plugins *plugin.Context) error {
	h.mu.Lock()
	manager, providers := h.managers[plugins], h.providers[plugins]
	delete(h.providers, plugins)
	h.mu.Unlock()
	if manager != nil {
		_ = manager.Close()
	}
	return errors.Join(closeAll(providers), h.Host.ReleaseContext(plugins))
}

func (h *host) Close() (err error) {
	h.closing.Do(func() {
		h.mu.Lock()
		providers := slices.Concat(slices.Collect(maps.Values(h.providers))...)
		managers, runtimes := slices.Collect(maps.Values(h.managers)), slices.Collect(maps.Values(h.runtimes))
		emptyFolder := h.emptyFolder
		h.mu.Unlock()
		// Close the runtimes after the inner host, which uses them to stop the plugins that run from source.
		err = errors.Join(closeAll(managers), closeAll(providers), h.Host.Close(), closeAll(runtimes), os.RemoveAll(emptyFolder))
	})
	return err
}

func closeAll[T io.Closer](items []T) (err error) {
	for _, item := range items {
		err = errors.Join(err, item.Close())
	}
	return err
}
