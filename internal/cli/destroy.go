package cli

import (
	"github.com/spf13/cobra"

	"github.com/stackyard-dev/stackyard/internal/run"
)

func destroyCommand() *cobra.Command {
	o := newOperation(run.Destroy, &cobra.Command{
		Use:     "destroy [SOURCE] -s STACK",
		Short:   "Delete a stack's resources",
		Example: `  stackyard destroy -s website/dev`,
	}).withRefresh().withContinueOnError().withPreviewOnly()
	o.command.Flags().BoolVar(&o.spec.Options.RemoveStack, "remove", false, "then remove the emptied stack and its history; its key and stack file stay")
	o.command.SuggestFor = []string{"rm", "delete", "remove", "down"}
	return o.command
}
