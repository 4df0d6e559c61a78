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

	"github.com/stackyard-dev/stackyard/internal/run"
	"github.com/stackyard-dev/stackyard/internal/secrecy"
	"github.com/stackyard-dev/stackyard/internal/state"
)

// observe passes an event of Pulumi's on as one of ours, and keeps what the result needs of it.
func (s *session) observe(event engine.Event, how pass, steps *describer) {
	step := func(kind run.EventKind, metadata engine.StepEventMetadata) run.Event {
		if how.rehearsal {
			return run.Event{}
		}
		if steps == nil {
			return run.Event{Kind: kind, URN: secrecy.Mask(string(metadata.URN)), Step: string(metadata.Op), Planned: how.dryRun}
		}
		if event.Internal() {
			return run.Event{}
		}
		if described, shown := steps.see(kind, metadata); shown {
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
		} else if !how.rehearsal {
			s.noteWarning(payload.ResourceURN, payload.PolicyName, payload.Message)
		}
	case engine.DiagEventPayload:
		text := strings.TrimSpace(colors.Never.Colorize(payload.Message))
		// A program that crashes leaves its reason on standard error.
		if payload.Severity == diag.Error || payload.Severity == diag.Infoerr {
			s.addCause(payload.URN, text)
			s.advise(payload.URN, text)
		}
		if payload.Severity == diag.Warning && !payload.Ephemeral && !how.rehearsal && !event.Internal() {
			s.noteWarning(payload.URN, "", text)
		}
		if payload.Severity == diag.Error {
			ours = run.Event{Kind: run.Diagnostic, Severity: string(payload.Severity), URN: secrecy.Mask(string(payload.URN)), Text: s.forReader(text)}
		}
	}
	if ours.Kind != "" && !event.Internal() && s.console.Events != nil {
		s.console.Events(ours)
	}
}

// aftermath matches what the engine and a program say as they stop for an earlier error.
var aftermath = regexp.MustCompile(`^(update|preview|refresh|destroy) failed$|^.*resource monitor shut down.*$|^Resource monitor has terminated.*$`)

func (s *session) addCause(urn resource.URN, text string) {
	const mostKept = 20
	text = strings.TrimSpace(colors.Never.Colorize(text))
	if len(s.causes) > 0 && aftermath.MatchString(text) {
		return
	}
	if urn.IsValid() && urn.QualifiedType() != resource.RootStackType {
		text = string(urn.Type()) + " " + urn.Name() + ": " + text
	}
	s.causes = append(s.causes[max(0, len(s.causes)-mostKept):], text)
}

// describeFailure gives a reader who has not seen the display what it showed of the cause.
func (s *session) describeFailure(err error) *run.Failure {
	failure := &run.Failure{Stage: cmp.Or(s.stage, run.Setup), Message: err.Error()}
	if refusal := s.refusal.Load(); refusal != nil {
		failure.Refusal = *refusal
	}
	failure.Interrupted = errors.Is(err, errCutOff)
	_, locked := errors.AsType[*state.LockedError](err)
	_, conflict := errors.AsType[backenderr.ConflictingUpdateError](err)
	if locked || conflict {
		failure.Stage = run.Locking
	}
	if beyond, is := errors.AsType[beyondError](err); is {
		failure.BeyondBounds = true
		for _, excess := range beyond.excesses {
			failure.Excesses = append(failure.Excesses, secrecy.Mask(excess))
		}
	}
	if len(s.causes) > 0 {
		failure.Message += ":\n" + strings.Join(s.causes, "\n")
	}
	failure.Message = s.forReader(failure.Message)
	return failure
}
