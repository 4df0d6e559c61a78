// Package component runs a whole Pulumi program as a component resource of another.
//
// Each sub-program registers two components: the outer one that its caller asked for, and under it a scope that takes
// the place of the sub-program's root stack. The sub-program talks to a proxy, which maps its requests into that scope.
//
// A preview runs a program with unknown config twice, with different placeholders. The two runs are called twins.
package component

import (
	"context"
	"errors"
	"os"
	"runtime"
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
	Package     = language.BuiltinPackage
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
	// Embedded is false under Pulumi's own CLI, whose plugin host we cannot wrap.
	Embedded bool

	// The fields below are nil under Pulumi's own CLI, where the state cannot be read.

	// Stored gives the stack's resources as they were before the operation.
	Stored func() []apitype.ResourceV3
	// RootConfig gives the config that the root program was last deployed with, and the secrets in its present config
	// and environment.
	RootConfig func() (last program.Config, secrets secrecy.Set)
	// PlacedRoot gives the root program in its folder, even in an operation that does not run it.
	PlacedRoot func() (*checkout.Checkout, error)
	// Unpreviewed is called with the scope of each program that a preview could not run. The root's scope is empty.
	Unpreviewed func(scope resource.URN, why string)
	// CheckEmpty may refuse a program that has declared no resources. It gets the present and former URNs of a sub-program's
	// scope, or none for the root.
	CheckEmpty func(urns ...resource.URN) error
	// ImportID, if set, is called for each custom resource except providers. It returns the ID to import the resource
	// from, or "".
	ImportID func(urn resource.URN, inputs resource.PropertyMap) resource.ID
	// StoredOutputs gives the stack's outputs as they were before the update.
	StoredOutputs func() (resource.PropertyMap, error)
}

// Manager constructs sub-programs, and keeps those with hooks alive until the deployment ends.
type Manager struct {
	Setup

	// lifetime ends with Cancel.
	lifetime context.Context
	cancel   context.CancelCauseFunc

	// engine holds the connections to the engine and its monitor, which all sub-programs share.
	engine connections
	starts *startQueue
	// stackFiles has the stack files that a preview has warned of. named has the namedBy entries of checkCollision.
	stackFiles, named sync.Map

	mu          sync.Mutex
	closed      bool
	subPrograms []*subProgram
}

// NewManager returns a manager that must be closed.
func NewManager(setup Setup) *Manager {
	r := &Manager{Setup: setup}
	r.starts = &startQueue{slots: max(2, runtime.GOMAXPROCS(0)), warm: map[string]bool{}, room: func() int {
		// awaitStart has reported a setting that is not valid.
		each, _ := programMemory()
		return int(freeMemory(os.DirFS("/")) / each)
	}}
	r.lifetime, r.cancel = context.WithCancelCause(context.Background())
	return r
}

// Construct runs the sub-program that the request's source and config describe.
// Any error makes the engine stop before it deletes anything.
func (r *Manager) Construct(ctx context.Context, request *pulumirpc.ConstructRequest) (*pulumirpc.ConstructResponse, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(r.lifetime, cancel)()
	sub, err := r.newSubProgram(request)
	if err != nil {
		return nil, err
	}
	response, err := sub.construct(ctx)
	if r.lifetime.Err() != nil {
		return nil, errCancelled
	}
	return response, err
}

func (r *Manager) newSubProgram(request *pulumirpc.ConstructRequest) (*subProgram, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.closed {
		return nil, errCancelled
	}
	sub, err := newSubProgram(r, request)
	if err == nil {
		r.subPrograms = append(r.subPrograms, sub)
	}
	return sub, err
}

// Cancel interrupts the running sub-programs, and releases those that are kept alive for their hooks.
func (r *Manager) Cancel() { r.cancel(errCancelled) }

// Close returns when every sub-program has ended.
func (r *Manager) Close() error {
	r.Cancel()
	r.mu.Lock()
	subPrograms := r.subPrograms
	r.subPrograms, r.closed = nil, true
	r.mu.Unlock()
	var closing sync.WaitGroup
	for _, sub := range subPrograms {
		closing.Go(sub.close)
	}
	closing.Wait()
	r.engine.close()
	return nil
}
