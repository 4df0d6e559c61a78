package cli

import (
	"github.com/spf13/cobra"

	"github.com/stackyard-dev/stackyard/internal/run"
)

func destroyCommand() *cobra.Command {
	return newOperation(run.Destroy, &cobra.Command{
		Use:     "destroy [SOURCE] -s STACK",
		Short:   "Delete a stack's resources",
		Example: `  stackyard destroy -s website/dev`,
	}).refreshing().continuing().previewable().command
}
