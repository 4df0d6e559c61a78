package model

import (
	"fmt"
	"time"

	"github.com/stackyard-dev/stackyard/internal/run"
)

// Rollout takes the instances of one template to one version.
type Rollout struct {
	ID        int64                `json:"id"`
	Template  string               `json:"template"`
	Target    string               `json:"target,omitempty"`
	Version   string               `json:"version"`
	Status    RolloutStatus        `json:"status" enum:"previewing,previewed,running,paused,stopped,finished,cancelled,tried"`
	Trial     bool                 `json:"trial,omitempty" doc:"Its version is a branch or a commit, so it cannot be started"`
	Message   string               `json:"message,omitempty" doc:"Why it stopped"`
	AskedBy   string               `json:"askedBy"`
	CreatedAt time.Time            `json:"createdAt"`
	UpdatedAt time.Time            `json:"updatedAt"`
	Verdicts  map[Verdict]int      `json:"verdicts" doc:"Its instances, counted by what their previews found"`
	Statuses  map[MemberStatus]int `json:"statuses" doc:"Its instances, counted by status"`
}

// Active reports whether the rollout will go on without a person's help, apart from approvals.
func (r Rollout) Active() bool { return r.Status == RolloutPreviewing || r.Status == RolloutRunning }

// RolloutDetail is a rollout with its instances.
type RolloutDetail struct {
	Rollout
	Members  []RolloutMember `json:"members" doc:"By wave and name"`
	Removals []Removal       `json:"removals" doc:"What its previews replace or delete, the commonest first"`
}

// Removal counts the instances of a rollout in which one resource is replaced or deleted.
type Removal struct {
	Action    string `json:"action" enum:"replace,delete,risk"`
	Resource  string `json:"resource"`
	Consumer  string `json:"consumer,omitempty" doc:"The template of the linked instances that have the resource, if it is not the rollout's own"`
	Instances int    `json:"instances"`
}

// Describe returns text such as "replaces database in 3 of 212".
func (r Removal) Describe(total int) string {
	verb := r.Action + "s"
	if r.Action == run.ActionRisk {
		verb = "may replace or delete"
	}
	if r.Consumer != "" {
		r.Resource += ", of a linked " + r.Consumer + ","
	}
	return fmt.Sprintf("%s %s in %d of %d", verb, r.Resource, r.Instances, total)
}

// RolloutMember is one instance's part in a rollout.
type RolloutMember struct {
	Instance    string       `json:"instance"`
	InstanceID  string       `json:"instanceId"`
	Target      string       `json:"target"`
	FromVersion string       `json:"fromVersion"`
	Verdict     Verdict      `json:"verdict,omitempty" enum:"unchanged,updates,replaces-or-deletes,downgrade,needs-input,busy,fails"`
	Wave        int          `json:"wave,omitempty" doc:"A wave has instances of one target"`
	Canary      bool         `json:"canary,omitempty" doc:"It goes before the others of its target"`
	Removes     bool         `json:"removes,omitempty" doc:"Its preview replaces or deletes something"`
	Status      MemberStatus `json:"status" enum:"pending,previewing,waiting,deploying,done,failed,rejected,skipped"`
	Message     string       `json:"message,omitempty"`
	PreviewRun  int64        `json:"previewRun,omitempty"`
	DeployRun   int64        `json:"deployRun,omitempty"`
}

// RolloutRequest asks for a version to be previewed against every deployed instance of a template that is on another.
type RolloutRequest struct {
	Template string `json:"template"`
	Version  string `json:"version,omitempty" doc:"The default is the latest"`
	Ref      string `json:"ref,omitempty" doc:"A branch or a commit to try in place of a version. Such a rollout cannot be started"`
	Target   string `json:"target,omitempty" doc:"Only the instances on this target"`
}

// WavePlan says how a previewed rollout is to proceed.
type WavePlan struct {
	Canary          int  `json:"canary,omitempty" minimum:"0" doc:"The size of each target's first wave. The default is 1"`
	WaveSize        int  `json:"waveSize,omitempty" minimum:"0" doc:"The default is 10"`
	AllowRemovals   bool `json:"allowRemovals,omitempty" doc:"Include instances whose previews replace or delete something"`
	AllowDowngrades bool `json:"allowDowngrades,omitempty" doc:"Include instances that are on a newer version"`
}
