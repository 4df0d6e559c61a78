package operator

import (
	"math"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	v1 "github.com/stackyard-dev/stackyard/api/v1"
)

var defaultTiming = Options{}.withDefaults().Timing

func TestWhenTheLastOperationIsRepeated(t *testing.T) {
	const never = time.Duration(0)
	failed := func(count int64) v1.LastUpdate { return v1.LastUpdate{State: v1.Failed, Failures: count} }
	succeeded := v1.LastUpdate{State: v1.Succeeded}
	for name, test := range map[string]struct {
		spec v1.StackSpec
		last v1.LastUpdate
		want time.Duration
	}{
		"first failure":    {last: failed(0), want: 10 * time.Second},
		"second":           {last: failed(1), want: 30 * time.Second},
		"third":            {last: failed(2), want: 90 * time.Second},
		"fourth":           {last: failed(3), want: never},
		"but for a resync": {v1.StackSpec{ContinueResyncOnCommitMatch: true}, failed(3), time.Minute},
		"one more look":    {last: v1.LastUpdate{State: v1.Failed, Failures: 3, Interrupted: true}, want: 270 * time.Second},
		"and no more":      {last: v1.LastUpdate{State: v1.Failed, Failures: 4, Interrupted: true}, want: never},
		"a refusal":        {last: v1.LastUpdate{State: v1.Failed, Refusal: "empty"}, want: never},
		"capped":           {v1.StackSpec{RetryMaxBackoffDurationSeconds: 20}, failed(1), 20 * time.Second},
		"a higher limit":   {v1.StackSpec{MaxUpdateFailures: math.MaxInt64}, failed(1 << 40), 24 * time.Hour},
		"success":          {last: succeeded, want: never},
		"resync's floor":   {v1.StackSpec{ContinueResyncOnCommitMatch: true, ResyncFrequencySeconds: 5}, succeeded, time.Minute},
		"resync":           {v1.StackSpec{ContinueResyncOnCommitMatch: true, ResyncFrequencySeconds: 600}, succeeded, 10 * time.Minute},
	} {
		at, reason := defaultTiming.nextRepeat(test.spec, &test.last)
		assert.Equal(t, test.want, at.Sub(test.last.LastResyncTime.Time), name)
		assert.Equal(t, test.want == never, reason == "", name)
	}
}

func TestARevisionIsNewAgainstTheLastSuccessOrTheLastAttempt(t *testing.T) {
	last := v1.LastUpdate{State: v1.Failed, LastSuccessfulCommit: "old", LastAttemptedCommit: "new"}

	assert.Empty(t, changeReason(&last, v1.CurrentUpdate{Commit: "new"}))
	assert.NotEmpty(t, changeReason(&last, v1.CurrentUpdate{Commit: "old"}), "a revert must repair what the failure left")
}
