package operator

import (
	"cmp"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/stackyard-dev/stackyard/api/v1"
)

const maxMessageBytes = 4000

// stallError is a fault that retrying cannot fix: someone must change the Stack or an object that it refers to.
type stallError struct {
	reason, message string
	// needsSpecChange means that only an edit of the Stack can fix the fault, so it is not checked again on a timer.
	needsSpecChange bool
}

func (s *stallError) Error() string { return s.message }

func invalidf(format string, args ...any) error {
	return &stallError{reason: v1.SpecInvalid, message: fmt.Sprintf(format, args...), needsSpecChange: true}
}

func stallf(reason, format string, args ...any) error {
	return &stallError{reason: reason, message: fmt.Sprintf(format, args...)}
}

func (r *reconciliation) reportStall(cause *stallError) {
	event := cause.reason
	if event == v1.SpecInvalid {
		event = eventConfigInvalid
	}
	if r.markStalled(cause.reason, cause.message) {
		r.warnf(event, "%s", cause.message)
	}
	if !cause.needsSpecChange {
		r.requeueIn(r.Timing.Recheck)
	}
}

func (r *reconciliation) markReady(message string) {
	r.setCondition(v1.Ready, metav1.ConditionTrue, v1.ProcessingCompleted, message)
	meta.RemoveStatusCondition(&r.stack.Status.Conditions, v1.Reconciling)
	meta.RemoveStatusCondition(&r.stack.Status.Conditions, v1.Stalled)
}

func (r *reconciliation) markReconciling(reason, message string) {
	if reason == v1.AwaitingApproval || reason == v1.Queued || reason == v1.Suspended {
		r.setCondition(v1.Ready, metav1.ConditionFalse, reason, message)
	} else {
		r.setCondition(v1.Ready, metav1.ConditionFalse, v1.NotReadyInProgress, "reconciliation is in progress")
	}
	r.setCondition(v1.Reconciling, metav1.ConditionTrue, reason, message)
	meta.RemoveStatusCondition(&r.stack.Status.Conditions, v1.Stalled)
}

// markStalled sets the Stalled condition, and reports whether that changed it.
func (r *reconciliation) markStalled(reason, message string) bool {
	r.setCondition(v1.Ready, metav1.ConditionFalse, v1.NotReadyStalled, "reconciliation is stalled")
	meta.RemoveStatusCondition(&r.stack.Status.Conditions, v1.Reconciling)
	return r.setCondition(v1.Stalled, metav1.ConditionTrue, reason, message)
}

func (r *reconciliation) setCondition(kind string, status metav1.ConditionStatus, reason, message string) bool {
	return meta.SetStatusCondition(&r.stack.Status.Conditions, metav1.Condition{
		Type: kind, Status: status, Reason: reason, Message: shorten(message, maxMessageBytes), ObservedGeneration: r.stack.Generation,
	})
}

// shorten cuts the middle out of a long text: its start says what failed, and its end says why.
func shorten(text string, limit int) string {
	const gap = "\n...\n"
	if len(text) > limit {
		head := limit / 3
		text = text[:head] + gap + text[len(text)-(limit-head-len(gap)):]
	}
	return strings.ToValidUTF8(text, "")
}

func isStalled(stack *v1.Stack) bool {
	return meta.IsStatusConditionTrue(stack.Status.Conditions, v1.Stalled)
}

// IsAwaitingApproval reports whether the Stack has a plan for its current spec that waits for approval.
func IsAwaitingApproval(stack *v1.Stack) bool {
	return stack.Status.Plan != nil && stack.Status.ObservedGeneration == stack.Generation && readyReason(stack) == v1.AwaitingApproval
}

func readyReason(stack *v1.Stack) string {
	return cmp.Or(meta.FindStatusCondition(stack.Status.Conditions, v1.Ready), &metav1.Condition{}).Reason
}
