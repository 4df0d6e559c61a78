package component

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"regexp"
	"strings"
	"sync"

	pkgresource "github.com/pulumi/pulumi/pkg/v3/resource"
	"github.com/pulumi/pulumi/pkg/v3/resource/plugin"
	"github.com/pulumi/pulumi/pkg/v3/resource/stack"
	references "github.com/pulumi/pulumi/sdk/v3/go/common/providers"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource/config"
	pulumirpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
)

// registered is what a sub-program has registered so far, which reregister must leave out.
type registered struct {
	// byURN maps each URN to its registration.
	byURN sync.Map
	// aliased maps the former type and name of each renamed resource to the engine's response.
	aliased sync.Map
}

type registration struct {
	reference string
	// remote is set for a remote component, which has registered its own children.
	remote bool
}

func (r *registered) add(request *pulumirpc.RegisterResourceRequest, response *pulumirpc.RegisterResourceResponse) {
	r.byURN.Store(resource.URN(response.GetUrn()), registration{referenceTo(response), request.GetRemote()})
	for _, alias := range request.GetAliases() {
		if former := resource.URN(alias.GetUrn()); former.IsValid() {
			r.aliased.Store([2]string{string(former.Type()), former.Name()}, response)
		} else {
			r.aliased.Store([2]string{cmp.Or(alias.GetSpec().GetType(), request.Type), cmp.Or(alias.GetSpec().GetName(), request.Name)}, response)
		}
	}
}

// find looks a stored resource up by the URN that it would have now, and then by the aliases.
func (r *registered) find(urn resource.URN) (resource.URN, registration, bool) {
	found, has := r.byURN.Load(urn)
	if renamed, isAlias := r.aliased.Load([2]string{string(urn.Type()), urn.Name()}); !has && isAlias {
		urn = resource.URN(renamed.(*pulumirpc.RegisterResourceResponse).GetUrn())
		found, has = r.byURN.Load(urn)
	}
	done, _ := found.(registration)
	return urn, done, has
}

// reregistrar registers a sub-program's stored resources again unchanged, parents and dependencies first.
type reregistrar struct {
	*subProgram
	// urns and references map stored names to present ones, which differ after a rename.
	urns       map[resource.URN]string
	references map[string]string
	uses       map[string]packageUse
}

func (sub *subProgram) reregister(ctx context.Context) error {
	r := reregistrar{
		subProgram: sub, urns: map[resource.URN]string{sub.priorScope(): string(sub.scope)},
		references: map[string]string{}, uses: map[string]packageUse{},
	}
	// parents are the resources whose children are registered again.
	parents := map[resource.URN]bool{sub.priorScope(): true}
	for _, stored := range sub.prior {
		if recorded, ok := stored.Outputs[recordedUses].(string); ok && strings.HasPrefix(string(stored.Type), scopePrefix) {
			if err := json.Unmarshal([]byte(recorded), &r.uses); err != nil {
				return err
			}
		}
		if stored.Parent == "" || !parents[stored.Parent] {
			continue
		}
		urn, done, isDone := sub.registered.find(sub.urnUnder(resource.URN(r.urns[stored.Parent]), string(stored.Type), stored.URN.Name()))
		if parents[stored.URN] = !done.remote; isDone {
			r.urns[stored.URN], r.references[string(stored.URN)+"::"+string(stored.ID)] = string(urn), done.reference
			continue
		}
		state, err := stack.DeserializeResource(stored, config.NopDecrypter)
		if err == nil {
			err = r.registerAgain(ctx, state)
		}
		if err != nil {
			return fmt.Errorf("keeping %s: %w", stored.URN, err)
		}
	}
	return nil
}

// present maps stored URNs to present ones. It drops resources outside the sub-program, which may be gone.
func (r reregistrar) present(urns ...resource.URN) []string {
	var present []string
	for _, urn := range urns {
		if now, ok := r.urns[urn]; ok {
			present = append(present, now)
		}
	}
	return present
}

