// Package executor is how a server starts a runner and learns how it ended. The packages beneath it
// do so with child processes and with Kubernetes Jobs.
package executor

import (
	"context"
	"time"

	"github.com/stackyard-dev/stackyard/internal/run"
)

// Runners starts runners that outlive their server, and lets any server follow them.
type Runners interface {
	// Handle returns the address that the runner of that name will have. A server stores it before calling Start. A
	// name is a DNS label, and is used once.
	Handle(name string) string
	// Start begins a runner and returns.
	Start(ctx context.Context, handle string, launch Launch) error
	// Follow delivers a runner's events, always from the first and in the same order, until the runner has ended. key
	// is Launch.Key. An error does not mean that the runner failed, and Follow may be called again.
	Follow(ctx context.Context, handle string, key []byte, onEvent func(run.Event)) (Outcome, error)
	// Cancel asks a runner to finish the steps in flight and stop. It may be called again.
	Cancel(ctx context.Context, handle string) error
	// Kill ends a runner at once, so that its steps in flight stay pending. Follow still tells how it ended.
	Kill(ctx context.Context, handle string) error
	// Remove ends a runner if need be, and deletes all that is left of it.
	Remove(ctx context.Context, handle string) error
}

// Outcome is how a runner ended.
type Outcome struct {
	// Result is the runner's own if Reported. Otherwise it is a failure that says what became of the runner.
	Result   run.Result
	Reported bool
	// Dead means that the runner has provably ended, so that its lock may be released.
	Dead bool
}

// Lost is the outcome of a runner that gave no result.
func Lost(stage run.Stage, dead bool, message string) Outcome {
	return Outcome{Result: run.Result{Failure: &run.Failure{Stage: stage, Message: message}}, Dead: dead}
}

// Pause sleeps for the period, or until ctx ends.
func Pause(ctx context.Context, period time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(period):
		return nil
	}
}
