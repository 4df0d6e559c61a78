package model

import "github.com/stackyard-dev/stackyard/internal/run"

// Linkable names, for each linked parameter of a form, the instances that it can come from.
type Linkable map[string][]string

// Neighbour is the instance at the other end of a link.
type Neighbour struct {
	Instance  string         `json:"instance"`
	Team      string         `json:"team"`
	Template  string         `json:"template"`
	Status    InstanceStatus `json:"status"`
	Parameter string         `json:"parameter" doc:"The consumer's"`
	Output    string         `json:"output" doc:"The producer's"`
	Outdated  bool           `json:"outdated,omitempty" doc:"The consumer does not have the output's present value"`
	Visible   bool           `json:"visible" doc:"The caller may look at it"`
}

// ConsumerStatus says how far a consumer has got in following a producer's change.
type ConsumerStatus string

// The statuses of a consumer that has no deployment yet. Once it has one, it takes that run's status.
const (
	ConsumerPreviewing ConsumerStatus = "previewing"
	// ConsumerPreviewed and ConsumerUnpreviewed last until the producer's change has been deployed.
	ConsumerPreviewed   ConsumerStatus = "previewed"
	ConsumerUnpreviewed ConsumerStatus = "preview-failed"
	ConsumerWaiting     ConsumerStatus = "waiting"
	// ConsumerOutdated belongs to another team, which decides when to deploy it.
	ConsumerOutdated ConsumerStatus = "outdated"
	// ConsumerUnchanged means that none of the outputs that it uses changed after all.
	ConsumerUnchanged ConsumerStatus = "unchanged"
)

// Consumer is what a run means for one instance downstream of it.
type Consumer struct {
	Instance string         `json:"instance"`
	Team     string         `json:"team"`
	Own      bool           `json:"own" doc:"It follows by itself. Any other is left to its team"`
	Visible  bool           `json:"visible" doc:"The caller may look at it. If not, it has no inputs, steps or runs here"`
	Inputs   []string       `json:"inputs,omitempty" doc:"The parameters that change"`
	Status   ConsumerStatus `json:"status" doc:"previewing, previewed, preview-failed, waiting, outdated, unchanged, or the status of deployRun"`
	Message  string         `json:"message,omitempty" doc:"Why its preview or its deployment failed, or what it waits for"`
	Changes  map[string]int `json:"changes,omitempty" doc:"The steps of its latest preview or deployment, counted by action"`
	Steps    []run.Step     `json:"steps,omitempty"`
	Removes  bool           `json:"removes,omitempty" doc:"Those steps replace or delete something"`
	// Active means that the consumer is being previewed or deployed, or soon will be.
	Active     bool  `json:"active,omitempty" doc:"It goes on without anyone's help"`
	PreviewRun int64 `json:"previewRun,omitempty"`
	DeployRun  int64 `json:"deployRun,omitempty"`
}

// Copy has the values of a CreateRequest that are taken from an existing instance.
type Copy struct {
	Template   string            `json:"template"`
	Version    string            `json:"version"`
	Team       string            `json:"team"`
	Target     string            `json:"target"`
	Parameters map[string]string `json:"parameters"`
	Secrets    []string          `json:"secrets" doc:"The secrets that the instance has, which are not copied"`
	Links      []string          `json:"links" doc:"The linked parameters that the instance has, which are not copied"`
}
