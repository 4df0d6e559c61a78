package v1

import (
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// The types of condition. Reconciling and Stalled exclude each other, and are removed rather than set False.
const (
	Ready       = "Ready"
	Reconciling = "Reconciling"
	Stalled     = "Stalled"
)

// The reasons of Ready.
const (
	ProcessingCompleted = "ProcessingCompleted"
	NotReadyInProgress  = "NotReadyInProgress"
	NotReadyStalled     = "NotReadyStalled"
)

// The reasons of Reconciling.
const (
	StackProcessing          = "StackProcessing"
	RetryingAfterFailure     = "RetryingAfterFailure"
	PreviewFailed            = "PreviewFailed"
	PrerequisiteNotSatisfied = "PrerequisiteNotSatisfied"
)

// The reasons of Stalled.
const (
	SpecInvalid          = "SpecInvalid"
	SourceUnavailable    = "SourceUnavailable"
	WorkspaceFailed      = "WorkspaceFailed"
	UpdateFailed         = "UpdateFailed"
	NamespaceTerminating = "NamespaceTerminating"
	DependentsRemain     = "DependentsRemain"
)

// The states of a finished operation.
const (
	Succeeded = "succeeded"
	Failed    = "failed"
)

// Footprint says what the runs of a Stack may have left in its backend.
type Footprint string

// The footprints.
const (
	// FootprintNone means that no run has come as far as a resource.
	FootprintNone Footprint = "None"
	// FootprintPossible means that a run ended without saying how far it came.
	FootprintPossible Footprint = "Possible"
	// FootprintDeployed means that the backend has the stack.
	FootprintDeployed Footprint = "Deployed"
)

// StackStatus is what the operator has seen and done.
type StackStatus struct {
	// ObservedGeneration is the generation last seen, which need not have been applied.
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`
	// ObservedReconcileRequest is the reconciliation request last seen.
	ObservedReconcileRequest string `json:"observedReconcileRequest,omitempty"`
	// Outputs are those of the last successful up. One with a secret anywhere in it reads "[secret]".
	// +kubebuilder:validation:Schemaless
	// +kubebuilder:validation:Type=object
	// +kubebuilder:pruning:PreserveUnknownFields
	Outputs map[string]apiextensionsv1.JSON `json:"outputs,omitempty"`
	// CurrentUpdate is the operation in flight.
	CurrentUpdate *CurrentUpdate `json:"currentUpdate,omitempty"`
	// LastUpdate is the operation that ended last.
	LastUpdate *LastUpdate `json:"lastUpdate,omitempty"`
	// ProjectInfo lets a destroy find the stack without its source.
	ProjectInfo *ProjectInfo `json:"projectInfo,omitempty"`
	// Footprint is None, Possible or Deployed: what runs may have left in the backend.
	Footprint Footprint `json:"footprint,omitempty"`
	// DeployedStack is where the last successful up left its state.
	DeployedStack *DeployedStack `json:"deployedStack,omitempty"`
	// RetainedSource is the program that was deployed, kept for a destroy that needs its files.
	RetainedSource *RetainedSource `json:"retainedSource,omitempty"`
	// DeadLocks names the locks of runners that are known to have ended. The next run releases them.
	DeadLocks []string `json:"deadLocks,omitempty"`
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

// CurrentUpdate is an operation that has been started.
type CurrentUpdate struct {
	Generation       int64  `json:"generation,omitempty"`
	ReconcileRequest string `json:"reconcileRequest,omitempty"`
	// Name is that of its Job.
	Name string `json:"name,omitempty"`
	// Commit is the revision of the source.
	Commit string `json:"commit,omitempty"`
	// Type is up, preview, refresh or destroy.
	Type string `json:"type,omitempty"`
	// Lock is the name by which it locks the stack.
	Lock string `json:"lock,omitempty"`
	// Snapshot names the immutable ConfigMap that holds its program.
	Snapshot string `json:"snapshot,omitempty"`
	// Abandoned says why it was given up before its runner started.
	Abandoned   string `json:"abandoned,omitempty"`
	Fingerprint `json:",inline"`
}

// Fingerprint tells apart operations of one generation and revision.
type Fingerprint struct {
	// ProgramDigest is that of a Program's content, whose revision starts again when it is recreated.
	ProgramDigest string `json:"programDigest,omitempty"`
	// InputVersions changes with any Secret or ConfigMap that gave a variable or a config value.
	InputVersions string `json:"inputVersions,omitempty"`
}

// LastUpdate is an operation that has ended.
type LastUpdate struct {
	Generation       int64  `json:"generation,omitempty"`
	ReconcileRequest string `json:"reconcileRequest,omitempty"`
	Name             string `json:"name,omitempty"`
	// Type is up, preview, refresh or destroy.
	Type string `json:"type,omitempty"`
	// State is succeeded or failed.
	State string `json:"state,omitempty"`
	// Message gives the cause of a failure.
	Message string `json:"message,omitempty"`
	// Stage is how far a failure came: setup, locking, previewing or running.
	Stage                string `json:"stage,omitempty"`
	LastAttemptedCommit  string `json:"lastAttemptedCommit,omitempty"`
	LastSuccessfulCommit string `json:"lastSuccessfulCommit,omitempty"`
	// Permalink is the update's page on Pulumi Cloud.
	Permalink string `json:"permalink,omitempty"`
	// LastResyncTime is when it ended.
	LastResyncTime metav1.Time `json:"lastResyncTime,omitempty"`
	// Failures counts the retries that have failed since the input last changed.
	// +optional
	Failures    int64 `json:"failures"`
	Fingerprint `json:",inline"`
}

// ProjectInfo describes the Pulumi project.
type ProjectInfo struct {
	Name    string `json:"name,omitempty"`
	Runtime string `json:"runtime,omitempty"`
}

// RetainedSource is a revision that was deployed.
type RetainedSource struct {
	Revision string `json:"revision,omitempty"`
	// Snapshot names an immutable copy of the ConfigMap or the Program.
	Snapshot string `json:"snapshot,omitempty"`
}

// DeployedStack repeats the fields of the spec that locate a state.
type DeployedStack struct {
	Stack   string `json:"stack,omitempty"`
	Backend string `json:"backend,omitempty"`
}
