package engine

import (
	"context"

	"github.com/pulumi/pulumi/pkg/v3/backend"
	"github.com/pulumi/pulumi/pkg/v3/engine"
	"github.com/pulumi/pulumi/pkg/v3/util/cancel"
	"github.com/pulumi/pulumi/sdk/v3/go/common/diag/colors"
)

// cancelScopes passes both kinds of cancellation on to the engine: letting the steps in flight finish, and abandoning
// them.
type cancelScopes struct{ cancelled, terminated <-chan struct{} }

type cancelScope struct {
	context       *cancel.Context
	closing, done chan struct{}
}

func (s cancelScopes) NewScope(ctx context.Context, events chan<- engine.Event, _ bool) backend.CancellationScope {
	cancellation, source := cancel.NewContext(ctx)
	opened := cancelScope{context: cancellation, closing: make(chan struct{}), done: make(chan struct{})}
	await := func(signal <-chan struct{}, act func(), message string) bool {
		select {
		case <-opened.closing:
			return false
		case <-signal:
		}
		act()
		select {
		case <-opened.closing:
		case events <- engine.NewEvent(engine.StdoutEventPayload{Message: message + "\n", Color: colors.Never}):
		}
		return true
	}
	go func() {
		defer close(opened.done)
		if await(s.cancelled, source.Cancel, "Cancelling: the steps in flight will finish. Interrupt again to abandon them.") {
			await(s.terminated, source.Terminate, "Stopping now. The steps in flight stay in the state as pending.")
		}
	}()
	return opened
}

func (s cancelScope) Context() *cancel.Context { return s.context }

func (s cancelScope) Close() {
	close(s.closing)
	<-s.done
}
