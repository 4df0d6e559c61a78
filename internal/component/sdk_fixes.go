package component

import (
	"context"
	"slices"
	"strings"

	pulumirpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"github.com/samber/lo"
	"google.golang.org/grpc/metadata"
)

// fixRegistration corrects what SDKs send wrongly, for root programs and sub-programs alike.
func fixRegistration(ctx context.Context, request *pulumirpc.RegisterResourceRequest) {
	fixAliases(ctx, request)
	// A preview cannot read a resource whose ID is unknown. The Go SDK then gives it an empty URN, which the engine refuses.
	request.Dependencies = lo.Compact(request.Dependencies)
	for _, dependencies := range request.PropertyDependencies {
		dependencies.Urns = lo.Compact(dependencies.Urns)
	}
	// A YAML resource's stack trace is the interpreter's own, and would be most of its size in state.
	if slices.ContainsFunc(request.StackTrace.GetFrames(), isInterpreterFrame) {
		request.StackTrace, request.SourcePosition = nil, nil
	}
}

func isInterpreterFrame(frame *pulumirpc.StackFrame) bool {
	return frame.GetModule() == "github.com/pulumi/pulumi-yaml"
}

// fromOldNode reports whether a registration is from an old Node.js SDK, which confuses "no parent" and "same parent"
// in aliases.
func fromOldNode(ctx context.Context, request *pulumirpc.RegisterResourceRequest) bool {
	return !request.AliasSpecs && strings.Contains(strings.Join(metadata.ValueFromIncomingContext(ctx, "user-agent"), " "), "grpc-node-js/")
}

// fixAliases corrects the aliases of an old Node.js SDK. The engine does the same, but cannot recognise that SDK behind
// a proxy.
func fixAliases(ctx context.Context, request *pulumirpc.RegisterResourceRequest) {
	if fromOldNode(ctx, request) {
		for _, alias := range request.Aliases {
			spec := alias.GetSpec()
			if parent, ok := spec.GetParent().(*pulumirpc.Alias_Spec_ParentUrn); ok && parent.ParentUrn == "" {
				spec.Parent = &pulumirpc.Alias_Spec_NoParent{NoParent: true}
			} else if spec.GetNoParent() {
				spec.Parent = nil
			}
		}
	}
}
