package stackcmd

import (
	"encoding/json"
	"fmt"
	"time"

	"github.com/spf13/cobra"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/stackyard-dev/stackyard/api/v1"
	"github.com/stackyard-dev/stackyard/internal/cli/term"
)

func repairCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "repair NAME",
		Short: "Decide what became of a Stack's interrupted create",
		Long: `Decide what became of a Stack's interrupted create.

With no decision, it lists what needs one. Otherwise it sets the annotation ` + v1.RepairAnnotation + `, and waits for
the operator to change the state. A RESOURCE is a resource's name or, where several share one, its URN.`,
		Example: "  stackyard stack repair orders -n shop --import database=db-4f2a",
	}
	imports := command.Flags().StringArray("import", nil, "take the resource that exists as `RESOURCE=ID`, in place of creating it")
	discards := command.Flags().StringArray("discard", nil, "take it that the create of `RESOURCE` made nothing, or delete the journal of that ID")
	return withStack(command, func(c stackClient) (err error) {
		asked := v1.Repair{Discard: *discards, At: time.Now().UTC().Format(time.RFC3339Nano)}
		if asked.Import, err = term.ParseImports(*imports); err != nil {
			return err
		}
		switch undecided := c.stack.Status.Undecided; {
		case len(asked.Import)+len(asked.Discard) == 0:
		case undecided == nil:
			return fmt.Errorf("nothing in Stack %s needs a decision. %s", c.stack.Name, c.describeCondition())
		default:
			asked.For = undecided.ID
			if err := c.repair(asked); err != nil {
				return err
			}
		}
		c.printUndecided()
		return nil
	})
}

func (c stackClient) repair(asked v1.Repair) error {
	request, err := json.Marshal(asked)
	if err != nil {
		return err
	}
	if err := c.annotate(v1.RepairAnnotation, string(request)); err != nil {
		return err
	}
	c.printLine("Waiting for the operator to repair Stack %s. It goes on if you stop this command.", c.stack.Name)
	for {
		status := c.stack.Status
		switch last := status.LastRepair; {
		case last != nil && last.Request == string(request) && last.Error != "":
			return fmt.Errorf("the repair failed, and changed nothing: %s", term.OneLine(last.Error))
		case last != nil && last.Request == string(request):
			return nil
		case status.Undecided == nil || c.stack.Annotations[v1.RepairAnnotation] != string(request):
			return fmt.Errorf("another decision came first. %s", c.describeCondition())
		case c.stack.Spec.Suspend:
			return fmt.Errorf("the repair waits until spec.suspend of Stack %s is unset", c.stack.Name)
		}
		select {
		case <-c.ctx.Done():
			return c.ctx.Err()
		case <-time.After(time.Second / 2):
		}
		var now v1.Stack
		// A deleted Stack may be destroyed and gone between two polls.
		if err := c.cluster.Get(c.ctx, client.ObjectKeyFromObject(c.stack), &now); err != nil {
			c.stack.Status.Undecided = nil
			return client.IgnoreNotFound(err)
		}
		*c.stack = now
	}
}

func (c stackClient) printUndecided() {
	undecided := c.stack.Status.Undecided
	if undecided == nil {
		c.printLine("Nothing in Stack %s needs a decision.", c.stack.Name)
		return
	}
	for _, create := range undecided.Creates {
		c.printLine("A run stopped while creating %s, so it may exist.\n  URN: %s", term.OneLine(create.Name), term.OneLine(create.URN))
	}
	for _, id := range undecided.Journals {
		c.printLine("The journal %s could not be replayed. `kubectl describe stack` says why.", term.OneLine(id))
	}
	c.printLine("Look for each. Then run this command again, with\n  --import RESOURCE=ID   if it exists\n  --discard RESOURCE     if it does not, or you have deleted it")
}
