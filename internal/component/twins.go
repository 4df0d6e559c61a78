package component

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/pulumi/pulumi/pkg/v3/resource/plugin"
	"github.com/pulumi/pulumi/sdk/v3/go/common/diag"
	pulumirpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"github.com/samber/lo"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/stackyard-dev/stackyard/internal/language"
	"github.com/stackyard-dev/stackyard/internal/program"
)

// twins preview a program whose config is not all known. Config is text, so the program runs twice, side by side, with
// different placeholders. Only what both runs ask for reaches the engine, and each value on which they differ is unknown,
// whatever the program has made of its placeholder.
type twins struct {
	declared *program.Program
	// last is the config that the program was last deployed with.
	last program.Config
	// engineAddress is the engine that the program would see if it ran once.
	engineAddress string
	open          func(engineAddress string, sink diag.Sink) (plugin.LanguageRuntime, error)
}

// unpreviewedError says why a program's twins could not preview it. Its text may be shown.
type unpreviewedError struct{ error }

// run returns the program's failure, or an unpreviewedError once no call of the twins is left in the engine.
// The engine can call their transforms until ctx ends.
func (t twins) run(ctx context.Context, run plugin.RunInfo) error {
	filled, err := fillPlaceholders(run.Config, t.last, t.declared)
	if err != nil {
		return unpreviewedError{fmt.Errorf("some of its config is not known yet, and %w", err)}
	}
	var peers connections
	defer peers.close()
	monitor, monitorErr := peers.dial(run.MonitorAddress)
	engine, engineErr := peers.dial(t.engineAddress)
	if err := errors.Join(monitorErr, engineErr); err != nil {
		return err
	}
	folders := &twinFolders{}
	// A YAML program cannot write files, so it needs no copies.
	if t.declared.Runtime() != language.YAML {
		defer folders.remove()
		if err := folders.make(run.Info.RootDirectory(), run.Info.ProgramDirectory()); err != nil {
			return fmt.Errorf("copying the program for its preview: %w", err)
		}
	}
	lockstep := newLockstep(ctx, filled, folders, run.LoaderAddress)
	programs, stop := context.WithCancel(ctx)
	defer stop()
	var pair [2]*twin
	var running sync.WaitGroup
	for i := range pair {
		pair[i] = &twin{
			passthrough: passthrough{monitor: pulumirpc.NewResourceMonitorClient(monitor)}, engine: pulumirpc.NewEngineClient(engine),
			index: i, lockstep: lockstep, server: newServer(), outcome: make(chan twinFailure, 1),
		}
		running.Go(func() {
			defer func() { _ = pair[i].conclude("") }()
			lockstep.end(pair[i].run(programs, t, run))
		})
	}
	diverged := lockstep.wait()
	output, hasFailed := errors.AsType[twinFailure](diverged)
	var shared twinFailure
	if output.isProgramError() {
		shared = twinFailure(sharedLines(pair[0].awaitFailure(ctx), pair[1].awaitFailure(ctx)))
	}
	if diverged != nil {
		stop()
	}
	running.Wait()
	if diverged == nil {
		logShared(ctx, pair)
		return folders.copyBack()
	}
	why := diverged.Error()
	if failure := cmp.Or(ctx.Err(), lockstep.engineFailure()); failure != nil {
		return failure
	} else if shared.isProgramError() {
		_, _ = pair[0].engine.Log(ctx, &pulumirpc.LogRequest{Severity: pulumirpc.LogSeverity_ERROR, Message: string(shared)})
		return errors.New("its own output says why")
	} else if hasFailed {
		why = output.reason()
	}
	return unpreviewedError{errors.New("some of its config is not known yet, and " + why)}
}

// logShared logs the lines that both twins have logged.
func logShared(ctx context.Context, pair [2]*twin) {
	said := pair[1].output()
	for _, logged := range pair[0].logged {
		if logged.Message = sharedLines(logged.Message, said...); logged.Message != "" {
			_, _ = pair[0].engine.Log(ctx, logged)
		}
	}
}

// twin is the monitor that one of the two runs sees.
type twin struct {
	passthrough
	engine   pulumirpc.EngineClient
	index    int
	lockstep *lockstep
	server   *server
	// outcome gets the twin's first failure, or an empty one if it succeeds.
	outcome chan twinFailure

	mu sync.Mutex
	// logged is held back, since only the lines that both twins log are free of placeholders.
	logged []*pulumirpc.LogRequest
}

