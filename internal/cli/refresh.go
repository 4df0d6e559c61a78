package cli

import (
	"github.com/spf13/cobra"

	"github.com/stackyard-dev/stackyard/internal/run"
)

func refreshCommand() *cobra.Command {
	o := newOperation(run.Refresh, &cobra.Command{
		Use:     "refresh [SOURCE] -s STACK",
		Short:   "Bring a stack's state in line with the real resources",
		Example: `  stackyard refresh -s website/dev`,
	}).withPreviewOnly()
	o.command.Flags().BoolVar(&o.spec.Options.ClearPendingCreates, "clear-pending-creates", false,
		"take it that every interrupted create made nothing; stackyard repair decides them one by one")
	o.command.Flags().BoolVar(&o.spec.Options.ForgetJournals, "forget-journals", false,
		"delete the journals that were set aside, once you have dealt with what they hold")
	return o.command
}
