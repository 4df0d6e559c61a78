package engine

import (
	"github.com/samber/lo"
	"google.golang.org/grpc/experimental"
	"google.golang.org/grpc/mem"
)

// gRPC's own pool has no size between 32 KiB and 1 MiB, so each resource of 40 KiB would hold a megabyte while in flight.
func init() {
	experimental.SetDefaultBufferPool(lo.Must(mem.NewBinaryTieredBufferPool(8, 10, 12, 14, 15, 16, 17, 18, 19, 20)))
}
