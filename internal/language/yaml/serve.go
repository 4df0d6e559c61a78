package yaml

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/pulumi/pulumi-yaml/pkg/pulumiyaml"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
)

// Command is the hidden command of our own binary that calls Serve. The interpreter stays out of
// the engine's process, since it reads files from the working directory, and its crash must not end an update.
const Command = "yaml-host"

// ReportedExitCode is how Pulumi's SDKs say that they have already logged their error.
const ReportedExitCode = 32

// Request is what the launcher tells the process that interprets YAML: to run a program, to serve a plugin or to stop a program.
type Request struct {
	ID     int
	Cancel bool
	Source Source
	Loader string
	Run    pulumi.RunInfo
}

// response says how a program ended.
type response struct {
	ID int
	// Output holds its warnings and errors.
	Output string
	Failed bool
	// Elsewhere says that the program did not start and needs another process: it uses the working directory, which a
	// program of another folder has.
	Elsewhere bool
}

// sharedState is what the programs of one process share.
type sharedState struct {
	folder  workingDir
	schemas schemaCache
}

// Serve runs the programs that input asks for until input ends, or else serves its one plugin.
// It returns the process's exit status.
func Serve(ctx context.Context, input io.Reader) int {
	requests, replies := json.NewDecoder(input), json.NewEncoder(os.Stdout)
	// mu guards replies and running.
	var mu sync.Mutex
	var running int
	var shared sharedState
	cancels := map[int]context.CancelFunc{}
	for {
		var request Request
		err := requests.Decode(&request)
		if err == nil && request.Source.IsPlugin {
			err = request.servePlugin()
		}
		switch {
		case errors.Is(err, io.EOF), err == nil && request.Source.IsPlugin:
			return 0
		case err != nil:
			fmt.Fprintln(os.Stderr, "error:", err)
			return ReportedExitCode
		case request.Cancel:
			cancels[request.ID]()
			continue
		}
		// Standard output carries the replies, so send anything that the interpreter prints to standard error.
		if os.Stdout != os.Stderr {
			os.Stdout = os.Stderr
		}
		ctx, cancel := context.WithCancel(ctx)
		cancels[request.ID] = cancel
		mu.Lock()
		running++
		mu.Unlock()
		go func() {
			defer cancel()
			began := time.Now()
			reply := request.handle(ctx, &shared)
			mu.Lock()
			_ = replies.Encode(reply)
			running--
			isIdle := running == 0
			mu.Unlock()
			if isIdle && time.Since(began) > time.Second {
				// Return a large program's memory now, since the engine needs memory next to save the state.
				debug.FreeOSMemory()
			}
		}()
	}
}

var (
	errReported       = errors.New("already reported")
	errWorkingDirBusy = errors.New("another program needs the working directory")
)

// handle runs a program. It returns at once if the program is cancelled, since the program's calls to the engine fail from then on.
func (r Request) handle(ctx context.Context, shared *sharedState) response {
	ended := make(chan response, 1)
	go func() {
		var output strings.Builder
		err := r.runProgram(ctx, shared, &output)
		if err != nil && !errors.Is(err, errReported) {
			fmt.Fprintln(&output, "error:", err)
		}
		ended <- response{ID: r.ID, Output: explainNulls(output.String()), Failed: err != nil, Elsewhere: errors.Is(err, errWorkingDirBusy)}
	}()
	select {
	case reply := <-ended:
		return reply
	case <-ctx.Done():
		return response{ID: r.ID, Failed: true}
	}
}

// open reads the program, writes its warnings, and returns a loader that must be closed.
func (r Request) open(schemas *schemaCache, output io.Writer) (parsed, pulumiyaml.PackageLoader, error) {
	config, err := json.Marshal(r.Run.Config)
	if err != nil {
		return parsed{}, nil, err
	}
	loaded, err := r.Source.load([]string{
		pulumi.EnvOrganization + "=" + r.Run.Organization,
		pulumi.EnvProject + "=" + r.Run.Project,
		pulumi.EnvStack + "=" + r.Run.Stack,
		pulumi.EnvPulumiRootDirectory + "=" + r.Run.RootDirectory,
		pulumi.EnvConfig + "=" + string(config),
	})
	if err != nil {
		return parsed{}, nil, err
	}
	if err := loaded.template.NewDiagnosticWriter(output, 0, false).WriteDiagnostics(loaded.warnings.HCL()); err != nil {
		return parsed{}, nil, err
	}
	loader, err := schemas.open(r.Loader)
	return loaded, loader, err
}

func (r Request) servePlugin() error {
	loaded, loader, err := r.open(&schemaCache{}, os.Stderr)
	if err != nil {
		return err
	}
	defer loader.Close()
	return serveComponents(loaded.template, loader, r.Run.EngineAddr)
}

func (r Request) runProgram(ctx context.Context, shared *sharedState, output io.Writer) error {
	loaded, loader, err := r.open(&shared.schemas, output)
	if err != nil {
		return err
	}
	defer loader.Close()
	if slices.ContainsFunc(loaded.files, usesWorkingDir) {
		release, err := shared.folder.enter(r.Source.Dir)
		if err != nil {
			return err
		}
		defer release()
	}
	template := loaded.template
	addPathKeys(template, &r.Run)
	program, err := pulumi.NewContext(ctx, r.Run)
	if err != nil {
		return err
	}
	defer func() { _ = program.Close() }()
	program.Log = newThrottlingLog(explainingLog{program.Log}, r.Run.Parallel)
	config := typedConfig(template, r.Run)
	formatTexts(template, r.Run, config)
	if version := sortInOnePass(template); version != "" {
		if err := program.RequirePulumiVersion(version); err != nil {
			return err
		}
	}
	err = pulumi.RunWithContext(program, func(program *pulumi.Context) error {
		return pulumiyaml.RunTemplate(program, template, config, loader)
	})
	if diags, ok := pulumiyaml.HasDiagnostics(err); ok {
		if err := template.NewDiagnosticWriter(output, 0, false).WriteDiagnostics(diags.Unshown().HCL()); err != nil || !diags.HasErrors() {
			return err
		}
		return errReported
	}
	return err
}
