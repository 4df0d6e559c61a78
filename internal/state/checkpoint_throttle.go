package state

import (
	"maps"
	"slices"
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/samber/lo"
)

const (
	// checkpointInterval is the least time between two background checkpoints.
	checkpointInterval = 3 * time.Second
	// checkpointPauseFactor times the duration of a background checkpoint is the least pause before the next.
	checkpointPauseFactor = 10
	// checkpointBudget is the total time that checkpoints may take before steps may stop waiting for them.
	checkpointBudget = 500 * time.Millisecond
)

// throttle decides which steps of an update wait for a checkpoint. After a crash, Pulumi's CLI reads only the
// checkpoint, and not the journal.
//
// A step on a resource that can be made twice waits as it begins and as it ends. Once steps are faster than
// checkpoints, they stop waiting, and each checkpoint instead lists the remaining planned creates as pending. Either
// way, no create begins that the checkpoint does not mention.
type throttle struct {
	// notBegun has the planned creates that have not begun.
	notBegun map[resource.URN]apitype.ResourceV3
	// listed has the planned creates that are pending in the stored checkpoint, and in any that is being written.
	listed map[resource.URN]bool
	// begun has the start of each step in flight, by the ID of its operation.
	begun map[int64]time.Time

	// written counts the changes in the stored checkpoint.
	written                                  int
	lastStep, lastCheckpoint, allCheckpoints time.Duration
}

func newThrottle(planned []apitype.ResourceV3) throttle {
	p := throttle{notBegun: map[resource.URN]apitype.ResourceV3{}, begun: map[int64]time.Time{}}
	for _, res := range planned {
		if CanBeMadeTwice(res.Type, res.Custom) {
			p.notBegun[res.URN] = res
		}
	}
	return p
}

// stepsAreFaster also counts a checkpoint for each create to come, so that no time is spent on a budget that cannot last.
func (p *throttle) stepsAreFaster() bool {
	expected := p.allCheckpoints + time.Duration(len(p.notBegun))*p.lastCheckpoint
	return expected > checkpointBudget && p.lastStep > 0 && p.lastStep < p.lastCheckpoint
}

// mustWait records a journal entry, and reports whether its step must wait for a checkpoint that includes the entry.
func (p *throttle) mustWait(entry apitype.JournalEntry, now time.Time) bool {
	if entry.Kind != apitype.JournalEntryKindBegin {
		began, isWatched := p.begun[entry.OperationID]
		if !isWatched {
			return false
		}
		delete(p.begun, entry.OperationID)
		p.lastStep = now.Sub(began)
		return !p.stepsAreFaster()
	}
	kind, res := entry.Operation.Type, entry.Operation.Resource
	if kind == apitype.OperationTypeReading || !CanBeMadeTwice(res.Type, res.Custom) {
		return false
	}
	p.begun[entry.OperationID] = now
	delete(p.notBegun, res.URN)
	return !p.stepsAreFaster() || (kind == apitype.OperationTypeCreating && !p.listed[res.URN])
}

// resume restarts a step's clock, so that its wait for a checkpoint does not count as the step's duration.
func (p *throttle) resume(operationID int64, now time.Time) {
	if _, inFlight := p.begun[operationID]; inFlight {
		p.begun[operationID] = now
	}
}

// beginCheckpoint gives the creates that a checkpoint is to list as pending, though they have not begun.
func (p *throttle) beginCheckpoint() (planned []apitype.OperationV2) {
	if !p.stepsAreFaster() {
		p.listed = nil
		return nil
	}
	for _, urn := range slices.Sorted(maps.Keys(p.notBegun)) {
		planned = append(planned, apitype.OperationV2{Type: apitype.OperationTypeCreating, Resource: p.notBegun[urn]})
	}
	return planned
}

// endCheckpoint records that a checkpoint was stored.
func (p *throttle) endCheckpoint(changes int, planned []apitype.OperationV2, took time.Duration) {
	p.written, p.lastCheckpoint, p.allCheckpoints = changes, took, p.allCheckpoints+took
	p.listed = lo.SliceToMap(planned, func(operation apitype.OperationV2) (resource.URN, bool) { return operation.Resource.URN, true })
}
