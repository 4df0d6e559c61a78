package component

import (
	"context"
	"slices"
	"strings"

	pulumirpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"google.golang.org/protobuf/types/known/structpb"
)

// findSkipped lists the sub-program's dependencies that a real update did not create, because of --target or a failure.
func (sub *subProgram) findSkipped(ctx context.Context) error {
	if sub.request.DryRun {
		// The call registers the engine's built-in provider. The update will make it, so the preview's plan must have
		// that provider too.
		if len(sub.dependencies) > 0 {
			_, _ = sub.getResource(ctx, sub.dependencies[0])
		}
		return nil
	}
	for _, urn := range sub.dependencies {
		response, err := sub.getResource(ctx, urn)
		if err != nil && !strings.Contains(err.Error(), "unknown resource") {
			return err
		}
		// Only a custom resource has a provider, and one that was created has an ID.
		found := response.GetReturn().GetFields()
		if err != nil || (found["provider"].GetStringValue() != "" && found["id"].GetStringValue() == "") {
			sub.skipped = append(sub.skipped, urn)
		}
	}
	return nil
}

// isBlocked reports whether, in a real update, an input comes from a resource that has no outputs. SDKs expect no
// unknowns in an update and omit such a value, which would look like config that the caller removed.
func (sub *subProgram) isBlocked() bool {
	for _, property := range sub.request.InputDependencies {
		for _, urn := range property.Urns {
			if slices.Contains(sub.skipped, urn) || sub.manager.Resolver.Ledger.isIncomplete(urn) {
				return true
			}
		}
	}
	return false
}

// noteOutcome marks the sub-program incomplete if a registration returned less than all its outputs. The program's
// exports cannot show this, since SDKs omit unknown values in an update.
func (sub *subProgram) noteOutcome(request *pulumirpc.RegisterResourceRequest, response *pulumirpc.RegisterResourceResponse) {
	uncreated := request.Custom && !request.Remote && response.GetId() == ""
	if response == nil || response.Unknown || response.Result != pulumirpc.Result_SUCCESS || uncreated ||
		hasUnknown(response.Object) || sub.manager.Resolver.Ledger.isIncomplete(response.Urn) {
		sub.incomplete.Store(true)
	}
}

// readDependencies are the sub-program's dependencies that are sure to be in the state. The engine stores a read even
// if it depends on a resource that the state lacks. A preview cannot tell which will be skipped, so it gets none.
func (sub *subProgram) readDependencies() []string {
	return slices.DeleteFunc(slices.Clone(sub.dependencies), func(urn string) bool {
		return sub.request.DryRun || slices.Contains(sub.skipped, urn)
	})
}

// dependenciesOf returns the sub-program's dependencies for a new resource. A provider gets only those of a read, since
// the engine treats every provider as targeted, and refuses one that depends on a skipped resource.
func (sub *subProgram) dependenciesOf(resourceType string) []string {
	if strings.HasPrefix(resourceType, "pulumi:providers:") {
		return sub.readDependencies()
	}
	return sub.dependencies
}

func (sub *subProgram) getResource(ctx context.Context, urn string) (*pulumirpc.ResourceInvokeResponse, error) {
	return sub.monitor.Invoke(ctx, &pulumirpc.ResourceInvokeRequest{
		Tok: "pulumi:pulumi:getResource", Args: withField(nil, "urn", structpb.NewStringValue(urn)),
		AcceptResources: true, AcceptsByteString: true,
	})
}
