package model

import (
	"time"

	"github.com/stackyard-dev/stackyard/internal/run"
)

// The kinds of run.
const (
	KindDeploy  = "deploy"
	KindDestroy = "destroy"
	KindRefresh = "refresh"
	KindDrift   = "drift"
	// KindPreview is a rollout's look at one instance.
	KindPreview = "preview"
	KindExport  = "export"
	KindUnlock  = "unlock"
)

// The statuses of a run.
const (
	Queued               = "queued"
	Running              = "running"
	AwaitingConfirmation = "awaiting-confirmation"
	AwaitingApproval     = "awaiting-approval"
	Succeeded            = "succeeded"
	Failed               = "failed"
	Cancelled            = "cancelled"
	Rejected             = "rejected"
	// Superseded means that a later request took its place.
	Superseded = "superseded"
)

// The phases of a run. Only in PhaseApply may it change anything.
const (
	PhasePreview = "preview"
	PhaseApply   = "apply"
)

// Run is one request, from its preview through any waiting to its end.
type Run struct {
	ID         int64          `json:"id"`
	Instance   string         `json:"instance"`
	InstanceID string         `json:"instanceId"`
	Team       string         `json:"team"`
	Template   string         `json:"template"`
	Target     string         `json:"target"`
	Kind       string         `json:"kind" enum:"deploy,destroy,refresh,drift,preview,export,unlock"`
	Summary    string         `json:"summary" doc:"Such as: Change version to v2.0.0"`
	Revision   int            `json:"revision"`
	Version    string         `json:"version"`
	Status     string         `json:"status" enum:"queued,running,awaiting-confirmation,awaiting-approval,succeeded,failed,cancelled,rejected,superseded"`
	Phase      string         `json:"phase,omitempty" enum:"preview,apply" doc:"The latest that it has entered"`
	Stopping   bool           `json:"stopping,omitempty" doc:"It was cancelled, and is finishing the steps in flight"`
	Message    string         `json:"message,omitempty" doc:"Why it failed or ended, or the approver's comment"`
	Changes    map[string]int `json:"changes,omitempty" doc:"Its steps, counted by action"`
	AskedBy    string         `json:"askedBy"`
	DecidedBy  string         `json:"decidedBy,omitempty" doc:"Who approved or rejected it"`
	Rollout    int64          `json:"rollout,omitempty"`
	CreatedAt  time.Time      `json:"createdAt"`
	StartedAt  time.Time      `json:"startedAt,omitzero"`
	EndedAt    time.Time      `json:"endedAt,omitzero"`
}

// Active reports whether the run will go on without anyone's help.
func (r Run) Active() bool { return r.Status == Queued || r.Status == Running }

// RunDetail is all about one run but its log.
type RunDetail struct {
	Run
	Steps         []run.Step        `json:"steps" doc:"What its preview found or, once it has applied, what it did"`
	OutputChanges []run.Diff        `json:"outputChanges,omitempty" doc:"What its preview found that it would do to the outputs, until it has applied"`
	Asked         Revision          `json:"asked" doc:"Its revision"`
	Before        *Revision         `json:"before,omitempty" doc:"The revision that had last succeeded, if that is an earlier one"`
	Labels        map[string]string `json:"labels" doc:"The name that the form gives each parameter"`
	NeedsApproval bool              `json:"needsApproval,omitempty" doc:"Its preview calls for a second person"`
	Can           RunActions        `json:"can"`
}

// RunActions is what the caller may do to a run as it stands.
type RunActions struct {
	Confirm     bool `json:"confirm"`
	Approve     bool `json:"approve"`
	Reject      bool `json:"reject"`
	Cancel      bool `json:"cancel"`
	Kill        bool `json:"kill" doc:"Another cancel would end it at once"`
	Download    bool `json:"download" doc:"The project of an export"`
	SeeInstance bool `json:"seeInstance"`
	// Amend is for a deployment that waits or did not succeed: edit the instance with this run's revision as From.
	Amend bool `json:"amend"`
}

// RunQuery picks runs. An empty field picks all.
type RunQuery struct {
	Paging
	Instance string `query:"instance"`
	Status   string `query:"status"`
}

// Event is a line of a run's log, or a resource's progress.
type Event struct {
	// Number counts from 1 in its run.
	Number int64 `json:"number"`
	run.Event
}

// Progress is a run's next events, and the run as it stood before they were read.
type Progress struct {
	Run    Run     `json:"run"`
	Events []Event `json:"events"`
	More   bool    `json:"more" doc:"More events can be read at once"`
}
