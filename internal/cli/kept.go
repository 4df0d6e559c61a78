package cli

import (
	"maps"
	"slices"

	"github.com/spf13/cobra"

	"github.com/stackyard-dev/stackyard/internal/run"
)

func configCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "config [SOURCE] -s STACK",
		Short: "Show the config that a stack has kept from earlier runs",
		Long: `Show the config that a stack has kept from earlier runs.

To change a value, pass -c KEY=VALUE, --secret KEY or --unset KEY to up.`,
	}
	in := newInvocation(command, run.Kept)
	in.takeStack(command)
	checkArgs := command.Args
	command.Args = func(command *cobra.Command, args []string) error {
		if len(args) > 1 && slices.Contains([]string{"set", "get", "rm"}, args[0]) {
			return usagef("this command only lists; to change a value, pass -c KEY=VALUE, --secret KEY or --unset KEY to up")
		}
		return checkArgs(command, args)
	}
	command.Flags().BoolVar(&in.spec.Options.ShowSecrets, "show-secrets", false, "show secret values in clear")
	command.RunE = func(command *cobra.Command, args []string) error {
		if err := in.nameStack(args); err != nil {
			return err
		}
		result, err := in.run(command.Context())
		if err != nil {
			return err
		}
		if in.json {
			return printJSON(in.stdout, result.Kept)
		}
		var rows [][]string
		for _, key := range slices.Sorted(maps.Keys(result.Kept)) {
			rows = append(rows, []string{key, result.Kept[key]})
		}
		return printTable(in.stdout, "The stack has kept no config.", []string{"KEY", "VALUE"}, rows)
	}
	return command
}
