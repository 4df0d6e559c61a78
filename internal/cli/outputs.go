package cli

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/stackyard-dev/stackyard/internal/cli/term"
	"github.com/stackyard-dev/stackyard/internal/run"
)

func outputsCommand() *cobra.Command {
	command := &cobra.Command{Use: "outputs [SOURCE] -s STACK", Short: "Show a stack's outputs"}
	return valuesCommand(command, run.Outputs, "OUTPUT", "The stack has no outputs.", func(r run.Result) map[string]any { return r.Outputs })
}

// valuesCommand makes command print the map that pick takes from the operation's result, as a table or as JSON.
func valuesCommand[V any](command *cobra.Command, operation run.Operation, heading, none string, pick func(run.Result) map[string]V) *cobra.Command {
	in := newInvocation(command, operation)
	in.addStackFlags(command)
	command.Flags().BoolVar(&in.spec.Options.ShowSecrets, "show-secrets", false, "show secret values in clear")
	command.RunE = func(command *cobra.Command, args []string) error {
		if err := in.resolveStack(args); err != nil {
			return err
		}
		result, err := in.run(command.Context())
		if err != nil && result.Runtime == "" && len(args) > 0 && !strings.ContainsAny(args[0], "./:") {
			return fmt.Errorf("%w\nIf %s is the name of one value, leave it out: this command lists them all", err, args[0])
		} else if err != nil {
			return err
		}
		values := pick(result)
		if in.json {
			return term.PrintJSON(in.stdout, values)
		}
		var rows [][]string
		for _, name := range slices.Sorted(maps.Keys(values)) {
			rows = append(rows, []string{name, term.ValueText(values[name])})
		}
		return term.PrintTable(in.stdout, none, []string{heading, "VALUE"}, rows)
	}
	return command
}
