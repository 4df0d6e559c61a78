package portal

import (
	"fmt"
	"slices"

	"github.com/stackyard-dev/stackyard/internal/portal/model"
	"github.com/stackyard-dev/stackyard/internal/portal/store"
)

// A transition is a change of a run's status.
type transition string

const (
	claim                 transition = "claim"
	awaitConsumerPreviews transition = "await consumer previews"
	awaitConfirmation     transition = "await confirmation"
	awaitApproval         transition = "await approval"
	queueApply            transition = "queue apply"
	previewAgain          transition = "preview again"
	succeed               transition = "succeed"
	fail                  transition = "fail"
	cancel                transition = "cancel"
	reject                transition = "reject"
	supersede             transition = "supersede"
)

// transitions is the state machine of a run. A deployment or a destroy is always previewed first:
//
//	queued → running (preview) → previewing-consumers → awaiting-confirmation → awaiting-approval → queued → running (apply) → an end
//
// It skips the waits that it does not need. Any other run goes from queued through running to an end.
// Destroying an instance that was never applied needs no runner, so that run leaves the queue at once.
var transitions = map[transition]struct {
	from []model.RunStatus
	to   model.RunStatus
}{
	claim:                 {from(model.RunQueued), model.RunRunning},
	awaitConsumerPreviews: {from(model.RunRunning), model.RunPreviewingConsumers},
	awaitConfirmation:     {from(model.RunQueued, model.RunRunning, model.RunPreviewingConsumers), model.RunAwaitingConfirmation},
	awaitApproval:         {from(model.RunRunning, model.RunPreviewingConsumers, model.RunAwaitingConfirmation), model.RunAwaitingApproval},
	queueApply:            {from(model.RunRunning, model.RunPreviewingConsumers, model.RunAwaitingConfirmation, model.RunAwaitingApproval), model.RunQueued},
	previewAgain:          {from(model.RunRunning, model.RunPreviewingConsumers), model.RunQueued},
	succeed:               {from(model.RunQueued, model.RunRunning, model.RunPreviewingConsumers, model.RunAwaitingConfirmation), model.RunSucceeded},
	fail:                  {from(model.RunRunning, model.RunPreviewingConsumers), model.RunFailed},
	reject:                {from(model.RunAwaitingApproval), model.RunRejected},
	cancel:                {openStatuses, model.RunCancelled},
	supersede:             {openStatuses, model.RunSuperseded},
}

var openStatuses = from(model.RunQueued, model.RunRunning, model.RunPreviewingConsumers, model.RunAwaitingConfirmation, model.RunAwaitingApproval)

// stopTransitions maps each status that Stop accepts to its transition.
var stopTransitions = map[model.RunStatus]transition{model.RunCancelled: cancel, model.RunSuperseded: supersede}

func from(statuses ...model.RunStatus) []model.RunStatus { return statuses }

// applyTo is the one place where a run's status changes.
func (tr transition) applyTo(r *store.Run) error {
	if !slices.Contains(transitions[tr].from, r.Status) {
		return fmt.Errorf("run %d is %s, from which there is no transition %q", r.ID, r.Status, tr)
	}
	r.Status = transitions[tr].to
	return nil
}

// transition changes a run's status, and stores the run.
func (t *InstanceTx) transition(r *store.Run, tr transition) error {
	if err := tr.applyTo(r); err != nil {
		return err
	}
	if !r.Status.Active() {
		t.runsAtRest = append(t.runsAtRest, r.ID)
	}
	return t.put(r)
}
