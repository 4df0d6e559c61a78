package cli

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/stackyard-dev/stackyard/internal/cli/term"
	"github.com/stackyard-dev/stackyard/internal/run"
)

func repairCommand() *cobra.Command {
	command := &cobra.Command{
		Use:        "repair [SOURCE] -s STACK",
		SuggestFor: []string{"import", "state"},
		Short:      "Decide what became of an interrupted create, or import or forget a resource",
		Long: `Decide what became of an interrupted create, or import or forget a resource.

With no decision, it lists what needs one. It changes the state, and never a real resource.
A NAME is a resource's name or, where several share one, its URN.`,
		Example: `  stackyard repair -s shop/prod
  stackyard repair -s shop/prod --import database=db-4f2a --discard queue`,
	}
	in := newInvocation(command, run.Repair)
	in.addStackFlags(command)
	var imports []string
	flags, repairs := command.Flags(), &in.spec.Repairs
	flags.StringArrayVar(&imports, "import", nil, "take the resource that exists as `NAME=ID`, in place of creating it")
	flags.StringArrayVar(&repairs.Discards, "discard", nil, "take it that the create of `NAME` made nothing, or delete the journal of that ID")
	flags.StringArrayVar(&repairs.Forgets, "forget", nil, "drop the resource `NAME` from the state, and do not delete it")
	flags.BoolVar(&in.spec.Options.TakeOver, "take-over", false, "use a stack that another source deployed")
	flags.BoolVarP(&in.spec.Options.Approved, "yes", "y", false, "do not ask at a terminal")
	command.RunE = func(command *cobra.Command, args []string) (err error) {
		if repairs.Imports, err = term.ParseImports(imports); err != nil {
			return err
		}
		if err := in.resolveStack(args); err != nil {
			return err
		}
		result, err := in.run(command.Context())
		if err != nil {
			return err
		} else if in.json {
			return term.PrintJSON(in.stdout, result.Undecided)
		}
		_, err = io.WriteString(in.stdout, describeUndecided(result.Stack, result.Undecided))
		return err
	}
	return command
}

func describeUndecided(stack string, found run.Undecided) string {
	if found.Count() == 0 {
		return fmt.Sprintf("Nothing in stack %s needs a decision.\n", stack)
	}
	var out strings.Builder
	for _, create := range found.Creates {
		fmt.Fprintf(&out, "A run stopped while creating %s, so it may exist.\n  URN: %s\n", create.Name, create.URN)
		for _, name := range slices.Sorted(maps.Keys(create.Inputs)) {
			fmt.Fprintf(&out, "  %s: %s\n", name, term.ValueText(create.Inputs[name]))
		}
		out.WriteString("\n")
	}
	if len(found.Creates) > 0 {
		out.WriteString("Look for each. Then run this command again, with\n" +
			"  --import NAME=ID   if it exists\n  --discard NAME     if it does not, or you have deleted it\n")
	}
	for _, journal := range found.Journals {
		fmt.Fprintf(&out, "\nJournal %s: %s.\n", journal.ID, journal.Problem)
		if len(journal.Missed) > 0 {
			fmt.Fprintf(&out, "It holds these steps, which the state does not show:\n  %s\n", strings.Join(journal.Missed, "\n  "))
		}
		fmt.Fprintf(&out, "Import or delete what that update created and the state lacks, and refresh the stack.\n"+
			"Then run this command again, with --discard %s\n", journal.ID)
	}
	return strings.TrimPrefix(out.String(), "\n")
}
