package cli

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/stackyard-dev/stackyard/internal/executor/process"
	"github.com/stackyard-dev/stackyard/internal/runner"
)

func runnerCommand() *cobra.Command {
	var folder string
	var supervise bool
	command := &cobra.Command{
		Use:    "runner ORDER_FILE|-",
		Short:  "Carry out one operation for a server, writing events and then the encrypted result",
		Hidden: true,
		Args:   cobra.ExactArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			ctx := command.Context()
			order, err := runner.ReadOrder(args[0])
			switch {
			case err != nil:
				return err
			case supervise:
				return process.Folder(folder).Supervise(order)
			case folder != "":
				ctx = process.Folder(folder).Attach(ctx, errors.New("the run was cancelled"))
			}
			return runner.Serve(ctx, order)
		},
	}
	command.Flags().StringVar(&folder, "folder", "", "the folder of a runner that is a server's child process")
	command.Flags().BoolVar(&supervise, "supervise", false, "start the runner, and clear up after it")
	return command
}
