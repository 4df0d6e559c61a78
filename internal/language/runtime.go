package language

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"os/exec"
	"strconv"
	"strings"
	"sync"

	"github.com/pulumi/pulumi/pkg/v3/resource/plugin"
	"github.com/pulumi/pulumi/sdk/v3/go/common/diag"
	"github.com/pulumi/pulumi/sdk/v3/go/common/promise"
	"github.com/pulumi/pulumi/sdk/v3/go/common/workspace"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"

	"github.com/stackyard-dev/stackyard/internal/language/yaml"
)

// maxVariableBytes is Linux's limit on one environment variable.
const maxVariableBytes = 128 << 10

// runtime adapts our launchers to the engine's interface for a language plugin.
type runtime struct {
	// The methods left to this nil interface serve only Pulumi's own commands, such as convert and new.
	plugin.LanguageRuntime

	name          string
	launchers     *Launchers
	engineAddress string
	sink          diag.Sink

	// The context programs ends at Cancel. The context plugins lasts until Close, since plugins have steps to finish.
	programs, plugins         context.Context
	stopPrograms, stopPlugins context.CancelFunc

	mu      sync.Mutex
	running sync.WaitGroup
}

// Runtime returns the launcher of a Builtin runtime. Its programs report to the engine
// at engineAddress, and their output goes to sink.
func (l *Launchers) Runtime(name, engineAddress string, sink diag.Sink) plugin.LanguageRuntime {
	r := &runtime{name: name, launchers: l, engineAddress: engineAddress, sink: sink}
	r.plugins, r.stopPlugins = context.WithCancel(context.Background())
	r.programs, r.stopPrograms = context.WithCancel(r.plugins)
	return r
}

// begin returns a context that ends when ctx or lifetime does. Close waits until done is called.
func (r *runtime) begin(ctx, lifetime context.Context) (_ context.Context, done func()) {
	ctx, cancel := context.WithCancel(ctx)
	r.mu.Lock()
	defer r.mu.Unlock()
	if lifetime.Err() != nil {
		cancel()
		return ctx, cancel
	}
	stop := context.AfterFunc(lifetime, cancel)
	r.running.Add(1)
	return ctx, func() {
		stop()
		cancel()
		r.running.Done()
	}
}

func (r *runtime) Cancel(context.Context) error {
	r.stopPrograms()
	return nil
}

func (r *runtime) Close() error {
	r.mu.Lock()
	r.stopPlugins()
	r.mu.Unlock()
	r.running.Wait()
	return nil
}

func (r *runtime) GetPluginInfo(context.Context) (plugin.PluginInfo, error) {
	return plugin.PluginInfo{}, nil
}

func (r *runtime) InstallDependencies(
	ctx context.Context, request plugin.InstallDependenciesRequest,
) (stdout, stderr io.Reader, done <-chan error, err error) {
	ctx, end := r.begin(ctx, r.programs)
	defer end()
	if _, err := r.launchers.install(ctx, r.name, request.Info, r.sink); err != nil {
		return nil, nil, nil, err
	}
	finished := make(chan error)
	close(finished)
	return strings.NewReader(""), strings.NewReader(""), finished, nil
}

func (r *runtime) GetRequiredPackages(
	ctx context.Context, info plugin.ProgramInfo,
) ([]workspace.PackageDescriptor, []workspace.PackageSpec, error) {
	ctx, end := r.begin(ctx, r.programs)
	defer end()
	ready, err := r.launchers.install(ctx, r.name, info, r.sink)
	if err != nil {
		return nil, nil, err
	}
	packages, err := ready.packages(ctx)
	return packages, nil, err
}

