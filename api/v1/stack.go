package v1

import (
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// Stack keeps one Pulumi stack deployed from a program.
//
// +kubebuilder:object:root=true
// +kubebuilder:storageversion
// +kubebuilder:subresource:status
// +kubebuilder:resource:categories=pulumi
// +kubebuilder:validation:XValidation:rule="size(self.metadata.name) <= 42",message="a Stack's name has at most 42 characters"
// +kubebuilder:printcolumn:name="Last Update",type=string,JSONPath=`.status.lastUpdate.state`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.status.lastUpdate.lastResyncTime`
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Reconciling",type=string,JSONPath=`.status.conditions[?(@.type=="Reconciling")].reason`
// +kubebuilder:printcolumn:name="Stalled",type=string,JSONPath=`.status.conditions[?(@.type=="Stalled")].reason`
// +kubebuilder:printcolumn:name="Drifted",type=string,JSONPath=`.status.conditions[?(@.type=="Drifted")].status`
// +kubebuilder:printcolumn:name="Permalink",type=string,JSONPath=`.status.lastUpdate.permalink`
// +kubebuilder:printcolumn:name="Stack",type=string,priority=1,JSONPath=`.spec.stack`
// +kubebuilder:printcolumn:name="Last Commit",type=string,priority=1,JSONPath=`.status.lastUpdate.lastAttemptedCommit`
type Stack struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec   StackSpec   `json:"spec,omitempty"`
	Status StackStatus `json:"status,omitempty"`
}

// StackList is a list of Stacks.
//
// +kubebuilder:object:root=true
type StackList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []Stack `json:"items"`
}

// StackSpec says what to deploy, where its state lives and how to run it.
// Every reference names an object in the Stack's own namespace.
type StackSpec struct {
	// Stack is "dev", "org/dev" or "org/project/dev".
	Stack string `json:"stack"`
	// Backend is the URL of the state backend. With only an access token, it is Pulumi Cloud.
	Backend string `json:"backend,omitempty"`
	// SecretsProvider applies when the stack is created. Later runs take it from the state.
	SecretsProvider string `json:"secretsProvider,omitempty"`
	// UseLocalStackOnly fails rather than create a stack that the backend does not have.
	UseLocalStackOnly bool `json:"useLocalStackOnly,omitempty"`
	// Approval holds a change until its plan is approved: Never, the default; Destructive, if it replaces or deletes; or Always.
	// +kubebuilder:validation:Enum=Never;Destructive;Always
	Approval string `json:"approval,omitempty"`
	// Suspend holds back new runs, including a destroy. A run that has begun goes on.
	Suspend bool `json:"suspend,omitempty"`
	// DriftCheck, such as "6h", is how often to compare the real resources with what was deployed. A check changes nothing.
	DriftCheck string `json:"driftCheck,omitempty"`
	// SkipPreview updates without a preview, and so may replace or delete what no preview would have shown.
	SkipPreview bool `json:"skipPreview,omitempty"`
	// AllowUnpreviewed lets an update replace and delete in a sub-program that could not be previewed.
	AllowUnpreviewed bool `json:"allowUnpreviewed,omitempty"`
	// AllowEmpty lets a program that declares no resources delete those that it had.
	AllowEmpty bool `json:"allowEmpty,omitempty"`
	// PendingCreates says what happens after an interrupted create. Stop, the default, stalls the Stack until someone
	// repairs it. Retry assumes that nothing was created, and so may make a duplicate.
	// +kubebuilder:validation:Enum=Stop;Retry
	PendingCreates string `json:"pendingCreates,omitempty"`
	// ServiceAccountName is the runner's identity, by default "default". It needs no permissions.
	ServiceAccountName string `json:"serviceAccountName,omitempty"`

	// EnvRefs are the runner's environment variables.
	EnvRefs map[string]ResourceRef `json:"envRefs,omitempty"`
	// Envs names ConfigMaps whose keys all become variables. Prefer envRefs.
	Envs []string `json:"envs,omitempty"`
	// EnvSecrets names Secrets whose keys all become variables. Prefer envRefs.
	EnvSecrets []string `json:"envSecrets,omitempty"`
	// AccessTokenSecret names a Secret whose accessToken becomes PULUMI_ACCESS_TOKEN. Prefer envRefs.
	AccessTokenSecret string `json:"accessTokenSecret,omitempty"`

	// Config overrides the program's stack file. A key with no colon belongs to the project.
	// +kubebuilder:validation:Schemaless
	// +kubebuilder:validation:Type=object
	// +kubebuilder:pruning:PreserveUnknownFields
	Config map[string]apiextensionsv1.JSON `json:"config,omitempty"`
	// ConfigRef is config from ConfigMaps.
	ConfigRef map[string]ConfigMapRef `json:"configRef,omitempty"`
	// SecretsRef is secret config.
	SecretsRef map[string]ResourceRef `json:"secretsRef,omitempty"`
	// Secrets is secret config, written in plain text. Prefer secretsRef.
	Secrets map[string]string `json:"secrets,omitempty"`
	// Environment lists ESC environments to import.
	Environment []string `json:"environment,omitempty"`

	// ConfigMapSource takes the program from a ConfigMap. It excludes every other source.
	ConfigMapSource *ConfigMapSource `json:"configMapSource,omitempty"`
	GitSource       `json:",inline"`
	// FluxSource takes the program from a Flux artifact, unless a git field is set.
	FluxSource *FluxSource `json:"fluxSource,omitempty"`
	// ProgramRef takes the program from a Program, unless git or Flux is set.
	ProgramRef *ProgramReference `json:"programRef,omitempty"`

	// Targets limits an up or a preview to these URNs.
	Targets []string `json:"targets,omitempty"`
	// TargetDependents adds what depends on the targets.
	TargetDependents bool `json:"targetDependents,omitempty"`
	// Refresh reads the resources' real state as part of each up or preview.
	Refresh bool `json:"refresh,omitempty"`
	// Preview previews the program and deploys nothing.
	Preview bool `json:"preview,omitempty"`
	// DestroyOnFinalize destroys the stack's resources when the Stack is deleted, if it deployed them and no other Stack has taken over.
	DestroyOnFinalize bool `json:"destroyOnFinalize,omitempty"`
	// RunProgram runs the program during a destroy.
	RunProgram bool `json:"runProgram,omitempty"`
	// Prerequisites are Stacks that must succeed before this one runs, and are destroyed after it.
	Prerequisites []Prerequisite `json:"prerequisites,omitempty"`

	// ContinueResyncOnCommitMatch runs again at every resync period, though nothing has changed.
	ContinueResyncOnCommitMatch bool `json:"continueResyncOnCommitMatch,omitempty"`
	// ResyncFrequencySeconds is the period of resyncs and of branch polls. Its default and floor are 60.
	ResyncFrequencySeconds int64 `json:"resyncFrequencySeconds,omitempty"`
	// RetryMaxBackoffDurationSeconds caps the wait before a retry. The default is 86400.
	RetryMaxBackoffDurationSeconds int64 `json:"retryMaxBackoffDurationSeconds,omitempty"`
	// MaxUpdateFailures is how many retries may fail before the Stack stalls. The default is 3.
	// +kubebuilder:validation:Minimum=1
	MaxUpdateFailures int64 `json:"maxUpdateFailures,omitempty"`

	// WorkspaceReclaimPolicy set to Retain keeps the finished pod of a successful run, for its log.
	// +kubebuilder:validation:Enum=Retain;Delete
	WorkspaceReclaimPolicy string `json:"workspaceReclaimPolicy,omitempty"`
	// WorkspaceTemplate configures the runner's pod: spec.image, env, resources, podTemplate and more.
	// +kubebuilder:pruning:PreserveUnknownFields
	WorkspaceTemplate *runtime.RawExtension `json:"workspaceTemplate,omitempty"`
	// UpdateTemplate adjusts each operation: spec.parallel, message, ttlAfterCompleted and more.
	// +kubebuilder:pruning:PreserveUnknownFields
	UpdateTemplate *runtime.RawExtension `json:"updateTemplate,omitempty"`

	// ExpectNoRefreshChanges has no effect.
	ExpectNoRefreshChanges bool `json:"expectNoRefreshChanges,omitempty"`
	// RetryOnUpdateConflict has no effect: a locked stack is retried like any failure.
	RetryOnUpdateConflict bool `json:"retryOnUpdateConflict,omitempty"`
}

