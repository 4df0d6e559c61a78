package engine

import (
	"cmp"
	"errors"
	"regexp"
	"strings"

	"github.com/pulumi/pulumi/pkg/v3/backend/backenderr"
	"github.com/pulumi/pulumi/pkg/v3/engine"
	"github.com/pulumi/pulumi/sdk/v3/go/common/diag"
	"github.com/pulumi/pulumi/sdk/v3/go/common/diag/colors"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"

	"github.com/stackyard-dev/stackyard/internal/activity"
	"github.com/stackyard-dev/stackyard/internal/run"
	"github.com/stackyard-dev/stackyard/internal/secrecy"
	"github.com/stackyard-dev/stackyard/internal/state"
)

// observe passes an event of Pulumi's on as one of ours, and keeps what the result needs of it.
func (s *session) observe(event engine.Event, pass passOptions, steps *describer) {
	step := func(kind run.EventKind, metadata engine.StepEventMetadata) run.Event {
		if pass.hidden {
			return run.Event{}
		}
		if steps == nil {
			return run.Event{Kind: kind, URN: secrecy.Mask(string(metadata.URN)), Step: string(metadata.Op), Planned: pass.dryRun}
		}
		if event.Internal() {
			return run.Event{}
		}
		if described, shown := steps.observe(kind, metadata); shown {
			return described
		}
		return run.Event{}
	}
	var ours run.Event
	switch payload := event.Payload().(type) {
	case engine.UpdateStartedEventPayload:
		s.result.Permalink = payload.Permalink
	case engine.ResourcePreEventPayload:
		ours = step(run.StepStarted, payload.Metadata)
	case engine.ResourceOutputsEventPayload:
		ours = step(run.StepDone, payload.Metadata)
	case engine.ResourceOperationFailedPayload:
		ours = step(run.StepFailed, payload.Metadata)
	case engine.PolicyViolationEventPayload:
		if payload.EnforcementLevel == "mandatory" {
			s.addCause(payload.ResourceURN, payload.PolicyName+": "+payload.Message)
		} else if !pass.hidden {
			s.noteWarning(payload.ResourceURN, payload.PolicyName, payload.Message)
		}
	case engine.DiagEventPayload:
		text := strings.TrimSpace(colors.Never.Colorize(payload.Message))
		// A program that crashes leaves its reason on standard error.
		if payload.Severity == diag.Error || payload.Severity == diag.Infoerr {
			s.addCause(payload.URN, text)
			s.advise(payload.URN, text)
		}
		if payload.Severity == diag.Warning && !payload.Ephemeral && !pass.hidden && !event.Internal() {
			s.noteWarning(payload.URN, "", text)
		}
		if payload.Severity == diag.Error {
			ours = run.Event{Kind: run.Diagnostic, Severity: string(payload.Severity), URN: secrecy.Mask(string(payload.URN)), Text: s.rewordAndMask(text)}
		}
	}
	if ours.Kind != "" && !event.Internal() && s.console.Events != nil {
		s.console.Events(ours)
	}
}

// followOnMessage matches what the engine and a program say when they stop because of an earlier error.
var followOnMessage = regexp.MustCompile(`^(update|preview|refresh|destroy) failed$|^.*resource monitor shut down.*$|^Resource monitor has terminated.*$`)

func (s *session) addCause(urn resource.URN, text string) {
	const mostKept = 20
	text = strings.TrimSpace(colors.Never.Colorize(text))
	if len(s.causes) > 0 && followOnMessage.MatchString(text) {
		return
	}
	if urn.IsValid() && urn.QualifiedType() != resource.RootStackType {
		text = string(urn.Type()) + " " + urn.Name() + ": " + text
	}
	s.causes = append(s.causes[max(0, len(s.causes)-mostKept):], text)
}

// describeFailure describes err with the causes that the display showed, for a reader who has not seen the display.
func (s *session) describeFailure(err error) *run.Failure {
	failure := &run.Failure{Stage: cmp.Or(s.stage, run.Setup), Message: err.Error()}
	if refusal := s.refusal.Load(); refusal != nil {
		failure.Refusal = *refusal
	}
	failure.Interrupted = errors.Is(err, errNoAnswer)
	_, locked := errors.AsType[*state.LockedError](err)
	_, conflict := errors.AsType[backenderr.ConflictingUpdateError](err)
	if locked || conflict {
		failure.Stage = run.Locking
	}
	if outOfBounds, is := errors.AsType[outOfBoundsError](err); is {
		failure.BeyondBounds = true
		for _, violation := range outOfBounds.violations {
			failure.Excesses = append(failure.Excesses, secrecy.Mask(violation))
		}
	}
	if len(s.causes) > 0 {
		failure.Message += ":\n" + strings.Join(s.causes, "\n")
	}
	failure.Message = s.rewordAndMask(failure.Message)
	return failure
}

// activityReceiver keeps a server's activities out of the log's text, so that they do not hide that a runner is stuck.
func (s *session) activityReceiver() func(line string) {
	if s.console.Events == nil {
		return activity.Printer(func(line string) { s.notef("%s", secrecy.Mask(line)) })
	}
	return func(line string) { s.console.Events(run.Event{Kind: run.Activity, Text: secrecy.Mask(line)}) }
}
