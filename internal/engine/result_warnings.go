package engine

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/pulumi/pulumi/sdk/v3/go/common/diag"
	"github.com/pulumi/pulumi/sdk/v3/go/common/diag/colors"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"

	"github.com/stackyard-dev/stackyard/internal/run"
	"github.com/stackyard-dev/stackyard/internal/secrecy"
)

// Limits on the warnings in a result. The log has them all.
const (
	mostWarnings     = 100
	mostWarningBytes = 2000
)

// warnings are those of one operation, each once. They are safe for concurrent use.
type warnings struct {
	mu   sync.Mutex
	list []run.Warning
}

// add returns the warning as it was added, or false for a duplicate or one past the limit. The first past the limit
// becomes a note that there are more.
func (w *warnings) add(warning run.Warning) (run.Warning, bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if len(w.list) > mostWarnings || slices.Contains(w.list, warning) {
		return warning, false
	}
	if len(w.list) == mostWarnings {
		warning = run.Warning{Text: "There are more warnings, which only the log has."}
	}
	w.list = append(w.list, warning)
	return warning, true
}

// all returns the warnings, masked again since a secret may have become known after the warning that holds it.
func (w *warnings) all() (masked []run.Warning) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, warning := range w.list {
		warning.Text, warning.URN = secrecy.Mask(warning.Text), secrecy.Mask(warning.URN)
		masked = append(masked, warning)
	}
	return masked
}

// pluginOnPath matches a warning that Pulumi repeats on every run with a plugin on PATH. It is not about the stack.
var pluginOnPath = regexp.MustCompile(`^using pulumi-\S+ from \$PATH at `)

// noteWarning keeps a warning that the display has shown, and passes it on as an event.
func (s *session) noteWarning(about resource.URN, policy, text string) {
	text = strings.TrimSpace(colors.Never.Colorize(text))
	if text == "" || pluginOnPath.MatchString(text) {
		return
	}
	warning := run.Warning{Text: shorten(s.rewordAndMask(text), mostWarningBytes), Policy: policy}
	if isDeclared(about) {
		warning.URN = secrecy.Mask(string(about))
	}
	warning, isNew := s.warnings.add(warning)
	if !isNew || s.console.Events == nil {
		return
	}
	event := run.Event{Kind: run.Diagnostic, Severity: string(diag.Warning), URN: warning.URN, Text: warning.Text}
	if warning.Policy != "" {
		event.Text = warning.Policy + ": " + event.Text
	}
	s.console.Events(event)
}

// warningSink notes the warnings that come from outside a run of the engine: our own, a backend's and an installer's.
type warningSink struct {
	diag.Sink
	session *session
}

func (w warningSink) Warningf(warning *diag.Diag, args ...any) {
	w.Sink.Warningf(warning, args...)
	text := warning.Message
	if !warning.Raw {
		text = fmt.Sprintf(text, args...)
	}
	w.session.noteWarning(warning.URN, "", text)
}

func (w warningSink) Logf(severity diag.Severity, message *diag.Diag, args ...any) {
	if severity == diag.Warning {
		w.Warningf(message, args...)
	} else {
		w.Sink.Logf(severity, message, args...)
	}
}
