package run

// EventKind says which fields of an Event are set.
type EventKind string

// The kinds of event.
const (
	// Text is one line of what the CLI would print.
	Text EventKind = "text"
	// Diagnostic is a warning or an error, about a resource if URN is set.
	Diagnostic EventKind = "diagnostic"
	// Activity names in Text a task that has been running for some seconds. It holds until the next Activity event, whose
	// Text is empty if no such task remains.
	Activity EventKind = "activity"
	// StepStarted, StepDone and StepFailed follow what is done to one resource.
	StepStarted EventKind = "stepStarted"
	StepDone    EventKind = "stepDone"
	StepFailed  EventKind = "stepFailed"
)

// Event is something that happened during an operation. It holds no secret.
//
// With Report.Steps, step events make a progress list, in which a URN's latest event gives its status. They are sent
// only for resources that will be in Result.Steps or that failed. Step is then a value of Step.Action, or "refresh" or
// "read" if such a step failed. A replacement may start and finish twice, for the new resource and for the old.
// Components, and the changes that a refresh finds, get only StepDone.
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
