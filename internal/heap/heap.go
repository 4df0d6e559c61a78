// Package heap paces the garbage collector: seldom while the heap is small, and closely once it is large.
package heap

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"sync/atomic"
)

const (
	// leastGarbage spares a small stack most collections.
	leastGarbage = 32 << 20
	// leastPercent keeps a large stack from taking twice the memory that it needs, as Go's 100 would.
	leastPercent = 35
	// startingHeap is what Go takes the live heap to be, at least.
	startingHeap = 4 << 20
)

var paced atomic.Bool

// Initialising the engine's packages would otherwise take five collections, in every process.
func init() {
	if os.Getenv("GOGC") != "" {
		return
	}
	usual := debug.SetGCPercent(100 * leastGarbage / startingHeap)
	afterCollection(func() {
		if !paced.Load() {
			debug.SetGCPercent(usual)
		}
	})
}

// Pace adjusts the collector after each collection from now on, unless GOGC is set.
func Pace() {
	if os.Getenv("GOGC") != "" {
		return
	}
	paced.Store(true)
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(live)
	debug.SetGCPercent(max(leastPercent, int(100*leastGarbage/max(live[0].Value.Uint64(), startingHeap))))
	afterCollection(Pace)
}

func afterCollection(do func()) {
	// The next collection frees this. Without a pointer in it, it could share its block with something that lives on.
	runtime.AddCleanup(new(*byte), func(struct{}) { do() }, struct{}{})
}
