package portal

import (
	"fmt"
	"slices"

	"github.com/stackyard-dev/stackyard/internal/portal/model"
	"github.com/stackyard-dev/stackyard/internal/portal/store"
)

// A move is something that happens to a run.
type move string

const (
	// claim gives a run to a replica, which starts its runner.
	claim move = "claim"
	// foresee has a previewed run wait for the previews of its consumers.
	foresee move = "foresee"
	// hold stops a previewed run for confirmation, and gate for approval.
	hold move = "hold"
	gate move = "gate"
	// release lets a previewed run go to its apply.
	release move = "release"
	// requeue has a run previewed again, as what it started from has changed, or is about to.
	requeue   move = "requeue"
	succeed   move = "succeed"
	fail      move = "fail"
	cancel    move = "cancel"
	reject    move = "reject"
	supersede move = "supersede"
)

// moves has every way in which a run's status changes. A deployment or a destroy is always previewed first:
//
//	queued → running (preview) → previewing-consumers → awaiting-confirmation → awaiting-approval → queued → running (apply) → an end
//
// It skips the waits that nothing calls for. Any other run goes from queued through running to an end.
// The destroy of an instance that no runner has touched needs none, and leaves the queue at once.
var moves = map[move]struct {
	from []model.RunStatus
	to   model.RunStatus
}{
	claim:     {from(model.RunQueued), model.RunRunning},
	foresee:   {from(model.RunRunning), model.RunPreviewingConsumers},
	hold:      {from(model.RunQueued, model.RunRunning, model.RunPreviewingConsumers), model.RunAwaitingConfirmation},
	gate:      {from(model.RunRunning, model.RunPreviewingConsumers, model.RunAwaitingConfirmation), model.RunAwaitingApproval},
	release:   {from(model.RunRunning, model.RunPreviewingConsumers, model.RunAwaitingConfirmation, model.RunAwaitingApproval), model.RunQueued},
	requeue:   {from(model.RunRunning, model.RunPreviewingConsumers), model.RunQueued},
	succeed:   {from(model.RunQueued, model.RunRunning, model.RunPreviewingConsumers, model.RunAwaitingConfirmation), model.RunSucceeded},
	fail:      {from(model.RunRunning, model.RunPreviewingConsumers), model.RunFailed},
	reject:    {from(model.RunAwaitingApproval), model.RunRejected},
	cancel:    {openStatuses, model.RunCancelled},
	supersede: {openStatuses, model.RunSuperseded},
}

var openStatuses = from(model.RunQueued, model.RunRunning, model.RunPreviewingConsumers, model.RunAwaitingConfirmation, model.RunAwaitingApproval)

// stops are the moves by which a run can be told to end, by the status that they give.
var stops = map[model.RunStatus]move{model.RunCancelled: cancel, model.RunSuperseded: supersede}

func from(statuses ...model.RunStatus) []model.RunStatus { return statuses }

// make is the one place where a run's status changes.
func (m move) make(r *store.Run) error {
	if !slices.Contains(moves[m].from, r.Status) {
		return fmt.Errorf("run %d is %s, from which there is no move %q", r.ID, r.Status, m)
	}
	r.Status = moves[m].to
	return nil
}

// move makes a move, and stores the run.
func (t *InstanceTx) move(r *store.Run, m move) error {
	if err := m.make(r); err != nil {
		return err
	}
	if !r.Status.Active() {
		t.moved = append(t.moved, r.ID)
	}
	return t.put(r)
}
