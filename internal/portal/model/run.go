package model

import (
	"strings"
	"time"

	"github.com/stackyard-dev/stackyard/internal/run"
)

// Run is one request, from its preview through any waiting to its end.
type Run struct {
	ID         int64          `json:"id"`
	Instance   string         `json:"instance"`
	InstanceID string         `json:"instanceId"`
	Team       string         `json:"team"`
	Template   string         `json:"template"`
	Target     string         `json:"target"`
	Kind       RunKind        `json:"kind" enum:"deploy,destroy,refresh,drift,preview,export,unlock,repair"`
	Summary    string         `json:"summary" doc:"Such as: Change version to v2.0.0"`
	Revision   int            `json:"revision"`
	Version    string         `json:"version"`
	Status     RunStatus      `json:"status" enum:"queued,running,previewing-consumers,awaiting-confirmation,awaiting-approval,succeeded,failed,cancelled,rejected,superseded"`
	Phase      Phase          `json:"phase,omitempty" enum:"preview,apply" doc:"The latest that it has entered"`
	Stopping   bool           `json:"stopping,omitempty" doc:"It was cancelled, and is finishing the steps in flight"`
	Message    string         `json:"message,omitempty" doc:"Why it failed or ended, or the approver's comment"`
	Comment    string         `json:"comment,omitempty" doc:"The approver's"`
	Applied    bool           `json:"applied,omitempty" doc:"Its apply has begun. Once it has ended, its changes and steps are what it did, and otherwise what its preview found"`
	Altered    bool           `json:"altered,omitempty" doc:"It did not succeed, and it has changed real resources or may have"`
	Changes    map[string]int `json:"changes,omitempty" doc:"Its steps, counted by action"`
	AskedBy    string         `json:"askedBy"`
	DecidedBy  string         `json:"decidedBy,omitempty" doc:"Who approved or rejected it"`
	Rollout    int64          `json:"rollout,omitempty"`
	CreatedAt  time.Time      `json:"createdAt"`
	StartedAt  time.Time      `json:"startedAt,omitzero"`
	EndedAt    time.Time      `json:"endedAt,omitzero"`
}

// Active reports whether the run will go on without anyone's help.
func (r Run) Active() bool { return r.Status.Active() }

// Tally returns Changes, or nil for a deployment or a destroy that ended without applying them.
func (r Run) Tally() map[string]int {
	if r.Kind.ChangesResources() && !r.EndedAt.IsZero() && !r.Applied {
		return nil
	}
	return r.Changes
}

// WarningText formats a warning, with the name of its resource and its policy in front.
func WarningText(warning run.Warning) string {
	text := warning.Text
	if warning.Policy != "" {
		text = "Advisory policy " + warning.Policy + ": " + text
	}
	if warning.URN != "" && !strings.Contains(warning.URN, "::pulumi:pulumi:Stack::") {
		text = NameInURN(warning.URN) + ": " + text
	}
	return text
}

// NameInURN returns the resource's name in a URN. Text that is no URN is returned as it is.
func NameInURN(resource string) string {
	const nameField = 3
	if fields := strings.SplitN(resource, "::", nameField+1); len(fields) > nameField && strings.HasPrefix(resource, "urn:") {
		return fields[nameField]
	}
	return resource
}

// RunDetail is all about one run but its log.
type RunDetail struct {
	Run
	Steps         []run.Step        `json:"steps" doc:"What its preview found or, once it has applied, what it did"`
	OutputChanges []run.Diff        `json:"outputChanges,omitempty" doc:"The same for the outputs"`
	Warnings      []run.Warning     `json:"warnings,omitempty" doc:"The engine's warnings, and the advisory policies that it breaks"`
	Consumers     []Consumer        `json:"consumers,omitempty" doc:"The instances whose inputs it changes or may, each after those that it uses"`
	Cause         int64             `json:"cause,omitempty" doc:"The run upstream whose outputs it follows, or previews"`
	Authors       []string          `json:"authors,omitempty" doc:"Those who wrote a part of its revision"`
	Displaces     []Run             `json:"displaces,omitempty" doc:"The waiting runs that confirming it would take the place of"`
	Approvers     []string          `json:"approvers,omitempty" doc:"The groups and people who may approve it"`
	NoApprover    bool              `json:"noApprover,omitempty" doc:"No one whom the portal knows can approve it"`
	Asked         Revision          `json:"asked" doc:"Its revision"`
	Before        *Revision         `json:"before,omitempty" doc:"The revision that had last succeeded, if that is an earlier one"`
	Labels        map[string]string `json:"labels" doc:"The name that the form gives each parameter"`
	Order         []string          `json:"order" doc:"The keys of the template's own parameters, as its form orders them"`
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
	End         bool `json:"end" doc:"By force, whatever becomes of its runner"`
	Download    bool `json:"download" doc:"The project of an export"`
	SeeInstance bool `json:"seeInstance"`
	// Amend applies to a deployment that waits or did not succeed: the caller may edit the instance with this run's
	// revision as ChangeRequest.From.
	Amend       bool `json:"amend"`
	Retry       bool `json:"retry" doc:"It failed, and nothing has been deployed since"`
	RepairDrift bool `json:"repairDrift" doc:"What it found is its instance's drift"`
	Readopt     bool `json:"readopt" doc:"It is an adoption that ended with the stack left as it was"`
}

// RunQuery filters runs. An empty field matches every run.
type RunQuery struct {
	Paging
	Instance string    `query:"instance"`
	Status   RunStatus `query:"status"`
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
