package cli

import (
	"context"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/stackyard-dev/stackyard/internal/checkout"
	"github.com/stackyard-dev/stackyard/internal/cli/term"
	"github.com/stackyard-dev/stackyard/internal/home"
	"github.com/stackyard-dev/stackyard/internal/program"
	"github.com/stackyard-dev/stackyard/internal/run"
)

type inspection struct {
	Name       string              `json:"name"`
	Runtime    string              `json:"runtime"`
	Revision   string              `json:"revision"`
	Parameters []program.Parameter `json:"parameters"`
}

func inspectCommand() *cobra.Command {
	var asJSON bool
	var name string
	command := &cobra.Command{
		Use:   "inspect [SOURCE]",
		Short: "Show a program's name, runtime, revision and parameters, without running it",
		Args:  cobra.MaximumNArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			opened, err := openSource(command.Context(), strings.Join(args, ""), name)
			if err != nil {
				return err
			}
			found := inspect(opened)
			if asJSON {
				return term.PrintJSON(command.OutOrStdout(), found)
			}
			return found.print(command.OutOrStdout())
		},
	}
	command.Flags().BoolVarP(&asJSON, "json", "j", false, "print one JSON document")
	command.Flags().StringVar(&name, "name", "", "the project's name, in place of the program's own")
	return command
}

func openSource(ctx context.Context, text, project string) (*checkout.Checkout, error) {
	dir, err := home.Find()
	if err != nil {
		return nil, err
	}
	ref, err := checkout.ParseHere(text)
	if err != nil {
		return nil, err
	}
	opened, err := checkout.Open(ctx, dir, checkout.Request{Ref: ref, Project: project})
	if err != nil {
		return nil, err
	}
	for _, warning := range opened.Warnings() {
		fmt.Fprintln(os.Stderr, "warning:", warning)
	}
	return opened, nil
}

func inspect(opened *checkout.Checkout) inspection {
	found := inspection{
		Name: opened.Program.Name(), Runtime: opened.Program.Runtime(), Revision: opened.Tree.Revision,
		Parameters: []program.Parameter{},
	}
	for _, parameter := range opened.Program.Parameters {
		// A setting such as pulumi:tags is not something that the program asks for.
		if parameter.ValueOnly && strings.Contains(parameter.Key, ":") {
			continue
		}
		if parameter.Secret && parameter.DefaultText != "" {
			parameter.Default, parameter.DefaultText = run.SecretText, run.SecretText
		}
		found.Parameters = append(found.Parameters, parameter)
	}
	return found
}

func (i inspection) print(out io.Writer) error {
	if _, err := fmt.Fprintf(out, "Name:      %s\nRuntime:   %s\nRevision:  %s\n\n", i.Name, i.Runtime, i.Revision); err != nil {
		return err
	}
	var rows [][]string
	for _, parameter := range i.Parameters {
		kind, byDefault := parameter.Type, parameter.DefaultText
		if parameter.Secret {
			kind += ", secret"
		}
		if parameter.Required {
			byDefault = "(required)"
		}
		rows = append(rows, []string{parameter.Key, kind, byDefault, strings.Join(strings.Fields(parameter.Description), " ")})
	}
	return term.PrintTable(out, "The program declares no parameters.", []string{"PARAMETER", "TYPE", "DEFAULT", "DESCRIPTION"}, rows)
}
