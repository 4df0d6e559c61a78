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
	// Drifted is there only with spec.driftCheck.
	Drifted = "Drifted"
)

// The reasons of Ready.
const (
	ProcessingCompleted = "ProcessingCompleted"
	NotReadyInProgress  = "NotReadyInProgress"
	NotReadyStalled     = "NotReadyStalled"
)

// The reasons of a run that is due and waits. Ready and Reconciling both have them.
const (
	AwaitingApproval = "AwaitingApproval"
	Queued           = "Queued"
	Suspended        = "Suspended"
)

// The reasons of Drifted.
const (
	DriftDetected    = "DriftDetected"
	NoDrift          = "NoDrift"
	DriftCheckFailed = "DriftCheckFailed"
	DriftCheckDue    = "DriftCheckDue"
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
	StackShared          = "StackShared"
	ProgramEmptied       = "ProgramEmptied"
	ProjectRenamed       = "ProjectRenamed"
	InterruptedCreate    = "InterruptedCreate"
)

// Purpose is what a run is for, if it is not the Stack's operation itself.
type Purpose string

// The purposes.
const (
	// ForPlan previews the operation, for approval.
	ForPlan Purpose = "plan"
	// ForRepair carries out the decisions of RepairAnnotation.
	ForRepair Purpose = "repair"
	// ForDrift checks for drift.
	ForDrift Purpose = "drift"
	// ForOutputs reads the outputs, to write their Secret again.
	ForOutputs Purpose = "outputs"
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
	// Plan awaits approval or is being applied. With spec.preview, it is what is pending.
	Plan *Plan `json:"plan,omitempty"`
	// Undecided stalls the Stack until it is repaired.
	Undecided *Undecided `json:"undecided,omitempty"`
	// LastRepair is the last run for the annotation pulumi.com/repair.
	LastRepair *SideRun `json:"lastRepair,omitempty"`
	// LastDriftCheck is the run that the condition Drifted tells of.
	LastDriftCheck *SideRun `json:"lastDriftCheck,omitempty"`
	// LastOutputsRead is the last run that was to bring the outputs' Secret back.
	LastOutputsRead *SideRun `json:"lastOutputsRead,omitempty"`
	// OutputsPublished says that the outputs' Secret has been written, and so comes back if it is deleted.
	OutputsPublished bool `json:"outputsPublished,omitempty"`
	// KnownHosts has the key that each SSH host first presented. It serves while no known_hosts is given.
	KnownHosts string `json:"knownHosts,omitempty"`
	// ProjectInfo lets a destroy find the stack without its source.
	ProjectInfo *ProjectInfo `json:"projectInfo,omitempty"`
	// Footprint is None, Possible or Deployed: what runs may have left in the backend.
	Footprint Footprint `json:"footprint,omitempty"`
	// DeployedStack is where the last up that reached its resources left its state. No other stack is ever destroyed.
	DeployedStack *StackLocation `json:"deployedStack,omitempty"`
	// NamedStack is the stack that the last run found the spec to name, whether or not it deployed.
	NamedStack *StackLocation `json:"namedStack,omitempty"`
	// RetainedInputs maps each Secret and ConfigMap that the last up read to a copy, for a destroy that outlives them.
	RetainedInputs map[string]string `json:"retainedInputs,omitempty"`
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
	// Purpose is plan, repair, drift or outputs, unless this is the operation itself.
	Purpose Purpose `json:"purpose,omitempty"`
	// Request is the annotation that a repair carries out.
	Request string `json:"request,omitempty"`
	// Stack is what the spec named when the run began.
	Stack *StackLocation `json:"stack,omitempty"`
	// Inputs maps the Secrets and ConfigMaps that it read to their copies.
	Inputs map[string]string `json:"inputs,omitempty"`
	// Lock is the name by which it locks the stack.
	Lock string `json:"lock,omitempty"`
	// Snapshot names the immutable ConfigMap that holds its program.
	Snapshot string `json:"snapshot,omitempty"`
	// Abandoned says why it was given up before its runner started.
	Abandoned string `json:"abandoned,omitempty"`
	// Withdrawn means that it was abandoned for lack of room, which is no failure.
	Withdrawn   bool `json:"withdrawn,omitempty"`
	Fingerprint `json:",inline"`
}

// Fingerprint tells apart operations of one generation and revision.
type Fingerprint struct {
	// ProgramDigest is that of a Program's content, whose revision starts again when it is recreated.
	ProgramDigest string `json:"programDigest,omitempty"`
	// SpecDigest is that of the spec, without approval, suspend and driftCheck. An edit of those alone starts no run.
	SpecDigest string `json:"specDigest,omitempty"`
	// ConfigDigest changes with the values of configRef, secretsRef and envs.
	ConfigDigest string `json:"configDigest,omitempty"`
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
	Stage string `json:"stage,omitempty"`
	// Interrupted means that a step may have been cut short. One more attempt then follows, to name what was being created.
	Interrupted bool `json:"interrupted,omitempty"`
	// Refusal names the guard that stopped it, if any. A retry would end the same way.
	Refusal              string `json:"refusal,omitempty"`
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

// SideRun is a run that has ended, and was not the Stack's operation.
type SideRun struct {
	Name string      `json:"name"`
	Time metav1.Time `json:"time"`
	// Error gives the cause of a failure.
	Error string `json:"error,omitempty"`
	// Request is the annotation that a repair carried out.
	Request string `json:"request,omitempty"`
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

// StackLocation repeats the fields of the spec that locate a state.
type StackLocation struct {
	Stack   string `json:"stack,omitempty"`
	Backend string `json:"backend,omitempty"`
	// Address is a digest of the backend, its volume, the project and the stack, as a runner found them.
	Address string `json:"address,omitempty"`
	// Lineage is a digest of when the stack was first deployed. It tells the same resources under another address.
	Lineage string `json:"lineage,omitempty"`
}
