package cli

import (
	"encoding/json"
	"maps"
	"slices"

	"github.com/spf13/cobra"

	"github.com/stackyard-dev/stackyard/internal/run"
)

func outputsCommand() *cobra.Command {
	command := &cobra.Command{Use: "outputs [SOURCE] -s STACK", Short: "Show a stack's outputs"}
	in := newInvocation(command, run.Outputs)
	in.takeStack(command)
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
			return printJSON(in.stdout, result.Outputs)
		}
		var rows [][]string
		for _, name := range slices.Sorted(maps.Keys(result.Outputs)) {
			rows = append(rows, []string{name, valueText(result.Outputs[name])})
		}
		return printTable(in.stdout, "The stack has no outputs.", []string{"OUTPUT", "VALUE"}, rows)
	}
	return command
}

// valueText shows text as it is and anything else as JSON.
func valueText(value any) string {
	if text, ok := value.(string); ok {
		return text
	}
	encoded, _ := json.Marshal(value)
	return string(encoded)
}
