package state

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/pulumi/pulumi/pkg/v3/backend"
	progress "github.com/pulumi/pulumi/pkg/v3/backend/display"
	"github.com/pulumi/pulumi/pkg/v3/display"
	"github.com/pulumi/pulumi/pkg/v3/engine"
	"github.com/pulumi/pulumi/pkg/v3/resource/deploy"
	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/diag/colors"
	"gocloud.dev/blob"
)

// selfManaged drives the engine itself, so that how state is saved is ours to choose.
type selfManaged struct {
	stack  *Stack
	bucket *blob.Bucket
}

func (m *selfManaged) create(ctx context.Context, initial *apitype.DeploymentV3) error {
	if err := m.stack.backend.checkNoLookalike(ctx, m.stack.Name, ""); err != nil {
		return err
	}
	files, err := openCheckpoints(ctx, m.bucket, m.stack.Name)
	if err != nil {
		return err
	}
	if files.currentKey != "" {
		return errors.New("it already exists")
	}
	return files.Save(apitype.TypedDeployment{Deployment: initial, Version: apitype.DeploymentSchemaVersionCurrent})
}

func (m *selfManaged) replace(ctx context.Context, deployment apitype.TypedDeployment) error {
	files, err := openCheckpoints(ctx, m.bucket, m.stack.Name)
	if err != nil {
		return err
	}
	return files.Save(deployment)
}

func (m *selfManaged) Apply(ctx context.Context, update Update) (display.ResourceChanges, error) {
	target, err := m.target(ctx, update)
	if err != nil {
		return nil, err
	}
	if update.DryRun {
		return m.run(ctx, update, target, backend.DiscardPersister{})
	}
	files, err := openCheckpoints(ctx, m.bucket, m.stack.Name)
	if err != nil {
		return nil, err
	}
	entry := backend.UpdateInfo{
		Kind:        update.Kind,
		StartTime:   time.Now().Unix(),
		Message:     update.M.Message,
		Environment: update.M.Environment,
		Config:      target.Config,
		Result:      backend.SucceededResult,
	}
	entry.ResourceChanges, err = m.run(ctx, update, target, files)
	entry.EndTime = time.Now().Unix()
	if err != nil {
		entry.Result = backend.FailedResult
	}
	return entry.ResourceChanges, errors.Join(err, files.record(entry))
}

func (m *selfManaged) target(ctx context.Context, update Update) (*deploy.Target, error) {
	target := &deploy.Target{
		Name:         m.stack.ref.Name(),
		Organization: selfManagedOrganization,
		Config:       update.StackConfiguration.Config,
		Decrypter:    update.StackConfiguration.Decrypter,
	}
	err := m.stack.Reload(ctx)
	if err == nil && m.stack.Exists() {
		target.Tags = m.stack.pulumi.Tags()
		target.Snapshot, err = m.stack.pulumi.Snapshot(ctx, update.SecretsProvider)
	}
	return target, err
}

// run drives the engine with Pulumi's display.
func (m *selfManaged) run(
	ctx context.Context, update Update, target *deploy.Target, persister backend.SnapshotPersister,
) (display.ResourceChanges, error) {
	options := update.Opts.Display
	label := backend.ActionLabel(update.Kind, update.DryRun)
	_, _ = fmt.Fprint(options.Stdout, options.Color.Colorize(
		colors.SpecHeadline+label+" ("+m.stack.Name.String()+"):"+colors.Reset+"\n"))

	shown, displayDone := make(chan engine.Event), make(chan bool)
	go progress.ShowEvents(strings.ToLower(label), update.Kind, target.Name, update.Proj.Name, "",
		shown, displayDone, options, update.DryRun)
	displayEnded := false
	events, stopEvents := pump(func(event engine.Event) {
		// The display reads nothing after the engine's last event.
		if !displayEnded {
			shown <- event
			displayEnded = event.Type == engine.CancelEvent
			update.Observe(event)
		}
	})

	// Given the events, the manager repairs a snapshot that the engine broke, as it does on Pulumi Cloud.
	snapshots := backend.NewSnapshotManager(persister, update.SecretsManager, target.Snapshot, events)
	scope := update.Scopes.NewScope(ctx, events, update.DryRun)
	_, changes, err := entryPoint(update)(
		engine.UpdateInfo{Root: update.Root, Project: update.Proj, Target: target},
		&engine.Context{
			Cancel:                      scope.Context(),
			Events:                      events,
			SnapshotManager:             snapshots,
			SnapshotManagerCapabilities: engine.SnapshotManagerCapabilities{StateMigrations: true},
			BackendClient:               backend.NewBackendClient(m.stack.backend.pulumi, update.SecretsProvider),
		},
		update.Opts.Engine, update.DryRun)
	<-displayDone
	scope.Close()
	closeErr := snapshots.Close()
	stopEvents()
	close(shown)
	if closeErr != nil {
		return changes, fmt.Errorf("saving the state of %s: %w", m.stack.Name, closeErr)
	}
	return changes, err
}

type engineFunc func(engine.UpdateInfo, *engine.Context, engine.UpdateOptions, bool) (*deploy.Plan, display.ResourceChanges, error)

func entryPoint(update Update) engineFunc {
	switch options := update.Opts.Engine; {
	case update.Kind == apitype.RefreshUpdate && options.RefreshProgram:
		return engine.RefreshV2
	case update.Kind == apitype.RefreshUpdate:
		return engine.Refresh
	case update.Kind == apitype.DestroyUpdate && options.DestroyProgram:
		return engine.DestroyV2
	case update.Kind == apitype.DestroyUpdate:
		return engine.Destroy
	}
	return engine.Update
}

// pump hands every event on the channel to handle. Calling stop waits for the last.
func pump(handle func(engine.Event)) (events chan<- engine.Event, stop func()) {
	channel, done := make(chan engine.Event), make(chan struct{})
	go func() {
		defer close(done)
		for event := range channel {
			handle(event)
		}
	}()
	return channel, func() {
		close(channel)
		<-done
	}
}
