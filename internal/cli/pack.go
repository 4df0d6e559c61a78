package cli

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/stackyard-dev/stackyard/internal/cli/term"
	"github.com/stackyard-dev/stackyard/internal/pack"
)

func packCommand() *cobra.Command {
	var target pack.Target
	command := &cobra.Command{
		Use:   "pack [FOLDER] --name NAME",
		Short: "Print a program as a Kubernetes ConfigMap",
		Long: `Print a program as a Kubernetes ConfigMap, for a Stack's configMapSource or for configmap://.

Unlike 'kubectl create configmap --from-file', this keeps subfolders, links and executable bits.
It leaves out .git, node_modules, virtual environments, .env files, and whatever .gitignore or
.pulumiignore names. The same files always give the same bytes.

A ConfigMap holds at most 1 MiB. Above about 256 KiB it needs 'kubectl apply --server-side'.`,
		Example: "  stackyard pack ./infra --name infra | kubectl apply -f -",
		Args:    cobra.MaximumNArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			if err := target.Check(); err != nil {
				return term.Usage(err)
			}
			packed, err := pack.Folder(cmp.Or(strings.Join(args, ""), "."), target)
			if err != nil {
				return err
			}
			for _, note := range packed.Notes {
				_, _ = fmt.Fprintln(command.ErrOrStderr(), "note:", note)
			}
			_, err = command.OutOrStdout().Write(packed.Manifest)
			return err
		},
	}
	command.Flags().StringVar(&target.Name, "name", "", "the ConfigMap's name (required)")
	command.Flags().StringVarP(&target.Namespace, "namespace", "n", "", "the ConfigMap's namespace (default: the one it is applied to)")
	return command
}
