package portalcmd

import (
	"errors"
	"slices"

	"github.com/spf13/cobra"

	"github.com/stackyard-dev/stackyard/internal/cli/term"
	"github.com/stackyard-dev/stackyard/internal/portal/model"
	"github.com/stackyard-dev/stackyard/internal/run"
	"github.com/stackyard-dev/stackyard/internal/state"
)

func instanceAdoptCommand() *cobra.Command {
	var create createFlags
	var waiting waitFlags
	var request model.AdoptRequest
	var passphraseFile string
	var yes bool
	command := portalCommand("adopt TEMPLATE NAME", "Bring a stack that no instance owns under a template (administrators)", func(c *portalCall) (err error) {
		if request.Stack == "" {
			return term.Usagef("name the stack with --stack STACK or --stack PROJECT/STACK")
		}
		if request.CreateRequest, err = create.read(c); err != nil {
			return err
		}
		if request.Passphrase, err = stackPassphrase(c, passphraseFile, request.Stack); err != nil {
			return err
		}
		queued, err := c.Adopt(c.ctx, request)
		if err != nil {
			return err
		}
		previewed, err := waiting.follow(c, queued)
		if err != nil {
			return err
		}
		if !yes || previewed.Status != model.RunAwaitingConfirmation {
			return errors.Join(c.reportOutcome(previewed), c.printJSON(previewed))
		} else if slices.ContainsFunc(previewed.Steps, run.Step.Removes) {
			return errors.Join(c.reportOutcome(previewed), errors.New("--yes does not confirm an adoption that replaces or deletes something"), c.printJSON(previewed))
		}
		c.printSteps(previewed)
		if queued, err = c.Confirm(c.ctx, queued.ID); err != nil {
			return err
		}
		waiting.wait = true
		return waiting.report(c, queued)
	})
	command.Long = command.Short + `.

The stack must be on the target's backend. The template is previewed against it with the parameters that you give, and
nothing changes until that run is confirmed. The stack's passphrase comes from --passphrase-file,
PULUMI_CONFIG_PASSPHRASE, PULUMI_CONFIG_PASSPHRASE_FILE or a prompt, and the portal keeps it encrypted.`
	create.register(command)
	waiting.register(command)
	flags := command.Flags()
	flags.Lookup("wait").Usage = "has no effect: an adoption is always followed"
	flags.StringVarP(&request.Stack, "stack", "s", "", "the stack, as `PROJECT/STACK`, or STACK alone if its project is the template's")
	flags.StringVar(&passphraseFile, "passphrase-file", "", "a `FILE` that holds the stack's passphrase")
	flags.BoolVarP(&yes, "yes", "y", false, "confirm it after the preview, unless that replaces or deletes something")
	return command
}

func stackPassphrase(c *portalCall, file, stack string) (string, error) {
	if file != "" {
		return state.ReadPassphraseFile(file)
	}
	if passphrase, err := state.PassphraseFromEnvironment(); !errors.Is(err, state.ErrNoPassphrase) {
		return passphrase, err
	}
	if isInteractive() {
		return term.Ask(c.ctx, "Passphrase of "+stack+", if it has one: ", true)
	}
	return "", nil
}
