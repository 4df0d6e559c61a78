package stackcmd

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	v1 "github.com/stackyard-dev/stackyard/api/v1"
	"github.com/stackyard-dev/stackyard/internal/cli/term"
	"github.com/stackyard-dev/stackyard/internal/operator"
	"github.com/stackyard-dev/stackyard/internal/run"
)

func planCommand() *cobra.Command {
	command := &cobra.Command{
		Use:     "plan NAME",
		Short:   "Print every change of a Stack's plan, with secrets hidden",
		Example: "  stackyard stack plan orders -n shop",
	}
	asJSON := command.Flags().Bool("json", false, "print one JSON document")
	return withStack(command, func(c stackClient) error {
		plan := c.stack.Status.Plan
		if plan == nil {
			return fmt.Errorf("there is no plan: Stack %s has one only while spec.approval holds a change, or with spec.preview. %s", c.stack.Name, c.describeCondition())
		}
		detail, err := operator.ReadPlan(c.ctx, c.cluster, c.stack)
		if err != nil {
			return err
		}
		awaits := operator.IsAwaitingApproval(c.stack)
		if *asJSON {
			return term.PrintJSON(c.out, map[string]any{
				"id": plan.ID, "type": plan.Type, "revision": plan.Commit, "time": plan.Time, "awaitingApproval": awaits,
				"steps": append([]run.Step{}, detail.Steps...), "outputChanges": append([]run.Diff{}, detail.OutputChanges...),
				"warnings": append([]run.Warning{}, detail.Warnings...),
			})
		}
		if c.printPlan(detail); awaits {
			c.printLine("To apply it: stackyard stack approve %s -n %s --plan %s", c.stack.Name, c.stack.Namespace, plan.ID)
		} else if plan.Type != string(run.Preview) {
			c.printLine("This plan does not wait for approval. %s", c.describeCondition())
		}
		return nil
	})
}

func (c stackClient) printPlan(detail operator.PlanDetail) {
	plan := c.stack.Status.Plan
	c.printLine("Plan %s of Stack %s (%s), from %s:", plan.ID, c.stack.Name, plan.Type, plan.Time.UTC().Format("2006-01-02 15:04 MST"))
	for _, line := range term.StepLines(detail.Steps, detail.OutputChanges, false) {
		c.printLine("%s", line)
	}
	for _, warning := range detail.Warnings {
		c.printLine("  warning: %s", term.OneLine(warning.Text))
	}
}

func approveCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "approve NAME",
		Short: "Let the operator apply the plan that a Stack holds",
		Long: `Let the operator apply the plan that a Stack holds, and no other.

It prints the plan, and sets the annotation ` + v1.ApprovedPlanAnnotation + ` to its ID. That takes the RBAC verb approve.
A terminal asks first, unless --plan names the plan. A script must name it.`,
		Example: "  stackyard stack approve orders -n shop --plan p3f9c1a7be04d2c55",
	}
	wanted := command.Flags().String("plan", "", "approve only if the plan still has this `ID`")
	return withStack(command, func(c stackClient) error {
		plan := c.stack.Status.Plan
		switch {
		case !operator.IsAwaitingApproval(c.stack):
			return fmt.Errorf("no plan of Stack %s waits for approval. %s", c.stack.Name, c.describeCondition())
		case command.Flags().Changed("plan") && *wanted != plan.ID:
			return fmt.Errorf("the plan that waits is %s, and not %q: read it with `stackyard stack plan %s -n %s`", plan.ID, *wanted, c.stack.Name, c.stack.Namespace)
		}
		detail, err := operator.ReadPlan(c.ctx, c.cluster, c.stack)
		if err != nil {
			return err
		}
		if c.printPlan(detail); *wanted == "" {
			if !term.IsTerminal(os.Stdin) || !term.IsTerminal(os.Stderr) {
				return fmt.Errorf("there is no terminal to ask at, so name the plan that you have read: --plan %s", plan.ID)
			}
			if answer, err := term.Ask(c.ctx, "Type yes to apply it: ", false); err != nil {
				return err
			} else if !strings.EqualFold(strings.TrimSpace(answer), "yes") {
				return errors.New("it was not approved, and still waits")
			}
		}
		if err := c.annotate(v1.ApprovedPlanAnnotation, plan.ID); err != nil {
			return err
		}
		c.printLine("Approved plan %s.", plan.ID)
		return nil
	})
}
