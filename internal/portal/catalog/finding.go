package catalog

import (
	"errors"
	"fmt"
	"strings"
)

// Severity says whether a Finding must be put right.
type Severity string

// The severities.
const (
	Error   Severity = "error"
	Warning Severity = "warning"
)

// Finding is one fault of a catalog file, or of a template that it publishes.
type Finding struct {
	Severity Severity `json:"severity"`
	File     string   `json:"file"`
	// Line is 0 for a fault of the whole file.
	Line int `json:"line,omitempty"`
	// Template is set for what was found by reading a template.
	Template string `json:"template,omitempty"`
	Message  string `json:"message"`
}

// String formats the finding as a compiler would.
func (f Finding) String() string {
	return fmt.Sprintf("%s: %s: %s", f.place(), f.Severity, f.subject())
}

func (f Finding) place() string {
	if f.Line == 0 {
		return f.File
	}
	return fmt.Sprintf("%s:%d", f.File, f.Line)
}

func (f Finding) subject() string {
	if f.Template == "" {
		return f.Message
	}
	return fmt.Sprintf("template %s: %s", f.Template, f.Message)
}

// joinErrors joins the errors among findings, a line each. It is nil if there are none.
func joinErrors(findings []Finding) error {
	var lines []string
	for _, f := range findings {
		if f.Severity == Error {
			lines = append(lines, f.place()+": "+f.subject())
		}
	}
	if len(lines) == 0 {
		return nil
	}
	if more := len(lines) - maxListed; more > 0 {
		lines = append(lines[:maxListed], fmt.Sprintf("and %d more, which `stackyard template check` lists", more))
	}
	return errors.New(strings.Join(lines, "\n"))
}
