package operator

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/log"
)

// The reasons of events. A stall other than SpecInvalid is sent under its own reason.
const (
	eventUpdateDetected   = "StackUpdateDetected"
	eventSucceeded        = "StackCreated"
	eventDestroyed        = "StackDestroyed"
	eventWorkspaceDeleted = "WorkspaceDeleted"
	eventConfigInvalid    = "StackConfigInvalid"
	eventUpdateFailure    = "StackUpdateFailure"
	eventLocked           = "StackUpdateConflictDetected"
	eventOutputsFailure   = "StackOutputRetrievalFailure"
	eventFieldIgnored     = "FieldIgnored"
	eventStateNotKept     = "StateNotPersistent"
	eventResourcesKept    = "ResourcesKept"
	eventNotRetained      = "BackendNotRetained"
	eventRepaired         = "StackRepaired"
	eventRepairFailure    = "StackRepairFailure"
	eventNotPinned        = "DependenciesNotPinned"
	eventStackMoved       = "StackMoved"
	eventKeysIgnored      = "KeysIgnored"
	eventUndeclared       = "ConfigNotDeclared"
)

// maxEventBytes is the API server's limit on an event's note.
const maxEventBytes = 1024

type event struct{ kind, reason, note string }

func (r *reconciliation) notef(reason, format string, args ...any) {
	r.pendingEvents = append(r.pendingEvents, event{corev1.EventTypeNormal, reason, fmt.Sprintf(format, args...)})
}

func (r *reconciliation) warnf(reason, format string, args ...any) {
	r.pendingEvents = append(r.pendingEvents, event{corev1.EventTypeWarning, reason, fmt.Sprintf(format, args...)})
}

func (r *reconciliation) sendEvents(ctx context.Context) {
	for _, event := range r.pendingEvents {
		r.recorder.Eventf(r.stack, nil, event.kind, event.reason, "Reconcile", "%s", shorten(event.note, maxEventBytes))
		// Log only the reason: the note may quote a tenant's program, and must stay in the tenant's namespace.
		log.FromContext(ctx).Info(event.reason)
	}
	r.pendingEvents = nil
}
