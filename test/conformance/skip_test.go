package conformance

import (
	"slices"
	"testing"

	"github.com/samber/lo"
	"github.com/stretchr/testify/require"
)

const generatorFailed = "Pulumi's generator failed"

// skip is a reason why some tests cannot pass under any host.
type skip struct {
	reason string
	// sign matches how each of them fails.
	sign  string
	tests []string
	// hangs is set if they never end, and so are not tried.
	hangs bool
}

func findSkip(runtime, name string) (skip, bool) {
	return lo.Find(skips[runtime], func(s skip) bool { return slices.Contains(s.tests, name) })
}

// confirm skips a test only if it has failed for the listed reason, so that the list can neither go stale nor hide another fault.
func (s skip) confirm(t *testing.T, tr *trial, failure error) {
	require.Error(t, failure, "it passes, so take it off the list of skips")
	require.Regexp(t, s.sign, failure.Error(), "it is listed as skipped because %s", s.reason)
	if tr.kit.official != nil {
		require.Error(t, tr.kit.official(t, tr), "Pulumi's launcher passes it, so the fault is ours: %v", failure)
	}
	t.Skip(s.reason)
}