// The values of WorkspaceReclaimPolicy.
const (
	ReclaimRetain = "Retain"
	ReclaimDelete = "Delete"
)

// Prerequisite names a Stack that must succeed first.
type Prerequisite struct {
	Name        string       `json:"name"`
	Requirement *Requirement `json:"requirement,omitempty"`
}

// Requirement asks more of a prerequisite than success.
type Requirement struct {
	// SucceededWithinDuration, such as "10m", reruns a prerequisite whose success is older.
	SucceededWithinDuration string `json:"succeededWithinDuration,omitempty"`
}

// ConfigMapRef selects a config value.
type ConfigMapRef struct {
	Name string `json:"name"`
	Key  string `json:"key"`
	// JSON parses the value, so that it can be a list or a map.
	JSON bool `json:"json,omitempty"`
}

// The types of ResourceRef. Env and FS would read from the operator's own pod, and are refused.
const (
	RefSecret  = "Secret"
	RefLiteral = "Literal"
	RefEnv     = "Env"
	RefFS      = "FS"
)

// ResourceRef is a value, or where to find one.
type ResourceRef struct {
	// Type is Secret or Literal, and says which member is set.
	Type    string          `json:"type"`
	Secret  *SecretSelector `json:"secret,omitempty"`
	Literal *LiteralRef     `json:"literal,omitempty"`
	// Env is refused.
	Env *EnvSelector `json:"env,omitempty"`
	// FileSystem is refused.
	FileSystem *FSSelector `json:"filesystem,omitempty"`
}

// SecretSelector selects a key of a Secret.
type SecretSelector struct {
	Name string `json:"name"`
	Key  string `json:"key"`
	// Namespace can only be the Stack's own.
	Namespace string `json:"namespace,omitempty"`
}

// LiteralRef is a value given in place.
type LiteralRef struct {
	Value string `json:"value"`
}

// EnvSelector names an environment variable.
type EnvSelector struct {
	Name string `json:"name"`
}

// FSSelector names a file.
type FSSelector struct {
	Path string `json:"path"`
}
