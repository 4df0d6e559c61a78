package operator

import (
	"cmp"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/stackyard-dev/stackyard/api/v1"
)

// messageBytes bounds a message in status.
const messageBytes = 4000

// stall is a fault that only a change outside the operator can mend.
type stall struct {
	reason, message string
	// final means that the change must be to the Stack itself, so no timer is needed.
	final bool
}

func (s *stall) Error() string { return s.message }

func invalidf(format string, args ...any) error {
	return &stall{reason: v1.SpecInvalid, message: fmt.Sprintf(format, args...), final: true}
}

func stallf(reason, format string, args ...any) error {
	return &stall{reason: reason, message: fmt.Sprintf(format, args...)}
}

func (p *pass) stall(cause *stall) {
	event := cause.reason
	if event == v1.SpecInvalid {
		event = eventConfigInvalid
	}
	if p.markStalled(cause.reason, cause.message) {
		p.warnf(event, "%s", cause.message)
	}
	if !cause.final {
		p.wakeIn(p.Timing.Recheck)
	}
}

func (p *pass) markReady(message string) {
	p.setCondition(v1.Ready, metav1.ConditionTrue, v1.ProcessingCompleted, message)
	meta.RemoveStatusCondition(&p.stack.Status.Conditions, v1.Reconciling)
	meta.RemoveStatusCondition(&p.stack.Status.Conditions, v1.Stalled)
}

func (p *pass) markReconciling(reason, message string) {
	if reason == v1.AwaitingApproval || reason == v1.Queued || reason == v1.Suspended {
		p.setCondition(v1.Ready, metav1.ConditionFalse, reason, message)
	} else {
		p.setCondition(v1.Ready, metav1.ConditionFalse, v1.NotReadyInProgress, "reconciliation is in progress")
	}
	p.setCondition(v1.Reconciling, metav1.ConditionTrue, reason, message)
	meta.RemoveStatusCondition(&p.stack.Status.Conditions, v1.Stalled)
}

// markStalled reports whether this is news.
func (p *pass) markStalled(reason, message string) bool {
	p.setCondition(v1.Ready, metav1.ConditionFalse, v1.NotReadyStalled, "reconciliation is stalled")
	meta.RemoveStatusCondition(&p.stack.Status.Conditions, v1.Reconciling)
	return p.setCondition(v1.Stalled, metav1.ConditionTrue, reason, message)
}

func (p *pass) setCondition(kind string, status metav1.ConditionStatus, reason, message string) bool {
	return meta.SetStatusCondition(&p.stack.Status.Conditions, metav1.Condition{
		Type: kind, Status: status, Reason: reason, Message: shorten(message, messageBytes), ObservedGeneration: p.stack.Generation,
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

// IsAwaitingApproval reports whether the plan in a Stack's status waits, and is that of its present spec.
func IsAwaitingApproval(stack *v1.Stack) bool {
	return stack.Status.Plan != nil && stack.Status.ObservedGeneration == stack.Generation && readyReason(stack) == v1.AwaitingApproval
}

func readyReason(stack *v1.Stack) string {
	return cmp.Or(meta.FindStatusCondition(stack.Status.Conditions, v1.Ready), &metav1.Condition{}).Reason
}
