package run

import (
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
	// Failure is nil on success.
	Failure *Failure `json:"failure,omitempty"`
	// Permalink is the update's page on Pulumi Cloud.
	Permalink string `json:"permalink,omitempty"`
	// Revision is that of the source, or of the last deployment when there was no source.
	Revision string `json:"revision,omitempty"`
	// Changes counts resources by step: "create", "same" and so on.
	Changes map[string]int `json:"changes,omitempty"`
	// Outputs holds SecretText for secrets, unless Options.ShowSecrets was set.
	Outputs map[string]any `json:"outputs,omitempty"`
	// Secrets holds, in clear, each output that has a secret anywhere in it. Only a Server run gets them.
	Secrets map[string]any `json:"secrets,omitempty"`
	// Programs maps each remote sub-program's source to its revision.
	Programs map[string]string `json:"programs,omitempty"`
	// Stacks answers List.
	Stacks []StackSummary `json:"stacks,omitempty"`
	// Released describes the locks that Unlock removed.
	Released []string `json:"released,omitempty"`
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
	Setup   Stage = "setup"
	Locking Stage = "locking"
	Running Stage = "running"
)

// Failure says why an operation failed. Its message holds no known secret.
type Failure struct {
	Stage   Stage  `json:"stage"`
	Message string `json:"message"`
}

// Name is the stack as -s takes it.
func (s StackSummary) Name() string { return path.Join(s.Organization, s.Project, s.Stack) }
