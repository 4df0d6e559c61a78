package component

import (
	"context"
	"slices"
	"strings"

	pulumirpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"google.golang.org/protobuf/types/known/structpb"
)

// findSkipped lists the instance's dependencies that a real update did not create, by --target or after a failure.
func (in *instance) findSkipped(ctx context.Context) error {
	if in.request.DryRun {
		// Asking registers the engine's own provider, which an update plan must have too.
		if len(in.dependencies) > 0 {
			_, _ = in.getResource(ctx, in.dependencies[0])
		}
		return nil
	}
	for _, urn := range in.dependencies {
		response, err := in.getResource(ctx, urn)
		if err != nil && !strings.Contains(err.Error(), "unknown resource") {
			return err
		}
		// Only a custom resource has a provider, and one that was created has an ID.
		found := response.GetReturn().GetFields()
		if err != nil || (found["provider"].GetStringValue() != "" && found["id"].GetStringValue() == "") {
			in.skipped = append(in.skipped, urn)
		}
	}
	return nil
}

// isBlocked reports whether, in a real update, an input comes from something that has no outputs. SDKs expect
// no unknowns then and just leave such a value out, which would pass for config that the caller dropped.
func (in *instance) isBlocked() bool {
	for _, property := range in.request.InputDependencies {
		for _, urn := range property.Urns {
			if slices.Contains(in.skipped, urn) || in.runner.Resolver.Ledger.isIncomplete(urn) {
				return true
			}
		}
	}
	return false
}

// noteOutcome marks the instance incomplete if a registration gave the sub-program less than all its outputs.
// The program's exports cannot tell, for the same reason.
func (in *instance) noteOutcome(request *pulumirpc.RegisterResourceRequest, response *pulumirpc.RegisterResourceResponse) {
	uncreated := request.Custom && !request.Remote && response.GetId() == ""
	if response == nil || response.Unknown || response.Result != pulumirpc.Result_SUCCESS || uncreated ||
		hasUnknown(response.Object) || in.runner.Resolver.Ledger.isIncomplete(response.Urn) {
		in.incomplete.Store(true)
	}
}

// readDependencies are those of the instance that a read can have. The engine stores a read even if it depends
// on a resource that is not in the state, and a preview cannot tell which will not be.
func (in *instance) readDependencies() []string {
	return slices.DeleteFunc(slices.Clone(in.dependencies), func(urn string) bool {
		return in.request.DryRun || slices.Contains(in.skipped, urn)
	})
}

// dependenciesOf spares a provider as it does a read: the engine takes every provider for targeted,
// and refuses one that depends on a resource that it skips.
func (in *instance) dependenciesOf(resourceType string) []string {
	if strings.HasPrefix(resourceType, "pulumi:providers:") {
		return in.readDependencies()
	}
	return in.dependencies
}

func (in *instance) getResource(ctx context.Context, urn string) (*pulumirpc.ResourceInvokeResponse, error) {
	return in.monitor.Invoke(ctx, &pulumirpc.ResourceInvokeRequest{
		Tok: "pulumi:pulumi:getResource", Args: withField(nil, "urn", structpb.NewStringValue(urn)),
		AcceptResources: true, AcceptsByteString: true,
	})
}
