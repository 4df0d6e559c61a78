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

// noteBytes is the API server's limit.
const noteBytes = 1024

type event struct{ kind, reason, note string }

func (p *pass) notef(reason, format string, args ...any) {
	p.pending = append(p.pending, event{corev1.EventTypeNormal, reason, fmt.Sprintf(format, args...)})
}

func (p *pass) warnf(reason, format string, args ...any) {
	p.pending = append(p.pending, event{corev1.EventTypeWarning, reason, fmt.Sprintf(format, args...)})
}

func (p *pass) sendEvents(ctx context.Context) {
	for _, event := range p.pending {
		p.recorder.Eventf(p.stack, nil, event.kind, event.reason, "Reconcile", "%s", shorten(event.note, noteBytes))
		// The note may quote a tenant's program, so it stays in the tenant's namespace.
		log.FromContext(ctx).Info(event.reason)
	}
	p.pending = nil
}
