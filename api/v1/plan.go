package v1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// The values of Approval, from the weakest to the strongest.
const (
	ApprovalNever       = "Never"
	ApprovalDestructive = "Destructive"
	ApprovalAlways      = "Always"
)

// Plan is a preview that waits for approval, or that has not been applied yet.
type Plan struct {
	// ID is the value that the annotation pulumi.com/approved-plan must hold for the plan to be applied.
	ID string `json:"id"`
	// Type is up, destroy or, for a Stack that only previews, preview.
	Type string `json:"type"`
	// Counts has the number of resources for each action, and of changed outputs as "output".
	Counts map[string]int32 `json:"counts,omitempty"`
	// Steps lists at most 50 steps, removals first. `stackyard stack plan` prints them all, with their properties.
	Steps []PlanStep `json:"steps,omitempty"`
	// OmittedSteps counts the steps that are not listed.
	OmittedSteps int32 `json:"omittedSteps,omitempty"`
	// Name is the name of the ConfigMap and the Secret that hold the whole plan.
	Name string `json:"name"`
	// Time is when the preview ended.
	Time             metav1.Time `json:"time"`
	Generation       int64       `json:"generation,omitempty"`
	ReconcileRequest string      `json:"reconcileRequest,omitempty"`
	// Commit is the revision of the source.
	Commit      string `json:"commit,omitempty"`
	Fingerprint `json:",inline"`
}

// PlanStep is what would happen to one resource.
type PlanStep struct {
	// Action is create, update, import, replace, delete or risk. Risk means that the resource's sub-program could not
	// be previewed.
	Action   string `json:"action"`
	Resource `json:",inline"`
}

// Resource names a resource of a Pulumi stack.
type Resource struct {
	Name string `json:"name"`
	Type string `json:"type"`
	URN  string `json:"urn"`
}

// Undecided is what an interrupted run has left for a person to decide.
type Undecided struct {
	// ID identifies this interruption. The annotation pulumi.com/repair must name it, so that an old decision cannot
	// apply to a later one.
	ID string `json:"id"`
	// Creates are the resources that may exist outside the state. At most 50 are listed at a time.
	Creates []Resource `json:"creates,omitempty"`
	// Journals are the IDs of the journals that could not be replayed.
	Journals []string `json:"journals,omitempty"`
}

// Repair is the value of RepairAnnotation, as JSON. It names each resource by its name or its URN.
//
// +kubebuilder:object:generate=false
type Repair struct {
	// For is Undecided.ID.
	For string `json:"for"`
	// Import maps a resource that exists to its provider's ID.
	Import map[string]string `json:"import,omitempty"`
	// Discard lists creates that made nothing, and journals that have been dealt with.
	Discard []string `json:"discard,omitempty"`
	// At is any text. Changing it retries a repair that failed.
	At string `json:"at,omitempty"`
}
