package model

// InstanceStatus is what was last seen of an instance.
type InstanceStatus string

// The statuses of an instance.
const (
	// InstanceDraft means that no deployment has succeeded, and none has left the instance half made.
	InstanceDraft            InstanceStatus = "draft"
	InstanceDeploying        InstanceStatus = "deploying"
	InstanceAwaitingApproval InstanceStatus = "awaiting-approval"
	InstanceReady            InstanceStatus = "ready"
	// InstanceFailed means that a run changed the instance's resources and did not finish.
	InstanceFailed     InstanceStatus = "failed"
	InstanceRefreshing InstanceStatus = "refreshing"
	InstanceDestroying InstanceStatus = "destroying"
	InstanceDestroyed  InstanceStatus = "destroyed"
)

// RunStatus is where a run stands.
type RunStatus string

// The statuses of a run.
const (
	RunQueued               RunStatus = "queued"
	RunRunning              RunStatus = "running"
	RunAwaitingConfirmation RunStatus = "awaiting-confirmation"
	RunAwaitingApproval     RunStatus = "awaiting-approval"
	// RunPreviewingConsumers means that the run has been previewed, and waits for the previews of its instance's consumers.
	RunPreviewingConsumers RunStatus = "previewing-consumers"
	RunSucceeded           RunStatus = "succeeded"
	RunFailed              RunStatus = "failed"
	RunCancelled           RunStatus = "cancelled"
	RunRejected            RunStatus = "rejected"
	// RunSuperseded means that another request took the run's place.
	RunSuperseded RunStatus = "superseded"
)

// Active reports whether a run goes on without anyone's help.
func (s RunStatus) Active() bool {
	return s == RunQueued || s == RunRunning || s == RunPreviewingConsumers
}

// Waiting reports whether a run has been previewed, and waits for a person.
func (s RunStatus) Waiting() bool { return s == RunAwaitingConfirmation || s == RunAwaitingApproval }

// RunKind is what a run does.
type RunKind string

// The kinds of run.
const (
	KindDeploy  RunKind = "deploy"
	KindDestroy RunKind = "destroy"
	KindRefresh RunKind = "refresh"
	KindDrift   RunKind = "drift"
	// KindPreview shows what a rollout, or a producer's change, would do to one instance.
	KindPreview RunKind = "preview"
	KindExport  RunKind = "export"
	KindUnlock  RunKind = "unlock"
	// KindRepair carries out decisions about a stack's state, if there are any, and reports what the stack holds.
	KindRepair RunKind = "repair"
)

// ChangesResources reports whether such a run is previewed, and then applied to real resources.
func (k RunKind) ChangesResources() bool { return k == KindDeploy || k == KindDestroy }

// ReadsResources reports whether such a run's steps are the drift that it found.
func (k RunKind) ReadsResources() bool { return k == KindRefresh || k == KindDrift }

// Phase is the part of a run that one runner carries out.
type Phase string

// The phases. Only in PhaseApply may a run change anything.
const (
	PhasePreview Phase = "preview"
	PhaseApply   Phase = "apply"
)

// RolloutStatus is where a rollout stands.
type RolloutStatus string

// The statuses of a rollout.
const (
	RolloutPreviewing RolloutStatus = "previewing"
	// RolloutPreviewed waits to be started.
	RolloutPreviewed RolloutStatus = "previewed"
	RolloutRunning   RolloutStatus = "running"
	RolloutPaused    RolloutStatus = "paused"
	// RolloutStopped means that an instance failed, was rejected, or had a removal that the rollout's preview did not
	// show, or that the version was deprecated.
	RolloutStopped   RolloutStatus = "stopped"
	RolloutFinished  RolloutStatus = "finished"
	RolloutCancelled RolloutStatus = "cancelled"
	// RolloutTried is the final status of a trial: a rollout of a branch, which is only previewed.
	RolloutTried RolloutStatus = "tried"
)

// OpenRollouts are the statuses of a rollout that has not ended.
var OpenRollouts = []RolloutStatus{RolloutPreviewing, RolloutPreviewed, RolloutRunning, RolloutPaused, RolloutStopped}

// Verdict is what a rollout's preview finds for an instance.
type Verdict string

// The verdicts.
const (
	VerdictUnchanged Verdict = "unchanged"
	VerdictUpdates   Verdict = "updates"
	VerdictRemoves   Verdict = "replaces-or-deletes"
	// VerdictDowngrade means that the instance is on a newer version than the rollout's.
	VerdictDowngrade  Verdict = "downgrade"
	VerdictNeedsInput Verdict = "needs-input"
	// VerdictBusy means that the rollout would undo or displace a person's change.
	VerdictBusy  Verdict = "busy"
	VerdictFails Verdict = "fails"
)

// MemberStatus is where an instance stands in a rollout.
type MemberStatus string

// The statuses of an instance in a rollout.
const (
	// MemberPending has not been previewed yet. MemberWaiting has, and waits for its wave.
	MemberPending    MemberStatus = "pending"
	MemberPreviewing MemberStatus = "previewing"
	MemberWaiting    MemberStatus = "waiting"
	MemberDeploying  MemberStatus = "deploying"
	MemberDone       MemberStatus = "done"
	MemberFailed     MemberStatus = "failed"
	MemberRejected   MemberStatus = "rejected"
	MemberSkipped    MemberStatus = "skipped"
)
