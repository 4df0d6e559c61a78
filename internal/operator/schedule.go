package operator

import (
	"cmp"
	"context"
	"fmt"
	"time"

	v1 "github.com/stackyard-dev/stackyard/api/v1"
	"github.com/stackyard-dev/stackyard/internal/run"
)

const (
	maxFailuresDefault = 3
	maxBackoffDefault  = 24 * time.Hour
)

// isDue says whether the operation should run now. If not, it marks how the last one left the Stack.
func (p *pass) isDue(ctx context.Context, next *nextRun) (due bool, err error) {
	last := p.stack.Status.LastUpdate
	// A failed Stack is woken by a corrected Secret. A settled one needs none of its Secrets.
	if last != nil && last.State != v1.Succeeded {
		if next.inputs, err = p.readInputs(ctx, next); err != nil {
			return false, err
		}
	}
	if next.reason = news(last, p.describe(next)); next.reason != "" {
		return true, nil
	}
	if at, reason := p.Timing.nextRun(p.stack.Spec, last); reason != "" {
		if next.reason = reason; !time.Now().Before(at) {
			return true, nil
		}
		p.wakeIn(time.Until(at))
	}
	p.markOutcome(last)
	return false, nil
}

// describe gives all that tells one operation from another.
func (p *pass) describe(next *nextRun) v1.CurrentUpdate {
	update := v1.CurrentUpdate{
		Generation: p.stack.Generation, ReconcileRequest: requestOf(p.stack), Type: string(next.operation),
		Commit: next.program.revision, Fingerprint: v1.Fingerprint{ProgramDigest: next.program.digest},
	}
	if next.inputs != nil {
		update.InputVersions = next.inputs.versions()
	}
	return update
}

const reasonChanged = "the Stack changed"

// news says how an operation differs from the last, or is empty if it would be a repeat.
// An empty fingerprint is one that Pulumi's operator left, and differs from nothing.
func news(last *v1.LastUpdate, next v1.CurrentUpdate) string {
	switch {
	case last == nil:
		return "the Stack is new"
	case last.Generation != next.Generation:
		return reasonChanged
	case last.ReconcileRequest != next.ReconcileRequest:
		return "a reconciliation was requested"
	case last.State == v1.Succeeded && last.LastSuccessfulCommit != next.Commit,
		last.State != v1.Succeeded && last.LastAttemptedCommit != next.Commit:
		return "the source is at revision " + next.Commit
	case last.ProgramDigest != "" && last.ProgramDigest != next.ProgramDigest:
		return "the Program was replaced"
	case last.State != v1.Succeeded && last.InputVersions != "" && last.InputVersions != next.InputVersions:
		return "a referenced Secret or ConfigMap changed"
	}
	return ""
}

// nextRun says when and why the last operation is to be repeated. The reason is empty for never.
func (t Timing) nextRun(spec v1.StackSpec, last *v1.LastUpdate) (time.Time, string) {
	switch {
	case last.State == v1.Succeeded && spec.ContinueResyncOnCommitMatch:
		return last.LastResyncTime.Add(t.resyncPeriod(spec)), "a resync is due"
	case last.State == v1.Succeeded || isExhausted(spec, last):
		return time.Time{}, ""
	}
	return last.LastResyncTime.Add(t.backoff(spec, last.Failures)), "retrying after a failure"
}

func isExhausted(spec v1.StackSpec, last *v1.LastUpdate) bool {
	return last.Failures >= cmp.Or(spec.MaxUpdateFailures, maxFailuresDefault)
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

func (p *pass) markOutcome(last *v1.LastUpdate) {
	if last.State == v1.Succeeded {
		p.markReady()
		return
	}
	exhausted := isExhausted(p.stack.Spec, last)
	message := fmt.Sprintf("%s\nAttempt %d failed; ", last.Message, last.Failures+1)
	if exhausted {
		message += "there will be no other until the Stack, its source or a Secret that it names changes, or the annotation " +
			v1.ReconcileRequestAnnotation + " does."
	} else {
		message += fmt.Sprintf("the next comes %s after it.", p.Timing.backoff(p.stack.Spec, last.Failures))
	}
	if exhausted && p.isDeleted() {
		message += " " + adviceAbandon
	}
	switch {
	case last.Stage == string(run.Setup):
		p.markStalled(v1.WorkspaceFailed, message)
	case exhausted:
		p.markStalled(v1.UpdateFailed, message)
	case last.Type == string(run.Preview):
		p.markReconciling(v1.PreviewFailed, message)
	default:
		p.markReconciling(v1.RetryingAfterFailure, message)
	}
}
