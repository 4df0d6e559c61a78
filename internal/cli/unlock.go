package cli

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/stackyard-dev/stackyard/internal/cli/term"
	"github.com/stackyard-dev/stackyard/internal/run"
)

func unlockCommand() *cobra.Command {
	command := &cobra.Command{
		Use:        "unlock [SOURCE] -s STACK",
		SuggestFor: []string{"cancel"},
		Short:      "Remove the lock that a dead process left on a stack",
		Long: `Remove the lock that a dead process left on a stack.

Make sure first that the process is gone: two updates at once can damage the state.
The steps in its journal go into the checkpoint, where the pulumi CLI can see them.
On Pulumi Cloud this cancels the update in progress.`,
	}
	in := newInvocation(command, run.Unlock)
	in.addStackFlags(command)
	command.Flags().BoolVarP(&in.spec.Options.Approved, "yes", "y", false, "do not ask, even if the holder is still running on this machine")
	command.RunE = func(command *cobra.Command, args []string) error {
		if err := in.resolveStack(args); err != nil {
			return err
		}
		result, err := in.run(command.Context())
		switch {
		case err != nil:
		case in.json:
			err = term.PrintJSON(in.stdout, map[string]any{"released": append([]string{}, result.Released...)})
		case len(result.Released) == 0:
			_, err = fmt.Fprintf(in.stdout, "Stack %s was not locked.\n", result.Stack)
		default:
			_, err = fmt.Fprintf(in.stdout, "Unlocked stack %s, which was held by %s.\n", result.Stack, strings.Join(result.Released, " and "))
		}
		return err
	}
	return command
}
