package executor

import (
	"context"

	"github.com/stackyard-dev/stackyard/internal/run"
)

// Runners starts runners that outlive their server, and lets any server follow them.
type Runners interface {
	// Handle says where the runner of that name will be. A server stores it before Start.
	// A name is a DNS label, and is used once.
	Handle(name string) string
	// Start begins a runner and returns.
	Start(ctx context.Context, handle string, launch Launch) error
	// Follow gives a runner's events, always from the first and in the same order, until it has ended.
	// The key is that of its order. An error says nothing of the runner, and Follow may be called again.
	Follow(ctx context.Context, handle string, key []byte, onEvent func(run.Event)) (Outcome, error)
	// Cancel asks a runner to finish the steps in flight and stop. It may be called again.
	Cancel(ctx context.Context, handle string) error
	// Remove ends a runner if need be, and deletes all that is left of it.
	Remove(ctx context.Context, handle string) error
}

// Launch is what a runner is started with.
type Launch struct {
	// Order always gets Server.IgnoreSourceSettings. To its Hidden are added its secret config, its gate's
	// token, and the values in Env whose names say that they are secret.
	Order run.Order
	// Env is all that the runner gets beyond the executor's own allow-list. It may hold secrets.
	Env map[string]string
	// Runtime is the program's, for the choice of an image.
	Runtime string
	// Pod matters only to a Job.
	Pod Pod
}

// Outcome is how a runner ended.
type Outcome struct {
	// Result is the runner's own if Reported. Otherwise it is a failure that says what became of the runner.
	Result   run.Result
	Reported bool
	// Dead means that the runner has provably ended, so that its lock may be released.
	Dead bool
}
