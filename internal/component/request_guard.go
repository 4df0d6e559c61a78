package component

import (
	"context"
	"fmt"
	"sync/atomic"

	references "github.com/pulumi/pulumi/sdk/v3/go/common/providers"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/common/tokens"
	pulumirpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"

	"github.com/stackyard-dev/stackyard/internal/secrecy"
)

// requestGuard checks what one program sends to its monitor. A program may ignore the error of a call, so a refusal is
// also kept to fail its run.
type requestGuard struct {
	// declared is set once the program registers a resource other than its stack or a provider.
	declared atomic.Bool
	refusal  atomic.Pointer[error]
}

func (w *requestGuard) intercept(ctx context.Context, request any, _ *grpc.UnaryServerInfo, serve grpc.UnaryHandler) (any, error) {
	user := ""
	switch request := request.(type) {
	case *pulumirpc.RegisterResourceRequest:
		if user = request.Name; (request.Type != stackType || request.Remote) && !references.IsProviderType(tokens.Type(request.Type)) {
			w.declared.Store(true)
		}
	case *pulumirpc.ReadResourceRequest:
		user = request.Name
	case *pulumirpc.ResourceInvokeRequest:
		user = "a call of " + request.Tok
	case *pulumirpc.ResourceCallRequest:
		user = "a call of " + request.Tok
	case *pulumirpc.RegisterResourceOutputsRequest:
		user = "an output"
	default:
		return serve(ctx, request)
	}
	if encoded, _ := proto.Marshal(request.(proto.Message)); secrecy.HoldsUnreadable(encoded) {
		return nil, w.refuse(fmt.Errorf(
			"%s uses a secret of a referenced stack, which cannot be decrypted: give this run that stack's passphrase, or access to its key", user))
	}
	return serve(ctx, request)
}

func (w *requestGuard) refuse(err error) error {
	w.refusal.CompareAndSwap(nil, &err)
	return err
}

// finalCheck is called once the program has declared all its resources. The engine must delete nothing unless it
// returns nil. urns are the present and former URNs of a sub-program's scope.
func (w *requestGuard) finalCheck(setup Setup, urns ...resource.URN) error {
	if refusal := w.refusal.Load(); refusal != nil {
		return *refusal
	}
	if w.declared.Load() || setup.CheckEmpty == nil {
		return nil
	}
	return setup.CheckEmpty(urns...)
}
