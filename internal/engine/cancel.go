package engine

import (
	"context"

	"github.com/pulumi/pulumi/pkg/v3/backend"
	"github.com/pulumi/pulumi/pkg/v3/engine"
	"github.com/pulumi/pulumi/pkg/v3/util/cancel"
	"github.com/pulumi/pulumi/sdk/v3/go/common/diag/colors"
)

// scopes passes the two degrees of cancellation on to the engine.
type scopes struct{ cancelled, terminated <-chan struct{} }

type scope struct {
	context       *cancel.Context
	closing, done chan struct{}
}

func (s scopes) NewScope(ctx context.Context, events chan<- engine.Event, _ bool) backend.CancellationScope {
	cancellation, source := cancel.NewContext(ctx)
	opened := scope{context: cancellation, closing: make(chan struct{}), done: make(chan struct{})}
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

func (s scope) Context() *cancel.Context { return s.context }

func (s scope) Close() {
	close(s.closing)
	<-s.done
}
