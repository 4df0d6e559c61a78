package cli

import (
	"github.com/spf13/cobra"

	"github.com/stackyard-dev/stackyard/internal/run"
)

func previewCommand() *cobra.Command {
	return newOperation(run.Preview, &cobra.Command{
		Use:     "preview [SOURCE] -s STACK",
		Short:   "Show what up would change",
		Example: `  stackyard preview ./infra -s dev --diff`,
	}).deploying().refreshing().command
}
