package cli

import (
	"cmp"
	"strconv"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/stackyard-dev/stackyard/internal/cli/term"
	"github.com/stackyard-dev/stackyard/internal/run"
)

func lsCommand() *cobra.Command {
	command := &cobra.Command{Use: "ls", Short: "List the stacks of a backend", Args: cobra.NoArgs, SuggestFor: []string{"list", "stack", "stacks"}}
	in := newInvocation(command, run.List)
	command.RunE = func(command *cobra.Command, _ []string) error {
		in.spec.Source = workingDirProject()
		result, err := in.run(command.Context())
		if err != nil {
			return err
		}
		if in.json {
			return term.PrintJSON(in.stdout, result.Stacks)
		}
		var rows [][]string
		for _, stack := range result.Stacks {
			updated := "never"
			if stack.LastUpdate != nil {
				updated = humanize.Time(*stack.LastUpdate)
			}
			rows = append(rows, []string{stack.Name(), strconv.Itoa(stack.Resources), updated, cmp.Or(stack.Source, "-")})
		}
		return term.PrintTable(in.stdout, "There are no stacks yet.", []string{"STACK", "RESOURCES", "UPDATED", "SOURCE"}, rows)
	}
	return command
}
