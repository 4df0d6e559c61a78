package engine

import (
	"context"
	"errors"
	"slices"

	"github.com/pulumi/pulumi/pkg/v3/resource/plugin"
	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/common/util/rpcutil/rpcerror"
	"google.golang.org/grpc/codes"

	"github.com/stackyard-dev/stackyard/internal/run"
)

func isInterruptedChange(operation apitype.OperationV2) bool {
	return operation.Type == apitype.OperationTypeUpdating || operation.Type == apitype.OperationTypeDeleting
}

// refreshesInterrupted reports whether the operation first refreshes only the resources whose update or delete was cut
// short. The engine would assume that they are as they were before that step.
func (d *deployment) refreshesInterrupted() bool {
	return d.spec.Operation != run.Refresh && d.spec.Options.Refresh == nil && !d.refreshes() &&
		slices.ContainsFunc(d.stored.PendingOperations, isInterruptedChange)
}

type identity struct {
	urn resource.URN
	id  resource.ID
}

// partialRefreshProvider limits a refresh to the interrupted resources. For the others, it returns what is stored.
type partialRefreshProvider struct {
	plugin.Provider
	// interrupted has each stored resource, with true if a step on it was cut short.
	interrupted map[identity]bool
}

func (d *deployment) withPartialRefresh(provider plugin.Provider) plugin.Provider {
	interrupted := map[identity]bool{}
	for _, res := range d.stored.Resources {
		if !res.External {
			interrupted[identity{res.URN, res.ID}] = slices.ContainsFunc(d.stored.PendingOperations, func(operation apitype.OperationV2) bool {
				return isInterruptedChange(operation) && operation.Resource.URN == res.URN
			})
		}
	}
	return partialRefreshProvider{provider, interrupted}
}

func (p partialRefreshProvider) Read(ctx context.Context, request plugin.ReadRequest) (plugin.ReadResponse, error) {
	interrupted, isStored := p.interrupted[identity{request.URN, request.ID}]
	if interrupted || !isStored {
		if response, err := p.Provider.Read(ctx, request); !isStored || !cannotRead(err) {
			return response, err
		}
	}
	return plugin.ReadResponse{ReadResult: plugin.ReadResult{ID: request.ID, Inputs: &request.Inputs, Outputs: &request.State}}, nil
}

// cannotRead reports whether a provider has no Read at all.
func cannotRead(err error) bool {
	failure, is := errors.AsType[*rpcerror.Error](err)
	return is && failure.Code() == codes.Unimplemented
}
