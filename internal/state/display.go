package state

import (
	"strings"
	"sync"

	"github.com/pulumi/pulumi/pkg/v3/backend"
	progress "github.com/pulumi/pulumi/pkg/v3/backend/display"
	"github.com/pulumi/pulumi/pkg/v3/engine"
	pkgresource "github.com/pulumi/pulumi/pkg/v3/resource"
	"github.com/pulumi/pulumi/pkg/v3/resource/deploy"
	"github.com/pulumi/pulumi/sdk/v3/go/common/diag"
	"github.com/pulumi/pulumi/sdk/v3/go/common/diag/colors"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/common/tokens"
	"github.com/pulumi/pulumi/sdk/v3/go/property"

	"github.com/stackyard-dev/stackyard/internal/activity"
	"github.com/stackyard-dev/stackyard/internal/secrecy"
)

// progressDisplay shows an update's events with Pulumi's display.
type progressDisplay struct {
	events chan engine.Event
	done   chan bool

	mu sync.Mutex
	// ended is set by the engine's last event, after which the display reads nothing.
	ended bool
}

func newProgressDisplay(update Update, stack tokens.StackName, permalink string) *progressDisplay {
	s := &progressDisplay{events: make(chan engine.Event), done: make(chan bool)}
	go progress.ShowEvents(strings.ToLower(backend.ActionLabel(update.Kind, update.DryRun)), update.Kind,
		stack, update.Proj.Name, permalink, s.events, s.done, update.Opts.Display, update.DryRun)
	if options := update.Opts.Display; options.Type == progress.DisplayProgress && !options.SuppressProgress {
		// Only a display that redraws its rows has a line to take back.
		activity.Divert(func(line string) bool { return (line != "" || options.IsInteractive) && s.showActivity(line) })
	}
	return s
}

// showActivity puts a line in the stack's own row, since printing it would break up the display.
// The reset code keeps an empty line from being ignored.
func (s *progressDisplay) showActivity(line string) bool {
	return s.show(engine.NewEvent(engine.DiagEventPayload{
		Message: secrecy.Mask(line) + colors.Reset, Severity: diag.Info, Color: colors.Raw, Ephemeral: true,
	}))
}

// show leaves out the lines of code that the engine quotes with a failure. They can hold a secret,
// and those who read a log may not be allowed to read the program.
// It reports false once the display has ended.
func (s *progressDisplay) show(event engine.Event) bool {
	if payload, is := event.Payload().(engine.DiagEventPayload); is && payload.SourceContext != nil {
		payload.SourceContext = nil
		event = engine.NewEvent(payload)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ended {
		return false
	}
	s.events <- WithoutUnchanged(event)
	s.ended = event.Type == engine.CancelEvent
	return true
}

// close waits until every event is shown.
func (s *progressDisplay) close() {
	s.show(engine.NewCancelEvent())
	<-s.done
	close(s.events)
}

// WithoutUnchanged drops the properties from the event of a step that no display shows. An event holds masked copies of
// them, and a display keeps every event, which would come to several times the size of the state.
func WithoutUnchanged(event engine.Event) engine.Event {
	switch payload := event.Payload().(type) {
	case engine.ResourcePreEventPayload:
		if isHidden(payload.Metadata) {
			payload.Metadata = withoutProperties(payload.Metadata)
			return engine.NewEvent(payload)
		}
	case engine.ResourceOutputsEventPayload:
		if isHidden(payload.Metadata) {
			payload.Metadata = withoutProperties(payload.Metadata)
			return engine.NewEvent(payload)
		}
	}
	return event
}

func isHidden(step engine.StepEventMetadata) bool {
	return step.Op == deploy.OpSame && step.Type != resource.RootStackType && step.Old != nil && step.New != nil && step.Old.Protect == step.New.Protect
}

func withoutProperties(step engine.StepEventMetadata) engine.StepEventMetadata {
	for _, side := range []**engine.StepEventStateMetadata{&step.Old, &step.New, &step.Res} {
		if *side != nil {
			bare := **side
			bare.Inputs, bare.Outputs, bare.State = property.Map{}, property.Map{}, &pkgresource.State{URN: bare.URN, Type: bare.Type}
			*side = &bare
		}
	}
	return step
}
