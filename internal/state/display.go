package state

import (
	"strings"

	"github.com/pulumi/pulumi/pkg/v3/backend"
	progress "github.com/pulumi/pulumi/pkg/v3/backend/display"
	"github.com/pulumi/pulumi/pkg/v3/engine"
	"github.com/pulumi/pulumi/sdk/v3/go/common/tokens"
)

// progressDisplay shows an update's events with Pulumi's display.
type progressDisplay struct {
	events chan engine.Event
	done   chan bool
	// ended is set by the engine's last event, after which the display reads nothing.
	ended bool
}

func newProgressDisplay(update Update, stack tokens.StackName, permalink string) *progressDisplay {
	s := &progressDisplay{events: make(chan engine.Event), done: make(chan bool)}
	go progress.ShowEvents(strings.ToLower(backend.ActionLabel(update.Kind, update.DryRun)), update.Kind,
		stack, update.Proj.Name, permalink, s.events, s.done, update.Opts.Display, update.DryRun)
	return s
}

// show leaves out the lines of code that the engine quotes with a failure. They can hold a secret,
// and those who read a log may not be allowed to read the program.
func (s *progressDisplay) show(event engine.Event) {
	if payload, is := event.Payload().(engine.DiagEventPayload); is && payload.SourceContext != nil {
		payload.SourceContext = nil
		event = engine.NewEvent(payload)
	}
	if !s.ended {
		s.events <- event
		s.ended = event.Type == engine.CancelEvent
	}
}

// close waits until every event is shown. It must not be called concurrently with show.
func (s *progressDisplay) close() {
	s.show(engine.NewCancelEvent())
	<-s.done
	close(s.events)
}