func (r *runtime) Run(ctx context.Context, run plugin.RunInfo) (message string, reported bool, err error) {
	ctx, end := r.begin(ctx, r.programs)
	defer end()
	ready, err := r.launchers.install(ctx, r.name, run.Info, r.sink)
	if err != nil {
		return "", false, err
	}
	if interpreted, ok := ready.(*yamlProgram); ok {
		output := newLineWriter(r.sink.Infoerrf)
		defer output.flush()
		return r.launchers.yaml.Run(ctx, interpreted.request(run, r.engineAddress), output)
	}
	shadow, isShadowed := ctx.Value(shadowKey{}).(Shadow)
	if isShadowed {
		run = shadow.Place(run)
	}
	cmd, err := ready.(standalone).program(run, r.engineAddress)
	if err != nil {
		return "", false, err
	}
	cmd.Dir = run.Pwd
	if isShadowed {
		err = shadow.confine(cmd, func() error { return runLogged(ctx, cmd, r.sink, runProcess) })
	} else {
		err = runLogged(ctx, cmd, r.sink, runProcess)
	}
	exit, exited := errors.AsType[*exec.ExitError](err)
	switch {
	// An interrupted program may exit with 0, and must not pass for one that declared all its resources.
	case ctx.Err() != nil, exited && exit.ExitCode() == yaml.ReportedExitCode:
		return "", true, nil
	case exited:
		return "the program ended with " + exit.String(), false, nil
	}
	return "", false, err
}

func (r *runtime) RunPlugin(
	ctx context.Context, run plugin.RunPluginInfo,
) (stdout, stderr io.Reader, exitCode *promise.Promise[int32], err error) {
	ctx, end := r.begin(ctx, r.plugins)
	var cmd *exec.Cmd
	ready, err := r.launchers.install(ctx, r.name, run.Info, r.sink)
	if err == nil {
		cmd, err = ready.plugin(run)
	}
	if err != nil {
		end()
		return nil, nil, nil, err
	}
	if cmd.Dir == "" {
		cmd.Dir = run.WorkingDirectory
	}
	outReader, outWriter := io.Pipe()
	errReader, errWriter := io.Pipe()
	cmd.Stdout, cmd.Stderr = outWriter, errWriter
	return outReader, errReader, promise.Run(func() (int32, error) {
		defer end()
		err := runProcess(ctx, cmd)
		_, _ = outWriter.Close(), errWriter.Close()
		if exit, exited := errors.AsType[*exec.ExitError](err); exited {
			return int32(exit.ExitCode()), nil
		}
		return 0, err
	}), nil
}

// PolicyVariables tell a policy pack about the stack, as the official language plugins do.
func PolicyVariables(options plugin.PolicyAnalyzerOptions) (map[string]string, error) {
	values, _ := configText(plugin.RunInfo{Config: options.Config})
	encoded, err := json.Marshal(values)
	variables := map[string]string{pulumi.EnvConfig: string(encoded)}
	for name, value := range map[string]string{
		"ORGANIZATION": options.Organization, "PROJECT": options.Project, "STACK": options.Stack,
		"DRY_RUN": strconv.FormatBool(options.DryRun),
	} {
		variables["PULUMI_"+name], variables["PULUMI_NODEJS_"+name] = value, value
	}
	maps.Copy(variables, options.AdditionalEnv)
	return variables, err
}

func configText(run plugin.RunInfo) (values map[string]string, secretKeys []string) {
	values, secretKeys = map[string]string{}, []string{}
	for key, value := range run.Config {
		values[key.String()] = value
	}
	for _, key := range run.ConfigSecretKeys {
		secretKeys = append(secretKeys, key.String())
	}
	return values, secretKeys
}

// configVariables passes config as the Node.js, Python and Go SDKs read it.
func configVariables(values map[string]string, secretKeys []string) ([]string, error) {
	var variables []string
	for name, value := range map[string]any{pulumi.EnvConfig: values, pulumi.EnvConfigSecretKeys: secretKeys} {
		encoded, err := json.Marshal(value)
		if err != nil {
			return nil, err
		}
		variable := name + "=" + string(encoded)
		if len(variable) >= maxVariableBytes {
			return nil, fmt.Errorf("the config is %d KiB, and Pulumi's SDK for this language takes at most %d KiB: "+
				"have the program read large values from a file", len(variable)>>10, maxVariableBytes>>10)
		}
		variables = append(variables, variable)
	}
	return variables, nil
}
