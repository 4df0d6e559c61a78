// Package runner is the process that carries out one operation for a server.
// It reads an order, and writes events and then the encrypted result to standard output.
package runner

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/common/diag/colors"
	"github.com/pulumi/pulumi/sdk/v3/go/common/env"

	"github.com/stackyard-dev/stackyard/internal/engine"
	"github.com/stackyard-dev/stackyard/internal/run"
	"github.com/stackyard-dev/stackyard/internal/secrecy"
	"github.com/stackyard-dev/stackyard/internal/stage"
)

// ErrFailed means that the operation failed, and that the result has said why.
var ErrFailed = errors.New("the operation failed")

// ReadOrder reads an order from a file, or from standard input for "-".
func ReadOrder(path string) (order run.Order, err error) {
	file := os.Stdin
	if path != "-" {
		if file, err = os.Open(path); err != nil {
			return order, fmt.Errorf("reading the order: %w", err)
		}
		defer func() { _ = file.Close() }()
	}
	decoder := json.NewDecoder(file)
	// Refuse unknown fields, since an option that this version would ignore could be a safety check.
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&order); err != nil {
		return order, fmt.Errorf("reading the order: %w; the runner must be the same version of Stackyard as its server", err)
	}
	return order.Unpacked()
}

// Serve carries out an order. Its caller must print nothing after ErrFailed:
// a pod's log could put a line of standard error in the middle of a long result.
func Serve(ctx context.Context, order run.Order) error {
	secrecy.OfOrder(order).Hide()
	stream, err := run.NewWriter(os.Stdout, order.Key)
	if err != nil {
		return err
	}
	result, err := execute(ctx, order, stream)
	if err != nil {
		message := secrecy.Mask(err.Error())
		result.Failure = cmp.Or(result.Failure, &run.Failure{Stage: run.Setup, Message: message})
		// The result is encrypted, so also print the error for people who read the pod's log.
		stream.Event(run.Event{Kind: run.Text, Text: "error: " + message})
	}
	result = fitResult(result, order, stream)
	if err := stream.Finish(result); err != nil || result.Failure == nil {
		return err
	}
	return ErrFailed
}

func execute(ctx context.Context, order run.Order, stream *run.Writer) (run.Result, error) {
	if err := stage.LoadEnvFile(); err != nil {
		return run.Result{}, err
	}
	// As under Pulumi's CLI, these variables are the options' defaults.
	if options, operation := &order.Spec.Options, order.Spec.Operation; slices.Contains([]run.Operation{run.Up, run.Preview, run.Refresh, run.Destroy}, operation) {
		options.RunProgram = options.RunProgram || env.RunProgram.Value()
		options.ContinueOnError = options.ContinueOnError || env.ContinueOnError.Value()
	}
	ctx, terminate := engine.WatchSignals(ctx)
	if order.CancelFile != "" {
		ctx = watchCancelFile(ctx, order.CancelFile)
	}
	if order.Gate != nil {
		if err := passGate(ctx, *order.Gate); err != nil {
			return run.Result{}, err
		}
	}
	// Parts of Pulumi print straight to standard output, so replace it with a pipe whose lines become events.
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
				stream.Event(run.Event{Kind: run.Text, Text: secrecy.Mask(line)})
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

// fitResult keeps a result within order.ResultLimit, past which the server could not read it at all. It drops the
// project's files, or turns a plan that is too large into a failure.
func fitResult(result run.Result, order run.Order, stream *run.Writer) run.Result {
	if order.ResultLimit == 0 || (result.Files == nil && result.Plan == nil) {
		return result
	}
	if content, _ := json.Marshal(result); len(content) <= order.ResultLimit {
		return result
	}
	if result.Files == nil {
		return run.Result{Failure: &run.Failure{Stage: run.Previewing, Message: fmt.Sprintf(
			"the plan, of %d steps, is too large to pass through a Job's log: make the change in smaller parts, or split the stack", len(result.Steps))}}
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
