package yaml

import (
	goruntime "runtime"
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
)

const (
	// unthrottledSteps is how many steps a program takes before throttling begins.
	unthrottledSteps = 500
	// initialBacklog is how many registrations may wait for the engine, at first.
	initialBacklog = 256
	// pausesBeforeDoubling is how many pauses one step waits before the limit is doubled.
	pausesBeforeDoubling = 100
	throttlePause        = 5 * time.Millisecond
)

// throttlingLog applies backpressure, so that a large program does not run far ahead of the engine: each waiting
// registration holds a goroutine and its buffers in both processes. It is a logger because the interpreter's only hook
// is the debug message that it logs, from one goroutine, before each step.
type throttlingLog struct {
	pulumi.Log
	steps int
	// limit is a number of goroutines.
	limit int
}

func newThrottlingLog(log pulumi.Log, parallel int32) *throttlingLog {
	return &throttlingLog{Log: log, limit: goruntime.NumGoroutine() + initialBacklog + int(min(parallel, 1<<20))}
}

// Debug blocks while too many registrations are waiting. It drops the message, which no display shows.
func (l *throttlingLog) Debug(string, *pulumi.LogArgs) error {
	l.steps++
	for pauses := 1; l.steps > unthrottledSteps && goruntime.NumGoroutine() > l.limit; pauses++ {
		time.Sleep(throttlePause)
		// The waiting registrations may all depend on one slow resource, which must not hold up independent ones.
		if pauses%pausesBeforeDoubling == 0 {
			l.limit *= 2
		}
	}
	return nil
}
