package runner

import (
	"context"
	"os"
	"time"

	"github.com/stackyard-dev/stackyard/internal/engine"
	"github.com/stackyard-dev/stackyard/internal/executor"
)

const cancelInterval = 200 * time.Millisecond

// watchCancelFile returns a context that ends once the file has content. If it has content already, the run never begins.
func watchCancelFile(ctx context.Context, path string) context.Context {
	ctx, cancel := context.WithCancelCause(ctx)
	check := func() {
		if info, err := os.Stat(path); err == nil && info.Size() > 0 {
			cancel(engine.ErrInterrupted)
		}
	}
	check()
	go func() {
		for executor.Pause(ctx, cancelInterval) == nil {
			check()
		}
	}()
	return ctx
}
