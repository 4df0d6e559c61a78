package model

import "time"

// The statuses of a rollout, beside Running and Cancelled.
const (
	Previewing = "previewing"
	// Previewed waits to be started.
	Previewed = "previewed"
	Paused    = "paused"
	// Stopped means that an instance failed or would have lost something unforeseen, or that the version was deprecated.
	Stopped  = "stopped"
	Finished = "finished"
)

// What a rollout's preview finds for an instance.
const (
	VerdictUnchanged  = "unchanged"
	VerdictUpdates    = "updates"
	VerdictRemoves    = "replaces-or-deletes"
	VerdictNeedsInput = "needs-input"
	VerdictFails      = "fails"
)

// The statuses of an instance in a rollout, beside Previewing, Deploying and Failed.
const (
	// Pending has not yet been previewed, and Waiting has.
	Pending = "pending"
	Waiting = "waiting"
	Done    = "done"
	Skipped = "skipped"
)

// Rollout takes the instances of one template to one version.
type Rollout struct {
	ID        int64          `json:"id"`
	Template  string         `json:"template"`
	Target    string         `json:"target,omitempty"`
	Version   string         `json:"version"`
	Status    string         `json:"status" enum:"previewing,previewed,running,paused,stopped,finished,cancelled"`
	Message   string         `json:"message,omitempty" doc:"Why it stopped"`
	AskedBy   string         `json:"askedBy"`
	CreatedAt time.Time      `json:"createdAt"`
	UpdatedAt time.Time      `json:"updatedAt"`
	Verdicts  map[string]int `json:"verdicts" doc:"Its instances, counted by what their previews found"`
	Statuses  map[string]int `json:"statuses" doc:"Its instances, counted by status"`
}

// Active reports whether the rollout will go on without anyone's help, approvals aside.
func (r Rollout) Active() bool { return r.Status == Previewing || r.Status == Running }

// RolloutDetail is a rollout with its instances.
type RolloutDetail struct {
	Rollout
	Members []RolloutMember `json:"members" doc:"By wave and name"`
}

// RolloutMember is one instance's part in a rollout.
type RolloutMember struct {
	Instance    string `json:"instance"`
	FromVersion string `json:"fromVersion"`
	Verdict     string `json:"verdict,omitempty" enum:"unchanged,updates,replaces-or-deletes,needs-input,fails"`
	Wave        int    `json:"wave,omitempty" doc:"The first is the canary"`
	Status      string `json:"status" enum:"pending,previewing,waiting,deploying,done,failed,skipped"`
	Message     string `json:"message,omitempty"`
	PreviewRun  int64  `json:"previewRun,omitempty"`
	DeployRun   int64  `json:"deployRun,omitempty"`
}

// RolloutRequest asks for a version to be previewed against every deployed instance of a template that is on another.
type RolloutRequest struct {
	Template string `json:"template"`
	Version  string `json:"version,omitempty" doc:"The default is the latest"`
	Target   string `json:"target,omitempty" doc:"Only the instances on this target"`
}

// WavePlan says how a previewed rollout is to proceed.
type WavePlan struct {
	Canary        int  `json:"canary,omitempty" minimum:"0" doc:"The size of the first wave. The default is 1"`
	WaveSize      int  `json:"waveSize,omitempty" minimum:"0" doc:"The default is 10"`
	AllowRemovals bool `json:"allowRemovals,omitempty" doc:"Include instances whose previews replace or delete something"`
}
