// Package run holds the plain values that pass between a way in and the engine.
package run

import "encoding/json"

// Operation is what a Spec asks for.
type Operation string

// The operations. Outputs, Kept, Unlock and List work on state alone.
const (
	Up      Operation = "up"
	Preview Operation = "preview"
	Refresh Operation = "refresh"
	Destroy Operation = "destroy"
	Outputs Operation = "outputs"
	Kept    Operation = "kept"
	Unlock  Operation = "unlock"
	List    Operation = "list"
	// Export gives the program as an ordinary project, with a stack file for the Spec's config. It changes nothing.
	Export Operation = "export"
)

// Spec says everything about one operation.
type Spec struct {
	Operation Operation `json:"operation"`
	// Source is the program. Up, Preview, Export and Options.RunProgram need one.
	Source *Source `json:"source,omitempty"`
	// Project overrides the program's own name.
	Project string `json:"project,omitempty"`
	// DefaultProject names a program that has no name of its own.
	DefaultProject string `json:"defaultProject,omitempty"`
	// Stack is "stack", "project/stack" or "organization/project/stack".
	Stack string `json:"stack,omitempty"`
	// Backend is a URL. When empty, Pulumi's settings and then the home folder decide.
	Backend string `json:"backend,omitempty"`
	// SecretsProvider applies only when the stack is created.
	SecretsProvider string `json:"secretsProvider,omitempty"`

	// Config and the values of ConfigFile are kept with the stack until Unset names them.
	Config     map[string]Value `json:"config,omitempty"`
	ConfigFile string           `json:"configFile,omitempty"`
	Unset      []string         `json:"unset,omitempty"`
	// Environments are ESC environments to import, after those of the stack file.
	Environments []string `json:"environments,omitempty"`

	// Programs pins remote sub-programs, as Result.Programs gives them.
	Programs map[string]string `json:"programs,omitempty"`
	// Dependencies pins the packages of programs that have no lock file, as Result.Dependencies gives them.
	Dependencies map[string]string `json:"dependencies,omitempty"`
	// Bounds, if set, stops the operation before a step that goes beyond what was agreed.
	Bounds  *Bounds `json:"bounds,omitempty"`
	Options Options `json:"options,omitzero"`
	// Server is nil for a person's own run.
	Server *Server `json:"server,omitempty"`
}

// Bounds is the most that an update or a destroy may do. Unless there is no plan and nothing to lose, the operation
// is first previewed against them, with no step events, so that it is refused whole. Each step is then checked again.
type Bounds struct {
	// Removals are the URNs of the only resources that may be replaced or deleted.
	Removals []string `json:"removals"`
	// Plan, if set, is a preview's Result.Plan. Nothing else may be created or changed either.
	Plan json.RawMessage `json:"plan,omitempty"`
}

// Server marks a run on a disk that will not outlive it, for a server that holds the stack's inputs.
// Such a run never falls back to the home folder for state or a key, starts from no kept config,
// leaves ownership to the server, and reads a stack of two parts as "organization/stack".
type Server struct {
	// LockName names this run's lock, so that the server can trace it.
	LockName string `json:"lockName,omitempty"`
	// DeadLocks are the LockNames of runs that are known to have ended. Their locks are released.
	DeadLocks []string `json:"deadLocks,omitempty"`
	// MustExist fails rather than create the stack.
	MustExist bool `json:"mustExist,omitempty"`
	// DeployedProject is the project whose stack an earlier run deployed here. It is not created a second time.
	DeployedProject string `json:"deployedProject,omitempty"`
	// MayBeAbsent lets a destroy succeed when there is no such stack.
	MayBeAbsent bool `json:"mayBeAbsent,omitempty"`
	// RemoveStack deletes the emptied stack after a destroy.
	RemoveStack bool `json:"removeStack,omitempty"`
	// SkipInstall takes the program's dependencies as they are.
	SkipInstall bool `json:"skipInstall,omitempty"`
	// IgnoreSourceSettings keeps the source's own backend and stack file from having any say.
	IgnoreSourceSettings bool `json:"ignoreSourceSettings,omitempty"`
	// Describe fills in Result.Steps and Result.Resources.
	Describe bool `json:"describe,omitempty"`
	// MakePlan makes a preview fill in Result.Plan. The preview of a destroy gives none, as Removals say all.
	MakePlan bool `json:"makePlan,omitempty"`
	// GiveProject makes a successful update fill in Result.Files, as Export does.
	GiveProject bool `json:"giveProject,omitempty"`
}

// Source is a reference to a program.
type Source struct {
	Ref string `json:"ref"`
	// Revision pins Ref. When empty, Ref is resolved once.
	Revision string `json:"revision,omitempty"`
	// Optional marks a guess, such as the working directory, to be dropped
	// unless it is the program of the stack that the Spec names.
	Optional bool `json:"optional,omitempty"`
}

// Value is one config value, exactly as it was typed.
type Value struct {
	Text   string `json:"text"`
	Secret bool   `json:"secret,omitempty"`
	// Object says that Text is a JSON list or map.
	Object bool `json:"object,omitempty"`
}

// Options adjust an operation. Those that Pulumi has mean the same here.
type Options struct {
	Message           string       `json:"message,omitempty"`
	Targets           []string     `json:"targets,omitempty"`
	TargetDependents  bool         `json:"targetDependents,omitempty"`
	Excludes          []string     `json:"excludes,omitempty"`
	ExcludeDependents bool         `json:"excludeDependents,omitempty"`
	Replace           []string     `json:"replace,omitempty"`
	Parallel          int32        `json:"parallel,omitempty"`
	ExpectNoChanges   bool         `json:"expectNoChanges,omitempty"`
	ContinueOnError   bool         `json:"continueOnError,omitempty"`
	RunProgram        bool         `json:"runProgram,omitempty"`
	PolicyPacks       []PolicyPack `json:"policyPacks,omitempty"`
	SkipPreview       bool         `json:"skipPreview,omitempty"`
	PreviewOnly       bool         `json:"previewOnly,omitempty"`
	ShowSecrets       bool         `json:"showSecrets,omitempty"`
	// Refresh is nil to follow the project's own options.
	Refresh *bool `json:"refresh,omitempty"`
	// Approved carries out the previewed changes without asking.
	Approved bool `json:"approved,omitempty"`
	// ClearPendingCreates makes a refresh forget the creations that an earlier run left unfinished.
	ClearPendingCreates bool `json:"clearPendingCreates,omitempty"`
	// ForgetJournals makes a refresh that succeeds delete the journals that were set aside.
	ForgetJournals bool `json:"forgetJournals,omitempty"`
	// RemoveStack is Server.RemoveStack for the command line.
	RemoveStack bool `json:"removeStack,omitempty"`
	// TakeOver lets this source take a stack that another source deployed.
	TakeOver bool `json:"takeOver,omitempty"`
}

// PolicyPack is a local policy pack and its optional config file.
type PolicyPack struct {
	Path   string `json:"path"`
	Config string `json:"config,omitempty"`
}
