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

// What a result's warnings are cut to. The log has them all.
const (
	mostWarnings     = 100
	mostWarningBytes = 2000
)

// warnings are those of one operation, each once. They are safe for concurrent use.
type warnings struct {
	mu   sync.Mutex
	kept []run.Warning
}

// add gives the warning that was kept, if any. The one after the last that fits says that there are more.
func (w *warnings) add(warning run.Warning) (run.Warning, bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if len(w.kept) > mostWarnings || slices.Contains(w.kept, warning) {
		return warning, false
	}
	if len(w.kept) == mostWarnings {
		warning = run.Warning{Text: "There are more warnings, which only the log has."}
	}
	w.kept = append(w.kept, warning)
	return warning, true
}

// all masks again, since a secret may have become known after the warning that holds it.
func (w *warnings) all() (masked []run.Warning) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, warning := range w.kept {
		warning.Text, warning.URN = secrecy.Mask(warning.Text), secrecy.Mask(warning.URN)
		masked = append(masked, warning)
	}
	return masked
}

// pluginOnPath matches what Pulumi says on every run of a machine that is set up that way. It is not about the stack.
var pluginOnPath = regexp.MustCompile(`^using pulumi-\S+ from \$PATH at `)

// noteWarning keeps a warning that the display has shown, and passes it on as an event.
func (s *session) noteWarning(about resource.URN, policy, text string) {
	text = strings.TrimSpace(colors.Never.Colorize(text))
	if text == "" || pluginOnPath.MatchString(text) {
		return
	}
	warning := run.Warning{Text: shorten(s.forReader(text), mostWarningBytes), Policy: policy}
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
