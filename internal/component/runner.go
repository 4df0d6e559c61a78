// Package component runs a whole Pulumi program as a component resource of another.
//
// Each instance registers two components: the one that was asked for, and under it a scope that stands in
// for the sub-program's root stack. The sub-program talks to a proxy, which fits its requests into that scope.
package component

import (
	"context"
	"errors"
	"sync"

	"github.com/pulumi/pulumi/pkg/v3/registry"
	"github.com/pulumi/pulumi/pkg/v3/resource/plugin"
	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	pulumirpc "github.com/pulumi/pulumi/sdk/v3/proto/go"

	"github.com/stackyard-dev/stackyard/internal/checkout"
	"github.com/stackyard-dev/stackyard/internal/language"
	"github.com/stackyard-dev/stackyard/internal/program"
	"github.com/stackyard-dev/stackyard/internal/secrecy"
)

// The package that serves sub-programs, and their type.
const (
	Package     = language.OwnPackage
	ProgramType = Package + ":index:Program"
)

var errCancelled = errors.New("cancelled")

// Setup is what the sub-programs of one run of the engine share.
type Setup struct {
	Resolver  *Resolver
	Launchers *language.Launchers
	Registry  registry.Registry
	// Plugins is the root program's plugin context.
	Plugins *plugin.Context
	// Embedded is false under Pulumi's own CLI, whose plugin host is out of our reach.
	Embedded bool

	// The rest is nil where the state is out of reach.

	// Stored gives the stack's resources as they were before the operation.
	Stored func() []apitype.ResourceV3
	// RootConfig gives the config that the root program was last deployed with, and the secrets of its present one and of its environment.
	RootConfig func() (last program.Config, secrets secrecy.Set)
	// PlacedRoot gives the root program in its folder, even in an operation that does not run it.
	PlacedRoot func() (*checkout.Checkout, error)
	// Unpreviewed is told of each program that a preview could not run, by its scope. That of the root is empty.
	Unpreviewed func(scope resource.URN, why string)
	// CheckEmpty may refuse a program that has declared no resources. It gets the present and former URNs of a sub-program's
	// scope, or none for the root.
	CheckEmpty func(urns ...resource.URN) error
	// ImportID, if set, is shown each resource of the stack that may be real. It gives the ID to import that from, or "".
	ImportID func(urn resource.URN, inputs resource.PropertyMap) resource.ID
	// StoredOutputs gives the stack's outputs as they were before the update.
	StoredOutputs func() (resource.PropertyMap, error)
}

// Runner constructs sub-programs, and keeps those with hooks alive until the deployment ends.
type Runner struct {
	Setup

	// lifetime ends with Cancel.
	lifetime context.Context
	cancel   context.CancelCauseFunc

	// engine leads to the engine and its monitor, for all instances.
	engine connections
	// stackFiles has those that a preview has warned of, and named a namedBy for each name that is made from the stack's.
	stackFiles, named sync.Map

	mu        sync.Mutex
	closed    bool
	instances []*instance
}

// NewRunner returns a runner that must be closed.
func NewRunner(setup Setup) *Runner {
	r := &Runner{Setup: setup}
	r.lifetime, r.cancel = context.WithCancelCause(context.Background())
	return r
}

// Construct runs the sub-program that the request's source and config describe.
// Any error makes the engine stop before it deletes anything.
func (r *Runner) Construct(ctx context.Context, request *pulumirpc.ConstructRequest) (*pulumirpc.ConstructResponse, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(r.lifetime, cancel)()
	in, err := r.newInstance(request)
	if err != nil {
		return nil, err
	}
	response, err := in.construct(ctx)
	if r.lifetime.Err() != nil {
		return nil, errCancelled
	}
	return response, err
}

func (r *Runner) newInstance(request *pulumirpc.ConstructRequest) (*instance, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.closed {
		return nil, errCancelled
	}
	in, err := newInstance(r, request)
	if err == nil {
		r.instances = append(r.instances, in)
	}
	return in, err
}

// Cancel interrupts the sub-programs that are running, and lets those that wait end.
func (r *Runner) Cancel() { r.cancel(errCancelled) }

// Close returns when every sub-program has ended.
func (r *Runner) Close() error {
	r.Cancel()
	r.mu.Lock()
	instances := r.instances
	r.instances, r.closed = nil, true
	r.mu.Unlock()
	var closing sync.WaitGroup
	for _, in := range instances {
		closing.Go(in.close)
	}
	closing.Wait()
	r.engine.close()
	return nil
}
