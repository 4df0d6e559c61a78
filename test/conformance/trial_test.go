package conformance

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/pulumi/pulumi/pkg/v3/testing/pulumi-test-language/runner"
	"github.com/pulumi/pulumi/pkg/v3/testing/pulumi-test-language/tests"
	"github.com/pulumi/pulumi/sdk/v3/go/common/diag"
	"github.com/pulumi/pulumi/sdk/v3/go/common/diag/colors"
	"github.com/pulumi/pulumi/sdk/v3/go/common/util/rpcutil"
	pulumirpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	testingrpc "github.com/pulumi/pulumi/sdk/v3/proto/go/testing"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"

	"github.com/stackyard-dev/stackyard/internal/cache"
	"github.com/stackyard-dev/stackyard/internal/home"
	"github.com/stackyard-dev/stackyard/internal/language"
)

// trial is one test of the suite in one language. Both of its modes run the program from the same folder
// with the same launchers, so it is built once.
type trial struct {
	name string
	kit  *kit
	dir  string

	home      home.Dir
	holds     cache.Holds
	launchers *language.Launchers
	// output is what the launchers and their programs print.
	output transcript

	// programs has the project folder of each of the test's runs.
	programs []string
}

func newTrial(t *testing.T, kit *kit, name string) *trial {
	dir, err := filepath.EvalSymlinks(t.TempDir())
	require.NoError(t, err)
	tr := &trial{name: name, kit: kit, dir: dir, home: home.Dir(filepath.Join(dir, "home"))}
	tr.launchers = language.NewLaunchers(tr.home, &tr.holds)
	t.Cleanup(func() {
		assert.NoError(t, errors.Join(tr.launchers.Close(), tr.holds.Finish(context.Background(), tr.home)))
	})
	return tr
}

// alone runs the test as the suite wrote it.
func (tr *trial) alone(t *testing.T) ([]outcome, error) {
	record := &recorder{test: tests.LanguageTests[tr.name]}
	err := tr.run(t, "alone", record.watch(tr), nil, func(engineAddress string) string {
		return serveHost(t, &host{trial: tr, record: record, engineAddress: engineAddress})
	})
	return record.outcomes, err
}

// keep saves a run's project as it is before it runs, since the suite removes it.
func (tr *trial) keep(dir string) error {
	isKept := slices.Contains(tr.programs, dir)
	if tr.programs = append(tr.programs, dir); isKept {
		return nil
	}
	return os.CopyFS(tr.kept(dir), os.DirFS(dir))
}

func (tr *trial) kept(dir string) string {
	return filepath.Join(tr.dir, "kept", strings.TrimPrefix(dir, tr.dir))
}

// restore puts the projects back where they ran alone.
func (tr *trial) restore() error {
	return errors.Join(os.RemoveAll(filepath.Join(tr.dir, "alone")), os.CopyFS(tr.dir, os.DirFS(tr.kept(tr.dir))))
}

// run gives the test to the suite's runner, with the language host that start serves. The error says why it did not pass.
// A program, if given, is the folder that takes the place of each generated one.
func (tr *trial) run(t *testing.T, mode string, test tests.LanguageTest, program []string, start func(engineAddress string) (address string)) error {
	engine, err := runner.Start(t.Context(), tests.LanguageTestdata, map[string]tests.LanguageTest{tr.name: test})
	require.NoError(t, err)
	defer engine.Cancel()
	engineAddress := serve[pulumirpc.EngineServer](t, pulumirpc.RegisterEngineServer, loggingEngine{engine, &tr.output})
	request := &testingrpc.PrepareLanguageTestsRequest{
		LanguagePluginName: tr.kit.runtime, LanguagePluginTarget: start(engineAddress),
		TemporaryDirectory: filepath.Join(tr.dir, mode), SnapshotDirectory: filepath.Join(tr.dir, "snapshots"),
	}
	request.PolicyPackDirectory, request.ProvidersDirectory = tr.writePlugins(t, test)
	if program != nil {
		request.ProgramOverrides = map[string]*testingrpc.PrepareLanguageTestsRequest_ProgramOverride{tr.name: {Paths: program}}
	}
	prepared, err := engine.PrepareLanguageTests(t.Context(), request)
	require.NoError(t, err)
	result, err := engine.RunLanguageTest(t.Context(), &testingrpc.RunLanguageTestRequest{Token: prepared.Token, Test: tr.name})
	if err != nil || result.Success {
		return err
	}
	return fmt.Errorf("%.8000s\n%.4000s\n%.4000s\n%.4000s", strings.Join(result.Messages, "\n"), result.Stdout, result.Stderr, tr.output.String())
}

func (tr *trial) sink() diag.Sink {
	return diag.DefaultSink(&tr.output, &tr.output, diag.FormatOptions{Color: colors.Never})
}

// serve returns the address of a service that lasts as long as the test.
func serve[T any](t *testing.T, register func(grpc.ServiceRegistrar, T), service T) string {
	handle, err := rpcutil.ServeWithOptions(rpcutil.ServeOptions{Init: func(server *grpc.Server) error {
		register(server, service)
		t.Cleanup(server.Stop)
		return nil
	}})
	require.NoError(t, err)
	return fmt.Sprintf("127.0.0.1:%d", handle.Port)
}

func serveHost(t *testing.T, host pulumirpc.LanguageRuntimeServer) string {
	return serve(t, pulumirpc.RegisterLanguageRuntimeServer, host)
}
