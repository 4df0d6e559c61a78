package cli

import (
	"github.com/spf13/cobra"

	"github.com/stackyard-dev/stackyard/internal/cli/outline"
	"github.com/stackyard-dev/stackyard/internal/cli/term"
)

func outlineCommand() *cobra.Command {
	return &cobra.Command{
		Use:    "outline",
		Short:  "Print every command and flag as JSON, for the reference and the promises",
		Hidden: true,
		Args:   cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			return term.PrintJSON(command.OutOrStdout(), outline.Of(command.Root()))
		},
	}
}
