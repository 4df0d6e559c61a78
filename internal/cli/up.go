package cli

import (
	"github.com/spf13/cobra"

	"github.com/stackyard-dev/stackyard/internal/run"
)

func upCommand() *cobra.Command {
	o := newOperation(run.Up, &cobra.Command{
		Use:        "up [SOURCE] -s STACK",
		SuggestFor: []string{"deploy", "apply", "new"},
		Short:      "Create or update a stack from a program",
		Example: `  stackyard up ./infra -s dev
  stackyard up https://github.com/acme/infra/tree/v1.2.0/bucket -s prod -c size=large --secret token`,
	}).withDeployFlags().withRefresh().withContinueOnError()
	o.command.Flags().BoolVar(&o.spec.Options.AllowUnpreviewed, "allow-unpreviewed", false,
		"allow replacements and deletions in a sub-program that could not be previewed")
	return o.command
}
