package cli

import (
	"github.com/spf13/cobra"

	"github.com/stackyard-dev/stackyard/internal/run"
)

func upCommand() *cobra.Command {
	return newOperation(run.Up, &cobra.Command{
		Use:        "up [SOURCE] -s STACK",
		SuggestFor: []string{"deploy", "apply", "new"},
		Short:      "Create or update a stack from a program",
		Example: `  stackyard up ./infra -s dev
  stackyard up https://github.com/acme/infra/tree/v1.2.0/bucket -s prod -c size=large --secret token`,
	}).deploying().refreshing().continuing().command
}
