package component

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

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
	runs, folder := [2]plugin.RunInfo{run, run}, shadow{}
	// YAML cannot write a file.
	if name := t.declared.Runtime(); name != language.YAML {
		folder, err = newShadow(run.Info.RootDirectory(), run.Info.ProgramDirectory())
		defer folder.remove()
		if err != nil {
			return fmt.Errorf("copying the program for its preview: %w", err)
		}
		// Our launchers find what they have installed by the real folder.
		if runs[1].Pwd = folder.prefix + folder.programDir; !language.Builtin(name) {
			runs[1].Info = plugin.NewProgramInfo(folder.prefix+run.Info.RootDirectory(), runs[1].Pwd, run.Info.EntryPoint(), run.Info.Options())
		}
	}
	steps := newLockstep(ctx, filled, folder, run.LoaderAddress)
	programs, stop := context.WithCancel(ctx)
	defer stop()
	var pair [2]*twin
	var running sync.WaitGroup
	for i := range pair {
		pair[i] = &twin{
			passthrough: passthrough{monitor: pulumirpc.NewResourceMonitorClient(monitor)}, engine: pulumirpc.NewEngineClient(engine),
			index: i, steps: steps, server: newServer(),
		}
		running.Go(func() { steps.end(pair[i].run(programs, t, runs[i])) })
	}
	parted := steps.wait()
	if parted != nil {
		stop()
	}
	running.Wait()
	if parted != nil {
		output, _ := errors.AsType[twinFailure](parted)
		if failure := cmp.Or(ctx.Err(), steps.engineFailure()); failure != nil {
			return failure
		} else if output.isOwnFault() {
			_, _ = pair[0].engine.Log(ctx, &pulumirpc.LogRequest{Severity: pulumirpc.LogSeverity_ERROR, Message: mask(folder.realText(string(output)))})
			return errors.New("its own output says why")
		}
		return unpreviewedError{errors.New("some of its config is not known yet, and " + mask(folder.realText(parted.Error())))}
	}
	said := lo.Keyify(lo.FlatMap(pair[1].logged, func(logged *pulumirpc.LogRequest, _ int) []string {
		return slices.Collect(strings.Lines(logged.Message))
	}))
	for _, logged := range pair[0].logged {
		shared := lo.Filter(slices.Collect(strings.Lines(logged.Message)), func(line string, _ int) bool { return lo.HasKey(said, line) })
		if logged.Message = strings.Join(shared, ""); logged.Message != "" {
			_, _ = pair[0].engine.Log(ctx, logged)
		}
	}
	return nil
}

// twin is the monitor that one of the two runs sees.
type twin struct {
	passthrough
	engine pulumirpc.EngineClient
	index  int
	steps  *lockstep
	server *server

	mu sync.Mutex
	// logged is held back, since only what both twins say is free of placeholders.
	logged []*pulumirpc.LogRequest
}

func (w *twin) run(ctx context.Context, t twins, run plugin.RunInfo) error {
	logs := twinEngine{engineProxy: engineProxy{engine: w.engine}, twin: w}
	err := w.server.start(func(server *grpc.Server) {
		pulumirpc.RegisterResourceMonitorServer(server, w)
		pulumirpc.RegisterEngineServer(server, logs)
	}, grpc.ChainUnaryInterceptor(func(ctx context.Context, request any, call *grpc.UnaryServerInfo, serve grpc.UnaryHandler) (any, error) {
		return w.steps.meet(ctx, w, call.FullMethod, request, serve)
	}))
	if err != nil {
		return err
	}
	context.AfterFunc(w.steps.ctx, w.server.close)
	conn, err := w.server.peers.dial(w.server.address)
	if err != nil {
		return err
	}
	runtime, err := t.open(w.server.address, &LogSink{Engine: pulumirpc.NewEngineClient(conn)})
	if err != nil {
		return err
	}
	defer func() { _ = runtime.Close() }()
	defer context.AfterFunc(ctx, func() { _ = runtime.Cancel(context.WithoutCancel(ctx)) })()
	run.MonitorAddress, run.Config = w.server.address, w.steps.filled.config[w.index]
	message, reported, err := runtime.Run(ctx, run)
	if err == nil && message == "" && !reported {
		return nil
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	output := lo.Map(w.logged, func(logged *pulumirpc.LogRequest, _ int) string { return logged.Message })
	return cmp.Or(err, error(twinFailure(strings.Join(append(output, message), "\n"))))
}

func (w *twin) GetDeploymentInfo(ctx context.Context, request *emptypb.Empty) (*pulumirpc.DeploymentInfo, error) {
	info, err := w.monitor.GetDeploymentInfo(ctx, request)
	if err != nil {
		return nil, err
	}
	for key, text := range w.steps.filled.config[w.index] {
		info.Config[key.String()] = text
	}
	return info, nil
}

func (w *twin) RegisterPackage(ctx context.Context, request *pulumirpc.RegisterPackageRequest) (*pulumirpc.RegisterPackageResponse, error) {
	response, err := w.monitor.RegisterPackage(ctx, request)
	if err == nil {
		w.steps.results.packages.Store(response.Ref, request)
	}
	return response, err
}

// twinEngine is the engine that a twin sees.
type twinEngine struct {
	engineProxy
	twin *twin
}

func (e twinEngine) Log(_ context.Context, request *pulumirpc.LogRequest) (*emptypb.Empty, error) {
	// A program that has failed may wait for its calls, and the other twin may never make those.
	if request.Severity == pulumirpc.LogSeverity_ERROR {
		_ = e.twin.steps.part(twinFailure(request.Message))
	}
	e.twin.mu.Lock()
	defer e.twin.mu.Unlock()
	if request.Severity != pulumirpc.LogSeverity_DEBUG {
		e.twin.logged = append(e.twin.logged, request)
	}
	return &emptypb.Empty{}, nil
}
