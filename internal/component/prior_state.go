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

// requestPriorState asks the engine for the sub-program's stored resources while its component is registered. Call
// receive after the registration. A plugin can see them only through a state migration, so this adds one that changes
// nothing. A migration pauses the engine, so ask only when needed.
func (sub *subProgram) requestPriorState(ctx context.Context, outer *pulumirpc.RegisterResourceRequest) (receive func() error) {
	received := make(chan []byte, 1)
	deployment, err := sub.monitor.GetDeploymentInfo(ctx, &emptypb.Empty{})
	sub.canReadPrior = err == nil && slices.Contains(deployment.SupportedFeatures, pulumirpc.ResourceMonitorFeature_RESOURCE_MONITOR_FEATURE_STATE_MIGRATIONS)
	if sub.canReadPrior {
		outer.StateMigrations = append(outer.StateMigrations, sub.server.callback(func(_ context.Context, encoded []byte) (proto.Message, error) {
			var request pulumirpc.StateMigrationRequest
			err := proto.Unmarshal(encoded, &request)
			received <- request.OldState
			return &pulumirpc.StateMigrationResponse{}, err
		}))
	}
	return func() error {
		if len(received) == 0 {
			return nil
		}
		return json.Unmarshal(<-received, &sub.prior)
	}
}

// mayBeRenamedByParent reports whether an alias on the parent may rename the sub-program, as the engine does with a
// child whose name starts with its parent's. Construct is not told of that alias, but needs the old name to alias the
// scope's type.
func (sub *subProgram) mayBeRenamedByParent() bool {
	request, parent := sub.request, resource.URN(sub.request.Parent)
	return parent.IsValid() && strings.HasPrefix(request.Name, parent.Name()) && !sub.manager.isStored(sub.urnUnder(parent, request.Type, request.Name))
}

func (sub *subProgram) urnUnder(parent resource.URN, kind, name string) resource.URN {
	return newURN(sub.request.Stack, sub.request.Project, parent, kind, name)
}

// newURN is the URN that the engine gives a resource.
func newURN(stack, project string, parent resource.URN, kind, name string) resource.URN {
	var parentType tokens.Type
	if parent.IsValid() && !isRootStack(parent) {
		parentType = parent.QualifiedType()
	}
	return resource.NewURN(tokens.QName(stack), tokens.PackageName(project), parentType, tokens.Type(kind), name)
}

// isStored reports whether the state has a resource. It is false under Pulumi's own CLI, where the state cannot be
// read.
func (s Setup) isStored(urn resource.URN) bool {
	return s.Stored != nil && slices.ContainsFunc(s.Stored(), func(stored apitype.ResourceV3) bool { return stored.URN == urn })
}

// priorScope is the stored URN of the scope. It is empty if the sub-program is new, or its prior state was not
// requested.
func (sub *subProgram) priorScope() resource.URN {
	for _, stored := range sub.prior {
		if stored.Parent == sub.prior[0].URN && IsScope(stored.URN) {
			return stored.URN
		}
	}
	return ""
}

// formerScopes are the URNs that the scope may have had.
func (sub *subProgram) formerScopes() []resource.URN {
	former := scopeAliases(sub.request)
	if earlier := sub.priorScope(); earlier != "" && sub.prior[0].URN != sub.outer && !slices.Contains(former, earlier) {
		former = append(former, earlier)
	}
	return former
}
