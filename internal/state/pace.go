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
	// checkpointInterval is the least time between two checkpoints that no step waits for.
	checkpointInterval = 3 * time.Second
	// checkpointRest is how many times longer than such a checkpoint took the next one waits.
	checkpointRest = 10
	// checkpointAllowance is the time that checkpoints may take before any step goes on without one.
	checkpointAllowance = 500 * time.Millisecond
)

// pace decides which steps of an update wait for a checkpoint, which is all that Pulumi's CLI reads after a crash.
//
// A step on a resource that can be made twice waits as it begins and as it ends. Where steps take less time than
// checkpoints do, they stop waiting, and each checkpoint lists the creates that are still to come as pending.
// So no create begins that the checkpoint does not mention.
type pace struct {
	// toCome has the planned creates that have not begun.
	toCome map[resource.URN]apitype.ResourceV3
	// listed has those that the stored checkpoint, and any that is being written, list as pending.
	listed map[resource.URN]bool
	// begun has the start of each step in flight, by the ID of its operation.
	begun map[int64]time.Time

	// written counts the changes in the stored checkpoint.
	written                           int
	lastStep, lastCheckpoint, inTotal time.Duration
}

func newPace(planned []apitype.ResourceV3) pace {
	p := pace{toCome: map[resource.URN]apitype.ResourceV3{}, begun: map[int64]time.Time{}}
	for _, res := range planned {
		if CanBeMadeTwice(res.Type, res.Custom) {
			p.toCome[res.URN] = res
		}
	}
	return p
}

func (p *pace) isOutrun() bool {
	return p.inTotal > checkpointAllowance && p.lastStep < p.lastCheckpoint
}

// mustWait takes note of a journal's entry, and reports whether its step waits for a checkpoint that holds it.
func (p *pace) mustWait(entry apitype.JournalEntry, now time.Time) bool {
	if entry.Kind != apitype.JournalEntryKindBegin {
		began, isWatched := p.begun[entry.OperationID]
		if !isWatched {
			return false
		}
		delete(p.begun, entry.OperationID)
		p.lastStep = now.Sub(began)
		return !p.isOutrun()
	}
	kind, res := entry.Operation.Type, entry.Operation.Resource
	if kind == apitype.OperationTypeReading || !CanBeMadeTwice(res.Type, res.Custom) {
		return false
	}
	p.begun[entry.OperationID] = now
	delete(p.toCome, res.URN)
	return !p.isOutrun() || (kind == apitype.OperationTypeCreating && !p.listed[res.URN])
}

// goOn starts a step's clock again after its wait.
func (p *pace) goOn(operationID int64, now time.Time) {
	if _, inFlight := p.begun[operationID]; inFlight {
		p.begun[operationID] = now
	}
}

// beginCheckpoint gives the creates that a checkpoint is to list as pending, though they have not begun.
func (p *pace) beginCheckpoint() (planned []apitype.OperationV2) {
	if !p.isOutrun() {
		p.listed = nil
		return nil
	}
	for _, urn := range slices.Sorted(maps.Keys(p.toCome)) {
		planned = append(planned, apitype.OperationV2{Type: apitype.OperationTypeCreating, Resource: p.toCome[urn]})
	}
	return planned
}

// endCheckpoint follows one that was stored.
func (p *pace) endCheckpoint(changes int, planned []apitype.OperationV2, took time.Duration) {
	p.written, p.lastCheckpoint, p.inTotal = changes, took, p.inTotal+took
	p.listed = lo.SliceToMap(planned, func(operation apitype.OperationV2) (resource.URN, bool) { return operation.Resource.URN, true })
}
