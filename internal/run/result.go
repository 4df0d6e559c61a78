package run

import (
	"encoding/json"
	"path"
	"time"
)

// Text that stands in for an output's value.
const (
	SecretText  = "[secret]"
	UnknownText = "[unknown]"
)

// Result is what an operation gives back.
type Result struct {
	// Stack is the stack's name as "project/stack".
	Stack string `json:"stack,omitempty"`
	// Project and Runtime are those of the program.
	Project string `json:"project,omitempty"`
	Runtime string `json:"runtime,omitempty"`
	// Address is a digest of the stack's backend and full name.
	Address string `json:"address,omitempty"`
	// Lineage is a digest of when the stack was first deployed. It is the same for a copy of the state, and under any Address.
	Lineage string `json:"lineage,omitempty"`
	// ProjectBackend is the backend's URL, with any password, if the program's manifest chose it.
	ProjectBackend string `json:"projectBackend,omitempty"`
	// Digest covers the program's files. Unlike Revision, it stays the same when another part of the source changes.
	Digest string `json:"digest,omitempty"`
	// Failure is nil on success.
	Failure *Failure `json:"failure,omitempty"`
	// Undeclared are the given config keys that the program does not declare, and so are likely mistyped.
	Undeclared []string `json:"undeclared,omitempty"`
	// Permalink is the update's page on Pulumi Cloud.
	Permalink string `json:"permalink,omitempty"`
	// Revision is the source revision. For an operation with no source, it is the one that was last deployed.
	Revision string `json:"revision,omitempty"`
	// Changes counts resources by step: "create", "same" and so on.
	Changes map[string]int `json:"changes,omitempty"`
	// Outputs holds SecretText for secrets, unless Options.ShowSecrets was set.
	Outputs map[string]any `json:"outputs,omitempty"`
	// OutputChanges are those that a preview foresees or, with Report.Steps, that an update made.
	OutputChanges []Diff `json:"outputChanges,omitempty"`
	// Unpreviewed are the programs that a preview could not run.
	Unpreviewed []Unpreviewed `json:"unpreviewed,omitempty"`
	// Secrets holds, in clear, each output that has a secret anywhere in it. Report.Secrets asks for them.
	Secrets map[string]any `json:"secrets,omitempty"`
	// Programs maps each remote sub-program's source to its revision.
	Programs map[string]string `json:"programs,omitempty"`
	// Dependencies holds the packages that programs with no lock file were given.
	Dependencies map[string]string `json:"dependencies,omitempty"`
	// Steps are the changes that were planned or, unless this is a preview, made.
	Steps []Step `json:"steps,omitempty"`
	// Resources are those in the state afterwards, parents first, even after a failure.
	// They are nil, not empty, for a preview and if the state was not read.
	Resources []Resource `json:"resources"`
	// Details describes each of Resources, by its URN.
	Details map[string]ResourceDetail `json:"details,omitempty"`
	// Warnings are those of the engine, the providers and advisory policies. Report.Steps asks for them.
	Warnings []Warning `json:"warnings,omitempty"`
	// Plan is Pulumi's update plan, with its secrets in clear.
	Plan json.RawMessage `json:"plan,omitempty"`
	// Files is an ordinary project with its stack file, whose secrets are encrypted.
	Files *Project `json:"files,omitempty"`
	// Kept has the config that later runs start from. Its secrets are as in Outputs.
	Kept map[string]string `json:"kept,omitempty"`
	// Undecided is the result of Repair. It is also set whenever Resources is, and when a missing decision stopped the operation.
	Undecided Undecided `json:"undecided,omitzero"`
	// Stacks answers List.
	Stacks []StackSummary `json:"stacks,omitempty"`
	// Released describes the locks that Unlock removed.
	Released []string `json:"released,omitempty"`
}

// Unpreviewed is a program that a preview could not run, since its source or config is not known until the update.
type Unpreviewed struct {
	Program string `json:"program"`
	Why     string `json:"why"`
	// AtRisk are the URNs of its existing resources, which the update may replace or delete.
	AtRisk []string `json:"atRisk"`
}

// StackSummary is one row of a listing.
type StackSummary struct {
	// Organization is empty on a self-managed backend.
	Organization string     `json:"organization,omitempty"`
	Project      string     `json:"project"`
	Stack        string     `json:"stack"`
	Resources    int        `json:"resources"`
	LastUpdate   *time.Time `json:"lastUpdate"`
	// Source is empty for a stack that only Pulumi's CLI has deployed.
	Source string `json:"source"`
}

// Stage is how far a failed operation came.
type Stage string

// The stages. Before Running, no resource was touched.
const (
	Setup      Stage = "setup"
	Locking    Stage = "locking"
	Previewing Stage = "previewing"
	Running    Stage = "running"
)

