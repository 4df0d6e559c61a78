// Package run holds the plain values that pass between the engine and its callers: the CLI, the operator and the portal.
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
	// Repair carries out Spec.Repairs, and then says what still needs a decision. With Report.Steps it lists the stack's
	// resources, as an update does. It releases the locks of Lock.Dead even with no repairs.
	Repair Operation = "repair"
	// Export gives the program as an ordinary project, with a stack file for the Spec's config. It changes nothing.
	Export Operation = "export"
)

// Spec says everything about one operation.
type Spec struct {
	Operation Operation `json:"operation"`
	// Source is the program. Up, Preview, Export and Options.RunProgram need one.
	Source *Source `json:"source,omitempty"`
	// Include names what an export holds besides the program's folder, its sub-programs, and what its manifests
	// depend on. Each is a slash-separated path or glob, relative to the program's folder.
	Include []string `json:"include,omitempty"`
	// Project overrides the program's own name.
	Project string `json:"project,omitempty"`
	// DefaultProject names a program that has no name of its own.
	DefaultProject string `json:"defaultProject,omitempty"`
	// Stack is "stack", "project/stack" or "organization/project/stack".
	Stack string `json:"stack,omitempty"`
	// OrganizationFirst reads a Stack of two parts as "organization/stack", as Pulumi does.
	OrganizationFirst bool `json:"organizationFirst,omitempty"`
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
	// Bounds is what an earlier preview agreed to. Without it, an operation removes only what its own preview showed.
	Bounds  *Bounds `json:"bounds,omitempty"`
	Repairs Repairs `json:"repairs,omitzero"`
	Options Options `json:"options,omitzero"`

	// Volumes says what is mounted at each path, so that Result.Address can tell two file:// backends of one path apart.
	Volumes map[string]string `json:"volumes,omitempty"`

	Lock      Lock      `json:"lock,omitzero"`
	Existence Existence `json:"existence,omitzero"`
	Isolation Isolation `json:"isolation,omitzero"`
	Report    Report    `json:"report,omitzero"`
}

// Lock lets a server trace the locks of its runs, and release those that dead runs left.
type Lock struct {
	Name string `json:"name,omitempty"`
	// Dead are the Names of runs that are known to have ended.
	Dead []string `json:"dead,omitempty"`
}

// Existence is what the caller knows of whether the stack exists.
type Existence struct {
	// Required fails rather than create the stack.
	Required bool `json:"required,omitempty"`
	// DeployedProject is the project whose stack an earlier run deployed. If that stack is not found, the run fails rather
	// than create it again, under that project's name or another.
	DeployedProject string `json:"deployedProject,omitempty"`
	// Address is an earlier Result.Address. With Report.Address, the run refuses a stack that has a different address.
	Address string `json:"address,omitempty"`
	// Create makes the stack even if there are signs that it already exists elsewhere, or has been lost.
	Create bool `json:"create,omitempty"`
	// MayBeAbsent lets a destroy, or a repair with no decisions, succeed when there is no such stack.
	MayBeAbsent bool `json:"mayBeAbsent,omitempty"`
}

// Isolation turns off settings and storage that a run would otherwise take from its machine, its source or earlier runs.
type Isolation struct {
	// NoHome never falls back to the home folder for state or a key, as on a disk that will not outlive the run.
	NoHome bool `json:"noHome,omitempty"`
	// NoKeptConfig runs the program on the Spec's config, without the values that earlier runs kept.
	NoKeptConfig bool `json:"noKeptConfig,omitempty"`
	// NoSourceSettings ignores the backend and the stack file that the source has.
	NoSourceSettings bool `json:"noSourceSettings,omitempty"`
	// DisposableFolder says that a folder source is a copy that is thrown away after the run. No stack file or state is
	// written there, a new stack does not adopt its stack file's passphrase, and its dependencies are pinned as a fetched
	// source's are.
	DisposableFolder bool `json:"disposableFolder,omitempty"`
}

