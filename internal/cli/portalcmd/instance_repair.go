package portalcmd

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/stackyard-dev/stackyard/internal/cli/term"
	"github.com/stackyard-dev/stackyard/internal/portal/model"
)

// importsOf reads the values of --import.
func importsOf(pairs []string) (map[string]string, error) {
	imports := map[string]string{}
	for _, pair := range pairs {
		name, id, _ := strings.Cut(pair, "=")
		if _, repeated := imports[name]; name == "" || id == "" || repeated {
			return nil, term.Usagef("--import takes RESOURCE=ID, once for each resource")
		}
		imports[name] = id
	}
	return imports, nil
}

func instanceRepairCommand() *cobra.Command {
	var request model.RepairRequest
	var imports []string
	var waiting waitFlags
	command := portalCommand("repair NAME", "Decide on an interrupted create, or import or forget a resource (administrators)", func(c *portalCall) (err error) {
		if request.Imports, err = importsOf(imports); err != nil {
			return err
		}
		queued, err := c.Repair(c.ctx, c.args[0], request)
		if err != nil {
			return err
		}
		ended, err := waiting.follow(c, queued)
		if err != nil {
			return err
		} else if err := c.reportOutcome(ended); err != nil {
			return errors.Join(err, c.printJSON(ended))
		} else if ended.Status == model.RunAwaitingConfirmation {
			return errors.Join(fmt.Errorf("run %d waits for confirmation", ended.ID), c.printJSON(ended))
		}
		i, err := c.Instance(c.ctx, ended.InstanceID)
		if err != nil {
			return err
		}
		if c.printUndecided(i); !i.NeedsRepair {
			c.say("Nothing in %s needs a decision.%s", i.Name, when(i.FailedRun != 0, " `stackyard instance retry "+i.Name+"` goes on with it."))
		}
		return c.printJSON(i)
	})
	command.Long = command.Short + `.

It changes the stack's state, and no real resource. With no flag, it lists what needs a decision.`
	flags := command.Flags()
	flags.StringArrayVar(&imports, "import", nil, "take the existing resource into the state, as `RESOURCE=ID`")
	flags.StringArrayVar(&request.Discards, "discard", nil, "take it that creating this `RESOURCE` made nothing, or delete this journal")
	flags.StringArrayVar(&request.Forgets, "forget", nil, "drop this `RESOURCE` from the state, and leave it as it is")
	waiting.registerTimeout(command)
	waiting.registerWait(command, "has no effect: a repair is always followed")
	return command
}

// printUndecided prints what an instance's repair must decide on.
func (c *portalCall) printUndecided(i model.InstanceDetail) {
	for _, create := range i.Undecided.Creates {
		c.say("\nCreating %s (%s) was interrupted, so it may exist.", term.OneLine(create.Name), term.OneLine(create.Type))
		printSection(c, "Its inputs", create.Inputs)
		c.say("If it does:     stackyard instance repair %s --import %s=ID", i.Name, shellQuote(create.Name))
		c.say("If it does not: stackyard instance repair %s --discard %s", i.Name, shellQuote(create.Name))
	}
	for _, journal := range i.Undecided.Journals {
		c.say("\n%s\nOnce that is dealt with: stackyard instance repair %s --discard %s", journal.Problem, i.Name, shellQuote(journal.ID))
	}
}

func instanceReplaceCommand() *cobra.Command {
	var change runFlags
	command := portalCommand("replace NAME RESOURCE", "Replace one resource with a new one, and lose its data", func(c *portalCall) error {
		queued, err := c.Change(c.ctx, c.args[0], model.ChangeRequest{Replace: c.args[1:], RequestOptions: change.RequestOptions})
		if err != nil {
			return err
		}
		return change.report(c, queued)
	})
	change.register(command)
	return command
}