func (w *twin) run(ctx context.Context, t twins, run plugin.RunInfo) error {
	logs := twinEngine{engineProxy: engineProxy{engine: w.engine}, twin: w}
	err := w.server.start(func(server *grpc.Server) {
		pulumirpc.RegisterResourceMonitorServer(server, w)
		pulumirpc.RegisterEngineServer(server, logs)
	}, grpc.ChainUnaryInterceptor(func(ctx context.Context, request any, call *grpc.UnaryServerInfo, serve grpc.UnaryHandler) (any, error) {
		return w.lockstep.intercept(ctx, w, call.FullMethod, request, serve)
	}))
	if err != nil {
		return err
	}
	context.AfterFunc(w.lockstep.ctx, w.server.close)
	conn, err := w.server.peers.dial(w.server.address)
	if err != nil {
		return err
	}
	runtime, err := t.open(w.server.address, &LogSink{Engine: pulumirpc.NewEngineClient(conn)})
	if err != nil {
		return err
	}
	defer func() { _ = runtime.Close() }()
	lasting := context.WithoutCancel(ctx)
	defer context.AfterFunc(ctx, func() { _ = runtime.Cancel(lasting) })()
	run.MonitorAddress, run.Config = w.server.address, w.lockstep.filled.config[w.index]
	folders := w.lockstep.folders
	if shadow := (language.Shadow{Dir: folders.prefixes[w.index], TempDir: folders.tempDir}); language.Builtin(t.declared.Runtime()) {
		ctx = language.InShadow(ctx, shadow)
	} else {
		run = shadow.Place(run)
	}
	message, reported, err := runtime.Run(ctx, run)
	if err == nil && message == "" && !reported {
		return nil
	}
	return cmp.Or(err, w.conclude(strings.Join(append(w.output(), message), "\n")))
}

func (w *twin) output() []string {
	w.mu.Lock()
	defer w.mu.Unlock()
	return lo.Map(w.logged, func(logged *pulumirpc.LogRequest, _ int) string { return logged.Message })
}

// conclude records the twin's outcome, unless it has one. It returns the output as a failure.
func (w *twin) conclude(output string) error {
	failure := twinFailure(w.lockstep.folders.realText(output))
	select {
	case w.outcome <- failure:
	default:
	}
	return failure
}

// awaitFailure waits for the twin to end and returns its failure, or "" if it succeeds or takes too long.
func (w *twin) awaitFailure(ctx context.Context) string {
	select {
	case failure := <-w.outcome:
		return string(failure)
	case <-ctx.Done():
	case <-time.After(laggingTime):
	}
	return ""
}

func (w *twin) GetDeploymentInfo(ctx context.Context, request *emptypb.Empty) (*pulumirpc.DeploymentInfo, error) {
	info, err := w.monitor.GetDeploymentInfo(ctx, request)
	if err != nil {
		return nil, err
	}
	for key, text := range w.lockstep.filled.config[w.index] {
		info.Config[key.String()] = text
	}
	return info, nil
}

func (w *twin) RegisterPackage(ctx context.Context, request *pulumirpc.RegisterPackageRequest) (*pulumirpc.RegisterPackageResponse, error) {
	response, err := w.monitor.RegisterPackage(ctx, request)
	if err == nil {
		w.lockstep.results.packages.Store(response.Ref, request)
	}
	return response, err
}

// twinEngine is the engine that a twin sees.
type twinEngine struct {
	engineProxy
	twin *twin
}

func (e twinEngine) Log(_ context.Context, request *pulumirpc.LogRequest) (*emptypb.Empty, error) {
	request.Message = e.twin.lockstep.folders.realText(request.Message)
	// Diverge at once: a failed program may wait for its open calls, which the other twin may never make.
	if request.Severity == pulumirpc.LogSeverity_ERROR {
		_ = e.twin.lockstep.diverge(e.twin.conclude(request.Message))
	}
	e.twin.mu.Lock()
	defer e.twin.mu.Unlock()
	if request.Severity != pulumirpc.LogSeverity_DEBUG {
		e.twin.logged = append(e.twin.logged, request)
	}
	return &emptypb.Empty{}, nil
}
