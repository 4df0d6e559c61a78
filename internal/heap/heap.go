// Package heap sets the garbage collector's pace when it is imported, unless GOGC is set. It imports almost nothing, so
// that it starts before the engine's packages, which would otherwise take five collections to initialise.
package heap

import (
	"os"
	"runtime/debug"
)

const (
	// gcPercent keeps a large stack from taking twice the memory that it needs, as Go's 100 would.
	gcPercent    = 35
	ballastBytes = 64 << 20
)

// ballast spares a small heap most collections. Nothing touches it, so it takes no real memory.
var ballast []byte //nolint:unused // The collector counts it.

func init() {
	if os.Getenv("GOGC") == "" {
		ballast = make([]byte, ballastBytes)
		debug.SetGCPercent(gcPercent)
	}
}
