package operator

import (
	"cmp"
	"context"
	"time"

	"github.com/samber/lo"

	v1 "github.com/stackyard-dev/stackyard/api/v1"
	"github.com/stackyard-dev/stackyard/internal/run"
)

const (
	maxFailuresDefault = 3
	maxBackoffDefault  = 24 * time.Hour
)

// checkDue lets the run go on if its input has changed, or a retry or a resync is due. Otherwise it holds the run, and
// sets the conditions from the last one.
func (r *reconciliation) checkDue(ctx context.Context, next *nextRun) (err error) {
	if next.reason, err = r.findChange(ctx, next); err != nil || next.reason != "" {
		return err
	}
	status := &r.stack.Status
	if at, reason := r.Timing.nextRepeat(r.stack.Spec, status.LastUpdate); reason != "" {
		if next.reason = reason; !time.Now().Before(at) {
			return nil
		}
		r.requeueIn(time.Until(at))
	}
	if status.LastUpdate.State != v1.Succeeded {
		r.markFailed(status.LastUpdate)
		return errRunHeld
	}
	if status.Plan != nil && status.Plan.Type != string(run.Preview) {
		// The input was reverted to what is deployed, so the plan is obsolete.
		status.Plan = nil
	}
	r.markReady(r.describeSuccess(next.operation))
	return errRunHeld
}

// nextRepeat says when and why the last run is to be repeated with the same input. An empty reason means never.
func (t Timing) nextRepeat(spec v1.StackSpec, last *v1.LastUpdate) (time.Time, string) {
	switch {
	case last.State != v1.Succeeded && !isOutOfRetries(spec, last):
		return last.LastResyncTime.Add(t.backoff(spec, last.Failures)), "retrying after a failure"
	case spec.ContinueResyncOnCommitMatch:
		return last.LastResyncTime.Add(t.resyncPeriod(spec)), "a resync is due"
	}
	return time.Time{}, ""
}

func isOutOfRetries(spec v1.StackSpec, last *v1.LastUpdate) bool {
	return last.Refusal != "" || last.Failures-lo.Ternary[int64](last.Interrupted, 1, 0) >= cmp.Or(spec.MaxUpdateFailures, maxFailuresDefault)
}

// seconds converts a user's number to a Duration, capped so that it cannot overflow even when tripled.
func seconds(count int64) time.Duration {
	const decade = 10 * 365 * 24 * 60 * 60
	return time.Duration(min(max(count, 0), decade)) * time.Second
}

func (t Timing) resyncPeriod(spec v1.StackSpec) time.Duration {
	return max(seconds(spec.ResyncFrequencySeconds), t.MinResync)
}

func (t Timing) backoff(spec v1.StackSpec, failures int64) time.Duration {
	limit, wait := cmp.Or(seconds(spec.RetryMaxBackoffDurationSeconds), maxBackoffDefault), t.FirstRetry
	for ; failures > 0 && wait < limit; failures-- {
		wait *= 3
	}
	return min(wait, limit)
}
