package model

import (
	"time"

	"github.com/stackyard-dev/stackyard/internal/run"
)

// Instance is the summary of an instance, as lists show it.
type Instance struct {
	ID              string         `json:"id"`
	Name            string         `json:"name"`
	Team            string         `json:"team"`
	Template        string         `json:"template"`
	Target          string         `json:"target"`
	Version         string         `json:"version" doc:"The one that last succeeded or, until one has, the one asked for"`
	NewerVersion    string         `json:"newerVersion,omitempty"`
	Deprecated      bool           `json:"deprecated,omitempty" doc:"Its version is"`
	Status          InstanceStatus `json:"status" enum:"draft,deploying,awaiting-approval,ready,failed,refreshing,destroying,destroyed"`
	Forgotten       bool           `json:"forgotten,omitempty" doc:"Its status is destroyed, but its stack and resources were left as they were"`
	Discarded       bool           `json:"discarded,omitempty" doc:"Its status is destroyed, but it had only been previewed"`
	Stranded        string         `json:"stranded,omitempty" doc:"Why nothing can be run on it, if its target has left the catalog"`
	FailedRun       int64          `json:"failedRun,omitempty" doc:"The last deployment or destroy, if that failed, whether or not it changed anything"`
	UnfinishedRun   int64          `json:"unfinishedRun,omitempty" doc:"The run that changed it and did not finish, which is why its status is failed"`
	NeedsRepair     bool           `json:"needsRepair,omitempty" doc:"A create was interrupted, and nothing can be deployed or destroyed until an administrator has decided on it"`
	DriftRun        int64          `json:"driftRun,omitempty" doc:"The last drift check or refresh, if that found any"`
	FailedCheck     int64          `json:"failedCheck,omitempty" doc:"The last drift check, if that failed"`
	ChangedSettings []string       `json:"changedSettings,omitempty" doc:"The parameters and variables that the catalog has changed since it was deployed"`
	Outdated        []string       `json:"outdated,omitempty" doc:"The linked parameters whose outputs have changed since it was deployed"`
	Protected       bool           `json:"protected,omitempty" doc:"Nothing of it can be destroyed, replaced or deleted"`
	ExpiresAt       time.Time      `json:"expiresAt,omitzero"`
	ExpiresSoon     bool           `json:"expiresSoon,omitempty"`
	CreatedBy       string         `json:"createdBy"`
	CreatedAt       time.Time      `json:"createdAt"`
	UpdatedAt       time.Time      `json:"updatedAt"`
}

// DisplayStatus is Status, except that it tells a forgotten or a discarded instance from a destroyed one.
func (i Instance) DisplayStatus() string {
	switch {
	case i.Forgotten:
		return "forgotten"
	case i.Discarded:
		return "discarded"
	}
	return string(i.Status)
}

// InstanceDetail is all about one instance.
type InstanceDetail struct {
	Instance
	Stack         string            `json:"stack" doc:"As project/stack"`
	Organization  string            `json:"organization,omitempty" doc:"That of an adopted stack"`
	Parameters    map[string]string `json:"parameters" doc:"Of the same revision as version"`
	Labels        map[string]string `json:"labels" doc:"The name that the form gives each parameter"`
	Order         []string          `json:"order" doc:"The keys of the template's own parameters, as its form orders them"`
	Requested     Revision          `json:"requested" doc:"What an open or a failed run asked for, and else what is deployed"`
	Deployed      *Revision         `json:"deployed,omitempty" doc:"What last succeeded"`
	Outputs       map[string]any    `json:"outputs"`
	SecretOutputs []string          `json:"secretOutputs" doc:"The outputs that can be revealed"`
	Resources     []run.Resource    `json:"resources" doc:"Parents first"`
	Incomplete    bool              `json:"incomplete,omitempty" doc:"A runner was lost, so the stack may have more resources than are listed"`
	Undecided     run.Undecided     `json:"undecided,omitzero" doc:"What a repair must decide on"`
	Uses          []Neighbour       `json:"uses" doc:"The instances whose outputs it takes"`
	UsedBy        []Neighbour       `json:"usedBy"`
	SharedWith    []string          `json:"sharedWith,omitempty" doc:"The other teams that may link to it"`
	WaitsFor      string            `json:"waitsFor,omitempty" doc:"Why it has not followed a change of an output, if it is to"`
	Kept          string            `json:"kept,omitempty" doc:"Why it cannot be destroyed, if it is protected or in use"`
	OpenRuns      []Run             `json:"openRuns"`
	RecentRuns    []Run             `json:"recentRuns" doc:"The last five, newest first"`
	Can           InstanceActions   `json:"can"`
}

