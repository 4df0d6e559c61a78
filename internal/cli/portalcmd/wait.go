package portalcmd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/stackyard-dev/stackyard/internal/cli/term"
	"github.com/stackyard-dev/stackyard/internal/portal/model"
	"github.com/stackyard-dev/stackyard/internal/run"
)

// waitFlags are the flags of a command that starts a run or a rollout.
type waitFlags struct {
	wait    bool
	timeout time.Duration
	// spent is the part of the timeout that an earlier wait has used.
	spent time.Duration
}

func (w *waitFlags) register(command *cobra.Command) {
	w.registerWait(command, "follow it to its end, through any approval, and fail unless it succeeds")
	w.registerTimeout(command)
}

func (w *waitFlags) registerWait(command *cobra.Command, usage string) {
	command.Flags().BoolVarP(&w.wait, "wait", "w", false, usage)
}

func (w *waitFlags) registerTimeout(command *cobra.Command) {
	command.Flags().DurationVar(&w.timeout, "timeout", 0, "stop waiting after this long, and fail; the work goes on")
}

func (w *waitFlags) wantsWait() bool { return w.wait || w.timeout != 0 }

// withTimeout calls wait under --timeout. Giving up never cancels the run or the rollout.
func (w *waitFlags) withTimeout(c *portalCall, kind string, id int64, wait func(context.Context) error) error {
	ctx, cancel := context.WithCancel(c.ctx)
	defer cancel()
	if w.timeout != 0 {
		defer time.AfterFunc(w.timeout-w.spent, cancel).Stop()
	}
	err := wait(ctx)
	if err == nil {
		return nil
	} else if c.ctx.Err() != nil {
		err = term.ErrInterrupted
	} else if ctx.Err() != nil {
		err = fmt.Errorf("the --timeout of %s has passed", w.timeout)
	}
	return fmt.Errorf("%w\nThat does not stop %s %d: `stackyard %[2]s show %[3]d` says where it stands", err, kind, id)
}

// report prints a run's status, and follows the run under --wait.
func (w *waitFlags) report(c *portalCall, r model.Run) error {
	if !w.wantsWait() {
		c.say("Run %d of %s (%s): %s.", r.ID, r.Instance, r.Summary, statusOf(r))
		if r.Active() {
			c.say("Follow it with `stackyard run show %d --wait`, or at %s/runs/%[1]d", r.ID, c.URL())
		}
		return c.printJSON(r)
	}
	detail, err := w.follow(c, r)
	if err != nil {
		return err
	}
	return errors.Join(c.reportOutcome(detail), c.printJSON(detail))
}

func statusOf(r model.Run) string {
	if r.Stopping {
		return "stopping, once the steps in flight have ended"
	}
	return string(r.Status)
}

// follow shows a run's progress until it has ended or waits for confirmation.
func (w *waitFlags) follow(c *portalCall, r model.Run) (detail model.RunDetail, err error) {
	c.say("Run %d of %s: %s", r.ID, r.Instance, r.Summary)
	var after int64
	show := func(progress model.Progress) error {
		for _, event := range progress.Events {
			after = event.Number
			c.printProgress(event.Event)
		}
		return nil
	}
	err = w.withTimeout(c, "run", r.ID, func(ctx context.Context) error {
		for {
			if err := c.Watch(ctx, r.ID, after, show); err != nil {
				return err
			}
			if detail, err = c.Until(ctx, r.ID, func(model.RunDetail) bool { return true }); err != nil {
				return err
			} else if detail.Active() {
				continue
			} else if detail.Status != model.RunAwaitingApproval {
				detail, err = c.awaitConsumers(ctx, detail)
				return err
			}
			c.printSteps(detail)
			c.printConcerns(detail)
			c.say("Run %d is waiting for approval, and nothing has changed yet. Someone else can give it with `stackyard run approve %[1]d`, or at %s/runs/%[1]d", r.ID, c.URL())
			if _, err := c.Until(ctx, r.ID, func(r model.RunDetail) bool { return r.Status != model.RunAwaitingApproval }); err != nil {
				return err
			}
		}
	})
	return detail, err
}

func (c *portalCall) printProgress(event run.Event) {
	verbs := map[run.EventKind]string{run.StepStarted: "started", run.StepDone: "done", run.StepFailed: "failed"}
	if verb, isStep := verbs[event.Kind]; isStep && !event.Planned {
		c.say("  %s %s (%s): %s", event.Step, term.OneLine(event.Name), term.OneLine(event.Type), verb)
	} else if event.Kind == run.Activity && event.Text != "" {
		c.say("  %s", term.OneLine(event.Text))
	}
}

// reportOutcome prints how a followed run came out. It fails unless the run succeeded or stopped after its preview.
func (c *portalCall) reportOutcome(r model.RunDetail) error {
	switch r.Status {
	case model.RunAwaitingConfirmation:
		c.printSteps(r)
		c.printConcerns(r)
		displace := strings.Join(model.Map(r.Displaces, func(other model.Run) string { return " --displace " + number(other.ID) }), "")
		c.say("That is a preview, and nothing has changed. `stackyard run confirm %d%s` goes ahead%s, and `stackyard run cancel %[1]d` drops it.",
			r.ID, displace, when(r.NeedsApproval, " to approval"))
	case model.RunSucceeded:
		c.printConcerns(r)
		if r.Kind.ReadsResources() {
			c.printDrift(r)
			return nil
		}
		c.say("Run %d succeeded%s.", r.ID, when(len(r.Changes) > 0, ": "+tally(r.Run)))
		// The run has succeeded, whether or not its outputs can be read.
		if r.Kind == model.KindDeploy && !c.json {
			if instance, err := c.Instance(c.ctx, r.InstanceID); err == nil {
				printSection(c, "Outputs", instance.Outputs)
			}
		}
		if r.Kind == model.KindDeploy {
			return checkConsumersFollowed(r)
		}
	case model.RunFailed:
		c.printConcerns(r)
		return fmt.Errorf("run %d failed: %s\n`stackyard run logs %[1]d` shows its log", r.ID, r.Message)
	default:
		by := when(r.Status == model.RunRejected, " by "+r.DecidedBy)
		return fmt.Errorf("run %d was %s%s: %s", r.ID, r.Status, by, cmp.Or(r.Message, "no reason was given"))
	}
	return nil
}
