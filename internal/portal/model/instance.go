package model

import (
	"time"

	"github.com/stackyard-dev/stackyard/internal/run"
)

// The statuses of an instance, beside AwaitingApproval and Failed.
const (
	// Draft has never been deployed.
	Draft      = "draft"
	Deploying  = "deploying"
	Ready      = "ready"
	Refreshing = "refreshing"
	Destroying = "destroying"
	Destroyed  = "destroyed"
)

// Instance is a row of a list.
type Instance struct {
	ID           string    `json:"id"`
	Name         string    `json:"name"`
	Team         string    `json:"team"`
	Template     string    `json:"template"`
	Target       string    `json:"target"`
	Version      string    `json:"version" doc:"The one that last succeeded or, until one has, the one asked for"`
	NewerVersion string    `json:"newerVersion,omitempty"`
	Deprecated   bool      `json:"deprecated,omitempty" doc:"Its version is"`
	Status       string    `json:"status" enum:"draft,deploying,awaiting-approval,ready,failed,refreshing,destroying,destroyed"`
	Forgotten    bool      `json:"forgotten,omitempty" doc:"Its status is destroyed, but its stack and resources were left as they were"`
	Stranded     string    `json:"stranded,omitempty" doc:"Why nothing can be run on it, if its target has left the catalog"`
	FailedRun    int64     `json:"failedRun,omitempty" doc:"The last deployment or destroy, if that failed"`
	DriftRun     int64     `json:"driftRun,omitempty" doc:"The last drift check, if that found any"`
	ExpiresAt    time.Time `json:"expiresAt,omitzero"`
	ExpiresSoon  bool      `json:"expiresSoon,omitempty"`
	CreatedBy    string    `json:"createdBy"`
	CreatedAt    time.Time `json:"createdAt"`
	UpdatedAt    time.Time `json:"updatedAt"`
}

// InstanceDetail is all about one instance.
type InstanceDetail struct {
	Instance
	Stack         string            `json:"stack" doc:"As project/stack"`
	Parameters    map[string]string `json:"parameters" doc:"Of the same revision as version"`
	Labels        map[string]string `json:"labels" doc:"The name that the form gives each parameter"`
	Requested     Revision          `json:"requested" doc:"What was last asked for"`
	Deployed      *Revision         `json:"deployed,omitempty" doc:"What last succeeded"`
	Outputs       map[string]any    `json:"outputs"`
	SecretOutputs []string          `json:"secretOutputs" doc:"The outputs that can be revealed"`
	Resources     []run.Resource    `json:"resources" doc:"Parents first"`
	Incomplete    bool              `json:"incomplete,omitempty" doc:"A runner was lost, so the stack may have more resources than are listed"`
	OpenRuns      []Run             `json:"openRuns"`
	RecentRuns    []Run             `json:"recentRuns" doc:"The last five, newest first"`
	Can           InstanceActions   `json:"can"`
}

// InstanceActions is what the caller may do to an instance as it stands.
type InstanceActions struct {
	Edit    bool `json:"edit" doc:"Also changing its version and going back"`
	Retry   bool `json:"retry"`
	Refresh bool `json:"refresh" doc:"Also checking for drift"`
	Extend  bool `json:"extend"`
	Destroy bool `json:"destroy"`
	Reveal  bool `json:"reveal"`
	Export  bool `json:"export"`
	Unlock  bool `json:"unlock"`
	Forget  bool `json:"forget"`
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

	SecretsSetIn map[string]int `json:"secretsSetIn,omitempty" doc:"The revision that gave each secret"`
}

// InstanceQuery picks instances. An empty field picks all.
type InstanceQuery struct {
	Paging
	Search    string `query:"search" doc:"Words that must all appear in the name"`
	Team      string `query:"team"`
	Template  string `query:"template"`
	Target    string `query:"target"`
	Version   string `query:"version"`
	Status    string `query:"status"`
	Drifted   bool   `query:"drifted"`
	Destroyed bool   `query:"destroyed" doc:"Include destroyed instances"`
}

// Export is an instance as an ordinary Pulumi project, with what Pulumi's CLI needs to open its stack.
type Export struct {
	run.Project
	Stack      string `json:"stack" doc:"As pulumi's --stack takes it, inside the project"`
	Backend    string `json:"backend" doc:"Without credentials"`
	Passphrase string `json:"passphrase" doc:"Empty if the stack has another secrets provider"`
}