// InstanceActions is what the caller may do to an instance as it stands.
type InstanceActions struct {
	Edit      bool     `json:"edit" doc:"Also changing its version and going back"`
	Retry     bool     `json:"retry"`
	Refresh   bool     `json:"refresh" doc:"Also checking for drift, and repairing it"`
	Replace   bool     `json:"replace" doc:"One of its resources"`
	Repair    bool     `json:"repair" doc:"Its stack's state"`
	Extend    bool     `json:"extend"`
	Destroy   bool     `json:"destroy"`
	Reveal    bool     `json:"reveal"`
	Export    bool     `json:"export"`
	Unlock    bool     `json:"unlock"`
	Forget    bool     `json:"forget"`
	Protect   bool     `json:"protect"`
	Unprotect bool     `json:"unprotect"`
	Copy      bool     `json:"copy"`
	Share     []string `json:"share" doc:"The teams with which it can be shared, or is"`
	// Transfer is empty unless the caller may give the instance away.
	Transfer []string `json:"transfer" doc:"The teams to which it can be moved"`
}

// Revision is a version with parameters.
type Revision struct {
	Number     int               `json:"number"`
	Version    string            `json:"version"`
	Parameters map[string]string `json:"parameters" doc:"A secret is [secret]"`
	CreatedBy  string            `json:"createdBy"`
	CreatedAt  time.Time         `json:"createdAt"`
	DeployedAt time.Time         `json:"deployedAt,omitzero" doc:"When it last succeeded"`

	Secrets      []string          `json:"secrets,omitempty" doc:"The parameters that are secret"`
	Lists        []string          `json:"lists,omitempty" doc:"The parameters whose text is a JSON list or map"`
	Links        map[string]string `json:"links,omitempty" doc:"The instance that each linked parameter comes from"`
	SecretsSetIn map[string]int    `json:"secretsSetIn,omitempty" doc:"The revision that gave each secret"`
}

// InstanceResource is one of an instance's resources, as its stack's state has it. Secrets are hidden.
type InstanceResource struct {
	run.Resource
	run.ResourceDetail
}

// Attention is a reason to look at an instance.
type Attention string

// The reasons for attention.
const (
	NeedsRepair   Attention = "repair"
	NeedsCheck    Attention = "check"
	NeedsSettings Attention = "settings"
	NeedsValues   Attention = "links"
)

// InstanceQuery filters instances. An empty field matches every instance.
type InstanceQuery struct {
	Paging
	Search    string         `query:"search" doc:"Words that must all appear in the name"`
	Team      string         `query:"team"`
	Template  string         `query:"template"`
	Target    string         `query:"target"`
	Version   string         `query:"version"`
	Status    InstanceStatus `query:"status"`
	Drifted   bool           `query:"drifted"`
	Needs     Attention      `query:"needs" enum:"repair,check,settings,links" doc:"Only those that need a repair, whose drift check fails, or whose settings or linked outputs have changed"`
	Destroyed bool           `query:"destroyed" doc:"Include destroyed instances"`
}

// Export is an instance as an ordinary Pulumi project, with what Pulumi's CLI needs to open its stack.
type Export struct {
	run.Project
	Stack         string `json:"stack" doc:"As pulumi's --stack takes it, inside the project"`
	Backend       string `json:"backend" doc:"Without credentials"`
	Passphrase    string `json:"passphrase" doc:"Empty if the stack has another secrets provider"`
	UnfinishedRun int64  `json:"unfinishedRun,omitempty" doc:"The run that left the stack half way to this project"`
}
