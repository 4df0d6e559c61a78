package cli

import (
	"github.com/spf13/cobra"

	"github.com/stackyard-dev/stackyard/internal/run"
)

func previewCommand() *cobra.Command {
	o := newOperation(run.Preview, &cobra.Command{
		Use:     "preview [SOURCE] -s STACK",
		Short:   "Show what up would change",
		Example: `  stackyard preview ./infra -s dev --diff`,
	}).withDeployFlags().withRefresh()
	o.command.Flags().StringArrayVar(&o.unknown, "unknown", nil, "preview with the value of this config `KEY` not known yet")
	return o.command
}
