package cli

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/common/diag/colors"
	"github.com/pulumi/pulumi/sdk/v3/go/common/util/logging"
	"github.com/spf13/cobra"

	"github.com/stackyard-dev/stackyard/internal/engine"
	"github.com/stackyard-dev/stackyard/internal/executor"
	"github.com/stackyard-dev/stackyard/internal/run"
	"github.com/stackyard-dev/stackyard/internal/stage"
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
			order, err := readOrder(args[0])
			switch {
			case err != nil:
				return fmt.Errorf("reading the order: %w", err)
			case supervise:
				return executor.Folder(folder).Supervise(order)
			case folder != "":
				return serveOrder(executor.Folder(folder).Attach(command.Context(), errors.New("the run was cancelled")), order)
			}
			return serveOrder(command.Context(), order)
		},
	}
	command.Flags().StringVar(&folder, "folder", "", "the folder of a runner that is a server's child process")
	command.Flags().BoolVar(&supervise, "supervise", false, "start the runner, and clear up after it")
	return command
}

func readOrder(path string) (order run.Order, err error) {
	var content []byte
	if path == "-" {
		content, err = io.ReadAll(os.Stdin)
	} else {
		content, err = os.ReadFile(path)
	}
	if err == nil {
		err = json.Unmarshal(content, &order)
	}
	return order, err
}

func serveOrder(ctx context.Context, order run.Order) error {
	logging.AddGlobalSecretFilter(order.Hidden, run.SecretText)
	stream, err := run.NewWriter(os.Stdout, order.Key)
	if err != nil {
		return err
	}
	result, err := carryOut(ctx, order, stream)
	if err != nil && result.Failure == nil {
		result.Failure = &run.Failure{Stage: run.Setup, Message: logging.FilterString(err.Error())}
	}
	if order.ResultLimit > 0 {
		// A pod's log could put a line of standard error in the middle of a long result.
		return stream.Finish(fitResult(result, order, stream))
	}
	return errors.Join(stream.Finish(result), err)
}

func carryOut(ctx context.Context, order run.Order, stream *run.Writer) (run.Result, error) {
	if err := stage.LoadEnvFile(); err != nil {
		return run.Result{}, err
	}
	ctx, terminate := watchSignals(ctx)
	if order.Gate != nil {
		if err := executor.PassGate(ctx, *order.Gate); err != nil {
			return run.Result{}, err
		}
	}
	// Parts of Pulumi print straight to standard output, so the pipe takes its place.
	reader, writer, err := os.Pipe()
	if err != nil {
		return run.Result{}, err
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
	result, err := engine.Run(ctx, order.Spec, engine.Console{
		Out: writer, Err: writer, Color: colors.Never, Events: stream.Event, Terminate: terminate,
	})
	_ = writer.Close()
	<-copied
	return result, err
}

// fitResult leaves out the project's files if they would cost the server the whole result.
func fitResult(result run.Result, order run.Order, stream *run.Writer) run.Result {
	if content, _ := json.Marshal(result); result.Files == nil || len(content) <= order.ResultLimit {
		return result
	}
	message := fmt.Sprintf("the project, of %d KiB compressed, is too large to pass through a Job's log: keep the template in a smaller repository",
		len(result.Files.Archive)>>10)
	result.Files = nil
	if order.Spec.Operation == run.Export {
		result.Failure = &run.Failure{Stage: run.Setup, Message: message}
	} else {
		stream.Event(run.Event{Kind: run.Diagnostic, Severity: "warning", Text: message})
	}
	return result
}
