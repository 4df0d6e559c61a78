package state

import (
	"cmp"
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/pulumi/pulumi/pkg/v3/backend"
	"github.com/pulumi/pulumi/pkg/v3/display"
	"github.com/pulumi/pulumi/pkg/v3/engine"
	"github.com/pulumi/pulumi/pkg/v3/resource/deploy"
	"github.com/pulumi/pulumi/pkg/v3/resource/deploy/deploytest"
	"github.com/pulumi/pulumi/pkg/v3/resource/plugin"
	"github.com/pulumi/pulumi/pkg/v3/resource/stack"
	"github.com/pulumi/pulumi/pkg/v3/secrets/b64"
	"github.com/pulumi/pulumi/pkg/v3/util/cancel"
	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/diag"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource/config"
	"github.com/pulumi/pulumi/sdk/v3/go/common/tokens"
	"github.com/pulumi/pulumi/sdk/v3/go/common/workspace"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var programs = flag.Int("programs", 20, "how many random programs to compare with Pulumi's snapshot manager")

var testStack = Name{Project: "app", Stack: "dev"}

func newFolderStore(t testing.TB) *store {
	t.Helper()
	s, err := openStore(t.Context(), "file://"+t.TempDir())
	require.NoError(t, err)
	t.Cleanup(func() { _ = s.bucket.Close() })
	return s
}

// Pulumi's engine reports to our journalSaver and to Pulumi's own snapshot manager. Whenever that manager
// writes a checkpoint, what a recovery would read from the disk must equal it.
func TestJournalledStateEqualsPulumisOwn(t *testing.T) {
	t.Setenv("PULUMI_HOME", t.TempDir())
	t.Setenv("PULUMI_DISABLE_AUTOMATIC_PLUGIN_ACQUISITION", "true")
	seen := map[display.StepOp]int{}
	for seed := range *programs {
		t.Run(fmt.Sprint("seed", seed), func(t *testing.T) {
			program := &randomProgram{random: rand.New(rand.NewPCG(uint64(seed), 0))}
			for range 8 {
				program.insert()
			}
			s := newFolderStore(t)
			files, err := openCheckpoints(t.Context(), s, testStack)
			require.NoError(t, err)
			require.NoError(t, files.Save(apitype.TypedDeployment{Version: apitype.DeploymentSchemaVersionCurrent}))
			for round := 0; round < 8 && !t.Failed(); round++ {
				compareOneRun(t, s, program, seen)
				for range 1 + program.intN(5) {
					program.edit()
				}
			}
		})
	}
	for _, step := range []display.StepOp{
		deploy.OpSame, deploy.OpCreate, deploy.OpUpdate, deploy.OpDelete, deploy.OpCreateReplacement, deploy.OpDeleteReplaced,
		deploy.OpRefresh, deploy.OpRead, deploy.OpReadDiscard, deploy.OpImport,
	} {
		assert.NotZero(t, seen[step], "no program had a step of kind %s", step)
	}
}

// randomOperation returns an up more often than not.
func randomOperation(program *randomProgram, base *deploy.Snapshot) Update {
	update := Update{Kind: []apitype.UpdateKind{apitype.RefreshUpdate, apitype.DestroyUpdate, apitype.UpdateUpdate}[min(program.intN(10), 2)]}
	options := &update.Opts.Engine
	options.Parallel, options.SkipPluginPreInstall, options.ContinueOnError = 1, true, program.oneIn(4)
	// Told to go on, Pulumi's engine never answers a resource whose replacement began with a delete that failed.
	program.deletesFail = !options.ContinueOnError
	options.Refresh = update.Kind == apitype.RefreshUpdate || program.oneIn(4)
	if len(base.Resources) > 0 && program.oneIn(6) {
		options.Targets = deploy.NewUrnTargets([]string{string(base.Resources[program.intN(len(base.Resources))].URN)})
		options.TargetDependents = true
	}
	options.HostFactory = func(_ context.Context, sink, status diag.Sink, _ plugin.DebugContext) (plugin.Host, error) {
		return deploytest.NewPluginHost(sink, status, deploytest.NewLanguageRuntime(program.run), program.provider()), nil
	}
	return update
}

func compareOneRun(t *testing.T, s *store, program *randomProgram, seen map[display.StepOp]int) {
	before, err := s.read(t.Context(), testStack)
	require.NoError(t, err)
	base, err := openSnapshot(t.Context(), before.state.Deployment, stack.Base64SecretsProvider{})
	require.NoError(t, err)
	update, keys := randomOperation(program, base), b64.NewBase64SecretsManager()
	ours, err := newJournalSaver(before.files, backend.UpdateInfo{Kind: update.Kind}, base, keys, nil)
	require.NoError(t, err)

	steps := []string{fmt.Sprintf("%s refresh=%v continue=%v", update.Kind, update.Opts.Engine.Refresh, update.Opts.Engine.ContinueOnError)}
	events, stopEvents := forwardEvents(func(event engine.Event) {
		if step, ok := event.Payload().(engine.ResourcePreEventPayload); ok {
			seen[step.Metadata.Op]++
			steps = append(steps, fmt.Sprint(step.Metadata.Op, " ", step.Metadata.URN.Name()))
		}
	})
	judge := &judge{t: t, store: s}
	both := &engine.CombinedManager{Managers: []engine.SnapshotManager{ours.start(events), backend.NewSnapshotManager(judge, keys, base, events)}}
	cancellation, source := cancel.NewContext(context.Background())
	defer source.Terminate()
	// Many of these runs fail, on purpose.
	_, _, _ = entryPoint(update)(
		engine.UpdateInfo{
			Root:    t.TempDir(),
			Project: &workspace.Project{Name: "app", Runtime: workspace.NewProjectRuntimeInfo("test", nil)},
			Target:  &deploy.Target{Name: tokens.MustParseStackName("dev"), Snapshot: base, Config: config.Map{}, Decrypter: config.NopDecrypter},
		},
		&engine.Context{Cancel: cancellation, Events: events, SnapshotManager: both},
		update.Opts.Engine, false)
	assert.NoError(t, both.Close())
	stopEvents()
	require.NoError(t, ours.finish(backend.UpdateInfo{}))
	judge.compare("at the end")
	if t.Failed() {
		t.Log(steps)
	}
}

// judge is where Pulumi's snapshot manager saves.
type judge struct {
	t     *testing.T
	store *store
	last  string
}

func (j *judge) Save(theirs apitype.TypedDeployment) error {
	j.last = spellOut(j.t, theirs)
	j.compare("during the update")
	return nil
}

func (j *judge) compare(when string) {
	ours, err := j.store.read(j.t.Context(), testStack)
	if !j.t.Failed() && assert.NoError(j.t, err) {
		assert.Equal(j.t, j.last, spellOut(j.t, ours.state), when)
	}
}

// spellOut gives a state as text, resources in their order, less the time of writing.
func spellOut(t *testing.T, state apitype.TypedDeployment) string {
	d := cloneDeployment(state.Deployment)
	d.Manifest.Time = time.Time{}
	slices.SortStableFunc(d.PendingOperations, func(a, b apitype.OperationV2) int {
		return cmp.Or(cmp.Compare(a.Resource.URN, b.Resource.URN), cmp.Compare(a.Type, b.Type))
	})
	for _, res := range d.Resources {
		// Pulumi's manager drops these when it renames, and its own comparison ignores them.
		maps.DeleteFunc(res.PropertyDependencies, func(_ resource.PropertyKey, urns []resource.URN) bool { return len(urns) == 0 })
	}
	// Decoding gives the keys of a secret one order.
	var plain any
	encoded, err := json.Marshal(d)
	assert.NoError(t, err)
	assert.NoError(t, json.Unmarshal(encoded, &plain))
	encoded, err = json.MarshalIndent(plain, "", " ")
	assert.NoError(t, err)
	return fmt.Sprintln(state.Version, state.Features) + string(encoded)
}