// Failure says why an operation failed. Its message holds no known secret.
type Failure struct {
	Stage   Stage  `json:"stage"`
	Message string `json:"message"`
	// BeyondBounds means that the operation was stopped for going beyond its preview.
	BeyondBounds bool `json:"beyondBounds,omitempty"`
	// Excesses say how it went beyond, each in a phrase such as "replace db (type)".
	Excesses []string `json:"excesses,omitempty"`
	// Interrupted means that a step may have been cut short. The next run finds out whether that needs a decision.
	Interrupted bool `json:"interrupted,omitempty"`
	// Refusal is set if a guard stopped the operation, and would stop it again until a person acts.
	Refusal Refusal `json:"refusal,omitempty"`
}

// Refusal names a guard.
type Refusal string

// The refusals.
const (
	RefusedEmpty     Refusal = "empty"
	RefusedRename    Refusal = "rename"
	RefusedUndecided Refusal = "undecided"
)

// Warning is something that did not stop an operation, but that a person should read. It holds no known secret.
type Warning struct {
	Text string `json:"text"`
	// URN is that of the resource which it is about, if any.
	URN string `json:"urn,omitempty"`
	// Policy names the advisory policy that was violated, if any.
	Policy string `json:"policy,omitempty"`
}

// Name is the stack as -s takes it.
func (s StackSummary) Name() string { return path.Join(s.Organization, s.Project, s.Stack) }

// The values of Step.Action.
const (
	ActionCreate  = "create"
	ActionUpdate  = "update"
	ActionReplace = "replace"
	ActionDelete  = "delete"
	ActionImport  = "import"
	// ActionRisk is for a resource of a program that could not be previewed. The update may replace or delete it.
	ActionRisk = "risk"
)

// Step is all that happens to one resource. In a refresh, it is what was found to have happened. Providers and
// components hold no data, so they are never reported as replaced, and only a component whose resources go with it is
// reported as deleted. An update does not report a step that failed.
type Step struct {
	Resource
	Action string `json:"action"`
	Diffs  []Diff `json:"diffs,omitempty"`
	// Unpreviewed marks a sub-program that could not be previewed. Bounds let the update create and change resources there.
	Unpreviewed bool `json:"unpreviewed,omitempty"`
}

// Removes reports whether the step loses what the resource holds, or may.
func (s Step) Removes() bool {
	return s.Action == ActionReplace || s.Action == ActionDelete || s.Action == ActionRisk
}

// RemovingSteps gives the steps that replace or delete.
func RemovingSteps(steps []Step) (removing []Step) {
	for _, step := range steps {
		if step.Removes() {
			removing = append(removing, step)
		}
	}
	return removing
}

// RemovalsOf gives the URNs of the resources that the steps replace or delete.
func RemovalsOf(steps []Step) []string {
	urns := []string{}
	for _, step := range RemovingSteps(steps) {
		urns = append(urns, step.URN)
	}
	return urns
}

// Diff is one changed property. Its values are text for people, shortened if long, and hold no secret.
type Diff struct {
	// Path is such as "tags.owner" or "rules[0]".
	Path string `json:"path"`
	// Old is nil for an added property, and New for a removed one.
	Old *string `json:"old,omitempty"`
	New *string `json:"new,omitempty"`
	// Replaces says that this change forces the replacement.
	Replaces bool `json:"replaces,omitempty"`
}

// Resource is a resource that a program declared. That excludes the root stack, default providers and the resources
// that Stackyard adds.
type Resource struct {
	URN  string `json:"urn"`
	Type string `json:"type"`
	Name string `json:"name"`
	// Parent is the URN of the nearest ancestor that is a Resource, or empty.
	Parent string `json:"parent,omitempty"`
	// ID is empty for a component.
	ID string `json:"id,omitempty"`
}

// ResourceDetail is what the state holds of a Resource. Its secrets are SecretText, and its long values are shortened.
type ResourceDetail struct {
	// Provider is the name of the provider's package. It is empty for a component.
	Provider        string         `json:"provider,omitempty"`
	ProviderVersion string         `json:"providerVersion,omitempty"`
	Inputs          map[string]any `json:"inputs,omitempty"`
	Outputs         map[string]any `json:"outputs,omitempty"`
	Protected       bool           `json:"protected,omitempty"`
}

// Project is a folder that Pulumi's CLI can run. source.Workspace.WriteArchive unpacks it safely.
type Project struct {
	// Archive is a tar.gz of the whole rendered tree.
	Archive []byte `json:"archive"`
	// Dir is the program's folder in it, slash-separated; "." for the top.
	Dir string `json:"dir"`
}
