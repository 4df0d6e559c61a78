package cli

import (
	"slices"

	"github.com/spf13/cobra"

	"github.com/stackyard-dev/stackyard/internal/cli/term"
	"github.com/stackyard-dev/stackyard/internal/run"
)

func configCommand() *cobra.Command {
	command := valuesCommand(&cobra.Command{
		Use:   "config [SOURCE] -s STACK",
		Short: "Show the config that a stack has kept from earlier runs",
		Long: `Show the config that a stack has kept from earlier runs.

To change a value, pass -c KEY=VALUE, --secret KEY or --unset KEY to up.`,
	}, run.Kept, "KEY", "The stack has kept no config.", func(r run.Result) map[string]string { return r.Kept })
	checkArgs := command.Args
	command.Args = func(command *cobra.Command, args []string) error {
		if len(args) > 1 && slices.Contains([]string{"set", "get", "rm"}, args[0]) {
			return term.Usagef("this command only lists; to change a value, pass -c KEY=VALUE, --secret KEY or --unset KEY to up")
		}
		return checkArgs(command, args)
	}
	return command
}
