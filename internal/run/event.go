package run

// EventKind says which fields of an Event are set.
type EventKind string

// The kinds of event.
const (
	// Text is one line of what the CLI would print.
	Text EventKind = "text"
	// Diagnostic is a warning or an error, about a resource if URN is set.
	Diagnostic EventKind = "diagnostic"
	// StepStarted, StepDone and StepFailed follow what is done to one resource.
	StepStarted EventKind = "stepStarted"
	StepDone    EventKind = "stepDone"
	StepFailed  EventKind = "stepFailed"
)

// Event is something that happened during an operation. It holds no secret.
type Event struct {
	Kind EventKind `json:"kind"`
	Text string    `json:"text,omitempty"`
	// Severity is "warning" or "error".
	Severity string `json:"severity,omitempty"`
	URN      string `json:"urn,omitempty"`
	// Step is "create", "update" and so on.
	Step string `json:"step,omitempty"`
	// Planned marks the steps of a preview.
	Planned bool `json:"planned,omitempty"`
}
