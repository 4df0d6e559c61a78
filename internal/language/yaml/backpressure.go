package yaml

import (
	goruntime "runtime"
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
)

const (
	// unpacedSteps is how far a program gets before it is held back at all.
	unpacedSteps = 500
	// paceSlack is how many registrations may wait for the engine, at first.
	paceSlack = 256
	// paceStall is for how many pauses the engine may finish nothing before the slack is doubled.
	paceStall = 100
	pacePause = 5 * time.Millisecond
)

// pacedLog keeps a large program from running far ahead of the engine, since each registration that waits
// holds a goroutine and its buffers in both processes. The interpreter has no other hook than the debug
// message that it logs before each step, from one goroutine.
type pacedLog struct {
	pulumi.Log
	steps int
	// limit is a number of goroutines.
	limit int
}

func newPacedLog(log pulumi.Log, parallel int32) *pacedLog {
	return &pacedLog{Log: log, limit: goruntime.NumGoroutine() + paceSlack + int(min(parallel, 1<<20))}
}

// Debug drops the message, which no display shows.
func (l *pacedLog) Debug(string, *pulumi.LogArgs) error {
	l.steps++
	for pauses := 1; l.steps > unpacedSteps && goruntime.NumGoroutine() > l.limit; pauses++ {
		time.Sleep(pacePause)
		// Those that wait may all depend on a slow resource, and later ones not.
		if pauses%paceStall == 0 {
			l.limit *= 2
		}
	}
	return nil
}
