package component

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	pkgresource "github.com/pulumi/pulumi/pkg/v3/resource"
	"github.com/pulumi/pulumi/pkg/v3/resource/plugin"
	"github.com/pulumi/pulumi/pkg/v3/resource/stack"
	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	references "github.com/pulumi/pulumi/sdk/v3/go/common/providers"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource/config"
	pulumirpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/emptypb"
)

// keepAsItIs stands in for a program that cannot run, since config is text and cannot be unknown.
// It registers the instance's resources again as they are, or the engine would take them for deleted.
func (in *instance) keepAsItIs(ctx context.Context) error {
	scope := &pulumirpc.RegisterResourceRequest{}
	// A state migration is the one way in which a plugin is shown earlier state. Ours changes nothing.
	earlier := make(chan []byte, 1)
	deployment, err := in.monitor.GetDeploymentInfo(ctx, &emptypb.Empty{})
	if err == nil && slices.Contains(deployment.SupportedFeatures, pulumirpc.ResourceMonitorFeature_RESOURCE_MONITOR_FEATURE_STATE_MIGRATIONS) {
		scope.StateMigrations = append(scope.StateMigrations, in.server.callback(func(_ context.Context, encoded []byte) (proto.Message, error) {
			var request pulumirpc.StateMigrationRequest
			err := proto.Unmarshal(encoded, &request)
			earlier <- request.OldState
			return &pulumirpc.StateMigrationResponse{}, err
		}))
		in.warn("The source or config of this program is not known yet, so it did not run. " +
			"Its resources stay as they are here, and an update with known values may change them.")
	} else if in.request.DryRun {
		in.warn("The source or config of this program is not known yet, so it did not run. This engine or backend " +
			"has no state migrations, so the preview shows its resources as deleted. The update will not delete them.")
	} else {
		return errors.New("its source or config is not known, and this engine or backend has no state migrations " +
			"by which to keep its resources: deploy what it depends on first")
	}
	if err := in.registerScope(ctx, scope); err != nil {
		return err
	}
	select {
	case encoded := <-earlier:
		var subtree []apitype.ResourceV3
		if err := json.Unmarshal(encoded, &subtree); err != nil {
			return err
		}
		return in.replay(ctx, subtree)
	default:
		return nil
	}
}

// replayer registers earlier resources again, parents and dependencies first.
type replayer struct {
	*instance
	// urns and references map earlier names to present ones, which differ after a rename.
	urns       map[resource.URN]string
	references map[string]string
	uses       map[string]packageUse
}

func (in *instance) replay(ctx context.Context, subtree []apitype.ResourceV3) error {
	r := replayer{
		instance: in, urns: map[resource.URN]string{subtree[0].URN: string(in.scope)},
		references: map[string]string{}, uses: map[string]packageUse{},
	}
	for i, stored := range subtree {
		if recorded, ok := stored.Outputs[recordedUses].(string); ok && strings.HasPrefix(string(stored.Type), scopePrefix) {
			if err := json.Unmarshal([]byte(recorded), &r.uses); err != nil {
				return err
			}
		}
		if i == 0 {
			continue
		}
		state, err := stack.DeserializeResource(stored, config.NopDecrypter)
		if err == nil {
			err = r.again(ctx, state)
		}
		if err != nil {
			return fmt.Errorf("keeping %s: %w", stored.URN, err)
		}
	}
	return nil
}

// present drops resources outside the instance, which may be gone.
func (r replayer) present(urns ...resource.URN) []string {
	var present []string
	for _, urn := range urns {
		if now, ok := r.urns[urn]; ok {
			present = append(present, now)
		}
	}
	return present
}

func (r replayer) again(ctx context.Context, state *pkgresource.State) error {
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
		// The callers' transforms run again, on inputs that they have already changed.
		request.IgnoreChanges = []string{"*"}
		if err := r.setProvider(ctx, request, state.Provider); err != nil {
			return err
		}
	}
	if state.External {
		return r.readAgain(ctx, state, request)
	}
	if !isStandIn(request.Type, request.Name, state.Parent) {
		request.Dependencies = union(request.Dependencies, r.dependenciesOf(request.Type))
	}
	response, err := r.register(ctx, request)
	r.urns[state.URN], r.references[string(state.URN)+"::"+string(state.ID)] = response.GetUrn(), referenceTo(response)
	return err
}

func (r replayer) readAgain(ctx context.Context, state *pkgresource.State, like *pulumirpc.RegisterResourceRequest) error {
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

// setProvider lets a default provider resolve afresh, as it may not be registered yet.
func (r replayer) setProvider(ctx context.Context, request *pulumirpc.RegisterResourceRequest, earlier string) error {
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
		// A transform of the callers' gave it, and will again.
		return nil
	}
	use, recorded := r.uses[pkg+"/"+name]
	if parts := defaultVersion.FindStringSubmatch(name); !recorded && parts != nil {
		use.Version = strings.Join(parts[1:], ".")
	}
	return r.fill(ctx, request, use)
}

func bindHooks(hooks map[resource.HookType][]string) *pulumirpc.RegisterResourceRequest_ResourceHooksBinding {
	return &pulumirpc.RegisterResourceRequest_ResourceHooksBinding{
		BeforeCreate: hooks[resource.BeforeCreate], AfterCreate: hooks[resource.AfterCreate],
		BeforeUpdate: hooks[resource.BeforeUpdate], AfterUpdate: hooks[resource.AfterUpdate],
		BeforeDelete: hooks[resource.BeforeDelete], AfterDelete: hooks[resource.AfterDelete], OnError: hooks[resource.OnError],
	}
}