// Report asks for the parts of a Result that cost time, or hold secrets.
type Report struct {
	// Steps fills in Result.Steps, Resources, Details and Warnings, and makes step events a progress list.
	Steps bool `json:"steps,omitempty"`
	// Plan makes a preview fill in Result.Plan. The preview of a destroy gives no plan, since Bounds.Removals describes it fully.
	Plan bool `json:"plan,omitempty"`
	// Files makes a successful update fill in Result.Files, as Export does.
	Files bool `json:"files,omitempty"`
	// Address fills in Result.Address, Lineage and ProjectBackend, and Digest fills in Result.Digest.
	Address bool `json:"address,omitempty"`
	Digest  bool `json:"digest,omitempty"`
	// Secrets fills in Result.Secrets.
	Secrets bool `json:"secrets,omitempty"`
}

// Bounds is the most that an update or a destroy may do. The operation is first previewed against the bounds, with no
// step events, so that it is refused before any step. That preview is skipped if there is no plan and nothing to lose.
// Each step is checked again as it is taken.
type Bounds struct {
	// Removals are the URNs of the only resources that may be replaced or deleted.
	Removals []string `json:"removals"`
	// Plan, if set, is a preview's Result.Plan. Nothing else may be created or changed either.
	Plan json.RawMessage `json:"plan,omitempty"`
}

// Source is a reference to a program.
type Source struct {
	Ref string `json:"ref"`
	// Revision pins Ref. When empty, Ref is resolved once.
	Revision string `json:"revision,omitempty"`
	// Root is the top of the tree that a folder was fetched with, where its sub-programs may be.
	Root string `json:"root,omitempty"`
	// Optional marks a source that was guessed, such as the working directory. It is ignored unless it is the program of
	// the stack that the Spec names.
	Optional bool `json:"optional,omitempty"`
}

// Value is one config value, exactly as it was typed.
type Value struct {
	Text   string `json:"text"`
	Secret bool   `json:"secret,omitempty"`
	// Object says that Text is a JSON list or map.
	Object bool `json:"object,omitempty"`
	// Unknown is for a preview of a value that is yet to be made. It has no Text.
	Unknown bool `json:"unknown,omitempty"`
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
	// Imports maps a resource's name or URN to the ID that it exists under. An update imports it in place of
	// creating it, unless the state has it already. It is an error if the program would then replace it.
	Imports map[string]string `json:"imports,omitempty"`
	// Approved carries out the previewed changes without asking.
	Approved bool `json:"approved,omitempty"`
	// AllowUnpreviewed lets an update replace and delete in the sub-programs that its preview could not run.
	AllowUnpreviewed bool `json:"allowUnpreviewed,omitempty"`
	// AllowEmpty lets a program that declares no resources delete those that it had.
	AllowEmpty bool `json:"allowEmpty,omitempty"`
	// ClearPendingCreates assumes that an earlier run's interrupted creates made no resources.
	ClearPendingCreates bool `json:"clearPendingCreates,omitempty"`
	// ForgetJournals makes a refresh that succeeds delete the journals that were set aside.
	ForgetJournals bool `json:"forgetJournals,omitempty"`
	// RemoveStack deletes the emptied stack after a destroy.
	RemoveStack bool `json:"removeStack,omitempty"`
	// TakeOver lets this source take a stack that another source deployed.
	TakeOver bool `json:"takeOver,omitempty"`
	// SkipInstall takes the program's dependencies as they are.
	SkipInstall bool `json:"skipInstall,omitempty"`
	// Unattended says that whoever reads the messages has no command line. Messages then advise no flag and name no other
	// stack, and an operation that needs no program goes on if the program is broken.
	Unattended bool `json:"unattended,omitempty"`
}

// PolicyPack is a local policy pack and its optional config file.
type PolicyPack struct {
	Path   string `json:"path"`
	Config string `json:"config,omitempty"`
}
