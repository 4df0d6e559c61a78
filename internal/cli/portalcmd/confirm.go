package portalcmd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/stackyard-dev/stackyard/internal/cli/term"
	"github.com/stackyard-dev/stackyard/internal/portal/model"
	"github.com/stackyard-dev/stackyard/internal/run"
)

// runFlags are the flags of a command that requests a change.
type runFlags struct {
	waitFlags
	model.RequestOptions
}

func (r *runFlags) register(command *cobra.Command) {
	r.waitFlags.register(command)
	command.Flags().BoolVar(&r.Preview, "preview", false, "show the changes, and make none until the run is confirmed")
	if command.Name() != "destroy" {
		command.Flags().BoolVar(&r.AllowRemovals, "allow-removals", false, "go ahead without confirmation even if it replaces or deletes something")
	}
	displaceFlag(command, &r.Displace)
	command.Flags().StringVar(&r.RequestKey, "request-key", "", "any unique `TEXT`: a call that repeats it gets the first one's run")
}

func displaceFlag(command *cobra.Command, into *[]int64) {
	command.Flags().Int64SliceVar(into, "displace", nil, "let it take the place of this waiting `RUN`")
}

func isInteractive() bool { return term.IsTerminal(os.Stdin) && term.IsTerminal(os.Stderr) }

// report prints the run of a change that was just requested.
// If the run stops for confirmation, report asks on a terminal, and fails in a script that waits.
func (r *runFlags) report(c *portalCall, queued model.Run) error {
	if r.wait = r.wait || r.Preview; r.Preview || (!r.wantsWait() && !isInteractive()) {
		return r.waitFlags.report(c, queued)
	}
	previewed, err := r.awaitPreview(c, queued)
	if err != nil {
		return err
	} else if previewed.Status != model.RunAwaitingConfirmation {
		// If the run has already ended, print its outcome now, so that the user need not look it up.
		r.wait = r.wait || !previewed.EndedAt.IsZero()
		return r.waitFlags.report(c, previewed.Run)
	}
	c.say("Run %d of %s: %s", previewed.ID, previewed.Instance, previewed.Summary)
	if !isInteractive() {
		return errors.Join(c.reportOutcome(previewed), fmt.Errorf("run %d waits for confirmation%s", previewed.ID,
			when(!r.AllowRemovals && previewed.Kind == model.KindDeploy && slices.ContainsFunc(previewed.Steps, run.Step.Removes),
				", which --allow-removals gives in advance for what it replaces or deletes")), c.printJSON(previewed))
	}
	if queued, err = c.askToConfirm(previewed); err != nil {
		return err
	}
	return r.waitFlags.report(c, queued)
}

// awaitPreview waits until a run has begun its apply, waits for a person, or has ended.
func (r *runFlags) awaitPreview(c *portalCall, queued model.Run) (detail model.RunDetail, err error) {
	if isInteractive() {
		_, _ = fmt.Fprintf(os.Stderr, "Previewing run %d...\n", queued.ID)
	}
	began := time.Now()
	err = r.withTimeout(c, "run", queued.ID, func(ctx context.Context) error {
		detail, err = c.Until(ctx, queued.ID, func(now model.RunDetail) bool { return !now.Active() || now.Phase == model.PhaseApply })
		return err
	})
	r.spent = time.Since(began)
	return detail, err
}

// askToConfirm shows a preview, and then confirms or cancels its run.
func (c *portalCall) askToConfirm(previewed model.RunDetail) (model.Run, error) {
	c.printSteps(previewed)
	c.printConcerns(previewed)
	lost := when(slices.ContainsFunc(previewed.Steps, run.Step.Removes) || slices.ContainsFunc(previewed.Consumers, func(c model.Consumer) bool { return c.Own && c.Removes }),
		"The data in what it replaces or deletes will be lost. ")
	answer, err := term.Ask(c.ctx, lost+"Type yes to go ahead: ", false)
	if err != nil {
		return model.Run{}, fmt.Errorf("%w\nRun %d still waits for confirmation", err, previewed.ID)
	} else if !strings.EqualFold(strings.TrimSpace(answer), "yes") {
		_, err := c.Cancel(c.ctx, previewed.ID)
		return model.Run{}, cmp.Or(err, errors.New("it was declined, and nothing was changed"))
	}
	return c.Confirm(c.ctx, previewed.ID, model.Map(previewed.Displaces, func(other model.Run) int64 { return other.ID })...)
}
