// Package engine carries out one run.Spec with Pulumi's engine.
// It reads and changes the process's environment, so a process runs one at a time.
package engine

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime/debug"
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/common/diag"
	"github.com/pulumi/pulumi/sdk/v3/go/common/diag/colors"
	"github.com/pulumi/pulumi/sdk/v3/go/common/version"

	"github.com/stackyard-dev/stackyard/internal/activity"
	"github.com/stackyard-dev/stackyard/internal/engine/reword"
	"github.com/stackyard-dev/stackyard/internal/home"
	"github.com/stackyard-dev/stackyard/internal/program"
	"github.com/stackyard-dev/stackyard/internal/run"
	"github.com/stackyard-dev/stackyard/internal/secrecy"
)

const (
	maxRunTimeDefault = 2 * time.Hour
	// After a run's time limit, its steps in flight get a tenth of that limit to finish, within these bounds.
	leastGrace, mostGrace = 5 * time.Second, 5 * time.Minute
)

// Console is an operation's input and output, for the person or the server that started it.
type Console struct {
	// Out takes progress, and Err takes notices.
	Out, Err io.Writer
	Color    colors.Colorization
	// Live redraws progress in place, on a terminal.
	Live bool
	// Diff shows every changed property in place of the progress table.
	Diff bool
	// Events may be nil.
	Events func(run.Event)
	// Prompter is nil where there is no one to ask.
	Prompter Prompter
	// Terminate, once closed, abandons the steps in flight.
	// The end of the operation's context lets them finish.
	Terminate <-chan struct{}
}

// Prompter asks a person.
type Prompter interface {
	Parameter(ctx context.Context, parameter program.Parameter) (string, error)
	Passphrase(ctx context.Context, of string) (string, error)
	// Choose returns one of the options. The first is the default.
	Choose(ctx context.Context, question string, options ...string) (string, error)
}

// Version is that of the Pulumi engine in this binary.
func Version() string { return version.Version }

func init() {
	// Pulumi's own builds set the version when they link. Without it, requiredPulumiVersion always passes.
	if build, ok := debug.ReadBuildInfo(); ok {
		for _, module := range build.Deps {
			if module.Path == "github.com/pulumi/pulumi/pkg/v3" {
				version.Version = module.Version
			}
		}
	}
}

// Run carries out spec. After a failure, the result holds whatever was learnt before it.
func Run(ctx context.Context, spec run.Spec, console Console) (run.Result, error) {
	secrecy.OfEnviron(os.Environ()).Hide()
	if spec.Options.Unattended {
		console.Out, console.Err = reword.Writer(console.Out), reword.Writer(console.Err)
	}
	s := &session{spec: spec, console: console}
	s.sink = warningSink{diag.DefaultSink(console.Err, console.Err, diag.FormatOptions{Color: console.Color}), s}
	stopReports := activity.Report(s.activityReceiver())
	err := errors.Join(s.run(ctx), s.close())
	stopReports()
	if spec.Report.Steps {
		s.result.Warnings = s.warnings.all()
	}
	if err != nil {
		s.result.Failure = s.describeFailure(err)
	}
	if spec.Options.Unattended {
		err = reword.Error(err)
	}
	return s.result, err
}

func (s *session) run(ctx context.Context) (err error) {
	if s.home, err = home.Find(); err != nil {
		return err
	}
	if s.maxRunTime, err = maxRunTime(); err != nil {
		return err
	}
	if err := s.trimCacheAtClose(ctx); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeoutCause(ctx, s.maxRunTime, fmt.Errorf(
		"the run was stopped after %s%s", s.maxRunTime, s.advising(": raise STACKYARD_MAX_RUN_TIME to allow more", ", which is its time limit")))
	defer cancel()
	// Abandon the steps after a grace period, since a provider that hangs would never finish its step.
	abandon, stop := context.WithTimeout(context.Background(), s.maxRunTime+min(max(s.maxRunTime/10, leastGrace), mostGrace))
	defer stop()
	go func(asked <-chan struct{}) {
		select {
		case <-asked:
			stop()
		case <-abandon.Done():
		}
	}(s.console.Terminate)
	s.console.Terminate = abandon.Done()
	err = s.dispatch(ctx)
	if err != nil && ctx.Err() != nil && isFollowOnError(err) {
		return context.Cause(ctx)
	}
	return err
}

func (s *session) dispatch(ctx context.Context) error {
	switch s.spec.Operation {
	case run.List:
		return s.list(ctx)
	case run.Outputs:
		return s.outputs(ctx)
	case run.Kept:
		return s.listKept(ctx)
	case run.Unlock:
		return s.unlock(ctx)
	case run.Export:
		return s.export(ctx)
	case run.Up, run.Preview, run.Refresh, run.Destroy:
		return s.newDeployment().deploy(ctx)
	case run.Repair:
		return s.repair(ctx)
	}
	return fmt.Errorf("unknown operation %q", s.spec.Operation)
}

// isFollowOnError reports whether err says only that the operation did not finish, and not why.
func isFollowOnError(err error) bool {
	_, reported := errors.AsType[reportedError](err)
	return reported || errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded)
}

func maxRunTime() (time.Duration, error) {
	text := os.Getenv("STACKYARD_MAX_RUN_TIME")
	if text == "" {
		return maxRunTimeDefault, nil
	}
	limit, err := time.ParseDuration(text)
	if err != nil || limit <= 0 {
		return 0, fmt.Errorf("STACKYARD_MAX_RUN_TIME is %q: give a duration such as 90m or 4h", text)
	}
	return limit, nil
}
