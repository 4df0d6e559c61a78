package cli

import (
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/stackyard-dev/stackyard/internal/stage"
)

func stageCommand() *cobra.Command {
	var copyTo string
	command := &cobra.Command{
		Use:    "stage REQUEST_FILE TARGET_DIR",
		Short:  "Lay a source out as a runner's workspace",
		Hidden: true,
		Args:   cobra.ExactArgs(2),
		RunE: asInitContainer(func(command *cobra.Command, args []string) error {
			request, err := stage.ReadRequest(args[0])
			if err != nil {
				return err
			}
			ctx, stop := signal.NotifyContext(command.Context(), os.Interrupt, syscall.SIGTERM)
			defer stop()
			warnings, err := stage.Run(ctx, request, args[1])
			for _, warning := range warnings {
				_, _ = fmt.Fprintln(command.ErrOrStderr(), "warning:", warning)
			}
			if err == nil && copyTo != "" {
				err = stage.CopySelf(copyTo)
			}
			return err
		}),
	}
	command.Flags().StringVar(&copyTo, "copy-self", "", "also copy this binary to that path")
	return command
}

func copySelfCommand() *cobra.Command {
	return &cobra.Command{
		Use:    "copy-self PATH",
		Short:  "Copy this binary to where another container can run it",
		Hidden: true,
		Args:   cobra.ExactArgs(1),
		RunE:   asInitContainer(func(_ *cobra.Command, args []string) error { return stage.CopySelf(args[0]) }),
	}
}

// asInitContainer wraps a command so that its error is also written to the termination log, which the pod's status shows.
func asInitContainer(do func(*cobra.Command, []string) error) func(*cobra.Command, []string) error {
	return func(command *cobra.Command, args []string) error {
		err := do(command, args)
		if err != nil {
			stage.ReportFailure(stage.TerminationLog, err)
		}
		return err
	}
}
