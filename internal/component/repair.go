package component

import (
	"context"
	"slices"
	"strings"

	pulumirpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"github.com/samber/lo"
	"google.golang.org/grpc/metadata"
)

// repair mends what an SDK sends amiss, for root programs and sub-programs alike.
func repair(ctx context.Context, request *pulumirpc.RegisterResourceRequest) {
	repairAliases(ctx, request)
	// A preview cannot read a resource whose ID is unknown. The Go SDK then gives it an empty URN, which the engine refuses.
	request.Dependencies = lo.Compact(request.Dependencies)
	for _, dependencies := range request.PropertyDependencies {
		dependencies.Urns = lo.Compact(dependencies.Urns)
	}
	// A YAML resource's stack trace is the interpreter's own, and would be most of its size in state.
	if slices.ContainsFunc(request.StackTrace.GetFrames(), isInterpreters) {
		request.StackTrace, request.SourcePosition = nil, nil
	}
}

func isInterpreters(frame *pulumirpc.StackFrame) bool {
	return frame.GetModule() == "github.com/pulumi/pulumi-yaml"
}

// fromOldNode reports whether a registration is from a Node.js SDK of the time when it sent aliases wrongly.
func fromOldNode(ctx context.Context, request *pulumirpc.RegisterResourceRequest) bool {
	return !request.AliasSpecs && strings.Contains(strings.Join(metadata.ValueFromIncomingContext(ctx, "user-agent"), " "), "grpc-node-js/")
}

// repairAliases does what the engine would, which cannot tell a Node.js program behind a proxy.
func repairAliases(ctx context.Context, request *pulumirpc.RegisterResourceRequest) {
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
