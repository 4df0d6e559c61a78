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

// checkDue lets an operation pass if it should run now. If not, it marks how the last one left the Stack.
func (p *pass) checkDue(ctx context.Context, next *nextRun) (err error) {
	if next.reason, err = p.findNews(ctx, next); err != nil || next.reason != "" {
		return err
	}
	status := &p.stack.Status
	if at, reason := p.Timing.nextRun(p.stack.Spec, status.LastUpdate); reason != "" {
		if next.reason = reason; !time.Now().Before(at) {
			return nil
		}
		p.wakeIn(time.Until(at))
	}
	if status.LastUpdate.State != v1.Succeeded {
		p.markFailed(status.LastUpdate)
		return errWaits
	}
	if status.Plan != nil && status.Plan.Type != string(run.Preview) {
		// The input is back at what was deployed.
		status.Plan = nil
	}
	p.markReady(p.describeSuccess(next.operation))
	return errWaits
}

// nextRun says when and why the last operation is to be repeated. The reason is empty for never.
func (t Timing) nextRun(spec v1.StackSpec, last *v1.LastUpdate) (time.Time, string) {
	switch {
	case last.State != v1.Succeeded && !isExhausted(spec, last):
		return last.LastResyncTime.Add(t.backoff(spec, last.Failures)), "retrying after a failure"
	case spec.ContinueResyncOnCommitMatch:
		return last.LastResyncTime.Add(t.resyncPeriod(spec)), "a resync is due"
	}
	return time.Time{}, ""
}

func isExhausted(spec v1.StackSpec, last *v1.LastUpdate) bool {
	return last.Refusal != "" || last.Failures-lo.Ternary[int64](last.Interrupted, 1, 0) >= cmp.Or(spec.MaxUpdateFailures, maxFailuresDefault)
}

// seconds keeps a user's number from overflowing a Duration, even when tripled.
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
