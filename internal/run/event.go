package run

// EventKind says which fields of an Event are set.
type EventKind string

// The kinds of event.
const (
	// Text is one line of what the CLI would print.
	Text EventKind = "text"
	// Diagnostic is a warning or an error, about a resource if URN is set.
	Diagnostic EventKind = "diagnostic"
	// Activity says in Text what the run has been busy with for some seconds, until the next such event. An empty one says that it no longer is.
	Activity EventKind = "activity"
	// StepStarted, StepDone and StepFailed follow what is done to one resource.
	StepStarted EventKind = "stepStarted"
	StepDone    EventKind = "stepDone"
	StepFailed  EventKind = "stepFailed"
)

// Event is something that happened during an operation. It holds no secret.
//
// With Report.Steps, step events make a progress list, in which the last event of each URN stands. They are
// only of the resources that Result.Steps will have or that failed, and Step is one of Step.Action's values, or
// "refresh" or "read" for one of those that failed. A replacement may start and be done twice, once for each
// copy. A component, and what a refresh finds, has only StepDone.
type Event struct {
	Kind EventKind `json:"kind"`
	Text string    `json:"text,omitempty"`
	// Severity is "warning" or "error".
	Severity string `json:"severity,omitempty"`
	URN      string `json:"urn,omitempty"`
	// Type and Name are the resource's, in the step events of Report.Steps.
	Type string `json:"type,omitempty"`
	Name string `json:"name,omitempty"`
	// Step is "create", "update" and so on.
	Step string `json:"step,omitempty"`
	// Planned marks the steps of a preview.
	Planned bool `json:"planned,omitempty"`
}
