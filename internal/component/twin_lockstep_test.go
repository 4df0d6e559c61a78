package component

import (
	"testing"
	"testing/synctest"
	"time"

	pulumirpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"github.com/stretchr/testify/require"
)

func TestTwinsThatWaitDivergeInTime(t *testing.T) {
	for name, c := range map[string]struct {
		// reads names the resource that each twin asks for.
		reads []string
		after time.Duration
		why   string
	}{
		"neither calls":  {nil, silentTime, "it did nothing for 10m0s"},
		"only one calls": {[]string{"db"}, laggingTime, "it did nothing for 1m0s"},
		"calls differ":   {[]string{"db", "cache"}, stallTime, "that decides which resources it has"},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				steps, start := newLockstep(t.Context(), &placeholders{}, &twinFolders{}, ""), time.Now()
				answers := make(chan error)
				for i, name := range c.reads {
					go func() {
						_, err := steps.intercept(t.Context(), &twin{index: i}, pulumirpc.ResourceMonitor_ReadResource_FullMethodName, &pulumirpc.ReadResourceRequest{Name: name}, nil)
						answers <- err
					}()
				}
				require.ErrorContains(t, steps.wait(), c.why)
				require.Equal(t, c.after, time.Since(start))
				for range c.reads {
					require.ErrorIs(t, <-answers, errCancelled)
				}
			})
		})
	}
}
