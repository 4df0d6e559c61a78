package portalcmd

import (
	"github.com/spf13/cobra"

	"github.com/stackyard-dev/stackyard/internal/portal/api"
)

func openAPICommand() *cobra.Command {
	return &cobra.Command{
		Use:   "openapi",
		Short: "Print the OpenAPI document of the portal's API; it needs no portal",
		Args:  cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			document, err := api.Document()
			if err == nil {
				_, err = command.OutOrStdout().Write(append(document, '\n'))
			}
			return err
		},
	}
}
