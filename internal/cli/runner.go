package cli

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/common/diag/colors"
	"github.com/pulumi/pulumi/sdk/v3/go/common/util/logging"
	"github.com/spf13/cobra"

	"github.com/stackyard-dev/stackyard/internal/engine"
	"github.com/stackyard-dev/stackyard/internal/run"
	"github.com/stackyard-dev/stackyard/internal/stage"
)

func runnerCommand() *cobra.Command {
	return &cobra.Command{
		Use:    "runner ORDER_FILE",
		Short:  "Carry out one operation for a server, writing events and then the encrypted result",
		Hidden: true,
		Args:   cobra.ExactArgs(1),
		RunE:   func(command *cobra.Command, args []string) error { return serveOrder(command.Context(), args[0]) },
	}
}

func serveOrder(ctx context.Context, path string) error {
	var order run.Order
	content, err := os.ReadFile(path)
	if err == nil {
		err = json.Unmarshal(content, &order)
	}
	if err != nil {
		return fmt.Errorf("reading the order: %w", err)
	}
	logging.AddGlobalSecretFilter(order.Hidden, run.SecretText)
	stream, err := run.NewWriter(os.Stdout, order.Key)
	if err != nil {
		return err
	}
	if err := stage.LoadEnvFile(); err != nil {
		return errors.Join(stream.Finish(run.Result{Failure: &run.Failure{Stage: run.Setup, Message: err.Error()}}), err)
	}
	// Parts of Pulumi print straight to standard output, so the pipe takes its place.
	reader, writer, err := os.Pipe()
	if err != nil {
		return err
	}
	os.Stdout = writer
	copied := make(chan struct{})
	go func() {
		defer close(copied)
		for lines := bufio.NewReader(reader); ; {
			line, err := lines.ReadString('\n')
			if line = strings.TrimRight(line, " \r\n"); line != "" {
				stream.Event(run.Event{Kind: run.Text, Text: logging.FilterString(line)})
			}
			if err != nil {
				return
			}
		}
	}()
	console := engine.Console{Out: writer, Err: writer, Color: colors.Never, Events: stream.Event}
	ctx, console.Terminate = watchSignals(ctx)
	result, runErr := engine.Run(ctx, order.Spec, console)
	_ = writer.Close()
	<-copied
	return errors.Join(stream.Finish(result), runErr)
}
