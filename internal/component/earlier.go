package component

import (
	"context"
	"encoding/json"
	"slices"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/common/tokens"
	pulumirpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/emptypb"
)

// recall has the engine show the instance's earlier state while its component is registered. A state migration is the one
// way in which a plugin is shown that, and ours changes nothing. It pauses the engine, so it is only for those who need it.
func (in *instance) recall(ctx context.Context, outer *pulumirpc.RegisterResourceRequest) (receive func() error) {
	shown := make(chan []byte, 1)
	deployment, err := in.monitor.GetDeploymentInfo(ctx, &emptypb.Empty{})
	in.canRecall = err == nil && slices.Contains(deployment.SupportedFeatures, pulumirpc.ResourceMonitorFeature_RESOURCE_MONITOR_FEATURE_STATE_MIGRATIONS)
	if in.canRecall {
		outer.StateMigrations = append(outer.StateMigrations, in.server.callback(func(_ context.Context, encoded []byte) (proto.Message, error) {
			var request pulumirpc.StateMigrationRequest
			err := proto.Unmarshal(encoded, &request)
			shown <- request.OldState
			return &pulumirpc.StateMigrationResponse{}, err
		}))
	}
	return func() error {
		if len(shown) == 0 {
			return nil
		}
		return json.Unmarshal(<-shown, &in.earlier)
	}
}

// mayBeRenamedUnseen reports whether an alias of the parent's may rename the instance, as the engine does with a child
// whose name starts with its parent's. The instance is not told of that alias, and its scope's type has its name.
func (in *instance) mayBeRenamedUnseen() bool {
	request, parent := in.request, resource.URN(in.request.Parent)
	return parent.IsValid() && strings.HasPrefix(request.Name, parent.Name()) && !in.runner.isStored(in.urnUnder(parent, request.Type, request.Name))
}

func (in *instance) urnUnder(parent resource.URN, kind, name string) resource.URN {
	return newURN(in.request.Stack, in.request.Project, parent, kind, name)
}

// newURN is the URN that the engine gives a resource.
func newURN(stack, project string, parent resource.URN, kind, name string) resource.URN {
	var parentType tokens.Type
	if parent.IsValid() && !isRootStack(parent) {
		parentType = parent.QualifiedType()
	}
	return resource.NewURN(tokens.QName(stack), tokens.PackageName(project), parentType, tokens.Type(kind), name)
}

// isStored reports false where the state is out of reach.
func (s Setup) isStored(urn resource.URN) bool {
	return s.Stored != nil && slices.ContainsFunc(s.Stored(), func(stored apitype.ResourceV3) bool { return stored.URN == urn })
}

// earlierScope is empty if the instance is new, or was not recalled.
func (in *instance) earlierScope() resource.URN {
	for _, stored := range in.earlier {
		if stored.Parent == in.earlier[0].URN && IsScope(stored.URN) {
			return stored.URN
		}
	}
	return ""
}

// formerScopes are the URNs that the scope may have had.
func (in *instance) formerScopes() []resource.URN {
	former := scopeAliases(in.request)
	if earlier := in.earlierScope(); earlier != "" && in.earlier[0].URN != in.outer && !slices.Contains(former, earlier) {
		former = append(former, earlier)
	}
	return former
}
