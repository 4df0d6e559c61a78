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
	// FootprintNone means that no run has got as far as changing a resource.
	FootprintNone Footprint = "None"
	// FootprintPossible means that a run ended without reporting how far it got.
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
	// Outputs are those of the last successful update. An output with a secret anywhere in it reads "[secret]".
	// +kubebuilder:validation:Schemaless
	// +kubebuilder:validation:Type=object
	// +kubebuilder:pruning:PreserveUnknownFields
	Outputs map[string]apiextensionsv1.JSON `json:"outputs,omitempty"`
	// CurrentUpdate is the run in flight.
	CurrentUpdate *CurrentUpdate `json:"currentUpdate,omitempty"`
	// LastUpdate is the most recent run of the Stack's operation that has ended.
	LastUpdate *LastUpdate `json:"lastUpdate,omitempty"`
	// Plan is the plan that awaits approval or is being applied. With spec.preview, it shows the pending changes.
	Plan *Plan `json:"plan,omitempty"`
	// Undecided lists what an interrupted run left for a person to decide. It stalls the Stack until a repair.
	Undecided *Undecided `json:"undecided,omitempty"`
	// LastRepair is the last run for the annotation pulumi.com/repair.
	LastRepair *SideRun `json:"lastRepair,omitempty"`
	// LastDriftCheck is the run that the condition Drifted reports on.
	LastDriftCheck *SideRun `json:"lastDriftCheck,omitempty"`
	// LastOutputsRead is the last run that read the outputs in order to recreate their Secret.
	LastOutputsRead *SideRun `json:"lastOutputsRead,omitempty"`
	// OutputsPublished means that the outputs' Secret has been written, and is recreated if it is deleted.
	OutputsPublished bool `json:"outputsPublished,omitempty"`
	// KnownHosts has the key that each SSH host first presented. It is used when no known_hosts is given.
	KnownHosts string `json:"knownHosts,omitempty"`
	// ProjectInfo lets a destroy find the stack without its source.
	ProjectInfo *ProjectInfo `json:"projectInfo,omitempty"`
	// Footprint is None, Possible or Deployed: what runs may have left in the backend.
	Footprint Footprint `json:"footprint,omitempty"`
	// DeployedStack is where the last update that could change resources left its state. No other stack is ever destroyed.
	DeployedStack *StackLocation `json:"deployedStack,omitempty"`
	// NamedStack is the stack that the spec pointed to in the last run, whether or not that run deployed.
	NamedStack *StackLocation `json:"namedStack,omitempty"`
	// RetainedInputs maps each Secret and ConfigMap that the last update read to a copy, so that a destroy works after
	// they are deleted.
	RetainedInputs map[string]string `json:"retainedInputs,omitempty"`
	// RetainedSource is the program that was deployed, kept for a destroy that needs its files.
	RetainedSource *RetainedSource `json:"retainedSource,omitempty"`
	// DeadLocks names the locks of runners that are known to have ended. The next run releases them.
	DeadLocks []string `json:"deadLocks,omitempty"`
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

// CurrentUpdate is a run that has been started.
type CurrentUpdate struct {
	Generation       int64  `json:"generation,omitempty"`
	ReconcileRequest string `json:"reconcileRequest,omitempty"`
	// Name is the name of the run's Job.
	Name string `json:"name,omitempty"`
	// Commit is the revision of the source.
	Commit string `json:"commit,omitempty"`
	// Type is up, preview, refresh or destroy.
	Type string `json:"type,omitempty"`
	// Purpose is plan, repair, drift or outputs. It is empty for the Stack's own operation.
	Purpose Purpose `json:"purpose,omitempty"`
	// Request is the annotation that a repair carries out.
	Request string `json:"request,omitempty"`
	// Stack is what the spec named when the run began.
	Stack *StackLocation `json:"stack,omitempty"`
	// Inputs maps the Secrets and ConfigMaps that the run read to their copies.
	Inputs map[string]string `json:"inputs,omitempty"`
	// Lock is the name under which the run locks the stack.
	Lock string `json:"lock,omitempty"`
	// Snapshot names the immutable ConfigMap that holds the run's program.
	Snapshot string `json:"snapshot,omitempty"`
	// Abandoned says why the run was given up before its runner started.
	Abandoned string `json:"abandoned,omitempty"`
	// Withdrawn means that the run was abandoned because the cluster or a quota was full. That does not count as a failure.
	Withdrawn   bool `json:"withdrawn,omitempty"`
	Fingerprint `json:",inline"`
}

// Fingerprint tells apart runs that have the same generation and source revision.
type Fingerprint struct {
	// ProgramDigest is the digest of a Program's content. It is needed because a recreated Program reuses its revision numbers.
	ProgramDigest string `json:"programDigest,omitempty"`
	// SpecDigest is the digest of the spec without approval, suspend and driftCheck. Editing only those starts no run.
	SpecDigest string `json:"specDigest,omitempty"`
	// ConfigDigest changes with the values of configRef, secretsRef and envs.
	ConfigDigest string `json:"configDigest,omitempty"`
	// InputVersions changes with any Secret or ConfigMap that gave a variable or a config value.
	InputVersions string `json:"inputVersions,omitempty"`
}

// LastUpdate is a run that has ended.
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
	// Stage is how far a failed run got: setup, locking, previewing or running.
	Stage string `json:"stage,omitempty"`
	// Interrupted means that a step may have been cut short. One extra attempt follows, to report what was being created.
	Interrupted bool `json:"interrupted,omitempty"`
	// Refusal names the safety check that stopped the run, if any. The run is not retried, since it would end the same way.
	Refusal              string `json:"refusal,omitempty"`
	LastAttemptedCommit  string `json:"lastAttemptedCommit,omitempty"`
	LastSuccessfulCommit string `json:"lastSuccessfulCommit,omitempty"`
	// Permalink is the update's page on Pulumi Cloud.
	Permalink string `json:"permalink,omitempty"`
	// LastResyncTime is when the run ended.
	LastResyncTime metav1.Time `json:"lastResyncTime,omitempty"`
	// Failures counts the retries that have failed since the input last changed.
	// +optional
	Failures    int64 `json:"failures"`
	Fingerprint `json:",inline"`
}

// SideRun is a repair, a drift check or a read of the outputs that has ended.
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
	// Lineage is a digest of when the stack was first deployed. It identifies the same resources under another address.
	Lineage string `json:"lineage,omitempty"`
}