func (r reregistrar) registerAgain(ctx context.Context, state *pkgresource.State) error {
	inputs, err := plugin.MarshalProperties(state.Inputs, keepAll)
	if err != nil {
		return err
	}
	request := &pulumirpc.RegisterResourceRequest{
		Type: string(state.Type), Name: state.URN.Name(), Custom: state.Custom, Parent: r.urns[state.Parent], Object: inputs,
		Dependencies: r.present(state.Dependencies...), Protect: &state.Protect,
		PropertyDependencies: map[string]*pulumirpc.RegisterResourceRequest_PropertyDependencies{},
		DeletedWith:          strings.Join(r.present(state.DeletedWith), ""),
		Hooks:                bindHooks(state.ResourceHooks),
	}
	for name := range inputs.Fields {
		urns := r.present(state.PropertyDependencies[resource.PropertyKey(name)]...)
		request.PropertyDependencies[name] = &pulumirpc.RegisterResourceRequest_PropertyDependencies{Urns: urns}
	}
	for _, name := range state.AdditionalSecretOutputs {
		request.AdditionalSecretOutputs = append(request.AdditionalSecretOutputs, string(name))
	}
	if state.RetainOnDelete {
		request.RetainOnDelete = &state.RetainOnDelete
	}
	if state.Custom {
		// Ignore changes, since the callers' transforms run again on inputs that they have already changed.
		request.IgnoreChanges = []string{"*"}
		if err := r.setProvider(ctx, request, state.Provider); err != nil {
			return err
		}
	}
	if state.External {
		return r.readAgain(ctx, state, request)
	}
	if !isScopedProvider(request.Type, request.Name, state.Parent) {
		request.Dependencies = union(request.Dependencies, r.dependenciesOf(request.Type))
	}
	response, err := r.register(ctx, request)
	r.urns[state.URN], r.references[string(state.URN)+"::"+string(state.ID)] = response.GetUrn(), referenceTo(response)
	return err
}

func (r reregistrar) readAgain(ctx context.Context, state *pkgresource.State, like *pulumirpc.RegisterResourceRequest) error {
	response, err := r.monitor.ReadResource(ctx, &pulumirpc.ReadResourceRequest{
		Id: string(state.ID), Type: like.Type, Name: like.Name, Parent: like.Parent, Properties: like.Object,
		Dependencies: union(like.Dependencies, r.readDependencies()), AdditionalSecretOutputs: like.AdditionalSecretOutputs,
		Provider: like.Provider, Version: like.Version, PluginDownloadURL: like.PluginDownloadURL, PackageRef: like.PackageRef,
		AcceptSecrets: true, AcceptResources: true, AcceptsByteString: true,
	})
	r.urns[state.URN] = response.GetUrn()
	return err
}

var defaultVersion = regexp.MustCompile(`^default_(\d+)_(\d+)_(\d+)`)

// setProvider gives a request its stored provider. A default provider is resolved again, since it may not be registered
// yet.
func (r reregistrar) setProvider(ctx context.Context, request *pulumirpc.RegisterResourceRequest, earlier string) error {
	if earlier == "" {
		return nil
	}
	reference, err := references.ParseReference(earlier)
	if err != nil {
		return err
	}
	pkg, name := string(reference.URN().Type().Name()), reference.URN().Name()
	if request.Provider = cmp.Or(r.references[earlier], r.request.Providers[pkg]); request.Provider != "" {
		return nil
	}
	if !references.IsDefaultProvider(reference.URN()) {
		// A caller's transform set this provider, and will set it again.
		return nil
	}
	use, recorded := r.uses[pkg+"/"+name]
	if parts := defaultVersion.FindStringSubmatch(name); !recorded && parts != nil {
		use.Version = strings.Join(parts[1:], ".")
	}
	return r.setPackage(ctx, request, use)
}

func bindHooks(hooks map[resource.HookType][]string) *pulumirpc.RegisterResourceRequest_ResourceHooksBinding {
	return &pulumirpc.RegisterResourceRequest_ResourceHooksBinding{
		BeforeCreate: hooks[resource.BeforeCreate], AfterCreate: hooks[resource.AfterCreate],
		BeforeUpdate: hooks[resource.BeforeUpdate], AfterUpdate: hooks[resource.AfterUpdate],
		BeforeDelete: hooks[resource.BeforeDelete], AfterDelete: hooks[resource.AfterDelete], OnError: hooks[resource.OnError],
	}
}
