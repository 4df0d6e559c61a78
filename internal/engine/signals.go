package engine

import (
	"context"
	"errors"
	"os"
	"os/signal"
	"syscall"
)

// ErrInterrupted is the cause of a run that was asked to stop.
var ErrInterrupted = errors.New("interrupted")

// WatchSignals ends the context at the first signal and closes the channel, for Console.Terminate, at the second. A third kills the process.
func WatchSignals(ctx context.Context) (context.Context, <-chan struct{}) {
	ctx, cancel := context.WithCancelCause(ctx)
	terminate, signals := make(chan struct{}), make(chan os.Signal, 2)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	// A reader that goes away, as in `stackyard up | head`, must not kill an update half done.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	go func() {
		<-signals
		cancel(ErrInterrupted)
		// A closing terminal hangs up more than once.
		for <-signals == syscall.SIGHUP {
			continue
		}
		close(terminate)
		signal.Stop(signals)
	}()
	return ctx, terminate
}
